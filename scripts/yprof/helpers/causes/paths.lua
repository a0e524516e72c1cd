-- A stack as a path of names, outermost first, that adds up with others.
local words = require "yprof.helpers.words"

local paths = {}

---@class yprof.helpers.Path
---@field [integer] yprof.helpers.Step
---@field own integer how many steps lead to the last one that can be named as a cause
---@field foreign boolean? whether that one is no function of the program's

---@class yprof.helpers.Step
---@field name string a function, a span, a blocking call or a module
---@field kind "unnamed"|"module"|"call"|nil an unnamed step has its module's name
---@field module string?
---@field file string?
---@field line integer?

local RUNTIME_MODULES = {
  "^libc[.-]",
  "^libm[.-]",
  "^ld[.-]",
  "^libstdc%+%+",
  "^libc%+%+",
  "^libgcc_s",
  "vdso",
  "^%[wait%]",
}
local RUNTIME_NAMES =
  { "^%[", "^_start$", "^__g[nt]", "^<?std::", "^<?core::", "^<?alloc::", "^yprof_" }
local SYSTEM_LIBRARIES = { "^/usr/lib.*%.so", "^/lib.*%.so" }

---The language's own library, whose callers are the ones to know about.
---@param frame yprof.Frame
---@return boolean
local function is_runtime(frame)
  local named = frame.name ~= "[jit]" and words.matches(frame.name, RUNTIME_NAMES)
  return named or frame.wrapper or words.matches(frame.module, RUNTIME_MODULES)
end

---Outermost first, without yprof's hooks, and without `_start`, which a stripped program does not
---name.
---@param stack yprof.Stack?
---@return yprof.Frame[]
local function frames_of(stack)
  local frames = {}
  for at = stack and #stack or 0, 1, -1 do
    local frame = assert(stack)[at]
    if frame.name:find "^__libc_start_main" then
      frames = {}
    elseif not words.matches(frame.module, { "^libyprof" }) then
      frames[#frames + 1] = frame
    end
  end
  return frames
end

---Unnamed code is one step for each module, and the runtime only the call that entered it. A cause
---is the program's own function if the stack has one, and otherwise a library's.
---@param stack yprof.Stack?
---@return yprof.helpers.Path
function paths.of(stack)
  local path, own, outside, in_runtime = {}, nil, nil, false
  for _, frame in ipairs(frames_of(stack)) do
    local runtime, unnamed = is_runtime(frame), words.offset(frame.name) ~= nil
    local step = { name = unnamed and frame.module or frame.name, module = frame.module }
    step.kind = unnamed and "unnamed" or nil
    local repeated = runtime and in_runtime or unnamed and step.name == (path[#path] or {}).name
    -- What starts a thread is the same for all, and may be cut off.
    if not repeated and (outside or not runtime) then
      step.file, step.line = frame.file, frame.line
      path[#path + 1] = step
    end
    if not runtime then
      outside = #path
      own = not unnamed and not words.matches(frame.path, SYSTEM_LIBRARIES) and #path or own
    end
    in_runtime = runtime
  end
  path.own, path.foreign = own or outside or 0, not own
  return path
end

---The path of a CPU sample. Without a function of the program's to add up under, the many ways
---into a library add up by the module that ran.
---@param stack yprof.Stack
---@return yprof.helpers.Path
function paths.of_sample(stack)
  local path = paths.of(stack)
  local last = path[path.own]
  if not path.foreign or not last or not last.module then
    return path
  end
  local flat = { path[1], { name = last.module, kind = "module" }, own = 2 }
  for _, step in ipairs(path) do
    flat[#flat + 1] = not step.kind and step ~= path[1] and step or nil
  end
  return flat
end

---The path of a wait, which ends in its call.
---@param wait table a row of `waits`
---@return yprof.helpers.Path
function paths.of_wait(wait)
  local path = paths.of(wait.stack)
  path = table.move(path, 1, path.own, 1, { { name = "the thread" } })
  path[#path + 1] = wait.call and { name = wait.call, kind = "call" } or nil
  path.own = #path
  return path
end

return paths
