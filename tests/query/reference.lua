-- Every verb, written as plainly as possible over lists of rows, and the means to compare.
local reference = {}

local function show(value)
  return type(value) == "string" and ("%q"):format(value) or tostring(value)
end

function reference.equal(got, wanted, what)
  if type(got) == "userdata" and type(wanted) == "number" then
    got = got.id
  end
  local close = math.type(got) == "float"
    and wanted
    and math.abs(got - wanted) <= 1e-9 * math.abs(wanted)
  if got ~= wanted and not close then
    error(("%s: got %s, wanted %s"):format(what or "value", show(got), show(wanted)), 2)
  end
end

-- In every column that the query shows.
function reference.same(query, wanted)
  local columns, count = query:columns(), 0
  for row in query:each() do
    count = count + 1
    local other = wanted[count] or error(("more than the %d rows wanted"):format(#wanted), 2)
    for _, column in ipairs(columns) do
      local name = column.name
      if
        row[name] ~= other[name]
        and not (column.type == "stack" and row[name] and row[name].id == other[name])
      then
        reference.equal(row[name], other[name], ("row %d, %s"):format(count, name))
      end
    end
  end
  reference.equal(count, #wanted, "rows")
end

function reference.fails(pattern, action, ...)
  local ok, message = pcall(action, ...)
  assert(not ok, "no error, wanted: " .. pattern)
  assert(message:find(pattern, 1, true), message)
  return message
end

function reference.filter(rows, keep)
  local kept = {}
  for _, row in ipairs(rows) do
    if keep(row) then
      kept[#kept + 1] = row
    end
  end
  return kept
end

local function meets(value, condition)
  if value == nil or type(condition) ~= "table" then
    return value == condition
  end
  local listed = not condition.any
  for _, one in ipairs(condition.any or {}) do
    listed = listed or one == value
  end
  return listed
    and (not condition.min or value >= condition.min)
    and (not condition.max or value <= condition.max)
    and (not condition.contains or value:find(condition.contains, 1, true) ~= nil)
end

function reference.where(rows, conditions, except)
  return reference.filter(rows, function(row)
    for name, condition in pairs(conditions) do
      if not meets(row[name], condition) then
        return except
      end
    end
    return not except
  end)
end

function reference.during(rows, periods, scope)
  return reference.filter(rows, function(row)
    for _, period in ipairs(periods) do
      local inside = row.time
        and period.duration
        and period.time <= row.time
        and row.time < period.time + period.duration
      if inside and (not scope or row[scope] == period[scope]) then
        return true
      end
    end
  end)
end

local function before(a, b)
  if a == nil or b == nil then
    return b == nil
  end
  if type(a) == "boolean" then
    return b
  end
  return a < b
end

-- Stable, with nil last. With `most`, the largest.
function reference.sort(rows, column, most)
  local order, sorted = {}, {}
  for index = 1, #rows do
    order[index] = index
  end
  table.sort(order, function(i, j)
    local a, b = rows[i][column], rows[j][column]
    if a == b then
      return i < j
    elseif most and a and b then
      return a > b
    end
    return before(a, b)
  end)
  for index = 1, math.min(most or #rows, #rows) do
    sorted[index] = rows[order[index]]
  end
  return sorted
end

-- Births and deaths in the order that they happened.
local function changes(rows)
  local at, events = {}, {}
  local function add(event, time, row, sign)
    if not at[event] then
      at[event], events[#events + 1] =
        { event = event, time = time, bytes = 0, blocks = 0, row = row }, event
    end
    at[event].bytes = at[event].bytes + sign * row.bytes * row.weight
    at[event].blocks = at[event].blocks + sign * row.weight
  end
  for _, row in ipairs(rows) do
    add(row.born, row.time, row, 1)
    if row.died then
      add(row.died, row.ended, row, -1)
    end
  end
  table.sort(events)
  for index, event in ipairs(events) do
    events[index] = at[event]
  end
  return events
end

function reference.peak(rows)
  local peak, most_blocks, bytes, blocks = { bytes = 0, time = 0, blocks = 0, event = 0 }, 0, 0, 0
  for _, change in ipairs(changes(rows)) do
    bytes, blocks = bytes + change.bytes, blocks + change.blocks
    most_blocks = math.max(most_blocks, blocks)
    if bytes > peak.bytes then
      peak = { bytes = bytes, time = change.time, blocks = blocks, event = change.event }
    end
  end
  return peak, most_blocks
end

function reference.live_after(rows, event)
  return reference.filter(rows, function(row)
    return row.born <= event and (not row.died or row.died > event)
  end)
end

-- Each step also has the event after which it was highest.
function reference.timeline(rows, steps, duration)
  local points, length = {}, duration + 1
  for step = 1, steps do
    local start = length * (step - 1) // steps
    points[step] =
      { time = length // steps >= 2000000 and start // 1000000 * 1000000 or start }
  end
  local all, at, bytes = changes(rows), 1, 0
  for step, point in ipairs(points) do
    point.bytes, point.event = bytes, at > 1 and all[at - 1].event or 0
    while all[at] and (step == steps or all[at].time < points[step + 1].time) do
      bytes = bytes + all[at].bytes
      if bytes > point.bytes then
        point.bytes, point.event = bytes, all[at].event
      end
      at = at + 1
    end
  end
  return points
end

function reference.aggregate(rows, kind, column, percent)
  if kind == "peak_bytes" or kind == "peak_blocks" then
    local peak, blocks = reference.peak(rows)
    return kind == "peak_bytes" and peak.bytes or blocks
  end
  local count, sum, weights, values = 0, 0, {}, {}
  for _, row in ipairs(rows) do
    local value, weight = not column and 0 or row[column], row.born and row.weight or 1
    if value then
      count, sum = count + weight, sum + value * weight
      values[#values + 1] = not weights[value] and value or nil
      weights[value] = (weights[value] or 0) + weight
    end
  end
  if kind == "count" or kind == "sum" and #rows == 0 then
    return count
  elseif count == 0 then
    return nil
  elseif kind == "sum" or kind == "mean" then
    return kind == "sum" and sum or sum / count
  end
  table.sort(values)
  local seen, thousandths =
    0, math.floor(({ min = 0, max = 100, percentile = percent })[kind] * 10 + 0.5)
  for _, value in ipairs(values) do
    seen = seen + weights[value]
    if seen * 1000 >= thousandths * count then
      return value
    end
  end
end

function reference.group(rows, keys, aggregates)
  local tree, groups = {}, {}
  for _, row in ipairs(rows) do
    local node = tree
    for _, key in ipairs(keys) do
      local value = row[key] == nil and tree or row[key]
      node[value] = node[value] or {}
      node = node[value]
    end
    if #node == 0 then
      groups[#groups + 1] = node
    end
    node[#node + 1] = row
  end
  for index, members in ipairs(groups) do
    local group = { count = reference.aggregate(members, "count") }
    for name, asked in pairs(aggregates) do
      group[name] = reference.aggregate(members, table.unpack(asked))
    end
    for _, key in ipairs(keys) do
      group[key] = members[1][key]
    end
    groups[index] = group
  end
  for index = #keys, 1, -1 do
    groups = reference.sort(groups, keys[index])
  end
  return groups
end

function reference.histogram(rows, column, amounts)
  local bucketed = {}
  for _, row in ipairs(reference.where(rows, { [column] = {} })) do
    local value, power = math.floor(row[column]), 1
    while power * 2 <= math.abs(value) do
      power = power * 2
    end
    local low, high = power, 2 * power - 1
    if value <= 0 then
      low, high = value < 0 and -high or 0, value < 0 and -low or 0
    end
    bucketed[#bucketed + 1] = setmetatable({ low = low, high = high }, { __index = row })
  end
  return reference.group(bucketed, { "low", "high" }, amounts)
end

-- Compares every scalar of one column.
function reference.same_scalars(query, rows, column)
  local stats = query:stats(column)
  for _, kind in ipairs { "count", "sum", "min", "max", "mean" } do
    local wanted = reference.aggregate(rows, kind, column)
    reference.equal(query[kind](query, column), wanted, kind .. " of " .. column)
    reference.equal(stats[kind], wanted, kind .. " in stats of " .. column)
  end
  for _, percent in ipairs { 50, 95, 99 } do
    reference.equal(
      stats["p" .. percent],
      reference.aggregate(rows, "percentile", column, percent),
      column
    )
  end
  reference.equal(
    query:percentile(column, 99.9),
    reference.aggregate(rows, "percentile", column, 99.9),
    column
  )
  reference.equal(query:percentile(column, 0), stats.min, column)
  reference.equal(query:percentile(column, 100), stats.max, column)
end

return reference
