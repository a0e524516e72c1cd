-- Costs of the host that must not grow faster than the job.
local bench = require "harness"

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

return suites
