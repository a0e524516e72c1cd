-- What the overview's page takes from the reports that text only points to: holders, resident
-- memory, CPU time and waits.
local causes = require "yprof.helpers.resident_causes"
local cpu = require "yprof.helpers.cpu"
local explore = require "yprof.helpers.explore"
local holding = require "yprof.helpers.holding"
local stacks = require "yprof.helpers.stacks"
local thread_time = require "yprof.helpers.thread_time"
local waits = require "yprof.helpers.waits"
local words = require "yprof.helpers.words"

local overview_page = {}

---@param view yprof.helpers.View
---@param scans yprof.helpers.Scans?
---@param out yprof.Output
local function show_holders(view, scans, out)
  local held = scans and scans.rows and scans.rows:where { reach = "reachable" }
  if not held or held:count() == 0 then
    return
  end
  local groups, total = held:group(table.unpack(holding.keys(view))), view:total(held)
  local rows = groups:top(holding.PAGE_ROWS, "bytes"):rows()
  for _, row in ipairs(rows) do
    row.share = words.ratio(row.bytes, total.bytes)
  end
  out:table("holders", holding.table(holding.COLUMNS, rows), { title = "Holders" })
  holding.open_rows(rows, held, out)
end

---@param view yprof.helpers.View
---@param opt table
---@param out yprof.Output
local function show_resident(view, opt, out)
  local chosen = { process = opt.process, from = opt.from, to = opt.to }
  local snapshots = causes.snapshots(view.trace, chosen)
  if snapshots[1] then
    local row = causes.of(view.trace, snapshots[1])
    local process = #snapshots > 1 and (" of pid %d"):format(row.pid) or ""
    local title = ("Resident memory%s %s"):format(process, causes.when(row))
    out:table("resident_causes", causes.ranking(causes.rows(row), row.bytes), { title = title })
  end
end

---@param view yprof.helpers.View
---@param findings yprof.helpers.Findings
---@param opt table
---@param out yprof.Output
function overview_page.memory(view, findings, opt, out)
  show_holders(view, findings.leaks.scans, out)
  show_resident(view, opt, out)
end

---@param trace yprof.Trace
---@param opt table
---@param out yprof.Output
local function show_cpu(trace, opt, out)
  local rows = cpu.samples(trace, opt)
  local total = rows:sum "duration" or 0
  out:flame("cpu_flame", rows, { title = "CPU time", weight = "duration", group = "flames" })
  local whole_run = { process = opt.process }
  explore.thread_time(trace, "cpu", cpu.samples(trace, whole_run), whole_run, out)
  local functions = thread_time.longest(rows:group "running", opt.top, total)
  for _, row in ipairs(functions) do
    row["function"] = row.running
  end
  local how = { title = "CPU time, by function", detail = total == 0 }
  out:table("functions", words.table("duration:duration share:ratio function:text", functions), how)
  explore.callers(out, "functions", rows, "duration", { by = "running" })
end

---@param trace yprof.Trace
---@param opt table
---@param out yprof.Output
local function show_waits(trace, opt, out)
  local rows = thread_time.rows(trace, "waits", opt)
  out:flame("waits_flame", rows, { title = "Waits", weight = "duration", group = "flames" })
  local whole_run = { process = opt.process }
  explore.thread_time(trace, "waits", thread_time.rows(trace, "waits", whole_run), whole_run, out)
  waits.show_sites(rows, opt.top, "wait_sites", "Waits, by site", out)
end

---A flame graph for each table with stacks, and more for CPU time and waits.
---@param trace yprof.Trace
---@param opt table
---@param out yprof.Output
function overview_page.tables(trace, opt, out)
  local chosen = { process = opt.process, from = opt.from, to = opt.to, top = opt.top }
  for _, each in ipairs(stacks.tables(trace)) do
    if each.name == "cpu" and cpu.recorded(trace) then
      show_cpu(trace, chosen, out)
    elseif each.name == "waits" and waits.recorded(trace) then
      show_waits(trace, chosen, out)
    else
      local how = { title = each.title, weight = each.weight, group = "flames" }
      out:flame("table_" .. each.name .. "_flame", stacks.rows(trace, each, opt), how)
    end
  end
end

return overview_page
