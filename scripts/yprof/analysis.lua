-- Reports: their definitions, where they are found, and a use of one with its options.
local errors = require "yprof.errors"
local files = require "yprof.files"
local native = require "yprof.native"
local options = require "yprof.options"

local analysis = {}

---@class yprof.AnalysisSpec
---@field name string? by default the file's
---@field summary string? one line, for `yprof list`
---@field options table<string, any>? defaults, or `{ default =, type =, help = }`
---@field prepare fun(opt: table)? raises an error for bad options, before a recording starts
---@field run fun(trace: yprof.Trace, opt: table, out: yprof.Output)

---@class yprof.Analysis
---@field name string?
---@field summary string
---@field options table<string, yprof.Option>
---@field prepare fun(opt: table)?
---@field run fun(trace: yprof.Trace, opt: table, out: yprof.Output)
local Analysis = {}

---@class yprof.Job a report with its options
---@field name string
---@field analysis yprof.Analysis
---@field chosen table<string, any>

---@param spec yprof.AnalysisSpec
---@return yprof.Analysis
function analysis.new(spec)
  errors.check_fields(
    spec,
    {
      name = "string",
      summary = "string",
      options = "table",
      prepare = "function",
      run = "function",
    },
    "yp.analysis"
  )
  if not spec.run then
    errors.fail("yp.analysis needs run = function(trace, opt, out)")
  end
  local declared = options.declare(spec.options or {})
  return setmetatable(
    {
      name = spec.name,
      summary = spec.summary or "",
      options = declared,
      prepare = spec.prepare,
      run = spec.run,
    },
    Analysis
  )
end

---@param value any
---@return boolean
function analysis.is(value)
  return getmetatable(value) == Analysis
end

---@param name string
---@param base string? the file that names it
---@return string? path
function analysis.find(name, base)
  if name:find "/" or name:find "%.lua$" then
    return files.resolve(name, base)
  end
  for _, folder in ipairs(native.report_folders()) do
    local path = ("%s/%s.lua"):format(folder, name)
    if native.is_file(path) then
      return path
    end
  end
end

local loaded = {}

---@param name string
---@param base string?
---@return yprof.Analysis
function analysis.load(name, base)
  if name:find "%.yprof$" then
    errors.fail("%s is a store, not a report; the order is: yprof report NAME STORE", name)
  end
  local path = analysis.find(name, base)
  if not path then
    local hint = native.is_file(name .. ".lua")
        and ("; for the file here, write %s.lua"):format(name)
      or ""
    errors.fail(
      'unknown report "%s"; valid names: %s%s',
      name,
      table.concat(native.report_names(), ", "),
      hint
    )
    ---@cast path string
  end
  loaded[path] = loaded[path] or files.run(path)
  if not analysis.is(loaded[path]) then
    errors.fail("%s is not a report: it must end with return yp.analysis { ... }", path)
  end
  return loaded[path]
end

---@param report string|yprof.Analysis
---@param given table<string, any>?
---@param position yprof.Position? where the user wrote this
---@return yprof.Job
function analysis.job(report, given, position)
  local job = { chosen = {} }
  if type(report) == "string" then
    job.analysis = analysis.load(report, position and position.file)
    job.name = job.analysis.name or report:match("[^/]*$"):gsub("%.lua$", "")
  elseif analysis.is(report) then
    job.analysis, job.name = report, report.name or "report"
  else
    errors.fail("a report is a name, a file or a yp.analysis, not a %s", type(report))
  end
  if given ~= nil and type(given) ~= "table" then
    errors.fail('report "%s": its options are a table, not a %s', job.name, type(given))
  end
  for key, value in pairs(given or {}) do
    local converted, why = options.check(job.analysis.options, key, value)
    if why then
      errors.fail_at(errors.where(position, tostring(key)), 'report "%s": %s', job.name, why)
    end
    job.chosen[key] = converted
  end
  return job
end

---@param job yprof.Job
function analysis.prepare(job)
  if job.analysis.prepare then
    job.analysis.prepare(options.values(job.analysis.options, job.chosen))
  end
end

---@param job yprof.Job
---@param trace yprof.Trace
---@param out yprof.Output
function analysis.run(job, trace, out)
  job.analysis.run(trace, options.values(job.analysis.options, job.chosen), out)
end

return analysis
