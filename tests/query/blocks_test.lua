-- Every verb over the blocks of a heap.
local model = require "model"
local ref = require "reference"
local same, equal = ref.same, ref.equal

local variant = ...
local heap = model.heap(#variant, (variant == "exact" and 4 or 2) * model.CHUNK_ROWS + 1234, {
  sample = variant == "sampled" and 4096 or nil,
  unfinished = variant == "unfinished",
})
local allocs, rows = heap.trace.allocs, heap.rows
local middle, bytes = rows[#rows // 2].time, { "sum", "bytes" }

same(allocs, rows)
same(
  allocs:limit(model.CHUNK_ROWS + 2):select "address",
  table.move(rows, 1, model.CHUNK_ROWS + 2, 1, {})
)
equal(allocs:at(model.CHUNK_ROWS + 1).address, rows[model.CHUNK_ROWS + 1].address)
equal(allocs:at(#rows + 1), nil)
equal(allocs:latest().reused, rows[#rows].reused)
for index = 1, #rows, 97 do
  equal(heap.trace.allocs:at(index).address, rows[index].address)
end
equal(allocs:count(), ref.aggregate(rows, "count"))
equal(allocs:sum "weight", allocs:count())

for _, conditions in ipairs {
  { bytes = 64, thread = "main" },
  { time = { min = middle, max = rows[#rows - 99].time }, bytes = { min = 60.5 } },
  { lifetime = { min = 5000 }, type = { any = { "Type1", "Type4", "absent" } } },
  { leaked = true, site = { contains = "n_1" } },
  { reused = { min = 72 }, pid = { any = { 100, 400 } } },
  { line = { max = 5 }, module = "game", carried = false },
  { bytes = 8.5 },
} do
  local wanted = ref.where(rows, conditions)
  same(allocs:where(conditions):select("address", "time", "reused"), wanted)
  local others = { bytes = bytes, last = { "max", "time" } }
  same(
    allocs:except(conditions):group("pid", others),
    ref.group(ref.where(rows, conditions, true), { "pid" }, others)
  )
end
equal(
  allocs:where({ bytes = { min = "1KiB" } }):count(),
  allocs:where({ bytes = { min = 1024 } }):count()
)
equal(
  allocs:where({ lifetime = "3us" }):count(),
  ref.aggregate(ref.where(rows, { lifetime = 3000 }), "count")
)

equal(allocs:through("opt"):count(), 0)
equal(allocs:through("src"):count(), 0)
for _, text in ipairs { "function_17", "file_3", "libz", "opt/", "src/file_2" } do
  local wanted = ref.filter(rows, function(row)
    for _, frame in ipairs(heap.stacks.by_id[row.stack].frames) do
      if (frame.name .. " " .. (frame.file or "") .. " " .. frame.path):find(text, 1, true) then
        return true
      end
    end
  end)
  same(allocs:through(text):group "stack", ref.group(wanted, { "stack" }, { bytes = bytes }))
end

for _, time in ipairs { 0, middle, heap.duration } do
  same(
    allocs:live_at(time):select "address",
    ref.filter(rows, function(row)
      return row.time <= time and not (row.ended and row.ended <= time)
    end)
  )
end

ref.same_scalars(allocs, rows, "lifetime")
ref.same_scalars(allocs:where { leaked = true }, ref.where(rows, { leaked = true }), "lifetime")
ref.same_scalars(allocs:where { pid = 1 }, {}, "bytes")
same(allocs:histogram "lifetime", ref.histogram(rows, "lifetime", { bytes = bytes }))

local few, few_rows = allocs:where { module = "game" }, ref.where(rows, { module = "game" })
local extra = {
  bytes = bytes,
  reused = { "sum", "reused" },
  longest = { "max", "lifetime" },
  first = { "min", "freed" },
  usual = { "mean", "bytes" },
  p90 = { "percentile", "lifetime", 90 },
  most = { "peak_blocks" },
  highest = { "peak_bytes" },
}
same(few:group("site", "type", extra), ref.group(few_rows, { "site", "type" }, extra))
same(few:group("stack", extra), ref.group(few_rows, { "stack" }, extra))
same(allocs:group("stack", "thread"), ref.group(rows, { "stack", "thread" }, { bytes = bytes }))
local sizes = { most = { "peak_blocks" } }
same(allocs:group("site", "bytes", sizes), ref.group(rows, { "site", "bytes" }, sizes))
local sites = ref.group(rows, { "site" }, { bytes = bytes, reused = extra.reused })
same(allocs:group("stack"):group "site", sites)
same(allocs:group("site"):top(5, "reused"), ref.sort(sites, "reused", 5))
equal(#allocs:group("site"):columns(), 3)
local by_site = allocs:group "site"
local reversed = by_site:rows()
table.sort(reversed, function(a, b)
  return a.site > b.site
end)
for index, wanted in ipairs(sites) do
  equal(reversed[#sites + 1 - index].reused, wanted.reused)
  equal(by_site:at(index).reused, wanted.reused)
end
equal(allocs:group("site"):top(1):each()().reused, ref.sort(sites, "bytes", 1)[1].reused)
equal(#allocs:group("site"):top(5, "reused"):columns(), 4)

same(few:top(700, "bytes"), ref.sort(few_rows, "bytes", 700))
same(few:top(3, "time"), ref.sort(few_rows, "time", 3))
same(few:sort("lifetime"):select "address", ref.sort(few_rows, "lifetime"))

for query, wanted in pairs { [allocs] = rows, [few] = few_rows, [allocs:where { pid = 1 }] = {} } do
  local got, peak = query:peak(), ref.peak(wanted)
  for _, field in ipairs { "bytes", "time", "blocks" } do
    equal(got[field], peak[field], field)
  end
  same(
    query:live_at(query == allocs and "peak" or got):select "address",
    ref.live_after(wanted, peak.event)
  )
  same(query:timeline(37), ref.timeline(wanted, 37, heap.duration))
end
same(few:timeline(3000), ref.timeline(few_rows, 3000, heap.duration))

local highest = ref.sort(ref.group(few_rows, { "site" }, { own = { "peak_bytes" } }), "own", 3)
local stacked = {}
for _, point in ipairs(ref.timeline(few_rows, 12, heap.duration)) do
  local live, rest = ref.live_after(few_rows, point.event), point.bytes
  for _, group in ipairs(highest) do
    local share = ref.aggregate(ref.where(live, { site = group.site }), "sum", "bytes")
    stacked[#stacked + 1], rest =
      { time = point.time, name = group.site, bytes = share }, rest - share
  end
  stacked[#stacked + 1] = { time = point.time, name = "other", bytes = rest }
end
same(few:timeline(12, "site", 3), stacked)
