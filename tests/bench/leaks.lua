-- The scan for lost blocks: its answers and time beside memcheck's, and the leaks that it finds.
local bench = require "harness"
local workloads = require "workloads"

local suites = {}

local MEMCHECK = "valgrind --leak-check=full --run-libc-freeres=no --run-cxx-freeres=no "
  .. "--log-file=memcheck"

local function has_memcheck()
  return os.execute "command -v valgrind >/dev/null" or bench.skip "valgrind is not installed"
end

local function query(store, expression)
  return bench.output("yprof query %s '%s'", store, expression)
end

local function sum_of(store, reach)
  local cause = query(store, 'trace.snapshots:at(1).no_reach or "none"')
  assert(cause == "none\n", "reach was not measured: " .. cause)
  local expression = 'trace:table"reach":where{reach = "%s"}:sum"bytes" or 0'
  return math.tointeger(query(store, expression:format(reach)))
end

local function memchecks_bytes(kind)
  local summary = bench.output "cat memcheck"
  return math.tointeger(((summary:match(kind .. " lost: ([%d,]+) bytes") or "0"):gsub(",", "")))
end

-- Each is one process. The inputs are small, since memcheck is slow.
local PROGRAMS = {
  { "git", "git log --stat -n 3" },
  { "bash", "bash -c 'declare -A a; for i in {1..300}; do a[k$i]=$i; done; echo ${#a[@]}'" },
  { "sort", "sort --parallel=2 numbers" },
  { "xz, threaded", "xz -T2 -0 --block-size=64KiB -c numbers" },
  { "zstd, threaded", "zstd -T2 -c numbers" },
  { "perl", [[perl -e 'my %h = map { $_ => [$_] } 1 .. 2000; print scalar keys %h']] },
  { "gawk", "gawk '{ n[$1 % 100]++ } END { print length(n) }' few" },
  { "sqlite3", "sqlite3 :memory: 'create table t(a); insert into t values (1); select * from t'" },
  { "jq", "jq -s 'map(tostring) | length' few" },
  { "lua", "lua5.4 -e 'local t = {} for i = 1, 2000 do t[i] = {} end os.exit(0)'" },
  { "cmake", "cmake -E sha256sum few" },
  { "tar", "tar cf few.tar few" },
  { "make", "make -n -f /dev/null few" },
  -- It differs. At its exit it unmaps the lower half of its heap's pages: the older ones under
  -- memcheck, and the newer ones without (`setarch -L` turns that round). Memcheck also takes
  -- hashes for pointers into one lost block of 1 MiB.
  { "ruby", "ruby --disable-gems -e 'p (1..2000).map(&:to_s).size'" },
  {
    "python, threaded",
    "/usr/bin/python3 -S -c 'import json, threading; "
      .. "t = threading.Thread(target=json.dumps, args=[[1]]); t.start(); t.join()'",
  },
  { "node", "node -e 'console.log(JSON.stringify([1]))'" },
}

function suites.lost()
  if not has_memcheck() then
    return
  end
  bench.once("seq 200000 -1 1 >numbers; seq 2000 >few; git init -q; git add few; "
    .. "TIMED git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m few")
  bench.header("Lost bytes", "program", "yprof", "memcheck", "of them indirect", "memcheck")
  local equal = 0
  for _, program in ipairs(PROGRAMS) do
    local name, command = table.unpack(program)
    if os.execute(("command -v %s >/dev/null"):format(command:match "%S+")) then
      local seeds = "PERL_HASH_SEED=0 PYTHONHASHSEED=0 TIMED "
      bench.once(seeds .. "yprof record -q -f -o lost.yprof -- " .. command)
      bench.once(seeds .. MEMCHECK .. " " .. command)
      local indirect = sum_of("lost.yprof", "indirect")
      local their_indirect = memchecks_bytes "indirectly"
      local ours = sum_of("lost.yprof", "lost") + indirect
      local theirs = memchecks_bytes "definitely" + their_indirect
      bench.row("%s | %d | %d | %d | %d", name, ours, theirs, indirect, their_indirect)
      equal = equal + (ours == theirs and 1 or 0)
    end
  end
  bench.target(equal >= 10, "lost bytes equal memcheck's in %d programs (at least 10)", equal)
end

local ALLOCATORS = { "", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so" }

-- Programs that call `free` itself, and often.
local FREEING = {
  { "lua", "lua5.4 -e 'for i = 1, 100000 do local t = { i, tostring(i) } end'" },
  { "jq", "jq -n '[range(20000) | {id: ., name: tostring}] | tojson | fromjson | length'" },
  {
    "sqlite3",
    "sqlite3 :memory: 'select count(distinct printf(\"%d-x\", value)) "
      .. "from generate_series(1, 50000)'",
  },
  { "bash", "bash -c 'for i in {1..5000}; do x=${i}a; done'" },
  { "python", "/usr/bin/python3 -S -c 'import argparse, json, decimal'" },
  { "perl", [[perl -e 'my %h = map { ("k$_" => "v" x 50 . $_) } 1 .. 50000; undef %h']] },
}

local SHARE_FOUND = [[(function()
  local is_lost, found, dropped = {}, 0, 0
  for block in trace.allocs:where { leaked = true }:each() do
    is_lost[block.address] = block.reach == "lost" or block.reach == "indirect"
  end
  for address in io.lines("dropped", "n") do
    found, dropped = found + (is_lost[address] and 1 or 0), dropped + 1
  end
  return ("%.1f%% of %d"):format(100 * found / dropped, dropped)
end)()]]

function suites.dropped()
  bench.header("Dropped frees found", "program", "glibc", "jemalloc", "tcmalloc", "mimalloc")
  local dropper = bench.output 'printf %%s "$(dirname "$(command -v measure)")/libdrop_frees.so"'
  for _, program in ipairs(FREEING) do
    local cells = {}
    for i, allocator in ipairs(ALLOCATORS) do
      bench.once(("rm -f dropped; TIMED yprof record -q -f -o dropped.yprof -- "
        .. "env PYTHONMALLOC=malloc LD_PRELOAD='%s %s' %s"):format(dropper, allocator, program[2]))
      cells[i] = query("dropped.yprof", SHARE_FOUND):match "[^\n]*"
    end
    bench.row("%s | %s", program[1], table.concat(cells, " | "))
  end
end

-- The median of the time for which the last snapshot held the process, in seconds.
local function pause_of(command)
  local function once()
    bench.once("TIMED yprof record -q -f -o scan.yprof -- " .. command)
    local pauses = query("scan.yprof", 'trace:table"snapshots":max"duration"')
    return { pause = tonumber(pauses) / 1e9 }
  end
  return bench.interleave({ scan = once }).scan.pause
end

-- Harder heaps than those of the suite `snapshots`: every pointer leads to a random place, and the
-- buffers are full.
function suites.scan()
  local BLOCKS, BUFFERS = 2000000, 600
  bench.header("A snapshot's pause", "heap", "pause", "rate")
  for _, shape in ipairs { "table", "list" } do
    local pause = pause_of(("large_heap %s %d"):format(shape, BLOCKS))
    local row = "%d blocks in a shuffled %s | %.2f s | %.0f ns a block"
    bench.row(row, BLOCKS, shape, pause, pause * 1e9 / BLOCKS)
  end
  local pause = pause_of("large_heap buffers " .. BUFFERS)
  local rate = BUFFERS * 2 ^ 20 / pause / 1e9
  bench.row("%d buffers of 1 MiB | %.2f s | %.1f GB/s", BUFFERS, pause, rate)
  bench.target(rate >= 1, "full buffers are scanned at %.1f GB/s (at least 1)", rate)
end

-- memcheck needs minutes for the longest workloads, so they run only if WORKLOADS names them.
local QUICK = { "format", "lua", "sqlite", "threads", "jq", "awk", "ruby" }

function suites.memcheck()
  if not has_memcheck() then
    return
  end
  bench.header("A leak check, with its report", "workload", "yprof", "memcheck", "ratio")
  local ratios = {}
  for _, name in ipairs(os.getenv "WORKLOADS" and workloads.names or QUICK) do
    local check = workloads.record(name, "TIMED", "--report leaks")
    local ours = bench.interleave({ check = check }, 3).check.wall
    local theirs = bench.once(workloads.command(name, "TIMED " .. MEMCHECK)).wall
    table.insert(ratios, theirs / ours)
    bench.row("%s | %.2f s | %.1f s | %.1f", name, ours, theirs, theirs / ours)
  end
  local mean = bench.geometric_mean(ratios)
  bench.target(mean >= 20, "memcheck takes %.1f times as long (at least 20)", mean)
end

return suites
