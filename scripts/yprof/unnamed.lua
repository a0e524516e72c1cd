-- What a report's tables lack in names, and how to get them.
local unnamed = {}

-- About what a reader sees of a table, and of each stack.
local ROWS, FRAMES = 10, 4
local MAX_MODULES = 4
local JIT_RUNTIMES = { "^node", "^libnode", "^libjvm", "^libcoreclr", "^mono" }
local JIT_ADVICE = "Generated code has no names, and reads [jit]. Have the runtime write a perf "
  .. "map: docs/jit.md gives the switches for Node, Java, .NET, Mono and Python."

---@class yprof.Tally
---@field seen integer names
---@field unnamed integer
---@field leads boolean? a table's first site is unnamed
---@field merged boolean? a diff has made one row of a module's unnamed code
---@field jit boolean? a site is `[jit]`, or a stack has no other generated frames
---@field modules string[] in the order met

---@param tally yprof.Tally
---@param name string
---@return boolean unnamed
local function count(tally, name)
  local merged = name:match "^(%S+) %(unnamed%)$"
  local module = merged or name:match "^(%S+)%+0x%x+$"
  tally.merged = tally.merged or merged ~= nil
  tally.seen = tally.seen + 1
  if not module then
    return false
  end
  tally.unnamed = tally.unnamed + 1
  for _, known in ipairs(tally.modules) do
    if known == module then
      return true
    end
  end
  table.insert(tally.modules, module)
  return true
end

---@param stack yprof.Stack
---@return boolean
local function has_only_unnamed_jit(stack)
  local found = false
  for depth = 1, #stack do
    local frame = stack[depth]
    if not frame.module and not frame.name:find "^%[" then
      return false
    end
    found = found or frame.name == "[jit]"
  end
  return found
end

---@param module any
---@return boolean
local function is_jit_runtime(module)
  for _, pattern in ipairs(JIT_RUNTIMES) do
    if type(module) == "string" and module:find(pattern) then
      return true
    end
  end
  return false
end

---@param rows yprof.Query
---@return string?
local function first_site_in_runtime(rows)
  local has = {}
  for _, column in ipairs(rows:columns()) do
    has[column.name] = column.type == "string"
  end
  local first = has.site and has.module and rows:limit(1):select("site", "module"):rows()[1]
  return first and is_jit_runtime(first.module) and first.site or nil
end

---A table of sites does not show that a runtime allocates for generated code.
---@param trace yprof.Trace
---@param site string?
---@return boolean
local function works_for_unnamed_jit(trace, site)
  local allocs = site and #trace:heaps() > 0 and trace.allocs:where { site = site }
  local top = allocs and allocs:group("stack"):top(1, "bytes"):rows()[1]
  return top and top.stack and has_only_unnamed_jit(top.stack) or false
end

---@param tally yprof.Tally
---@param rows yprof.Query
local function count_table(tally, rows)
  for _, column in ipairs(rows:columns()) do
    local is_name = column.type == "string" and (column.name == "site" or column.name == "function")
    if is_name or column.type == "stack" then
      for index, row in ipairs(rows:limit(ROWS):select(column.name):rows()) do
        local cell = row[column.name]
        if is_name and cell then
          tally.leads = count(tally, cell) and index == 1 or tally.leads
          tally.jit = tally.jit or cell == "[jit]"
        elseif cell and cell.site then
          tally.jit = tally.jit or has_only_unnamed_jit(cell)
          for depth = cell.site, math.min(#cell, cell.site + FRAMES - 1) do
            count(tally, cell[depth].name)
          end
        end
      end
    end
  end
end

---@param modules string[]
---@return string
local function list(modules)
  local shown = math.min(#modules, MAX_MODULES)
  local rest = #modules > shown and ("%d more"):format(#modules - shown) or nil
  if #modules == 1 then
    return modules[1] .. " lacks"
  end
  local last = rest and shown or shown - 1
  return ("%s and %s lack"):format(table.concat(modules, ", ", 1, last), rest or modules[shown])
end

---@param path string
---@return string
local function shell_word(path)
  local quoted = "'" .. path:gsub("'", "'\\''") .. "'"
  return (path:find "^%-" and "./" or "") .. (path:find "^[%w_./+,:@-]+$" and path or quoted)
end

---A sentence, if a table leads with unnamed code or over a quarter of the names are missing.
---@param trace yprof.Trace
---@param tally yprof.Tally
---@return string?
local function advice_on_modules(trace, tally)
  if not (tally.leads or tally.merged or tally.unnamed * 4 > tally.seen) then
    return nil
  end
  local info = trace:info()
  local remedy = not info.has_build_ids and "record again."
    or tally.merged and "run yprof symbolize on both stores."
    or "run: yprof symbolize " .. shell_word(info.path or "STORE")
  return ("%s names%s. Install debug symbols or set DEBUGINFOD_URLS, then %s"):format(
    list(tally.modules),
    tally.merged and ", and unnamed sites cannot be matched between builds" or "",
    remedy
  )
end

---@param trace yprof.Trace
---@param sections table[]
---@return string[] sentences
function unnamed.advice(trace, sections)
  local tally = { seen = 0, unnamed = 0, modules = {} }
  for _, section in ipairs(sections) do
    if section.kind == "table" and not section.detail then
      count_table(tally, section.rows)
      tally.jit = tally.jit or works_for_unnamed_jit(trace, first_site_in_runtime(section.rows))
    end
  end
  local sentences = { advice_on_modules(trace, tally) }
  sentences[#sentences + 1] = tally.jit and JIT_ADVICE or nil
  return sentences
end

return unnamed
