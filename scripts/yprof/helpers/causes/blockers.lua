-- From a wait to what the thread that it waited for was doing.
local yp = require "yprof"
local activity = require "yprof.helpers.causes.activity"
local excess = require "yprof.helpers.causes.excess"
local frames = require "yprof.helpers.frames"
local words = require "yprof.helpers.words"

local blockers = {}

local MAX_CHAIN, MAX_CANDIDATES = 3, 8
-- A wait's row leaves out the time that its call ran, so its end is not exact.
local SLACK = yp.ms(1)
-- From a thread's last sample until the one that it wakes is running.
local WAKING = yp.ms(10)

-- The kinds of wait that only another thread ends.
local THREAD_KINDS = { "lock", "condition", "semaphore", "futex", "barrier", "join" }
local FOR_A_THREAD = {}
for _, kind in ipairs(THREAD_KINDS) do
  FOR_A_THREAD[kind] = true
end

---@class yprof.helpers.Other
---@field tid integer
---@field thread string?
---@field certain boolean whether the wait named it; otherwise only the timing points to it
---@field finding yprof.helpers.Finding? what it was doing
---@field preempted integer? if that was for much of the wait

---@class yprof.helpers.Scene
---@field view yprof.helpers.Frames
---@field frame table
---@field median integer

---The waits of a finding on the thread that most of its time went to, if half of it did.
---@param finding yprof.helpers.Finding
---@return table? wait the longest of them
local function main_wait(finding)
  local times, longest, best = {}, {}, nil
  for _, entry in ipairs(finding.entries) do
    local wait = entry.wait
    if wait and FOR_A_THREAD[wait.kind] then
      local key = wait.waker or wait
      times[key] = (times[key] or 0) + entry.time
      longest[key] = longest[key] and longest[key].time >= entry.time and longest[key] or entry
      best = (not best or times[key] > times[best]) and key or best
    end
  end
  return best and 2 * times[best] >= finding.grew and longest[best].wait or nil
end

---What took most of a window. A wait that outlasts it cannot be what the window waited for.
---@param window yprof.helpers.Window
---@param usual table<string, yprof.helpers.Profile>
---@param part number of the time that the thread was not kept from running
---@param keep fun(wait: table): boolean
---@return yprof.helpers.Finding?
local function main_activity(window, usual, part, keep)
  local ended, length = {}, window.to - window.from
  for _, wait in ipairs(window.waits) do
    if wait.time + wait.duration <= window.to + SLACK and keep(wait) then
      ended[#ended + 1] = wait
    end
  end
  window.waits = ended
  local least = math.max(part * (length - window.preempted - window.recording), length / 20)
  return excess.of_thread(window, usual, least)[1]
end

---@param scene yprof.helpers.Scene
---@param wait table
---@return yprof.helpers.Other
local function named_thread(scene, wait)
  local window = activity.window(wait.waker, scene.frame.image, wait.from, wait.to)
  activity.read(scene.view.trace, { window })
  local finding = main_activity(window, {}, 0.25, function()
    return true
  end)
  local preempted = 4 * window.preempted > wait.to - wait.from and window.preempted or nil
  return { tid = wait.waker, certain = true, finding = finding, preempted = preempted }
end

---The other threads that ran most during a wait, or came out of long waits of their own in it.
---@param scene yprof.helpers.Scene
---@param wait table
---@return integer[] tids
local function candidates(scene, wait)
  local tids, seen, length = {}, { [wait.tid] = true }, wait.to - wait.from
  local function add(rows)
    local threads = rows:where({ image = scene.frame.image, tid = {} }):group "tid"
    for row in threads:top(MAX_CANDIDATES, "duration"):each() do
      tids[#tids + 1], seen[row.tid] = not seen[row.tid] and row.tid or nil, true
    end
  end
  local cpu, waits = activity.table(scene.view.trace, "cpu"), scene.view.trace.waits
  if cpu then
    add(cpu:where { time = { min = wait.from, max = wait.to } })
  end
  -- A longer one is a thread at rest, or one whose work was asked for long before.
  local begun = { min = wait.from - 10 * length, max = wait.to }
  add(waits:where({ time = begun }):except { kind = { any = THREAD_KINDS } })
  return tids
end

---When a time of that length begins in which frames are usual again.
---@param scene yprof.helpers.Scene
---@param wait table
---@return integer
local function calm_time(scene, wait)
  local frame, length = scene.frame, wait.to - wait.from
  local later = scene.view.all.frames:where { image = frame.image, time = { min = wait.to } }
  local calm = later:where({ duration = { max = frames.SLOW * scene.median } }):select("time"):at(1)
  local lasts = calm and later:where({ time = { min = calm.time + length } }):select("time"):at(1)
  return calm and lasts and calm.time or wait.from - length
end

---Work that was over long before a wait ended is not what ended it.
---@param finding yprof.helpers.Finding
---@param wait table
---@return boolean
local function lasts_to_end(finding, wait)
  local last = wait.from
  for _, entry in ipairs(finding.entries) do
    last = math.max(last, entry.last or last)
  end
  return wait.to - last <= math.max((wait.to - wait.from) // 10, WAKING)
end

---Where a wait names no thread: the one that did something else than it does in usual frames, for
---most of the wait and to its end. Several count as one if they did the same; else none is named.
---@param scene yprof.helpers.Scene
---@param wait table
---@return yprof.helpers.Other?
local function likely_thread(scene, wait)
  local tids, windows, length = candidates(scene, wait), {}, wait.to - wait.from
  local calm = #tids > 0 and calm_time(scene, wait) or 0
  for at, tid in ipairs(tids) do
    windows[2 * at - 1] = activity.window(tid, scene.frame.image, wait.from, wait.to)
    windows[2 * at] = activity.window(tid, scene.frame.image, calm, calm + length)
  end
  activity.read(scene.view.trace, windows)
  local found
  for at, tid in ipairs(tids) do
    local usual = { windows[2 * at] }
    local profiles = { cpu = excess.profile("cpu", usual), wait = excess.profile("wait", usual) }
    local finding = main_activity(windows[2 * at - 1], profiles, 0.5, function(other)
      return not FOR_A_THREAD[other.kind] -- it may be idle, or wait for the same thing
    end)
    -- On a busy machine a thread gets more of the processor at one time than at another.
    if finding and finding.grew > 2 * finding.usual and lasts_to_end(finding, wait) then
      if found and found.finding.step.name ~= finding.step.name then
        return nil
      elseif not found or finding.grew > found.finding.grew then
        found = { tid = tid, certain = false, finding = finding }
      end
    end
  end
  return found
end

---Sets a wait's `other`, and that of the wait which the other thread was in, and so on.
---@param scene yprof.helpers.Scene
---@param finding yprof.helpers.Finding?
function blockers.follow(scene, finding)
  for _ = 1, MAX_CHAIN do
    local wait = finding and main_wait(finding)
    local other = wait and (wait.waker and named_thread or likely_thread)(scene, wait)
    if not finding or not other then
      return
    end
    local threads = scene.view.trace.threads:where { tid = other.tid, image = scene.frame.image }
    other.thread = (words.select(threads, "thread"):latest() or {}).thread
    finding.other, finding = other, other.finding
  end
end

return blockers
