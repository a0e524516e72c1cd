-- What only a page has: flames over time, the callers of a table's rows, and the parts of a frame.
local words = require "yprof.helpers.words"

local explore = {}

local STEPS, CALLERS = 400, 8
-- Frames that open; and the rows that each of their breakdowns has in all, and at most for one.
local MAX_FRAMES, FRAME_ROWS, FRAME_ITEMS = 10000, 20000, 8

-- By the trace: whether the frames are part of a page that has its own flames over time.
local in_overview = setmetatable({}, { __mode = "k" })

---"yprof report peak app.yprof --set heap=mmap", with those of `settings` that are set.
---@param trace yprof.Trace
---@param report string
---@param settings table<string, any>
---@return string
local function command(trace, report, settings)
  local store = (trace:info().path or ""):match "[^/]+$"
  local parts = { "yprof report", report, words.shell_word(store or "STORE") }
  for _, name in ipairs { "heap", "process", "thread", "kind" } do
    local value = rawget(settings, name) -- reports refuse to read an option that they lack
    value = type(value) == "table" and table.concat(value, ",") or value
    if value and value ~= "" then
      parts[#parts + 1] = words.setting(name, value)
    end
  end
  return table.concat(parts, " ")
end

local STRETCH = " --set from={from} --set to={to}"

---@param first integer
---@param last integer
---@return yprof.Moment[]
local function even_moments(first, last)
  local moments, length = {}, (last - first) // STEPS + 1
  for time = first + length - 1, last - 1, length do
    moments[#moments + 1] = { time = time }
  end
  moments[#moments + 1] = { time = last }
  return moments
end

---The highest moment of each step of a chart, so that a click on a spike finds its top.
---@param line yprof.Query a timeline with a key
---@param last integer
---@return yprof.Moment[]
local function highest_moments(line, last)
  local moments, previous = {}, -1
  for step in line:group("time", { moment = { "max", "moment" } }):each() do
    if step.moment > previous and step.moment <= last then
      moments[#moments + 1], previous = { time = step.moment, height = step.bytes }, step.moment
    end
  end
  moments[#moments + 1] = previous < last and { time = last } or nil
  return moments
end

---Who held memory at any moment of a chart, and who allocated in any stretch.
---@param view yprof.helpers.View
---@param out yprof.Output
---@param group string the chart's
---@param line yprof.Query? its timeline, if it shows the heap
function explore.heap(view, out, group, line)
  local trace = view.trace
  -- A process that has ended holds nothing at the trace's very end.
  local last = math.max(trace:info().duration - (view.running and 0 or 1), 0)
  local is_default = view.name == trace:heaps()[1].name
  local settings = { heap = not is_default and view.name or nil, process = view.process }
  out:flame("heap_over_time", view.blocks, {
    title = is_default and "Memory" or "The " .. view.name .. " heap",
    group = group,
    weight = view.amount,
    moments = line and highest_moments(line, last) or even_moments(view:start(), last),
    command = ("%s%s\n%s --set at={at}"):format(
      command(trace, "hotspots", settings),
      STRETCH,
      command(trace, "peak", settings)
    ),
  })
end

---What used the CPU, or waited, in any stretch.
---@param trace yprof.Trace
---@param name "cpu"|"waits" the report
---@param rows yprof.Query of the whole run
---@param opt table the report's
---@param out yprof.Output
---@param group string? of a chart; without one it gets its own
function explore.thread_time(trace, name, rows, opt, out, group)
  local info = trace:info()
  if not out.interactive or rows:count() == 0 then
    return
  end
  out:flame(name .. "_over_time", rows, {
    title = name == "cpu" and "CPU time" or "Waits that began",
    group = group,
    weight = "duration",
    running = name == "cpu",
    moments = even_moments(info.first_time, math.max(info.duration, info.first_time)),
    command = command(trace, name, opt) .. STRETCH,
  })
end

---@class yprof.helpers.Opening
---@field by string? the column that names the table's rows; by default the site
---@field title string? by default "Callers"
---@field shown_as table<string, string>? the table's name for each site; some may share one

---@param breakdown yprof.Query
---@param weight string
---@param shown_as table<string, string>
---@return yprof.Query
local function rename_sites(breakdown, weight, shown_as)
  local parts, wholes, seen = breakdown:rows(), {}, {}
  for _, part in ipairs(parts) do
    local whole = wholes[shown_as[part.site]] or { total = 0, items = 0 }
    if not seen[part.site] then
      whole.total, whole.items = whole.total + part.total, whole.items + part.items
    end
    wholes[shown_as[part.site]], seen[part.site] = whole, true
  end
  for _, part in ipairs(parts) do
    part.site, part.value = shown_as[part.site], part[weight]
    part.total, part.items = wholes[part.site].total, wholes[part.site].items
  end
  local unit = breakdown:columns()[3].unit
  local columns = "site:text call_path:stack value:%s total:%s items:count"
  return words.table(columns:format(unit, unit), parts)
end

---Lets each row of a table open its heaviest stacks.
---@param out yprof.Output
---@param key string the table's
---@param rows yprof.Query those that it sums up
---@param weight string
---@param how yprof.helpers.Opening?
function explore.callers(out, key, rows, weight, how)
  if out.interactive then
    how = how or {}
    local by, title = how.by or "site", how.title or "Callers"
    local stacks = rows:breakdown(by, "call_path", weight, CALLERS)
    stacks = how.shown_as and rename_sites(stacks, weight, how.shown_as) or stacks
    out:table(("%s: %s"):format(key, title), stacks, { title = title, of = key })
  end
end

---@class yprof.helpers.KeyedRows
---@field rows table[] those of the table
---@field keys string the text columns that tell them apart, as "name name"
---@field condition fun(row: table): table what the stacks of one of them meet

---As `callers`, for a table with several keys.
---@param out yprof.Output
---@param key string the table's
---@param stacks yprof.Query with one row for a stack and a condition, or few
---@param weight "bytes"|"duration"
---@param of yprof.helpers.KeyedRows
function explore.callers_of_rows(out, key, stacks, weight, of)
  if not out.interactive then
    return
  end
  local heaviest, parts = {}, {}
  for index, row in ipairs(of.rows) do
    local own = stacks:where(of.condition(row)):group "call_path"
    heaviest[index] = own:top(CALLERS, weight):rows()
    heaviest[index].items = own:count()
  end
  for rank = 1, CALLERS do
    for index, row in ipairs(of.rows) do
      local group = heaviest[index][rank]
      if group then
        local part = { stack = group.call_path, value = group[weight], total = row[weight] }
        part.items = heaviest[index].items
        parts[#parts + 1] = setmetatable(part, { __index = row })
      end
    end
  end
  local amounts = (" stack:stack value:%s total:%s items:count"):format(weight, weight)
  local columns = of.keys:gsub("%S+", "%0:text") .. amounts
  local how = { title = "Callers", of = key }
  out:table(key .. ": Callers", words.table(columns, parts), how)
end

---The command that explains the frame that a reader chooses.
---@param trace yprof.Trace
---@param opt table
---@return string
function explore.frame_command(trace, opt)
  return command(trace, "slowest-frames", opt) .. " --set frame={frame}"
end

---@param view yprof.helpers.Frames
---@return table? condition on the column `frame`; nil for all frames
local function opening_frames(view)
  if view.times.count <= MAX_FRAMES then
    return nil
  end
  local indices = {}
  for row in view.frames:select("index", "duration"):top(MAX_FRAMES, "duration"):each() do
    indices[#indices + 1] = row.index
  end
  return { any = indices }
end

---Adds the slowest frames to the overview.
---@param trace yprof.Trace
---@param opt table
---@param out yprof.Output
function explore.include_frames(trace, opt, out)
  in_overview[trace] = true
  out:include("slowest-frames", { process = opt.process, skip = opt.skip })
  in_overview[trace] = nil
end

---Whether the overview is including the slowest frames, which need not repeat what it says.
---@param trace yprof.Trace
---@return boolean
function explore.in_overview(trace)
  return in_overview[trace] == true
end

---Lets any bar of the frames' chart open its frame, and a drag its stretch.
---@param view yprof.helpers.Frames
---@param sources {memory: yprof.helpers.View?, cpu: yprof.Query?, waits: yprof.Query?}
---@param opt table
---@param out yprof.Output
function explore.frames(view, sources, opt, out)
  local memory = sources.memory
  if not in_overview[view.trace] then
    for _, name in ipairs { "cpu", "waits" } do
      if sources[name] then
        local chosen = { process = opt.process }
        explore.thread_time(view.trace, name, sources[name], chosen, out, "frames")
      end
    end
    if memory then
      explore.heap(memory, out, "frames")
    end
  end
  if view.images > 1 then
    return -- each process numbers its own frames
  end
  local chosen = { frame = opening_frames(view) }
  local frames = math.min(math.max(view.times.count, 1), MAX_FRAMES)
  local most = math.min(FRAME_ROWS // frames, FRAME_ITEMS)
  local function add(key, title, rows, item, weight)
    if rows and #words.select(rows, "time frame"):columns() == 2 then
      local parts = rows:where(chosen):breakdown("frame", item, weight, most)
      out:table(key .. "_of_frames", parts, { title = title, of = "frames" })
    end
  end
  add("cpu", "CPU time", sources.cpu, "running", "duration")
  add("waits", "Waits that began", sources.waits, "site", "duration")
  add("passes", "Passes", view.passes, "label", "duration")
  add("gpu", "Passes, on the GPU", view.passes, "label", "gpu_time")
  add("spans", "Spans", view.spans, "name", "duration")
  if memory then
    add("sites", "Allocated", memory.allocated, "site", memory.amount)
  end
end

return explore
