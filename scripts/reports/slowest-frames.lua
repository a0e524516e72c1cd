local yp = require "yprof"
local frames = require "yprof.reports.frames"
local heap = require "yprof.reports.heap"
local words = require "yprof.reports.words"

local PAGE_FRAMES, PAGE_ROWS = 100, 10

-- The columns of `frames` that say when and where, not what was drawn.
local NO_ATTRIBUTES = {}
for name in
  ("index time duration gpu_time origin thread tid pid process image unfinished"):gmatch "%S+"
do
  NO_ATTRIBUTES[name] = true
end

---@param row table
---@return string
local function pass_key(row)
  return table.concat({ row.image or "", row.origin or "", row.view or "", row.label or "" }, "\0")
end

---Each pass's median time in a frame. One that at least half of the frames lack usually takes none.
---@param view yprof.reports.Frames
---@return table<string, table>
local function usual_passes(view)
  local drawn, usual = {}, {}
  for image in view.frames:group("image"):each() do
    drawn[image.image or ""] = image.count
  end
  local medians = frames.group_passes(view.passes, "image", "origin", "view", "label", {
    median = { "percentile", "duration", 50 },
    gpu_median = { "percentile", "gpu_time", 50 },
    frames = { "count", "frame" },
  })
  for _, row in ipairs(medians) do
    if 2 * row.frames <= (drawn[row.image or ""] or 0) then
      row.median, row.gpu_median = row.median and 0, row.gpu_median and 0
    end
    usual[pass_key(row)] = row
  end
  return usual
end

---@param image integer?
---@param index integer
---@return string
local function frame_key(image, index)
  return ("%s %d"):format(image, index)
end

---The passes of these frames, with how far each exceeds its own median.
---@param view yprof.reports.Frames
---@param slow table[]
---@return table<string, table[]> passes by frame_key
local function grown_passes(view, slow)
  local by_frame, indices = {}, {}
  for rank, frame in ipairs(slow) do
    by_frame[frame_key(frame.image, frame.index)], indices[rank] = {}, frame.index
  end
  if not view.passes or #slow == 0 then
    return by_frame
  end
  local usual = usual_passes(view)
  for row in frames.passes_by_frame(view.passes:where { frame = { any = indices } }):each() do
    local known = usual[pass_key(row)]
    row.median, row.gpu_median = known.median, known.gpu_median
    local wall = row.duration and row.duration - row.median
    local gpu = row.gpu_time and row.gpu_time - row.gpu_median
    row.grew = wall and gpu and math.max(wall, gpu) or wall or gpu
    table.insert(by_frame[frame_key(row.image, row.frame)] or {}, row)
  end
  return by_frame
end

---A frame's `duration` is the program's word, and may reach into the next frame.
---@param memory yprof.reports.View
---@param view yprof.reports.Frames
---@param frame table
---@return yprof.reports.Sites
local function allocating_sites(memory, view, frame)
  local period = view.frames:where { image = frame.image, index = frame.index }
  return memory:sites(memory.allocated:during(period):where { frame = frame.index })
end

---"chunks=40 (was 0), width=1920": first what differs from the frame before.
---@param all yprof.Query every frame
---@param frame table
---@return string?
local function attributes(all, frame)
  local before = all:where({ image = frame.image, index = frame.index - 1 }):at(1) or frame
  local changed, same = {}, {}
  for _, column in ipairs(all:columns()) do
    local name = column.name
    local value, old = frame[name], before[name]
    if not NO_ATTRIBUTES[name] and value ~= old then
      local now, was = value == nil and "unset" or value, old == nil and "unset" or old
      changed[#changed + 1] = ("%s=%s (was %s)"):format(name, now, was)
    elseif not NO_ATTRIBUTES[name] and value ~= nil then
      same[#same + 1] = ("%s=%s"):format(name, value)
    end
  end
  local text = table.concat(table.move(same, 1, #same, #changed + 1, changed), ", ")
  return text ~= "" and text or nil
end

---@param view yprof.reports.Frames
---@param frame table
---@param pass table? the one that grew most
---@param site table? the one that allocated most
---@param about string
---@return string
local function explain(view, frame, pass, site, about)
  local causes = {}
  -- A pass that accounts for less than a tenth of the delay is no explanation.
  if pass and (pass.grew or 0) > math.max(frame.duration - view.times.p50, 0) / 10 then
    causes[1] = ('the pass "%s" grew by %s'):format(pass.label or "", words.time(pass.grew))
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
---@param view yprof.reports.Frames
---@param slow table[] rows of `frames`, which gain what was found
---@param opt table
---@param most integer passes and sites for each frame
---@return {passes: table[], sites: table[], attributes: table[], answer: string?}
local function examine(trace, view, slow, opt, most)
  local found = { passes = {}, sites = {}, attributes = {} }
  local grown = grown_passes(view, slow)
  local memory = (opt.heap or #trace:heaps() > 0) and heap.view(trace, opt)
  for _, frame in ipairs(slow) do
    local passes = heap.largest(grown[frame_key(frame.image, frame.index)], most, "grew")
    local sites = {}
    if memory then
      local all = allocating_sites(memory, view, frame)
      frame.allocations, frame.allocated = all.count, all.bytes
      sites = heap.largest(all, most, memory.amount)
    end
    local text = attributes(trace.frames, frame)
    local rows = { passes = passes, sites = sites, attributes = { text and { attributes = text } } }
    for key, list in pairs(rows) do
      for _, row in ipairs(list) do
        row.frame, row.pid = frame.index, frame.pid
        table.insert(found[key], row)
      end
    end
    frame.frame = frame.index
    frame.bound = frame.gpu_time and (2 * frame.gpu_time > frame.duration and "GPU" or "CPU")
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
    heap.completeness(trace, "The trace", out)
    heap.values(out, {
      { "threshold_ns", threshold, "duration" },
      { "slow_frames", count, "count", "Slow frames" },
      { "complete", trace:info().complete },
    })

    frames.chart(view, out)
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
