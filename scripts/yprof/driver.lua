-- What the host calls. It holds the reports of the session that is being run.
local analysis = require "yprof.analysis"
local errors = require "yprof.errors"
local options = require "yprof.options"

local driver = {}

---@type yprof.Job[]
local jobs = {}

---@param path string
---@return table
function driver.load_session(path)
  local flat = require("yprof.session").load(path)
  jobs = flat.reports
  return flat
end

---@param name string
function driver.add_report(name)
  table.insert(jobs, analysis.job(name))
end

---@param text string
function driver.add_query(text)
  table.insert(jobs, analysis.job(require "yprof.expression"(text)))
end

---@param name string?
function driver.list(name)
  require "yprof.list"(name)
end

---@return {reports: string[], options: string[]}
function driver.settable()
  local names, keys = {}, {}
  for index, job in ipairs(jobs) do
    names[index] = job.name
    for key in pairs(job.analysis.options) do
      keys[key] = true
    end
  end
  return { reports = names, options = errors.sorted_keys(keys) }
end

-- The lists that --set has made: setting one again adds to it.
local set_lists = {}

---@param owner string?
---@param key string
---@param text string
---@return boolean taken
function driver.set(owner, key, text)
  local taken = false
  for _, job in ipairs(jobs) do
    if owner == job.name or not owner and job.analysis.options[key] then
      local value, why = options.check(job.analysis.options, key, text)
      if why then
        errors.fail('report "%s": %s', job.name, why)
      end
      local earlier = job.chosen[key]
      if type(value) == "table" then
        value = set_lists[earlier] and table.move(value, 1, #value, #earlier + 1, earlier) or value
        set_lists[value] = true
      end
      job.chosen[key], taken = value, true
    end
  end
  return taken
end

function driver.prepare()
  for _, job in ipairs(jobs) do
    local ok, why = errors.try(analysis.prepare, job)
    if not ok then
      errors.fail('report "%s": %s', job.name, why)
    end
  end
  collectgarbage() -- closes the stores that they opened
end

---@param trace yprof.Trace
---@param interactive boolean
---@return {reports: table[], errors: string[]}
function driver.run(trace, interactive)
  local results = { reports = {}, errors = {} }
  -- It would end a recording that is under way, and skip every check.
  rawset(os, "exit", function()
    errors.fail "a report cannot exit; fail a gate with out:check, or stop with error"
  end)
  for _, job in ipairs(jobs) do
    local ok, result = errors.try(require("yprof.output").collect, job, trace, interactive)
    if not ok and job.name ~= "query" then
      result = ('report "%s": %s'):format(job.name, result)
    end
    table.insert(ok and results.reports or results.errors, result)
  end
  return results
end

for name, body in pairs(driver) do
  driver[name] = function(...)
    local ok, result = errors.try(body, ...)
    if not ok then
      error(result, 0)
    end
    return result
  end
end

return driver
