-- Stacks that read the same are one call path.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"
local equal = ref.equal

math.randomseed(5)
record.begin()
local thread, handle = model.process(1, "app", 0, 1).threads[1], record.heap("malloc")

-- Three places read like each of these, and any two of these differ in one thing.
local places = {}
for text, description in ipairs {
  { "/bin/app", "parse", "a.c", 1 },
  { "/bin/app", "parse", "a.c", 2 },
  { "/bin/app", "parse", "b.c", 1 },
  { "/bin/app", "load", "a.c", 1 },
  { "/lib/libz.so", "parse", "a.c", 1 },
  { "/bin/app", "parse", "a.c", 1, "main", "a.c", 9 },
} do
  for _ = 1, 3 do
    places[#places + 1] = { id = record.place(table.unpack(description)), text = text }
  end
end

local stacks, text_of, lowest, bytes = { 0 }, { [0] = "" }, { [""] = 0 }, {}
for block = 1, 5000 do
  local caller, place = stacks[math.random(math.min(#stacks, block // 8 + 1))], model.pick(places)
  local stack, text = record.stack(caller, place.id), text_of[caller] .. place.text
  stacks[#stacks + 1], text_of[stack], lowest[text] = stack, text, lowest[text] or stack
  bytes[lowest[text]] = (bytes[lowest[text]] or 0) + block
  record.event(handle, model.ALLOCATED, block, thread.id, block << 16, block, stack)
end
local allocs = record.open(10000, true).allocs

-- What is asked first does not decide which stack stands for the others.
local last = allocs:where({ time = 5000 }):select("stack", "call_path"):at(1)
equal(last.call_path.id, lowest[text_of[last.stack.id]])
for row in allocs:select("stack", "call_path"):each() do
  equal(row.call_path.id, lowest[text_of[row.stack.id]])
end

local paths, by_site = allocs:group("call_path"):rows(), {}
assert(#paths < allocs:group("stack"):count() // 2)
for _, row in ipairs(paths) do
  equal(row.bytes, bytes[row.call_path.id])
  local site = allocs:where({ stack = row.call_path }):at(1).site
  by_site[site] = by_site[site] or {}
  table.insert(by_site[site], row.bytes)
end

local parts, ranks = allocs:breakdown("site", "call_path", "bytes", 3):rows(), {}
equal(#parts, 3 * allocs:group("site"):count())
for _, part in ipairs(parts) do
  local own = by_site[part.site]
  table.sort(own)
  ranks[part.site] = (ranks[part.site] or 0) + 1
  equal(part.bytes, own[#own + 1 - ranks[part.site]])
  equal(part.bytes, bytes[part.call_path.id])
  equal(part.items, #own)
end
