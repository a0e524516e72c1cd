-- The tables whose rows have a stack and a weight, whichever source recorded them.
local yp = require "yprof"
local cpu = require "yprof.helpers.cpu"
local stretch = require "yprof.helpers.stretch"
local waits = require "yprof.helpers.waits"
local words = require "yprof.helpers.words"

local stacks = {}

---@class yprof.helpers.StackTable
---@field name string
---@field stack string the column of stacks
---@field weight string the column to add up, or "count"
---@field unit string
---@field title string such as "waits (duration)"

---@param trace yprof.Trace
---@param name string
---@param weight string? a column other than the table's own weight
---@return yprof.helpers.StackTable
function stacks.table(trace, name, weight)
  local rows, info = trace:table(name), trace:describe(name)
  if not info or not info.stack then
    error(('"%s" is no table of a source with stacks'):format(name), 0)
  end
  weight = weight or info.role ~= "counter" and info.value or "count"
  local valid = {}
  for _, column in ipairs(rows:group(info.stack):columns()) do
    if column.amount and column.type == "integer" then
      if column.name == weight then
        local unit = column.unit == "id" and "count" or column.unit
        local title = ("%s (%s)"):format(name, weight)
        return { name = name, stack = info.stack, weight = weight, unit = unit, title = title }
      end
      valid[#valid + 1] = column.name
    end
  end
  local message = 'the table "%s" has no amount "%s" in whole numbers (there are: %s)'
  error(message:format(name, weight, table.concat(valid, ", ")), 0)
end

---@param rows yprof.Query
---@param name string
---@return boolean
local function has_column(rows, name)
  for _, column in ipairs(rows:columns()) do
    if column.name == name then
      return true
    end
  end
  return false
end

---All of them. A list without a weight only gives names to stacks, so it is left out. So is a
---table with a column `snapshot`, whose rows describe the same memory at several moments.
---@param trace yprof.Trace
---@return yprof.helpers.StackTable[]
function stacks.tables(trace)
  local found = {}
  for _, name in ipairs(trace:tables()) do
    local info = trace:describe(name)
    if info and info.stack and info.role ~= "counter" and (info.value or info.role ~= "list") then
      local adds_up = not has_column(trace:table(name), "snapshot")
      found[#found + 1] = adds_up and stacks.table(trace, name) or nil
    end
  end
  return found
end

---@param trace yprof.Trace
---@param of yprof.helpers.StackTable
---@param opt table with `process`, and perhaps `wrappers`, `from` and `to`
---@return yprof.Query
function stacks.rows(trace, of, opt)
  if opt.wrappers then
    trace:wrappers(opt.wrappers)
  end
  local rows = trace:table(of.name, { process = opt.process })
  return has_column(rows, "time") and stretch.rows(stretch.of(trace, opt), rows) or rows
end

---@param rows yprof.Query
---@param of yprof.helpers.StackTable
---@return integer? total nil if no row's weight was measured
function stacks.total(rows, of)
  local all = rows:group():at(1)
  return (all or { [of.weight] = 0 })[of.weight]
end

---Whether some rows take weight away. The total is then no whole to have a share of.
---@param rows yprof.Query
---@param of yprof.helpers.StackTable
---@return boolean
function stacks.has_negative(rows, of)
  return rows:group(of.stack):where({ [of.weight] = { max = -1 } }):count() > 0
end

---The heaviest groups, with their shares.
---@param rows yprof.Query
---@param of yprof.helpers.StackTable
---@param top integer
---@param key string "site" or the column of stacks
---@return yprof.Query
function stacks.heaviest(rows, of, top, key)
  local total = stacks.total(rows, of)
  local shares = of.weight ~= "share" and not stacks.has_negative(rows, of)
  local by = key == "site" and key or "call_path"
  local groups = rows:group(by):except { [of.weight] = 0 }
  local found = groups:top(top, of.weight):rows()
  for index, group in ipairs(found) do
    local weight = group[of.weight]
    found[index] = { share = shares and words.ratio(weight, total) or nil, count = group.count }
    found[index][of.weight], found[index][key] = weight, group[by]
  end
  local columns = { { of.weight, of.unit }, shares and { "share", "ratio" } or nil }
  if of.weight ~= "count" then
    columns[#columns + 1] = { "count", "count" }
  end
  columns[#columns + 1] = { key, key == "site" and "text" or "stack" }
  return yp.table(columns, found)
end

---@param rows yprof.Query
---@return boolean
local function names_processes(rows)
  return has_column(rows, "pid") or has_column(rows, "image")
end

---"waits (duration): 3.00 s in 12 rows, 80.0% from lock".
---@param rows yprof.Query
---@param of yprof.helpers.StackTable
---@param opt table with `process`
---@return string
function stacks.describe(rows, of, opt)
  local total, first = stacks.total(rows, of), stacks.heaviest(rows, of, 1, "site"):at(1)
  local source = ""
  if total and first and first[of.weight] > 0 then
    local part = of.weight ~= "share" and first.share and yp.format(first.share, "ratio")
      or yp.format(first[of.weight], of.unit)
    source = (", %s from %s"):format(part, words.name(first.site))
  end
  return ("%s: %s%s%s%s%s"):format(
    of.title,
    yp.format(total, of.unit),
    of.weight ~= "count" and " in " .. words.count(rows:count(), "row") or "",
    opt.process and not names_processes(rows) and " of all processes" or "",
    (opt.from or opt.to) and not has_column(rows, "time") and " of the whole run" or "",
    source
  )
end

---A sentence for each such table.
---@param trace yprof.Trace
---@param opt table
---@param out yprof.Output
function stacks.summarise(trace, opt, out)
  for _, each in ipairs(stacks.tables(trace)) do
    local rows = stacks.rows(trace, each, opt)
    if each.name == "cpu" and cpu.recorded(trace) then
      local view = cpu.view(trace, { process = opt.process, from = opt.from, to = opt.to })
      local samples = view.samples
      local is_rough = samples > 0 and samples < cpu.FEW_SAMPLES
      local basis = is_rough and (", by only %s"):format(words.count(samples, "sample")) or ""
      out:text("%s%s; see yprof report cpu.", cpu.describe(view), basis)
    elseif each.name == "waits" and waits.recorded(trace) then
      out:text("%s; see yprof report waits.", waits.describe(rows, opt)[1])
    else
      local about = stacks.describe(rows, each, opt)
      local setting = words.setting("table", each.name)
      out:text("The table %s; see yprof report stacks %s.", about, setting)
    end
  end
end

return stacks
