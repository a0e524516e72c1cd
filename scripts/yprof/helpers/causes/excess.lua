-- Which functions, waits and spans took longer in one window than in the usual ones.
local paths = require "yprof.helpers.causes.paths"

local excess = {}

-- A function's growth is noise unless it is worth this many samples.
local NOISE_SAMPLES = 2.5

---@class yprof.helpers.Finding
---@field kind "cpu"|"wait"|"span"
---@field step yprof.helpers.Step the function or span
---@field inner yprof.helpers.Step? what most of its growth was in: a callee, or the blocking call
---@field exact boolean? whether all of it was
---@field grew integer
---@field duration integer
---@field usual integer
---@field entries yprof.helpers.Entry[]
---@field wait table? the longest of its waits
---@field other yprof.helpers.Other? the thread that a wait was for

---@class yprof.helpers.Entry the time on one path
---@field path yprof.helpers.Path
---@field time number in the window
---@field usual number
---@field count integer? of samples
---@field last integer? when a sample or a wait was last seen
---@field wait table? one of the window's waits

---A path is made only for a key that is new. `entry` has more fields for its entry.
---@alias yprof.helpers.Visit fun(key: any, path: function, time: integer, entry: table?)

---@type table<string, fun(window: yprof.helpers.Window, visit: yprof.helpers.Visit)>
local READERS = {}

function READERS.cpu(window, visit)
  for id, samples in pairs(window.samples) do
    visit(id, function()
      return paths.of_sample(samples.stack)
    end, samples.time, { count = samples.count, last = samples.last })
  end
end

function READERS.wait(window, visit)
  for _, wait in ipairs(window.waits) do
    visit(("%s %s"):format(wait.stack and wait.stack.id, wait.call), function()
      return paths.of_wait(wait)
    end, wait.to - wait.from, { wait = wait, last = wait.to })
  end
end

-- Each span has the time that those inside it leave. One around the whole window says nothing.
function READERS.span(window, visit)
  local open = {}
  for _, span in ipairs(window.spans) do
    while #open > 0 and open[#open].to <= span.from do
      open[#open] = nil
    end
    if span.name and (span.time >= window.from or span.time + span.duration <= window.to) then
      local parent, time = open[#open], span.to - span.from
      local own = { to = span.to, key = (parent and parent.key or "") .. "\0" .. span.name }
      function own.path()
        local path = parent and parent.path() or {}
        path[#path + 1] = { name = span.name }
        path.own = #path
        return path
      end
      visit(own.key, own.path, time)
      if parent then
        visit(parent.key, parent.path, -time)
      end
      open[#open + 1] = own
    end
  end
end

---@alias yprof.helpers.Profile table<any, {path: yprof.helpers.Path, time: number}>

---The mean time on each path.
---@param kind "cpu"|"wait"|"span"
---@param windows yprof.helpers.Window[]
---@return yprof.helpers.Profile
function excess.profile(kind, windows)
  local profile = {}
  for _, window in ipairs(windows) do
    READERS[kind](window, function(key, path, time)
      profile[key] = profile[key] or { path = path(), time = 0 }
      profile[key].time = profile[key].time + time / #windows
    end)
  end
  return profile
end

---@param kind "cpu"|"wait"|"span"
---@param window yprof.helpers.Window
---@param usual yprof.helpers.Profile
---@return yprof.helpers.Entry[]
function excess.entries(kind, window, usual)
  local entries, known = {}, {}
  for key, each in pairs(usual) do
    entries[#entries + 1], known[key] = { path = each.path, time = 0, usual = each.time }, each.path
  end
  READERS[kind](window, function(key, path, time, more)
    local entry = more or {}
    known[key] = known[key] or path()
    entry.path, entry.time, entry.usual = known[key], time, 0
    entries[#entries + 1] = entry
  end)
  return entries
end

---@param entries yprof.helpers.Entry[]
---@return number time
---@return number usual
---@return integer samples
local function total(entries)
  local time, usual, count = 0, 0, 0
  for _, entry in ipairs(entries) do
    time, usual, count = time + entry.time, usual + entry.usual, count + (entry.count or 0)
  end
  return time, usual, count
end

---For each name past a depth of the paths: the `duration` and `usual` time with it on the path.
---@param entries yprof.helpers.Entry[]
---@param depth integer
---@return {step: yprof.helpers.Step, duration: number, usual: number, depth: integer}[] by name
function excess.inclusive(entries, depth)
  local named, list = {}, {}
  for _, entry in ipairs(entries) do
    for at = depth + 1, #entry.path do
      local step = entry.path[at]
      local sum = named[step.name]
      if not sum then
        sum = { step = step, duration = 0, usual = 0, depth = at }
        named[step.name], list[#list + 1] = sum, sum
      end
      if sum.last ~= entry then -- recursion counts once
        sum.last = entry
        sum.duration, sum.usual = sum.duration + entry.time, sum.usual + entry.usual
      end
      sum.depth = math.max(sum.depth, at)
    end
  end
  table.sort(list, function(a, b)
    return a.step.name < b.step.name
  end)
  return list
end

---@param kind "cpu"|"wait"|"span"
---@param entries yprof.helpers.Entry[] whose paths agree up to the depth
---@param depth integer
---@return yprof.helpers.Finding
local function finding(kind, entries, depth)
  local time, usual = total(entries)
  local heaviest, inner = entries[1], nil
  for _, entry in ipairs(entries) do
    heaviest = entry.time > heaviest.time and entry or heaviest
  end
  for _, sum in ipairs(kind ~= "span" and excess.inclusive(entries, depth) or {}) do
    local most = 2 * (sum.duration - sum.usual) > time - usual
    inner = most and (not inner or sum.depth > inner.depth) and sum or inner
  end
  local step, exact = heaviest.path[depth], heaviest.path[depth].kind == "call"
  local duration, rounded = math.floor(time + 0.5), math.floor(usual + 0.5)
  return {
    kind = kind,
    step = exact and heaviest.path[depth - 1] or step,
    inner = exact and step or inner and inner.step,
    exact = exact,
    grew = duration - rounded,
    duration = duration,
    usual = rounded,
    entries = entries,
    wait = heaviest.wait,
  }
end

---Adds the deepest places that grew by enough, and returns the entries that are in none of them.
---@param entries yprof.helpers.Entry[] whose paths agree up to the depth
---@param depth integer
---@param search {kind: string, least: number, found: yprof.helpers.Finding[]}
---@return yprof.helpers.Entry[]
local function descend(entries, depth, search)
  if total(entries) < search.least then
    return entries
  end
  local children, rest = {}, {}
  for _, entry in ipairs(entries) do
    local name = depth < entry.path.own and entry.path[depth + 1].name
    if name then
      children[name] = children[name] or {}
    end
    table.insert(children[name] or rest, entry)
  end
  for _, child in pairs(children) do
    local left = descend(child, depth + 1, search)
    table.move(left, 1, #left, #rest + 1, rest)
  end
  local time, usual, samples = total(rest)
  local noise = samples > 0 and NOISE_SAMPLES * time / samples or 0
  if depth == 0 or time - usual < math.max(search.least, noise, 1) then
    return rest
  end
  table.insert(search.found, finding(search.kind, rest, depth))
  return {}
end

---@param findings yprof.helpers.Finding[] are left with the largest first
function excess.sort(findings)
  table.sort(findings, function(a, b)
    if a.grew ~= b.grew then
      return a.grew > b.grew
    end
    return a.kind .. a.step.name < b.kind .. b.step.name
  end)
end

---The innermost places that each grew by at least this much. A caller is one only by what is left
---without those, so that nothing counts twice.
---@param kind "cpu"|"wait"|"span"
---@param entries yprof.helpers.Entry[]
---@param least number
---@return yprof.helpers.Finding[] the largest first
function excess.find(kind, entries, least)
  local search = { kind = kind, least = least, found = {} }
  descend(entries, 0, search)
  excess.sort(search.found)
  local merged, by_name = {}, {}
  for _, each in ipairs(search.found) do
    local key = each.step.name .. "\0" .. (each.exact and each.inner.name or "")
    local same = by_name[key]
    if same then
      same.grew, same.duration = same.grew + each.grew, same.duration + each.duration
      same.usual = same.usual + each.usual
      if (same.inner or {}).name ~= (each.inner or {}).name then
        same.inner = nil
      end
      table.move(each.entries, 1, #each.entries, #same.entries + 1, same.entries)
    else
      by_name[key], merged[#merged + 1] = each, each
    end
  end
  excess.sort(merged)
  return merged
end

---The same for a thread's functions and waits together, which never overlap.
---@param window yprof.helpers.Window
---@param usual table<string, yprof.helpers.Profile> by kind
---@param least number
---@return yprof.helpers.Finding[]
function excess.of_thread(window, usual, least)
  local found = {}
  for _, kind in ipairs { "cpu", "wait" } do
    local more = excess.find(kind, excess.entries(kind, window, usual[kind] or {}), least)
    table.move(more, 1, #more, #found + 1, found)
  end
  excess.sort(found)
  return found
end

return excess
