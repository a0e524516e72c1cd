local yp = require "yprof"
local causes = require "yprof.helpers.resident_causes"
local charts = require "yprof.helpers.charts"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local processes = require "yprof.helpers.processes"
local resident = require "yprof.helpers.resident"
local words = require "yprof.helpers.words"

local FIGURES = "pinned:bytes resident:bytes bytes:bytes count:count "
local SUMS = { pinned = "pinned", resident = "resident", bytes = "bytes", count = "blocks" }

local UNKNOWN = {
  sampled = "Live bytes are estimated, and a sample cannot tell pinned pages from free ones; "
    .. "record without --sample for that.",
  attached = "Blocks from before yprof attached are not known, so they cannot be told from free "
    .. "space, and pinned bytes are not measured.",
  inherited = "The blocks that it has from its parent are not known, so they cannot be told from "
    .. "free space, and pinned bytes are not measured.",
  unrecorded = "Not every block was recorded, so pinned bytes are not measured.",
}

---@param view yprof.helpers.View
---@param pid integer?
---@return string "", or " in NAME (pid 12)" if there are several
local function in_process(view, pid)
  if not pid or processes.count(view.processes) < 2 then
    return ""
  end
  local name
  for _, process in ipairs(view.processes) do
    name = process.pid == pid and processes.name(process) or name
  end
  return (" in %s (pid %d)"):format(name, pid)
end

---@param rows table[] of `cause` and `bytes`
---@param whole integer?
---@param out yprof.Output
local function show_causes(rows, whole, out)
  out:table("causes", causes.ranking(rows, whole), { title = "Causes" })
end

---The largest groups, under the names that the tables show.
---@param stacks yprof.Query rows of `resident_sites`
---@param key "site"|"call_path"
---@param by "pinned"|"resident"
---@param top integer
---@return yprof.Query
local function largest(stacks, key, by, top)
  local groups = causes.group(stacks, key)
  local kept = groups:top(top, by .. "_sum")
  local rest = groups:sum(by .. "_sum") and groups:sum(by .. "_sum") - (kept:sum(by .. "_sum") or 0)
  local rows = { omitted = { rows = groups:count() - kept:count(), [by] = rest } }
  for index, group in ipairs(kept:rows()) do
    local row = key == "site" and { site = group.site } or { stack = group.call_path }
    for name, column in pairs(SUMS) do
      row[name] = group[column .. "_sum"]
    end
    if key == "site" and row.site then
      local lines = causes.group(stacks:where { site = row.site }, "file", "line", "module")
      local heaviest = assert(lines:top(1, by .. "_sum"):at(1))
      row.file, row.line, row.module = heaviest.file, heaviest.line, heaviest.module
    end
    rows[index] = row
  end
  return words.table(FIGURES .. (key == "site" and heap.SITE_COLUMNS or "stack:stack"), rows)
end

---@param trace yprof.Trace
---@param row table of `resident_causes`
---@param opt table
---@param out yprof.Output
local function show_sites(trace, row, opt, out)
  local cause, blocks = causes.largest(row), causes.stacks(trace, row, "malloc")
  local by = row.pinned and cause ~= "live" and "pinned" or "resident"
  local titles = { pinned = "Sites that pin the most", resident = "Sites with the most resident" }
  local none = (blocks:sum(by) or 0) <= row.bytes // 100
  out:table("sites", largest(blocks, "site", by, opt.top), { title = titles[by], detail = none })
  explore.callers(out, "sites", blocks, by)
  out:table("stacks", largest(blocks, "call_path", by, opt.stacks), {
    title = by == "pinned" and "Stacks that pin the most" or "Stacks with the most resident",
    detail = none or opt.stacks == 0 or cause ~= "pinned" and cause ~= "live",
  })
  local mappings = causes.stacks(trace, row, "mmap")
  local mapped = largest(mappings, "site", "resident", opt.top)
  out:table("mappings", words.select(mapped, "resident bytes count " .. heap.SITE_COLUMNS), {
    title = "Mappings",
    detail = mapped:sum "resident" < row.bytes // 10,
  })
  explore.callers(out, "mappings", mappings, "resident")
  if out.interactive then
    for _, weight in ipairs { "resident", row.pinned and "pinned" or nil } do
      local how = { title = weight:gsub("^%l", string.upper), weight = weight, group = "flames" }
      out:flame(weight .. "_flame", blocks, how)
    end
  end
end

---What else a reader must know of a snapshot.
---@param view yprof.helpers.View
---@param row table of `resident_causes`
---@param out yprof.Output
local function qualify(view, row, out)
  local notable = math.max(row.bytes // 10, resident.NOTABLE // 4)
  if row.unknown then
    out:text("%s", UNKNOWN[row.unknown])
  end
  if (row.huge or 0) >= notable then
    out:text(
      "%s of it is in transparent huge pages, which are resident whole however little is used.",
      words.bytes(row.huge)
    )
  end
  if row.shared >= notable then
    out:text("%s of it is shared with other processes, through fork.", words.bytes(row.shared))
  end
  if row.swapped >= notable then
    out:text("Another %s is swapped out.", words.bytes(row.swapped))
  end
  local samples = resident.counter(view.trace, view.process, "resident")
  local peak = samples and resident.highest(samples)
  if peak and peak.value - row.bytes > math.max(resident.NOTABLE, row.bytes // 2) then
    out:text(
      "More was resident at %s: %s%s. --set at=peak describes that moment.",
      words.time(peak.time),
      words.bytes(peak.value),
      peak.pid ~= row.pid and in_process(view, peak.pid) or ""
    )
  end
end

---@param view yprof.helpers.View
---@param snapshots table[] as causes.snapshots gives them
---@param top integer
---@param out yprof.Output
local function show_processes(view, snapshots, top, out)
  local by_image, rows = {}, {}
  for _, process in ipairs(view.processes) do
    by_image[process.image] = process
  end
  for index = 1, math.min(top, #snapshots) do
    local row = causes.of(view.trace, snapshots[index])
    row.cause = causes.name(row, causes.largest(row))
    row.command = processes.name(by_image[row.image])
    rows[index] = row
  end
  rows.omitted = { rows = #snapshots - #rows, bytes = 0 }
  for index = #rows + 1, #snapshots do
    rows.omitted.bytes = rows.omitted.bytes + snapshots[index].bytes
  end
  local columns = "bytes:bytes shared:bytes cause:text snapshot:id pid:id command:text"
  local alone = not snapshots[2] or snapshots[2].bytes < snapshots[1].bytes // 10
  local how = { title = "Largest processes", detail = alone }
  out:table("processes", words.table(columns, rows), how)
end

---@param view yprof.helpers.View
---@param snapshots table[] as causes.snapshots gives them
---@param opt table
---@param out yprof.Output
local function explain_snapshot(view, snapshots, opt, out)
  local trace = view.trace
  local row = causes.of(trace, snapshots[1])
  local cause = causes.largest(row)
  local remedy = causes.remedy(row, cause, function()
    local blocks = #view.processes > 1 and view.blocks:where { image = row.image } or view.blocks
    return blocks:peak().bytes or 0
  end)
  out:text(
    "Of %s resident%s %s%s, %s.%s",
    words.bytes(row.bytes),
    in_process(view, row.pid),
    causes.when(row),
    row.own > row.bytes // 20 and (" (%s of it yprof's)"):format(words.bytes(row.own)) or "",
    causes.describe(trace, row, cause),
    remedy and " " .. remedy or ""
  )
  qualify(view, row, out)
  heap.values(out, {
    { "resident_bytes", row.bytes, "bytes", "Resident" },
    { "cause", causes.name(row, cause) },
    { "remedy", remedy },
    { "snapshot", row.snapshot, "id" },
    { "time_ns", row.time, "time" },
    { "pid", row.pid, "id" },
  })
  show_causes(causes.rows(row), row.bytes, out)
  show_sites(trace, row, opt, out)
  show_processes(view, snapshots, opt.top, out)
end

---@param trace yprof.Trace
---@param pid integer?
---@param name string
---@param time integer
---@return integer? bytes the counter's level then
local function level_at(trace, pid, name, time)
  local rows = assert(resident.counter(trace, nil, name)):where { time = { max = time }, pid = pid }
  return (rows:select("value"):latest() or {}).value
end

---The time that was asked for, or else that of the widest gap. Nil stands for the peak.
---@param view yprof.helpers.View
---@param opt table
---@return integer?
local function chosen_time(view, opt)
  if opt.at or opt.from or opt.to then
    return opt.at and opt.at ~= "peak" and yp.time(opt.at) or nil
  end
  local gap = view.sizes and resident.widest_gap(view, charts.steps(view))
  return gap and gap.lasts and gap.time or nil
end

---The chosen moment, in the process that had most resident then.
---@param view yprof.helpers.View
---@param opt table
---@return {time: integer, value: integer, pid: integer?, is_peak: boolean?}?
local function find_moment(view, opt)
  local samples = resident.counter(view.trace, view.process, "resident")
  if not samples or samples:count() == 0 then
    return nil
  end
  local time, moment = chosen_time(view, opt), nil
  if not time then
    time = opt.from or 0
    moment = resident.highest(samples:where { time = { min = time, max = opt.to } })
    if moment then
      moment.is_peak = true
    end
  end
  for _, process in ipairs(view.processes) do
    if process.time <= time and time <= process.time + (process.duration or time) then
      local bytes = level_at(view.trace, process.pid, "resident", time)
      if bytes and (not moment or bytes > moment.value) then
        moment = { time = time, value = bytes, pid = process.pid }
      end
    end
  end
  return moment or error(("no process was running at %s"):format(words.time(time)), 0)
end

---Why a process has no snapshot, as the start of a sentence.
---@param trace yprof.Trace
---@param pid integer?
---@return string
local function why_no_snapshot(trace, pid)
  local last = trace:has "snapshots" and trace:table("snapshots"):where({ pid = pid }):latest()
  return last and last.failure and ("There is no snapshot, since %s. "):format(last.failure)
    or "There is no snapshot of that moment. "
end

---The counters know only anonymous memory from the rest, and the trace what was live.
---@param view yprof.helpers.View
---@param moment {time: integer, value: integer, pid: integer?, is_peak: boolean?}
---@param opt table
---@param out yprof.Output
local function explain_moment(view, moment, opt, out)
  local trace, time, pid = view.trace, moment.time, moment.pid
  local blocks = #view.processes > 1 and view.blocks:where { pid = pid } or view.blocks
  -- A peak between two samples is stored just before the second, with no anonymous part.
  local after = level_at(trace, pid, "resident", time + 1)
  local files = math.max(after - (level_at(trace, pid, "anonymous", time + 1) or after), 0)
  local anonymous = math.max(moment.value - files, 0)
  local peak = blocks:peak()
  local just_peaked = moment.is_peak
    and peak.time
    and peak.time <= time
    and time - peak.time < resident.SAMPLE_LAG
  local held = blocks:live_at(just_peaked and peak or time)
  local sites = view:sites(held)
  local live = math.min(sites.bytes or 0, anonymous)
  local rows = {
    { cause = "live blocks", bytes = live },
    { cause = "other anonymous memory", bytes = anonymous - live },
    { cause = "files and shared memory", bytes = moment.value - anonymous },
  }
  local first = heap.largest(rows, 1, "bytes")[1]
  local ranking = view:site_table(sites, opt.top)
  out:text(
    "Of %s resident%s at %s, %s%s is %s%s.",
    words.bytes(moment.value),
    in_process(view, pid),
    words.time(time),
    first.cause == "live blocks" and "up to " or "",
    words.bytes(first.bytes),
    first.cause,
    first.cause == "live blocks" and sites[1] and ", most of all from " .. words.name(sites[1].site)
      or first.cause == "other anonymous memory" and ": free space, mappings, stacks or globals"
      or ""
  )
  out:text(
    "%sThe trace alone cannot tell which pages are resident or pinned; yprof snapshot STORE takes "
      .. "one while the program runs.",
    why_no_snapshot(trace, pid)
  )
  view:caveats(out)
  heap.values(out, {
    { "resident_bytes", moment.value, "bytes", "Resident" },
    { "cause", first.cause },
    { "remedy" },
    { "snapshot" },
    { "time_ns", time, "time" },
    { "pid", pid, "id" },
  })
  show_causes(rows, moment.value, out)
  local unmeasured = words.table(FIGURES .. heap.SITE_COLUMNS, sites):limit(opt.top)
  out:table("sites", unmeasured, { title = "Sites", detail = true })
  out:table("live_sites", ranking, { title = "Live sites", detail = #sites == 0 })
  explore.callers(out, "live_sites", held, view.amount)
end

---@param opt table
local function check_moment(opt)
  if opt.at and opt.at ~= "peak" and not yp.parse("time", opt.at) then
    error(('at: "%s" is neither peak nor a time such as 1.5s'):format(opt.at), 0)
  elseif opt.at and opt.snapshot then
    error("set either at or snapshot", 0)
  end
end

local options = heap.options({
  snapshot = { type = "integer", help = "a snapshot's index; by default the largest process's" },
  at = { type = "text", help = "a time or peak: what the trace tells of it, without a snapshot" },
  from = { type = "time", help = "look no earlier than this" },
  to = { type = "time", help = "look no later than this" },
  stacks = { default = 2, help = "stacks to show" },
}, 5)
options.heap = nil

return yp.analysis {
  summary = "Why resident memory is high, and which sites pin the pages",
  options = options,
  prepare = check_moment,
  run = function(trace, opt, out)
    check_moment(opt)
    heap.fit_rows(opt, out)
    local view = heap.view(trace, {
      top = opt.top,
      process = opt.process,
      wrappers = opt.wrappers,
    })
    processes.add_titles(trace, view.processes)
    local snapshots = opt.at and {} or causes.snapshots(trace, opt)
    if opt.snapshot and #snapshots == 0 then
      local problem = "snapshot %d measured no resident memory; see the table snapshots"
      error(problem:format(opt.snapshot), 0)
    end
    local moment = #snapshots == 0 and find_moment(view, opt)
    if moment then
      explain_moment(view, moment, opt, out)
    elseif #snapshots > 0 then
      explain_snapshot(view, snapshots, opt, out)
    else
      out:text "Resident memory was not measured: that takes the source proc, or a snapshot."
      heap.values(out, { { "resident_bytes" } })
    end
    local peak = resident.peak(trace, { process = opt.process })
    view:values(out, { { "peak_resident_bytes", peak, "bytes", "Peak resident" } })
    if moment or #snapshots > 0 then
      charts.live_bytes(view, out, true)
    end
  end,
}
