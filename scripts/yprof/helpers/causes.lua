-- Why frames took longer than usual. The account is that of the frame's own thread: what it ran,
-- what it waited for, and what kept it from running. Other threads count only through its waits.
local activity = require "yprof.helpers.causes.activity"
local allocations = require "yprof.helpers.causes.allocations"
local blockers = require "yprof.helpers.causes.blockers"
local delays = require "yprof.helpers.causes.delays"
local excess = require "yprof.helpers.causes.excess"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local sentences = require "yprof.helpers.causes.sentences"
local usual = require "yprof.helpers.causes.usual"
local words = require "yprof.helpers.words"

local causes = {}

-- A cause accounts for at least this part of the excess that is the program's own.
local SIGNIFICANT = 0.2
-- A frame within this part of the median has nothing to explain.
local NEAR_MEDIAN = 0.1
-- Less time than this off the processor may be only a gap between samples.
local SAMPLE_GAP = 20000000
-- Finding the slowest of more frames than this, and their passes, would hold the overview up.
local MAX_OVERVIEW_FRAMES = 500000

-- Kinds of wait. A thread may also be waiting for the GPU when it sleeps, polls or awaits a signal.
local FOR_THE_GPU = { gpu = true, present = true }
local NOT_FOR_THE_GPU = { lock = true, io = true, compile = true }

---@class yprof.helpers.Explanation
---@field frame table its row of `frames`
---@field median integer
---@field excess integer
---@field is_usual boolean
---@field cause string?
---@field blamed yprof.helpers.Blamed what the cause names
---@field preempted integer? more than usual; nil if CPU time was not recorded
---@field recording integer?
---@field ran integer? the same of its thread's CPU time
---@field absent integer? for how long its thread was neither seen to run nor to wait
---@field stopped integer? for how long snapshots held its process, if that is most of the excess
---@field unexplained integer
---@field bound "GPU"|"CPU"|"waiting"|nil
---@field window yprof.helpers.Window? nil if the frame has no thread
---@field passes table[]
---@field spans table[] `name`, `grew`, `duration` and `usual` of each on the frame's thread
---@field sites yprof.helpers.FrameSites?
---@field estimated boolean? whether those are from a sampled heap

---@class yprof.helpers.Blamed
---@field thread yprof.helpers.Finding[] functions and waits
---@field spans yprof.helpers.Finding[]
---@field gpu table[] passes
---@field marked table[] passes that grew on the CPU
---@field site yprof.helpers.FrameSite?

---@class yprof.helpers.Baseline: yprof.helpers.Usual
---@field windows yprof.helpers.Window[]
---@field compared yprof.helpers.Window[] those of the frames to explain
---@field profiles table<string, yprof.helpers.Profile>
---@field sites yprof.helpers.UsualSites?

---@param frame table
---@return yprof.helpers.Window?
local function window_of(frame)
  return frame.tid
    and frame.time
    and activity.window(frame.tid, frame.image, frame.time, frame.time + frames.extent(frame))
end

---@param view yprof.helpers.Frames
---@param image integer?
---@param memory yprof.helpers.View?
---@return yprof.helpers.Baseline
local function baseline(view, image, memory)
  local found = usual.of(view, image) --[[@as yprof.helpers.Baseline]]
  found.windows, found.compared, found.profiles = {}, {}, {}
  for _, frame in ipairs(found.frames) do
    found.windows[#found.windows + 1] = window_of(frame)
  end
  found.sites = memory and allocations.usual(memory, found.frames)
  return found
end

---@param list table[]
---@param column string
---@return integer
local function sum(list, column)
  local total = 0
  for _, row in ipairs(list) do
    total = total + row[column]
  end
  return total
end

---@param found yprof.helpers.Explanation
---@param base yprof.helpers.Baseline
---@param column "preempted"|"recording"|"ran"
---@return integer
local function beyond_usual(found, base, column)
  local mean = sum(base.windows, column) // math.max(#base.windows, 1)
  return math.min(math.max(found.window[column] - mean, 0), found.excess)
end

---A store of release 0.1.0 keeps its answers, in which "CPU" is any frame that is not "GPU".
---@param trace yprof.Trace
---@return boolean
local function has_two_bounds(trace)
  return trace:info().format < 3
end

---@param found yprof.helpers.Explanation
---@param delay yprof.helpers.Delay
---@param view yprof.helpers.Frames
---@return "GPU"|"CPU"|"waiting"|nil
local function bound(found, delay, view)
  local by_gpu, window = delays.is_gpu_bound(view, found.frame, delay), found.window
  if by_gpu and delay.upper_bound then
    local waited = 0
    for _, wait in ipairs(window and window.waits or {}) do
      waited = waited + (FOR_THE_GPU[wait.kind] and wait.to - wait.from or 0)
    end
    by_gpu = 2 * waited > frames.extent(found.frame)
  end
  if by_gpu then
    return "GPU"
  elseif window and 2 * (window.blocked + (found.absent or 0)) > window.to - window.from then
    return "waiting"
  end
  -- With neither samples nor waits, a thread that ran cannot be told from one that was blocked.
  local is_seen = window and (found.preempted or activity.has_waits(view.trace))
  return (is_seen or by_gpu == false and has_two_bounds(view.trace)) and "CPU" or nil
end

---Each span's time, with those inside it.
---@param entries yprof.helpers.Entry[]
---@return table[]
local function span_rows(entries)
  local rows = {}
  for _, span in ipairs(excess.inclusive(entries, 0)) do
    local row = { name = span.step.name, duration = span.duration, usual = span.usual }
    row.grew = row.duration - row.usual
    rows[#rows + 1] = row.duration > 0 and row or nil
  end
  return rows
end

---Where little of the excess is the program's own, a cause must still be this large.
---@param found yprof.helpers.Explanation
---@param divisor integer of the excess
---@return number
local function noticeable(found, divisor)
  return math.min(found.excess / divisor, found.median / 2)
end

---A site is a cause if its blocks can have cost enough and the thread was not seen to spend that
---time elsewhere. Less will do if it was at work for most of the excess, or is in a named cause.
---@param found yprof.helpers.Explanation
---@param memory yprof.helpers.View
---@param own number the excess that is the program's
---@return integer time for how long it was seen at work
local function blame_site(found, memory, own)
  local threads, named = {}, {}
  for _, first in ipairs(found.blamed.thread) do
    local finding = first --[[@as yprof.helpers.Finding?]]
    while finding do
      for _, each in ipairs(excess.inclusive(finding.entries, 0)) do
        named[each.step.name] = each.duration > 0
      end
      threads[finding.other and finding.other.tid or ""] = true
      finding = finding.other and finding.other.finding
    end
  end
  local site, cost, time = allocations.costliest(memory, found.frame, assert(found.sites), threads)
  local left = own - sum(found.blamed.thread, "grew") - sum(found.blamed.gpu, "delayed")
  if found.ran then
    -- Memory costs CPU time, if only in page faults. A large block that is not touched costs none.
    local running = found.ran + found.recording
    for _, finding in ipairs(found.blamed.thread) do
      running = running - (finding.kind == "cpu" and finding.grew or 0)
    end
    left = math.min(left, running)
  end
  local seen = named[site and site.site]
  local costly = cost >= math.max(own / 10, noticeable(found, 10))
    and (seen or left >= own * SIGNIFICANT)
  if site and (costly or cost >= noticeable(found, 100) and (seen or time >= found.excess / 2)) then
    found.blamed.site = site
    return time
  end
  return 0
end

---How much of the findings' growth was surely a wait for the GPU, and how much surely was not.
---@param findings yprof.helpers.Finding[]
---@return integer for_gpu
---@return integer elsewhere
local function split_by_gpu(findings)
  local for_gpu, elsewhere = 0, 0
  for _, finding in ipairs(findings) do
    local last = finding
    while last.other and last.other.finding do
      last = last.other.finding --[[@as yprof.helpers.Finding]]
    end
    local kind = last.wait and last.wait.kind
    for_gpu = for_gpu + (FOR_THE_GPU[kind] and finding.grew or 0)
    elsewhere = elsewhere + ((not kind or NOT_FOR_THE_GPU[kind]) and finding.grew or 0)
  end
  return for_gpu, elsewhere
end

---@param found yprof.helpers.Explanation
---@param base yprof.helpers.Baseline
---@param view yprof.helpers.Frames
---@param spans yprof.helpers.Entry[]
---@param memory yprof.helpers.View?
local function blame(found, base, view, spans, memory)
  local blamed, outside = found.blamed, (found.preempted or 0) + (found.recording or 0)
  local own = math.max(found.excess - outside, 0)
  local least = math.max(own * SIGNIFICANT, noticeable(found, 10))
  blamed.thread = found.window and excess.of_thread(found.window, base.profiles, least) or {}
  for _, finding in ipairs(blamed.thread) do
    blockers.follow({ view = view, frame = found.frame, median = found.median }, finding)
  end
  local for_gpu, elsewhere = split_by_gpu(blamed.thread)

  -- A span or a pass on the CPU also grows while its thread is preempted.
  local enclosing = #blamed.thread > 0 and found.excess * SIGNIFICANT or least + outside
  blamed.spans = excess.find("span", spans, enclosing)
  blamed.marked = delays.blame(found.passes, false, function(pass)
    return pass.delayed >= enclosing
  end)
  blamed.gpu = delays.blame(found.passes, true, function(pass)
    local room = pass.origin == delays.UPPER_BOUND and for_gpu or own - elsewhere
    return math.min(pass.delayed, room) >= least
  end)
  local allocating = memory and blame_site(found, memory, own) or 0

  -- These overlap, so the best of them counts.
  local explained = math.max(
    outside + sum(blamed.thread, "grew"),
    outside + elsewhere + sum(blamed.gpu, "delayed"),
    sum(blamed.spans, "grew"),
    sum(blamed.marked, "delayed"),
    allocating
  )
  found.unexplained = math.max(found.excess - explained, 0)
  found.cause = sentences.cause(found)
end

---@param view yprof.helpers.Frames
---@param chosen table[] rows of `frames`
---@param memory yprof.helpers.View? the heap whose allocations count
---@return yprof.helpers.Explanation[] one for each
function causes.explain(view, chosen, memory)
  local bases, windows, all = {}, {}, {}
  for rank, frame in ipairs(chosen) do
    local image = frame.image or ""
    if not bases[image] then
      bases[image] = baseline(view, frame.image, memory)
      table.move(bases[image].windows, 1, #bases[image].windows, #windows + 1, windows)
    end
    all[rank] = { frame = frame, median = bases[image].median, window = window_of(frame) }
    windows[#windows + 1] = all[rank].window
    bases[image].compared[#bases[image].compared + 1] = all[rank].window
  end
  activity.read(view.trace, windows)
  for _, base in pairs(bases) do
    activity.unify_span_names(base.windows, base.compared)
    for _, kind in ipairs { "cpu", "wait", "span" } do
      base.profiles[kind] = excess.profile(kind, base.windows)
    end
  end

  local delayed = delays.find(view, chosen, bases)
  for rank, found in ipairs(all) do
    local frame, window, base = found.frame, found.window, bases[found.frame.image or ""]
    found.excess = math.max(frame.duration - found.median, 0)
    found.is_usual = found.excess <= found.median * NEAR_MEDIAN
    found.unexplained, found.passes = found.excess, delayed[rank].passes
    found.blamed = { thread = {}, spans = {}, gpu = {}, marked = {} }
    if window and activity.table(view.trace, "cpu") then
      found.preempted = beyond_usual(found, base, "preempted")
      found.recording = beyond_usual(found, base, "recording")
      found.ran = beyond_usual(found, base, "ran")
      local absent = window.to - window.from - window.ran - window.waited
      absent = absent - window.preempted - window.recording
      found.absent = absent > SAMPLE_GAP and absent or nil
    end
    if memory then
      found.sites = allocations.of_frame(memory, frame, base.sites)
      found.estimated = memory.sample ~= nil
    end
    local spans = window and excess.entries("span", window, base.profiles.span) or {}
    found.spans, found.bound = span_rows(spans), bound(found, delayed[rank], view)
    local stopped = found.is_usual and 0 or frames.time_in_snapshots(view.trace, frame)
    if 2 * stopped > found.excess then
      found.stopped, found.unexplained = stopped, math.max(found.excess - stopped, 0)
      found.cause = ("yprof stopped the process for %s to take a snapshot"):format(
        words.time(stopped)
      )
    elseif not found.is_usual then
      blame(found, base, view, spans, memory)
    end
  end
  return all
end

---@param view yprof.helpers.Frames
---@param opt table with the values of heap.options
---@return yprof.helpers.View?
function causes.memory(view, opt)
  return (opt.heap or #view.trace:heaps() > 0) and heap.view(view.trace, heap.whole_run(opt))
    or nil
end

---What the trace lacks to find more, if one of these frames needs it.
---@param view yprof.helpers.Frames
---@param explained yprof.helpers.Explanation[]
---@return string?
function causes.hint(view, explained)
  local cpu, waits = activity.table(view.trace, "cpu"), activity.has_waits(view.trace)
  local needed = false
  for _, found in ipairs(explained) do
    local named = #found.blamed.thread > 0 or found.bound == "GPU" or found.stopped ~= nil
    needed = needed or found.window ~= nil and not found.is_usual and not named
  end
  if not needed or cpu and waits then
    return nil
  end
  return ("The trace has no %s%s. To see %s, record with --frames."):format(
    cpu and "waits" or waits and "CPU samples" or "CPU samples and no waits",
    has_two_bounds(view.trace) and ', so a frame that is bound by the "CPU" may have waited' or "",
    cpu and "what a frame waited for"
      or waits and "which function ran longer"
      or "which function ran or waited longer"
  )
end

---The overview's lines: frame times, and why the slowest frames were slow.
---@param trace yprof.Trace one with frames that have durations
---@param opt table with the values of heap.options
---@param out yprof.Output
---@param extra yprof.Output for what a crowded screen can do without
function causes.summarise(trace, opt, out, extra)
  local view = frames.view(trace, opt)
  local times = view.times
  out:text(
    "%s: median %s, 99th percentile %s, slowest %s.",
    words.count(view.count, "frame"),
    words.time(times.p50),
    words.time(times.p99),
    words.time(times.max)
  )
  if out.interactive then
    return -- the page includes slowest-frames
  end
  frames.describe_stopped(view, extra)
  if times.count > MAX_OVERVIEW_FRAMES then
    out:text "For why the slowest were slow, see yprof report slowest-frames."
    return
  end
  local slow = view.frames:where { duration = { min = frames.SLOW * times.p50 + 1 } }
  local chosen, count = frames.longest(words.select(slow, frames.COLUMNS), opt.top)
  local shown = #chosen
  chosen[shown + 1] = frames.slowest_warm_up(view)
  local explained = causes.explain(view, chosen, #chosen > 0 and causes.memory(view, opt) or nil)
  for rank = 1, shown do
    local to = rank == 1 and out or extra
    to:text("%s", sentences.frame(view, explained[rank]))
  end
  if explained[shown + 1] then
    local text = "Warm-up, %s, is set apart. %s"
    local slowest = sentences.frame(view, explained[shown + 1])
    extra:text(text, words.count(#view.warm_up, "frame"), slowest)
  end
  local hint = causes.hint(view, explained)
  if hint then
    extra:text("%s", hint)
  elseif shown > 0 then
    local text = "For more on the %s, see yprof report slowest-frames."
    out:text(text, count == 1 and "slow frame" or words.count(count, "slow frame"))
  end
end

return causes
