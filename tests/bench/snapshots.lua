-- What snapshots add to a recording: each figure is a run with them less one without.
local bench = require "harness"

local suites = {}

local RECORD = "yprof record -q --force -o snapshots.yprof %s -- %s"

-- The seconds of wall and CPU time that they add to this program, and its time without them.
local function added(program)
  local medians = bench.interleave {
    with = RECORD:format("", program),
    without = RECORD:format("--no-snapshots", program),
  }
  local with, without = medians.with, medians.without
  return { wall = with.wall - without.wall, cpu = with.cpu - without.cpu, before = without.wall }
end

local function repeated(count, program)
  return ("sh -c 'for i in $(seq %d); do %s; done'"):format(count, program)
end

local function small_processes()
  local COUNT = 1000
  bench.header("Added to each of 1000 small processes", "process", "wall", "CPU", "wall without")
  local results = {}
  for index, case in ipairs {
    { "100 blocks", "live_heap 100 64" },
    { "100 blocks, 4 more threads", "live_heap 100 64 4" },
  } do
    local cost = added(repeated(COUNT, case[2]))
    local scale = 1e3 / COUNT
    results[index] = cost.wall * scale
    local row = "%s | %.2f ms | %.2f ms | %.2f ms"
    bench.row(row, case[1], cost.wall * scale, cost.cpu * scale, cost.before * scale)
  end
  bench.target(results[1] < 1, "a small process takes %.2f ms longer (under 1)", results[1])
end

local function large_heaps()
  local BLOCKS, LARGE_BLOCKS, LARGE_BYTES = 5000000, 16384, 65536
  local many = added(("live_heap %d 32"):format(BLOCKS))
  local large = added(("live_heap %d %d"):format(LARGE_BLOCKS, LARGE_BYTES))
  local shared = added(("live_heap %d %d shared"):format(LARGE_BLOCKS, LARGE_BYTES))
  local each, rate = many.wall * 1e9 / BLOCKS, LARGE_BLOCKS * LARGE_BYTES / 1e9 / large.wall
  bench.header("Added by the snapshot of a large heap", "heap", "wall", "CPU")
  bench.row("5 million blocks of 32 bytes | %.2f s | %.2f s", many.wall, many.cpu)
  bench.row("1 GiB in blocks of 64 KiB | %.2f s | %.2f s", large.wall, large.cpu)
  bench.row("the same, shared with a forked child | %.2f s | %.2f s", shared.wall, shared.cpu)
  bench.target(each < 100, "a live block takes %.0f ns (under 100)", each)
  bench.target(rate >= 1, "memory is scanned at %.1f GB/s (at least 1)", rate)
end

function suites.snapshots()
  small_processes()
  large_heaps()
end

return suites
