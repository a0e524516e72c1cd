-- Mistakes, unmeasured heaps, yp.table, and how long objects live.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"
local yp = require "query_binding"
local same, equal = ref.same, ref.equal

local trace = model.heap(1, 3000, {}).trace
local allocs = trace.allocs

record.begin()
local thread = model.process(1, "app", 0, 1).threads[1]
record.event(
  record.heap("managed", model.NO_SIZES | model.NO_ADDRESSES),
  model.ALLOCATED,
  5,
  thread.id,
  1,
  8
)
model.table("frames", "index:int time:int:time duration:int:duration")
local vague = record.open(10, true)
record.begin()
local empty = record.open(10, true)

local scope = { trace = trace, allocs = allocs, yp = yp, vague = vague, empty = empty }
for code, message in pairs {
  ["allocs:where{size = 1}"] = 'where: no column "size" (there are: time, bytes,',
  ["allocs:where{born = 1}"] = 'no column "born"',
  ["allocs:where{bytes = {least = 1}}"] = 'no option "least" (there are: min, max, any, contains)',
  ["allocs:where{bytes = {1, 2}}"] = "write bytes = {any = {...}}",
  ["allocs:where{bytes = 'big'}"] = '"big" is not a size',
  ["allocs:where{lifetime = {min = '5'}}"] = "is not a time with a unit",
  ["allocs:where{lifetime = {min = 0/0}}"] = "is not a number",
  ["allocs:where{pid = '100'}"] = 'pid must be a number, not "100"',
  ["allocs:where{leaked = 1}"] = "leaked must be true or false, not 1",
  ["allocs:where{site = 1}"] = "site must be text",
  ["allocs:where{site = {min = 'a'}}"] = "no min or max",
  ["allocs:where{stack = vague.allocs:at(1).stack}"] = "another trace",
  ["allocs:where{'leaked'}"] = "each key of the table must be text",
  ["allocs:where{site = {any = {main = true}}}"] = "any must be a list",
  ["allocs:sort('bytes', 'descending')"] = "sort: too many arguments",
  ["allocs:where({bytes = 1}, {leaked = true})"] = "it takes 1 at most",
  ["allocs:where()"] = "give a table of conditions",
  ["allocs.where{}"] = "with a colon",
  ["allocs:filter{}"] = 'no verb "filter" (there are: at, breakdown, columns,',
  ["allocs[1]"] = "use at(i)",
  ["allocs:sum('site')"] = 'column "site" is not a number',
  ["allocs:sum()"] = "a column's name is missing",
  ["allocs:group('site'):top(3, 'lifetime')"] = "(there are: site, count, bytes, reused)",
  ["allocs:top(-1)"] = "a whole number from 0",
  ["allocs:top('bytes')"] = "a whole number from 0",
  ["allocs:percentile('bytes', 101)"] = "from 0 to 100",
  ["allocs:percentile('bytes')"] = "from 0 to 100",
  ["allocs:group('site', {x = {'median', 'bytes'}})"] = "(there are: count, sum,",
  ["allocs:group('site', {site = {'max', 'bytes'}})"] = "is a key",
  ["allocs:group{'site'}"] = "give keys one by one",
  ["allocs:group('site'):peak()"] = "needs the blocks of a heap",
  ["allocs:group('site'):through('x')"] = "no stacks",
  ["allocs:top(3):timeline(5)"] = "in time order",
  ["allocs:timeline(0)"] = "from 1 to",
  ["allocs:timeline(1 << 40)"] = "from 1 to",
  ["allocs:live_at('end')"] = "is not a time",
  ["trace.processes:live_at('peak')"] = "needs the blocks of a heap",
  ["allocs:during(allocs)"] = 'no column "duration"',
  ["allocs:during({})"] = "expected a query",
  ["allocs:during(trace.processes, {scope = 'thread'})"] = 'needs a column "tid"',
  ["allocs:during(trace.processes, {thread = true})"] = "(there are: scope)",
  ["allocs:tree('bytes', {invert = true})"] = "(there are: inverted, most)",
  ["allocs:diff(allocs)"] = "group both sides first",
  ["allocs:group('site'):diff(allocs:group('type'))"] = 'the old side: no column "site"',
  ["allocs:at(1).stack.depth"] = "(there are: id, site)",
  ["trace.frames"] = "record with the source opengl, or with vulkan",
  ["vague.frames"] = "record with the source opengl, or with vulkan",
  ["trace.gcs"] = "source heapprof",
  ["trace.counters"] = "source proc",
  ["empty.allocs"] = "source malloc",
  ["trace.alocs"] = "(there are: allocs, processes, threads)",
  ["trace:heap('vulkan')"] = "(there are: malloc): record with the source vulkan",
  ["trace:blocks{process = 'nobody'}"] = 'no process has the pid or command "nobody"',
  ["yp.table({{'a', 'feet'}}, {})"] = "(there are: id, count,",
  ["yp.table({'a', 'a'}, {})"] = "two columns",
  ["yp.table({'a'}, {{a = true}, {a = 1}})"] = "a must be true or false",
  ["yp.table({'a'}, {1})"] = "row 1 must be a table",
  ["yp.table({'a'}, {{a = 1 << 62}, {a = 1 << 62}}):sum('a')"] = "does not fit",
} do
  local raised = ref.fails(message, assert(load("\n\nlocal _ = " .. code, "=mine.lua", "t", scope)))
  assert(raised:find "^mine.lua:3: ", raised)
end

same(vague.allocs:select("bytes", "address", "reused", "type", "time"), { { time = 5 } })
same(vague.allocs:group "site", { { site = "(no stack)", count = 1 } })
equal(vague.allocs:sum "bytes", nil)
equal(vague.allocs:peak().bytes, nil)
equal(vague.allocs:timeline(2):max "bytes", nil)
equal(vague.allocs:timeline(1000):count(), 11)
assert(not vague:has "frames" and vague:has "allocs" and not empty:has "allocs")
assert(not vague:heaps()[1].sizes and vague:heaps()[1].name == "managed")
assert(trace:info().finished and trace:info().command == "./test")

local stack, site = allocs:at(1).stack, allocs:at(1).site
local made = yp.table(
  { "label", { "size", "bytes" }, { name = "share", unit = "ratio" }, "ok", { "stack", "stack" } },
  { { label = "a", size = "1KiB", share = 1, ok = false, stack = stack }, { "b", 2.6, 0.25 } }
)
same(made, {
  { label = "a", size = 1024, share = 1.0, ok = false, stack = stack },
  { label = "b", size = 3, share = 0.25 },
})
same(made:group "site", { { site = site, count = 1, size = 1024 }, { count = 1, size = 3 } })
same(yp.table(made:columns(), made:rows()), made:rows())
local inferred = yp.table({ { live_bytes = 1, x = 1 }, { x = 0.5, name = "n" } }):columns()
equal(inferred[1].unit .. " " .. inferred[2].unit .. " " .. inferred[3].unit, "bytes text number")
same(yp.table({}, {}), {})
local huge = yp.table({ { a = 1 << 62 }, { a = 1 << 62 }, { a = 1 << 62 } }):stats "a"
assert(huge.sum == 3 * 2.0 ^ 62 and huge.max == 1 << 62)

local list, pairs_seen = allocs:limit(4):rows(), 0
for _ in list do
  for _ in list do
    pairs_seen = pairs_seen + 1
  end
end
equal(pairs_seen, 16)
equal(#list, 4)

function yp.trace_methods.block_count(self)
  return self.allocs:count()
end
equal(trace:block_count(), 3000)

local pending = allocs:group("site", { p = { "percentile", "bytes", 50 } })
record.interrupt(true)
for _, verb in ipairs { "rows", "count", "latest" } do
  ref.fails("interrupted", pending[verb], pending)
end
record.interrupt(false)
equal(pending:sum "count", 3000)

ref.fails("at most 2000 verbs", function()
  local long = allocs
  while long do
    long = long:except { bytes = 1 }
  end
end)

-- A half-read cursor and a stack each keep their trace open.
local next_row = model.heap(2, 100, {}).trace.allocs:each()
local kept = next_row().stack
collectgarbage()
assert(next_row().time and #tostring(kept) > 0)
