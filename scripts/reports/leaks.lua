local yp = require "yprof"
local heap = require "yprof.helpers.heap"
local processes = require "yprof.helpers.processes"
local suppress = require "yprof.helpers.suppress"
local words = require "yprof.helpers.words"

---@param view yprof.helpers.View
---@param sites yprof.helpers.Sites largest first
---@return string
local function answer(view, sites)
  if #sites == 0 then
    return view.collected and ("Nothing was %s."):format(view:remains():lower())
      or view.running and "Nothing has leaked so far."
      or view.sample and "No leak was sampled."
      or "No leaks."
  end
  return ("%s %s%s, %s of it from %s."):format(
    view:remains() .. (view.collected and ":" or ""),
    view.about,
    words.blocks(sites),
    words.share(sites[1][view.amount], sites[view.amount]),
    words.name(sites[1].site)
  )
end

---@param view yprof.helpers.View
---@param leaks yprof.helpers.Leaks
---@param out yprof.Output
local function explain(view, leaks, out)
  local signal = view.processes[1] and processes.signal(processes.main(view.processes) or {})
  if signal and leaks.sites.count > 0 then
    out:text("The program was killed by %s, so all that it held counts as leaked.", signal)
  end
  if view.running and not view.collected then
    out:text(
      "Still live in processes that had not ended, so not leaked: %s%s. The growth report finds "
        .. "leaks in a running program.",
      view.about,
      words.blocks(view:total(view:still_live()))
    )
  end
  suppress.explain(leaks, out)
end

return yp.analysis {
  summary = "What was never freed, and where it came from",
  options = heap.options(
    suppress.options {
      stacks = { default = 3, help = "stacks to show" },
    },
    5
  ),
  prepare = suppress.rules,
  run = function(trace, opt, out)
    local view = heap.view(trace, opt)
    local leaks = suppress.leaks(view, opt)
    local ranking = view:site_table(leaks.sites, opt.top)

    out:text("%s", answer(view, leaks.sites))
    heap.naming_hint(leaks.sites, out)
    explain(view, leaks, out)
    view:caveats(out)
    view:values(out, {
      { "leaked_bytes", leaks.sites.bytes, "bytes", view:remains() },
      { "leaked_blocks", leaks.sites.count, "count", "Blocks" },
      { "suppressed_bytes", leaks.apart.bytes, "bytes", "Set apart" },
      { "suppressed_blocks", leaks.apart.count, "count" },
    })

    local empty = #leaks.sites == 0
    view:flame(out, "flame", leaks.blocks, view:remains())
    out:table("sites", ranking, { title = "Sites", detail = empty })
    local stacks = view:stack_table(leaks.blocks, leaks.sites, opt.stacks)
    out:table("stacks", stacks, { title = "Largest stacks", detail = empty })
    out:table("suppressed", words.table("bytes:bytes count:count rule:text", leaks.rules), {
      title = "Suppressed",
      detail = not (opt.suppress or opt.suppressions),
    })
  end,
}
