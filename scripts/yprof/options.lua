-- The options of reports: their types, which follow from their defaults, and their values.
local errors = require "yprof.errors"
local native = require "yprof.native"

local options = {}

---@alias yprof.OptionType "bytes"|"time"|"ratio"|"text"|"list"|"integer"|"number"|"boolean"

---@class yprof.Option
---@field name string
---@field type yprof.OptionType
---@field default any
---@field shown string? the default, as a user types it
---@field help string?
---@field may_be_time boolean? an integer whose default, such as 2 * yp.ms(8), could also be a time

local TYPES =
  { boolean = 1, bytes = 1, integer = 1, list = 1, number = 1, ratio = 1, text = 1, time = 1 }
local LONG_FORM = { default = "boolean|number|string|table", type = "string", help = "string" }

-- Times are plain integers, so that they can be computed with. What tells yp.ms(8) from a bare 8 is
-- that yp.ms has returned it, or that nobody would type so many of any unit but nanoseconds.
local known_times, SURELY_NANOSECONDS = { [0] = true }, 1000000

---@param nanoseconds integer
---@return integer # the same, from now on accepted as a time
function options.time(nanoseconds)
  if nanoseconds < SURELY_NANOSECONDS then
    known_times[nanoseconds] = true
  end
  return nanoseconds
end

---A Lua value as a user would type it.
---@param value any
---@param as_time boolean?
---@return string
function options.text(value, as_time)
  if type(value) ~= "number" then
    return tostring(value)
  end
  local short = tostring(math.tointeger(value) or value)
  local digits = tonumber(short) == value and short or ("%.17g"):format(value)
  return as_time and (known_times[value] or value >= SURELY_NANOSECONDS) and digits .. "ns"
    or digits
end

---Splits at commas, but not at those inside a C++ name's brackets.
---@param text string
---@return string[]
local function split(text)
  local function hide(bracketed)
    return (bracketed:gsub(",", "\0"))
  end
  local items = {}
  for item in text:gsub("%b<>", hide):gsub("%b()", hide):gmatch "[^,]+" do
    items[#items + 1] = item:gsub("%z", ","):match "^%s*(.*%S)"
  end
  return items
end

---@param value any
---@return string[]?, string?
local function to_list(value)
  if type(value) == "string" then
    return split(value)
  elseif type(value) ~= "table" or next(value) ~= nil and #value == 0 then
    return nil, "expected a list"
  end
  return table.move(value, 1, #value, 1, {})
end

---A bare 5 could be meant as 5% or as 500%, and a gate must not guess.
---@param text string
---@return number?, string?
local function to_ratio(text)
  local percent = text:match "^(.-)%s*%%$"
  local number = native.parse("number", percent or text)
  if not number or not percent and math.abs(number) >= 1 then
    return nil, ('"%s" is not a ratio such as 5%% or 0.05'):format(text)
  end
  return percent and number / 100 or number
end

---@param kind yprof.OptionType
---@param value any from Lua, or text from the command line
---@return any value nil if it does not fit
---@return string? why
local function convert(kind, value)
  if kind == "list" then
    return to_list(value)
  elseif
    type(value) ~= "string"
    and type(value) ~= "number"
    and (type(value) ~= "boolean" or kind == "text")
  then
    return nil, ("expected %s, not a %s"):format(kind, type(value))
  elseif kind == "ratio" then
    return to_ratio(options.text(value))
  end
  local text = options.text(value, kind == "time")
  -- A size is a count of bytes, so an integer may be given as one.
  local parsed, why =
    native.parse(kind == "integer" and text:find "%d%s*%a?i?B$" and "bytes" or kind, text)
  return parsed and kind == "time" and options.time(parsed) or parsed, why
end

options.convert = convert

---@param default any
---@return yprof.OptionType?
local function type_of(default)
  if type(default) == "number" then
    return math.type(default) == "float" and "number" or "integer"
  elseif type(default) ~= "string" then
    return ({ boolean = "boolean", table = "list" })[type(default)]
  elseif not default:find "^%s*[%d.].*%a%s*$" then
    return "text"
  end
  -- Units ignore case, but "5M" is a size and "5m" a time.
  return not default:find "M%s*$" and native.parse("time", default) and "time"
    or native.parse("bytes", default) and "bytes"
    or "text"
end

-- A smaller default is hardly meant as a time.
local SMALLEST_TIME = 1000
local TIME_MAKERS = { ns = true, us = true, ms = true, seconds = true, time = true }

---yp.ms(3) is a plain integer, so only the report's source tells that a default is a time.
---@param name string
---@param default any
---@return boolean
local function is_written_as_time(name, default)
  if math.type(default) ~= "integer" or default < SMALLEST_TIME then
    return false
  end
  local written = errors.source_of(errors.caller(), name):gsub("^{%s*default%s*=%s*", "")
  return TIME_MAKERS[written:match "^yp%.(%a+)%s*%b()%s*[,;}\n]"] or false
end

---@param name string
---@param given any a default, or the long form
---@return yprof.Option
local function declare(name, given)
  local long = type(given) == "table" and #given == 0 and next(given) ~= nil and given
    or { default = given }
  errors.check_fields(long, LONG_FORM, ('option "%s"'):format(name))
  local kind = long.type
    or is_written_as_time(name, long.default) and "time"
    or type_of(long.default)
    or "text"
  local why = not TYPES[kind] and errors.unknown("type", kind, TYPES) or nil
  local option = { name = name, type = kind, help = long.help }
  if not why and long.default ~= nil then
    local exact = kind == "ratio" and type(long.default) == "number"
    option.default, why = convert(exact and "number" or kind, long.default)
    option.shown = type(long.default) == "table" and table.concat(long.default, ",")
      or options.text(long.default, kind == "time")
    option.may_be_time = kind == "integer"
      and not long.type
      and long.default >= SMALLEST_TIME
      and (long.default % SMALLEST_TIME == 0 or long.default >= SURELY_NANOSECONDS)
  end
  if why then
    errors.fail_at(errors.where(errors.caller(), name), 'option "%s": %s', name, why)
  end
  return option
end

---@param given table<string, any>
---@return table<string, yprof.Option>
function options.declare(given)
  local declared = {}
  for name, default in pairs(given) do
    if type(name) ~= "string" then
      errors.fail("options are NAME = DEFAULT, not a list")
    end
    declared[name] = declare(name, default)
  end
  return declared
end

---@param declared table<string, yprof.Option>
---@param key any
---@param value any
---@return any value nil if the key or the value is wrong
---@return string? why
function options.check(declared, key, value)
  if not declared[key] then
    return nil, errors.unknown("option", key, declared)
  end
  local option = declared[key]
  local converted, why = convert(option.type, value)
  if why and option.may_be_time then
    converted = convert("time", value)
    why = not converted and why or nil
  end
  return converted, why and ('option "%s": %s'):format(key, why)
end

---What a report's `run` receives.
---@param declared table<string, yprof.Option>
---@param chosen table<string, any> values that options.check has made
---@return table
function options.values(declared, chosen)
  local values = {}
  for name, option in pairs(declared) do
    local value = chosen[name]
    if value == nil then
      value = option.default
    end
    values[name] = type(value) == "table" and to_list(value) or value
  end
  return errors.strict(values, "option", declared, true)
end

return options
