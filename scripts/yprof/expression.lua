-- The report behind `yprof query`: the value of one expression, as one untitled section.
local errors = require "yprof.errors"
local native = require "yprof.native"
local yp = require "yprof"

local BARE, MAX_DEPTH = { title = "" }, 4

---A cell cannot hold a table, so one inside a row is spelled out.
---@param value any
---@param depth integer
---@return string
local function to_text(value, depth)
  if type(value) ~= "table" then
    return tostring(value)
  elseif depth > MAX_DEPTH then
    return "{...}"
  end
  local parts = {}
  for key, item in pairs(value) do
    parts[#parts + 1] = (#value == 0 and tostring(key) .. " = " or "") .. to_text(item, depth + 1)
  end
  if #value == 0 then
    table.sort(parts)
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---@param item any
---@return table
local function to_row(item)
  local row = {}
  for key, value in pairs(type(item) == "table" and #item == 0 and item or { value = item }) do
    row[tostring(key)] = type(value) == "table" and to_text(value, 1) or value
  end
  return row
end

---A column has one type, so one that mixes values of several becomes text.
---@param rows table[]
local function unify_columns(rows)
  local types, mixed = {}, {}
  for _, row in ipairs(rows) do
    for key, value in pairs(row) do
      types[key] = types[key] or type(value)
      mixed[key] = mixed[key] or types[key] ~= type(value)
    end
  end
  for _, row in ipairs(rows) do
    for key, value in pairs(row) do
      row[key] = mixed[key] and tostring(value) or value
    end
  end
end

---Objects such as a trace or a memory timeline; a stack has a section of its own kind.
---@param value any
---@return boolean
local function describes_itself(value)
  local meta = debug.getmetatable(value)
  return meta and meta.__tostring and not (type(value) == "userdata" and meta.__len) or false
end

---@param value any
---@param out yprof.Output
local function show(value, out)
  if native.is_query(value) then
    out:table("rows", value, BARE)
  elseif type(value) == "function" then
    errors.fail "the expression gives a function; call it, as in trace.allocs:count()"
  elseif describes_itself(value) then
    out:value("value", tostring(value), BARE)
  elseif type(value) ~= "table" then
    out:value("value", value, BARE)
  elseif (getmetatable(value) or {}).__tostring then
    out:value("value", tostring(value), BARE)
  elseif #value == 0 and next(value) ~= nil then
    out:table("rows", { to_row(value) }, BARE)
  else
    local rows = {}
    for index, item in ipairs(value) do
      rows[index] = to_row(item)
    end
    unify_columns(rows)
    out:table("rows", rows, BARE)
  end
end

---Several results are a row each, a nil too.
---@param results {n: integer, [integer]: any}
---@return table[]
local function result_rows(results)
  local rows = {}
  for index = 1, results.n do
    if native.is_query(results[index]) then
      errors.fail("result %d is a query, which must be the only result", index)
    end
    rows[index] = results[index] == nil and {} or results[index]
  end
  return rows
end

---@param text string an expression, or statements that end with `return`
---@return yprof.Analysis
return function(text)
  local scope = setmetatable({ yp = yp }, {
    __index = function(_, name)
      return _G[name]
        or errors.fail('unknown name "%s"; start from trace or yp, and put text in quotes', name)
    end,
  })
  local chunk, why = load("return " .. text, "=expression", "t", scope)
  if not chunk and text:find "%f[%w]return%f[%W]" then
    chunk, why = load(text, "=expression", "t", scope)
  end
  if not chunk or not text:find "%S" then
    errors.fail("%s", why or "the expression is empty")
    ---@cast chunk function
  end
  return yp.analysis {
    name = "query",
    summary = text,
    run = function(trace, _, out)
      scope.trace = trace
      local values = table.pack(chunk())
      show(values.n > 1 and result_rows(values) or values[1], out)
    end,
  }
end
