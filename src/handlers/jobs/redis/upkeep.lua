-- Expiry, the census, and the repair of what was done to the streams and the jobs from outside.

local MENDING = PREFIX .. 'mending'

-- Gives back what another consumer has read, such as an operator at redis-cli.
local function reclaim_from(consumer, priority)
  local pending = call('XPENDING', stream_key(priority), GROUP, '-', '+', CHUNK, consumer)
  for _, record in ipairs(pending) do
    local entry = call('XCLAIM', stream_key(priority), GROUP, 'waiting', 0, record[1])[1]
    local job = entry and load_job(entry[2][2])
    if job and job.entry == record[1] then
      call('ZADD', due_key(job.priority), 'NX', job.due, job.id)
    else
      drop_entry(priority, record[1])
    end
  end
  if #pending < CHUNK then call('XGROUP', 'DELCONSUMER', stream_key(priority), GROUP, consumer) end
end

local function reclaim(priority)
  -- An error, which means that there is no group yet, has no elements.
  for _, consumer in ipairs(redis.pcall('XINFO', 'CONSUMERS', stream_key(priority), GROUP)) do
    local name = consumer[2]
    if name ~= 'waiting' and name ~= 'running' then return reclaim_from(name, priority) end
  end
end

local function is_stranded(job)
  if call('ZSCORE', due_key(job.priority), job.id) then return false end
  local entry = redis.pcall('XRANGE', stream_key(job.priority), job.entry, job.entry)[1]
  return not entry or entry[2][2] ~= job.id
end

-- After a stream was trimmed or deleted, gives its jobs new entries, a chunk at a time.
local function mend_streams(unfinished)
  local entries = 0
  for priority = HIGH, LOW do entries = entries + call('XLEN', stream_key(priority)) end
  local cursor = redis.pcall('GET', MENDING)
  if not cursor and entries >= unfinished then return end
  cursor = type(cursor) == 'string' and whole(cursor) or 0
  local scan = call('ZSCAN', state_key(QUEUED), cursor, 'COUNT', CHUNK)
  for i = 1, #scan[2], 2 do
    local job = load_indexed(scan[2][i], QUEUED)
    if job and is_stranded(job) then
      enqueue(job)
      save(job)
    end
  end
  if scan[1] == '0' then call('DEL', MENDING) else call('SET', MENDING, scan[1]) end
end

-- If `total` has moved by more than this script moved it, jobs were changed without their charges. All
-- charges are then checked, a chunk at a time.
local function audit_charges()
  local cursor = call('HGET', MARKS, 'audit')
  if not cursor then
    if (mark('bytes') or 0) == bytes_of('total') then return end
    call('HSET', MARKS, 'bytes', bytes_of('total'))
  end
  local scan = call('HSCAN', CHARGES, whole(cursor) and cursor or 0, 'COUNT', CHUNK)
  for i = 1, #scan[2], 2 do charge(scan[2][i], load_job(scan[2][i])) end
  if scan[1] == '0' then call('HDEL', MARKS, 'audit') else call('HSET', MARKS, 'audit', scan[1]) end
end

local function census()
  local figures = {}
  for state = QUEUED, CANCELLED do figures[#figures + 1] = call('ZCARD', state_key(state)) end
  local _, received = first_of(state_key(QUEUED))
  figures[#figures + 1] = bytes_of('total')
  figures[#figures + 1] = received and math.max(now - received, 0) or 0
  return figures
end

function operations.tend(keep)
  local expired = call('ZRANGE', EXPIRY, '-inf', now - keep, 'BYSCORE', 'LIMIT', 0, CHUNK)
  for _, id in ipairs(expired) do remove(id) end
  for priority = HIGH, LOW do reclaim(priority) end
  mend_streams(call('ZCARD', state_key(QUEUED)) + call('ZCARD', state_key(RUNNING)))
  audit_charges()
  if has_deadlines() then note_clock() end
  return {count = #expired, census = census()}
end
