-- What the daemons of a fleet keep in Redis about the certificates of one ACME directory.
--
--   head        hash: an `epoch`, which is new whenever Redis has lost its data, and the count of `changes`
--   log         sorted set: each name, by the number of its last change
--   members     sorted set: each daemon, by the time until which it counts as alive
--   name:NAME   hash: the `certificate`, and the last `failure` to replace it
--   lease:NAME  hash: the `holder`, its `label`, and whether it `is_ordering`; a `round`, its `challenge`,
--               and `seen:MEMBER` from each daemon: the round that it has confirmed, or ABSTAINS
--
-- Times are in milliseconds. shared_store.cpp builds the arguments and reads the replies.
local head, log, members, name_key, lease_key, sibling_key = unpack(KEYS)
local operation, member = ARGV[1], ARGV[2]

local ABSTAINS = 'abstains'
local MEMBER_LIFE = 3000
local MOST_MEMBERS = 1000
local LONGEST_LOG = 20000
local CHANGES_PER_POLL = 256
local CHANGES_REPLAYED = 1024
local LONGEST_CERTIFICATE = 131072
local LONGEST_TEXT = 8192
local FAILURE_LIFE = 8 * 86400000

-- A key of the wrong type is damage. It is dropped, so that it cannot stop the other names.
local function call(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if reply.err:find('WRONGTYPE', 1, true) then redis.call('DEL', key) end
  return redis.call(command, key, ...)
end

local function read(key, field, longest)
  if call('HSTRLEN', key, field) > (longest or LONGEST_TEXT) then return 'too long' end
  return call('HGET', key, field) or ''
end

local function version_of(text)
  return text == '' and '' or redis.sha1hex(text)
end

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function keep_for(key, life)
  if call('PTTL', key) < life then call('PEXPIRE', key, life) end
end

-- Notes that this daemon is alive, and returns the names that have changed since `cursor`. A daemon that
-- does not know the epoch gets the latest changes, which have the orders in progress. The keys after
-- `members` are the leases of names that this daemon lacks.
local function poll(known_epoch, cursor, new_epoch)
  local time = now()
  if call('ZADD', members, time + MEMBER_LIFE, member) == 1 then
    call('ZREMRANGEBYSCORE', members, '-inf', time - MEMBER_LIFE)
  end
  for i = 4, #KEYS do
    if read(KEYS[i], 'holder') ~= '' then call('HSET', KEYS[i], 'seen:' .. member, ABSTAINS) end
  end
  local epoch, changes = unpack(call('HMGET', head, 'epoch', 'changes'))
  if not epoch or #epoch ~= #new_epoch or not changes or #changes > 14 or not changes:find('^[1-9]%d*$') then
    epoch, changes = new_epoch, 1
    call('DEL', log)
    call('HSET', head, 'epoch', epoch, 'changes', changes)
  end
  changes, cursor = tonumber(changes), tonumber(cursor)
  local is_new = epoch ~= known_epoch or cursor > changes
  if is_new then cursor = math.max(changes - CHANGES_REPLAYED, 0) end
  local names = {}
  if cursor < changes then
    local found = call('ZRANGEBYSCORE', log, cursor + 1, changes, 'WITHSCORES', 'LIMIT', 0, CHANGES_PER_POLL)
    for i = 1, #found, 2 do table.insert(names, found[i]:sub(1, 255)) end
    cursor = #names == CHANGES_PER_POLL and tonumber(found[#found]) or changes
  end
  return {epoch, cursor, is_new and 1 or 0, names}
end

-- The other live daemons that have not yet confirmed the round.
local function count_unconfirmed(round, needs_all)
  local time, count = now(), 0
  local alive = call('ZRANGEBYSCORE', members, time, time + MEMBER_LIFE, 'LIMIT', 0, MOST_MEMBERS)
  for _, other in ipairs(alive) do
    local seen = call('HGET', lease_key, 'seen:' .. other)
    if other ~= member and seen ~= round and (needs_all or seen ~= ABSTAINS) then count = count + 1 end
  end
  return count
end

local function is_sibling_held_by_another(token, lease_life)
  local left = call('PTTL', sibling_key)
  return left > 0 and left <= lease_life and read(sibling_key, 'holder') ~= token
end

-- Applies what a daemon has to say about one name, and returns the name's state. A write or a claim counts
-- only if the daemon has seen what is there now, so an exchange is safe to repeat, and to run late.
local function exchange(name, known_certificate, known_failure, offered_certificate, certificate_life,
                        offered_failure, intent, token, label, lease_life, own_round, own_challenge,
                        seen_round)
  certificate_life, lease_life = tonumber(certificate_life), tonumber(lease_life)
  local has_changed = false
  local certificate, failure = read(name_key, 'certificate', LONGEST_CERTIFICATE), read(name_key, 'failure')
  local is_current = version_of(certificate) == known_certificate
  local may_claim = is_current and version_of(failure) == known_failure
  if is_current and offered_certificate ~= '' then
    certificate, failure, has_changed = offered_certificate, '', true
    call('HSET', name_key, 'certificate', certificate)
    call('HDEL', name_key, 'failure')
    keep_for(name_key, certificate_life)
  end
  if is_current and offered_failure ~= '' then
    failure, has_changed = offered_failure, true
    call('HSET', name_key, 'failure', failure)
    keep_for(name_key, FAILURE_LIFE)
  end

  local holder = read(lease_key, 'holder')
  local is_blocked = holder == '' and intent == 'claim' and is_sibling_held_by_another(token, lease_life)
  if intent == 'release' and holder == token then
    holder, has_changed = '', true
    call('DEL', lease_key)
  elseif (intent == 'claim' and holder == '' and may_claim and not is_blocked) or
      (intent == 'hold' and holder ~= token and (holder == '' or read(lease_key, 'is_ordering') == '')) then
    -- An order that began before Redis lost the lease comes before one that has not yet begun.
    holder = token
    call('DEL', lease_key)
    call('HSET', lease_key, 'holder', holder)
  end
  local lease = {'', '', '', '', 0, 0}
  if holder ~= '' then
    local is_renewed = holder == token and (intent == 'hold' or intent == 'claim')
    local left = call('PTTL', lease_key)
    if is_renewed or left < 0 or left > lease_life then
      left = lease_life
      call('PEXPIRE', lease_key, left)
    end
    if is_renewed and intent == 'hold' then call('HSET', lease_key, 'is_ordering', 1) end
    local round = read(lease_key, 'round')
    if is_renewed and round ~= own_round then
      round, has_changed = own_round, true
      call('HSET', lease_key, 'label', label, 'round', round, 'challenge', own_challenge)
    end
    call('HSET', lease_key, 'seen:' .. member, seen_round == round and round or '')
    -- A config with a new name may be on its way to those that abstain. A wildcard needs no answer from them.
    local needs_all = certificate == '' and name:sub(1, 1) ~= '*'
    lease = {holder, read(lease_key, 'label'), round, read(lease_key, 'challenge'), left,
             is_renewed and count_unconfirmed(round, needs_all) or 0}
  end

  if has_changed and call('ZADD', log, call('HINCRBY', head, 'changes', 1), name) == 1 then
    call('ZREMRANGEBYRANK', log, 0, -LONGEST_LOG - 1)
  end
  local version = version_of(certificate)
  return {version, version == known_certificate and '' or certificate, version_of(failure), failure,
          is_blocked and 1 or 0, unpack(lease)}
end

return (operation == 'poll' and poll or exchange)(unpack(ARGV, 3))
