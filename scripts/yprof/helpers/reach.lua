-- Which snapshots measured the reach of a heap's blocks, and why the others did not.
local processes = require "yprof.helpers.processes"
local words = require "yprof.helpers.words"

local reach = {}

---@class yprof.helpers.Scans
---@field measured table[] the rows of `snapshots` that measured reach, in order
---@field last table[] the last of those in each process image
---@field all_rows yprof.Query? what they found, from the table `reach`; nil if there are none
---@field rows yprof.Query? the part of that which was allocated in the view's stretch
---@field ended table[] those of `last` whose processes did not run on
---@field running table[] the others
---@field expected boolean whether snapshots scan this heap at all
---@field why string? why reach was not measured: anywhere, or else in `missed`
---@field missed table[] the processes that no snapshot has scanned
---@field early table[] those of `last` that were taken on request, before the process's end

---@param rows table[]
---@param column string
---@return {any: any[]} condition that any of these rows' values meets
function reach.any(rows, column)
  local values = {}
  for index, row in ipairs(rows) do
    values[index] = row[column]
  end
  return { any = values }
end

---What these snapshots found.
---@param trace yprof.Trace
---@param snapshots table[]
---@return yprof.Query
function reach.rows(trace, snapshots)
  return trace:table("reach"):where { snapshot = reach.any(snapshots, "index") }
end

---@param rows yprof.Query
---@return yprof.Query lost directly or indirectly
function reach.unreachable(rows)
  return rows:except { reach = "reachable" }
end

---@param snapshots table[] in order
---@return table[] last the last one of each process image
---@return table<integer, table> by_image the same
function reach.last(snapshots)
  local by_image, last = {}, {}
  for _, snapshot in ipairs(snapshots) do
    by_image[snapshot.image] = snapshot
  end
  for _, snapshot in ipairs(snapshots) do
    last[#last + 1] = by_image[snapshot.image] == snapshot and snapshot or nil
  end
  return last, by_image
end

---The like of `reach.rows` for the blocks allocated in the view's stretch. The table `reach` has no
---times, so this reads the blocks.
---@param view yprof.helpers.View
---@param last_of table<integer, table> the last snapshot of each process image
---@return yprof.Query
local function rows_in_stretch(view, last_of)
  local blocks = view.born:where { reach = { any = { "reachable", "lost", "indirect" } } }
  -- A block that was freed before its process's last snapshot has the reach of an earlier one.
  for _, gone in ipairs(blocks:where({ freed = {} }):group("image"):rows()) do
    local last = last_of[gone.image]
    blocks = blocks:except { image = gone.image, freed = { max = last and last.time } }
  end
  return blocks:group("image", "reach", "holder", "stack")
end

---@param view yprof.helpers.View
---@return table[]
local function all_snapshots(view)
  if not view.trace:has "snapshots" then
    return {}
  end
  local snapshots = view.trace:table("snapshots", { process = view.process })
  return words.select(snapshots, "index time reason no_reach image pid process"):rows()
end

---@param view yprof.helpers.View
---@param process table? a row of `processes`
---@param attempt table? its last row of `snapshots`
---@return string
local function why_not(view, process, attempt)
  local info = view.trace:info()
  if attempt and attempt.no_reach then
    return attempt.no_reach
  elseif view.sample then
    return "allocations were sampled"
  elseif not info.finished and (not process or process.ending == "running") then
    return "there is no snapshot yet; `yprof snapshot STORE` takes one while recording goes on"
  end
  return info.complete and "the store has no snapshots" or "the recording ended without a snapshot"
end

---@param view yprof.helpers.View
---@return yprof.helpers.Scans
function reach.scans(view)
  local scans = { measured = {}, last = {}, ended = {}, running = {}, missed = {}, early = {} }
  scans.expected = view.scanned or view.name == "malloc"
  if not scans.expected then
    scans.why = ("snapshots do not scan the %s heap"):format(view.name)
    return scans
  end
  local all = all_snapshots(view)
  for _, snapshot in ipairs(view.scanned and all or {}) do
    scans.measured[#scans.measured + 1] = not snapshot.no_reach and snapshot or nil
  end
  local _, attempts = reach.last(all)
  local last, by_image = reach.last(scans.measured)
  for _, process in ipairs(view.processes) do
    local snapshot = by_image[process.image]
    local alike = process.ending == "running" and scans.running or scans.ended
    alike[#alike + 1] = snapshot
    if snapshot and snapshot.reason == "request" then
      scans.early[#scans.early + 1] = snapshot
    elseif not snapshot and process.ending ~= "exec" then -- exec drops the heap on purpose
      scans.missed[#scans.missed + 1] = process
    end
  end
  if #last > 0 then
    scans.last, scans.all_rows = last, reach.rows(view.trace, last)
    scans.rows = view.stretch and rows_in_stretch(view, by_image) or scans.all_rows
  end
  if #scans.missed > 0 or #last == 0 then
    local example = scans.missed[1] or processes.main(view.processes)
    scans.why = why_not(view, example, example and attempts[example.image])
  end
  return scans
end

---"make", or "make and 3 more processes".
---@param command string?
---@param count integer
---@return string
local function name_processes(command, count)
  local more = count > 1 and " and " .. words.count(count - 1, "more process", "more processes")
  return words.command(command) .. (more or "")
end

---What keeps the figures from holding for every process's end, each as a clause.
---@param scans yprof.helpers.Scans
---@return string[]
function reach.gaps(scans)
  if not scans.rows then
    return { "not measured: " .. scans.why }
  end
  local gaps, missed, early = {}, scans.missed[1], scans.early[1]
  if missed then
    gaps[1] = ("not measured in %s: %s"):format(
      name_processes(missed.command, #scans.missed),
      scans.why
    )
  end
  if early then
    gaps[#gaps + 1] = ("last measured in %s at %s, by snapshot %d"):format(
      name_processes(early.process, #scans.early),
      words.time(early.time),
      early.index
    )
  end
  return gaps
end

return reach
