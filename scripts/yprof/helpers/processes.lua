-- How processes ended, and a heap broken down by process and by thread.
local heap = require "yprof.helpers.heap"
local stretch = require "yprof.helpers.stretch"
local words = require "yprof.helpers.words"

local processes = {}

local SIGNALS = {}
for name in
  ([[HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP
  TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS]]):gmatch "%u[%u%d]*"
do
  SIGNALS[#SIGNALS + 1] = "SIG" .. name
end

---@param process table a row of `processes`
---@return string? name of the signal that ended it
function processes.signal(process)
  if process.ending ~= "killed" then
    return nil
  end
  local number = (process.status or 128) - 128
  return SIGNALS[number] or (number > 0 and "signal " .. number or "a signal")
end

---The last image of the first process: the one whose ending is the program's.
---@param rows table[] of `processes`
---@return table?
function processes.main(rows)
  local main = rows[1]
  for _, process in ipairs(rows) do
    if main.ending == "exec" and process.pid == main.pid then
      main = process
    end
  end
  return main
end

---@param rows table[] of `processes`, which has a row for each image
---@return integer
function processes.count(rows)
  local pids, count = {}, 0
  for _, process in ipairs(rows) do
    count, pids[process.pid or 0] = count + (pids[process.pid or 0] and 0 or 1), true
  end
  return count
end

---Gives each row the last `title` that its process set.
---@param trace yprof.Trace
---@param rows table[] of `processes`
function processes.add_titles(trace, rows)
  if not trace:has "titles" then
    return
  end
  local titles = {}
  for row in trace:table("titles"):select("image", "title"):each() do
    titles[row.image] = row.title
  end
  for _, process in ipairs(rows) do
    process.title = titles[process.image]
  end
end

---Its title, or else its command, short enough for a sentence.
---@param process table a row of `processes`
---@return string
function processes.name(process)
  return words.command(process.title or process.command)
end

---@param process table a row of `processes`
---@return string
local function ending(process)
  if process.ending == "killed" then
    return "was killed by " .. processes.signal(process)
  elseif process.ending == "running" then
    return "had not ended"
  elseif process.ending == "exec" then
    return "became a program that was not recorded"
  elseif process.ending == "exited" then
    return process.status and "exited with status " .. process.status or "exited"
  end
  return "ended without calling exit"
end

---Says how the program ended, and whether others beside it ended badly.
---@param trace yprof.Trace
---@param rows table[] of `processes`
---@param out yprof.Output
function processes.endings(trace, rows, out)
  local main = processes.main(rows)
  if not main then
    return
  end
  local count, killed, running = processes.count(rows), {}, 0
  for _, process in ipairs(rows) do
    if process ~= main then
      killed[#killed + 1] = (process.ending == "killed" or process.ending == "vanished") and process
        or nil
      running = running + (process.ending == "running" and 1 or 0)
    end
  end
  local others = count > 1 and "; " .. words.count(count, "process", "processes") .. " in all" or ""
  others = others .. (running > 0 and (", %d still running"):format(running) or "")
  local ended = main.time + (main.duration or 0)
  -- On the trace's clock, like every other time, which starts with the program that yprof ran.
  local starts_clock = rows[1].image == 1 and not trace:has "attachments"
  local when = (starts_clock and "after " or "at ") .. words.time(ended)
  -- An imported process has no pid, and its file for a command.
  local subject = (main.pid and "" or "The program recorded in ") .. words.command(rows[1].command)
  out:text("%s %s %s%s.", subject, ending(main), when, others)
  if #killed > 0 then
    local more = #killed > 1 and ("; %d more died"):format(#killed - 1) or ""
    out:text("%s %s%s.", processes.name(killed[1]), ending(killed[1]), more)
  end
end

---Each key's allocations and bytes: allocated, at the peak, and leaked.
---@param view yprof.helpers.View
---@param at_peak yprof.Query
---@param key string
---@return table<any, table> by_key
---@return table[] rows
local function figures(view, at_peak, key)
  local by_key, rows = {}, {}
  local none = view.sizes and 0 or nil
  local function row_of(group)
    local row = by_key[group[key]]
    if not row then
      row = { [key] = group[key], allocations = 0, allocated = none, at_peak = none, leaked = none }
      by_key[group[key]], rows[#rows + 1] = row, row
    end
    return row
  end
  for group in view.allocated:group(key):each() do
    row_of(group).allocations, row_of(group).allocated = group.count, group.bytes
  end
  for group in at_peak:group(key):each() do
    row_of(group).at_peak = group.bytes
  end
  for group in view.born:where({ leaked = true }):group(key):each() do
    row_of(group).leaked = group.bytes
  end
  for _, row in ipairs(rows) do
    row.left_at_exit = row.leaked
  end
  return by_key, rows
end

---Gives each process its own `peak` of live bytes, and the most that it had `resident`.
---@param view yprof.helpers.View
---@param peak_bytes integer? that of the only one, if there is only one
local function add_peaks(view, peak_bytes)
  local peaks, resident = {}, {}
  if view.sizes and #view.processes == 1 then
    peaks[view.processes[1].image] = peak_bytes
  elseif view.sizes and not view.stretch and view.trace:has "process_peaks" then
    for row in view.trace:table("process_peaks"):where({ heap = view.name }):each() do
      peaks[row.image] = row.bytes
    end
  elseif view.sizes then
    for group in view:present():group("image", { peak = { "peak_bytes" } }):each() do
      peaks[group.image] = group.peak
    end
  end
  if view.trace:has "counters" and view.processes[1] and view.processes[1].pid then
    local samples =
      stretch.rows(view.stretch, view.trace:table("counters"):where { name = "resident" })
    for group in samples:group("image", { highest = { "max", "value" } }):each() do
      resident[group.image or -1] = group.highest
    end
  end
  for _, process in ipairs(view.processes) do
    process.peak = peaks[process.image] or process.allocated == 0 and 0 or nil
    process.resident = resident[process.image]
  end
end

local FIGURES = "allocations:count allocated:bytes at_peak:bytes leaked:bytes "
-- On a page, `leaked` would stand beside "no leaks": it includes what is set apart.
local PAGE_FIGURES = FIGURES:gsub("leaked", "left_at_exit")
local PEAKS = "peak:bytes resident:bytes "

processes.COLUMNS =
  "pid:id parent:id time:time duration:duration ending:text status:id command:text title:text"

---@param leaks yprof.helpers.Leaks
---@return table<integer, integer> bytes for each image that a snapshot has scanned
local function lost_by_image(leaks)
  local lost = {}
  for _, snapshot in ipairs(leaks.scans.last) do
    lost[snapshot.image] = 0
  end
  for _, group in ipairs(leaks.lost and leaks.lost.blocks:group("image"):rows() or {}) do
    lost[group.image] = group.bytes
  end
  return lost
end

---@param view yprof.helpers.View
---@param all yprof.Query every process
---@param any_lost boolean
---@param top integer
---@param out yprof.Output
local function show_busiest(view, all, any_lost, top, out)
  local busiest = heap.largest(all:rows(), top, view.sizes and "allocated" or "allocations")
  for _, process in ipairs(busiest) do
    process.command = processes.name(process)
  end
  local function show(key, columns, how)
    out:table(key, words.table(columns .. "pid:id command:text", busiest), how)
  end
  local peaks = PEAKS .. (any_lost and "lost:bytes " or "")
  local columns = "allocations:count allocated:bytes " .. peaks
  show("process_peaks", columns, { title = "Busiest processes" })
  show("busiest_processes", FIGURES, { title = "Blocks of those processes", detail = true })
end

---Every process for programs; for people the busiest processes and threads, if there are several.
---A page shows every process, in a table that sorts.
---@param view yprof.helpers.View
---@param at_peak yprof.Query
---@param leaks yprof.helpers.Leaks
---@param top integer
---@param out yprof.Output
function processes.breakdown(view, at_peak, leaks, top, out)
  local by_image, busy = figures(view, at_peak, "image")
  local none = view.sizes and 0 or nil
  local idle = { allocations = 0, allocated = none, at_peak = none, leaked = none }
  idle.left_at_exit = none
  local columns = out.interactive and PAGE_FIGURES or FIGURES
  local lost = lost_by_image(leaks)
  for _, process in ipairs(view.processes) do
    for name, value in pairs(by_image[process.image] or idle) do
      process[name] = value
    end
    process.lost = lost[process.image]
  end
  add_peaks(view, busy[1] and busy[1].at_peak)
  local all = words.table(columns .. PEAKS .. "lost:bytes " .. processes.COLUMNS, view.processes)
  out:table("processes", all, { title = "Processes", detail = true })
  if #busy > 1 and not out.interactive then
    show_busiest(view, all, (all:max "lost" or 0) > 0, top, out)
  end
  local _, threads = figures(view, at_peak, "thread")
  if out.interactive and #threads < 2 then
    return
  end
  threads = heap.largest(threads, top, view.sizes and "allocated" or "allocations")
  local rows = words.table(columns .. "thread:text", threads)
  local how = { title = "Busiest threads", detail = #threads < 2 }
  if out.interactive then
    out:table("threads", rows, how)
  else
    out:table("busiest_threads", rows:select("allocations", "allocated", "at_peak", "thread"), how)
    out:table("threads", rows, { title = "Blocks of those threads", detail = true })
  end
end

return processes
