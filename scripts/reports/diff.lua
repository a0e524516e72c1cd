local yp = require "yprof"
local callers = require "yprof.helpers.callers"
local charts = require "yprof.helpers.charts"
local explore = require "yprof.helpers.explore"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local measures = require "yprof.helpers.measures"
local reach = require "yprof.helpers.reach"
local stacks = require "yprof.helpers.stacks"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

local MINOR = { allocated = true, p95 = true, slowest = true }
local NOISE_SHARE = 0.05
-- Beside a larger change, one under this share is left to the totals.
local SLIGHT_SHARE = 0.01

---@param measure yprof.helpers.Measure
---@return boolean
local function is_main(measure)
  return not MINOR[measure.metric or measure.name]
end

---@class yprof.reports.Figure
---@field measure yprof.helpers.Measure
---@field old integer
---@field new integer
---@field noise number? a change below this, or below a twentieth, is no news
---@field changes yprof.helpers.Changes? if it has stacks, and they are shown

---@param measure yprof.helpers.Measure
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run
---@return number?
local function noise_of(measure, new, old)
  local is_leaked = (measure.metric or measure.name) == "leaked"
  if is_leaked and (measures.lacks_leaks(new) or measures.lacks_leaks(old)) then
    return math.huge
  end
  local sampling = measures.SURE_ERRORS * measures.sampling_error(measure, new, old)
  return sampling > 0 and sampling or measure.noise
end

---The figures that both traces have. Of other heaps than the default, those that are not 0 in both.
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run
---@return yprof.reports.Figure[]
local function compare(new, old)
  local heaps = new.opt.heap or #new.trace:heaps() > 0 and #old.trace:heaps() > 0
  local drawn = new.trace:has "frames" and old.trace:has "frames"
  -- Heaps come first, since they have the sites that explain resident memory.
  local figures, all = {}, {}
  for _, measure in ipairs(measures.ALL) do
    all[#all + 1] = measure.blocks and measure or nil
  end
  for _, name in ipairs(heaps and heap.others(new.trace, new.opt) or {}) do
    for _, measure in ipairs(measures.ALL) do
      all[#all + 1] = measure.blocks and measures.of_heap(measure, name) or nil
    end
  end
  for _, measure in ipairs(measures.ALL) do
    all[#all + 1] = not measure.blocks and measure or nil
  end
  for _, each in ipairs(stacks.tables(new.trace)) do
    all[#all + 1] = each.name ~= "cpu" and measures.of_table(each) or nil
  end
  for _, measure in ipairs(all) do
    local recorded = measure.blocks and heaps or measure.percentile and drawn
    if recorded or measure.table or measure.value then
      local figure = {
        measure = measure,
        old = measures.value(measure, old),
        new = measures.value(measure, new),
      }
      local is_idle = measure.heap and figure.old == 0 and figure.new == 0
      if figure.old and figure.new and not is_idle then
        figures[#figures + 1], figure.noise = figure, noise_of(measure, new, old)
      end
    end
  end
  return figures
end

---The passes and the spans, if both traces have them.
---@param new yprof.helpers.Run
---@param old yprof.helpers.Run
---@return {part: yprof.helpers.Part, changes: yprof.Query}[]
local function compare_parts(new, old)
  local found = {}
  for _, part in ipairs(measures.PARTS) do
    if new.trace:has(part.table) and old.trace:has(part.table) then
      found[#found + 1] = { part = part, changes = measures.changed_medians(part, new, old) }
    end
  end
  return found
end

---@param title string
---@param figure {old: integer, new: integer}
---@param unit string
---@param noise number?
---@return string? clause nil if the change is no news
local function describe_change(title, figure, unit, noise)
  local size = math.abs(figure.new - figure.old)
  if size <= (noise and math.max(noise, figure.old * NOISE_SHARE) or 0) then
    return nil
  end
  return ("%s %s by %s%s"):format(
    title,
    figure.new > figure.old and "rose" or "fell",
    yp.format(size, unit),
    figure.old > 0 and (" (%s)"):format(words.share(size, figure.old)) or ""
  )
end

---The figures for the headline. What is lost is news however little it changed.
---@param figures yprof.reports.Figure[]
---@return yprof.reports.Figure[]
local function headline_figures(figures)
  local main, notable = {}, {}
  local any_large = false
  for _, figure in ipairs(figures) do
    local measure = figure.measure
    if is_main(measure) then
      local is_large = math.abs(figure.new - figure.old) > SLIGHT_SHARE * math.abs(figure.old)
      main[#main + 1] = figure
      notable[#notable + 1] = (is_large or measure.name == "lost") and figure or nil
      any_large = any_large or is_large and measure.blocks ~= nil
    end
  end
  return any_large and notable or main
end

---@param figures table[]
---@param parts table[]
---@param estimated boolean
---@return string
local function answer(figures, parts, estimated)
  local changes, named = {}, {}
  for _, figure in ipairs(headline_figures(figures)) do
    local measure, cause = figure.measure, figure.changes and figure.changes.cause
    local clause = describe_change(measure.title, figure, measure.unit, figure.noise)
    local name = clause and cause and callers.name(cause)
    if name and cause and not named[name] then
      local most = cause.delta / (figure.new - figure.old) > 0.5
      clause, named[name] =
        ("%s, %s in %s"):format(clause, most and "mostly" or "partly", name), true
    end
    changes[#changes + 1] = clause or nil
  end
  for _, each in ipairs(parts) do
    local most = each.changes:at(1)
    if most and most.old and most.new then
      local title = ("the %s %s"):format(each.part.name, words.name(most.label or most.name))
      changes[#changes + 1] = describe_change(title, most, "duration", measures.FRAME_NOISE)
    end
  end
  if #changes == 0 then
    return estimated and "No main figure changed by more than sampling can explain."
      or "The main figures are the same in both traces."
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
    { title = "Totals", detail = #rows == 0 }
  )
end

---@param key string
---@param title string
---@param changes yprof.Query
---@param out yprof.Output
local function show_changes(key, title, changes, out)
  out:table(key, changes, { title = title, detail = changes:count() == 0 })
end

---@param figure yprof.reports.Figure
---@param side "new"|"old"
---@param rows yprof.Query of that run
---@param weight string
---@param out yprof.Output
local function show_callers(figure, side, rows, weight, out)
  local changes, sites, shown_as = assert(figure.changes), {}, {}
  for row in changes.sites:each() do
    for _, site in ipairs(changes.names[side][row.site] or {}) do
      sites[#sites + 1], shown_as[site] = site, row.site
    end
  end
  local how = { title = "Callers in the " .. side .. " trace", shown_as = shown_as }
  explore.callers(out, figure.measure.name, rows:where { site = { any = sites } }, weight, how)
end

---@param figure yprof.reports.Figure
---@param runs {new: yprof.helpers.Run, old: yprof.helpers.Run}
---@param out yprof.Output
local function show_figure(figure, runs, out)
  local measure, changes = figure.measure, figure.changes
  local title = measure.title:gsub("^%l", string.upper)
  local rows, weight = measures.rows(measure, runs.new)
  if rows and out.interactive then
    local how = { title = title, weight = weight, old = (measures.rows(measure, runs.old)) }
    how.group = "flames"
    out:flame(measure.name .. "_flame", rows, how)
  end
  if changes then
    show_changes(measure.name, title .. ", by site", changes.sites, out)
    if out.interactive then
      for _, side in ipairs { "new", "old" } do
        local own = measures.rows(measure, runs[side])
        if own then
          show_callers(figure, side, own, weight, out)
        end
      end
    end
    -- The sites have the caller that changed most, so this adds something only if others did too.
    local is_news = changes.callers:count() > changes.sites:where({ caller = {} }):count()
    local how = { title = title .. ", by caller", detail = not is_news }
    out:table(measure.name .. "_callers", changes.callers, how)
  end
end

---@param run yprof.helpers.Run
---@return string
local function name_trace(run)
  local info = run.trace:info()
  return info.path and ("%s (%s)"):format(info.path, info.command) or info.command
end

---A heap that one recording lacks would seem to have come from nothing, or be passed over.
---@param runs {new: yprof.helpers.Run, old: yprof.helpers.Run}
---@param out yprof.Output
local function show_lone_heaps(runs, out)
  for _, sides in ipairs { { "old", "new" }, { "new", "old" } } do
    local only, other = runs[sides[1]].trace, runs[sides[2]].trace
    for _, name in ipairs((runs.new.opt.heap or "") == "" and heap.own_heaps(only) or {}) do
      if not measures.has_heap(other, name) then
        out:text("Only the %s trace has the %s heap.", sides[1], name)
      end
    end
  end
end

---@param run yprof.helpers.Run
---@param which string
---@param out yprof.Output
local function show_gaps(run, which, out)
  local scans = run.leaks and run.leaks.scans
  for _, gap in ipairs(scans and scans.expected and reach.gaps(scans) or {}) do
    out:text("In the %s trace, lost bytes were %s.", which, gap)
  end
  if run.leaks and measures.lacks_leaks(run) then
    out:text("In the %s trace, bytes not freed leave out a process that was still running.", which)
  end
end

return yp.analysis {
  summary = "What changed since a baseline: memory, leaks, CPU time, and frame times",
  options = heap.options(
    frames.options(suppress.options {
      baseline = { type = "text", help = "the older store" },
    }),
    5
  ),
  prepare = suppress.rules,
  run = function(trace, opt, out)
    if not opt.baseline then
      error("name the older store: yprof diff OLD NEW, or the option baseline", 0)
    end
    heap.fit_rows(opt, out)
    local new, old = measures.pair(trace, opt)
    local runs = { new = new, old = old }
    local figures, parts = compare(new, old), compare_parts(new, old)
    if #figures + #parts == 0 then
      error("the traces have neither a heap nor frames in common, nor a table with stacks", 0)
    end

    for _, figure in ipairs(figures) do
      if measures.rows(figure.measure, new) and (is_main(figure.measure) or out.interactive) then
        local how = { change = figure.new - figure.old }
        figure.changes = measures.changes(figure.measure, runs, opt.top, how)
      end
    end

    out:text("%s", answer(figures, parts, measures.sample(new, old) ~= nil))
    if out.interactive then
      out:text("Old: %s. New: %s.", name_trace(old), name_trace(new))
    end
    show_lone_heaps(runs, out)
    measures.caveats(new, old, out)
    show_gaps(old, "old", out)
    show_gaps(new, "new", out)
    heap.completeness(old.trace, "The old trace", out)
    heap.completeness(trace, "The new trace", out)
    show_totals(figures, out)
    if out.interactive and new.view then
      charts.live_bytes(new.view, out, false, ", in the new trace")
    end
    for _, figure in ipairs(figures) do
      show_figure(figure, runs, out)
    end
    for _, each in ipairs(parts) do
      local title = "Median time, by " .. each.part.name
      show_changes(each.part.table, title, each.changes:limit(opt.top), out)
    end
  end,
}
