-- What recording costs the program, the host and the disk.
local bench = require "harness"
local workloads = require "workloads"

local MB = 1e6
local suites = {}

local function record_one(name)
  local commands = {
    bare = workloads.command(name, "TIMED"),
    yprof = workloads.record(name, "TIMED"),
    heaptrack = workloads.heaptrack(name, "TIMED"),
  }
  local time = bench.interleave(commands)
  local function share_of(figure)
    -- Noise must not pass for a tiny cost: recording `true` takes this long.
    local added = math.max(time.yprof[figure] - time.bare[figure], 0.010)
    return time.heaptrack and added / (time.heaptrack[figure] - time.bare[figure])
  end
  local share, cpu_share = share_of "wall", share_of "cpu"
  local totals = workloads.totals(name)
  -- heaptrack can fail and still exit with 0, and then its time means nothing.
  local seen = share and workloads.heaptrack_totals(name).allocations or totals.allocations
  assert(math.abs(seen / totals.allocations - 1) < 0.2, name .. ": heaptrack's count differs")
  local per_event = bench.size(name .. ".yprof") / (totals.allocations + totals.frees)
  bench.row(
    "%s | %.1f M | %.2f s | %.2f s | %s | %s | %s | %.2f",
    name,
    totals.allocations / MB,
    time.bare.wall,
    time.yprof.wall,
    share and ("%.2f s"):format(time.heaptrack.wall) or "runs out of memory",
    share and ("1/%.1f"):format(1 / share) or "",
    share and ("1/%.1f"):format(1 / cpu_share) or "",
    per_event
  )
  return share, cpu_share, per_event
end

local function record_all(title, names)
  bench.header(
    title,
    "workload",
    "allocations",
    "bare",
    "yprof",
    "heaptrack",
    "time added, of heaptrack's",
    "CPU time added",
    "bytes an event"
  )
  local shares, cpu_shares, sizes = {}, {}, {}
  for _, name in ipairs(names) do
    shares[#shares + 1], cpu_shares[#cpu_shares + 1], sizes[#sizes + 1] = record_one(name)
  end
  local mean, worst = bench.geometric_mean(shares), math.max(table.unpack(shares))
  bench.target(mean <= 1 / 10, "adds 1/%.1f of what heaptrack adds (at most 1/10)", 1 / mean)
  bench.target(worst <= 1 / 6, "adds 1/%.1f on the worst workload (at most 1/6)", 1 / worst)
  local cpu = bench.geometric_mean(cpu_shares)
  bench.target(cpu <= 1 / 7, "adds 1/%.1f of heaptrack's CPU time (at most 1/7)", 1 / cpu)
  local size = bench.geometric_mean(sizes)
  bench.target(size <= 2, "%.2f bytes an event (at most 2)", size)
end

function suites.record() record_all("Recording", workloads.names) end

function suites.held_out()
  record_all("Recording programs that were not tuned to", workloads.held_out)
end

function suites.agreement()
  bench.header(
    "Agreement with heaptrack",
    "workload",
    "allocations",
    "heaptrack's",
    "peak",
    "heaptrack's",
    "lost events"
  )
  for _, name in ipairs(workloads.names) do
    if workloads.heaptrack(name, "") then
      local ours, theirs = workloads.totals(name), workloads.heaptrack_totals(name)
      bench.row(
        "%s | %d | %s | %.2fM | %s | %d",
        name,
        ours.allocations,
        theirs.allocations,
        ours.peak_bytes / MB,
        theirs.peak,
        ours.lost_events
      )
    end
  end
end

function suites.startup()
  local time = bench.interleave({ yprof = "yprof record --force -o true.yprof -- true" }, 41)
  bench.target(
    time.yprof.wall < 0.030,
    "`yprof record -- true` takes %.1f ms (under 30)",
    time.yprof.wall * 1000
  )
end

-- Patched entries against exported names, which lead to the same recording code.
function suites.hooks()
  local count = 10000000
  local record = "yprof record -q --force -o pairs.yprof "
  bench.header(
    "Hooks: the program's CPU time for an allocation and its free",
    "calls",
    "bare",
    "sampled",
    "exact, by name",
    "exact, by entry"
  )
  local worst = 0
  for _, case in ipairs {
    { "`malloc`", "pairs malloc" },
    { "`new`", "pairs new" },
    { "jemalloc's `malloc`", "env LD_PRELOAD=libjemalloc.so.2 pairs malloc" },
  } do
    local command = ("TIMED %s %d"):format(case[2], count)
    local time = bench.interleave {
      bare = command,
      sampled = record .. "--sample 512KiB -- " .. command,
      names = record .. "--set malloc.hooks=names -- " .. command,
      entries = record .. "-- " .. command,
    }
    local function nanoseconds(name)
      return time[name].cpu / count * 1e9
    end
    worst = math.max(worst, nanoseconds "entries" - nanoseconds "names")
    bench.row(
      "%s | %.1f ns | %.1f ns | %.1f ns | %.1f ns",
      case[1],
      nanoseconds "bare",
      nanoseconds "sampled",
      nanoseconds "names",
      nanoseconds "entries"
    )
  end
  bench.target(worst <= 5, "patched entries add %.1f ns to an allocation (at most 5)", worst)
end

function suites.attach()
  bench.header("Attaching and detaching", "threads", "longest pause")
  local worst = 0
  for _, threads in ipairs { 1, 100, 1000 } do
    local command = "paused %d yprof record -q --force -o attach.yprof --duration 100ms --pid"
    local pause = bench.interleave({
      function() return { pause = tonumber(bench.output(command, threads)) } end,
    }, bench.runs * 2 + 1)[1].pause
    worst = math.max(worst, pause)
    bench.row("%d | %.1f ms", threads, pause * 1000)
  end
  bench.target(worst < 0.050, "attaching pauses a process for %.1f ms (under 50)", worst * 1000)
end

function suites.threads()
  local count = 4000000
  local churn = "yprof record -q --force -o churn.yprof -- churn " .. count
  local time = bench.interleave {
    one = churn .. " 1",
    four = churn .. " 4",
    trading = workloads.record("threads", "TIMED"),
    bare = workloads.command("threads", "TIMED"),
    bare_one = "churn " .. count,
  }
  bench.header("Threads: CPU time an allocation, host included", "program", "bare", "recorded")
  local function nanoseconds(result)
    return result.cpu / count * 1e9
  end
  bench.row("one thread | %.0f ns | %.0f ns", nanoseconds(time.bare_one), nanoseconds(time.one))
  bench.row("four threads | | %.0f ns", nanoseconds(time.four))
  bench.row(
    "four threads that free each other's blocks (threads.sh) | %.0f ns | %.0f ns",
    nanoseconds(time.bare),
    nanoseconds(time.trading)
  )
  local ratio = time.trading.cpu / time.one.cpu
  bench.target(ratio <= 1.5, "threads.sh costs %.2f times one thread (at most 1.5)", ratio)
end

function suites.memory()
  bench.header("Memory", "workload", "added", "allowed", "the host or the program, if larger")
  local worst = 0
  for _, name in ipairs(workloads.names) do
    local bare = bench.once(workloads.command(name, "TIMED"))
    local whole = bench.once(workloads.record(name, "TIMED", "", "measure inner"))
    local added = (bench.measured("inner").memory - bare.memory) / MB
    -- 16 MB, 1 MB a thread and 64 bytes a node: there is one thread, and a node a stack, at least.
    local query = [[yprof query %s.yprof 'trace.allocs:group("stack"):count()']]
    local stacks = bench.output(query, name)
    local allowed = 17 + 64 * tonumber(stacks) / MB
    worst = math.max(worst, added / allowed)
    bench.row("%s | %.1f MB | %.1f MB | %.0f MB", name, added, allowed, whole.memory / MB)
  end
  bench.target(worst < 1, "adds at most %.0f%% of the allowance to a program", worst * 100)
end

function suites.sampling()
  local sample = "--sample 512KiB"
  bench.header("Sampling, timed inside the session", "workload", "bare", "sampled", "added")
  local ratios = {}
  for _, name in ipairs(workloads.names) do
    local time = bench.interleave({
      bare = workloads.command(name, "TIMED"),
      sampled = workloads.record(name, "", sample, "TIMED"),
    }, bench.runs * 2 + 1)
    ratios[#ratios + 1] = time.sampled.wall / time.bare.wall
    bench.row(
      "%s | %.3f s | %.3f s | %.1f%%",
      name,
      time.bare.wall,
      time.sampled.wall,
      (ratios[#ratios] - 1) * 100
    )
    os.remove(name .. ".yprof")
  end
  local added = (bench.geometric_mean(ratios) - 1) * 100
  bench.target(added <= 3, "sampling adds %.1f%% (at most 3%%)", added)
end

function suites.scale()
  local steps = { "record", "summary", "lifetimes", "reuse" }
  bench.header("A long run with a small live set", "allocations", table.unpack(steps))
  local most = 0
  for _, millions in ipairs { 30, 300 } do
    local cells = {}
    for _, step in ipairs(steps) do
      local result = bench.once(
        step == "record"
            and ("yprof record -q --force -o long.yprof -- churn %d000000"):format(millions)
          or ("yprof report %s long.yprof"):format(step)
      )
      most = math.max(most, result.memory / MB)
      cells[#cells + 1] = ("%.2f s, %.0f MB"):format(result.wall, result.memory / MB)
    end
    bench.row("%d M | %s", millions, table.concat(cells, " | "))
  end
  os.remove "long.yprof"
  bench.target(most < 200, "at most %.0f MB resident (under 200)", most)
end

return suites
