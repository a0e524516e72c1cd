local yp = require "yprof"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

return yp.analysis {
  summary = "Who allocates most often, and who allocates the most bytes",
  options = heap.options({
    stacks = { default = 3, help = "stacks to show" },
  }, 5),
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    local view = heap.view(trace, opt)
    local sites = view:sites(view.allocated, "count")
    local by_calls = view:site_table(sites, opt.top, "count")

    local empty = #sites == 0
    if empty then
      out:text("Nothing was allocated in the %s heap.", view.name)
    else
      out:text(
        "%s made %s of %s%s.",
        words.name(sites[1].site),
        words.share(sites[1].count, sites.count),
        view.about,
        words.count(sites.count, "allocation")
      )
    end
    local stayed = view.stretch and view:sites(view.allocated:live_at(view:last_moment()))
    if stayed and not empty then
      out:text("Of those, still live at the stretch's end: %s%s.", view.about, words.blocks(stayed))
    end
    heap.naming_hint(sites, out)
    view:caveats(out)
    view:values(out, {
      { "allocations", sites.count, "count", "Allocations" },
      { "allocated_bytes", sites.bytes, "bytes", "Allocated" },
    })

    view:flame(out, "allocations_flame", view.allocated, "Allocations", "count")
    out:table("sites", by_calls, { title = "Most allocations", detail = empty })
    explore.callers(out, "sites", view.allocated, "count")
    if view.sizes then
      view:flame(out, "bytes_flame", view.allocated, "Allocated bytes")
      local by_bytes = view:site_table(view:sites(view.allocated), opt.top)
      out:table("sites_by_bytes", by_bytes, { title = "Most bytes", detail = empty })
      explore.callers(out, "sites_by_bytes", view.allocated, "bytes")
    end
    if stayed then
      heap.values(out, {
        { "stayed_bytes", stayed.bytes, "bytes", "Stayed" },
        { "stayed_blocks", stayed.count, "count" },
      })
      local how = { title = "Still live at the stretch's end", detail = #stayed == 0 }
      out:table("stayed", view:site_table(stayed, opt.top), how)
      explore.callers(out, "stayed", view.allocated:live_at(view:last_moment()), view.amount)
    end
    local stacks = view:stack_table(view.allocated, sites, opt.stacks, "count")
    out:table("stacks", stacks, { title = "Busiest stacks", detail = empty or opt.stacks == 0 })
  end,
}
