-- Says which wrappers were skipped to find the sites that a report shows.
local words = require "yprof.helpers.words"

local skipped = {}

-- About what a reader sees of a table.
local ROWS = 10
local MAX_NAMES = 3

---@param rows yprof.Query
---@return boolean whether it ranks sites by their memory, and not by their time
local function has_heap_sites(rows)
  local found = false
  for _, column in ipairs(rows:columns()) do
    if column.unit == "duration" then
      return false
    end
    found = found or column.name == "site" and column.type == "string"
  end
  return found
end

---@param trace yprof.Trace
---@param sections table[]
---@return string? sentence
function skipped.note(trace, sections)
  local sites = {}
  for _, section in ipairs(sections) do
    if section.kind == "table" and not section.detail and has_heap_sites(section.rows) then
      for _, row in ipairs(section.rows:limit(ROWS):select("site"):rows()) do
        sites[#sites + 1] = row.site
      end
    end
  end
  local wrappers = #sites > 0 and trace:skipped_wrappers(sites) or {}
  local names, length = {}, 0
  for _, wrapper in ipairs(wrappers) do
    local name = words.name((wrapper:gsub("([%w>])%b().*", "%1")))
    length = length + #name
    if #names == MAX_NAMES or #names > 0 and length > 40 then
      break
    end
    names[#names + 1] = name
  end
  if #names == 0 then
    return nil
  end
  return ("Skipped as wrappers: %s%s; --no-wrapper NAME undoes it."):format(
    table.concat(names, ", "),
    #wrappers > #names and (" and %d more"):format(#wrappers - #names) or ""
  )
end

return skipped
