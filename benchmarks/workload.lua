-- Work for each part of the interpreter. It prints a checksum of each. The argument scales the time.
local scale = tonumber(arg and arg[1]) or 1
local function scaled(count) return math.max(1, math.floor(count * scale)) end

local state = 1
local function random(limit)
  state = (state * 48271) % 2147483647
  return state % limit + 1
end

local function calls()
  local function paths(x, y)
    if x == 0 or y == 0 then return 1 end
    return paths(x - 1, y) + paths(x, y - 1)
  end
  local total = 0
  for _ = 1, scaled(12) do total = total + paths(9, 9) end
  return total
end

local function arithmetic()
  local inside = 0
  for step = 1, scaled(40000) do
    local a, b, x, y, n = step % 200 / 80 - 2, step % 151 / 75 - 1, 0.0, 0.0, 0
    while n < 60 and x * x + y * y < 4 do x, y, n = x * x - y * y + a, 2 * x * y + b, n + 1 end
    inside = inside + n
  end
  return inside
end

local function objects()
  local Node = {}
  Node.__index = Node
  function Node:size() return 1 + (self.left and self.left:size() + self.right:size() or 0) end
  local function grow(depth)
    return setmetatable(depth > 0 and { left = grow(depth - 1), right = grow(depth - 1) } or {}, Node)
  end
  local total = 0
  for _ = 1, scaled(100) do total = total + grow(10):size() end
  return total
end

local function sorting()
  local total = 0
  for _ = 1, scaled(20) do
    local numbers = {}
    for index = 1, 4000 do numbers[index] = random(1000000) end
    table.sort(numbers, function(a, b) return a > b end)
    total = total + numbers[2000]
  end
  return total
end

local function strings()
  local total = 0
  for _ = 1, scaled(25) do
    local words, counts = {}, {}
    for index = 1, 3000 do words[index] = string.format("%s%x", ("ab"):rep(random(3)), random(500)) end
    local text = table.concat(words, " ")
    for word in text:gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
    for word, count in pairs(counts) do total = total + #word * count * count end
    total = total + #text:gsub("(a)(b+)", "%2%1%2"):upper()
  end
  return total
end

local function coroutines()
  local next_square = coroutine.wrap(function()
    for n = 1, math.huge do coroutine.yield(n * n % 1009) end
  end)
  local total = 0
  for _ = 1, scaled(300000) do total = total + next_square() end
  return total
end

local function compiling()
  local total = 0
  for n = 1, scaled(8000) do
    local source = "local t = {x = %d, 1, 2} for i = 1, #t do t.x = t.x * 3 + t[i] end return t.x"
    total = total + load(source:format(n))()
  end
  return total
end

for _, work in ipairs { calls, arithmetic, objects, sorting, strings, coroutines, compiling } do
  print(work())
end
