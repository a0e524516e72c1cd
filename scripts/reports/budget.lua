local yp = require "yprof"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local measures = require "yprof.helpers.measures"
local processes = require "yprof.helpers.processes"
local reach = require "yprof.helpers.reach"
local stacks = require "yprof.helpers.stacks"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

local OPTION_TYPES = { bytes = "bytes", count = "integer", duration = "time" }
local CRASHES =
  { SIGABRT = true, SIGBUS = true, SIGFPE = true, SIGILL = true, SIGKILL = true, SIGSEGV = true }

-- Sampling misses a leak of this many intervals less than once in 20,000 runs.
local SURE_SAMPLES = 10

local options = heap.options(
  frames.options(suppress.options {
    baseline = { type = "text", help = "a store to compare with" },
    tables = { type = "list", help = "limits on tables with stacks, each as NAME=LIMIT" },
    tables_growth = { type = "list", help = "how far each may exceed the baseline's, as NAME=5%" },
    crashes = { default = false, help = "accept a run in which the program crashed" },
  }),
  3
)
for _, part in ipairs(measures.PARTS) do
  options[part.name] = { type = "time", help = "limit: the median time of every " .. part.name }
  options[part.name .. "_growth"] =
    { type = "ratio", help = "how far any may exceed its time in the baseline" }
end
for _, measure in ipairs(measures.ALL) do
  options[measure.name] = { type = OPTION_TYPES[measure.unit], help = "limit: " .. measure.title }
  options[measure.name .. "_growth"] =
    { type = "ratio", help = "how far that may exceed the baseline's" }
end

---@class yprof.helpers.Gate
---@field checks {ok: boolean, message: string}[]
---@field tables {key: string, title: string, rows: yprof.Query}[] what caused each failure
local Gate = {}
Gate.__index = Gate

---@param ok boolean
---@param format string
function Gate:check(ok, format, ...)
  self.checks[#self.checks + 1] = { ok = ok, message = format:format(...) }
end

---Checks a figure against its limits.
---@param figure {title: string, unit: string, new: integer?, old: integer?}
---@param limit integer?
---@param growth number?
---@param cause fun(): string what to say of a failure
function Gate:limit(figure, limit, growth, cause)
  if not figure.new or growth and not figure.old then
    self:check(false, "%s: not measured%s", figure.title, figure.new and " in the baseline" or "")
    return
  end
  local value = figure.title .. ": " .. yp.format(figure.new, figure.unit)
  if limit then
    local ok = figure.new <= limit
    local verdict = ok and "within" or yp.format(figure.new - limit, figure.unit) .. " over"
    self:check(
      ok,
      "%s, %s the limit of %s%s",
      value,
      verdict,
      yp.format(limit, figure.unit),
      ok and "" or cause()
    )
  end
  if growth then
    -- The margin is for ratios such as 10%, which no float holds exactly.
    local ok = figure.new - figure.old <= figure.old * growth * (1 + 1e-12)
    self:check(
      ok,
      "%s, %s against the baseline, %s the %s allowed%s",
      value,
      measures.change(figure.old, figure.new, figure.unit),
      ok and "within" or "over",
      yp.format(growth, "ratio"),
      ok and "" or cause()
    )
  end
end

---Names the site behind a failure, and adds a table of the largest.
---@param measure yprof.helpers.Measure
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run?
---@return string
function Gate:blame(measure, new, old)
  local rows, by = measures.rows(measure, new)
  if not rows then
    return measure.report and "; see yprof report " .. measure.report or ""
  end
  if old and not measures.value(measure, old) then
    old = nil
  end
  local gains = old and measures.changed_sites(measure, new, old):where { delta = { min = 1 } }
  local grew = gains and gains:count() > 0 and gains:limit(new.opt.top)
  local sites = grew or measure.table and stacks.heaviest(rows, measure.table, new.opt.top, "site")
  if not sites then
    local view = measures.view(new)
    sites = view:site_table(view:sites(rows, by), new.opt.top, by)
  end
  local title = (grew and "What grew: " or "Largest sites: ") .. measure.title
  if not self.tables[#self.tables] or self.tables[#self.tables].key ~= measure.name then
    self.tables[#self.tables + 1] = { key = measure.name, title = title, rows = sites }
  end
  local first = sites:rows()[1]
  return first and (grew and "; %s grew most" or "; most from %s"):format(words.name(first.site))
    or ""
end

---@param measure yprof.helpers.Measure
---@param runs {new: yprof.helpers.Run, old: yprof.helpers.Run?}
---@param limit integer?
---@param growth number?
---@param out yprof.Output
function Gate:check_measure(measure, runs, limit, growth, out)
  local figure =
    { title = measure.title, unit = measure.unit, new = measures.value(measure, runs.new) }
  figure.old = growth and runs.old and measures.value(measure, runs.old)
  heap.values(out, { { measures.key(measure), figure.new, measure.unit } })
  self:limit(figure, limit, growth, function()
    return self:blame(measure, runs.new, runs.old)
  end)
end

---@param part yprof.helpers.Part
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run?
function Gate:check_parts(part, new, old)
  local limit, growth = new.opt[part.name], new.opt[part.name .. "_growth"]
  local function title_of(row)
    local pipeline = row.pipeline and (" (%s)"):format(row.pipeline) or ""
    return ("%s %s%s"):format(part.name, words.name(row.label or row.name), pipeline)
  end
  local function key_of(row)
    return ("%s\0%s\0%s"):format(row.origin, row.label or row.name, row.pipeline)
  end
  local rows, before = measures.medians(part, new), {}
  for _, row in ipairs(old and growth and measures.medians(part, old) or {}) do
    before[key_of(row)] = row
  end
  if #rows == 0 then
    self:check(false, "%s: none were measured", part.table)
  end
  for _, row in ipairs(heap.largest(rows, #rows, "median")) do
    -- One that the baseline lacks took no time there.
    local earlier = before[key_of(row)] or { median = 0 }
    local figure =
      { title = title_of(row), unit = "duration", new = row.median, old = earlier.median }
    self:limit(figure, limit, growth, function()
      return ""
    end)
  end
end

-- What a shell gives when it cannot run a command.
local NOT_RUN = { [126] = true, [127] = true }

---A script that runs the program passes its crash on as a status.
---@param rows table[] of `processes`
---@return string? how the program failed to do its work
local function run_failure(rows)
  local main = processes.main(rows) or {}
  for _, process in ipairs(rows) do
    local signal = processes.signal(process)
    if CRASHES[signal] and process.status == main.status then
      return "was killed by " .. signal
    end
  end
  return NOT_RUN[main.status] and ("could not run a command (status %d)"):format(main.status) or nil
end

---A figure from half a run proves nothing, however small it is.
---@param run yprof.helpers.Run
---@param name string
function Gate:check_whole(run, name)
  local info = run.trace:info()
  if not info.complete then
    self:check(false, "%s is incomplete: %s", name, table.concat(info.reasons, "; "))
  end
  local failure = run_failure(heap.processes(run.trace, run.opt.process))
  if failure and not run.opt.crashes then
    self:check(false, "the program in %s %s; set crashes=true to accept that", name, failure)
  end
end

---@param run yprof.helpers.Run
function Gate:check_leaks_are_known(run)
  local view, limit = measures.view(run), run.opt.leaked
  if view.running and not view.collected then
    self:check(
      false,
      "bytes not freed: not known, since a process was still running when recording stopped"
    )
  elseif view.sample and limit and limit < SURE_SAMPLES * view.sample then
    self:check(
      false,
      "bytes not freed: sampling cannot prove a limit under %s",
      words.bytes(SURE_SAMPLES * view.sample)
    )
  end
end

---A total that lacks some process could pass by accident.
---@param run yprof.helpers.Run
function Gate:check_lost_is_whole(run)
  for _, gap in ipairs(reach.gaps(measures.leaks(run).scans)) do
    self:check(false, "lost bytes%s: %s", run.is_baseline and " of the baseline" or "", gap)
  end
end

---@param option string
---@param kind yprof.OptionType
---@param text string?
---@return any
local function parse_limit(option, kind, text)
  if not text then
    return nil
  end
  local value, why = yp.parse(kind, text)
  if not value then
    error(('option "%s": %s'):format(option, why), 0)
  end
  return value
end

---What `tables` and `tables_growth` ask for. A limit stays text until its table's unit is known.
---@param opt table
---@return {name: string, tables: string?, tables_growth: string?}[]
local function table_limits(opt)
  local limits, by_name = {}, {}
  for _, option in ipairs { "tables", "tables_growth" } do
    for _, item in ipairs(opt[option] or {}) do
      local name, value = tostring(item):match "^(.-)%s*=%s*([^=]+)$"
      if not name then
        error(('option "%s": "%s" is not NAME=LIMIT'):format(option, item), 0)
      elseif not by_name[name] then
        by_name[name] = { name = name }
        limits[#limits + 1] = by_name[name]
      end
      by_name[name][option] = value
    end
  end
  return limits
end

---@param opt table
local function check_options(opt)
  local limits = 0
  for _, limit in ipairs(table_limits(opt)) do
    limits = limits + 1
    if parse_limit("tables_growth", "ratio", limit.tables_growth) and not opt.baseline then
      error("tables_growth needs a store to compare with: set baseline", 0)
    end
  end
  for name, option in pairs(options) do
    if opt[name] and option.type ~= "list" and options[name .. "_growth"] then
      limits = limits + 1
    elseif opt[name] and option.type == "ratio" then
      limits = limits + 1
      if not opt.baseline then
        error(name .. " needs a store to compare with: set baseline", 0)
      end
    end
  end
  if limits == 0 then
    error(
      "no limit is set; try peak=512MiB, lost=0, p99=20ms, or baseline=OLD with peak_growth=5%",
      0
    )
  end
end

return yp.analysis {
  summary = "A gate for CI: fails on limits for memory, leaks, CPU time and frame times",
  options = options,
  prepare = function(opt)
    suppress.rules(opt)
    check_options(opt)
    if opt.baseline then
      yp.open(opt.baseline)
    end
  end,
  run = function(trace, opt, out)
    check_options(opt)
    local new, old = measures.pair(trace, opt)
    local runs = { new = new, old = old }
    local gate = setmetatable({ checks = {}, tables = {} }, Gate)
    gate:check_whole(new, "the trace")
    if old then
      gate:check_whole(old, "the baseline")
    end
    if opt.leaked or opt.leaked_growth then
      gate:check_leaks_are_known(new)
    end
    if opt.lost or opt.lost_growth then
      gate:check_lost_is_whole(new)
    end
    if opt.lost_growth then
      gate:check_lost_is_whole(old)
    end
    if opt.cpu or opt.cpu_growth then
      trace:table "cpu" -- its error names the source to record with
    end
    for _, measure in ipairs(measures.ALL) do
      local limit, growth = opt[measure.name], opt[measure.name .. "_growth"]
      local has_failed = measure.name == "lost" and new.leaks and not new.leaks.lost
      if (limit or growth) and not has_failed then
        gate:check_measure(measure, runs, limit, growth, out)
      end
    end
    for _, asked in ipairs(table_limits(opt)) do
      local measure = measures.of_table(stacks.table(trace, asked.name))
      local limit = parse_limit("tables", OPTION_TYPES[measure.unit] or "integer", asked.tables)
      local growth = parse_limit("tables_growth", "ratio", asked.tables_growth)
      gate:check_measure(measure, runs, limit, growth, out)
    end
    for _, part in ipairs(measures.PARTS) do
      if opt[part.name] or opt[part.name .. "_growth"] then
        gate:check_parts(part, new, old)
      end
    end

    local failed = 0
    for _, check in ipairs(gate.checks) do
      failed = failed + (check.ok and 0 or 1)
    end
    local checks = words.count(#gate.checks, "check")
    out:text(
      "%s",
      failed > 0 and ("Over budget: %d of %s failed."):format(failed, checks)
        or "Within budget: " .. checks .. " passed."
    )
    measures.caveats(new, old, out)
    if opt.leaked or opt.leaked_growth then
      for _, sentence in ipairs(new.leaks.excess) do
        out:text("%s", sentence)
      end
    end
    if new.leaks then
      suppress.explain(new.leaks, out)
    end
    for _, check in ipairs(gate.checks) do
      out:check(check.ok, check.message)
    end
    for _, cause in ipairs(gate.tables) do
      out:table(cause.key, cause.rows, { title = cause.title })
    end
  end,
}
