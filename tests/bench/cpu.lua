-- What sampling CPU time and timing waits cost, beside perf, and whether the profiles agree.
local bench = require "harness"
local workloads = require "workloads"

local suites = {}

local MAX_ADDED = 2 -- percent
local MAX_DIFFERENCE = 3 -- percentage points
local TOP = 5
local PERF = "perf record -q -e cpu-clock -F 1000 --call-graph dwarf -o perf.data --"
local FAST_PERF = "perf record -q -e cpu-clock -F 4000 --call-graph fp -o perf.data --"
-- Short ones with different habits, so that many rounds fit. WORKLOADS chooses others.
local NAMES = os.getenv "WORKLOADS" and workloads.names or { "sqlite", "lua", "perl", "jq" }

local function has_perf()
  return os.execute(PERF .. " true >/dev/null 2>&1")
end

-- The clock runs around the program alone, so a profiler's own start and end do not count.
function suites.cpu()
  local perf = has_perf()
  local ratios = { cpu = {}, ticks = {}, waits = {}, perf = {} }
  local title = "The program's CPU time, against alone"
  bench.header(title, "workload", "alone", "cpu", "cpu, ticks only", "waits", "perf")
  for _, name in ipairs(NAMES) do
    local best = bench.fastest({
      alone = workloads.command(name, "TIMED"),
      cpu = workloads.record(name, "", "--source cpu", "TIMED"),
      ticks = workloads.record(name, "", "--source cpu --set cpu.perf_events=false", "TIMED"),
      waits = workloads.record(name, "", "--source waits", "TIMED"),
      perf = perf and workloads.command(name, PERF .. " TIMED") or nil,
    }, bench.runs + 2, "cpu")
    local cells = {}
    for index, key in ipairs { "cpu", "ticks", "waits", "perf" } do
      table.insert(ratios[key], best[key] and best[key] / best.alone)
      cells[index] = best[key] and ("%.3f"):format(best[key] / best.alone) or "-"
    end
    bench.row("%s | %.2f s | %s", name, best.alone, table.concat(cells, " | "))
    os.remove(name .. ".yprof") -- other suites take it for a recording of the heap
  end
  local function added(key)
    return 100 * bench.geometric_mean(ratios[key]) - 100
  end
  local beside = perf and ("; perf adds %.1f%%"):format(added "perf") or ""
  for _, source in ipairs { "cpu", "waits" } do
    local text = "%s adds %.1f%% (at most %d%%%s)"
    bench.target(added(source) <= MAX_ADDED, text, source, added(source), MAX_ADDED, beside)
  end
end

-- The two choose different names for a function that has several.
local function add(shares, name, amount)
  name = name:gsub("@.*", ""):gsub("%.%l+[.%d]*$", ""):gsub("^__GI_", ""):gsub("^__libc_", "")
  name = name:gsub("^cfree$", "free"):gsub("^__memmove_", "__memcpy_")
  shares[name] = (shares[name] or 0) + amount
end

-- yprof puts the kernel's time where the program entered it: perf's innermost frame in user code.
local function add_perf_samples(shares)
  local counted = true
  local samples = bench.output "perf script -i perf.data --no-inline -F comm,ip,sym,dso 2>/dev/null"
  for line in samples:gmatch "[^\n]+" do
    local name, module = line:match "^\t%s*%x+ (.*) %((.*)%)$"
    if not name then
      counted = false
    elseif not counted and module:find "^/" then
      add(shares, name:find "@plt$" and "[unknown]" or name, 1) -- no symbol covers those
      counted = true
    end
  end
end

local function add_yprof_samples(shares)
  local rows = bench.output(
    "yprof report cpu cpu.yprof --set top=100000 --format json | jq -r '%s'",
    ".tables.functions[] | [.self, .function] | @tsv"
  )
  for time, name in rows:gmatch "(%d+)\t([^\n]+)" do
    add(shares, name:find "%(no symbols%)$" and "[unknown]" or name, tonumber(time))
  end
end

local function percentages(amounts)
  local shares, names, total = {}, {}, 0
  for name, amount in pairs(amounts) do
    names[#names + 1], total = name, total + amount
  end
  for name, amount in pairs(amounts) do
    shares[name] = 100 * amount / total
  end
  table.sort(names, function(a, b) return shares[a] > shares[b] end)
  return shares, table.move(names, 1, TOP, 1, {})
end

-- Chance moves a share of 1,000 samples by up to 3 points, so a short workload gets more rounds.
local function sample_both(name)
  local theirs, ours, seconds = {}, {}, 0
  while seconds < bench.runs do
    bench.once(workloads.command(name, FAST_PERF .. " TIMED"))
    add_perf_samples(theirs)
    local command = workloads.command(name, "yprof record -qf -o cpu.yprof --source cpu -- TIMED")
    seconds = seconds + bench.once(command).cpu
    add_yprof_samples(ours)
  end
  return theirs, ours
end

function suites.profiles()
  if not has_perf() then
    return bench.skip "perf cannot record here"
  end
  bench.header("Shares of CPU time, beside perf", "workload", "function", "perf", "cpu")
  local largest = 0
  for _, name in ipairs(NAMES) do
    local perf_amounts, yprof_amounts = sample_both(name)
    local theirs, top = percentages(perf_amounts)
    local ours = percentages(yprof_amounts)
    for _, each in ipairs(top) do
      largest = math.max(largest, math.abs(theirs[each] - (ours[each] or 0)))
      local shown = each == "[unknown]" and "no symbol" or "`" .. each .. "`"
      bench.row("%s | %s | %.1f%% | %.1f%%", name, shown, theirs[each], ours[each] or 0)
    end
  end
  local text = "the top functions differ from perf's by %.1f points (at most %d)"
  bench.target(largest <= MAX_DIFFERENCE, text, largest, MAX_DIFFERENCE)
end

return suites
