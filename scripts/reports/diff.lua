local yp = require "yprof"
local charts = require "yprof.helpers.charts"
local heap = require "yprof.helpers.heap"
local measures = require "yprof.helpers.measures"
local stacks = require "yprof.helpers.stacks"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

local PAGE_ROWS = 25
local MAIN = { peak = true, allocations = true, leaked = true, p50 = true, p99 = true }

---@param measure yprof.helpers.Measure
---@return boolean
local function is_main(measure)
  return MAIN[measure.name] or measure.table ~= nil
end

---The figures that both traces have.
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run
---@return {measure: yprof.helpers.Measure, old: integer, new: integer}[]
local function compare(new, old)
  local heaps = new.opt.heap or #new.trace:heaps() > 0 and #old.trace:heaps() > 0
  local frames = new.trace:has "frames" and old.trace:has "frames"
  local figures, all = {}, { table.unpack(measures.ALL) }
  for _, each in ipairs(stacks.tables(new.trace)) do
    all[#all + 1] = measures.of_table(each)
  end
  for _, measure in ipairs(all) do
    if measure.blocks and heaps or measure.percentile and frames or measure.table then
      local figure = {
        measure = measure,
        old = measures.value(measure, old),
        new = measures.value(measure, new),
      }
      figures[#figures + 1] = figure.old and figure.new and figure or nil
    end
  end
  return figures
end

---@param figures table[]
---@return string
local function answer(figures)
  local changes = {}
  for _, figure in ipairs(figures) do
    if figure.old ~= figure.new and is_main(figure.measure) then
      local size = math.abs(figure.new - figure.old)
      changes[#changes + 1] = ("%s %s by %s%s"):format(
        figure.measure.title,
        figure.new > figure.old and "rose" or "fell",
        yp.format(size, figure.measure.unit),
        figure.old > 0 and (" (%s)"):format(words.share(size, figure.old)) or ""
      )
    end
  end
  if #changes == 0 then
    return "The main figures are the same in both traces."
  end
  return (table.concat(changes, "; "):gsub("^%l", string.upper)) .. "."
end

---@param figures table[]
---@param out yprof.Output
local function show_totals(figures, out)
  local rows = {}
  for index, figure in ipairs(figures) do
    local measure = figure.measure
    local key = measures.key(measure)
    heap.values(out, {
      { "old_" .. key, figure.old, measure.unit },
      { "new_" .. key, figure.new, measure.unit },
      { "delta_" .. key, figure.new - figure.old, measure.unit, "Change in " .. measure.title },
    })
    rows[index] = {
      figure = measure.title,
      old = yp.format(figure.old, measure.unit),
      new = yp.format(figure.new, measure.unit),
      change = figure.old == figure.new and "none"
        or measures.change(figure.old, figure.new, measure.unit),
    }
  end
  out:table(
    "totals",
    words.table("figure:text old:text new:text change:text", rows),
    { title = "Totals" }
  )
end

---@param key string
---@param title string
---@param changes yprof.Query
---@param top integer
---@param out yprof.Output
local function show_changes(key, title, changes, top, out)
  local rows = changes:limit(top):rows()
  out:table(key, yp.table(changes:columns(), rows), { title = title, detail = #rows == 0 })
end

return yp.analysis {
  summary = "What changed since a baseline: peak, allocations, leaks, frame and pass times",
  options = heap.options(
    suppress.options {
      baseline = { type = "text", help = "the older store" },
    },
    5
  ),
  prepare = suppress.rules,
  run = function(trace, opt, out)
    if not opt.baseline then
      error("name the older store: yprof diff OLD NEW, or the option baseline", 0)
    end
    local new, old = measures.pair(trace, opt)
    local figures = compare(new, old)
    if #figures == 0 then
      error("the traces have neither a heap nor frames in common, nor a table with stacks", 0)
    end

    out:text("%s", answer(figures))
    measures.sampling(new, old, out)
    heap.completeness(old.trace, "The old trace", out)
    heap.completeness(trace, "The new trace", out)
    show_totals(figures, out)
    if out.interactive and new.view then
      charts.live_bytes(new.view, out)
    end
    local top = out.interactive and math.max(opt.top, PAGE_ROWS) or opt.top
    for _, figure in ipairs(figures) do
      local measure = figure.measure
      local title = measure.title:gsub("^%l", string.upper)
      local rows, weight = measures.rows(measure, new)
      if rows and out.interactive then
        local how = { title = title, weight = weight, old = (measures.rows(measure, old)) }
        how.group = "flames"
        out:flame(measure.name .. "_flame", rows, how)
      end
      if rows and (is_main(measure) or out.interactive) then
        show_changes(
          measure.name,
          title .. ", by site",
          measures.changed_sites(measure, new, old),
          top,
          out
        )
      end
    end
    if trace:has "passes" and old.trace:has "passes" then
      show_changes("passes", "Median time, by pass", measures.changed_passes(new, old), top, out)
    end
  end,
}
