-- Tables of holders, from the reachable rows of the table `reach`.
local explore = require "yprof.helpers.explore"
local words = require "yprof.helpers.words"

local holding = {}

holding.SHARED = "(shared)"
holding.KEYS = { "holder", "holder_module", "root" }
holding.PAGE_ROWS = 100
holding.COLUMNS = "bytes:bytes share:ratio count:count holder:text nearest:text module:text"

---Blocks, unlike the table `reach`, know a holder only by its name.
---@param view yprof.helpers.View
---@return string[]
function holding.keys(view)
  return view.stretch and { "holder" } or holding.KEYS
end

---@param row table with the KEYS
---@return table condition that the rows of the same holder meet
function holding.same(row)
  return { holder = row.holder, holder_module = row.holder_module, root = row.root }
end

---@param columns string
---@param rows table[] with the KEYS
---@return yprof.Query
function holding.table(columns, rows)
  for _, row in ipairs(rows) do
    row.module, row.nearest = row.holder_module, row.holder == holding.SHARED and row.root or nil
  end
  return words.table(columns, rows)
end

---Lets the rows of the table "holders" open their heaviest stacks.
---@param rows table[] as `table` has left them
---@param held yprof.Query
---@param out yprof.Output
function holding.open_rows(rows, held, out)
  local of = { rows = rows, keys = "holder nearest module", condition = holding.same }
  explore.callers_of_rows(out, "holders", held, "bytes", of)
end

return holding
