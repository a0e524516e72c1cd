-- Memory over time: a small chart for text, and one with everything on it for a page.
local explore = require "yprof.helpers.explore"
local resident = require "yprof.helpers.resident"
local words = require "yprof.helpers.words"

local charts = {}

local TEXT_STEPS, PAGE_STEPS, STACKED, MAX_MARKS, MAX_STEPS = 63, 400, 8, 200, 200000

local steps_of = setmetatable({}, { __mode = "k" })

---@param events yprof.Query
---@param key string
---@param title string
---@param out yprof.Output
local function add_marks(events, key, title, out)
  local count = events:count()
  local every, marks = count // MAX_MARKS + 1, {}
  events = words.select(events, "time name index")
  for position = 1, count, every do
    local event = assert(events:at(position))
    local name = event.name or event.index and ("collection " .. event.index)
    marks[#marks + 1] = { time = event.time, name = name }
  end
  if #marks > 0 then
    title = every > 1 and ("%s (one in %d)"):format(title, every) or title
    local how = { title = title, group = "memory", style = "marks" }
    out:series(key, words.table("time:time name:text", marks), how)
  end
end

---A timeline with about this many steps from the view's start.
---@param view yprof.helpers.View
---@param steps integer
---@param key string? to split it by
---@return yprof.Query
local function timeline(view, steps, key)
  local start, duration = view:start(), view.trace:info().duration
  if start == view.trace:info().first_time then
    return view.blocks:timeline(steps, key, key and STACKED)
  end
  steps = math.floor(math.min(steps * (duration / math.max(duration - start, 1)), MAX_STEPS))
  local earliest = start - 2 * (duration // steps + 1)
  return view.blocks:timeline(steps, key, key and STACKED):where { time = { min = earliest } }
end

---The steps of the chart in text. They are worked out once.
---@param view yprof.helpers.View
---@return table[] rows of `time` and the highest live `bytes`
function charts.steps(view)
  steps_of[view] = steps_of[view] or timeline(view, TEXT_STEPS):rows()
  return steps_of[view]
end

---@param view yprof.helpers.View
---@param key string
---@param points table[] of `time`, the start of a step, and `bytes`
---@param title string
---@param out yprof.Output
local function add_line(view, key, points, title, out)
  points = table.move(points, 1, #points, 1, {})
  points[#points + 1] = { time = view.trace:info().duration, bytes = points[#points].bytes }
  out:series(key, words.table("time:time bytes:bytes", points), { title = title, group = "memory" })
end

---@param view yprof.helpers.View
---@param steps table[]
---@param out yprof.Output
local function add_resident(view, steps, out)
  local points, title = resident.over_time(view, steps)
  if points then
    add_line(view, "resident", points, title, out)
  end
end

---@param view yprof.helpers.View
---@param out yprof.Output
local function add_counters(view, out)
  local start, steps = view:start(), {}
  local length = (view.trace:info().duration - start) // PAGE_STEPS + 1
  for time = start, math.max(view.trace:info().duration - 1, start), length do
    steps[#steps + 1] = { time = time }
  end
  add_resident(view, steps, out)
  local sizes = resident.counter(view.trace, view.process, "heap_size")
  if sizes and sizes:count() > 0 then
    add_line(view, "heap_size", resident.in_steps(sizes, steps), "Heap size", out)
  end
end

---A page always has resident memory too.
---@param view yprof.helpers.View
---@param out yprof.Output
---@param with_resident boolean?
---@param where string? ends the title on a page, as ", in the new trace"
function charts.live_bytes(view, out, with_resident, where)
  if not view.sizes then
    return
  elseif not out.interactive then
    add_line(view, "live", charts.steps(view), "Live bytes", out)
    if with_resident then
      add_resident(view, charts.steps(view), out)
    end
    return
  end
  local key = view.collected and "type" or "site"
  local title = "Live bytes by " .. key .. (where or view.stretch and ", in the whole run" or "")
  local how = { title = title, group = "memory", style = "stack" }
  local line = timeline(view, PAGE_STEPS, key)
  out:series("live", line, how)
  explore.heap(view, out, "memory", line)
  add_counters(view, out)
  if view.trace:has "gcs" then
    add_marks(view.trace.gcs, "collections", "Collections", out)
  end
  if view.trace:has "marks" then
    add_marks(view.trace.marks, "marks", "Marks", out)
  end
end

return charts
