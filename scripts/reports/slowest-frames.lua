local yp = require "yprof"
local delays = require "yprof.helpers.delays"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

local PAGE_FRAMES, PAGE_ROWS = 100, 10

-- The columns of `frames` that say when and where, not what was drawn.
local NO_ATTRIBUTES = { unfinished = true, open_for = true }
for name in ("index time duration gpu_time origin thread tid pid process image"):gmatch "%S+" do
  NO_ATTRIBUTES[name] = true
end

---@param memory yprof.helpers.View
---@param frame table
---@return yprof.helpers.Sites
local function allocating_sites(memory, frame)
  local open = { min = frame.time, max = frame.time + frames.extent(frame) }
  -- In two steps, so that `frame` is looked up only for the blocks of that time.
  local near = memory.allocated:where { time = open, image = frame.image }
  return memory:sites(near:where { frame = frame.index })
end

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
---@return string?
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
  local text = table.concat(table.move(same, 1, #same, #changed + 1, changed), ", ")
  return text ~= "" and text or nil
end

---@param view yprof.helpers.Frames
---@param frame table
---@param pass table? the one that grew max_rows
---@param site table? the one that allocated max_rows
---@param about string
---@return string
local function explain(view, frame, pass, site, about)
  local causes = {}
  if pass and delays.explains(view, frame, pass.grew) then
    causes[1] = ('the pass "%s"%s grew by %s'):format(
      pass.label or "",
      pass.submitted_in ~= frame.index and " of frame " .. pass.submitted_in or "",
      words.time(pass.grew)
    )
  end
  if site then
    local amount = site.bytes and words.bytes(site.bytes) or words.count(site.count, "block")
    causes[#causes + 1] = ("%s allocated %s%s during it"):format(
      words.name(site.site),
      about,
      amount
    )
  end
  return ("%s %s %s%s%s."):format(
    frames.name(view, frame):gsub("^f", "F"),
    frame.unfinished and "never ended, and lasted" or "took",
    words.time(frame.duration),
    #causes > 0 and ": " or "",
    table.concat(causes, " and ")
  )
end

---@param trace yprof.Trace
---@param view yprof.helpers.Frames
---@param slow table[] rows of `frames`, which gain what was found
---@param opt table
---@param max_rows integer passes and sites for each frame
---@return {passes: table[], sites: table[], attributes: table[], answer: string?, heap: string?}
local function examine(trace, view, slow, opt, max_rows)
  local found = { passes = {}, sites = {}, attributes = {} }
  local delayed, previous = delays.find(view, slow), previous_frames(trace.frames, slow)
  local memory = (opt.heap or #trace:heaps() > 0) and heap.view(trace, opt)
  found.heap = memory and memory.name or nil
  for rank, frame in ipairs(slow) do
    local passes = heap.largest(delayed[rank].passes, max_rows, "grew")
    local sites = {}
    if memory then
      local all = allocating_sites(memory, frame)
      frame.allocations, frame.allocated = all.count, all.bytes
      sites = heap.largest(all, max_rows, memory.amount)
    end
    local text = attributes(trace.frames, frame, previous[rank] or frame)
    local rows = { passes = passes, sites = sites, attributes = { text and { attributes = text } } }
    for key, list in pairs(rows) do
      for _, row in ipairs(list) do
        row.frame, row.pid = frame.index, frame.pid
        table.insert(found[key], row)
      end
    end
    frame.frame = frame.index
    frame.bound = delays.bound(view, frame, delayed[rank])
    found.answer = found.answer
      or explain(view, frame, passes[1], sites[1], memory and memory.about or "")
  end
  return found
end

return yp.analysis {
  summary = "Why the slowest frames were slow: their passes, attributes and allocations",
  options = frames.options(heap.options({
    threshold = { type = "time", help = "a longer frame is slow; by default twice the median" },
    each = { default = 3, help = "passes and sites to show for each frame" },
  }, 3)),
  run = function(trace, opt, out)
    local view = frames.view(trace, opt)
    local threshold = opt.threshold or (2 * view.times.p50)
    local slow = view.frames:where { duration = { min = threshold + 1 } }
    local count = slow:count()
    local top = out.interactive and math.max(opt.top, PAGE_FRAMES) or opt.top
    local shown = slow:top(top, "duration"):rows()
    local found =
      examine(trace, view, shown, opt, math.max(opt.each, out.interactive and PAGE_ROWS or 0))

    if found.answer then
      out:text(found.answer)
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
    if found.heap and found.heap ~= "malloc" and count > 0 then
      out:text("Allocations are those of the %s heap.", found.heap)
    end
    heap.completeness(trace, "The trace", out)
    heap.values(out, {
      { "threshold_ns", threshold, "duration" },
      { "slow_frames", count, "count", "Slow frames" },
      { "complete", trace:info().complete },
    })

    frames.chart(view, out)
    local waited = false
    for _, pass in ipairs(found.passes) do
      waited = waited or pass.submitted_in ~= pass.frame
    end
    local function section(key, title, columns, rows)
      columns = (view.images > 1 and "frame:id pid:id " or "frame:id ") .. columns
      out:table(
        key,
        words.table(columns, rows),
        { title = title, group = "frames", detail = #rows == 0 }
      )
    end
    section(
      "frames",
      "Slowest frames",
      "time:time duration:duration gpu_time:duration bound:text allocations:count allocated:bytes",
      shown
    )
    section(
      "passes",
      "Passes against their medians",
      "grew:duration duration:duration median:duration gpu_time:duration gpu_median:duration "
        .. (waited and "submitted_in:id " or "")
        .. "label:text view:text origin:text",
      found.passes
    )
    section(
      "sites",
      "Allocated during the frame",
      "bytes:bytes count:count " .. heap.SITE_COLUMNS,
      found.sites
    )
    section("attributes", "Attributes", "attributes:text", found.attributes)
  end,
}
