-- Sorts of several chunks, by every kind of key.
local model = require "model"
local record = require "scripted_recorder"
local ref = require "reference"
local random = math.random

math.randomseed(1)
record.begin()
local append = model.table("keys", "id:int wide:int aligned:int ratio:float name:string none:int")
local EXTREMES, rows = { math.maxinteger, math.mininteger + 1, 0 }, {}
for id = 1, model.CHUNK_ROWS + 5000 do
  rows[id] = append {
    id = id,
    wide = random(9) == 1 and model.pick(EXTREMES) or random(9) > 1 and random(0) or nil,
    aligned = id > 100 and (random(5000) - 2500) << 20 or nil,
    ratio = random(9) > 1 and (random(99) - 50) / 7 or nil,
    name = random(9) > 1 and "name " .. random(500) or nil,
  }
end
local keys = record.open(1, true).keys

for _, column in ipairs { "id", "wide", "aligned", "ratio", "name", "none" } do
  local sorted, wanted = keys:sort(column), ref.sort(rows, column)
  ref.same(sorted:select "id", wanted)
  ref.same(sorted, wanted)
  ref.equal(sorted:at(#rows - 3).id, wanted[#rows - 3].id)
end
for _, column in ipairs { "id", "wide", "ratio" } do
  ref.same(keys:top(math.maxinteger, column):select "id", ref.sort(rows, column, #rows))
end
local late = ref.filter(rows, function(row)
  return row.name ~= nil
end)
ref.same(keys:where({ name = {} }):sort("id"):sort "ratio", ref.sort(late, "ratio"))
ref.same(keys:where({ id = 0 }):sort "name", {})
