-- `out`: the typed sections that a report emits, which any report sink can render.
local analysis = require "yprof.analysis"
local errors = require "yprof.errors"
local native = require "yprof.native"

local output = {}

---@alias yprof.Unit yprof.Quantity|"id"|"text"|"stack"|"boolean"|"number"
---@alias yprof.Quantity "bytes"|"count"|"time"|"duration"|"address"|"ratio"|"bytes_per_second"

---@class yprof.How
---@field title string? for people; by default the key
---@field unit yprof.Unit? of a value; a key that ends in `bytes` or `_ns` implies one
---@field detail boolean? shown as text only on request
---@field group string? sections of one group belong together
---@field style "line"|"stack"|"bars"|"marks"|nil of a series
---@field weight string? the column that a flame adds up, or "count"
---@field old yprof.Query? the rows that a flame is compared with
---@field moments yprof.Moment[]? makes a flame one over time
---@field running boolean? of such a flame, as for query:history
---@field command string? asks in text for what a reader chooses
---@field of string? the key of the table whose rows this one breaks down
---@field columns table[]? of plain Lua rows, as for yp.table

local HOW = {
  title = "string",
  unit = "string",
  detail = "boolean",
  group = "string",
  style = "string",
  weight = "string",
  old = "userdata",
  moments = "table",
  running = "boolean",
  of = "string",
  command = "string",
  columns = "table",
}
local STYLES = { line = true, stack = true, bars = true, marks = true }

---@class yprof.Output
---@field interactive boolean whether a reader can explore, so that flames and fine series pay
local Output = {}

---@class yprof.Page what the reports that write to one result share
---@field trace yprof.Trace
---@field sections table[]
---@field keys table<string, table> each key's section

-- By `out`: its page, and the name of the included report that it belongs to.
local pages, included = setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "k" })
-- By an `out` that out:optional gave: the report's own, and the rank of its sections.
local owners, ranks = setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "k" })

---@param page yprof.Page
---@param interactive boolean
---@return yprof.Output
local function new_output(page, interactive)
  local out = errors.strict({ interactive = interactive }, "method of out", Output)
  pages[out] = page
  return out
end

---@param out any
---@return yprof.Page
local function page_of(out)
  return pages[out] or errors.fail "call the methods of out with a colon, as in out:value(...)"
end

---Keys are unique, as in JSON. Where an included report's key is taken, it gets that report's name.
---@param page yprof.Page
---@param section table
local function claim_key(page, section)
  local slot = (section.kind == "value" and "value " or "table ") .. section.key
  local earlier = page.keys[slot]
  local renamed = earlier and (section.from and section or earlier.from and earlier)
  if earlier and (not renamed or earlier.by == section.by) then
    errors.fail('the report already has a %s with the key "%s"', earlier.kind, section.key)
  end
  page.keys[slot] = renamed == section and earlier or section
  if renamed then
    renamed.key = renamed.from .. "." .. renamed.key
    claim_key(page, renamed)
  end
end

---@param out yprof.Output
---@param kind string
---@param key any
---@param how yprof.How?
---@return table section
---@return yprof.How
local function add(out, kind, key, how)
  local page = page_of(out)
  if type(key) ~= "string" then
    errors.fail('out:%s takes a key first, such as "sites", not a %s', kind, type(key))
  end
  if how ~= nil and type(how) ~= "table" then
    errors.fail('out:%s: its last argument is a table such as { title = "..." }', kind)
  end
  how = how or {}
  errors.check_fields(how, HOW, "out:" .. kind)
  local section =
    { kind = kind, key = key, title = how.title or key, detail = how.detail, group = how.group }
  section.by, section.from, section.optional = owners[out] or out, included[out], ranks[out]
  section.given_key, section.command = key, how.command
  claim_key(page, section)
  table.insert(page.sections, section)
  return section, how
end

---@param kind string
---@param rows any
---@param how yprof.How
---@param needed string[]? columns that this kind of section must have
---@return yprof.Query
---@return table<string, true> columns
local function to_query(kind, rows, how, needed)
  if type(rows) == "table" and type(rows.query) == "function" then
    rows = rows:query()
  elseif type(rows) == "table" then
    local is_one_row = #rows == 0 and next(rows) ~= nil and type(rawget(rows, "omitted")) ~= "table"
    rows = native.queries.table(how.columns, is_one_row and { rows } or rows)
  elseif not native.is_query(rows) then
    errors.fail("out:%s takes a query or a list of rows, not %s", kind, type(rows))
  end
  local columns = {}
  for _, column in ipairs(needed and rows:columns() or {}) do
    columns[column.name] = true
  end
  for _, name in ipairs(needed or {}) do
    if not columns[name] then
      errors.fail(
        'out:%s needs a column "%s", but has: %s',
        kind,
        name,
        table.concat(errors.sorted_keys(columns), ", ")
      )
    end
  end
  return rows, columns
end

---A sentence for a person. The first is the report's answer.
---@param format string as for string.format, if more arguments follow
function Output:text(format, ...)
  local text = select("#", ...) > 0 and string.format(format, ...) or tostring(format)
  table.insert(page_of(self).sections, { kind = "text", text = text, optional = ranks[self] })
end

---An `out` whose sections are left out of text that would not fit the screen with them.
---@param rank integer from 1; the higher, the sooner
---@return yprof.Output
function Output:optional(rank)
  if math.type(rank) ~= "integer" or rank < 1 then
    errors.fail("out:optional takes a whole number from 1, not %s", tostring(rank))
  end
  local out = new_output(page_of(self), self.interactive)
  owners[out], included[out], ranks[out] = owners[self] or self, included[self], rank
  return out
end

---@param key string
---@param value number
---@return yprof.Unit?
local function implied_unit(key, value)
  return key:find "bytes$" and "bytes"
    or key:find "_ns$" and "duration"
    or math.type(value) == "integer" and "count"
    or nil
end

---One figure. Nil reads "not measured".
---@param key string
---@param value number|string|boolean|yprof.Stack|nil
---@param how yprof.How?
function Output:value(key, value, how)
  local section, given = add(self, "value", key, how)
  if type(value) == "table" or type(value) == "function" or native.is_query(value) then
    errors.fail("out:value takes a number, text, a boolean or a stack; use out:table for rows")
  end
  local unit = given.unit or type(value) == "number" and implied_unit(key, value) or nil
  section.value = value
  local column = { "value", unit, type = not given.unit and "float" or nil }
  section.rows = native.queries.table({ column }, { { value = value } })
end

---@param key string
---@param rows yprof.Query|table[]
---@param how yprof.How?
function Output:table(key, rows, how)
  local section, given = add(self, "table", key, how)
  section.rows = to_query("table", rows, given)
  for _, earlier in ipairs(given.of and page_of(self).sections or {}) do
    if earlier.by == section.by and earlier.kind == "table" and earlier.given_key == given.of then
      section.parent = earlier
    end
  end
  if given.of and not section.parent then
    errors.fail('out:table: no earlier table has the key "%s"', given.of)
  end
end

---@param key string
---@param rows yprof.Query|table[] `low`, `high` and `count`, as query:histogram gives them
---@param how yprof.How?
function Output:histogram(key, rows, how)
  local section, given = add(self, "histogram", key, how)
  section.rows = to_query("histogram", rows, given, { "low", "high", "count" })
end

---@param key string
---@param rows yprof.Query|table[] `time` and a value; with `name`, one series a name
---@param how yprof.How?
function Output:series(key, rows, how)
  local section, given = add(self, "series", key, how)
  section.rows, section.style = to_query("series", rows, given, { "time" }), given.style or "line"
  if not STYLES[section.style] then
    errors.fail("out:series: %s", errors.unknown("style", section.style, STYLES))
  end
end

---@param key string
---@param rows yprof.Query|table[] anything with a `stack`, or a tree as query:tree gives it
---@param how yprof.How?
function Output:flame(key, rows, how)
  local section, given = add(self, "flame", key, how)
  local query, columns = to_query("flame", rows, given, {})
  if columns.parent and columns.value and not columns.stack then
    section.rows = query
    return
  end
  local weight, stack = columns.bytes and "bytes" or "count", nil
  for _, column in ipairs(query:columns()) do
    weight = column.weight and column.name or weight
    stack = stack or column.type == "stack" and column.name or nil
  end
  weight, stack = given.weight or weight, stack or "stack"
  if given.old then
    query, weight = query:group(stack):diff(given.old:group(stack), weight), "new"
  end
  section.name_totals = query:name_totals(weight)
  if given.moments and self.interactive then
    local history = query:history(given.moments, weight, { running = given.running })
    section.rows, section.inverted = history.tree, history.inverted
    section.moments, section.cells = history.moments, history.cells
    local has_blocks = columns.leaked and columns.lifetime
    section.style = has_blocks and "blocks" or given.running and "functions" or nil
    return
  end
  section.rows, section.inverted = query:tree(weight), query:tree(weight, { inverted = true })
end

---@class yprof.Facts what a check compared, for programs
---@field metric string?
---@field value number?
---@field limit number?
---@field [string] number|string|boolean|nil

---@param facts yprof.Facts
---@return yprof.Query
local function facts_row(facts)
  local columns = { "metric", "value", "limit" }
  for _, name in ipairs(errors.sorted_keys(facts)) do
    if name == "ok" or name == "message" then
      errors.fail('out:check: "%s" is taken; give that fact another name', name)
    elseif name ~= "metric" and name ~= "value" and name ~= "limit" then
      columns[#columns + 1] = name
    end
  end
  return native.queries.table(columns, { facts })
end

---A gate: if it fails, yprof exits with status 1.
---@param ok boolean?
---@param message string
---@param facts yprof.Facts?
function Output:check(ok, message, facts)
  local page = page_of(self)
  if type(ok) ~= "boolean" and ok ~= nil or type(message) ~= "string" then
    errors.fail(
      "out:check takes true or false and a message, not a %s and a %s",
      type(ok),
      type(message)
    )
  end
  local row = type(facts) == "table" and facts_row(facts) or nil
  table.insert(page.sections, { kind = "check", ok = ok, text = message, facts = row })
end

---Runs another report into this one.
---@param report string|yprof.Analysis a name, or a file relative to the calling one
---@param given table<string, any>? its options
---@return table<string, any> values what it gave to out:value, by key
function Output:include(report, given)
  local page = page_of(self)
  local job = analysis.job(report, given, errors.caller())
  local inner = new_output(page, self.interactive)
  included[inner] = job.name
  analysis.run(job, page.trace, inner)
  local values = {}
  for _, section in ipairs(page.sections) do
    if section.by == inner and section.kind == "value" then
      values[section.given_key] = section.value
    end
  end
  return values
end

for name, method in pairs(Output) do
  Output[name] = native.keep_caller(method --[[@as function]])
end

---@param job yprof.Job
---@param trace yprof.Trace
---@param interactive boolean
---@return {name: string, summary: string, sections: table[]}
function output.collect(job, trace, interactive)
  local page = { trace = trace, sections = {}, keys = {} }
  analysis.run(job, trace, new_output(page, interactive))
  for _, section in ipairs(job.name ~= "query" and page.sections or {}) do
    section.omitted = section.kind == "table" and section.rows:omitted() or nil
    section.of = section.parent and section.parent.key
  end
  local note = job.name ~= "query" and require("yprof.skipped").note(trace, page.sections)
  if note then
    table.insert(page.sections, { kind = "text", text = note })
  end
  local advice = job.name ~= "query" and require("yprof.unnamed").advice(trace, page.sections)
  for _, sentence in ipairs(advice or {}) do
    table.insert(page.sections, { kind = "text", text = sentence })
  end
  return { name = job.name, summary = job.analysis.summary, sections = page.sections }
end

return output
