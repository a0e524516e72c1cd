-- What the stored totals and curve answer equals what a scan of the blocks does.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"

local heap = model.heap(7, 2 * model.CHUNK_ROWS, { sample = 512, stacks = 3000 })
local allocs = heap.trace.allocs
local scanned = allocs:where { time = { min = 0 } }
local some_stacks = { allocs:at(1).stack, allocs:at(77).stack, allocs:at(999).stack }
assert(not record.uses_totals(scanned))

local moments = {
  function(query)
    return query
  end,
  function(query)
    return query:live_at "peak"
  end,
  function(query)
    return query:where { leaked = true }
  end,
  function(query)
    return query:except({ carried = true }):select("bytes", "site")
  end,
}
local by_stack = {
  {},
  { "stack" },
  { "site", "file", "line", "module" },
  { "type", "carried" },
  { "line", "stack" },
  { "stack", "type" },
  { "stack", "site" },
}
local by_thread = { {}, { "thread" }, { "pid", "tid" }, { "process", "carried" }, { "image" } }
local filters = {
  {
    by_stack,
    function(query)
      return query
    end,
  },
  {
    by_stack,
    function(query)
      return query:through("function_3"):except { module = "game" }
    end,
  },
  {
    by_stack,
    function(query)
      return query:where { stack = { any = some_stacks } }
    end,
  },
  {
    by_stack,
    function(query)
      return query:where { type = "Type2", site = { contains = "1" } }
    end,
  },
  {
    by_thread,
    function(query)
      return query:where { thread = "main", pid = { min = 200 } }
    end,
  },
}

for _, moment in ipairs(moments) do
  for _, filter in ipairs(filters) do
    local quick, slow = filter[2](moment(allocs)), filter[2](moment(scanned))
    for _, keys in ipairs(filter[1]) do
      assert(record.uses_totals(quick, table.unpack(keys)))
      ref.same(quick:group(table.unpack(keys)), slow:group(table.unpack(keys)):rows())
    end
    ref.equal(quick:count(), slow:count())
    ref.equal(quick:sum "bytes", slow:sum "bytes")
  end
end

assert(not record.uses_totals(allocs, "site", "thread"))
assert(not record.uses_totals(allocs, "leaked"))
assert(not record.uses_totals(allocs:where { leaked = false }))
assert(not record.uses_totals(allocs:except { leaked = true, carried = false }))
assert(not record.uses_totals(allocs:live_at("peak"):where { leaked = true }))
assert(not record.uses_totals(allocs:where { bytes = 8 }))
assert(not record.uses_totals(allocs:limit(5)))

for _, steps in ipairs { 1, 2, 64, heap.duration // 2000000, heap.duration // 2000000 + 1 } do
  ref.same(allocs:timeline(steps), scanned:timeline(steps):rows())
end
for field, value in pairs(scanned:peak()) do
  ref.equal(allocs:peak()[field], value, field)
end

-- Selections, in the order of yprof_blocks.
for kind, rows in ipairs {
  heap.rows,
  ref.where(heap.rows, { carried = false }),
  ref.live_after(heap.rows, ref.peak(heap.rows).event),
  ref.where(heap.rows, { leaked = true }),
  ref.where(heap.rows, { freed = {} }, true),
} do
  local processes = { [""] = {}, ["300"] = { pid = 300 }, cc = { process = "cc1" } }
  for process, conditions in pairs(processes) do
    local wanted = ref.group(
      ref.where(rows, conditions),
      { "site" },
      { bytes = { "sum", "bytes" } }
    )
    ref.same(record.selection(allocs, kind - 1, process, "site"), wanted)
  end
end
ref.equal(
  heap.trace:blocks({ heap = "", process = 300 }):count(),
  allocs:where({ pid = 300 }):count()
)

-- Long steps come from the coarser curves of a finished trace, and mean the same.
local function hour_long(finished)
  math.randomseed(3)
  record.begin()
  local thread = record.thread(record.image(1, "./server", 0), 1, "main")
  local handle, time = record.heap("malloc", 0), 0
  for _ = 1, 20000 do
    time = time + math.random(360000000)
    record.event(handle, model.ALLOCATED, time, thread, math.random(100), math.random(5000))
  end
  return record.open(time, finished).allocs
end

local finished, running = hour_long(true), hour_long(false)
for _, steps in ipairs { 7, 63, 5000 } do
  local scan = finished:where({ time = { min = 0 } }):timeline(steps):rows()
  ref.same(finished:timeline(steps), scan)
  ref.same(running:timeline(steps), scan)
end

-- An import's window starts where it was asked to, however long the steps are.
record.begin()
local window = 7654000000
local importer = record.thread(record.image(nil, "file", window), 1, "main")
record.event(record.heap("managed", 0), model.ALLOCATED, window, importer, 1, 100)
local first_step = record.open(window + 3600000000000, true).allocs:timeline(7):at(1)
ref.equal(first_step.time, window)
ref.equal(first_step.bytes, 100)
