-- Expiry, statistics, and the repair of changes that other programs made to the streams and jobs.

local REPAIR_CURSOR = PREFIX .. 'mending'

-- Takes back entries that a foreign consumer has read, such as an operator using redis-cli.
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
  -- An error means that the group does not exist yet. An error reply has no elements, so the loop is skipped.
  for _, consumer in ipairs(redis.pcall('XINFO', 'CONSUMERS', stream_key(priority), GROUP)) do
    local name = consumer[2]
    if name ~= 'waiting' and name ~= 'running' then return reclaim_from(name, priority) end
  end
end

local function lacks_entry(job)
  if call('ZSCORE', due_key(job.priority), job.id) then return false end
  local entry = redis.pcall('XRANGE', stream_key(job.priority), job.entry, job.entry)[1]
  return not entry or entry[2][2] ~= job.id
end

-- Adds stream entries, a chunk at a time, for jobs that lost theirs when a stream was trimmed or deleted.
local function repair_streams(unfinished)
  local entries = 0
  for priority = HIGH, LOW do entries = entries + call('XLEN', stream_key(priority)) end
  local cursor = redis.pcall('GET', REPAIR_CURSOR)
  if not cursor and entries >= unfinished then return end
  cursor = type(cursor) == 'string' and parse_uint(cursor) or 0
  local scan = call('ZSCAN', state_key(QUEUED), cursor, 'COUNT', CHUNK)
  for i = 1, #scan[2], 2 do
    local job = load_indexed(scan[2][i], QUEUED)
    if job and lacks_entry(job) then
      enqueue(job)
      save(job)
    end
  end
  if scan[1] == '0' then call('DEL', REPAIR_CURSOR) else call('SET', REPAIR_CURSOR, scan[1]) end
end

-- If `total` changed by more than this script changed it, an older release altered jobs without updating
-- their charges. All charges are then checked, a chunk at a time.
local function audit_charges()
  local cursor = call('HGET', MARKS, 'audit')
  if not cursor then
    if (mark('bytes') or 0) == bytes_of('total') then return end
    call('HSET', MARKS, 'bytes', bytes_of('total'))
  end
  local scan = call('HSCAN', CHARGES, parse_uint(cursor) and cursor or 0, 'COUNT', CHUNK)
  for i = 1, #scan[2], 2 do charge(scan[2][i], load_job(scan[2][i])) end
  if scan[1] == '0' then call('HDEL', MARKS, 'audit') else call('HSET', MARKS, 'audit', scan[1]) end
end

local function queue_stats()
  local stats = {}
  for state = QUEUED, CANCELLED do stats[#stats + 1] = call('ZCARD', state_key(state)) end
  local _, received = first_of(state_key(QUEUED))
  stats[#stats + 1] = bytes_of('total')
  stats[#stats + 1] = received and math.max(now - received, 0) or 0
  return stats
end

function operations.maintain(keep)
  local expired = call('ZRANGE', EXPIRY, '-inf', now - keep, 'BYSCORE', 'LIMIT', 0, CHUNK)
  for _, id in ipairs(expired) do remove(id) end
  for priority = HIGH, LOW do reclaim(priority) end
  repair_streams(call('ZCARD', state_key(QUEUED)) + call('ZCARD', state_key(RUNNING)))
  audit_charges()
  if has_deadlines() then note_clock() end
  return {count = #expired, stats = queue_stats()}
end
