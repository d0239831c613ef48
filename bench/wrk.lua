-- usage: wrk --script=wrk.lua URL -- FOLDER KEYS [identity|gzip]
--
-- Posts FOLDER/upload unless it is empty, and prints the exact number of bytes received. Given an encoding,
-- it also inspects every response, which slows wrk down: it counts those with another status or encoding,
-- and saves each distinct body of the rest as FOLDER/body-N for the caller to compare. Unless KEYS is 0, each
-- request's query is a random number below it.

local MOST_SAVED_BYTES = 32 * 2 ^ 20
local MOST_SAVED_BODIES = 2000

local function inspector(folder, encoding)
  local numbers, saved_bytes = {}, 0
  return function(status, fields, body)
    if status ~= 200 then
      tally.status = tally.status + 1
    elseif (fields["Content-Encoding"] or fields["content-encoding"] or "identity") ~= encoding then
      tally.encoding = tally.encoding + 1
    elseif numbers[body] then
      copies[numbers[body]] = copies[numbers[body]] + 1
    elseif saved_bytes > MOST_SAVED_BYTES or #copies == MOST_SAVED_BODIES then
      tally.unsaved = tally.unsaved + 1
    else
      table.insert(copies, 1)
      numbers[body], saved_bytes = #copies, saved_bytes + #body
      local file = assert(io.open(folder .. "/body-" .. #copies, "wb"))
      file:write(body)
      file:close()
    end
  end
end

local function key_chooser(keys)
  local before, after = wrk.format(nil, wrk.path .. "?KEY"):match("^(.-)KEY(.*)$")
  math.randomseed(os.time())
  return function() return ("%s%09d%s"):format(before, math.random(0, keys - 1), after) end
end

-- This runs in the thread's own interpreter. `done` runs in another, and can read only globals from it.
function init(arguments)
  local folder, keys, encoding = arguments[1], tonumber(arguments[2]), arguments[3]
  local upload = assert(io.open(folder .. "/upload", "rb")):read("*a")
  if #upload > 0 then wrk.method, wrk.body = "POST", upload end
  tally, copies = {status = 0, encoding = 0, unsaved = 0}, {}
  if keys > 0 then request = key_chooser(keys) end
  if encoding then response = inspector(folder, encoding) end
end

local only_thread

function setup(thread) only_thread = thread end

function done(summary)
  print(("Bytes received: %.0f"):format(summary.bytes))
  for name, count in pairs(only_thread:get("tally")) do print(("Tally of %s: %d"):format(name, count)) end
  for number, count in ipairs(only_thread:get("copies")) do
    print(("Copies of body-%d: %d"):format(number, count))
  end
end
