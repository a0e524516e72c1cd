-- The figures of a trace that `diff` compares and `budget` limits.
local yp = require "yprof"
local callers = require "yprof.helpers.callers"
local cpu = require "yprof.helpers.cpu"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local resident = require "yprof.helpers.resident"
local stacks = require "yprof.helpers.stacks"
local stretch = require "yprof.helpers.stretch"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

local measures = {}

-- Finding a site's caller reads its stacks, so only the first rows get one.
local MAX_BLAMED = 10

measures.FRAME_NOISE = yp.ms(0.1)
local THREAD_NOISE = yp.ms(10)
-- Sampling seldom errs by more than this many standard errors.
measures.SURE_ERRORS = 3

---@class yprof.helpers.Run one trace, with what has been worked out about it
---@field trace yprof.Trace
---@field opt table
---@field is_baseline boolean?
---@field heaps table<string, yprof.helpers.Run>? the same trace, for its other heaps
---@field view yprof.helpers.View? there once a heap figure has been asked for
---@field leaks yprof.helpers.Leaks?
---@field frames yprof.helpers.Frames? there once a frame time has been asked for

---@class yprof.helpers.Measure
---@field name string
---@field title string
---@field unit string
---@field blocks (fun(run: yprof.helpers.Run): yprof.Query?)? for a figure of the heap
---@field heap string? if that is not the run's own heap
---@field metric string? the name of the same figure for the run's own heap
---@field table yprof.helpers.StackTable? for the weight of a table with stacks
---@field percentile number? for a figure of frame time
---@field value (fun(run: yprof.helpers.Run): integer?)? for any other figure
---@field report string? the one that explains it, if it has no sites
---@field noise integer? a change below this, or below a twentieth, is within what runs vary

---@param trace yprof.Trace
---@param name string? nil for any
---@return boolean
function measures.has_heap(trace, name)
  for _, info in ipairs(trace:heaps()) do
    if info.name == (name or info.name) then
      return true
    end
  end
  return false
end

---The run in which a figure is measured.
---@param measure yprof.helpers.Measure
---@param run yprof.helpers.Run
---@return yprof.helpers.Run? # nil if it lacks the figure's heap
function measures.run_of(measure, run)
  local name = measure.heap
  if not name then
    return run
  end
  run.heaps = run.heaps or {}
  run.heaps[name] = run.heaps[name]
    or measures.has_heap(run.trace, name) and { trace = run.trace, opt = heap.named(run.opt, name) }
    or nil
  return run.heaps[name]
end

---@param run yprof.helpers.Run
---@return yprof.helpers.View
function measures.view(run)
  if run.is_baseline and not measures.has_heap(run.trace, run.opt.heap) then
    local heap_name = run.opt.heap and run.opt.heap .. " heap" or "heap"
    error(("the baseline %s has no %s"):format(run.opt.baseline, heap_name), 0)
  end
  run.view = run.view or heap.view(run.trace, run.opt)
  return run.view
end

local function at_peak(run)
  return (select(2, measures.view(run):peak()))
end

local function allocated(run)
  return measures.view(run).allocated
end

---@param run yprof.helpers.Run
---@return yprof.helpers.Leaks
function measures.leaks(run)
  run.leaks = run.leaks or suppress.leaks(measures.view(run), run.opt)
  return run.leaks
end

local function leaked(run)
  local view = measures.view(run)
  return view.collected and view.born:where { leaked = true } or measures.leaks(run).blocks
end

local function live_at_exit(run)
  return measures.view(run).collected and measures.leaks(run).blocks or nil
end

local function lost(run)
  if measures.view(run).collected then
    return leaked(run)
  end
  local found = measures.leaks(run).lost
  return found and found.blocks
end

local function peak_resident(run)
  return resident.peak(run.trace, run.opt)
end

---@param run yprof.helpers.Run
---@return yprof.helpers.Frames
local function steady_frames(run)
  run.frames = run.frames or frames.view(run.trace, run.opt)
  return run.frames
end

---@type yprof.helpers.StackTable
local CPU = { name = "cpu", stack = "stack", weight = "duration", unit = "duration", title = "" }

---@param name string
---@param title string
---@param percentile number
---@return yprof.helpers.Measure
local function frame_time(name, title, percentile)
  local noise = measures.FRAME_NOISE
  return { name = name, title = title, unit = "duration", percentile = percentile, noise = noise }
end

---@type yprof.helpers.Measure[]
measures.ALL = {
  { name = "peak", title = "peak", unit = "bytes", blocks = at_peak },
  { name = "allocations", title = "allocations", unit = "count", blocks = allocated },
  { name = "allocated", title = "allocated bytes", unit = "bytes", blocks = allocated },
  { name = "lost", title = "lost bytes", unit = "bytes", blocks = lost },
  { name = "leaked", title = "bytes not freed", unit = "bytes", blocks = leaked },
  { name = "live_at_exit", title = "bytes live at exit", unit = "bytes", blocks = live_at_exit },
  {
    name = "resident",
    title = "peak resident",
    unit = "bytes",
    value = peak_resident,
    report = "resident",
    noise = 1 << 20,
  },
  { name = "cpu", title = "CPU time", unit = "duration", table = CPU, noise = THREAD_NOISE },
  frame_time("p50", "median frame", 50),
  frame_time("p95", "95th percentile frame", 95),
  frame_time("p99", "99th percentile frame", 99),
  frame_time("slowest", "slowest frame", 100),
}

---The total weight of a table with stacks.
---@param of yprof.helpers.StackTable
---@return yprof.helpers.Measure
function measures.of_table(of)
  local noise = of.name == "waits" and THREAD_NOISE or nil
  return { name = "table_" .. of.name, title = of.title, unit = of.unit, table = of, noise = noise }
end

---The same figure of another heap.
---@param measure yprof.helpers.Measure
---@param name string
---@return yprof.helpers.Measure
function measures.of_heap(measure, name)
  local preposition = measure.name == "peak" and "of" or "in"
  return setmetatable({
    name = ("%s_%s"):format(measure.name, name),
    metric = measure.name,
    title = ("%s %s the %s heap"):format(measure.title, preposition, name),
    heap = name,
  }, { __index = measure })
end

---The rows with stacks that a figure adds up, and the column that it adds. Nothing for frame times.
---@param measure yprof.helpers.Measure
---@param run yprof.helpers.Run
---@return yprof.Query? rows
---@return string weight
function measures.rows(measure, run)
  if measure.table then
    local rows = stacks.rows(run.trace, measure.table, run.opt)
    local without_recording = measure.table.name == "cpu" and cpu.recorded(run.trace)
    return without_recording and rows:where { own = false } or rows, measure.table.weight
  end
  local own = measures.run_of(measure, run)
  return own and measure.blocks and measure.blocks(own), measure.unit
end

---Whether a trace has a figure's table, with the same weight.
---@param run yprof.helpers.Run
---@param of yprof.helpers.StackTable
---@return boolean
function measures.has_table(run, of)
  local found, same = pcall(stacks.table, run.trace, of.name, of.weight)
  return found and same.unit == of.unit and same.stack == of.stack
end

---The key of a figure's value, as `summary` and `frames` have it.
---@param measure yprof.helpers.Measure
---@return string
function measures.key(measure)
  return measure.name .. (({ bytes = "_bytes", duration = "_ns" })[measure.unit] or "")
end

---The trace and its baseline, if there is one. Both are read in the trace's heap, since their
---defaults may differ.
---@param trace yprof.Trace
---@param opt table
---@return yprof.helpers.Run new
---@return yprof.helpers.Run old
function measures.pair(trace, opt)
  local named, default = opt.heap ~= "" and opt.heap, trace:heaps()[1]
  local same_heap = heap.named(opt, named or default and default.name or nil)
  local old = opt.baseline
    and { trace = yp.open(opt.baseline):match_sites(trace), opt = same_heap, is_baseline = true }
  return { trace = trace, opt = opt }, old
end

---@param new yprof.helpers.Run
---@param old yprof.helpers.Run?
---@return integer? interval of a sampled heap that has been asked for
function measures.sample(new, old)
  return new.view and new.view.sample or old and old.view and old.view.sample
end

---Says so if any figure that was asked for is an estimate, or leaves out the warm-up.
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run?
---@param out yprof.Output
function measures.caveats(new, old, out)
  local sample = measures.sample(new, old)
  if sample then
    out:text("Heap figures are estimated, from one sample in %s allocated.", words.bytes(sample))
  end
  local chosen = stretch.of(new.trace, new.opt)
  if chosen then
    out:text("Only the stretch %s counts.", stretch.describe(chosen))
  end
  local warm_up = new.frames and frames.describe_warm_up(new.frames)
  if warm_up then
    out:text("%s", warm_up)
  end
  if new.frames then
    frames.describe_stopped(new.frames, out)
  end
  heap.values(out, { { "estimated", sample ~= nil } })
end

---@param measure yprof.helpers.Measure
---@param run yprof.helpers.Run
---@return integer? value nil if it was not measured
function measures.value(measure, run)
  if measure.value then
    return measure.value(run)
  elseif measure.blocks then
    local own = measures.run_of(measure, run)
    if not own then
      return 0 -- such as a pool that only the newer program has
    end
    local blocks = measure.blocks(own)
    return blocks and measures.view(own):total(blocks)[measure.unit]
  elseif measure.table then
    return measures.has_table(run, measure.table)
        and stacks.total(assert((measures.rows(measure, run))), measure.table)
      or nil
  end
  local timed = stretch.rows(stretch.of(run.trace, run.opt), steady_frames(run).frames)
  return timed:percentile("duration", measure.percentile)
end

---@param measure yprof.helpers.Measure
---@param run yprof.helpers.Run
---@return number
local function sampling_variance(measure, run)
  local own = measure.blocks and measures.run_of(measure, run)
  local sample = own and measures.view(own).sample
  local blocks = own and sample and measure.blocks(own)
  if not sample or not blocks then
    return 0
  end
  local groups, variance = blocks:group("weight"):rows(), 0
  for _, group in ipairs(groups) do
    variance = variance + (group.weight - 1) * (group[measure.unit] or 0) ^ 2 / group.count
  end
  -- Bytes that got no sample may still come to an interval.
  return #groups == 0 and measure.unit == "bytes" and sample ^ 2 or variance
end

---The standard error of a figure's change; 0 unless a heap was sampled.
---@param measure yprof.helpers.Measure
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run
---@return number
function measures.sampling_error(measure, new, old)
  return math.sqrt(sampling_variance(measure, new) + sampling_variance(measure, old))
end

---Whether `leaked` lacks the blocks of a process that outlived the recording.
---@param run yprof.helpers.Run
---@return boolean
function measures.lacks_leaks(run)
  local view = measures.view(run)
  return view.running and not view.collected
end

---@class yprof.helpers.Changes
---@field sites yprof.Query `delta`, `old`, `new`, `site`, and the `caller` that made the change
---@field callers yprof.Query the same for each caller of those sites that have one to blame
---@field cause table? the first site that changed as the whole did
---@field names table<"new"|"old", table<string, string[]>> each run's own names for the sites

---The sites that changed a figure with stacks, by the size of the change.
---@param measure yprof.helpers.Measure
---@param runs {new: yprof.helpers.Run, old: yprof.helpers.Run}
---@param top integer
---@param how {change: integer, only_gains: boolean?}
---@return yprof.helpers.Changes
function measures.changes(measure, runs, top, how)
  local after, weight = measures.rows(measure, runs.new)
  ---@cast after yprof.Query
  local before = measures.rows(measure, runs.old) or after:limit(0)
  local new_sites, old_sites = after:group "site", before:group "site"
  local all = new_sites:diff(old_sites, weight):except { delta = 0 }
  all = how.only_gains and all:where { delta = { min = 1 } } or all
  local sites, by_caller = all:limit(top):rows(), {}
  local column = measure.table and measure.table.stack or "stack"
  local stacks_of = {
    new = { stacks = after:group(column), sites = callers.sites_by_name(new_sites) },
    old = { stacks = before:group(column), sites = callers.sites_by_name(old_sites) },
    column = column,
  }
  local function blame(row)
    local siblings = {}
    if row.site then
      row.caller, siblings = callers.blame(stacks_of, weight, row.site)
    end
    return siblings
  end
  for index = 1, math.min(#sites, MAX_BLAMED) do
    for _, row in ipairs(blame(sites[index])) do
      row.site, by_caller[#by_caller + 1] = sites[index].site, row
    end
  end
  local cause = all:where({ delta = how.change < 0 and { max = -1 } or { min = 1 } }):at(1)
  if cause and sites[1] and sites[1].site == cause.site then
    cause = sites[1]
  elseif cause then
    blame(cause)
  end
  local columns = ("delta:U old:U new:U site:text caller:text"):gsub("U", measure.unit)
  local shown = heap.largest(by_caller, top, "size") --[[@as table]]
  for index = top + 1, #by_caller do
    shown.omitted.delta = (shown.omitted.delta or 0) + by_caller[index].delta
  end
  return {
    sites = words.table(columns, sites),
    callers = words.table(columns, shown),
    cause = cause,
    names = { new = stacks_of.new.sites, old = stacks_of.old.sites },
  }
end

---@class yprof.helpers.Part a kind of part of a frame, each of which has a median time
---@field name string
---@field table string
---@field keys string[] the columns that tell one from another; a pass's `pipeline` is often nil
---@field medians fun(rows: yprof.Query): table[] rows of the keys and `median`

local MEDIANS = { gpu = { "percentile", "gpu_time", 50 }, cpu = { "percentile", "duration", 50 } }

---On the GPU where that was measured.
---@param passes yprof.Query
---@return table[]
local function pass_medians(passes)
  local keys = { "origin", "label" } ---@type (string|table)[]
  for _, column in ipairs(passes:columns()) do
    keys[#keys + 1] = column.name == "pipeline" and column.name or nil
  end
  keys[#keys + 1] = MEDIANS
  local rows, uses = passes:group(table.unpack(keys)):rows(), {}
  local function label_of(row)
    return ("%s %s"):format(row.origin, row.label)
  end
  for _, row in ipairs(rows) do
    uses[label_of(row)] = (uses[label_of(row)] or 0) + 1
  end
  for _, row in ipairs(rows) do
    row.median, row.pipeline = row.gpu or row.cpu, uses[label_of(row)] > 1 and row.pipeline or nil
  end
  return rows
end

---@param spans yprof.Query
---@return table[]
local function span_medians(spans)
  return spans:select("name", "duration"):group("name", { median = MEDIANS.cpu }):rows()
end

---@type yprof.helpers.Part[]
measures.PARTS = {
  {
    name = "pass",
    table = "passes",
    keys = { "origin", "label", "pipeline" },
    medians = pass_medians,
  },
  { name = "span", table = "spans", keys = { "name" }, medians = span_medians },
}

---@param part yprof.helpers.Part
---@param run yprof.helpers.Run
---@return table[] rows of its keys and `median`
function measures.medians(part, run)
  local rows = run.trace:table(part.table, { process = run.opt.process })
  return part.medians(stretch.rows(stretch.of(run.trace, run.opt), rows))
end

---@param part yprof.helpers.Part
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run
---@return yprof.Query
function measures.changed_medians(part, new, old)
  local columns = table.concat(part.keys, ":text ") .. ":text median:duration"
  return words
    .table(columns, measures.medians(part, new))
    :diff(words.table(columns, measures.medians(part, old)), "median")
    :select("delta", "old", "new", table.unpack(part.keys))
end

---"+1.00 MiB (+25.0%)".
---@param old integer
---@param new integer
---@param unit string
---@return string
function measures.change(old, new, unit)
  local sign = new > old and "+" or ""
  local ratio = old ~= 0 and (" (%s%s)"):format(sign, words.share(new - old, old)) or ""
  return sign .. yp.format(new - old, unit) .. ratio
end

return measures
