-- What many processes cost: the memory of their rings, and the host's time while they idle.
local bench = require "harness"

local suites = {}

-- Prints what a script prints while the workers idle. In it, $host is yprof's pid.
local function with_workers(count, rounds, script)
  local file = assert(io.open("probe.sh", "w"))
  file:write("host=${YPROF_SESSION%%-*}\n", script)
  file:close()
  return bench.output(
    "yprof record -q --force -o workers.yprof -- workers %d %d 'sh probe.sh'",
    count,
    rounds
  )
end

function suites.workers()
  bench.header("Workers with one small block each", "workers", "rings")
  local results = {}
  for _, count in ipairs { 200, 2000 } do
    local status = with_workers(count, 160000, "cat /proc/$host/status")
    results[count] = status:match "RssShmem:%s*(%d+)" * 1024 / 1e6
    bench.row("%d | %.0f MB", count, results[count])
  end
  for _, count in ipairs { 200, 2000 } do
    local size = results[count]
    bench.target(size < count, "%d workers take %.0f MB of rings (under %d)", count, size, count)
  end
end

return suites
