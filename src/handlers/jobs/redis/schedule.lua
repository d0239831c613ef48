-- These functions decide the order in which jobs are leased. A due job has a turn, which is its virtual start
-- time in fair queueing. Any other unfinished job has a deadline: the end of its backoff or lease.

local function current_turn(priority) return mark('turn:' .. PRIORITY_NAMES[priority]) or FIRST_TURN end

-- Gives a job its client's next turn. This is start-time fair queueing, as in sqlite/turns.h.
local function assign_turn(id, priority, client)
  local turn = math.max(score_of(turns_key(priority), client) or FIRST_TURN, current_turn(priority)) + 1
  call('ZADD', turns_key(priority), turn, client)
  call('ZADD', due_key(priority), turn, id)
end

local function assign_turns_to_newly_due(priority)
  for _, id in ipairs(call('ZRANGE', due_key(priority), 0, now, 'BYSCORE', 'LIMIT', 0, CHUNK)) do
    local client = redis.pcall('HGET', job_key(id), 'client')
    assign_turn(id, priority, type(client) == 'string' and client or '')
  end
end

local function serve_turn(priority, turn)
  if turn <= current_turn(priority) then return end
  call('HSET', MARKS, 'turn:' .. PRIORITY_NAMES[priority], turn)
  call('ZREMRANGEBYSCORE', turns_key(priority), '-inf', turn)
end

-- Each write costs the server a sync, so the time is saved at most once per CLOCK_TOLERANCE.
local function note_clock()
  if math.abs(now - (mark('clock') or 0)) >= CLOCK_TOLERANCE then call('HSET', MARKS, 'clock', now) end
end

local function has_deadlines()
  for priority = HIGH, LOW do
    if call('ZRANGE', due_key(priority), 0, '+inf', 'BYSCORE', 'LIMIT', 0, 1)[1] then return true end
  end
end

-- If the server's clock has gone back, moves every deadline back with it, so that no backoff or lease lasts
-- longer than it was meant to.
local function follow_clock()
  local step = (mark('clock') or now) - now
  if step <= CLOCK_TOLERANCE then return end
  for priority = HIGH, LOW do
    local timed = call('ZRANGE', due_key(priority), 0, '+inf', 'BYSCORE', 'WITHSCORES')
    for i = 1, #timed, 2 do
      call('ZADD', due_key(priority), math.max(timed[i + 1] - step, 0), timed[i])
      local due = redis.pcall('HGET', job_key(timed[i]), 'due')
      due = type(due) == 'string' and parse_uint(due)
      if due then call('HSET', job_key(timed[i]), 'due', math.max(due - step, 0)) end
    end
  end
  call('HSET', MARKS, 'clock', now)
end
