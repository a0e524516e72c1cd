-- The ways in which a run proves nothing, so that a gate would pass by accident.
local heap = require "yprof.helpers.heap"
local measures = require "yprof.helpers.measures"
local processes = require "yprof.helpers.processes"
local reach = require "yprof.helpers.reach"
local words = require "yprof.helpers.words"

local proof = {}

---@alias yprof.helpers.Fail fun(metric: string, format: string, ...)

local DUMPS_CORE = {}
for name in ("QUIT ILL TRAP ABRT BUS FPE SEGV XCPU XFSZ SYS"):gmatch "%u+" do
  DUMPS_CORE["SIG" .. name] = true
end

-- What a shell gives when it cannot run a command.
local NOT_RUN = { [126] = true, [127] = true }

-- Sampling misses this many intervals less than once in 20,000 runs.
local SURE_SAMPLES = 10
-- A limit on allocations must also hold against blocks this small.
local SMALL_BLOCK = 8

---A crash counts in any process, since a script or a pipe may hide it. Programs send SIGKILL to
---their own children, so that counts only if the status is passed on. A process that vanished did
---not call exit, so it may have crashed.
---@param rows table[] of `processes`
---@param name string of the trace
---@return string? how the program failed to do its work
local function run_failure(rows, name)
  local main = processes.main(rows) or {}
  for _, process in ipairs(rows) do
    local signal, passed_on = processes.signal(process), process.status == main.status
    if DUMPS_CORE[signal] or signal == "SIGKILL" and passed_on then
      local subject = passed_on and "the program" or words.command(process.command)
      return ("%s in %s was killed by %s"):format(subject, name, signal)
    elseif process.ending == "vanished" then
      local subject = words.command(process.command)
      return ("%s in %s ended without calling exit, as in a crash"):format(subject, name)
    end
  end
  return NOT_RUN[main.status]
      and ("the program in %s could not run a command (status %d)"):format(name, main.status)
    or nil
end

---A figure from half a run proves nothing, however small it is.
---@param run yprof.helpers.Run
---@param name string
---@param fail yprof.helpers.Fail
local function check_whole(run, name, fail)
  local info = run.trace:info()
  if not info.complete then
    fail("complete", "%s is incomplete: %s", name, table.concat(info.reasons, "; "))
  end
  local failure = run_failure(heap.processes(run.trace, run.opt.process), name)
  if failure and not run.opt.crashes then
    fail("crashes", "%s; set crashes=true to accept that", failure)
  end
end

---Sampling may miss a small figure altogether.
---@param measure yprof.helpers.Measure
---@param run yprof.helpers.Run
---@return integer? # the lowest limit that it can prove; nil if the figure is exact
function proof.lowest_limit(measure, run)
  local own = measure.blocks and measure.name ~= "lost" and measures.run_of(measure, run)
  local view = own and measures.view(own)
  if not view or not view.sample or view.collected and measure.name == "leaked" then
    return nil
  end
  return SURE_SAMPLES * view.sample // (measure.unit == "count" and SMALL_BLOCK or 1)
end

---A total that lacks some process could pass by accident.
---@param run yprof.helpers.Run
---@param fail yprof.helpers.Fail
local function check_lost_is_whole(run, fail)
  local gaps = measures.view(run).collected and {} or reach.gaps(measures.leaks(run).scans)
  for _, gap in ipairs(gaps) do
    local advice = gap:find "^last" and "; what was lost later is not known" or ""
    fail("lost", "lost bytes%s: %s%s", run.is_baseline and " of the baseline" or "", gap, advice)
  end
end

---Calls `fail` for each reason why these runs cannot prove the limits in their options.
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run?
---@param fail yprof.helpers.Fail
function proof.check(new, old, fail)
  local opt = new.opt
  check_whole(new, "the trace", fail)
  if old then
    check_whole(old, "the baseline", fail)
  end
  local reason = "not known, since a process was still running when recording stopped"
  if (opt.leaked or opt.leaked_growth) and measures.lacks_leaks(new) then
    fail("leaked", "bytes not freed: %s", reason)
  end
  if old and opt.leaked_growth and measures.lacks_leaks(old) then
    fail("leaked_growth", "bytes not freed in the baseline: %s", reason)
  end
  if opt.lost or opt.lost_growth then
    check_lost_is_whole(new, fail)
  end
  if old and opt.lost_growth then
    check_lost_is_whole(old, fail)
  end
  -- A pool can go with its code, but no program gives up mmap: this recording left it out.
  local every_heap = opt.peak_growth and (opt.heap or "") == ""
  if
    old
    and every_heap
    and measures.has_heap(old.trace, "mmap")
    and not measures.has_heap(new.trace, "mmap")
  then
    fail("peak_growth", "peak of the mmap heap: recorded only in the baseline")
  end
end

---Says what fails no gate, but may be why one passed.
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run?
---@param out yprof.Output
function proof.remark(new, old, out)
  local rows = heap.processes(new.trace, new.opt.process)
  local main = processes.main(rows)
  if main and (main.ending == "exec" or (main.status or 0) ~= 0) then
    processes.endings(new.trace, rows, out)
  end
  if new.view and new.trace:has "attachments" then
    out:text "Blocks from before yprof attached are not seen."
  end
  local info = new.trace:info()
  if old and info.started ~= 0 and old.trace:info().started == info.started then
    out:text "The baseline is this same recording."
  end
end

return proof
