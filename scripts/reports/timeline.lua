local yp = require "yprof"
local charts = require "yprof.helpers.charts"
local heap = require "yprof.helpers.heap"
local stretch = require "yprof.helpers.stretch"
local timeline = require "yprof.timeline"
local words = require "yprof.helpers.words"

local SAMPLE_COLUMNS = "time:time bytes:bytes peak:bytes delta:bytes reused:bytes "
  .. "label:text stage:text device:text note:text"

---@param line yprof.Timeline
---@return table
local function totals(line)
  return {
    samples = line:count(),
    peak = line:peak_bytes(),
    delta = line:total_delta_bytes(),
    reused = line:total_reused_bytes(),
    label = line:label(),
    note = line:note(),
  }
end

---The first and the last samples, and the one that has the peak.
---@param line yprof.Timeline
---@param samples yprof.Query
---@param max_rows integer
---@return table samples
local function excerpt(line, samples, max_rows)
  if line:count() <= max_rows then
    return samples:rows()
  end
  local peak, ending = line:peak_bytes(), max_rows // 2
  local shown = samples:limit(max_rows - ending):rows()
  local from = ending > 0 and assert(samples:at(line:count() - ending + 1)).time
  local last = from and samples:where({ time = { min = from } }):rows() or {}
  table.move(last, #last - ending + 1, #last, #shown + 1, shown)
  for _, sample in ipairs(shown) do
    if sample.bytes == peak or sample.peak == peak then
      return shown
    end
  end
  local highest = samples:where({ peak = peak }):at(1) or samples:where({ bytes = peak }):at(1)
  table.insert(shown, max_rows - ending + 1, highest)
  return shown
end

---The most that was live in each step, since a spike is gone by the step's end.
---@param samples yprof.Query
---@param start integer
---@param out yprof.Output
local function chart_heap(samples, start, out)
  local points = {}
  for sample in samples:each() do
    points[#points + 1] = { time = math.min(start, sample.time), bytes = sample.peak }
    start = sample.time
  end
  points[#points + 1] = { time = start, bytes = points[#points].bytes }
  out:series("bytes", words.table("time:time bytes:bytes", points), { title = "Live bytes" })
end

---A spike between two of a program's samples shows only in their `peak`.
---@param samples yprof.Query
---@param out yprof.Output
local function chart_samples(samples, out)
  out:series("bytes", samples:select("time", "bytes"), { title = "Bytes", group = "memory" })
  if (samples:max "peak" or 0) > 0 then
    out:series("peak", samples:select("time", "peak"), { title = "Peak", group = "memory" })
  end
end

return yp.analysis {
  summary = "A program's memory timeline, or a heap's, sample by sample",
  options = {
    name = { type = "text", help = "a timeline or a heap; by default the first timeline" },
    heap = { type = "text", help = "a heap, even if the program has timelines" },
    process = { type = "text", help = "only this pid, or commands that contain this text" },
    from = stretch.FROM,
    to = stretch.TO,
    steps = { default = 20, help = "samples to derive from a heap" },
    top = { default = 40, help = "samples to show" },
  },
  run = function(trace, opt, out)
    local first = heap.processes(trace, opt.process)[1] or { time = 0 }
    local chosen = stretch.of(trace, opt)
    heap.fit_rows(opt, out)
    local labels, notes = timeline.labels(trace)
    local line = trace:memory_timeline(opt.name or not opt.heap and labels[1] or nil, opt)
    local samples = words.select(line:query(), SAMPLE_COLUMNS)
    local shown = excerpt(line, samples, opt.top)
    shown.omitted = { rows = line:count() - #shown }

    out:text(line:describe())
    if line:note() ~= "" then
      out:text("Note: %s", line:note())
    end
    if chosen then
      out:text("Only the stretch %s counts.", stretch.describe(chosen))
    end
    if #shown < line:count() then
      out:text "These are the first and last samples, and the peak; --set top=N shows more."
    end
    heap.completeness(trace, "The trace", out)
    heap.values(out, {
      { "label", line:label() },
      { "note", line:note() },
      { "description", line:describe() },
      { "samples", line:count(), "count", "Samples" },
      { "peak_bytes", line:peak_bytes(), "bytes", "Peak" },
      { "total_delta_bytes", line:total_delta_bytes(), "bytes", "Change" },
      { "total_reused_bytes", line:total_reused_bytes(), "bytes", "Reused" },
    })

    if line:count() > 0 and notes[line:label()] then
      chart_samples(samples, out)
    elseif line:count() > 0 and out.interactive and not chosen then
      local which = { heap = line:label(), process = opt.process, top = opt.top }
      charts.live_bytes(heap.view(trace, which), out)
    elseif line:count() > 0 and line:peak_bytes() then
      chart_heap(samples, math.max(opt.from or 0, first.time, trace:info().first_time), out)
    end
    out:table("samples", words.table(SAMPLE_COLUMNS, shown), { title = "Samples" })
    local all = {}
    for index = 1, math.min(#labels, opt.top) do
      all[index] = totals(trace:memory_timeline(labels[index], opt))
    end
    all.omitted = { rows = #labels - #all }
    out:table(
      "timelines",
      words.table("samples:count peak:bytes delta:bytes reused:bytes label:text note:text", all),
      {
        title = "The program's timelines",
        detail = #all == 0 or #all == 1 and labels[1] == line:label(),
      }
    )
  end,
}
