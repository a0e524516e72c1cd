-- `during`, the frame and span around a block, and frames from two origins.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"
local same, random = ref.same, math.random

local END = 60000

math.randomseed(5)
record.begin()
local both, layer_only, client_only =
  model.process(10, "both", 0, 2),
  model.process(20, "layer", 0, 1),
  model.process(30, "client", 0, 2)
local processes = { both, layer_only, client_only }
local add_frame = model.table(
  "frames",
  "index:int time:int:time duration:int:duration gpu_time:int:duration origin:string thread:thread"
)
local add_pass = model.table(
  "passes",
  "frame:int time:int:time gpu_time:int:duration submitted:int:time origin:string thread:thread"
)
local add_span =
  model.table("spans", "id:int name:string time:int:time duration:int:duration thread:thread")
local frames, passes, spans, blocks = {}, {}, {}, {}

local function make_frames(process, origin, shown)
  local time, index = random(50), 0
  while time < END do
    index = index + 1
    local frame = {
      index = index,
      time = time,
      duration = random(2500),
      gpu_time = random(99),
      origin = origin,
    }
    add_frame(model.with(frame, process.threads[1]))
    frames[#frames + 1] = shown and frame or nil
    time = time + frame.duration + (random(3) == 1 and random(200) or 0)
  end
end
make_frames(both, "layer", false)
make_frames(both, "client", true)
make_frames(layer_only, "layer", true)
make_frames(client_only, "client", true)

for index = 1, 400 do
  local process, submitted = model.pick(processes), random(END)
  local origin = (process == client_only or process == both and random(4) == 1) and "client"
    or "layer"
  local pass = {
    frame = index,
    time = submitted + random(300),
    gpu_time = random(9) > 1 and random(0, 400) or nil,
  }
  pass.origin, pass.submitted = origin, origin == "layer" and submitted or nil
  passes[index] = add_pass(model.with(pass, model.pick(process.threads)))
end

-- A span is appended when it ends, so after those inside it.
local function make_spans(thread, from, to, depth)
  while depth < 4 and from + 2 < to and random(6) > 1 do
    local time = random(3) == 1 and from or random(from, (from + to) // 2)
    local span = {
      id = #spans + 1,
      name = "span " .. random(5),
      time = time,
      duration = random(0, (to - time) // 2),
    }
    spans[span.id] = model.with(span, thread)
    make_spans(thread, time, time + span.duration, depth + 1)
    add_span(span)
    from = time + span.duration
  end
end
for _, thread in ipairs { both.threads[1], both.threads[2], client_only.threads[2] } do
  for start = 0, END - 1, END // 3 do
    make_spans(thread, start, start + END // 3, 1)
  end
end

local heap = record.heap("malloc")
for index = 1, model.CHUNK_ROWS + 5000 do
  local thread = model.pick(model.pick(processes).threads)
  blocks[index] = model.with({ time = index * 3 // 2, address = index * 16 }, thread)
  record.event(heap, model.ALLOCATED, blocks[index].time, thread.id, index * 16, 8)
end
local trace = record.open(2 * END, true)

local function around(periods, row, time, scope)
  local found = {}
  for _, period in ipairs(periods) do
    if
      period.time <= time
      and time < period.time + period.duration
      and period[scope] == row[scope]
    then
      found = period
    end
  end
  return found
end

local busy = {}
for _, pass in ipairs(ref.where(passes, { pid = 10, origin = "layer" })) do
  local frame = around(frames, pass, pass.submitted, "pid")
  pass.frame = frame.index
  busy[frame] = busy[frame] or pass.gpu_time and {}
  for time = pass.time, pass.time + (pass.gpu_time or 0) - 1 do
    busy[frame][time] = true
  end
end
for _, frame in ipairs(ref.where(frames, { pid = 10 })) do
  frame.gpu_time = busy[frame] and 0
  for _ in pairs(busy[frame] or {}) do
    frame.gpu_time = frame.gpu_time + 1
  end
end
same(trace.frames, ref.sort(frames, "time"))
same(trace.passes, ref.sort(passes, "time"))
ref.equal(trace.frames:max "gpu_time", ref.aggregate(frames, "max", "gpu_time"))
ref.equal(trace.passes:where({ frame = 3 }):count(), #ref.where(passes, { frame = 3 }))

for _, block in ipairs(blocks) do
  local span = around(spans, block, block.time, "tid")
  block.frame, block.span, block.span_id =
    around(frames, block, block.time, "pid").index, span.name, span.id
end
local allocs = trace.allocs:select("address", "frame", "span", "span_id")
same(allocs, blocks)

local slow, named = { duration = { min = 2000 } }, { name = "span 2" }
local slow_frames, named_spans = ref.where(frames, slow), ref.where(spans, named)
same(allocs:during(trace.frames:where(slow)), ref.during(blocks, slow_frames, "pid"))
same(
  allocs:during(trace.frames:where(slow), { scope = "thread" }),
  ref.during(blocks, slow_frames, "tid")
)
same(allocs:during(trace.spans:where(named)), ref.during(blocks, named_spans, "tid"))
same(
  allocs:during(trace.spans:where(named), { scope = "process" }),
  ref.during(blocks, named_spans, "pid")
)
same(allocs:during(trace.spans:where(named), { scope = "any" }), ref.during(blocks, named_spans))
same(
  allocs:during(trace.spans:top(2, "duration")),
  ref.during(blocks, ref.sort(spans, "duration", 2), "tid")
)
same(allocs:during(trace.frames:where { index = 0 }), {})
same(
  trace.passes:during(trace.frames:where(slow)),
  ref.during(ref.sort(passes, "time"), slow_frames, "pid")
)

local window = { { time = 300, duration = 30 }, { time = 55000, duration = 3, pid = 10 } }
local yp = require "query_binding"
same(allocs:during(yp.table({ "time", "duration" }, window)), ref.during(blocks, window))
same(allocs:during(yp.table { window[2] }), ref.during(blocks, { window[2] }, "pid"))
