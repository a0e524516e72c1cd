-- Writes the trace of a made-up game, and runs reports on it. Times are given in milliseconds.
local analysis = require "yprof.analysis"
local model = require "model"
local output = require "yprof.output"
local record = require "scripted_recorder"

local scene = {}

local function ns(ms)
  return math.floor(ms * 1e6 + 0.5)
end
scene.ns = ns

local TIMES = "time:int:time duration:int:duration+ thread:thread "
local COLUMNS = {
  frames = TIMES .. "index:int gpu_time:int:duration+ origin:string",
  passes = TIMES
    .. "frame:int gpu_time:int:duration+ origin:string label:string id:int pipeline:string",
  spans = TIMES .. "name:string",
  cpu = TIMES .. "stack:stack own:bool stalled:int:duration preempted:int:duration estimated:bool",
  waits = TIMES .. "stack:stack call:string kind:string cpu_time:int:duration waker:int",
}

-- A thread has a clock, which each of its steps moves on.
local Thread = {}
Thread.__index = Thread

function Thread:add(name, row)
  local game = self.game
  if not game.without[name] then
    game.tables[name] = game.tables[name] or model.table(name, COLUMNS[name])
    row.thread_id = self.id
    game.tables[name](row)
  end
end

-- "OUTER;...;INNER", each a FUNCTION or FUNCTION@PATH.
function Thread:stack(names)
  local stack, places = 0, self.game.places
  for step in ("__libc_start_main@/usr/lib/libc.so.6;" .. names):gmatch "[^;]+" do
    local name, module = step:match "^([^@]*)@?(.*)$"
    module = module ~= "" and module or "/game"
    places[step] = places[step] or record.place(module, name, "game.c", 7)
    stack = record.stack(stack, places[step])
  end
  return stack
end

function Thread:at(time)
  self.now = time
  return self
end

-- Runs, with a sample at each tick of its CPU time.
function Thread:run(ms, names, own)
  local left = ns(ms)
  while left > 0 do
    local step = math.min(left, self.game.tick - self.unsampled)
    left, self.now, self.unsampled = left - step, self.now + step, self.unsampled + step
    if self.unsampled == self.game.tick then
      local row = { time = self.now, duration = self.unsampled, own = own or false }
      row.stack, row.preempted = self:stack(names), self.preempted
      self:add("cpu", row)
      self.unsampled, self.preempted = 0, 0
    end
  end
  return self
end

function Thread:preempt(ms)
  self.now, self.preempted = self.now + ns(ms), self.preempted + ns(ms)
  return self
end

-- Time of which the trace says nothing.
function Thread:vanish(ms)
  self.now = self.now + ns(ms)
  return self
end

function Thread:wait(ms, names, call, kind, waker)
  local row = { time = self.now, duration = ns(ms), call = call, kind = kind, cpu_time = 0 }
  row.stack, row.waker = self:stack(("%s;%s@[wait]"):format(names, call)), waker and waker.tid
  self:add("waits", row)
  return self:vanish(ms)
end

-- A driver's call that runs, so that it has both a wait and samples.
function Thread:compile(ms, names)
  local row = { time = self.now, duration = ns(ms), cpu_time = ns(ms), kind = "compile" }
  row.stack, row.call = self:stack(names), "vkCreateGraphicsPipelines"
  self:add("waits", row)
  return self:run(ms, names .. ";optimise@/usr/lib/libLLVM.so")
end

function Thread:span(name, inside)
  local time = self.now
  inside()
  self:add("spans", { name = name, time = time, duration = self.now - time })
  return self
end

-- A pass that the GPU begins now.
function Thread:pass(ms, label, more)
  local row = more or {}
  row.frame, row.origin = self.game.frame, row.origin or "layer"
  row.time, row.duration, row.gpu_time, row.label = self.now, ns(ms), ns(ms), label
  self:add("passes", row)
  return self
end

-- Blocks spread over the next `ms`; the clock stays.
function Thread:allocate(count, bytes, names, ms)
  for at = 0, count - 1 do
    local time = self.now + ns(ms or 0) * at // count
    table.insert(self.game.blocks, { time, self.id, bytes, self:stack(names) })
  end
  return self
end

-- Each frame takes 10 ms: 2 in update, 2 in draw, which allocates, and 6 asleep. A step of `extra`
-- comes first in its frame. An audio thread runs and allocates all along.
-- `how` has `frames`, `tick`, `without` (a set of tables) and `every` (a step of each frame).
function scene.play(extra, how)
  how = how or {}
  record.begin()
  local game = { tables = {}, places = {}, blocks = {}, without = how.without or {} }
  game.tick = ns(how.tick or 1)
  local image = record.image(100, "game", 0)
  for at, name in ipairs { "main", "audio", "loader", "worker", "helper", "unnamed" } do
    local thread = { game = game, tid = 99 + at, now = 0, unsampled = 0, preempted = 0 }
    thread.id = record.thread(image, thread.tid, name ~= "unnamed" and name or "")
    game[name] = setmetatable(thread, Thread)
  end

  local main = game.main
  for frame = 1, how.frames or 100 do
    local time = main.now
    game.frame = frame
    for _, step in ipairs { extra[frame] or false, how.every or false } do
      if step then
        step(main, game)
      end
    end
    main:run(2, "main;tick;update"):allocate(20, 256, "main;tick;draw"):run(2, "main;tick;draw")
    main:wait(6, "main;pace", "nanosleep", "sleep")
    main:add("frames", { index = frame, time = time, duration = main.now - time, origin = "layer" })
  end
  while game.audio.now < main.now do
    game.audio:allocate(1, 1 << 20, "play;mix_audio"):run(3, "play;mix_audio")
    game.audio:wait(1, "play", "usleep", "sleep")
  end

  local heap = record.heap "malloc"
  table.sort(game.blocks, function(a, b)
    return a[1] < b[1]
  end)
  for at, block in ipairs(game.blocks) do
    record.event(heap, model.ALLOCATED, block[1], block[2], at << 24, block[3], block[4])
  end
  record.exit(image, game.audio.now)
  return record.open(game.audio.now, true)
end

-- A report's `text`, as one string, and each of its values and tables by key. `shown` has the keys
-- of the tables that text shows.
function scene.report(trace, name, options, interactive)
  local result = { text = "", shown = {} }
  local job = analysis.job(name, options)
  for _, section in ipairs(output.collect(job, trace, interactive or false).sections) do
    if section.kind == "text" then
      result.text = result.text .. section.text .. "\n"
    elseif section.kind == "value" then
      result.values = result.values or {}
      result.values[section.key] = section.value
    elseif section.kind == "table" then
      result[section.key], result.shown[section.key] = section.rows:rows(), not section.detail
    end
  end
  return result
end

return scene
