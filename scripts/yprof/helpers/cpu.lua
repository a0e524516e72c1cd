-- Which functions used the CPU time in the table `cpu`.
local thread_time = require "yprof.helpers.thread_time"
local words = require "yprof.helpers.words"

local cpu = {}

-- With fewer samples, a share can be off by ten points.
cpu.FEW_SAMPLES = 100

-- Below every stack, and so no answer to any question.
cpu.STARTUP = {
  _start = true,
  __libc_start_main = true,
  __libc_start_call_main = true,
  start_thread = true,
  clone = true,
  clone3 = true,
}

local EVERY_BRANCH = 1 << 30
local LIBRARY_SOURCES =
  { "^/usr/include/", "^/usr/lib/", "^/rustc/", "^/rust/deps/", "/include/c%+%+/" }
local SYSTEM_LIBRARIES = { "^/lib.*%.so", "^/usr/lib.*%.so", "^linux%-vdso" }

---@class yprof.helpers.Cpu
---@field rows yprof.Query the program's samples
---@field samples integer those that are no estimates
---@field scope string
---@field total integer
---@field recording integer the CPU time that recording took in the program's threads
---@field stalled integer
---@field functions table[] `function`, `self` and where it is, most first
---@field unnamed integer the time in code with no symbol
---@field unsampled integer

---As the column `running` names it.
---@param name string
---@param module string?
---@return string
local function function_name(name, module)
  return module and words.offset(name) and module .. " (no symbols)" or name
end

---@param group table with a `stack` and its `running`
---@return integer index of that function's frame
local function running(group)
  for index = 1, #group.stack do
    if group.stack[index].name == group.running then
      return index
    end
  end
  return 1 -- code with no symbol
end

---@param frame yprof.Frame
---@return boolean
local function is_generated(frame)
  return not frame.module and not frame.name:find "^%["
end

---Generated code, and the runtime that works for it, are called from the script's own functions.
---@param stack yprof.Stack
---@param index integer
---@return string?
local function generated_caller_of(stack, index)
  for outer = math.max(index + 1, stack.site), #stack do
    if is_generated(stack[outer]) and stack[outer].name ~= stack[index].name then
      return stack[outer].name
    end
  end
  return nil
end

---The function to look at when this one is hot: the first with a name and, from a system library,
---the first outside those.
---@param stack yprof.Stack
---@param index integer
---@return string?
local function caller_of(stack, index)
  local own = stack[index]
  if stack.site and is_generated(stack[stack.site]) then
    return generated_caller_of(stack, index)
  end
  local in_library = words.matches(own.path, SYSTEM_LIBRARIES)
  local first
  for outer = index + 1, #stack do
    local frame = stack[outer]
    local named = frame.module and not words.offset(frame.name) and frame.name ~= own.name
    local passes_on = frame.wrapper or words.matches(frame.file, LIBRARY_SOURCES)
    if named and not passes_on and not cpu.STARTUP[frame.name] then
      first = first or frame
      if not in_library or not words.matches(frame.path, SYSTEM_LIBRARIES) then
        first = frame
        break
      end
    end
  end
  return first and first.name
end

---@param trace yprof.Trace
---@return boolean
function cpu.recorded(trace)
  return thread_time.has(trace, "cpu", { "own", "stalled", "preempted", "duration", "stack" })
end

---The program's samples, without those of recording.
---@param trace yprof.Trace
---@param opt table
---@return yprof.Query
function cpu.samples(trace, opt)
  return thread_time.rows(trace, "cpu", opt):where { own = false }
end

---@param trace yprof.Trace
---@param opt table
---@return yprof.helpers.Cpu
function cpu.view(trace, opt)
  local rows = cpu.samples(trace, opt)
  local own = thread_time.rows(trace, "cpu", opt):where { own = true }
  local view = {
    rows = rows,
    samples = rows:except({ estimated = true }):count(),
    scope = thread_time.scope(opt),
    total = rows:sum "duration" or 0,
    recording = own:sum "duration" or 0,
    stalled = own:sum "stalled" or 0,
    functions = {},
    unnamed = 0,
    unsampled = 0,
  }
  local by_name = {}
  for group in rows:group("stack"):select("stack", "running", "duration"):each() do
    local frame, name = group.stack[running(group)], group.running
    local found = by_name[name]
    if not found then
      found = { ["function"] = name, self = 0, module = frame.module, stacks = {}, lines = {} }
      by_name[name], view.functions[#view.functions + 1] = found, found
    end
    found.self = found.self + group.duration
    found.stacks[#found.stacks + 1] = group
    if frame.line then
      found.lines[frame.line] = (found.lines[frame.line] or 0) + group.duration
      if found.lines[frame.line] >= found.lines[found.line or frame.line] then
        found.file, found.line = frame.file, frame.line
      end
    end
    view.unnamed = view.unnamed + (name ~= frame.name and group.duration or 0)
    view.unsampled = view.unsampled + (name == "[unsampled]" and group.duration or 0)
  end
  table.sort(view.functions, function(a, b)
    if a.self ~= b.self then
      return a.self > b.self
    end
    return a["function"] < b["function"]
  end)
  return view
end

---Each function's time with that of what it calls. A recursive one counts once.
---@param rows yprof.Query
---@return table<string, table> by_name rows of `function`, `total` and `module`
function cpu.totals(rows)
  local tree = rows:tree("duration", { most = EVERY_BRANCH })
  local names, values, first_child, next_child, by_name = {}, {}, {}, {}, {}
  for node in tree:select("parent", "function", "module", "value"):each() do
    local index, name = #names + 1, function_name(node["function"], node.module)
    names[index], values[index] = name, node.value
    next_child[index], first_child[node.parent] = first_child[node.parent], index
    by_name[name] = by_name[name] or { ["function"] = name, total = 0, module = node.module }
  end
  local outermost, pending = {}, { first_child[0] }
  while #pending > 0 do
    local index = table.remove(pending)
    if index < 0 then
      outermost[names[-index]] = nil
    else
      pending[#pending + 1] = next_child[index]
      if not outermost[names[index]] then
        outermost[names[index]] = true
        by_name[names[index]].total = by_name[names[index]].total + values[index]
        pending[#pending + 1] = -index
      end
      pending[#pending + 1] = first_child[index]
    end
  end
  return by_name
end

---@param hot table a row of `functions`
---@return string? caller from which it had more than half of its time
local function main_caller(hot)
  local times = {}
  for _, group in ipairs(hot.stacks) do
    local caller = caller_of(group.stack, running(group))
    if caller then
      times[caller] = (times[caller] or 0) + group.duration
      if 2 * times[caller] > hot.self then
        return caller
      end
    end
  end
  return nil
end

---"1.20 s of CPU time, 45.0% of it in memcpy, mostly under parse".
---@param view yprof.helpers.Cpu
---@return string
function cpu.describe(view)
  local hot = view.functions[1]
  if not hot then
    return "No CPU time was sampled" .. view.scope
  elseif 2 * view.unsampled > view.total then
    return words.time(view.total) .. " of CPU time, mostly in threads that no sample found"
  elseif view.samples == 0 then
    return words.time(view.total) .. " of CPU time, in which no sample fell"
  end
  hot = hot["function"] == "[unsampled]" and view.functions[2] or hot
  local caller = main_caller(hot)
  return ("%s of CPU time, %s of it in %s%s"):format(
    words.time(view.total),
    words.share(hot.self, view.total),
    words.name(hot["function"]),
    caller and (", mostly under %s"):format(words.name(caller)) or ""
  )
end

return cpu
