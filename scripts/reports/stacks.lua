local yp = require "yprof"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local stacks = require "yprof.helpers.stacks"

local options = heap.options({
  table = { type = "text", help = "a table with stacks; by default the first" },
  weight = { type = "text", help = "the amount to add up, or count; by default the table's own" },
  stacks = { default = 3, help = "stacks to show" },
}, 5)
options.heap = nil

return yp.analysis {
  summary = "Where the weight of any table with stacks comes from: sites and a flame graph",
  options = options,
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    local name = opt.table or (stacks.tables(trace)[1] or {}).name
    if not name then
      error("no source recorded a table with stacks; for a heap, see the report hotspots", 0)
    end
    local chosen = stacks.table(trace, name, opt.weight)
    local rows = stacks.rows(trace, chosen, opt)

    out:text("The table %s.", stacks.describe(rows, chosen, opt))
    if stacks.has_negative(rows, chosen) then
      out:text "Some stacks weigh less than 0, which a call tree cannot draw."
    end
    heap.completeness(trace, "The trace", out)
    heap.values(out, {
      { "table", name },
      { "weight", chosen.weight },
      { "total", stacks.total(rows, chosen), chosen.unit, "Total" },
      { "rows", rows:count(), "count", "Rows" },
      { "complete", trace:info().complete },
    })
    out:flame("flame", rows, { title = "Call tree", weight = chosen.weight })
    out:table("sites", stacks.heaviest(rows, chosen, opt.top, "site"), { title = "Heaviest sites" })
    explore.callers(out, "sites", rows, chosen.weight)
    local heaviest = stacks.heaviest(rows, chosen, opt.stacks, chosen.stack)
    out:table("stacks", heaviest, { title = "Heaviest stacks", detail = opt.stacks == 0 })
  end,
}
