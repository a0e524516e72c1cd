-- Every command, report, sink, exporter and verb, on one trace and on one ten times its size.
local bench = require "harness"

local suites = {}

local SMALL, LARGE = 5000, 50000 -- frames of `variety`, with 220 allocations each

-- Ten times the work, and as much again for the caches that it outgrows.
local MOST_GROWTH = 20

-- PROFILE also has CPU samples and waits. COPY is a fresh copy of STORE, MIDDLE half its duration.
local COMMANDS = {
  "record -q --force -o STORE -- variety SIZE",
  "record -q --force -o PROFILE --source malloc,cpu,waits --set cpu.interval=100us"
    .. " --set waits.threshold=1us -- variety SIZE",
  "record -q --force -o sampled.yprof --sample 4KiB -- variety SIZE",
  "diff STORE STORE",
  "diff STORE STORE --format html",
  "report STORE --format json",
  "report STORE --format html",
  "report budget STORE --set baseline=STORE --set peak_growth=5%",
  "report budget STORE --set baseline=STORE --set lost_growth=5% --format markdown",
  "report budget PROFILE --set baseline=PROFILE --set cpu_growth=5% --format markdown",
  "report peak STORE --set at=MIDDLE",
  "report peak STORE --set at=MIDDLE --format html",
  "report peak STORE --set to=MIDDLE",
  "report summary STORE --set from=MIDDLE",
  "report hotspots STORE --set from=MIDDLE",
  "report leaks STORE --set from=MIDDLE",
  "report leaks STORE --format json",
  "report leaks STORE --format html",
  "report holders STORE --format html",
  "report resident STORE --set at=MIDDLE",
  "report resident STORE --format html",
  "report cpu PROFILE",
  "report cpu PROFILE --set from=MIDDLE",
  "report cpu PROFILE --format html",
  "report waits PROFILE",
  "report waits PROFILE --format html",
  "report slowest-frames PROFILE",
  "report PROFILE --format html",
  "diff PROFILE PROFILE",
  "symbolize COPY --debug-info",
  "report peak STORE --set process=variety",
  "report peak STORE --set heap=mmap",
  "export folded STORE",
  "export pprof STORE",
  "export trace STORE",
  "export folded STORE --weight lost",
  "export pprof STORE --weight lost",
  "export folded PROFILE --table cpu",
  "export pprof PROFILE --table cpu",
  "export pprof PROFILE --table waits",
  "export trace PROFILE",
  "export csv STORE --table allocs",
  "export csv STORE --table passes",
}

local REPORTS = [[summary peak leaks holders resident hotspots lifetimes reuse growth frames
  slowest-frames timeline]]

local QUERIES = {
  "allocs:where{bytes={min=100}}:count()",
  "allocs:except{lifetime={max=1000}}:sum('bytes')",
  "allocs:through('paint'):max('bytes')",
  "allocs:live_at(trace:info().duration // 2):group('site')",
  "allocs:during(trace.frames):count()",
  "allocs:during(trace.spans):count()",
  "allocs:group('frame'):top(5)",
  "allocs:group('span', 'thread'):top(5)",
  "allocs:group('stack', {p={'percentile', 'bytes', 95}}):top(5)",
  "allocs:group('address'):count()",
  "allocs:top(10, 'lifetime')",
  "allocs:sort('bytes'):at(1000)",
  "allocs:sort('lifetime'):at(trace.allocs:count() // 2).bytes",
  "allocs:sort('site'):where{bytes={min=100}}:limit(5)",
  "allocs:breakdown('site', 'call_path')",
  "allocs:name_totals('bytes'):count()",
  "allocs:history({{time=0}, {time=trace:info().duration // 2}}, 'bytes').cells:count()",
  "allocs:group('reach', 'holder')",
  "allocs:stats('lifetime')",
  "allocs:histogram('bytes')",
  "allocs:where{bytes={min=100}}:timeline(100)",
  "allocs:timeline(100, 'site', 5)",
  "allocs:where{bytes={min=100}}:peak()",
  "allocs:tree('bytes', {inverted=true}):count()",
  "allocs:group('stack'):diff(trace.allocs:group('stack')):count()",
  "allocs:sum('reused')",
  "allocs:latest()",
  "passes:rows()[1]",
  "frames:percentile('duration', 99)",
}

local function all_commands()
  local commands = { table.unpack(COMMANDS) }
  for name in REPORTS:gmatch "%S+" do
    table.insert(commands, ("report %s STORE"):format(name))
  end
  for _, query in ipairs(QUERIES) do
    table.insert(commands, ('query STORE "trace.%s"'):format(query))
  end
  return commands
end

local function sized(command, size)
  local store = size .. ".yprof"
  local words = { SIZE = size, STORE = store, PROFILE = "profile-" .. store, COPY = "copy.yprof" }
  if command:find "MIDDLE" then
    words.MIDDLE = bench.output("yprof query %s \"(trace:info().duration // 2) .. 'ns'\"", store)
    words.MIDDLE = words.MIDDLE:match "%S+"
  end
  local setup = command:find "COPY" and ("cp %s %s && "):format(store, words.COPY) or ""
  return ("%sTIMED yprof %s >/dev/null"):format(setup, (command:gsub("%u+", words)))
end

function suites.wide()
  bench.header(
    "Growth",
    "`yprof` ...",
    "1.1 M allocations",
    "11 M",
    "growth of CPU time",
    "CPU at 11 M",
    "memory at 11 M"
  )
  local worst = 0
  for _, command in ipairs(all_commands()) do
    local time =
      bench.interleave({ small = sized(command, SMALL), large = sized(command, LARGE) }, bench.runs)
    local growth = time.large.cpu / time.small.cpu
    worst = math.max(worst, growth)
    bench.row(
      "`%s` | %.0f ms | %.0f ms | %.1f | %.0f ms | %.0f MB",
      command,
      time.small.wall * 1000,
      time.large.wall * 1000,
      growth,
      time.large.cpu * 1000,
      time.large.memory / 1e6
    )
  end
  bench.target(worst <= MOST_GROWTH, "ten times the input takes at most %.1f times the CPU", worst)
end

return suites
