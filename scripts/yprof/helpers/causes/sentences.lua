-- An explanation in words.
local frames = require "yprof.helpers.frames"
local words = require "yprof.helpers.words"

local sentences = {}

-- Smaller parts of the excess are left to the tables.
local WORTH_SAYING = 0.05
-- From here on it is the blocks that take the time, not their bytes.
local MANY_BLOCKS = 1000

---@param step yprof.helpers.Step
---@return string
local function name(step)
  return (({ unnamed = "unnamed code in ", module = "code in " })[step.kind] or "")
    .. words.name(step.name)
end

---@param clauses string[]
---@return string
local function listed(clauses)
  local last = #clauses > 1 and " and " or ""
  return table.concat(clauses, ", ", 1, #clauses - 1) .. last .. clauses[#clauses]
end

---Whether a thread ran for most of a driver's call, as it does when it compiles a shader.
---@param finding yprof.helpers.Finding
---@return boolean
local function is_work(finding)
  local work = 0
  for _, entry in ipairs(finding.entries) do
    local wait = entry.wait
    if wait and (wait.kind == "compile" or 2 * (wait.cpu_time or 0) > wait.duration) then
      work = work + entry.time
    end
  end
  return 2 * work > finding.duration
end

---@param finding yprof.helpers.Finding
---@return string
local function describe(finding)
  local time, inner = words.time(finding.grew), finding.inner
  if finding.kind == "span" then
    return ('the span "%s" grew by %s'):format(finding.step.name, time)
  end
  local verb = finding.kind == "cpu" and "ran" or is_work(finding) and "spent" or "waited"
  local new = 10 * finding.usual <= finding.grew
  local text = ("%s %s %s%s"):format(
    name(finding.step),
    verb,
    not new and time .. (verb == "spent" and " more" or " longer")
      or verb == "ran" and "for " .. time
      or time,
    inner and (finding.exact and " in " or ", mostly in ") .. name(inner) or ""
  )
  local other = finding.other
  if not other then
    return text
  end
  local thread = "thread " .. other.tid -- which is also the name of one that has none
  if other.thread and other.thread ~= thread then
    thread = ('the thread "%s"'):format(other.thread)
  end
  if not other.certain then
    return ("%s, while on %s %s"):format(text, thread, describe(assert(other.finding)))
  end
  local there = other.finding and ", where " .. describe(other.finding) or ""
  local preempted = other.preempted and (" (preempted for %s)"):format(words.time(other.preempted))
  return ("%s for %s%s%s"):format(text, thread, preempted or "", there)
end

---@param pass table
---@param frame table
---@return string
local function describe_pass(pass, frame)
  if pass.several then
    local passes = words.count(pass.several, "", pass.others and "other passes" or "passes")
    return ("%s on the GPU grew by %s together"):format(passes, words.time(pass.delayed))
  end
  return ('the pass "%s"%s%s grew by %s'):format(
    pass.label or "",
    pass.pipeline and " (" .. pass.pipeline .. ")" or "",
    pass.submitted_in ~= frame.index and " of frame " .. pass.submitted_in or "",
    words.time(pass.grew)
  )
end

---@param found yprof.helpers.Explanation
---@return string?
local function describe_allocation(found)
  local site = found.blamed.site
  if not site then
    return nil
  end
  local blocks = words.count(site.count, "block")
  local amount = not site.bytes and blocks
    or words.bytes(site.bytes) .. (site.count >= MANY_BLOCKS and " in " .. blocks or "")
  return "allocated " .. (found.estimated and "about " or "") .. amount
end

---What the GPU did, then what the thread did, then where in the frame, then what it allocated.
---@param found yprof.helpers.Explanation
---@return string?
function sentences.cause(found)
  local clauses, blamed, allocated = {}, found.blamed, describe_allocation(found)
  for _, pass in ipairs(blamed.gpu) do
    clauses[#clauses + 1] = describe_pass(pass, found.frame)
  end
  for _, finding in ipairs(blamed.thread) do
    local text = describe(finding)
    if allocated and finding.step.name == blamed.site.site and not finding.other then
      text, allocated = text .. (finding.inner and ", and " or " and ") .. allocated, nil
    end
    clauses[#clauses + 1] = text
  end
  for _, span in ipairs(blamed.spans) do
    clauses[#clauses + 1] = describe(span)
  end
  for _, pass in ipairs(blamed.marked) do
    clauses[#clauses + 1] = describe_pass(pass, found.frame)
  end
  local text = table.concat(clauses, "; ")
  if allocated then
    local site = words.name(blamed.site.site)
    return ("%s%s %s during it"):format(#clauses > 0 and text .. " and " or "", site, allocated)
  end
  return #clauses > 0 and text or nil
end

---"Frame 42 took 80 ms: ...", and what else made up its excess.
---@param view yprof.helpers.Frames
---@param found yprof.helpers.Explanation
---@return string
function sentences.frame(view, found)
  local frame = found.frame
  local opening = ("%s %s %s"):format(
    frames.name(view, frame):gsub("^f", "F"),
    frame.unfinished and "never ended, and lasted" or "took",
    words.time(frame.duration)
  )
  if found.is_usual then
    return ("%s, %s the median of %s."):format(
      opening,
      frame.duration < found.median * 0.9 and "less than" or "about",
      words.time(found.median)
    )
  end
  local parts = {}
  for _, part in ipairs {
    { found.preempted, "was preemption" },
    { found.recording, "was the cost of recording" },
    { (found.cause or found.unexplained < found.excess) and found.unexplained, "is unexplained" },
  } do
    if (part[1] or 0) > found.excess * WORTH_SAYING then
      parts[#parts + 1] = words.time(part[1]) .. " " .. part[2]
    end
  end
  local none = 2 * found.unexplained > found.excess and "; no cause was found" or ""
  if none ~= "" and 2 * (found.absent or 0) > found.excess then
    none = ("%s, but its thread was not running for %s"):format(none, words.time(found.absent))
  end
  return ("%s%s.%s"):format(
    opening,
    found.cause and ": " .. found.cause or none,
    #parts > 0 and (" Of its extra %s, %s."):format(words.time(found.excess), listed(parts)) or ""
  )
end

return sentences
