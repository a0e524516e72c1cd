-- Sets apart the leaks that are not the program's to fix: what system libraries keep for the life
-- of a process, and what the user suppresses.
local system = require "yprof.helpers.system"
local words = require "yprof.helpers.words"

local suppress = {}

local SYSTEM = "(system libraries)"

local OPTIONS = {
  suppress = { type = "list", help = "ignore leaks whose stack has this function, file or module" },
  suppressions = { type = "list", help = "LeakSanitizer suppression files" },
  system = { default = false, help = "also count what system libraries keep for life" },
}

---Adds the options of this module to a report's.
---@param own table
---@return table
function suppress.options(own)
  for name, option in pairs(OPTIONS) do
    own[name] = option
  end
  return own
end

---@param path string
---@param rules string[]
local function read_rules(path, rules)
  local file, problem = io.open(path)
  local text = file and file:read "a"
  if file then
    file:close()
  end
  if not text then
    error("suppressions: " .. (problem or path .. ": not a file"), 0)
  end
  local number = 0
  for line in text:gsub("^\239\187\191", ""):gmatch "([^\n]*)\n?" do
    number = number + 1
    local rule = line:match "^%s*leak:%s*(.-)%s*$"
    if rule and rule ~= "" then
      rules[#rules + 1] = rule
    elseif line:find "^%s*[^#%s]" then
      error(("%s:%d: expected leak:PATTERN or a # comment"):format(path, number), 0)
    end
  end
end

---As in LeakSanitizer, a rule matches anywhere in a name; * is any text, ^ the start, $ the end.
---@param rule string
---@return {glob: string} search for `through`
local function compile(rule)
  local start, body, stop = rule:match "^(%^?)(.-)(%$?)$"
  local escaped = body:gsub("[\\?[]", "\\%0")
  return { glob = (start == "" and "*" or "") .. escaped .. (stop == "" and "*" or "") }
end

---As a report's `prepare`, this refuses a bad file before the program starts.
---@param opt table the values of suppress.options
---@return string[]
function suppress.rules(opt)
  local rules = {}
  for _, rule in ipairs(opt.suppress or {}) do
    rules[#rules + 1] = rule ~= "" and rule or error("suppress: a pattern cannot be empty", 0)
  end
  for _, path in ipairs(opt.suppressions or {}) do
    read_rules(path, rules)
  end
  return rules
end

---@class yprof.helpers.Leaks
---@field blocks yprof.Query what is left to fix; for a collected heap, all that is live at exit
---@field sites yprof.helpers.Sites of those blocks
---@field apart {count: integer, bytes: integer?} what was set apart
---@field rules table[] a row for each rule: `rule`, and the `count` and `bytes` that it set apart

---A stack counts for the first rule that has it.
---@param leaks yprof.helpers.Leaks
---@param stacks table<integer, yprof.Stack> those set apart so far, by id
---@param rule string
---@param rows table[] of `stack`, `count` and `bytes`
local function set_apart(leaks, stacks, rule, rows)
  local rule_total = { rule = rule, count = 0, bytes = leaks.apart.bytes and 0 }
  for _, row in ipairs(rows) do
    if not stacks[row.stack.id] then
      stacks[row.stack.id] = row.stack
      for _, total in ipairs { rule_total, leaks.apart } do
        total.count, total.bytes = total.count + row.count, row.bytes and total.bytes + row.bytes
      end
    end
  end
  leaks.rules[#leaks.rules + 1] = (rule_total.count > 0 or rule ~= SYSTEM) and rule_total or nil
end

---@param view yprof.helpers.View
---@param opt table the values of suppress.options
---@return yprof.helpers.Leaks
function suppress.leaks(view, opt)
  local blocks = view.collected and view.blocks:except { freed = { min = 0 } }
    or view.blocks:where { leaked = true }
  local leaks = { blocks = blocks, sites = view:sites(blocks), rules = {} }
  leaks.apart = { count = 0, bytes = view.sizes and 0 or nil }
  local by_id, stacks = {}, {}
  if not opt.system then
    set_apart(leaks, by_id, SYSTEM, system.kept(blocks, leaks.sites))
  end
  local by_stack = blocks:group "stack"
  for _, rule in ipairs(suppress.rules(opt)) do
    set_apart(leaks, by_id, rule, by_stack:through(compile(rule)):rows())
  end
  for _, stack in pairs(by_id) do
    stacks[#stacks + 1] = stack
  end
  if #stacks > 0 then
    leaks.blocks = blocks:except { stack = { any = stacks } }
    leaks.sites = view:sites(leaks.blocks)
  end
  return leaks
end

---Says what was never freed, yet is in no figure of leaks.
---@param leaks yprof.helpers.Leaks
---@param out yprof.Output
function suppress.explain(leaks, out)
  local first = leaks.rules[1]
  local kept = first and first.rule == SYSTEM and first.count or 0
  local reason = kept == leaks.apart.count and "that system libraries keep for life"
    or kept == 0 and "suppressed"
    or "suppressed or kept by system libraries"
  if leaks.apart.count > 0 then
    out:text("Set apart: %s %s.", words.blocks(leaks.apart), reason)
  end
end

return suppress
