-- A heap that is long enough for threads. A query over `limit` is read by one thread.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"
local yp = require "query_binding"
local equal, random = ref.equal, math.random

local CHUNKS = 24

math.randomseed(1)
record.begin()
local heap, stacks = record.heap("malloc", 0), model.stacks(300)
local processes = { model.process(100, "a", 0, 2), model.process(200, "b", 0, 1) }
local add_frame = model.table("frames", "time:int:time duration:int:duration")
local live, last = { {}, {} }, CHUNKS * model.CHUNK_ROWS
for time = 1, last do
  local image = time < last // 2 and time // 50 % 2 + 1 or 1
  local thread, address = model.pick(processes[image].threads).id, random(5000) * 64
  if live[image][address] then
    record.event(heap, model.FREED, time, thread, address)
  end
  live[image][address] = true
  record.event(heap, model.ALLOCATED, time, thread, address, random(64), model.pick(stacks).id)
  if time % 1000 == 0 then
    add_frame { time = time, duration = 600 }
  end
  if time == last // 2 then
    record.exit(processes[2].id, time)
  end
end
local trace = record.open(last, true)
local allocs, alone = trace.allocs, trace.allocs:limit(last)

local extra = {
  mean = { "mean", "lifetime" },
  median = { "percentile", "lifetime", 50 },
  again = { "sum", "reused" },
  live = { "peak_blocks" },
}
local late = { time = { min = last // 3 }, bytes = { max = 40 } }
local asked = {
  function(blocks)
    return blocks:group("site", "pid", extra)
  end,
  function(blocks)
    return blocks:where(late):through("function_1"):group("file", "line", extra)
  end,
  function(blocks)
    return blocks:during(trace.frames):group("frame", { longest = { "max", "lifetime" } })
  end,
  function(blocks)
    return blocks:where({ reused = { min = 30 } }):histogram "lifetime"
  end,
  function(blocks)
    return blocks:top(50, "lifetime")
  end,
  function(blocks)
    return blocks:timeline(20, "site", 3)
  end,
  function(blocks)
    return blocks:group "stack"
  end,
}

local wanted, together = {}, {}
for index, ask in ipairs(asked) do
  wanted[index], together[index] = ask(alone):rows(), ask(allocs)
  assert(#wanted[index] > 1)
  ref.same(ask(allocs), wanted[index])
end
equal(select("#", yp.compute(together[1], table.unpack(together))), #together + 1)
for index, query in ipairs(together) do
  ref.same(query, wanted[index])
end
ref.fails("expected queries", yp.compute, allocs, 5)

local function starts_threads(query)
  return record.starts_threads(query, "time", "bytes", "stack", "lifetime")
end
equal(starts_threads(allocs), record.processors() > 1)
equal(starts_threads(alone), false)
equal(starts_threads(allocs:where { time = { min = last // 2, max = last // 2 + 40000 } }), false)

ref.fails("interrupted", record.interrupt_scan, allocs:where { reused = { min = 1 } }, CHUNKS - 4)
record.interrupt(false)

-- Damage ends a scan whose other threads wait for that chunk. What is computed is not read again.
local computed = allocs:histogram "lifetime"
yp.compute(computed)
record.damage(allocs, CHUNKS - 5)
record.damage(allocs, CHUNKS - 4)
for _, ask in ipairs { table.unpack(asked, 1, 6) } do
  ref.fails("fails its checksum", allocs.rows, ask(allocs))
end
ref.fails("fails its checksum", yp.compute, asked[1](allocs), asked[4](allocs))
equal(computed:sum "count" > last // 2, true)
