-- Checks a session, and flattens it to the texts that the host's option parser takes.
local analysis = require "yprof.analysis"
local errors = require "yprof.errors"
local files = require "yprof.files"
local options = require "yprof.options"

local session = {}

---@class yprof.Use a plugin or a report, with its options
---@overload fun(options: table<string, any>): yprof.Use

---@class yprof.SessionSpec
---@field run (string|number)[]? the program and its arguments
---@field attach integer|string|nil the pid of a running process to record, in place of `run`
---@field open string? a store to analyse, in place of `run` and `sources`
---@field sources (yprof.Use|string)[]? by default malloc
---@field frames boolean? also record all that explains slow frames, as --frames does
---@field sinks (yprof.Use|string)[]? stores, batch sinks and report sinks
---@field reports (yprof.Use|yprof.Analysis|string)[]?
---@field exporters (yprof.Use|string)[]?
---@field duration integer|string|nil stop recording after this time
---@field every integer|string|nil also run the reports at this interval while recording
---@field signal "USR1"|"USR2"|nil also run the reports when yprof gets this signal
---@field wrappers string[]? functions that only wrap an allocator; * is any text
---@field no_wrappers string[]? functions that are not to be skipped as wrappers
---@field sites string[]? "own", "own=PATTERN", "lines" or "default"
---@field snapshots boolean? false takes none, so that nothing tells what is lost
---@field debug_info boolean? also read the debug files of system libraries

---@class yprof.Session
local Session = {}

-- The keys that the host takes as they are.
local SETTINGS = {
  "attach", "open", "frames", "duration", "every", "signal", "debug_info", "snapshots",
}

local KEYS = {
  run = "table",
  attach = "string|number",
  open = "string",
  sources = "table",
  frames = "boolean",
  sinks = "table",
  reports = "table",
  exporters = "table",
  duration = "string|number",
  every = "string|number",
  signal = "string",
  wrappers = "table",
  no_wrappers = "table",
  sites = "table",
  debug_info = "boolean",
  snapshots = "boolean",
}

---@param key string
---@param value any
---@param position yprof.Position?
---@return table
local function setting(key, value, position)
  return {
    key = key,
    text = options.text(value),
    time = options.text(value, true),
    where = errors.where(position, key),
  }
end

---@param kind string
---@param name any
---@param given table
---@param position yprof.Position?
---@return table
local function plugin(kind, name, given, position)
  if type(name) ~= "string" then
    errors.fail('yp.%s takes a name first, as in yp.%s "NAME" {}', kind, kind)
  elseif type(given) ~= "table" then
    errors.fail('%s "%s": its options are a table, not a %s', kind, name, type(given))
  end
  local settings = {}
  for _, key in ipairs(errors.sorted_keys(given)) do
    local value = given[key]
    if value == nil or not ("boolean|number|string"):find(type(value)) then
      local problem = value == nil and "options are NAME = VALUE, not a list"
        or ('option "%s" cannot be a %s'):format(key, type(value))
      errors.fail_at(errors.where(position, key), '%s "%s": %s', kind, name, problem)
    end
    settings[#settings + 1] = setting(key, value, position)
  end
  local is_file = name:find "/" or name:find "%.so$"
  return {
    name = is_file and files.resolve(name, position and position.file) or name,
    where = errors.where(position),
    settings = settings,
  }
end

local Use = {}

---@param kind "source"|"sink"|"exporter"|"report"
---@param name any
---@param given table?
---@return yprof.Use
function session.use(kind, name, given)
  local position = errors.caller()
  local made = kind == "report" and analysis.job(name, given, position)
    or plugin(kind, name, given or {}, position)
  return setmetatable({ kind = kind, name = name, made = made }, Use)
end

function Use:__call(given)
  return session.use(self.kind, self.name, given)
end

---Unlike ipairs, this does not stop quietly at a nil or pass over named keys.
---@param spec table
---@param key string
---@param convert fun(item: any): any nil for an item of the wrong kind
---@param expected string
---@return any[]
local function list(spec, key, convert, expected)
  local given, items, count = spec[key] or {}, {}, 0
  for _ in pairs(given) do
    count = count + 1
  end
  for index = 1, count do
    items[index] = given[index] ~= nil and convert(given[index])
      or errors.fail_at(
        errors.where(errors.caller(), key),
        "%s must be a list of %s; item %d is not",
        key,
        expected,
        index
      )
  end
  return items
end

---@param item any
---@return string?
local function word(item)
  return (type(item) == "string" or type(item) == "number") and tostring(item) or nil
end

---@param spec yprof.SessionSpec
---@return yprof.Session
function session.new(spec)
  local position = errors.caller()
  if type(spec) == "table" and type(spec.run) == "string" then
    errors.fail_at(
      errors.where(position, "run"),
      'run is a list, as in run = { "./game", "--level", "3" }'
    )
  end
  errors.check_fields(spec, KEYS, "yp.session")
  local flat = { run = list(spec, "run", word, "strings"), settings = {} }
  for _, kind in ipairs { "source", "sink", "exporter", "report" } do
    flat[kind .. "s"] = list(spec, kind .. "s", function(item)
      local use = (type(item) == "string" or analysis.is(item)) and session.use(kind, item) or item
      return getmetatable(use) == Use and use.kind == kind and use.made or nil
    end, ('yp.%s "NAME" {}'):format(kind))
  end
  for _, key in ipairs(SETTINGS) do
    if spec[key] ~= nil then
      table.insert(flat.settings, setting(key, spec[key], position))
    end
  end
  -- In this order, `no_wrappers = { "*" }` leaves the functions that `wrappers` names.
  for _, key in ipairs { "no_wrappers", "wrappers", "sites" } do
    for _, rule in ipairs(list(spec, key, word, "strings")) do
      table.insert(flat.settings, setting(key, rule, position))
    end
  end
  return setmetatable(flat, Session)
end

---@param path string
---@return table
function session.load(path)
  local result = files.run(path)
  if analysis.is(result) then
    errors.fail("%s is a report, not a session; run it with: yprof report %s STORE", path, path)
  elseif getmetatable(result) ~= Session then
    errors.fail("%s is not a session: it must end with return yp.session { ... }", path)
  end
  return result
end

return session
