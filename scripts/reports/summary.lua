local yp = require "yprof"
local causes = require "yprof.helpers.resident_causes"
local charts = require "yprof.helpers.charts"
local explore = require "yprof.helpers.explore"
local frame_causes = require "yprof.helpers.causes"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local lost = require "yprof.helpers.lost"
local overview_page = require "yprof.helpers.overview_page"
local processes = require "yprof.helpers.processes"
local resident = require "yprof.helpers.resident"
local stacks = require "yprof.helpers.stacks"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

-- Below this, mappings are not worth a line.
local NOTABLE = yp.bytes "4MiB"
local TOP = 3

-- What the overview of one process gives up to fit the screen, from the last. The headline, the
-- slowest frame, the ending, the doubts and what is lost always stay.
local RANKS = {
  remarks = 1,
  peak_sites = 2,
  chart_of_gap = 3,
  more_sites = 4,
  more_remarks = 5,
  chart = 6,
  threads = 7,
}

---@class yprof.helpers.Found
---@field at_peak yprof.Query
---@field allocated yprof.helpers.Sites
---@field leaks yprof.helpers.Findings

-- Programs can count on these keys, even where there is no heap to measure.
local HEAP_VALUES = {
  "allocations",
  "frees",
  "allocated_bytes",
  "peak_bytes",
  "peak_time_ns",
  "lost_bytes",
  "lost_blocks",
  "not_freed_bytes",
  "not_freed_blocks",
  "reachable_bytes",
  "leaked_blocks",
  "leaked_bytes",
}

---@param rows table[] of `processes`
---@param opt table
---@param out yprof.Output
---@return table<string, yprof.Output> outs for each of RANKS
local function ranked_outputs(rows, opt, out)
  local outs = {}
  for name, rank in pairs(RANKS) do
    outs[name] = processes.count(rows) <= 1 and opt.top <= TOP and out:optional(rank) or out
  end
  return outs
end

---@param trace yprof.Trace
---@param opt table
---@return yprof.Query? frames those of the chosen processes; nil if none has a duration
local function timed_frames(trace, opt)
  local rows = trace:has "frames" and trace:table("frames", { process = opt.process })
  return rows and rows:max "duration" and rows or nil
end

---On a page they come before all other charts.
---@param trace yprof.Trace
---@param opt table
---@param out yprof.Output
local function show_frames(trace, opt, out)
  if out.interactive and timed_frames(trace, opt) then
    explore.include_frames(trace, opt, out)
  end
end

---Other heaps overlap this one, so each gets a line of its own.
---@param view yprof.helpers.View
---@param peak_bytes integer
---@param out yprof.Output
local function describe_other_heaps(view, peak_bytes, out)
  for _, other in ipairs(view.trace:heaps()) do
    if other.name ~= view.name and other.sizes then
      local blocks = view.trace:blocks { heap = other.name, process = view.process }
      blocks = view.stretch and blocks:live_between(view.stretch.from, view.stretch.to) or blocks
      local bytes = blocks:peak().bytes or 0
      local large = bytes >= NOTABLE and bytes >= peak_bytes // 4
      if large or other.name ~= "mmap" and bytes > 0 then
        local text = "The %s heap peaked at %s; see it with %s."
        out:text(text, other.name, words.bytes(bytes), words.setting("heap", other.name))
      end
    end
  end
end

---The largest cause but its own live blocks, if a snapshot has much of the gap.
---@param view yprof.helpers.View
---@param gap yprof.helpers.Gap
---@return string
local function cause_of_gap(view, gap)
  local snapshot = causes.snapshots(view.trace, { process = view.process })[1]
  local row = snapshot and causes.of(view.trace, snapshot)
  local inherited = row and view.process and (row.live or 0) - (view.blocks:peak().bytes or 0) or 0
  if inherited * 2 > gap.resident - gap.live then
    return (" At least %s is blocks that it has from its parent."):format(words.bytes(inherited))
  end
  local cause = row and causes.largest(row, "live")
  if not row or not cause or row[cause] * 3 < gap.resident - gap.live then
    return ""
  elseif (row.bytes - (row.own or 0)) * 3 > gap.resident * 4 then
    return "" -- that cause may have come later
  end
  local when = causes.when(row):gsub("^a", "A")
  return (" %s, %s."):format(when, causes.describe(view.trace, row, cause))
end

---Speaks up if resident memory and live bytes ever part.
---@param view yprof.helpers.View
---@param highest integer? the peak of resident memory
---@param out yprof.Output
---@return boolean spoke
local function describe_resident(view, highest, out)
  -- After attaching, older blocks may explain it.
  if view.name ~= "malloc" or view.trace:has "attachments" or (highest or 0) < resident.NOTABLE then
    return false
  end
  local gap = resident.widest_gap(view, charts.steps(view))
  local chosen = view.stretch
  if gap and (not chosen or chosen.from <= gap.time and gap.time <= chosen.to) then
    out:text(
      "The heap explains little of resident memory, which %s %s at %s, with %s%s live.%s "
        .. "See yprof report resident.",
      gap.resident == highest and "reached" or "was",
      words.bytes(gap.resident),
      words.time(gap.time),
      view.about,
      words.bytes(gap.live),
      cause_of_gap(view, gap)
    )
    return true
  end
  return false
end

---@param view yprof.helpers.View
---@param peak {bytes: integer?, time: integer?}
---@param allocated yprof.helpers.Sites
---@param findings yprof.helpers.Findings
---@return string
local function answer(view, peak, allocated, findings)
  local remained = findings:clause()
  local calls = view.about .. words.count(allocated.count, "allocation")
  local opening = view.name == "malloc" and "Peak" or "The " .. view.name .. " heap: peak"
  if not view.sizes then
    return ("%s not measured; %s; %s."):format(opening, calls, remained)
  elseif allocated.count == 0 and peak.bytes == 0 then
    return ("No allocation was %s in the %s heap."):format(
      view.sample and "sampled" or "made",
      view.name
    )
  end
  local highest = ("%s%s at %s"):format(view.about, words.bytes(peak.bytes), words.time(peak.time))
  local in_all = words.bytes(allocated.bytes)
  local use = ("%s %s; %s (%s in all)"):format(opening, highest, calls, in_all)
  if findings:any_lost() then
    return ("%s. %s."):format(remained:gsub("^l", "L"), use)
  end
  return ("%s; %s."):format(use, remained)
end

---Text has room for the sites that allocate most only if it lists no leaks.
---@param findings yprof.helpers.Findings
---@param out yprof.Output
---@return boolean
local function is_crowded(findings, out)
  return not out.interactive and (findings:any_lost() or findings.unfreed.count > 0)
end

---@param allocated yprof.helpers.Sites
---@param out yprof.Output
local function name_hotspot(allocated, out)
  local first = heap.largest(allocated, 1, "count")[1]
  if first and #allocated > 1 then
    local share = words.share(first.count, allocated.count)
    local site = words.name(first.site)
    out:text("Most allocations: %s from %s; see yprof report hotspots.", share, site)
  end
end

---@param view yprof.helpers.View
---@param found yprof.helpers.Found
---@param top integer
---@param out yprof.Output
---@param outs table<string, yprof.Output>
local function show_sites(view, found, top, out, outs)
  local function site_table(to, key, title, sites, by, hidden)
    local how = { title = title, detail = #sites == 0 or hidden }
    to:table(key, view:site_table(sites, top, by), how)
  end
  if not out.interactive then
    found.leaks:show_lost_sites(top, out)
    found.leaks:show_unfreed_sites(top, outs.more_sites)
  end
  local at_peak = view:sites(found.at_peak)
  if found.allocated.count > 0 or (at_peak.bytes or 0) > 0 then
    charts.live_bytes(view, outs.chart, view.name == "malloc")
  end
  if view.sizes then
    view:flame(out, "peak_flame", found.at_peak, "Peak")
    view:flame(out, "bytes_flame", view.allocated, "Allocated bytes")
  end
  view:flame(out, "allocations_flame", view.allocated, "Allocations", "count")
  found.leaks:show_flames("leaked_flame", out)
  if out.interactive then
    found.leaks:show_lost_sites(top, out)
  end
  site_table(outs.peak_sites, "peak_sites", "Live at the peak", at_peak)
  local crowded = is_crowded(found.leaks, out)
  local title = "Most allocations"
  site_table(outs.more_sites, "allocation_sites", title, found.allocated, "count", crowded)
  explore.callers(out, "peak_sites", found.at_peak, view.amount)
  explore.callers(out, "allocation_sites", view.allocated, "count")
  if out.interactive then
    found.leaks:show_unfreed_sites(top, out)
  end
  found.leaks:show_all_sites("leak_sites", top, outs.more_sites)
end

---@param view yprof.helpers.View
---@param allocations integer
---@return integer
local function count_frees(view, allocations)
  -- A carried block of malloc's is one that a forked child took over, so it is not freed yet.
  local blocks = view.name == "malloc" and not view.process and view.born or view.allocated
  local unfreed = (view.running or view.collected) and blocks:except { freed = {} }
    or blocks:where { leaked = true }
  return allocations - unfreed:count()
end

---@param view yprof.helpers.View
---@param opt table
---@param out yprof.Output
local function summarise_heap(view, opt, out)
  local peak, at_peak = view:peak()
  local findings = lost.find(view, opt)
  local leaks, live = findings.leaks, findings.live
  local allocated = view:sites(view.allocated, "count")
  local outs = ranked_outputs(view.processes, opt, out)
  local leaked = view.born:where { leaked = true }
  local total_resident = resident.peak(view.trace, opt)
  local of_each = resident.counter(view.trace, view.process, "resident")
  processes.add_titles(view.trace, view.processes)

  out:text("%s", answer(view, peak, allocated, findings))
  if timed_frames(view.trace, opt) then
    frame_causes.summarise(view.trace, opt, out, outs.more_remarks)
  end
  processes.endings(view.trace, view.processes, out)
  findings:explain(out)
  view:caveats(out, "The peak is that %s, and the other figures are of what was allocated then.")
  if describe_resident(view, total_resident, outs.remarks) then
    outs.chart = outs.chart_of_gap
  end
  describe_other_heaps(view, peak.bytes or 0, outs.remarks)
  if is_crowded(findings, out) then
    name_hotspot(allocated, outs.more_remarks)
  end
  stacks.summarise(view.trace, opt, outs.remarks)

  heap.values(out, {
    { "peak_bytes", peak.bytes, "bytes", "Peak" },
    { "peak_time_ns", peak.time, "time" },
    { "allocations", allocated.count, "count", "Allocations" },
    { "frees", count_frees(view, allocated.count), "count" },
    { "allocated_bytes", allocated.bytes, "bytes", "Allocated" },
  })
  heap.values(out, findings:values())
  lost.leaked_values(view:total(leaked), "Left at exit, with what is set apart", out)
  view:values(out, {
    { "suppressed_bytes", leaks.apart.bytes, "bytes" },
    { "unsuppressed_bytes", leaks.sites.bytes, "bytes" },
    { "live_bytes", view.sizes and (live.bytes or 0) or nil, "bytes" },
    { "resident_bytes", of_each and of_each:max "value", "bytes" },
    { "peak_resident_bytes", total_resident, "bytes", "Peak resident" },
  })

  show_frames(view.trace, opt, out)
  local found = { at_peak = at_peak, allocated = allocated, leaks = findings }
  show_sites(view, found, opt.top, out, outs)
  if out.interactive then
    overview_page.memory(view, findings, opt, out)
  end
  processes.breakdown(view, at_peak, leaks, opt.top, outs.threads)
end

---@param trace yprof.Trace
---@param opt table
---@param out yprof.Output
local function summarise_without_heap(trace, opt, out)
  if timed_frames(trace, opt) then
    frame_causes.summarise(trace, opt, out, out)
  elseif #stacks.tables(trace) == 0 then
    out:text(
      "No heap and no frames were recorded; the tables are %s.",
      table.concat(trace:tables(), ", ")
    )
  end
  stacks.summarise(trace, opt, out)
  local rows = heap.processes(trace, opt.process)
  processes.add_titles(trace, rows)
  processes.endings(trace, rows, out)
  heap.completeness(trace, "The trace", out)
  for _, key in ipairs(HEAP_VALUES) do
    out:value(key, nil, { detail = true })
  end
  heap.values(out, {
    { "peak_resident_bytes", resident.peak(trace, opt), "bytes", "Peak resident" },
    { "estimated", false },
    { "complete", trace:info().complete },
  })
  show_frames(trace, opt, out)
  out:table(
    "processes",
    words.table(processes.COLUMNS, rows),
    { title = "Processes", detail = true }
  )
end

return yp.analysis {
  summary = "The overview: peak, allocations, leaks, and how the program ended",
  options = heap.options(frames.options(suppress.options {}), TOP),
  prepare = suppress.rules,
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    if #trace:heaps() > 0 or opt.heap then
      summarise_heap(heap.view(trace, opt), opt, out)
    else
      summarise_without_heap(trace, opt, out)
    end
    if out.interactive then
      overview_page.tables(trace, opt, out)
    end
    local info = trace:info()
    heap.values(out, {
      { "lost_events", info.lost_events, "count" },
      { "duration_ns", info.duration, "duration", "Duration" },
    })
  end,
}
