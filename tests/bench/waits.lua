-- What the `waits` and `opengl` sources cost the programs that give them the most to do.
local bench = require "harness"

local suites = {}

local MAX_ADDED = 2 -- percent

local PROGRAMS = {
  { "a table with 16 locks, 4 threads", "blocking_calls table" },
  { "a job queue with a condition, 4 threads", "blocking_calls queue" },
  { "two threads that exchange bytes on one core", "taskset -c 0 blocking_calls pipes" },
  { "`grep -r` in /usr/include", "grep -rc sigaction /usr/include" },
  { "`tar` of /usr/include", "tar -cf /dev/zero -C /usr include" },
}

local LOOPS = { free_lock = "a free mutex", empty_write = "a write to /dev/null" }

local function recorded(source, command)
  return ("yprof record -q --force -o waits.yprof --source %s -- %s"):format(source, command)
end

local function least_printed(command)
  local least = math.huge
  for _ = 1, bench.runs do
    least = math.min(least, tonumber(bench.output(command)))
  end
  return least
end

function suites.waits()
  bench.header("CPU time with `waits`, against alone", "program", "alone", "ratio")
  local ratios = {}
  for index, program in ipairs(PROGRAMS) do
    local command = "TIMED " .. program[2]
    local commands = { alone = command, waits = recorded("waits", command) }
    local best = bench.fastest(commands, 2 * bench.runs, "cpu")
    ratios[index] = best.waits / best.alone
    bench.row("%s | %.2f s | %.3f", program[1], best.alone, ratios[index])
  end
  local added = 100 * bench.geometric_mean(ratios) - 100
  local text = "waits adds %.1f%% to programs of locks and system calls (at most %d%%)"
  bench.target(added <= MAX_ADDED, text, added, MAX_ADDED)

  bench.header("One call in a bare loop", "call", "alone", "added")
  for _, name in ipairs { "free_lock", "empty_write" } do
    local alone = least_printed("blocking_calls " .. name)
    local timed = least_printed(recorded("waits", "blocking_calls " .. name))
    bench.row("%s | %.1f ns | %.1f ns", LOOPS[name], alone, timed - alone)
  end
end

function suites.opengl()
  if not os.execute "command -v opengl_cases >/dev/null" then
    return bench.skip "the OpenGL programs are not built"
  end
  local command = "TIMED opengl_cases steady core"
  local best = bench.fastest({
    alone = command,
    timed = recorded("opengl", command),
    untimed = recorded("opengl --set opengl.gpu_time=false", command),
  }, bench.runs)
  bench.header("2,000 light frames", "recording", "time", "added to a frame")
  local rows = { { "alone", "none" }, { "untimed", "frames" }, { "timed", "GPU time too" } }
  for _, row in ipairs(rows) do
    local time = best[row[1]]
    bench.row("%s | %.2f s | %.1f µs", row[2], time, (time - best.alone) / 2000 * 1e6)
  end
end

return suites
