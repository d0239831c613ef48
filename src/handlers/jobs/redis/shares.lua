-- Per-client accounting of jobs and bytes. StoreSettings in store.h explains the limits.

local function add_to_share(key, client, amount)
  if amount ~= 0 and tonumber(call('ZINCRBY', key, amount, client)) <= 0 then call('ZREM', key, client) end
end

-- Updates the client's totals to match `job`, which is nil if the job has been removed.
local function charge(id, job)
  local has_share = job and job.has_share == '1'
  if job and not has_share then return end
  local client, jobs, bytes = (call('HGET', CHARGES, id) or ''):match('^(%d+) (%d+) (%d+)$')
  if not client and not job then return end
  local new_jobs = job and job.state ~= DONE and job.state ~= CANCELLED and 1 or 0
  local new_bytes = job and bytes_of(id) or 0
  if job and tonumber(jobs) == new_jobs and tonumber(bytes) == new_bytes then return end
  client = client or job.client
  add_to_share(SHARE_JOBS, client, new_jobs - (jobs or 0))
  add_to_share(SHARE_BYTES, client, new_bytes - (bytes or 0))
  if job then
    call('HSET', CHARGES, id, string.format('%s %d %d', client, new_jobs, new_bytes))
  else
    call('HDEL', CHARGES, id)
  end
end

-- Returns the outcome to refuse with if a job of `size` bytes exceeds the client's share, or else nil.
local function refusal_by_share(client, size, max_jobs, max_bytes)
  if size > max_bytes then return LARGER_THAN_SHARE end
  if (score_of(SHARE_JOBS, client) or 0) >= max_jobs then return OVER_SHARE_OF_SIZE end
  if (score_of(SHARE_BYTES, client) or 0) + size > max_bytes then return OVER_SHARE_OF_STORE end
end

-- Returns the sum, over clients, of the bytes that each holds in excess of `share`.
local function excess_over(share)
  local excess = 0
  local over = call('ZRANGE', SHARE_BYTES, share, '+inf', 'BYSCORE', 'LIMIT', 0, CHUNK, 'WITHSCORES')
  for i = 2, #over, 2 do excess = excess + over[i] - share end
  return excess
end
