-- Memory over time: a small chart for text, and one with everything on it for a page.
local words = require "yprof.helpers.words"

local charts = {}

local TEXT_STEPS, PAGE_STEPS, STACKED, MAX_MARKS, MAX_STEPS = 63, 400, 8, 200, 200000

---A counter summed over the processes alive at each moment, keeping each step's maximum.
---@param view yprof.helpers.View
---@param name string
---@return table[]
local function counter_over_time(view, name)
  local ends, latest = {}, {}
  for _, process in ipairs(view.processes) do
    ends[process.pid or 0] = process.time + (process.duration or 0)
  end
  local step = view.trace:info().duration // PAGE_STEPS + 1
  local points, sum = {}, 0
  local counters = view.trace:table("counters", { process = view.process })
  for sample in words.select(counters:where { name = name }, "time pid value"):each() do
    local pid, start = sample.pid or 0, sample.time // step * step
    if sample.value then
      if #points == 0 or points[#points].time ~= start then
        points[#points + 1] = { time = start, bytes = 0 }
        for other, value in pairs(latest) do
          if (ends[other] or start) < start then
            sum, latest[other] = sum - value, nil
          end
        end
      end
      sum, latest[pid] = sum - (latest[pid] or 0) + sample.value, sample.value
      points[#points].bytes = math.max(points[#points].bytes, sum)
    end
  end
  return points
end

---@param view yprof.helpers.View
---@param out yprof.Output
local function add_counters(view, out)
  for _, counter in ipairs { { "resident", "Resident memory" }, { "heap_size", "Heap size" } } do
    local points = counter_over_time(view, counter[1])
    if #points > 0 then
      local how = { title = counter[2], group = "memory", style = "line" }
      out:series(counter[1], words.table("time:time bytes:bytes", points), how)
    end
  end
end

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

---@param view yprof.helpers.View
---@param out yprof.Output
function charts.live_bytes(view, out)
  if not view.sizes then
    return
  elseif not out.interactive then
    local steps = timeline(view, TEXT_STEPS):rows()
    -- A row is the start of a step; this is the end of the last.
    steps[#steps + 1] = { time = view.trace:info().duration, bytes = steps[#steps].bytes }
    out:series("live", words.table("time:time bytes:bytes", steps), { title = "Live bytes" })
    return
  end
  local key = view.collected and "type" or "site"
  local how = { title = "Live bytes by " .. key, group = "memory", style = "stack" }
  out:series("live", timeline(view, PAGE_STEPS, key), how)
  if view.trace:has "counters" then
    add_counters(view, out)
  end
  if view.trace:has "gcs" then
    add_marks(view.trace.gcs, "collections", "Collections", out)
  end
  if view.trace:has "marks" then
    add_marks(view.trace.marks, "marks", "Marks", out)
  end
end

return charts
