local yp = require "yprof"
local callers = require "yprof.helpers.callers"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local measures = require "yprof.helpers.measures"
local proof = require "yprof.helpers.proof"
local stacks = require "yprof.helpers.stacks"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

local OPTION_TYPES = { bytes = "bytes", count = "integer", duration = "time" }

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
---@field runs {new: yprof.helpers.Run, old: yprof.helpers.Run?}
---@field checks {ok: boolean, message: string, facts: yprof.Facts}[]
---@field tables {key: string, title: string, rows: yprof.Query}[] what caused each failure
local Gate = {}
Gate.__index = Gate

---@class yprof.reports.Limited
---@field metric string the option that limits it
---@field title string
---@field unit string
---@field heap string?
---@field name string? of a pass, a span or a table
---@field new integer?
---@field old integer?
---@field lowest_limit integer? that sampling can prove
---@field error number? of its change, from sampling

---@param ok boolean
---@param facts yprof.Facts
---@param format string
function Gate:check(ok, facts, format, ...)
  self.checks[#self.checks + 1] = { ok = ok, facts = facts, message = format:format(...) }
end

---Fails a figure that is within its limit only as far as sampling can tell.
---@param figure yprof.reports.Limited
---@param allowed number
---@param facts yprof.Facts
---@return boolean failed
function Gate:fail_unproven(figure, allowed, facts)
  local lowest = figure.lowest_limit
  if not lowest or allowed >= lowest then
    return false
  end
  local format = "%s: sampling cannot prove a limit under %s"
  self:check(false, facts, format, figure.title, yp.format(lowest, figure.unit))
  return true
end

---@param figure yprof.reports.Limited
---@param limit integer
---@param cause fun(): string what to say of a failure
function Gate:check_limit(figure, limit, cause)
  local facts = { metric = figure.metric, value = figure.new, limit = limit, unit = figure.unit }
  facts.heap, facts.name = figure.heap, figure.name
  if not figure.new then
    return self:check(false, facts, "%s: not measured", figure.title)
  end
  local ok = figure.new <= limit
  if ok and self:fail_unproven(figure, limit, facts) then
    return
  end
  self:check(
    ok,
    facts,
    "%s: %s, %s the limit of %s%s",
    figure.title,
    yp.format(figure.new, figure.unit),
    ok and "within" or yp.format(figure.new - limit, figure.unit) .. " over",
    yp.format(limit, figure.unit),
    ok and "" or cause()
  )
end

---@param figure yprof.reports.Limited
---@param growth number
---@param cause fun(): string what to say of a failure
function Gate:check_growth(figure, growth, cause)
  local old, new = figure.old, figure.new
  local facts = { metric = figure.metric .. "_growth", limit = growth, unit = "ratio" }
  facts.heap, facts.name, facts.old, facts.new = figure.heap, figure.name, old, new
  if not old or not new then
    local where = new and " in the baseline" or ""
    return self:check(false, facts, "%s: not measured%s", figure.title, where)
  end
  facts.value = old == new and 0 or words.ratio(new - old, math.abs(old))
  -- The margin is for ratios such as 10%, which no float holds exactly.
  local ok = new - old <= math.abs(old) * growth * (1 + 1e-12)
  if ok and self:fail_unproven(figure, old * (1 + growth), facts) then
    return
  end
  local standard_error = figure.error or 0
  local excess = new - old - old * growth
  local by_chance = standard_error > 0 and excess < measures.SURE_ERRORS * standard_error
  if by_chance and 0 < old and old * growth < standard_error then
    local format = "%s: sampling cannot prove a growth under %s"
    return self:check(false, facts, format, figure.title, yp.format(standard_error / old, "ratio"))
  end
  self:check(
    ok,
    facts,
    "%s: %s, %s against the baseline, %s the %s allowed%s",
    figure.title,
    yp.format(new, figure.unit),
    measures.change(old, new, figure.unit),
    ok and "within" or "over",
    yp.format(growth, "ratio"),
    ok and "" or by_chance and "; sampling alone may explain that" or cause()
  )
end

---@param figure yprof.reports.Limited
---@param limit integer?
---@param growth number?
---@param cause fun(): string
function Gate:limit(figure, limit, growth, cause)
  if limit then
    self:check_limit(figure, limit, cause)
  end
  if growth then
    self:check_growth(figure, growth, cause)
  end
end

---Names the site behind a failure, and adds a table of the largest.
---@param measure yprof.helpers.Measure
---@return string
function Gate:blame(measure)
  local new, old = self.runs.new, self.runs.old
  local rows, by = measures.rows(measure, new)
  if not rows then
    return measure.report and "; see yprof report " .. measure.report or ""
  end
  local top = new.opt.top
  local gains = old
    and measures.value(measure, old)
    and measures.changes(measure, { new = new, old = old }, top, { change = 1, only_gains = true })
  local grew = gains and gains.cause
  local sites = gains and grew and gains.sites
    or measure.table and stacks.heaviest(rows, measure.table, top, "site")
  if not sites then
    local view = measures.view(assert(measures.run_of(measure, new)))
    sites = view:site_table(view:sites(rows, by), top, by)
  end
  local title = (grew and "What grew: " or "Largest sites: ") .. measure.title
  if not self.tables[#self.tables] or self.tables[#self.tables].key ~= measure.name then
    self.tables[#self.tables + 1] = { key = measure.name, title = title, rows = sites }
  end
  if grew then
    return ("; %s%s grew most"):format(callers.name(grew), grew.caller and "," or "")
  end
  local first = sites:at(1)
  return first and "; most from " .. words.name(first.site) or ""
end

---@param measure yprof.helpers.Measure
---@param limit integer?
---@param growth number?
---@param out yprof.Output
function Gate:check_measure(measure, limit, growth, out)
  local new, old = self.runs.new, self.runs.old
  local figure = { metric = measure.metric or measure.name, title = measure.title }
  figure.unit, figure.new = measure.unit, measures.value(measure, new)
  figure.old = growth and old and measures.value(measure, old)
  figure.error = figure.old and old and measures.sampling_error(measure, new, old) or nil
  figure.lowest_limit = proof.lowest_limit(measure, new)
  figure.heap = measure.heap or measure.blocks and measures.view(new).name
  if measure.table and measure.name ~= "cpu" then
    figure.metric, figure.name = "tables", measure.table.name
  end
  heap.values(out, { { measures.key(measure), figure.new, measure.unit } })
  if measure.name == "leaked" then -- `proof` has failed what is not known
    local is_known = not measures.lacks_leaks(new)
    limit = is_known and limit or nil
    growth = is_known and old and growth and not measures.lacks_leaks(old) and growth or nil
  end
  if measure.heap and figure.new == 0 and (figure.old or 0) == 0 and not figure.lowest_limit then
    return -- a heap that is not used
  end
  self:limit(figure, limit, growth, function()
    return self:blame(measure)
  end)
end

---@param part yprof.helpers.Part
function Gate:check_parts(part)
  local new, old = self.runs.new, self.runs.old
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
    local facts = { metric = part.name .. (limit and "" or "_growth"), limit = limit or growth }
    self:check(false, facts, "%s: none were measured", part.table)
  end
  for _, row in ipairs(heap.largest(rows, #rows, "median")) do
    -- One that the baseline lacks took no time there.
    local earlier = before[key_of(row)] or { median = 0 }
    local figure = { metric = part.name, title = title_of(row), name = row.label or row.name }
    figure.unit, figure.new, figure.old = "duration", row.median, earlier.median
    self:limit(figure, limit, growth, function()
      return ""
    end)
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
  if opt.baseline == "" then
    error('option "baseline" is empty; name a store', 0)
  end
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
    heap.fit_rows(opt, out)
    local new, old = measures.pair(trace, opt)
    local gate = setmetatable({ runs = { new = new, old = old }, checks = {}, tables = {} }, Gate)
    proof.check(new, old, function(metric, ...)
      gate:check(false, { metric = metric }, ...)
    end)
    if opt.cpu or opt.cpu_growth then
      trace:table "cpu" -- its error names the source to record with
    end
    for _, measure in ipairs(measures.ALL) do
      local limit, growth = opt[measure.name], opt[measure.name .. "_growth"]
      local has_failed = measure.name == "lost"
        and (limit or growth)
        and not measures.rows(measure, new)
      if (limit or growth) and not has_failed then
        gate:check_measure(measure, limit, growth, out)
        for _, name in ipairs(measure.name == "peak" and heap.others(trace, opt) or {}) do
          gate:check_measure(measures.of_heap(measure, name), limit, growth, out)
        end
      end
    end
    for _, asked in ipairs(table_limits(opt)) do
      local measure = measures.of_table(stacks.table(trace, asked.name))
      local limit = parse_limit("tables", OPTION_TYPES[measure.unit] or "integer", asked.tables)
      local growth = parse_limit("tables_growth", "ratio", asked.tables_growth)
      gate:check_measure(measure, limit, growth, out)
    end
    for _, part in ipairs(measures.PARTS) do
      if opt[part.name] or opt[part.name .. "_growth"] then
        gate:check_parts(part)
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
    proof.remark(new, old, out)
    if new.leaks and (opt.leaked or opt.leaked_growth) then
      for _, sentence in ipairs(new.leaks.excess) do
        out:text("%s", sentence)
      end
    end
    if new.leaks then
      suppress.explain(new.leaks, out)
    end
    for _, check in ipairs(gate.checks) do
      out:check(check.ok, check.message, check.facts)
    end
    for _, cause in ipairs(gate.tables) do
      out:table(cause.key, cause.rows, { title = cause.title })
    end
  end,
}
