-- The operations of clients and operators. operations.h specifies them, and scripts.cpp passes their
-- arguments.

local function status_reply(job, outcome) return {outcome = outcome, jobs = {encode_job(job)}} end

local function has_room(size, max_bytes, max_with_answers, share)
  local total = bytes_of('total') + size
  return total <= max_bytes or total <= max_with_answers and total - excess_over(share) <= max_bytes
end

function operations.submit(id, priority, key, fingerprint, summary, head, body, client, has_share, ...)
  local max_queued, max_bytes, max_with_answers, share_of_jobs, share_of_bytes, full_share =
    as_numbers(...)
  local stored = load_job(id)
  if stored then return status_reply(stored) end
  local holder = key ~= '' and load_job(call('HGET', IDEMPOTENCY, key))
  if holder then return holder.fingerprint == fingerprint and status_reply(holder) or {outcome = CONFLICT} end
  local size = JOB_OVERHEAD + #head + #body
  local refusal = has_share == '1' and refusal_by_share(client, size, share_of_jobs, share_of_bytes)
  if refusal then return {outcome = refusal} end
  if call('ZCARD', state_key(QUEUED)) >= max_queued then return {outcome = TOO_MANY} end
  if not has_room(size, max_bytes, max_with_answers, full_share) then return {outcome = NO_ROOM} end

  -- The hash exists but did not load, so it is damaged.
  if call('EXISTS', job_key(id)) == 1 then remove(id) end
  local job = {id = id, priority = math.min(tonumber(priority), LOW), attempts = 0, received = now, due = now,
               answer_status = 0, kept = KEPT_NOTHING, error = '', summary = summary, key = key,
               fingerprint = fingerprint, lease = '', client = client, has_share = has_share, turn = ''}
  enqueue(job)
  set_state(job, QUEUED)
  add_content(job, 'request', head, body)
  save(job)
  if key ~= '' then call('HSET', IDEMPOTENCY, key, id) end
  return status_reply(job)
end

function operations.get(id, with_answer)
  local job = load_job(id)
  if not job then return {outcome = UNKNOWN} end
  return {jobs = {encode_job(job, with_answer == '1' and 'answer' or nil)}}
end

function operations.cancel(id)
  local job = load_job(id)
  if not job then return {outcome = UNKNOWN} end
  if job.state == CANCELLED then return status_reply(job) end
  if job.state ~= QUEUED then return status_reply(job, CONFLICT) end
  dequeue(job)
  drop_content(job, 'request')
  set_state(job, CANCELLED)
  save(job)
  return status_reply(job)
end

function operations.list(only_state, limit, from_ms)
  local jobs = {}
  for state = tonumber(only_state) or QUEUED, tonumber(only_state) or CANCELLED do
    local wanted = tonumber(limit) - #jobs
    if wanted <= 0 then break end
    local ids = call('ZRANGE', state_key(state), from_ms .. '000', '+inf', 'BYSCORE', 'LIMIT', 0, wanted)
    for _, id in ipairs(ids) do
      local job = load_indexed(id, state)
      if job then jobs[#jobs + 1] = encode_job(job) end
    end
  end
  return {jobs = jobs}
end

local function retry_dead(job)
  job.attempts, job.due, job.answer_status, job.kept, job.error = 0, now, 0, KEPT_NOTHING, ''
  drop_content(job, 'answer')
  enqueue(job)
  set_state(job, QUEUED)
  save(job)
end

function operations.retry(id)
  local job = load_job(id)
  if not job then return {outcome = UNKNOWN} end
  if job.state == DEAD then
    retry_dead(job)
  elseif job.state == QUEUED then
    job.due = math.min(job.due, now)
    call('ZADD', due_key(job.priority), 'XX', 'LT', job.due, id)
    save(job)
  else
    return status_reply(job, CONFLICT)
  end
  return {jobs = {encode_job(job)}, count = 1}
end

function operations.purge(id)
  local job = load_job(id)
  if job and job.state == RUNNING then return status_reply(job, CONFLICT) end
  if call('EXISTS', job_key(id)) == 0 then return {outcome = UNKNOWN} end
  remove(id)
  return {count = 1}
end

function operations.purge_all(state_text)
  local state, count = tonumber(state_text), 0
  if state == RUNNING then return {outcome = CONFLICT} end
  for _, id in ipairs(call('ZRANGE', state_key(state), 0, CHUNK - 1)) do
    if load_indexed(id, state) then
      remove(id)
      count = count + 1
    end
  end
  return {count = count}
end
