-- Figures and names as they read in a sentence.
local yp = require "yprof"

local words = {}

---@param value integer?
---@return string
function words.bytes(value)
  return yp.format(value, "bytes")
end

---@param value integer?
---@return string
function words.time(value)
  return yp.format(value, "duration")
end

---"1 block", "1,024 blocks".
---@param value integer
---@param noun string
---@param plural string? if it is not the noun with an s
---@return string
function words.count(value, noun, plural)
  return yp.format(value, "count") .. " " .. (value == 1 and noun or plural or noun .. "s")
end

---"4.00 KiB in 2 blocks", or the blocks alone where bytes were not measured.
---@param total {count: integer, bytes: integer?}
---@return string
function words.blocks(total)
  local blocks = words.count(total.count, "block")
  return total.bytes and words.bytes(total.bytes) .. " in " .. blocks or blocks
end

---@param part number?
---@param whole number?
---@return number? ratio nil if either is unknown or the whole is nothing
function words.ratio(part, whole)
  return part and whole and whole ~= 0 and part / whole or nil
end

---@param part number?
---@param whole number?
---@return string
function words.share(part, whole)
  return yp.format(words.ratio(part, whole) or 0.0, "ratio")
end

---@param text string
---@param max_length integer characters
---@return string
local function truncate(text, max_length)
  local stop = utf8.len(text) and utf8.offset(text, max_length + 1) or max_length + 1
  return stop <= #text and text:sub(1, stop - 1) .. "…" or text
end

---A function's name without the arguments that would swamp a sentence.
---@param name string?
---@return string
function words.name(name)
  name = name or "an unknown site"
  if #name > 40 then
    name = name:gsub("(%w)%b<>", "%1<…>"):gsub("([%w>])%b()", "%1")
  end
  return truncate(name, 80)
end

---@param name string?
---@return integer? offset if a function has only MODULE+0xOFFSET for a name
function words.offset(name)
  return math.tointeger(tonumber(name and name:match "%+(0x%x+)$" or ""))
end

---@param text string
---@return string word quoted, if a shell would split or expand it
function words.shell_word(text)
  text = text:gsub("%c", "?")
  return text:find "^[%w_./=,:+-]+$" and text or "'" .. text:gsub("'", "'\\''") .. "'"
end

---"--set heap=mmap", as it has to be typed.
---@param name string
---@param value string|integer
---@return string
function words.setting(name, value)
  return "--set " .. words.shell_word(name .. "=" .. value)
end

---@param command string?
---@return string
function words.command(command)
  return truncate((command or "the program"):gsub("%s+", " "):gsub("^%S*/", ""), 40)
end

---A table from Lua rows.
---@param columns string "name:unit name:unit ..."
---@param rows table[]
---@return yprof.Query
function words.table(columns, rows)
  local parsed = {}
  for name, unit in columns:gmatch "([%w_]+):([%w_]+)" do
    parsed[#parsed + 1] = { name, unit }
  end
  return yp.table(parsed, rows)
end

---Only those of the named columns that the query has. A whole row would also look up its frame and
---its span.
---@param query yprof.Query
---@param names string "name name ..."; a unit after a name is ignored
---@return yprof.Query
function words.select(query, names)
  local has, chosen = {}, {}
  for _, column in ipairs(query:columns()) do
    has[column.name] = true
  end
  for name in names:gmatch "([%w_]+)%S*" do
    chosen[#chosen + 1] = has[name] and name or nil
  end
  return query:select(table.unpack(chosen))
end

---Whether the text has any of these Lua patterns.
---@param text string?
---@param patterns string[]
---@return boolean
function words.matches(text, patterns)
  for _, pattern in ipairs(patterns) do
    if text and text:find(pattern) then
      return true
    end
  end
  return false
end

return words
