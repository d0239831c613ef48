-- These functions read and change one job, and keep the indexes consistent with it.

local NUMBERS = {'state', 'priority', 'attempts', 'received', 'changed', 'due', 'answer_status', 'kept'}
local TEXTS = {'error', 'summary', 'key', 'fingerprint', 'lease', 'entry', 'client', 'has_share', 'turn'}

-- Loads a job without its request and answer. Returns nil if the job is missing or damaged.
local function load_job(id)
  if not is_id(id) then return nil end
  local job = {id = id}
  local numbers = redis.pcall('HMGET', job_key(id), unpack(NUMBERS))
  for i, name in ipairs(NUMBERS) do
    job[name] = parse_uint(numbers[i])
    if not job[name] then return nil end
  end
  if job.state > CANCELLED or job.priority > LOW or job.kept > KEPT_NO_ROOM then return nil end
  local texts = call('HMGET', job_key(id), unpack(TEXTS))
  for i, name in ipairs(TEXTS) do job[name] = texts[i] or '' end
  return job
end

local function save(job)
  local fields = {}
  for _, names in ipairs({NUMBERS, TEXTS}) do
    for _, name in ipairs(names) do
      fields[#fields + 1] = name
      fields[#fields + 1] = job[name]
    end
  end
  call('HSET', job_key(job.id), unpack(fields))
  charge(job.id, job)
end

-- Encodes a job for read_job() in replies.cpp. `content` is 'request', 'answer' or nil.
local function encode_job(job, content)
  local parts = content and call('HMGET', job_key(job.id), content .. '_head', content .. '_body') or {}
  return {job.id, job.state, job.priority, job.attempts, job.received, job.changed, job.due,
          job.answer_status, job.kept, job.error, job.summary, parts[1] or '', parts[2] or ''}
end

local function set_bytes(id, bytes)
  local growth = bytes - bytes_of(id)
  call('HSET', BYTES, 'total', math.max(bytes_of('total') + growth, 0))
  call('HSET', MARKS, 'bytes', (mark('bytes') or 0) + growth)
  if bytes > 0 then call('HSET', BYTES, id, bytes) else call('HDEL', BYTES, id) end
end

-- `content` is 'request' or 'answer'.
local function add_content(job, content, head, body)
  call('HSET', job_key(job.id), content .. '_head', head, content .. '_body', body)
  set_bytes(job.id, math.max(bytes_of(job.id), JOB_OVERHEAD) + #head + #body)
end

local function drop_content(job, content)
  local key, head, body = job_key(job.id), content .. '_head', content .. '_body'
  local size = call('HSTRLEN', key, head) + call('HSTRLEN', key, body)
  call('HDEL', key, head, body)
  set_bytes(job.id, math.max(bytes_of(job.id) - size, JOB_OVERHEAD))
end

local function set_state(job, state)
  if job.state then call('ZREM', state_key(job.state), job.id) end
  job.state, job.changed = state, now
  call('ZADD', state_key(state), job.received, job.id)
  if state == DONE or state == CANCELLED then call('ZADD', EXPIRY, now, job.id) end
end

local function enqueue(job)
  job.entry = call('XADD', stream_key(job.priority), '*', 'job', job.id)
  assign_turn(job.id, job.priority, job.client)
end

-- The next two functions ignore stream errors, since a lost group or entry must not block the job.
local function drop_entry(priority, entry)
  redis.pcall('XACK', stream_key(priority), GROUP, entry)
  redis.pcall('XDEL', stream_key(priority), entry)
end

local function claim_entry(consumer, job, due)
  redis.pcall('XCLAIM', stream_key(job.priority), GROUP, consumer, 0, job.entry, 'JUSTID')
  call('ZADD', due_key(job.priority), due, job.id)
  note_clock()
end

local function dequeue(job)
  drop_entry(job.priority, job.entry)
  call('ZREM', due_key(job.priority), job.id)
  job.entry = ''
end

-- Removes an ID from every index. A damaged job's hash stays, for an operator to inspect.
local function unindex(id)
  for state = QUEUED, CANCELLED do call('ZREM', state_key(state), id) end
  for priority = HIGH, LOW do call('ZREM', due_key(priority), id) end
  call('ZREM', EXPIRY, id)
  if is_id(id) then set_bytes(id, 0) end
  charge(id, nil)
end

local function remove(id)
  local job = load_job(id)
  if job and not is_finished(job) then dequeue(job) end
  if job and call('HGET', IDEMPOTENCY, job.key) == id then call('HDEL', IDEMPOTENCY, job.key) end
  unindex(id)
  call('UNLINK', job_key(id))
end

-- Loads a job listed in the index of `state`. If the index is wrong, repairs it and returns nil.
local function load_indexed(id, state)
  local job = load_job(id)
  if job and job.state == state then return job end
  if job then
    call('ZREM', state_key(state), id)
    call('ZADD', state_key(job.state), job.received, id)
  else
    unindex(id)
  end
end
