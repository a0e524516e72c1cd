-- Sets apart the leaks that are not the program's to fix: what system libraries keep for the life
-- of a process, and what the user or the program suppresses.
local reach = require "yprof.helpers.reach"
local stretch = require "yprof.helpers.stretch"
local system = require "yprof.helpers.system"
local words = require "yprof.helpers.words"

local suppress = {}

local SYSTEM, HANGING = "(system libraries)", "(lost through those)"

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

---The rules in a LeakSanitizer suppression file.
---@param text string
---@return string[] rules
---@return integer? line the first that is neither a rule nor a comment
local function parse_rules(text)
  local rules, number, bad = {}, 0, nil
  for line in text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n"):gmatch "([^\n]*)\n?" do
    number = number + 1
    local rule = line:match "^%s*leak:%s*(.-)%s*$"
    if rule and rule ~= "" then
      rules[#rules + 1] = rule
    elseif line:find "^%s*[^#%s]" then
      bad = bad or number
    end
  end
  return rules, bad
end

---@param path string
---@return string[]
local function read_rules(path)
  local file, problem = io.open(path)
  local text = file and file:read "a"
  if file then
    file:close()
  end
  if not text then
    error("suppressions: " .. (problem or path .. ": not a file"), 0)
  elseif text:find "\0" then
    error(path .. ": not UTF-8 text; if it is UTF-16, save it as UTF-8", 0)
  end
  local rules, bad = parse_rules(text)
  if bad then
    error(("%s:%d: expected leak:PATTERN or a # comment"):format(path, bad), 0)
  end
  return rules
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
    local more = read_rules(path)
    table.move(more, 1, #more, #rules + 1, rules)
  end
  return rules
end

---@class yprof.helpers.Rule
---@field rule string
---@field only {any: yprof.Stack[]}? the stacks that it may apply to, if not all
---@field quiet boolean? it is listed only if it sets something apart

---The user's rules, then those of each program's __lsan_default_suppressions, which apply only to
---the stacks of that program.
---@param view yprof.helpers.View
---@param scans yprof.helpers.Scans
---@param opt table
---@return yprof.helpers.Rule[]
local function all_rules(view, scans, opt)
  local rules = {}
  for index, rule in ipairs(suppress.rules(opt)) do
    rules[index] = { rule = rule }
  end
  if not scans.rows or not view.trace:has "suppressions" then
    return rules
  end
  local listed = view.trace:table("suppressions", { process = view.process })
  for program in listed:group("text"):each() do
    local images = reach.any(listed:where({ text = program.text }):group("image"):rows(), "image")
    local only = #images.any < #view.processes
      and reach.any(scans.rows:where({ image = images }):group("stack"):rows(), "stack")
    for _, rule in ipairs((parse_rules(program.text))) do
      rules[#rules + 1] = { rule = rule, only = only or nil, quiet = true }
    end
  end
  return rules
end

---@class yprof.helpers.Sifted
---@field blocks yprof.Query what is left to fix
---@field sites yprof.helpers.Sites of those blocks
---@field apart {count: integer, bytes: integer?} what was set apart
---@field stacks yprof.Stack[] those that were set apart
---@field rules table[] a row for each rule: `rule`, and the `count` and `bytes` that it set apart

---Takes out the stacks that rules match. A stack counts for the first rule that has it.
---@param view yprof.helpers.View
---@param blocks yprof.Query
---@param rules yprof.helpers.Rule[]
---@param kept table[] rows of `stack`, `count` and `bytes` that system libraries keep
---@return yprof.helpers.Sifted
local function sift(view, blocks, rules, kept)
  local apart, totals = { count = 0, bytes = view.sizes and 0 or nil }, {}
  local seen, stacks = {}, {}
  local function set_apart(rule, rows)
    local rule_total = { rule = rule.rule, count = 0, bytes = apart.bytes and 0 }
    for _, row in ipairs(rows) do
      if not seen[row.stack.id] then
        seen[row.stack.id], stacks[#stacks + 1] = true, row.stack
        for _, total in ipairs { rule_total, apart } do
          total.count, total.bytes = total.count + row.count, row.bytes and total.bytes + row.bytes
        end
      end
    end
    totals[#totals + 1] = (rule_total.count > 0 or not rule.quiet) and rule_total or nil
  end
  set_apart({ rule = SYSTEM, quiet = true }, kept)
  local by_stack = blocks:group "stack"
  for _, rule in ipairs(rules) do
    set_apart(rule, by_stack:through(compile(rule.rule)):where({ stack = rule.only }):rows())
  end
  blocks = #stacks > 0 and blocks:except { stack = { any = stacks } } or blocks
  local sites = view:sites(blocks)
  return { blocks = blocks, sites = sites, apart = apart, stacks = stacks, rules = totals }
end

---@class yprof.helpers.Lost: yprof.helpers.Sifted
---@field unmatched yprof.Query the `blocks`, and those that only hang from suppressed ones

---Its `blocks` are rows of the table `reach`, each with a `count` and `bytes`. As in LeakSanitizer,
---what hangs from a suppressed block is suppressed with it.
---@param view yprof.helpers.View
---@param rows yprof.Query of any reach
---@param rules yprof.helpers.Rule[]
---@param opt table
---@param hangs table? the condition for what hangs, if the rows have no column `leak`
---@return yprof.helpers.Lost
local function sift_lost(view, rows, rules, opt, hangs)
  local unreachable = reach.unreachable(rows)
  local dropped = opt.system and {} or system.dropped(view.trace, unreachable)
  local lost = sift(view, unreachable, rules, dropped) --[[@as yprof.helpers.Lost]]
  lost.unmatched = lost.blocks
  if not hangs and #lost.stacks > 0 then
    local direct = unreachable:where { reach = "lost", stack = { any = lost.stacks } }
    hangs = { leak = reach.any(direct:group("leak"):rows(), "leak") }
  end
  if hangs then
    local hanging = view:total(lost.blocks:where(hangs))
    lost.blocks = lost.blocks:except(hangs)
    lost.sites = view:sites(lost.blocks)
    lost.apart.count = lost.apart.count + hanging.count
    lost.apart.bytes = lost.apart.bytes + hanging.bytes
  end
  return lost
end

---A single block does not say what it hangs from, so in a stretch it is suppressed only if all the
---indirect losses of its stack are.
---@param whole yprof.helpers.Lost of the whole run
---@return table condition
local function hanging_stacks(whole)
  local function stacks_of(rows)
    return reach.any(rows:where({ reach = "indirect" }):group("stack"):rows(), "stack")
  end
  local hanging = whole.unmatched:except { stack = stacks_of(whole.blocks) }
  return { reach = "indirect", stack = stacks_of(hanging) }
end

---Of the blocks that were not freed; for a collected heap, those that are live at exit.
---@class yprof.helpers.Leaks: yprof.helpers.Sifted
---@field scans yprof.helpers.Scans
---@field lost yprof.helpers.Lost? nil if no snapshot measured it
---@field excess string[] a sentence for each thing that system libraries keep too much of

---A stack whose blocks all hang from suppressed ones is set apart from what was not freed, too.
---@param view yprof.helpers.View
---@param leaks yprof.helpers.Leaks
---@param lost yprof.helpers.Lost
local function set_apart_hanging(view, leaks, lost)
  local ended = lost.unmatched:where { image = reach.any(leaks.scans.ended, "image") }
  local rows = ended:except({ stack = reach.any(lost.blocks:group("stack"):rows(), "stack") })
  local hanging, counts, whole = rows:group("stack"):rows(), {}, {}
  for _, row in ipairs(hanging) do
    counts[row.stack.id] = row.count
  end
  for row in leaks.blocks:where({ stack = reach.any(hanging, "stack") }):group("stack"):each() do
    whole[#whole + 1] = row.count == counts[row.stack.id] and row or nil
  end
  if #whole > 0 then
    local stacks = { stack = reach.any(whole, "stack") }
    local total, apart = view:total(leaks.blocks:where(stacks)), leaks.apart
    table.insert(leaks.rules, { rule = HANGING, count = total.count, bytes = total.bytes })
    apart.count, apart.bytes = apart.count + total.count, apart.bytes + total.bytes
    leaks.blocks, lost.unmatched = leaks.blocks:except(stacks), lost.unmatched:except(stacks)
    leaks.sites = view:sites(leaks.blocks)
  end
end

---@param view yprof.helpers.View
---@param opt table the values of suppress.options
---@return yprof.helpers.Leaks
function suppress.leaks(view, opt)
  local blocks = view.collected and view.blocks:except { freed = { min = 0 } }
    or view.blocks:where { leaked = true }
  local scans = reach.scans(view)
  local rules = all_rules(view, scans, opt)
  local kept, excess = {}, {}
  if not opt.system and not view.collected then
    kept, excess = system.kept(view, blocks, scans)
  end
  if view.stretch then -- the bounds on what libraries keep are for the whole run
    blocks = stretch.rows(view.stretch, blocks)
    kept = blocks:where({ stack = reach.any(kept, "stack") }):group("stack"):rows()
  end
  local leaks = sift(view, blocks, rules, kept) --[[@as yprof.helpers.Leaks]]
  leaks.scans, leaks.excess = scans, excess
  leaks.lost = scans.all_rows and sift_lost(view, scans.all_rows, rules, opt)
  if leaks.lost and view.stretch then
    leaks.lost = sift_lost(view, scans.rows, rules, opt, hanging_stacks(leaks.lost))
  end
  if leaks.lost and #leaks.lost.stacks > 0 then
    set_apart_hanging(view, leaks, leaks.lost)
  end
  return leaks
end

---@param sifted yprof.helpers.Sifted
---@return integer blocks that rules set apart, beside those of system libraries
function suppress.count(sifted)
  local first = sifted.rules[1]
  return sifted.apart.count - (first and first.rule == SYSTEM and first.count or 0)
end

---Says what was not freed, yet is in no figure of leaks.
---@param leaks yprof.helpers.Leaks
---@param out yprof.Output
function suppress.explain(leaks, out)
  local suppressed = suppress.count(leaks)
  local reason = suppressed == 0 and "that system libraries keep for life"
    or suppressed == leaks.apart.count and "suppressed"
    or "suppressed or kept by system libraries"
  if leaks.apart.count > 0 then
    out:text("Set apart: %s %s.", words.blocks(leaks.apart), reason)
  end
  if leaks.lost and suppress.count(leaks.lost) > suppressed then
    out:text("Lost, but suppressed: %s.", words.blocks(leaks.lost.apart))
  end
end

return suppress
