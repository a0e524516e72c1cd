-- Stack values, call trees, wrappers, and comparisons of two traces.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"
local yp = require "query_binding"
local same, equal = ref.same, ref.equal

local heap = model.heap(3, 20000, { sample = 64 })
local allocs = heap.trace.allocs

for row in allocs:group("stack"):each() do
  local stack, wanted, names = row.stack, heap.stacks.by_id[row.stack.id], {}
  equal(#stack, #wanted.frames)
  equal(stack.site, wanted.site)
  for index, frame in ipairs(stack) do
    for _, field in ipairs { "name", "file", "line", "module", "path", "wrapper" } do
      equal(frame[field], wanted.frames[index][field], field)
    end
    names[index] = frame.name
  end
  equal(tostring(stack), #names > 0 and table.concat(names, " < ") or "(no stack)")
  assert(stack == allocs:where({ stack = stack }):at(1).stack)
end

-- A script that keeps many stacks pays for each different frame once.
local kept, again = allocs:group("stack"):rows(), allocs:group("stack"):rows()
for position, row in ipairs(kept) do
  for index, frame in ipairs(row.stack) do
    assert(rawequal(again[position].stack[index], frame))
  end
  collectgarbage "step"
end

-- The weight at and below each path of function names.
local function paths(source, column, inverted)
  local values = {}
  for _, group in ipairs(ref.group(source.rows, { "stack" }, { bytes = { "sum", "bytes" } })) do
    local stack, path = source.stacks.by_id[group.stack], ""
    local frames = stack.id == 0 and { { name = "(no stack)" } } or stack.frames
    local first = inverted and (stack.site or 1) or #frames
    for index = first, inverted and #frames or 1, inverted and 1 or -1 do
      path = path .. ";" .. frames[index].name
      values[path] = (values[path] or 0) + group[column]
    end
  end
  return values
end

local function check_tree(tree, column, wanted, total, most)
  local nodes, smallest_shown = tree:rows(), math.huge
  nodes[0] = { path = "", below = 0 }
  for index, node in ipairs(nodes) do
    assert(node.parent < index)
    local parent = nodes[node.parent]
    node.path, node.below, parent.below =
      parent.path .. ";" .. node["function"], 0, parent.below + node[column]
    if node["function"] ~= "(smaller)" then
      equal(node[column], wanted[node.path] or 0, node.path)
      wanted[node.path], smallest_shown =
        nil, math.min(smallest_shown, math.max(node.value, node.old or 0))
    end
  end
  equal(nodes[0].below, total)
  for _, node in ipairs(column == "value" and nodes or {}) do
    equal(node.self + node.below, node.value)
  end
  for path, value in pairs(wanted) do
    assert(value <= (most and smallest_shown or 0), path)
  end
  assert(not most or #nodes <= most and #nodes >= most - 2)
end

local other = model.heap(4, 5000, {})
local changes = allocs:group("stack"):diff(other.trace.allocs:group "stack")
for _, inverted in ipairs { false, true } do
  for _, most in ipairs { false, 1, 40, 300 } do
    local how = { inverted = inverted, most = most or 100000 }
    check_tree(
      allocs:tree("bytes", how),
      "value",
      paths(heap, "bytes", inverted),
      allocs:sum "bytes",
      most
    )
    check_tree(
      allocs:tree("count", how),
      "value",
      paths(heap, "count", inverted),
      allocs:count(),
      most
    )
    local compared = changes:tree("new", how)
    check_tree(compared, "value", paths(heap, "bytes", inverted), allocs:sum "bytes", most)
    check_tree(
      compared,
      "old",
      paths(other, "bytes", inverted),
      other.trace.allocs:sum "bytes",
      most
    )
  end
end
same(allocs:where({ pid = 1 }):tree "bytes", {})

local sums = { bytes = { "sum", "bytes" } }
local sides = {}
for side, source in pairs { old = other, new = heap } do
  for _, row in ipairs(ref.group(source.rows, { "site", "type" }, sums)) do
    sides[#sides + 1] =
      { site = row.site, type = row.type, old = 0, new = 0, [side .. "_count"] = row.count }
    sides[#sides][side] = row.count
  end
end
local wanted = ref.group(
  sides,
  { "site", "type" },
  { old = { "sum", "old" }, new = { "sum", "new" } }
)
for _, row in ipairs(wanted) do
  row.delta, row.size = row.new - row.old, math.abs(row.new - row.old)
end
local old = other.trace.allocs:group("site", "line", "type")
same(allocs:group("site", "line", "type"):diff(old, "count"), ref.sort(wanted, "size", #wanted))

-- A rebuild: other lines, hashes and clones, and nothing inlined.
local function build(places)
  record.begin()
  local thread, handle = model.process(1, "app", 0, 1).threads[1], record.heap("malloc")
  for index, place in ipairs(places) do
    local stack = 0
    for _, frames in ipairs(place) do
      stack = record.stack(stack, record.place("/bin/app", table.unpack(frames)))
    end
    record.event(handle, model.ALLOCATED, index, thread.id, index * 4096, place.bytes, stack)
  end
  return record.open(100, true)
end
local before = build {
  { bytes = 10, { "parse.isra.0", "a.c", 1, "main", "a.c", 9 } },
  { bytes = 20, { "app::load::h0123456789abcdef", "a.rs", 1 } },
  { bytes = 30, { "gone [clone .cold]", "a.c", 2 } },
  { bytes = 5, { "app+0x1234", "", 0 } },
  { bytes = 4, { "(anonymous app.js:3)", "app.js", 3 } },
}
local after = build {
  { bytes = 100, { "main", "a.c", 19 }, { "parse.constprop.3.isra.0", "a.c", 11 } },
  { bytes = 1, { "main", "a.c", 20 }, { "parse", "a.c", 12 } },
  { bytes = 20, { "app[5a1b2c3d4e5f6a7b]::load", "a.rs", 2 } },
  { bytes = 7, { "app+0x99", "", 0 } },
  { bytes = 3, { "third.party", "", 0 } },
  { bytes = 5, { "(anonymous app.js:14)", "app.js", 14 } },
}
same(after.allocs:group("site"):diff(before.allocs:group "site"), {
  { site = "parse", old = 10, new = 101, delta = 91 },
  { site = "gone", old = 30, new = 0, delta = -30 },
  { site = "third.party", old = 0, new = 3, delta = 3 },
  { site = "app (unnamed)", old = 5, new = 7, delta = 2 },
  { site = "(anonymous app.js)", old = 4, new = 5, delta = 1 },
  { site = "app::load", old = 20, new = 20, delta = 0 },
})
local first = after.allocs:group("stack"):diff(before.allocs:group "stack"):at(1)
equal(tostring(first.stack), "parse < main")
equal(first.delta, 91)
assert(before.allocs:at(1).stack[1].inlined and not before.allocs:at(1).stack[2].inlined)

-- A missing maximum is not 0.
local largest = { largest = { "max", "bytes" } }
local maxima =
  after.allocs:group("site", largest):diff(before.allocs:group("site", largest), "largest")
same(maxima:where { site = { any = { "parse", "gone" } } }, {
  { site = "parse", old = 10, new = 100, delta = 90 },
  { site = "gone", old = 30 },
})
same(
  yp.table({ { label = "a", share = 0.5 } })
    :diff(yp.table { { label = "a", share = 2.0 } }, "share"),
  { { label = "a", old = 2.0, new = 0.5, delta = -1.5 } }
)

equal(after.allocs:at(2).site, "parse")
after:wrappers { "pars*" }
equal(after.allocs:at(2).site, "main")
equal(after.allocs:at(2).stack.site, 2)
