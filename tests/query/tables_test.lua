-- Every verb over a plugin's table, whose rows come out of order and have gaps.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"
local yp = require "query_binding"
local same, equal, random = ref.same, ref.equal, math.random

math.randomseed(11)
record.begin()
local stacks = model.stacks(200)
local processes = { model.process(10, "server", 0, 3), model.process(20, "worker", 5, 2) }
local append = model.table(
  "requests",
  "time:int:time sent:int:bytes+ score:float+ offset:int ok:bool path:string "
    .. "who:thread origin:stack weight:int"
)
model.table("faults", "time:int:time code:int")

local function maybe(value)
  if random(8) > 1 then
    return value
  end
  return nil
end

local appended = {}
for index = 1, 3 * model.CHUNK_ROWS + 5 do
  local stack = maybe(model.pick(stacks))
  local row = {
    time = random(300) > 1 and index // 3 - (random(50) == 1 and random(index) or random(20))
      or nil,
    sent = maybe(random(5000)),
    score = maybe(random(-4000, 90000) / 16),
    offset = maybe(random(-(1 << 40), 1 << 40) // (1 << random(0, 40))),
    ok = maybe(random(3) > 1),
    path = maybe("/page/" .. random(30)),
    origin = stack and stack.id,
    weight = random(3),
  }
  appended[index] =
    append(model.with(model.with(row, stack), maybe(model.pick(model.pick(processes).threads))))
end
record.exit(processes[2].id, 30000)
local trace = record.open(40000, true)
local requests, rows = trace.requests, ref.sort(appended, "time")
local amounts = { sent = { "sum", "sent" }, score = { "sum", "score" } }

same(requests, rows)
equal(requests:count(), #rows)
equal(requests:at(40000).offset, rows[40000].offset)
equal(requests:latest().offset, rows[#rows].offset)
equal(
  requests:limit(1000):sum "sent",
  ref.aggregate(table.move(rows, 1, 1000, 1, {}), "sum", "sent")
)

for _, conditions in ipairs {
  { score = { min = -3.5, max = 40 } },
  { score = { max = -200 }, ok = false },
  { score = { any = { 0, -0.0625, 17.5 } } },
  { time = { min = 12000, max = 12100 } },
  { offset = { max = -1 }, path = { contains = "/2" }, thread = "worker 0", site = "function_3" },
} do
  local wanted = ref.where(rows, conditions)
  same(requests:where(conditions), wanted)
  equal(requests:where(conditions):count(), #wanted)
  equal(requests:except(conditions):count(), #rows - #wanted)
end

local late = { time = { min = 30000 } }
same(requests:limit(95000):where(late), ref.where(table.move(rows, 1, 95000, 1, {}), late))

ref.same_scalars(requests, rows, "score")
ref.same_scalars(requests, rows, "offset")
equal(requests:sum "ok", #ref.where(rows, { ok = true }))
same(requests:histogram "offset", ref.histogram(rows, "offset", amounts))
same(requests:histogram "score", ref.histogram(rows, "score", amounts))

-- Both ends of every bucket, also where a double cannot hold them.
local ends, buckets = { { n = 0 } }, { { low = 0, high = 0, count = 1 } }
for bits = 0, 62 do
  local low, high = 1 << bits, (2 << bits) - 1
  table.move({ { n = low }, { n = high }, { n = -low }, { n = -high } }, 1, 4, #ends + 1, ends)
  table.insert(buckets, { low = low, high = high, count = 2 })
  table.insert(buckets, 1, { low = -high, high = -low, count = 2 })
end
local every = yp.table({ { "n", "number" } }, ends):histogram "n"
same(every, buckets)
same(every:diff(every:where { low = { max = 1 << 61 } }, "count"):where { delta = { min = 1 } }, {
  { low = 1 << 62, old = 0, new = 2, delta = 2 },
})

local named_like_bounds = yp.table({ { "n", "id" }, { "high", "count" } }, { { n = 5, high = 99 } })
same(named_like_bounds:histogram "n", { { low = 4, high = 7, count = 1 } })
ref.equal(#named_like_bounds:histogram("n"):columns(), 3)

same(
  requests:group("ok", "process", "module"),
  ref.group(rows, { "ok", "process", "module" }, amounts)
)
same(requests:group "origin", ref.group(rows, { "origin" }, amounts))
local medians = {
  median = { "percentile", "offset", 50 },
  low = { "percentile", "score", 5 },
  sent = amounts.sent,
}
same(
  requests:group("sent", { median = medians.median }):select("sent", "median"),
  ref.group(rows, { "sent" }, medians)
)
same(
  requests:group("path", medians):select("path", "median", "low"),
  ref.group(rows, { "path" }, medians)
)
same(requests:top(300, "score"), ref.sort(rows, "score", 300))
same(requests:top(0, "score"), {})
same(requests:top(3000, "weight"), ref.sort(rows, "weight", 3000))
for _, column in ipairs { "offset", "path", "ok" } do
  local sorted = ref.sort(rows, column)
  same(requests:sort(column):limit(1500), table.move(sorted, 1, 1500, 1, {}))
  equal(requests:sort(column):at(#rows - 1).sent, sorted[#rows - 1].sent)
end

-- Rows by position: backwards, across the gaps that a filter leaves, and past the end.
local chosen, chosen_rows = requests:where { ok = true }, ref.where(rows, { ok = true })
for index = #chosen_rows + 14, 1, -7 do
  equal((chosen:at(index) or {}).offset, (chosen_rows[index] or {}).offset)
end
same(requests:where({ pid = 20 }):sort "path", ref.sort(ref.where(rows, { pid = 20 }), "path"))

equal(table.concat(trace:tables(), " "), "processes threads requests faults")
same(trace.faults, {})
same(trace.faults:group(), { { count = 0 } })
same(trace.faults:top(3, "code"):histogram "code", {})
equal(trace.faults:latest(), nil)
same(trace.processes, {
  { image = 1, pid = 10, command = "server", time = 0, duration = 40000, ending = "running" },
  {
    image = 2,
    pid = 20,
    command = "worker",
    time = 5,
    duration = 29995,
    ending = "exited",
    status = 0,
  },
})
same(
  trace.threads:where { pid = 20 },
  { processes[2].threads[1].columns, processes[2].threads[2].columns }
)
