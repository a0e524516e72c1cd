-- What a store costs to open, and to keep through a long recording.
local bench = require "harness"

local suites = {}

local CACHE_BLOCKS, EVENTS_A_SECOND = 8000000, 6000
local WATCHED_SECONDS = 20

local function simulate(blocks, seconds, commits)
  local store = ("cache-%d-%d-%d.yprof"):format(blocks, seconds, commits)
  local command = 'simulate_cache "$(dirname "$(which yprof)")"/../lib/yprof/lmdb.so %s %d %d %d'
  local host = bench.once(command:format(store, blocks, seconds, commits))
  return store, host
end

local function opening()
  bench.header("The overview, from totals", "store", "time", "a hundred times the events", "time")
  local worst = 0
  for _, seconds in ipairs { 3, 30 } do
    local small, large = simulate(1000, seconds, 2), simulate(1000, seconds * 100, 2)
    local time = bench.interleave(
      { small = "yprof report " .. small, large = "yprof report " .. large }, bench.runs * 4 + 1)
    worst = math.max(worst, time.large.wall / time.small.wall)
    bench.row("%.1f MB | %.1f ms | %.1f MB | %.1f ms", bench.size(small) / 1e6,
      time.small.wall * 1000, bench.size(large) / 1e6, time.large.wall * 1000)
  end
  bench.target(worst <= 2, "the larger store takes %.2f times as long (at most 2)", worst)
end

local function slow_cache()
  bench.header("A cache of 8 million blocks that changes slowly", "commits", "bytes an event",
    "the host's memory", "`lifetimes`", "without the commits", "its memory")
  local filled = bench.size((simulate(CACHE_BLOCKS, 0, 2)))
  local bytes, slowdown = 0, 0
  for _, seconds in ipairs { 360, 3600 } do
    local store, host = simulate(CACHE_BLOCKS, seconds, 2)
    local time = bench.interleave { with = "yprof report lifetimes " .. store,
      without = "yprof report lifetimes " .. simulate(CACHE_BLOCKS, seconds, 0) }
    local each = (bench.size(store) - filled) / (seconds * EVENTS_A_SECOND)
    bytes, slowdown = math.max(bytes, each), math.max(slowdown, time.with.cpu / time.without.cpu)
    bench.row("%d | %.1f | %.0f MB | %.0f ms | %.0f ms | %.0f MB", seconds * 2, each,
      host.memory / 1e6, time.with.cpu * 1000, time.without.cpu * 1000, time.with.memory / 1e6)
  end
  bench.target(bytes < 8, "the store grows by %.1f bytes an event (under 8)", bytes)
  bench.target(slowdown <= 1.1, "a report takes %.2f times as long (at most 1, within 0.1)",
    slowdown)
end

local function disk_writes()
  local rates, runs = { 0, 170, 1700 }, {}
  for index, rate in ipairs(rates) do
    local command = "yprof record -q --force -o pace-%d.yprof -- pace %d %d"
    runs[index] = assert(io.popen(command:format(rate, rate, WATCHED_SECONDS)))
  end
  local written = {}
  for index, rate in ipairs(rates) do
    written[rate] = assert(runs[index]:read "n") * 60 / WATCHED_SECONDS / 1e6
    assert(runs[index]:close())
  end
  if written[1700] == 0 then
    return bench.skip "disk writes, since TMPDIR is not on a disk"
  end
  bench.header("Disk writes", "allocations a second", "MB a minute")
  for _, rate in ipairs(rates) do
    bench.row("%d | %.2f", rate, written[rate])
  end
  bench.target(written[170] < 4, "170 a second write %.2f MB a minute (under 4)", written[170])
  bench.target(written[0] < 0.4, "an idle program writes %.2f MB (under 0.4)", written[0])
end

local function span_names()
  local counts, commands = { 0, 200000, 2000000 }, {}
  for _, count in ipairs(counts) do
    bench.once(("yprof record -q --force -o spans-%d.yprof -- pace spans %d"):format(count, count))
    commands[count] = ("yprof report spans-%d.yprof"):format(count)
  end
  local time = bench.interleave(commands, bench.runs * 4 + 1)
  bench.header("The overview, beside distinct span names", "names", "time", "memory")
  for _, count in ipairs(counts) do
    bench.row("%d | %.1f ms | %.1f MB", count, time[count].wall * 1000, time[count].memory / 1e6)
  end
  local none, many = time[0], time[counts[#counts]]
  local growth = math.max(many.wall / none.wall, many.memory / none.memory)
  bench.target(growth <= 1.5, "the names make it cost %.2f times as much (at most 1.5)", growth)
end

function suites.store()
  opening()
  slow_cache()
  disk_writes()
  span_names()
end

return suites
