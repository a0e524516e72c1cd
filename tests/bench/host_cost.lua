-- What the host costs, and that it grows no faster than the job.
local bench = require "harness"
local workloads = require "workloads"

local suites = {}

function suites.naming()
  local commands = {}
  for name, calls in pairs { usual = 3000, large = 30000 } do
    local generator = "$WORKLOAD_FOLDER/../stacks/programs/inlined_calls.sh"
    bench.output("%s %d | clang -g -xc - -o %s", generator, calls, name)
    commands[name] = "yprof record -q -f -o t.yprof -- ./" .. name
  end
  local medians = bench.interleave(commands)
  bench.header("Naming a function with many inlined calls", "calls", "CPU time")
  bench.row("3,000 | %.3f s", medians.usual.cpu)
  bench.row("30,000 | %.3f s", medians.large.cpu)
  local growth = medians.large.cpu / medians.usual.cpu
  bench.target(growth <= 12, "ten times the calls take %.1f times as long (at most 12)", growth)
end

local BUILD_STRIPPED = [[
  $WORKLOAD_FOLDER/../stacks/programs/inlined_calls.sh 30000 |
    clang -g -Wl,--build-id -xc - -o calls && strip -o bare_calls calls &&
    self=$(command -v yprof) && mkdir -p bare/bin && strip -o bare/bin/yprof "$self" &&
    ln -sf "${self%/*}"/../lib "${self%/*}"/../share bare &&
    TIMED yprof record -q -f -o ls.yprof -- ls]]

-- A command without debug information and with it, and the file that has it, if not libc's.
local LATE_NAMES = {
  { name = "30,000 inlined calls", bare = "./bare_calls", whole = "./calls", late = "calls" },
  {
    name = "yprof report",
    bare = "bare/bin/yprof report ls.yprof",
    whole = "yprof report ls.yprof",
    late = '"$(command -v yprof)"',
  },
  { name = "ls, with libc's lines", bare = "ls -l /usr", whole = "ls -l /usr" },
}

-- The time for which the host's thread of names has run, once it has had time to finish.
local function naming_time(flags, command)
  local nanoseconds = bench.output([[
    DEBUGINFOD_URLS= yprof record -q -f -o whole.yprof %s -- sh -c '%s >/dev/null; sleep 1
      name=$(grep -lx yprof-names /proc/$PPID/task/*/comm); cat ${name%%/*}/schedstat'
  ]], flags, command)
  return { wall = tonumber(nanoseconds:match "%d+") / 1e9 }
end

function suites.symbolize()
  bench.once(BUILD_STRIPPED)
  bench.header("Names afterwards", "program", "while recording", "symbolize", "its CPU time")
  local ratios = {}
  for _, case in ipairs(LATE_NAMES) do
    bench.once(("TIMED yprof record -q -f -o bare.yprof -- sh -c '%s; true'"):format(case.bare))
    local medians = bench.interleave {
      early = function() return naming_time(case.late and "" or "--debug-info", case.whole) end,
      late = "cp bare.yprof late.yprof; DEBUGINFOD_URLS= TIMED yprof symbolize late.yprof "
        .. (case.late and "--debug-dir " .. case.late or "--debug-info"),
    }
    local early, late = medians.early, medians.late
    table.insert(ratios, late.wall / early.wall)
    local row = "%s | %.0f ms | %.0f ms | %.0f ms"
    bench.row(row, case.name, early.wall * 1e3, late.wall * 1e3, late.cpu * 1e3)
  end
  local mean = bench.geometric_mean(ratios)
  bench.target(mean <= 1, "symbolize takes %.2f times as long as naming did (at most 1)", mean)
end

-- The share of a core that all the host's threads use in five seconds.
local function idle_share(workers)
  local nanoseconds = bench.output([[
    mkfifo ready done
    yprof record -q -f -o t.yprof -- idle_workers %d 'echo > ready; cat done' &
    cat ready > /dev/null; sleep 2
    used() { cat /proc/$!/task/*/schedstat | awk '{ sum += $1 } END { printf "%%.0f", sum }'; }
    before=$(used); sleep 5; echo $(($(used) - before))
    : > done; wait; rm ready done]], workers)
  return tonumber(nanoseconds) / 5e9
end

function suites.idle()
  bench.header("Idle processes", "processes", "the host's share of a core")
  local usual = idle_share(500)
  bench.row("500 | %.2f%%", usual * 100)
  bench.row("5,000 | %.2f%%", idle_share(5000) * 100)
  bench.target(usual < 0.02, "500 idle processes cost %.2f%% of a core (under 2%%)", usual * 100)
end

-- Threads by their names. The loop has that of the process.
local STAGES =
  { "yprof", "decoding", "lookup", "pairing", "totals", "writer", "encoder", "heaptrack_inter" }

-- The nanoseconds an allocation of the busiest thread of each stage, and of all together.
local function stage_times(threads, programs, profiler)
  local prefix = ("thread_times times %s %s"):format(programs, profiler)
  bench.output("THREADS=%d %s >log 2>&1 </dev/null", threads, workloads.command("threads", prefix))
  local times = { all = 0, busiest = 0 }
  for _, stage in ipairs(STAGES) do
    times[stage] = 0
  end
  for line in io.lines "times" do
    local seconds, name = line:match "(%S+) (.*)"
    local time = tonumber(seconds) * 1e9 / 4e6
    times.all, times.busiest = times.all + time, math.max(times.busiest, time)
    times[name] = times[name] and math.max(times[name], time)
  end
  return times
end

function suites.stages()
  bench.header("CPU time an allocation of each of the host's threads, on threads.sh", "threads",
    "loop", "decoding", "lookup", "pairing", "totals", "writer", "encoder", "all",
    "heaptrack's interpreter", "the busiest thread's rate, of heaptrack's")
  local gains = {}
  for _, threads in ipairs { 1, 4, 32 } do
    local time = bench.interleave {
      ours = function()
        return stage_times(threads, "yprof", "yprof record -q -f -o t.yprof --")
      end,
      peer = function()
        return stage_times(threads, "heaptrack_interpret,zstd", "heaptrack -o stages")
      end,
    }
    local ours, peer = time.ours, time.peer
    gains[threads] = peer.busiest / ours.busiest
    bench.row("%d" .. (" | %.0f ns"):rep(9) .. " | %.1f times", threads, ours.yprof, ours.decoding,
      ours.lookup, ours.pairing, ours.totals, ours.writer, ours.encoder, ours.all,
      peer.heaptrack_inter, gains[threads])
  end
  bench.target(gains[4] >= 20, "the busiest thread has %.1f times heaptrack's rate (at least 20)",
    gains[4])
end

return suites
