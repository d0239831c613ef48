-- Redis does not roll back a script that fails, so everything that could fail is checked before the first
-- write. This file checks permissions, the version and key types. The server checks memory and persistence,
-- because of the #! line that scripts.cpp adds.

local COMMANDS = {
  'DEL k', 'EXISTS k', 'GET k', 'SET k 0', 'TYPE k', 'UNLINK k', 'HDEL k f', 'HGET k f', 'HMGET k f',
  'HSCAN k 0', 'HSET k f 0', 'HSTRLEN k f', 'XACK k g 0', 'XADD k * f 0', 'XCLAIM k g c 0 0', 'XDEL k 0',
  'XGROUP CREATE k g 0', 'XGROUP DELCONSUMER k g c', 'XINFO CONSUMERS k g', 'XLEN k', 'XPENDING k g',
  'XRANGE k - +', 'XREADGROUP GROUP g c STREAMS k >', 'ZADD k 0 m', 'ZCARD k', 'ZINCRBY k 0 m',
  'ZRANGE k 0 0', 'ZREM k m', 'ZREMRANGEBYSCORE k 0 0', 'ZSCAN k 0', 'ZSCORE k m'}

local function forbidden_command()
  for _, command in ipairs(COMMANDS) do
    local words = {}
    for word in command:gmatch('%S+') do words[#words + 1] = word == 'k' and BYTES or word end
    if not redis.acl_check_cmd(unpack(words)) then
      return 'the user may not run ' .. command:match('^[%u ]*%u') .. ' on ' .. PREFIX .. '*'
    end
  end
end

local function wrong_version(stored)
  local version = type(stored) == 'string' and parse_uint(stored) or 0
  if version == 0 then return VERSION .. ' is damaged: it holds no version' end
  if version > FORMAT then
    return 'the queue has format version ' .. version .. ', which is newer than this release\'s ' .. FORMAT
  end
end

local function wrong_type()
  local wanted = {{EXPIRY, 'zset'}, {IDEMPOTENCY, 'hash'}, {BYTES, 'hash'}, {CHARGES, 'hash'},
                  {MARKS, 'hash'}, {SHARE_JOBS, 'zset'}, {SHARE_BYTES, 'zset'}}
  for state = QUEUED, CANCELLED do wanted[#wanted + 1] = {state_key(state), 'zset'} end
  for priority = HIGH, LOW do
    wanted[#wanted + 1] = {stream_key(priority), 'stream'}
    wanted[#wanted + 1] = {due_key(priority), 'zset'}
    wanted[#wanted + 1] = {turns_key(priority), 'zset'}
  end
  for _, pair in ipairs(wanted) do
    local found = call('TYPE', pair[1]).ok
    if found ~= 'none' and found ~= pair[2] then
      return pair[1] .. ' is damaged: it is a ' .. found .. ', not a ' .. pair[2]
    end
  end
end

function operations.open() return {} end

-- The version is read every time, since a newer release may share the queue.
local version = redis.pcall('GET', VERSION)
local fault = ARGV[1] == 'open' and forbidden_command() or version and wrong_version(version) or wrong_type()
if fault then return redis.error_reply('PROXYD ' .. fault) end
local is_first = not version and ARGV[1] ~= 'open'
if is_first then call('SET', VERSION, FORMAT) end
follow_clock()

local reply = operations[ARGV[1]](unpack(ARGV, FIRST_PARAMETER))
return {reply.outcome or 0, reply.count or 0, reply.next_due or -1, reply.stats or {}, reply.jobs or {},
        is_first and 1 or 0}
