-- What consumers ask. The group's two consumers stand for states and not for machines, so none is ever left
-- behind. Whose lease it is stands in the job, and when it ends in due:PRIORITY; a pending entry's idle time
-- would not do, since machines may differ in visibility_timeout.

local VERDICT_DONE, VERDICT_DEAD, VERDICT_RETRY, VERDICT_UNTRIED = 0, 1, 2, 3

-- A lease stops once it has this much, since the server does nothing else while it copies requests.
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

-- Makes new entries pending, and their jobs due if they have no turn. Gives how many were stepped over.
local function admit(priority, count)
  local strays = 0
  for _, entry in ipairs(read_group(priority, count)) do
    local id = entry[2][2]
    local job = load_job(id)
    if job and job.entry == entry[1] and job.priority == priority then
      -- The cap is for a server whose clock has been set back.
      call('ZADD', due_key(priority), 'NX', math.min(job.due, now), id)
    else
      if is_id(id) and not job then forget(id) end
      drop_entry(priority, entry[1])
      strays = strays + 1
    end
  end
  return strays
end

-- Adds up to `count` jobs to `jobs`, and gives how many were stepped over.
local function take_due(priority, count, lease, deadline, jobs)
  local strays = 0
  give_turns_to_newly_due(priority)
  local due = call('ZRANGE', due_key(priority), '-inf', now, 'BYSCORE', 'LIMIT', 0, count, 'WITHSCORES')
  for i = 1, #due, 2 do
    local id, turn = due[i], tonumber(due[i + 1])
    if room_in_reply <= 0 then break end
    local job = load_job(id)
    if job and not is_finished(job) and job.priority == priority then
      job.attempts, job.lease, job.turn = job.attempts + 1, lease, turn < 0 and turn or ''
      if turn < 0 then serve_turn(priority, turn) end
      enter(job, RUNNING)
      hand_to('running', job, deadline)
      save(job)
      jobs[#jobs + 1] = shown(job, 'request')
      room_in_reply = room_in_reply - bytes_of(id)
    else
      if job then call('ZREM', due_key(priority), id) else forget(id) end
      strays = strays + 1
    end
  end
  return strays
end

local function time_to_next_due()
  local soonest
  for priority = HIGH, LOW do
    local _, due = first_of(due_key(priority))
    if due then soonest = math.min(soonest or due, due) end
  end
  return soonest and math.max(soonest - now, 0)
end

function operations.lease(lease, most_text, timeout)
  local most, jobs, all_strays = tonumber(most_text), {}, 0
  local deadline = now + math.max(tonumber(timeout), 1)
  local priority = HIGH
  while priority <= LOW and #jobs < most do
    if all_strays >= CHUNK or room_in_reply <= 0 then return {jobs = jobs, next_due = 0} end
    local wanted = most - #jobs
    local strays = admit(priority, wanted) + take_due(priority, wanted, lease, deadline, jobs)
    if strays == 0 then priority = priority + 1 end
    all_strays = all_strays + strays
  end
  return {jobs = jobs, next_due = #jobs < most and time_to_next_due() or nil}
end

local function load_leased(id, lease)
  local job = load_job(id)
  return job and job.state == RUNNING and job.lease == lease and job
end

function operations.renew(id, lease, timeout)
  local job = load_leased(id, lease)
  if not job then return {outcome = UNKNOWN} end
  hand_to('running', job, now + timeout)
  return {}
end

local function has_room_for_answer(job, size, most_bytes, share, most_excess, share_with_one_answer)
  if bytes_of('total') + size > most_bytes then return false end
  if job.has_share ~= '1' then return true end
  charge(job.id, job)
  local held = score_of(SHARE_BYTES, job.client) or 0
  if held <= share and held + size <= share_with_one_answer then return true end
  return excess_over(share) + held + size - math.max(held, share) <= most_excess
end

local function finish(job, state, kept, head, body, ...)
  dequeue(job)
  if state == DONE then drop_content(job, 'request') end
  if kept == KEPT_ANSWER and not has_room_for_answer(job, #head + #body, ...) then kept = KEPT_NO_ROOM end
  if kept == KEPT_ANSWER then add_content(job, 'answer', head, body) end
  job.kept = kept
  enter(job, state)
end

function operations.settle(id, lease, verdict_text, delay, answer_status, why, kept, head, body, ...)
  local job, verdict = load_leased(id, lease), tonumber(verdict_text)
  if not job then return {outcome = UNKNOWN} end
  job.lease, job.answer_status, job.error = '', answer_status, why
  if verdict == VERDICT_DONE or verdict == VERDICT_DEAD then
    finish(job, verdict == VERDICT_DONE and DONE or DEAD, tonumber(kept), head, body, as_numbers(...))
  else
    if verdict == VERDICT_RETRY then job.due = now + delay end
    if verdict == VERDICT_UNTRIED then job.attempts = math.max(job.attempts - 1, 0) end
    enter(job, QUEUED)
    local place = verdict == VERDICT_UNTRIED and (tonumber(job.turn) or math.min(job.due, now)) or job.due
    hand_to('waiting', job, place)
  end
  save(job)
  return {}
end
