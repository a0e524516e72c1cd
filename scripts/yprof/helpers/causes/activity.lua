-- What a thread did in a window of time: where it ran, where it waited, and in which spans.
local yp = require "yprof"
local frames = require "yprof.helpers.frames"
local thread_time = require "yprof.helpers.thread_time"
local words = require "yprof.helpers.words"

local activity = {}

-- An interval may begin as long before a window as it lasts, so they are read by their length.
local LENGTHS = { yp.us(10), yp.ms(1), yp.ms(100), math.maxinteger // 4 }
-- So many rows are held at once. Of more waits or spans of one length, the shortest are left out.
local MAX_ROWS = 50000
-- The sample that tells of a window's last moments comes within a tick of the scheduler.
local TICK = yp.ms(12)

---@alias yprof.helpers.Samples {stack: yprof.Stack, time: integer, count: integer, last: integer}

---@class yprof.helpers.Window
---@field from integer
---@field to integer
---@field tid integer
---@field image integer?
---@field waits table[] rows of `waits` in time order, cut to the window as `from` and `to`
---@field spans table[] the same of `spans`, each after those around it
---@field samples table<integer, yprof.helpers.Samples> by stack
---@field ran integer CPU time in the program's code, outside those waits
---@field waited integer the time of those waits
---@field blocked integer the part of it in which the thread did not run
---@field preempted integer
---@field recording integer in yprof's code, or waiting for its host

local NEEDED = {
  cpu = { "time", "duration", "tid", "stack" },
  waits = { "time", "duration", "tid", "stack", "call", "kind" },
  spans = { "time", "duration", "tid", "name" },
}

---A table, unless it is missing or a plugin means something else by that name.
---@param trace yprof.Trace
---@param name "cpu"|"waits"|"spans"
---@return yprof.Query?
function activity.table(trace, name)
  return thread_time.has(trace, name, NEEDED[name]) and trace:table(name) or nil
end

---Whether all waits were recorded. The Vulkan layer alone has only its own, and no `cpu_time`.
---@param trace yprof.Trace
---@return boolean
function activity.has_waits(trace)
  local rows = activity.table(trace, "waits")
  local first = rows and words.select(rows, "duration cpu_time"):at(1)
  return rows ~= nil and (not first or first.cpu_time ~= nil)
end

---@param tid integer
---@param image integer?
---@param from integer
---@param to integer
---@return yprof.helpers.Window
function activity.window(tid, image, from, to)
  local window = { tid = tid, image = image, from = from, to = to }
  window.waits, window.spans, window.samples = {}, {}, {}
  window.ran, window.waited, window.blocked, window.preempted, window.recording = 0, 0, 0, 0, 0
  return window
end

---The rows of the windows' threads whose time lies in them, or this far before or after.
---@param rows yprof.Query
---@param windows yprof.helpers.Window[]
---@param before integer
---@param after integer
---@return yprof.Query
local function near(rows, windows, before, after)
  local periods = {}
  for at, window in ipairs(windows) do
    periods[at] = { window.from - before, window.to - window.from + before + after, window.tid }
  end
  return rows:during(yp.table({ "time", "duration", "tid" }, periods), { scope = "thread" })
end

---Calls `visit` for each window that a row's thread and time meet.
---@param rows yprof.Query in time order
---@param windows yprof.helpers.Window[] in the order of their starts
---@param after integer how far past its end a window still meets rows
---@param extent fun(row: table): integer how long a row lasts
---@param visit fun(window: yprof.helpers.Window, row: table)
local function sweep(rows, windows, after, extent, visit)
  local first = 1
  for row in rows:each() do
    while windows[first] and windows[first].to + after <= row.time do
      first = first + 1
    end
    local stop = row.time + extent(row)
    for at = first, #windows do
      local window = windows[at]
      if window.from >= stop then
        break
      elseif
        row.time < window.to + after
        and row.tid == window.tid
        and row.image == (window.image or row.image)
      then
        visit(window, row)
      end
    end
  end
end

---@param row table
---@return integer
local function duration_of(row)
  return row.duration
end

---Fills each window's `waits` or `spans`.
---@param trace yprof.Trace
---@param name "waits"|"spans"
---@param columns string
---@param windows yprof.helpers.Window[]
local function read_intervals(trace, name, columns, windows)
  local rows = activity.table(trace, name)
  if not rows then
    return
  end
  columns = "time duration tid image " .. columns
  local function add(window, row)
    local from, to = math.max(row.time, window.from), math.min(row.time + row.duration, window.to)
    table.insert(window[name], setmetatable({ from = from, to = to }, { __index = row }))
  end
  for at, longest in ipairs(LENGTHS) do
    local length = { min = (LENGTHS[at - 1] or 0) + 1, max = longest }
    local part = near(rows, windows, longest, 0):where { duration = length }
    local count = part:count()
    if count > MAX_ROWS then
      local least = part:percentile("duration", 100 * (1 - MAX_ROWS / count))
      part = part:where { duration = { min = least } }
    end
    if count > 0 then
      sweep(frames.scattered(part, columns), windows, 0, duration_of, add)
    end
  end
  for _, window in ipairs(windows) do
    table.sort(window[name], function(a, b)
      return a.time < b.time or a.time == b.time and a.duration > b.duration
    end)
  end
end

---@class yprof.helpers.Cursor how far a window's samples have been read
---@field wait integer the first of its waits that has not ended
---@field waited integer the time of those before it
---@field taken integer the time that samples have stood for

---A sample stands for time before it, which may lie in an earlier frame: it gets only what the
---window has left so far. One inside a wait, as in a driver's call, is part of that wait.
---@param window yprof.helpers.Window
---@param cursor yprof.helpers.Cursor
---@param sample table
local function add_sample(window, cursor, sample)
  local now, wait = math.min(sample.time, window.to), window.waits[cursor.wait]
  while wait and wait.to <= now do
    cursor.wait, cursor.waited = cursor.wait + 1, cursor.waited + wait.to - wait.from
    wait = window.waits[cursor.wait]
  end
  if wait and wait.from < now then
    return
  end
  local late = sample.time - now
  local function take(time)
    local left = now - window.from - cursor.waited - cursor.taken
    local taken = math.max(math.min((time or 0) - late, left), 0)
    cursor.taken = cursor.taken + taken
    return taken
  end
  window.recording = window.recording + take(sample.stalled)
  window.preempted = window.preempted + take(sample.preempted)
  local time = take(sample.duration)
  if sample.own then
    window.recording = window.recording + time
    return
  end
  window.ran = window.ran + time
  if late == 0 and time > 0 and sample.stack and not sample.estimated then
    local known = window.samples[sample.stack.id]
      or { stack = sample.stack, time = 0, count = 0, last = now }
    known.time, known.count, known.last = known.time + time, known.count + 1, now
    window.samples[sample.stack.id] = known
  end
end

---@param trace yprof.Trace
---@param windows yprof.helpers.Window[]
local function read_samples(trace, windows)
  local rows, cursors = activity.table(trace, "cpu"), {}
  if not rows then
    return
  end
  local columns = "time duration tid image stack own stalled preempted estimated"
  rows = near(rows, windows, 0, TICK)
  -- A frame that hung has too many samples to hold.
  rows = (rows:count() > MAX_ROWS and words.select or frames.scattered)(rows, columns)
  local function instant()
    return 0
  end
  sweep(rows, windows, TICK, instant, function(window, sample)
    cursors[window] = cursors[window] or { wait = 1, waited = 0, taken = 0 }
    add_sample(window, cursors[window], sample)
  end)
end

---Fills the windows, in a few passes over the tables however many they are.
---@param trace yprof.Trace
---@param windows yprof.helpers.Window[]
function activity.read(trace, windows)
  windows = table.move(windows, 1, #windows, 1, {})
  if #windows == 0 then
    return
  end
  table.sort(windows, function(a, b)
    return a.from < b.from
  end)
  read_intervals(trace, "waits", "stack call kind cpu_time waker", windows)
  read_intervals(trace, "spans", "name", windows)
  read_samples(trace, windows)
  for _, window in ipairs(windows) do
    for _, wait in ipairs(window.waits) do
      local idle = 1 - (wait.cpu_time or 0) / wait.duration
      window.waited = window.waited + wait.to - wait.from
      window.blocked = window.blocked + math.floor((wait.to - wait.from) * idle)
    end
  end
end

---A span whose name has a new number in each frame has no usual time, so its numbers become "#".
---@param usual yprof.helpers.Window[]
---@param others yprof.helpers.Window[]
function activity.unify_span_names(usual, others)
  local last_window, recurs, varying = {}, {}, {}
  for _, window in ipairs(usual) do
    for _, span in ipairs(window.spans) do
      local name = span.name or ""
      recurs[name] = recurs[name] or (last_window[name] or window) ~= window
      last_window[name] = window
    end
  end
  for name, is_recurring in pairs(recurs) do
    local pattern = name:gsub("%d+", "#")
    varying[pattern] = varying[pattern] or not is_recurring and pattern ~= name
  end
  for _, windows in ipairs(#usual > 1 and { usual, others } or {}) do
    for _, window in ipairs(windows) do
      for _, span in ipairs(window.spans) do
        local pattern = span.name and not recurs[span.name] and span.name:gsub("%d+", "#")
        span.name = varying[pattern] and pattern or span.name
      end
    end
  end
end

return activity
