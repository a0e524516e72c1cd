local yp = require "yprof"
local heap = require "yprof.helpers.heap"
local lost = require "yprof.helpers.lost"
local processes = require "yprof.helpers.processes"
local reach = require "yprof.helpers.reach"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

---@param clause string
---@return string
local function sentence(clause)
  return clause:sub(1, 1):upper() .. clause:sub(2) .. "."
end

---@param found yprof.helpers.Findings
---@param out yprof.Output
local function describe_lost(found, out)
  if found:any_lost() then
    local indirect = found.view:total(found.leaks.lost.blocks:where { reach = "indirect" })
    out:text("Lost %s.", found:describe(found.lost))
    heap.naming_hint(found.lost, out)
    if indirect.count > 0 then
      out:text("Of that, lost indirectly, through other lost blocks: %s.", words.blocks(indirect))
    end
  elseif found.lost then
    out:text("%s", found:is_clean() and "No leaks." or sentence(found:nothing_lost()))
  end
  found:explain_gaps(out)
end

---Whether all that is merely not freed was found to be reachable, and what to add to that.
---@param found yprof.helpers.Findings
---@return boolean reachable
---@return string remark
local function judge_unfreed(found)
  local view, scans = found.view, found.leaks.scans
  if #reach.gaps(scans) > 0 then
    return false, ""
  end
  local scanned = view:total(scans.rows:except { image = reach.any(scans.running, "image") }).count
  if scanned < view:total(view.born:where { leaked = true }).count then
    return false, " Some may be from before an exec, which is not scanned; the rest is reachable."
  end
  return true, " The holders report says who keeps it."
end

---@param found yprof.helpers.Findings
---@param out yprof.Output
local function describe_unfreed(found, out)
  local view = found.view
  if found.unfreed.count > 0 then
    local reachable, remark = judge_unfreed(found)
    out:text(
      "%s%s: %s.%s",
      reachable and view:remains() or found:rest(),
      reachable and ", but still reachable" or "",
      found:describe(found.unfreed),
      remark
    )
    heap.naming_hint(found:any_lost() and {} or found.unfreed, out)
  elseif view.collected then
    out:text("Nothing was %s.", view:remains():lower())
  elseif not found.lost and not view.running and #view.processes > 0 then
    out:text("%s", sentence(found:nothing_left()))
  end
end

---@param found yprof.helpers.Findings
---@param out yprof.Output
local function describe_endings(found, out)
  local view = found.view
  local signal = processes.signal(processes.main(view.processes) or {})
  if signal and found.unfreed.count > 0 then
    out:text("The program was killed by %s, so all that it held counts as not freed.", signal)
  end
  if view.running and not view.collected then
    out:text(
      "Still live in processes that had not ended: %s%s. The %s.",
      view.about,
      words.blocks(found.live),
      found.lost and "holders report says who keeps it, and growth what keeps rising"
        or "growth report finds leaks in a running program"
    )
  end
end

---@param found yprof.helpers.Findings
---@param opt table
---@param out yprof.Output
local function show_tables(found, opt, out)
  local view, leaks = found.view, found.leaks
  found:show_flames("flame", out)
  -- First, since a report's first table is what the csv format writes.
  found:show_all_sites("sites", opt.top, out)
  found:show_lost_sites(opt.top, out)
  found:show_lost_stacks(opt.stacks, out)
  found:show_unfreed_sites(opt.top, out)
  out:table("stacks", view:stack_table(leaks.blocks, leaks.sites, opt.stacks), {
    title = found:any_lost() and "Largest stacks, lost or not" or "Largest stacks",
    detail = #leaks.sites == 0 or found:any_lost() or opt.stacks == 0,
  })
  out:table("suppressed", words.table("bytes:bytes count:count rule:text", leaks.rules), {
    title = "Suppressed",
    detail = not (opt.suppress or opt.suppressions or suppress.count(leaks) > 0),
  })
end

return yp.analysis {
  summary = "What is lost, what else was not freed, and where it came from",
  options = heap.options(
    suppress.options {
      stacks = { default = 3, help = "stacks to show" },
    },
    5
  ),
  prepare = suppress.rules,
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    local view = heap.view(trace, opt)
    local found = lost.find(view, opt)
    local leaks = found.leaks

    describe_lost(found, out)
    describe_unfreed(found, out)
    describe_endings(found, out)
    found:explain_apart(out)
    view:caveats(out)
    heap.values(out, found:values())
    local leaked = view.collected and { count = 0, bytes = view.sizes and 0 or nil } or leaks.sites
    lost.leaked_values(leaked, "Not freed, lost or not", out)
    view:values(out, {
      { "suppressed_bytes", leaks.apart.bytes, "bytes", "Set apart" },
      { "suppressed_blocks", leaks.apart.count, "count" },
    })
    show_tables(found, opt, out)
  end,
}
