local yp = require "yprof"
local causes = require "yprof.helpers.causes"
local cpu = require "yprof.helpers.cpu"
local excess = require "yprof.helpers.causes.excess"
local explore = require "yprof.helpers.explore"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local sentences = require "yprof.helpers.causes.sentences"
local waits = require "yprof.helpers.waits"
local words = require "yprof.helpers.words"

local PAGE_FRAMES, PAGE_ROWS = 100, 10
-- The frames after these have only their rows.
local MAX_SENTENCES = 5
-- A span or a pass that grew by less than this part of the excess, or a site that is this near its
-- usual amounts, is as ever.
local NOTABLE = 0.05

local NO_ATTRIBUTES = { gpu_time = true }
for name in frames.COLUMNS:gmatch "%S+" do
  NO_ATTRIBUTES[name] = true
end

local FINDING_COLUMNS = "kind:text function:text in:text thread:text file:text line:id"

---The frame before each of these, where there is one.
---@param all yprof.Query every frame
---@param slow table[] rows of `frames`
---@return table<integer, table>
local function previous_frames(all, slow)
  local indices, previous = {}, {}
  for rank, frame in ipairs(slow) do
    indices[rank] = frame.index - 1
  end
  for row in all:where({ index = { any = indices } }):each() do
    for rank, frame in ipairs(slow) do
      if row.index == indices[rank] and row.image == (frame.image or row.image) then
        previous[rank] = previous[rank] or row
      end
    end
  end
  return previous
end

---"chunks=40 (was 0), width=1920": first what differs from the frame before.
---@param all yprof.Query every frame
---@param frame table
---@param before table
---@return {attributes: string, notable: boolean}?
local function attributes(all, frame, before)
  local changed, same = {}, {}
  for _, column in ipairs(all:columns()) do
    local name = column.name
    local value, old = frame[name], before[name]
    if not NO_ATTRIBUTES[name] and tostring(value) ~= tostring(old) then
      local now, was = value == nil and "unset" or value, old == nil and "unset" or old
      changed[#changed + 1] = ("%s=%s (was %s)"):format(name, now, was)
    elseif not NO_ATTRIBUTES[name] and value ~= nil then
      same[#same + 1] = ("%s=%s"):format(name, value)
    end
  end
  local notable = #changed > 0
  local text = table.concat(table.move(same, 1, #same, #changed + 1, changed), ", ")
  return text ~= "" and { attributes = text, notable = notable } or nil
end

---A row for each finding, followed by what the threads that it waited for did.
---@param findings yprof.helpers.Finding[]
---@param frame table
---@return table[]
local function finding_rows(findings, frame)
  local rows = {}
  for _, first in ipairs(findings) do
    local finding = first ---@type yprof.helpers.Finding?
    local thread = frame.thread
    while finding do
      local step, other = finding.step, finding.other
      local row = { kind = finding.kind, thread = thread, grew = finding.grew }
      row.duration, row.usual = finding.duration, finding.usual
      row["function"], row["in"] = step.name, finding.inner and finding.inner.name
      row.file, row.line = step.file, step.line
      rows[#rows + 1] = row
      finding, thread = other and other.finding, other and (other.thread or tostring(other.tid))
    end
  end
  return rows
end

---@param found yprof.helpers.Explanation
---@return table[]
local function cause_rows(found)
  local rows = finding_rows(found.blamed.thread, found.frame)
  for _, kind in ipairs { "preempted", "recording" } do
    if (found[kind] or 0) > found.excess / 100 and not found.is_usual then
      local grew, usual = found[kind], found.window[kind] - found[kind]
      rows[#rows + 1] = { kind = kind, thread = found.frame.thread, grew = grew, usual = usual }
    end
  end
  return rows
end

---Where a frame's thread spent its time, usual or not.
---@param found yprof.helpers.Explanation
---@return table[]
local function time_rows(found)
  local window = found.window
  local findings = window and excess.of_thread(window, {}, (window.to - window.from) / 20) or {}
  return finding_rows(findings, found.frame)
end

---@param explained yprof.helpers.Explanation[]
---@param trace yprof.Trace
---@param opt table
---@param max_rows integer passes, spans and sites for each frame
---@return table<string, table> rows by table, each list with its `omitted`
local function tabulate(explained, trace, opt, max_rows)
  local tables, shown = { frames = {} }, {}
  for rank, found in ipairs(explained) do
    shown[rank] = found.frame
  end
  local previous = previous_frames(trace.frames, shown)
  local function largest(rows, is_notable, keep_all)
    local kept = {}
    for _, row in ipairs(rows) do
      row.notable = is_notable(row)
      kept[#kept + 1] = (row.notable or keep_all) and row or nil
    end
    return heap.largest(kept, max_rows, "grew")
  end
  for rank, found in ipairs(explained) do
    local frame, sites = found.frame, found.sites or {}
    local function grew(row)
      return (row.grew or 0) > found.excess * NOTABLE
    end
    local function differs(site)
      local beyond = site.beyond
      return math.abs(beyond.count) > site.count * NOTABLE
        or math.abs(beyond.bytes) > (site.bytes or 0) * NOTABLE
    end
    local row = { time = frame.time, duration = frame.duration, gpu_time = frame.gpu_time }
    row.bound, row.cause, row.unexplained = found.bound, found.cause, found.unexplained
    row.allocations, row.allocated = sites.count, sites.bytes
    ---@type table<string, table>
    local lists = {
      frames = { row },
      causes = cause_rows(found),
      time = opt.frame and time_rows(found) or {},
      passes = largest(found.passes, grew, true),
      spans = largest(found.spans, grew, opt.frame),
      sites = largest(sites, differs, opt.frame),
      attributes = { attributes(trace.frames, frame, previous[rank] or frame) },
    }
    for key, list in pairs(lists) do
      tables[key] = tables[key] or {}
      for name, amount in pairs(list.omitted or {}) do
        tables[key].omitted = tables[key].omitted or {}
        tables[key].omitted[name] = (tables[key].omitted[name] or 0) + amount
      end
      for _, each in ipairs(list) do
        each.frame, each.pid = frame.index, frame.pid
        table.insert(tables[key], each)
      end
    end
  end
  return tables
end

---@param view yprof.helpers.Frames
---@param tables table<string, table[]>
---@param opt table
---@param out yprof.Output
local function show_tables(view, tables, opt, out)
  local function section(key, title, columns)
    local rows, notable = tables[key] or {}, false
    for _, row in ipairs(rows) do
      notable = notable or row.notable ~= false or opt.frame ~= nil
    end
    columns = (view.images > 1 and "frame:id pid:id " or "frame:id ") .. columns
    local how = { title = title, group = "frames", detail = not notable }
    how.command = key == "frames" and explore.frame_command(view.trace, opt) or nil
    out:table(key, words.table(columns, rows), how)
  end
  local waited = false
  for _, pass in ipairs(tables.passes or {}) do
    waited = waited or pass.submitted_in ~= pass.frame
  end
  section(
    "frames",
    opt.frame and "The frame" or "Slowest frames",
    "time:time duration:duration gpu_time:duration bound:text allocations:count allocated:bytes "
      .. "unexplained:duration cause:text"
  )
  local growth = "grew:duration usual:duration "
  section("causes", "What took longer than usual", growth .. FINDING_COLUMNS)
  if opt.frame then
    section("time", "Where its thread's time went", "duration:duration " .. FINDING_COLUMNS)
  end
  section(
    "passes",
    "Passes against their medians",
    "grew:duration duration:duration median:duration gpu_time:duration gpu_median:duration "
      .. (waited and "submitted_in:id " or "")
      .. "label:text pipeline:text view:text origin:text"
  )
  section("spans", "Spans against usual frames", growth .. "duration:duration name:text")
  section(
    "sites",
    opt.frame and "Allocated during the frame" or "Allocations that differ from the usual",
    "bytes:bytes count:count " .. heap.SITE_COLUMNS .. " thread:text usual:bytes"
  )
  section("attributes", "Attributes", "attributes:text")
end

---The frame with this index, in each of the chosen processes that has one.
---@param view yprof.helpers.Frames
---@param index integer
---@return yprof.Query
local function asked_frames(view, index)
  local timed = view.all.frames:where { duration = {} }
  local asked = timed:where { index = index }
  if asked:count() == 0 then
    local message = "there is no frame %d; the frames are %d to %d"
    error(message:format(index, timed:min "index", timed:max "index"), 0)
  end
  return asked
end

local options = frames.options(heap.options({
  threshold = { type = "time", help = "a longer frame is slow; by default twice the median" },
  frame = { type = "integer", help = "explain this frame, slow or not" },
  each = { default = 3, help = "passes, spans and sites to show for each frame" },
}, 3))
options.from, options.to = nil, nil

return yp.analysis {
  summary = "Why the slowest frames were slow: what ran, waited or allocated more than usual",
  options = options,
  run = function(trace, opt, out)
    local view = frames.view(trace, opt)
    local threshold = opt.threshold or (frames.SLOW * view.times.p50)
    local slow = view.frames:where { duration = { min = threshold + 1 } }
    local top = out.interactive and math.max(opt.top, PAGE_FRAMES) or opt.top
    local chosen, count = frames.longest(slow, opt.frame and 0 or top)
    chosen = opt.frame and asked_frames(view, opt.frame):rows() or chosen
    local shown, memory = #chosen, causes.memory(view, opt)
    chosen[shown + 1] = not opt.frame and frames.slowest_warm_up(view) or nil
    local explained = causes.explain(view, chosen, #chosen > 0 and memory or nil)
    local hint, warm_up = causes.hint(view, explained), table.remove(explained, shown + 1)

    for rank = 1, math.min(shown, out.interactive and 1 or MAX_SENTENCES) do
      out:text("%s", sentences.frame(view, explained[rank]))
    end
    out:text(
      "%s of %s took longer than %s%s; the median is %s%s.",
      count > 0 and yp.format(count) or "None",
      words.count(view.times.count, "frame"),
      words.time(threshold),
      opt.threshold and "" or ", twice the median",
      words.time(view.times.p50),
      count > 0 and "" or " and the slowest took " .. words.time(view.times.max)
    )
    if warm_up then
      out:text("%s", frames.describe_warm_up(view, warm_up.cause))
    end
    frames.describe_stopped(view, out)
    if hint then
      out:text("%s", hint)
    end
    if memory and memory.name ~= "malloc" and shown > 0 then
      out:text("Allocations are those of the %s heap.", memory.name)
    end
    if not explore.in_overview(trace) then
      heap.completeness(trace, "The trace", out)
    end
    heap.values(out, {
      { "threshold_ns", threshold, "duration" },
      { "slow_frames", count, "count", "Slow frames" },
      { "warm_up_frames", #view.warm_up, "count" },
      { "complete", trace:info().complete },
    })

    frames.chart(view, out)
    local max_rows = math.max(opt.each, out.interactive and PAGE_ROWS or 0)
    local tables = tabulate(explained, trace, opt, max_rows)
    if count > shown and not opt.frame then
      local duration = slow:sum "duration"
      for _, frame in ipairs(tables.frames) do
        duration = duration - frame.duration
      end
      tables.frames.omitted = { rows = count - shown, duration = duration }
    end
    show_tables(view, tables, opt, out)
    if out.interactive then
      local whole_run = { process = opt.process }
      explore.frames(view, {
        memory = memory,
        cpu = cpu.recorded(trace) and cpu.samples(trace, whole_run) or nil,
        waits = waits.recorded(trace) and trace:table("waits", whole_run) or nil,
      }, opt, out)
    end
  end,
}
