local yp = require "yprof"
local cpu = require "yprof.helpers.cpu"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local thread_time = require "yprof.helpers.thread_time"
local words = require "yprof.helpers.words"

local NOTABLE = 0.05

---@param view yprof.helpers.Cpu
---@param samples integer
---@param preempted integer
---@param out yprof.Output
local function explain(view, samples, preempted, out)
  local notable = math.max(view.total * NOTABLE, yp.ms(1))
  if samples == 0 and view.total > view.unsampled then
    out:text "Its functions are guessed from other brief threads that started as it did."
  elseif samples > 0 and samples < cpu.FEW_SAMPLES then
    out:text("The shares are rough: they rest on %s.", words.count(samples, "sample"))
  end
  if view.unnamed > view.total / 2 then
    out:text "Most of it is in code with no symbols; keep them, or install the debug files."
  end
  if view.recording == 0 and view.stalled > notable then
    out:text("Recording stalled the threads for %s, which is left out.", words.time(view.stalled))
  elseif view.recording + view.stalled > notable then
    out:text(
      "Recording took %s more in the program's threads%s, which is left out.",
      words.time(view.recording),
      view.stalled > notable and (" and stalled them for %s"):format(words.time(view.stalled)) or ""
    )
  end
  if preempted > notable then
    out:text("Threads also waited for a free CPU for at least %s.", words.time(preempted))
  end
end

---@param view yprof.helpers.Cpu
---@param opt table
---@return yprof.Query
local function function_table(view, opt)
  local totals, rows = cpu.totals(view.rows), {}
  for _, each in ipairs(view.functions) do
    each.total = totals[each["function"]].total
    totals[each["function"]] = each
  end
  for _, each in pairs(totals) do
    each.self = each.self or 0
    each.share = words.ratio(each[opt.sort], view.total)
    local shown = each.self > 0 or opt.sort == "total" and not cpu.STARTUP[each["function"]]
    rows[#rows + 1] = shown and each or nil
  end
  local other = opt.sort == "self" and "total" or "self"
  table.sort(rows, function(a, b)
    if a[opt.sort] ~= b[opt.sort] then
      return a[opt.sort] > b[opt.sort]
    elseif a[other] ~= b[other] then
      return a[other] > b[other]
    end
    return a["function"] < b["function"]
  end)
  local shown = table.move(rows, 1, math.min(#rows, opt.top), 1, {})
  shown.omitted = { rows = #rows - #shown, self = 0 }
  for index = #shown + 1, #rows do
    shown.omitted.self = shown.omitted.self + rows[index].self
  end
  return words.table(
    "self:duration total:duration share:ratio function:text file:text line:id module:text",
    shown
  )
end

---@param opt table
local function check_options(opt)
  if opt.sort ~= "self" and opt.sort ~= "total" then
    error(('sort must be "self" or "total", not "%s"'):format(opt.sort), 0)
  end
end

return yp.analysis {
  summary = "Which functions use the CPU time",
  options = thread_time.options {
    sort = { default = "self", help = "self, or total: with the functions that each one calls" },
  },
  prepare = check_options,
  run = function(trace, opt, out)
    check_options(opt)
    heap.fit_rows(opt, out)
    local view = cpu.view(trace, opt)
    local samples = view.samples
    local preempted = view.rows:sum "preempted" or 0

    out:text("%s.", cpu.describe(view))
    explain(view, samples, preempted, out)
    thread_time.caveats(trace, out)
    heap.values(out, {
      { "cpu_ns", view.total, "duration", "CPU time" },
      { "samples", samples, "count", "Samples" },
      { "recording_ns", view.recording, "duration", "Recording's own" },
      { "stalled_ns", view.stalled, "duration" },
      { "preempted_ns", preempted, "duration" },
      { "complete", trace:info().complete },
    })
    if out.interactive then
      local whole_run = cpu.samples(trace, { process = opt.process, thread = opt.thread })
      explore.thread_time(trace, "cpu", whole_run, opt, out)
      out:flame("flame", view.rows, { title = "CPU time", weight = "duration" })
    end
    local how = { title = "Functions", detail = view.total == 0 }
    out:table("functions", function_table(view, opt), how)
    explore.callers(out, "functions", view.rows, "duration", { by = "running" })
    thread_time.breakdown(view.rows, view.total, opt, "preempted:duration", out)
  end,
}
