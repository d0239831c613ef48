-- Makes wrk draw each request at random from the targets that it is given as arguments.
local requests = {}

function init(targets)
  math.randomseed(1)
  for number, target in ipairs(targets) do requests[number] = wrk.format("GET", target) end
end

function request()
  return requests[math.random(#requests)]
end
