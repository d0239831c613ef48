-- The operations of consumers. The Redis group's two consumers, `waiting` and `running`, stand for job states
-- and not for machines, so none is ever left behind. The job's hash holds its lease ID, and due:PRIORITY
-- holds the lease's deadline. A pending entry's idle time cannot serve as the deadline, since machines may
-- differ in visibility_timeout.

local VERDICT_DONE, VERDICT_DEAD, VERDICT_RETRY, VERDICT_UNTRIED = 0, 1, 2, 3

-- One lease call stops adding jobs at this many bytes, since Redis is blocked while it copies requests.
local room_in_reply = 32 * 1024 * 1024

local function read_group(priority, count)
  local command = {'XREADGROUP', 'GROUP', GROUP, 'waiting', 'COUNT', count,
                   'STREAMS', stream_key(priority), '>'}
  local streams = redis.pcall(unpack(command))
  if streams and streams.err then
    if not streams.err:find('NOGROUP') then error(streams) end
    call('XGROUP', 'CREATE', stream_key(priority), GROUP, 0, 'MKSTREAM')
    streams = call(unpack(command))
  end
  return streams and streams[1][2] or {}
end

-- Makes new stream entries pending, and makes their jobs due if they have no turn. Returns the number of
-- stale entries skipped.
local function read_new_entries(priority, count)
  local skipped = 0
  for _, entry in ipairs(read_group(priority, count)) do
    local id = entry[2][2]
    local job = load_job(id)
    if job and job.entry == entry[1] and job.priority == priority then
      -- The due time is capped at `now`, in case the server's clock has been set back.
      call('ZADD', due_key(priority), 'NX', math.min(job.due, now), id)
    else
      if is_id(id) and not job then unindex(id) end
      drop_entry(priority, entry[1])
      skipped = skipped + 1
    end
  end
  return skipped
end

-- Leases up to `count` due jobs into `jobs`. Returns the number of stale IDs skipped.
local function take_due(priority, count, lease, deadline, jobs)
  local skipped = 0
  assign_turns_to_newly_due(priority)
  local due = call('ZRANGE', due_key(priority), '-inf', now, 'BYSCORE', 'LIMIT', 0, count, 'WITHSCORES')
  for i = 1, #due, 2 do
    local id, turn = due[i], tonumber(due[i + 1])
    if room_in_reply <= 0 then break end
    local job = load_job(id)
    if job and not is_finished(job) and job.priority == priority then
      job.attempts, job.lease, job.turn = job.attempts + 1, lease, turn < 0 and turn or ''
      if turn < 0 then serve_turn(priority, turn) end
      set_state(job, RUNNING)
      claim_entry('running', job, deadline)
      save(job)
      jobs[#jobs + 1] = encode_job(job, 'request')
      room_in_reply = room_in_reply - bytes_of(id)
    else
      if job then call('ZREM', due_key(priority), id) else unindex(id) end
      skipped = skipped + 1
    end
  end
  return skipped
end

local function time_to_next_due()
  local soonest
  for priority = HIGH, LOW do
    local _, due = first_of(due_key(priority))
    if due then soonest = math.min(soonest or due, due) end
  end
  return soonest and math.max(soonest - now, 0)
end

function operations.lease(lease, limit_text, timeout)
  local limit, jobs, all_skipped = tonumber(limit_text), {}, 0
  local deadline = now + math.max(tonumber(timeout), 1)
  local priority = HIGH
  while priority <= LOW and #jobs < limit do
    if all_skipped >= CHUNK or room_in_reply <= 0 then return {jobs = jobs, next_due = 0} end
    local wanted = limit - #jobs
    local skipped = read_new_entries(priority, wanted) + take_due(priority, wanted, lease, deadline, jobs)
    if skipped == 0 then priority = priority + 1 end
    all_skipped = all_skipped + skipped
  end
  return {jobs = jobs, next_due = #jobs < limit and time_to_next_due() or nil}
end

local function load_leased(id, lease)
  local job = load_job(id)
  return job and job.state == RUNNING and job.lease == lease and job
end

function operations.renew(id, lease, timeout)
  local job = load_leased(id, lease)
  if not job then return {outcome = UNKNOWN} end
  claim_entry('running', job, now + timeout)
  return {}
end

local function has_room_for_answer(job, size, max_bytes, share, max_excess, share_with_one_answer)
  if bytes_of('total') + size > max_bytes then return false end
  if job.has_share ~= '1' then return true end
  charge(job.id, job)
  local held = score_of(SHARE_BYTES, job.client) or 0
  if held <= share and held + size <= share_with_one_answer then return true end
  return excess_over(share) + held + size - math.max(held, share) <= max_excess
end

local function finish(job, state, kept, head, body, ...)
  dequeue(job)
  if state == DONE then drop_content(job, 'request') end
  if kept == KEPT_ANSWER and not has_room_for_answer(job, #head + #body, ...) then kept = KEPT_NO_ROOM end
  if kept == KEPT_ANSWER then add_content(job, 'answer', head, body) end
  job.kept = kept
  set_state(job, state)
end

function operations.end_lease(id, lease, verdict_text, delay, answer_status, why, kept, head, body, ...)
  local job, verdict = load_leased(id, lease), tonumber(verdict_text)
  if not job then return {outcome = UNKNOWN} end
  job.lease, job.answer_status, job.error = '', answer_status, why
  if verdict == VERDICT_DONE or verdict == VERDICT_DEAD then
    finish(job, verdict == VERDICT_DONE and DONE or DEAD, tonumber(kept), head, body, as_numbers(...))
  else
    if verdict == VERDICT_RETRY then job.due = now + delay end
    if verdict == VERDICT_UNTRIED then job.attempts = math.max(job.attempts - 1, 0) end
    set_state(job, QUEUED)
    local place = verdict == VERDICT_UNTRIED and (tonumber(job.turn) or math.min(job.due, now)) or job.due
    claim_entry('waiting', job, place)
  end
  save(job)
  return {}
end
