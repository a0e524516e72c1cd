-- Resident memory over time, from what the source `proc` has sampled.
local yp = require "yprof"
local processes = require "yprof.helpers.processes"
local stretch = require "yprof.helpers.stretch"
local words = require "yprof.helpers.words"

local resident = {}

-- Below this, resident memory is mostly code.
resident.NOTABLE = yp.bytes "16MiB"

-- A sample is taken to describe the heap at any moment in this long before it.
resident.SAMPLE_LAG = yp.ms(30)
local SETTLED_AFTER = yp.ms(100)
local MAX_ROWS_IN_LUA = 2000

---@class yprof.helpers.Gap
---@field time integer
---@field resident integer
---@field live integer the most around that time
---@field lasts boolean? false for a brief peak

---One counter's rows in the chosen processes.
---@param trace yprof.Trace
---@param process string?
---@param name string
---@return yprof.Query?
function resident.counter(trace, process, name)
  return trace:has "counters"
      and trace:table("counters", { process = process }):where { name = name }
    or nil
end

---@param rows yprof.Query of a counter
---@return table? row the first with the highest `value`: `time`, and `pid` if it has one
function resident.highest(rows)
  return words.select(rows:where { value = { min = 0 } }, "time value pid"):top(1, "value"):at(1)
end

---The resident memory of the whole tree, where shared pages count once. Of some of its processes,
---or in a store without that total, it is that of the one with the highest peak.
---@param trace yprof.Trace
---@param process string?
---@return yprof.Query? rows of `time` and `value`; nil if it was not measured
---@return integer? pid of that one process
function resident.samples(trace, process)
  if (process or "") == "" and trace:has "total_resident" then
    return trace:table "total_resident"
  end
  local rows = resident.counter(trace, process, "resident")
  local highest = rows and resident.highest(rows)
  if not rows or not highest then
    return nil
  end
  return highest.pid and rows:where { pid = highest.pid } or rows, highest.pid
end

---The figure that `diff` and `budget` take.
---@param trace yprof.Trace
---@param opt {process: string?, from: integer?, to: integer?}
---@return integer? bytes nil if it was not measured
function resident.peak(trace, opt)
  local rows, chosen = resident.samples(trace, opt.process), stretch.of(trace, opt)
  if rows and chosen then -- a level holds until the next sample
    local before = rows:where({ time = { max = chosen.from } }):max "time"
    rows = rows:where { time = { min = before, max = chosen.to } }
  end
  return rows and rows:max "value" --[[@as integer?]]
end

---The samples, or of very many, only the highest and the last of each step.
---@param rows yprof.Query
---@param steps table[]
---@return table[]
local function deciding_samples(rows, steps)
  rows = rows:where({ value = { min = 0 } }):select("time", "value")
  if rows:count() <= MAX_ROWS_IN_LUA then
    return rows:rows()
  end
  local found = {}
  for index, step in ipairs(steps) do
    local from, next_step = index > 1 and step.time or 0, steps[index + 1]
    local within = rows:where { time = { min = from, max = next_step and next_step.time - 1 } }
    local last = within:latest()
    if last then
      found[#found + 1] = { time = last.time, value = within:max "value" }
      found[#found + 1] = last
    end
  end
  return found
end

---A level in each step of a timeline: `time`, the highest `bytes`, and the `last`.
---@param rows yprof.Query of `time` and `value`
---@param steps table[] with the `time` that each starts at
---@param ended integer? when the level fell to nothing
---@return table[]
function resident.in_steps(rows, steps, ended)
  local samples, points = deciding_samples(rows, steps), {}
  local position, level = 1, 0
  for index, step in ipairs(steps) do
    local stop = steps[index + 1] and steps[index + 1].time or math.maxinteger
    local highest = level
    while samples[position] and samples[position].time < stop do
      level, position = samples[position].value, position + 1
      highest = samples[position - 1].time < step.time and level or math.max(highest, level)
    end
    level = ended and ended < stop and 0 or level
    points[index] = { time = step.time, bytes = highest, last = level }
  end
  return points
end

---Resident memory in the steps of a timeline, as `in_steps` gives it.
---@param view yprof.helpers.View
---@param steps table[]
---@return table[]? points nil if it was not measured
---@return string title
function resident.over_time(view, steps)
  local rows, pid = resident.samples(view.trace, view.process)
  local ended
  for _, process in ipairs(view.processes) do
    if pid and process.pid == pid then
      ended = process.ending ~= "running" and process.time + (process.duration or 0) or nil
    end
  end
  local title = processes.count(view.processes) <= 1 and "Resident memory"
    or pid and ("Resident memory of process %d"):format(pid)
    or "Resident memory of all processes"
  return rows and resident.in_steps(rows, steps, ended), title
end

---The peak of resident memory, if even the heap's peak explains little of it.
---@param steps table[]
---@param points table[]
---@return yprof.helpers.Gap?
local function above_every_step(steps, points)
  local live, highest = 0, 1
  for index, step in ipairs(steps) do
    live = math.max(live, step.bytes or 0)
    highest = points[index].bytes > points[highest].bytes and index or highest
  end
  local bytes = points[highest].bytes
  return bytes - live > math.max(resident.NOTABLE, live)
      and { time = steps[highest].time, resident = bytes, live = live }
    or nil
end

---The most that was live in a step and in this long before it.
---@param steps table[]
---@param index integer
---@param time integer
---@return integer
local function recent_live(steps, index, time)
  local highest, since = steps[index].bytes or 0, steps[index].time - time
  while index > 1 and steps[index].time > since do
    index = index - 1
    highest = math.max(highest, steps[index].bytes or 0)
  end
  return highest
end

---The last step before the freeing that ends a run: the last in which live bytes had settled.
---@param view yprof.helpers.View
---@param steps table[]
---@return integer
local function last_working_step(view, steps)
  local finish = 0
  for _, process in ipairs(view.processes) do
    finish = math.max(finish, process.time + (process.duration or 0))
  end
  if view.trace:has "snapshots" then -- the pause at exit is not the program's
    local snapshots = view.trace:table("snapshots", { process = view.process })
    local at_exit = snapshots:where({ reason = "exit" }):select("duration"):latest()
    finish = finish - (at_exit and at_exit.duration or 0)
  end
  for index = #steps - 1, 1, -1 do
    local settled = recent_live(steps, index, SETTLED_AFTER) <= (steps[index].bytes or 0) * 1.02
    if settled and steps[index + 1].time <= finish then
      return index
    end
  end
  return 0
end

---The step at whose end resident memory is furthest above live bytes, if it is over twice as much,
---and by a notable amount. The freeing that ends a run does not count.
---@param view yprof.helpers.View
---@param steps table[] of the heap's timeline
---@return yprof.helpers.Gap?
function resident.widest_gap(view, steps)
  local points, widest = resident.over_time(view, steps), nil
  if not points then
    return nil
  end
  for index = 1, view.running and #steps or last_working_step(view, steps) do
    local live, bytes = recent_live(steps, index, resident.SAMPLE_LAG), points[index].last
    local record = widest and (widest.resident - widest.live) * 1.01 or 0
    if bytes - live > math.max(resident.NOTABLE, live, record) then
      local time = (steps[index + 1] or steps[index]).time
      widest = { time = time, resident = bytes, live = live, lasts = true }
    end
  end
  return widest or above_every_step(steps, points)
end

return resident
