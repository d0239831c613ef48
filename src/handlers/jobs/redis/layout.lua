-- The Redis keys of one queue. Script.cmake joins the Lua files of this folder into one script.
--
-- Each key starts with proxyd:{QUEUE}: and times are microseconds by the server's clock.
--   version          string      the format version
--   job:ID           hash        the status, the request and the answer
--   stream:PRIORITY  stream      one entry for each unfinished job. The group `proxyd` reads it once; it then
--                                stays pending, with the consumer `waiting` or `running`, until the job ends.
--   due:PRIORITY     sorted set  unfinished jobs, by turn (negative; see schedule.lua) or else by deadline
--   state:STATE      sorted set  jobs, by when they were received
--   expiry           sorted set  done and cancelled jobs, by when they ended
--   keys             hash        idempotency key -> ID
--   bytes            hash        ID -> what the job counts towards max_store, and `total`
--   mending          string      the cursor of a search for jobs that have lost their stream entries
--
-- A release that predates the keys below can still use the queue. Such a release reads a turn as a time long
-- past, omits a new job from due:PRIORITY until its entry is read, and leaves charges stale until
-- maintenance.lua audits them.
--   charges          hash        ID -> the client, and the jobs and bytes that share:* counts for this job
--   share:jobs       sorted set  clients that have a share, by their queued, running and dead jobs
--   share:bytes      sorted set  clients that have a share, by the bytes that their jobs use
--   turns:PRIORITY   sorted set  clients, by the last turn that each was given
--   marks            hash        `turn:PRIORITY`: the turn being served
--                                `clock`: the latest time seen while a deadline was set
--                                `bytes`: the value of `total` that the charges match
--                                `audit`: the cursor of an audit of the charges

local PREFIX = KEYS[1]:sub(1, -#'version' - 1)
local VERSION, EXPIRY, IDEMPOTENCY, BYTES = KEYS[1], PREFIX .. 'expiry', PREFIX .. 'keys', PREFIX .. 'bytes'
local CHARGES, MARKS = PREFIX .. 'charges', PREFIX .. 'marks'
local SHARE_JOBS, SHARE_BYTES = PREFIX .. 'share:jobs', PREFIX .. 'share:bytes'
local GROUP = 'proxyd'

-- These values match the enums in job.h and operations.h.
local QUEUED, RUNNING, DONE, DEAD, CANCELLED = 0, 1, 2, 3, 4
local KEPT_NOTHING, KEPT_ANSWER, KEPT_NO_ROOM = 0, 1, 3
local UNKNOWN, CONFLICT, TOO_MANY, NO_ROOM = 1, 2, 3, 4
local OVER_SHARE_OF_SIZE, OVER_SHARE_OF_STORE, LARGER_THAN_SHARE = 5, 6, 7
local HIGH, LOW = 0, 2
local STATE_NAMES = {[0] = 'queued', 'running', 'done', 'dead', 'cancelled'}
local PRIORITY_NAMES = {[0] = 'high', 'normal', 'low'}

local FORMAT, CHUNK, JOB_OVERHEAD = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local FIRST_TURN, CLOCK_TOLERANCE = -tonumber(ARGV[5]), tonumber(ARGV[6])
local FIRST_PARAMETER = 7

local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
local operations = {}

local function job_key(id) return PREFIX .. 'job:' .. id end
local function state_key(state) return PREFIX .. 'state:' .. STATE_NAMES[state] end
local function stream_key(priority) return PREFIX .. 'stream:' .. PRIORITY_NAMES[priority] end
local function due_key(priority) return PREFIX .. 'due:' .. PRIORITY_NAMES[priority] end
local function turns_key(priority) return PREFIX .. 'turns:' .. PRIORITY_NAMES[priority] end

local function is_id(text) return type(text) == 'string' and #text == 32 and not text:find('[^0-9a-f]') end
local function is_finished(job) return job.state > RUNNING end

-- Parses a count or a time. Returns nil for anything else.
local function parse_uint(text)
  return text and #text <= 16 and text:find('^%d+$') and tonumber(text) or nil
end

local function as_numbers(...)
  local values = {...}
  for i, text in ipairs(values) do values[i] = tonumber(text) end
  return unpack(values)
end

local function bytes_of(name) return parse_uint(call('HGET', BYTES, name)) or 0 end
local function mark(name) return tonumber((call('HGET', MARKS, name))) end
local function score_of(key, member) return tonumber((call('ZSCORE', key, member))) end

-- Returns the first member of a sorted set, and its score.
local function first_of(key)
  local first = call('ZRANGE', key, 0, 0, 'WITHSCORES')
  return first[1], tonumber(first[2])
end
