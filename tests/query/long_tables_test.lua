-- Frames, spans and passes over more chunks than the queries keep in memory.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"

local PERIOD, FRAMES = 100, 10 * model.CHUNK_ROWS + 77
local END = (FRAMES + 1) * PERIOD

record.begin()
local game, tool = model.process(10, "game", 0, 1), model.process(20, "tool", 0, 1)
local GAME, TOOL = game.threads[1].id, tool.threads[1].id

local function check_each(query, count, check)
  local seen = 0
  for row in query:each() do
    check(row)
    seen = seen + 1
  end
  ref.equal(seen, count)
end

local cases = {}

-- Frame n has the first 80 ns of period n, and a span its first 40. One span lasts for most of the
-- run, and is appended in its middle.
function cases.enclosing()
  local add_frame = model.table("frames", "time:int:time duration:int:duration thread:thread")
  local add_span =
    model.table("spans", "id:int name:string time:int:time duration:int:duration thread:thread")
  local add_mark = model.table("marks", "time:int:time weight:int thread:thread")
  local marks = 0
  for frame = 1, FRAMES do
    local time = frame * PERIOD
    add_frame { time = time, duration = 80, thread_id = GAME }
    add_span { id = frame, name = "step", time = time, duration = 40, thread_id = GAME }
    if frame == FRAMES // 2 then
      add_span { id = 0, name = "run", time = 0, duration = END - 5000, thread_id = GAME }
    end
    if frame % 4 == 0 or frame % model.CHUNK_ROWS < 2 then
      local thread = frame % 44 == 0 and TOOL or GAME
      add_mark { time = time + frame % 97, weight = frame * 7919 % 1009, thread_id = thread }
      marks = marks + 1
    end
  end
  local trace = record.open(END, true)

  local function check(mark)
    local frame, offset, own = mark.time // PERIOD, mark.time % PERIOD, mark.pid == 10
    local span = own and (offset < 40 and frame or mark.time < END - 5000 and 0) or nil
    ref.equal(mark.frame, own and offset < 80 and frame or nil)
    ref.equal(mark.span_id, span)
    ref.equal(mark.span, span and (span == 0 and "run" or "step"))
  end
  local shown = trace.marks:select("time", "pid", "frame", "span", "span_id")
  check_each(shown, marks, check)
  check_each(shown:top(500, "weight"), 500, check)
  check_each(shown:sort "weight", marks, check)
  for position = 1, FRAMES, 70001 do
    ref.equal(trace.frames:at(position).index, position)
  end
end

-- Each frame's passes run after the next frame has begun, and the second overlaps the first. A few
-- passes of every chunk have no time.
function cases.gpu_times()
  local add_frame = model.table(
    "frames",
    "index:int time:int:time duration:int:duration gpu_time:int origin:string thread:thread"
  )
  local add_pass = model.table(
    "passes",
    "frame:int time:int:time gpu_time:int:duration submitted:int:time origin:string thread:thread"
  )
  for frame = 1, FRAMES do
    local time = frame * PERIOD
    add_frame { index = frame, time = time, duration = PERIOD, origin = "client", thread_id = GAME }
    for pass = 0, 1 do
      add_pass {
        time = frame % 1000 > 0 and time + PERIOD + pass * 10 or nil,
        gpu_time = 10 + frame % 150,
        submitted = time + pass,
        origin = "layer",
        thread_id = GAME,
      }
    end
  end
  local trace = record.open(2 * END, true)
  check_each(trace.frames:select("index", "gpu_time"), FRAMES, function(frame)
    ref.equal(frame.gpu_time, frame.index % 1000 > 0 and 20 + frame.index % 150 or nil)
  end)
  local last = 0
  check_each(trace.passes:select("frame", "time", "submitted"), 2 * FRAMES, function(pass)
    ref.equal(pass.frame, pass.submitted // PERIOD)
    assert((pass.time or math.maxinteger) >= last)
    last = pass.time or math.maxinteger
  end)
end

-- Groups that are only aggregated again give the same as groups that are kept.
function cases.groups_of_groups()
  local add = model.table(
    "work",
    "frame:int shuffled:int sparse:int label:string duration:int:duration+ thread:thread"
  )
  math.randomseed(3)
  for row = 1, FRAMES do
    local slow = math.random(4) == 1
    local frame = (slow and row // 40 - 500 or row // 2) + math.random(0, 3)
    add {
      frame = frame,
      shuffled = math.random(FRAMES),
      sparse = row ~= 5 and row or nil,
      label = math.random(9) > 1 and "pass " .. math.random(3) or nil,
      duration = math.random(9) > 1 and math.random(1000) or nil,
      thread_id = slow and TOOL or GAME,
    }
  end
  local work = record.open(END, true).work
  for _, key in ipairs { "frame", "shuffled", "sparse" } do
    local inner = { longest = { "max", "duration" }, median = { "percentile", "duration", 50 } }
    local outer = {
      groups = { "count" },
      keys = { "sum", key },
      p90 = { "percentile", "duration", 90 },
      longest = { "min", "longest" },
      medians = { "sum", "median" },
    }
    local kept = work:group("pid", "label", key, inner)
    assert(kept:at(1))
    ref.same(
      work:group("pid", "label", key, inner):group("pid", "label", outer),
      kept:group("pid", "label", outer):rows()
    )
  end
end

cases[...]()
