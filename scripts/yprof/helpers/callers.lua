-- Which caller made a site change. A helper that several functions share is seldom what changed.
local yp = require "yprof"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

local callers = {}

-- So many of a site's heaviest stacks are followed, for so many functions or frames.
local MAX_STACKS, MAX_DEPTH, MAX_FRAMES = 5000, 8, 40

-- A caller is to blame if it has MOST of the change, the other callers have SHARED of the weight,
-- and for their weight they changed by less than STEADY of what it did.
local MOST, SHARED, STEADY = 0.6, 0.01, 0.5

---@class yprof.helpers.Caller
---@field caller string?
---@field old integer
---@field new integer
---@field delta integer?
---@field by_name table<string, yprof.helpers.Caller>
---@field [integer] yprof.helpers.Caller its own callers

local stable = yp.stable_name

---@param root yprof.helpers.Caller
---@param side "old"|"new"
---@param stack yprof.Stack
---@param amount integer
local function add_stack(root, side, stack, amount)
  local node, depth = root, 0
  local site = stack.site or #stack
  local seen = { [stack.site and stable(stack[site].name) or ""] = true } -- to pass over recursion
  root[side] = root[side] + amount
  for index = site + 1, math.min(#stack, site + MAX_FRAMES) do
    local frame = stack[index]
    -- An address means nothing in another build.
    if depth == MAX_DEPTH or words.offset(frame.name) then
      break
    end
    local name = stable(frame.name)
    if not frame.wrapper and not seen[name] then
      seen[name] = true
      if not node.by_name[name] then
        node.by_name[name] = { caller = name, old = 0, new = 0, by_name = {} }
        node[#node + 1] = node.by_name[name]
      end
      node, depth = node.by_name[name], depth + 1
      node[side] = node[side] + amount
      if name == "main" then
        break
      end
    end
  end
end

---The sites, by the name that a diff gives them.
---@param sites yprof.Query grouped by site
---@return table<string, string[]>
function callers.sites_by_name(sites)
  local by_name = {}
  for row in sites:where({ site = {} }):select("site"):each() do
    local name = stable(row.site)
    by_name[name] = by_name[name] or {}
    table.insert(by_name[name], row.site)
  end
  return by_name
end

---The caller that has most of the change, if there is one.
---@param node yprof.helpers.Caller
---@param change integer
---@return yprof.helpers.Caller?
local function leading(node, change)
  local best
  for _, each in ipairs(node) do
    each.delta = each.new - each.old
    best = (not best or each.delta / change > best.delta / change) and each or best
  end
  return best and best.delta / change >= MOST and best or nil
end

---Where all callers changed alike, the change lies in what they call.
---@param node yprof.helpers.Caller
---@param leader yprof.helpers.Caller one of its callers
---@param larger "old"|"new"
---@return boolean
local function stands_out(node, leader, larger)
  local own_change = leader.new - leader.old
  local others, their_change = node[larger] - leader[larger], node.new - node.old - own_change
  return #node > 1
    and others > SHARED * node[larger]
    and their_change / own_change < STEADY * others / leader[larger]
end

---@class yprof.helpers.Side one of the two runs
---@field stacks yprof.Query grouped by the column of stacks
---@field sites table<string, string[]> as callers.sites_by_name gives them

---@param stacks {old: yprof.helpers.Side, new: yprof.helpers.Side, column: string}
---@param weight string
---@param site string
---@return string? caller the outermost that has most of the change, where others did not
---@return table[] siblings it and those of the others that changed: `caller`, `old`, `new`, `delta`
function callers.blame(stacks, weight, site)
  local node = { old = 0, new = 0, by_name = {} }
  for _, side in ipairs { "old", "new" } do
    local own = stacks[side].stacks:where { site = { any = stacks[side].sites[site] or {} } }
    for row in own:top(MAX_STACKS, weight):each() do
      add_stack(node, side, row[stacks.column], row[weight] or 0)
    end
  end
  local change, blamed = node.new - node.old, nil
  local siblings = {} ---@type yprof.helpers.Caller[]
  -- A caller that only the smaller run has may have been renamed or inlined, so it does not count.
  local larger = change > 0 and "new" or "old"
  local next_node = change ~= 0 and leading(node, change)
  while next_node do
    if stands_out(node, next_node, larger) then
      blamed, siblings = next_node.caller, node
    end
    node, next_node = next_node, leading(next_node, change)
  end
  local changed = {}
  for _, each in ipairs(siblings) do
    local row = { caller = each.caller, old = each.old, new = each.new, delta = each.delta }
    row.size = math.abs(row.delta)
    changed[#changed + 1] = row.size > 0 and row or nil
  end
  return blamed, heap.largest(changed, #changed, "size")
end

---"render, through make_buffer", or the site alone.
---@param row {site: string?, caller: string?}
---@return string
function callers.name(row)
  local site = words.name(row.site)
  return row.caller and ("%s, through %s"):format(words.name(row.caller), site) or site
end

return callers
