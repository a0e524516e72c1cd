-- The real programs of tests/workloads, and their traces in the working directory.
local bench = require "harness"

local workloads = { names = {} }

local all = "format lua sqlite python threads compiler perl cmake jq awk clang ruby"
for name in (os.getenv "WORKLOADS" or all):gmatch "%S+" do
  table.insert(workloads.names, name)
end

-- These show what a user's own program may get, so never tune to their profiles.
workloads.held_out = { "bash", "gdb", "graphviz", "php", "xmllint" }

function workloads.command(name, prefix)
  return ('"$WORKLOAD_FOLDER"/%s.sh %s'):format(name, prefix)
end

-- `outer` goes in front of yprof, `inner` in front of the program.
function workloads.record(name, outer, options, inner)
  return ("rm -f %s.yprof; "):format(name)
    .. workloads.command(
      name,
      ("%s yprof record -q -o %s.yprof %s -- %s"):format(outer, name, options or "", inner or "")
    )
end

-- Nil for the compiler, on which heaptrack slowly uses up all memory.
function workloads.heaptrack(name, outer)
  if name ~= "compiler" then
    return workloads.command(name, ("%s heaptrack -o %s.heaptrack"):format(outer, name))
  end
end

function workloads.store(name)
  if not os.execute(("test -e %s.yprof"):format(name)) then
    bench.once(workloads.record(name, "TIMED"))
  end
  return name .. ".yprof"
end

function workloads.heaptrack_file(name)
  if not os.execute(("test -e %s.heaptrack.*"):format(name)) then
    bench.once(workloads.heaptrack(name, "TIMED"))
  end
  return name .. ".heaptrack.*"
end

function workloads.totals(name)
  local totals = {}
  local text = bench.output("yprof report %s --format json | jq -c .values", workloads.store(name))
  for key, value in text:gmatch '"([%w_]+)":(%d+)' do
    totals[key] = math.tointeger(value)
  end
  return totals
end

function workloads.heaptrack_totals(name)
  local text = bench.output("heaptrack_print %s 2>/dev/null | tail", workloads.heaptrack_file(name))
  return {
    allocations = tonumber(text:match "calls to allocation functions: (%d+)"),
    peak = text:match "peak heap memory consumption: (%S+)",
  }
end

return workloads
