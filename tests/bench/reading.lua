-- How soon a stored trace answers.
local bench = require "harness"
local workloads = require "workloads"

local suites = {}

local QUERY = [['trace.allocs:where{bytes={min=24}}:group("site"):top(10, "bytes")']]

-- Each report, and how many times faster than heaptrack_print it is to be.
local REPORTS = {
  { "summary", 10 }, { "peak", 10 }, { "leaks", 10 }, { "hotspots", 10 },
  { "reuse", 10 }, { "lifetimes", 10 }, { "query", 2 },
}

local function time_reports(name)
  local store = workloads.store(name)
  local commands = { peer = "heaptrack_print " .. workloads.heaptrack_file(name) }
  for _, report in ipairs(REPORTS) do
    commands[report[1]] = ("yprof report %s %s"):format(report[1], store)
  end
  commands.query = ("yprof query %s %s"):format(store, QUERY)
  return bench.interleave(commands)
end

function suites.reports()
  local titles, gains, rates, memory = {}, {}, {}, {}
  for index, report in ipairs(REPORTS) do
    titles[index], gains[index] = report[1], {}
  end
  bench.header("Reports, in milliseconds", "workload", "heaptrack_print",
    "its memory, and the overview's", table.unpack(titles))
  for _, name in ipairs(workloads.names) do
    if workloads.heaptrack(name, "") then
      local time, cells = time_reports(name), {}
      for index, title in ipairs(titles) do
        table.insert(gains[index], time.peer.wall / time[title].wall)
        cells[index] = ("%.0f"):format(time[title].wall * 1000)
      end
      table.insert(rates, workloads.totals(name).allocations / time.query.wall)
      table.insert(memory, time.summary.memory / time.peer.memory)
      bench.row("%s | %.0f | %.0f, %.0f MB | %s", name, time.peer.wall * 1000,
        time.peer.memory / 1e6, time.summary.memory / 1e6, table.concat(cells, " | "))
    end
  end
  for index, report in ipairs(REPORTS) do
    local gain = bench.geometric_mean(gains[index])
    bench.target(gain >= report[2], "%s is %.1f times as fast (at least %d)", report[1], gain,
      report[2])
  end
  local rate, share = bench.geometric_mean(rates) / 1e6, math.max(table.unpack(memory))
  bench.target(rate >= 50, "the query reads %.0f million rows a second (at least 50)", rate)
  bench.target(share <= 1, "the overview takes at most %.2f of the memory (at most 1)", share)
end

function suites.import()
  local folder = os.getenv "YPROF_RECORDINGS"
  if not folder then
    return bench.skip "the import, since YPROF_RECORDINGS names no folder with large.heapprof.zst"
  end
  bench.once [[zstd -dqf "$YPROF_RECORDINGS"/large.heapprof.zst -o large.heapprof]]
  local import = "rm -f %s.yprof; TIMED yprof import -q -o %s.yprof %s large.heapprof"
  bench.once(import:format("whole", "whole", ""))
  local duration = tonumber(bench.output "yprof query whole.yprof 'trace:info().duration'")
  local window = ("--from %dns --to %dns"):format(duration * 70 // 100, duration * 71 // 100)
  local time = bench.interleave { md5 = "md5sum large.heapprof",
    whole = import:format("whole", "whole", ""), part = import:format("part", "part", window) }
  local ratio, share = time.whole.wall / time.md5.wall, time.part.wall / time.whole.wall
  bench.target(ratio <= 1.5, "importing 123 MB takes %.0f ms, %.2f times md5sum (at most 1.5)",
    time.whole.wall * 1000, ratio)
  bench.target(time.whole.memory < 150e6, "it takes %.0f MB (under 150)", time.whole.memory / 1e6)
  bench.target(share <= 0.1, "a window of 1%% takes %.3f of that time (at most 0.1)", share)
end

return suites
