-- Errors that point at the user's own file and line, whichever module noticed the mistake.
local native = require "yprof.native"

local errors = {}

local MAX_DEPTH, CALLERS_SHOWN = 60, 4

---@param source string as debug.getinfo gives it
---@return boolean
local function is_built_in(source)
  local start = "@" .. native.installed .. "/"
  return source:sub(1, #start) == start and not source:find("^examples/", #start + 1)
end

---@alias yprof.Position {file: string, line: integer, own: boolean, prefix: string}

---The Lua functions that are running, innermost first. `own` marks the user's.
---@return yprof.Position[]
local function call_stack()
  local found = {}
  for level = 2, MAX_DEPTH do
    local frame = debug.getinfo(level, "Sl")
    if not frame then
      break
    elseif frame.currentline > 0 then
      found[#found + 1] = {
        file = frame.source:match "^[@=](.*)" or frame.short_src,
        line = frame.currentline,
        own = not is_built_in(frame.source),
        prefix = ("%s:%d: "):format(frame.short_src, frame.currentline),
      }
    end
  end
  return found
end

---Where the user's code is now.
---@return yprof.Position?
function errors.caller()
  for _, position in ipairs(call_stack()) do
    if position.own then
      return position
    end
  end
end

---A call with a table may span many lines, and Lua knows only its first.
---@param source string
---@param first integer
---@param key string
---@return integer
local function line_of_key(source, first, key)
  local code = source:gsub("[^\n]*\n", "", first - 1):gsub("%-%-[^\n]*", "")
  local call = code:match "^[^\n{]*%b{}[^\n]*" or ""
  local before = call:match("^(.-)%f[%w_]" .. key:gsub("%p", "%%%0") .. "%s*=[^=]") or ""
  return first + select(2, before:gsub("\n", ""))
end

---@param position yprof.Position?
---@param key string? a key of that table
---@return string # "FILE:LINE: ", or ""
function errors.where(position, key)
  if not position then
    return ""
  end
  local line = position.line
  local file <close> = key and native.is_file(position.file) and io.open(position.file) or nil
  if file and key then
    line = line_of_key(file:read "a", line, key)
  end
  return ("%s:%d: "):format(position.file, line)
end

---The source that follows `key =` in the table at a position; "" if it cannot be read.
---@param position yprof.Position?
---@param key string
---@return string
function errors.source_of(position, key)
  local file <close> = position and native.is_file(position.file) and io.open(position.file) or nil
  if not file or not position then
    return ""
  end
  local text, start = file:read "a", 1
  for _ = 2, line_of_key(text, position.line, key) do
    start = (text:find("\n", start, true) or #text) + 1
  end
  return text:match("%f[%w_]" .. key:gsub("%p", "%%%0") .. "%s*=%s*(.*)", start) or ""
end

---An error whose text is complete as it is.
local PositionedError = {
  __tostring = function(self)
    return self.text
  end,
}

---@param format string
---@return any # never returns, but can be used in an expression
function errors.fail(format, ...)
  error(format:format(...), 0)
end

---@param where string from errors.where; with "", the user's current line
---@param format string
function errors.fail_at(where, format, ...)
  local text = where .. format:format(...)
  error(where == "" and text or setmetatable({ text = text }, PositionedError), 0)
end

---@param map table
---@return string[]
function errors.sorted_keys(map)
  local keys = {}
  for key in next, map do
    keys[#keys + 1] = tostring(key)
  end
  table.sort(keys)
  return keys
end

---@param what string
---@param name any
---@param valid table whose keys are the valid names
---@return string
function errors.unknown(what, name, valid)
  local names = table.concat(errors.sorted_keys(valid), ", ")
  return ('unknown %s "%s"; valid names: %s'):format(
    what,
    tostring(name),
    names ~= "" and names or "none"
  )
end

---Checks a table whose keys are optional.
---@param given any
---@param types table<string, string> by key, the Lua types that it takes, such as "string|table"
---@param subject string
function errors.check_fields(given, types, subject)
  if type(given) ~= "table" then
    errors.fail("%s takes a table, not %s", subject, type(given))
  end
  for key, value in pairs(given) do
    local problem = not types[key] and errors.unknown("key", key, types)
      or not types[key]:find(type(value), 1, true)
        and ("%s is a %s, not a %s"):format(key, types[key]:gsub("|", " or "), type(value))
    if problem then
      errors.fail_at(errors.where(errors.caller(), tostring(key)), "%s: %s", subject, problem)
    end
  end
end

---The message handler: moves an error's position to the user's code, and adds its callers there.
---@param message any
---@return string
local function locate(message)
  local text = tostring(message)
  if getmetatable(message) == PositionedError then
    return text
  end
  local own, raised_at = {}, nil
  for _, position in ipairs(call_stack()) do
    if not raised_at and text:sub(1, #position.prefix) == position.prefix then
      raised_at, own = position, position.own and {} or own
    end
    own[#own + 1] = position.own and position or nil
  end
  -- A fault in built-in code keeps its position, for whoever has to mend it.
  if raised_at and (raised_at.own or not text:find "attempt to ") then
    text = text:sub(#raised_at.prefix + 1)
  end
  text = errors.where(own[1]) .. text
  for index = 2, math.min(#own, CALLERS_SHOWN) do
    text = ("%s\n  called from %s:%d"):format(text, own[index].file, own[index].line)
  end
  return text
end

---As pcall, with the error at the user's file and line.
---@param body function
---@return boolean, any
function errors.try(body, ...)
  return xpcall(body, locate, ...)
end

---Has a misspelt field fail, instead of reading as nil.
---@generic T: table
---@param object T
---@param what string
---@param valid table whose keys are the valid names; what it holds is inherited unless `bare`
---@param bare boolean?
---@return T
function errors.strict(object, what, valid, bare)
  return setmetatable(object, {
    __index = function(_, key)
      local known = rawget(valid, key)
      if known == nil then
        errors.fail("%s", errors.unknown(what, key, valid))
      end
      return not bare and known or nil
    end,
  })
end

return errors
