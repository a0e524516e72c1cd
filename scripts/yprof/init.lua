-- The module for session files and reports: local yp = require "yprof"
local analysis = require "yprof.analysis"
local errors = require "yprof.errors"
local native = require "yprof.native"
local options = require "yprof.options"

---@class yprof
local yp = {}

-- As yprof_unit in yprof/model.h.
local UNITS = {
  id = 0,
  number = 0,
  count = 1,
  bytes = 2,
  time = 3,
  duration = 4,
  address = 5,
  ratio = 6,
  bytes_per_second = 7,
}

---@param spec yprof.SessionSpec
---@return yprof.Session
function yp.session(spec)
  return require("yprof.session").new(spec)
end

---A plugin that watches the program or reads a file: `yp.source "malloc" { sample = "512KiB" }`.
---@param name string a plugin's name, or a file relative to the session's
---@param given table<string, any>?
---@return yprof.Use
function yp.source(name, given)
  return require("yprof.session").use("source", name, given)
end

---A store, a batch sink or a report sink: `yp.sink "lmdb" { path = "run.yprof" }`.
---@param name string a plugin's name, or a file relative to the session's
---@param given table<string, any>?
---@return yprof.Use
function yp.sink(name, given)
  return require("yprof.session").use("sink", name, given)
end

---`yp.exporter "folded" { path = "run.folded" }`.
---@param name string a plugin's name, or a file relative to the session's
---@param given table<string, any>?
---@return yprof.Use
function yp.exporter(name, given)
  return require("yprof.session").use("exporter", name, given)
end

---`yp.report "peak" { top = 10 }`.
---@param name string|yprof.Analysis a report's name, a file relative to the session's, or a report
---@param given table<string, any>?
---@return yprof.Use
function yp.report(name, given)
  return require("yprof.session").use("report", name, given)
end

---Defines a report.
---@param spec yprof.AnalysisSpec
---@return yprof.Analysis
function yp.analysis(spec)
  return analysis.new(spec)
end

---Opens another trace.
---@param path string
---@param store string? the plugin that keeps it, if that is not the one of the trace at hand
---@return yprof.Trace
function yp.open(path, store)
  if type(path) ~= "string" then
    errors.fail("yp.open takes a path, not %s", type(path))
  end
  local trace, why = native.open(path, store)
  return trace or errors.fail("%s", why)
end

---@param amount any
---@param unit integer in nanoseconds
---@return integer
local function nanoseconds(amount, unit)
  local exact = type(amount) == "number"
    and math.abs(amount) * 1.0 * unit < 2 ^ 63
    and amount * unit
  if not exact then
    errors.fail("a time needs a number of moderate size, not %s", tostring(amount))
  end
  return options.time(math.tointeger(exact) or math.floor(exact + 0.5))
end

---@param amount number
---@return integer nanoseconds
function yp.ns(amount)
  return nanoseconds(amount, 1)
end

---@param amount number
---@return integer nanoseconds
function yp.us(amount)
  return nanoseconds(amount, 1000)
end

---@param amount number
---@return integer nanoseconds
function yp.ms(amount)
  return nanoseconds(amount, 1000000)
end

---@param amount number
---@return integer nanoseconds
function yp.seconds(amount)
  return nanoseconds(amount, 1000000000)
end

---@param text string|integer such as "16.6ms"
---@return integer nanoseconds
function yp.time(text)
  local time, why = native.parse("time", options.text(text, true))
  return options.time(time or errors.fail("%s", why))
end

---@param text string|integer such as "64MiB"
---@return integer
function yp.bytes(text)
  local bytes, why = native.parse("bytes", options.text(text))
  return bytes or errors.fail("%s", why)
end

---Reads text as an option of this type would.
---@param kind yprof.OptionType
---@param text string
---@return any value nil if the text does not fit
---@return string? why
function yp.parse(kind, text)
  return options.convert(kind, text)
end

---A value as the text sink shows it: "3.35 MiB", "16.6 ms", "not measured".
---@param value number|string|boolean|nil
---@param unit yprof.Unit? by default "count"
---@return string
function yp.format(value, unit)
  if type(value) ~= "number" and value ~= nil then
    return tostring(value)
  end
  return native.label(
    value --[[@as number?]],
    UNITS[unit or "count"] or errors.fail("yp.format: %s", errors.unknown("unit", unit, UNITS))
  )
end

---A function's name as a diff has it: without what changes from build to build.
---@param name string
---@return string
function yp.stable_name(name)
  return native.stable_name(name)
end

---An empty memory timeline, like those of the client API.
---@param label string?
---@param note string?
---@return yprof.Timeline
function yp.memory_timeline(label, note)
  return require("yprof.timeline").new(label, note)
end

function native.queries.trace_methods.memory_timeline(trace, name, how)
  local found = require("yprof.timeline").find(trace, name, how)
  return found -- not a tail call, so that an error can name the caller's line
end

for name, body in pairs(yp) do
  yp[name] = native.keep_caller(body --[[@as function]])
end
for name, value in pairs(native.queries) do
  yp[name] = value
end

return errors.strict(yp, "field of yprof", yp)
