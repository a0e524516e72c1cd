-- The report behind `yprof query`: the value of one expression, as one untitled section.
local errors = require "yprof.errors"
local native = require "yprof.native"
local yp = require "yprof"

local BARE = { title = "" }

---@param value any
---@param out yprof.Output
local function show(value, out)
  if native.is_query(value) then
    out:table("rows", value, BARE)
  elseif type(value) == "function" then
    errors.fail "the expression gives a function; call it, as in trace.allocs:count()"
  elseif type(value) ~= "table" then
    out:value("value", value, BARE)
  elseif #value == 0 and next(value) ~= nil then
    out:table("rows", { value }, BARE)
  else
    local rows = {}
    for index, item in ipairs(value) do
      rows[index] = type(item) == "table" and item or { value = item }
    end
    out:table("rows", rows, BARE)
  end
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
      show(values.n > 1 and table.move(values, 1, values.n, 1, {}) or values[1], out)
    end,
  }
end
