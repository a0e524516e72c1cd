#!/usr/bin/env bash
# questions.sh GROUP FOLDER [HEADERS]: asks the yprof on PATH one group of questions, and writes a
# file for each into FOLDER. It runs in the unpacked archive. compare.py goes by the files' suffixes.
set -euo pipefail
user=$(dirname "$0")/user
folder=$2
headers=${3-}
mkdir -p "$folder"

ask() { yprof "${@:2}" >"$folder/$1"; }
query() { ask "$1.json" query "$store" "$2" --format json; }
report() { ask "$1.report" report "$2" "$store" --format json "${@:3}"; }
tables() { for table; do ask "$table.csv" export csv "$store" --table "$table"; done; }
compile() { cc -O1 -g -D_GNU_SOURCE -I"$headers" "$@"; }

# heap NAME: the memory reports and the verbs, on one heap of the store.
heap() {
  local name weight blocks="trace:heap('$1')"
  for name in summary peak leaks hotspots lifetimes growth timeline; do
    report "$1-$name" $name --set "heap=$1"
  done
  report "$1-budget" budget --set "heap=$1" --set peak=1GiB
  for weight in peak leaked bytes allocations; do
    ask "$1-$weight.txt" export folded "$store" --weight $weight --set "heap=$1"
  done
  query "$1-first" "$blocks:limit(200)"
  query "$1-peak" "$blocks:peak()"
  query "$1-stats" "$blocks:stats 'bytes'"
  query "$1-sizes" "$blocks:histogram 'bytes'"
  query "$1-curve" "$blocks:timeline(7)"
  query "$1-tree" "$blocks:live_at 'peak':tree('bytes', { most = 40 })"
  query "$1-owners" "$blocks:group('pid', 'thread', 'leaked', 'frame', 'span')"
  query "$1-sites" "$blocks:group('site', { most = { 'peak_bytes' }, age = { 'max', 'lifetime' } })"
}

whole_store() {
  query info "trace:info()"
  query heaps "trace:heaps()"
  tables processes threads
  ask events.trace export trace "$store"
}

case $1 in
heaps)
  store=heaps.yprof
  whole_store
  heap malloc
  heap mmap
  tables allocs counters
  report reuse reuse
  report child peak --set process=child
  ask diff.report diff child.yprof heaps.yprof --format json
  ;;
frames)
  store=frames.yprof
  whole_store
  heap arena
  tables frames passes batches timelines samples spans marks
  report frames frames
  report slowest slowest-frames
  report timeline timeline
  query gpu-memory "trace:heap 'vulkan':group 'type'"
  query during "trace:heap 'arena':during(trace.spans:where { name = 'load' }):sum 'bytes'"
  ;;
import)
  store=import.yprof
  whole_store
  heap managed
  tables gcs
  report gc gc
  report types types
  query by-type "trace.allocs:live_at '102ms':group 'type'"
  ;;
pprof)
  for store in heaps import; do
    yprof export pprof $store.yprof -o $store.pb.gz
    for type in alloc_objects alloc_space inuse_space; do
      go tool pprof -symbolize=none -traces -unit=B -sample_index=$type $store.pb.gz |
        sed -n '/^-----/,$p' >"$folder/$store-$type.txt"
    done
  done
  ;;
lua)
  store=heaps.yprof
  report example scripts/examples/threads.lua
  report defaults "$user/report.lua"
  report options "$user/report.lua" --set least=2KiB --set sites=keep_table,child_leak
  ;;
plugins)
  for name in journal outline sizes tally; do
    compile -shared -fPIC -o $name.so tests/sdk/plugins/$name.c
  done
  compile -shared -fPIC -o metrics.so sdk/examples/metrics.c
  compile -shared -fPIC -o yields.so "$user/yields.c"
  compile -shared -fPIC -o libyields.so "$user/libyields.c"
  compile -o heaps "$user/heaps.c"

  # As "child" it starts no thread, whose size would depend on the C library.
  ask batches.txt record -q -o own.store --source malloc,./yields.so --set proc.enabled=false \
    --sink ./journal.so,./tally.so,./metrics.so -- ./heaps child
  grep '^yprof_allocations_total' yprof.prom >"$folder/metrics.txt"
  ask yields.json query own.store --store ./journal.so --format json \
    "trace.yields:select('turn', 'bytes', 'site', 'line', 'thread')"
  ask yields-by-site.json query own.store --store ./journal.so --format json \
    "trace.yields:through 'main':group 'site'"
  ask released-store.json query journal.store --store ./journal.so --format json trace.yields
  ask exporter.txt export ./outline.so heaps.yprof
  ask report-sink.txt report "$user/report.lua" heaps.yprof --format ./outline.so
  printf '10\n20\n30\n' >sizes.in
  yprof import -q -o sizes.yprof --source ./sizes.so sizes.in
  ask imported.csv export csv sizes.yprof --table allocs
  ;;
client)
  store=client.yprof
  compile -o client "$user/client.c"
  ./client >"$folder/alone.txt"
  ask recorded.txt record -q -o $store -- ./client
  query frames "trace.frames:select('index', 'duration', 'gpu_time', 'origin', 'draws', 'level')"
  query passes "trace.passes:select('frame', 'view', 'id', 'label', 'kind', 'duration', 'gpu_time',
    'bytes', 'source', 'symbol'):sort 'label'"
  query batches "trace.batches:select('frame', 'view', 'first', 'passes', 'gpu_time', 'bytes')"
  query samples "trace.samples:select('label', 'stage', 'device', 'bytes', 'peak', 'delta', 'note')"
  query timeline "trace:memory_timeline 'decode':describe()"
  query spans "trace.spans:group 'name':select('name', 'count')"
  query marks "trace.marks:select 'name'"
  query pool "trace:heap 'arena':select('bytes', 'address', 'leaked', 'frame', 'span', 'site')"
  query pool-peak "trace:heap 'arena':peak().bytes"
  ;;
*) exit 2 ;;
esac
