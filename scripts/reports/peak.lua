local yp = require "yprof"
local charts = require "yprof.helpers.charts"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

return yp.analysis {
  summary = "Who holds the memory at the exact peak",
  options = heap.options({
    stacks = { default = 3, help = "stacks to show" },
  }, 5),
  run = function(trace, opt, out)
    local view = heap.view(trace, opt)
    local peak, live = view:peak()
    local sites = view:sites(live)
    local ranking = view:site_table(sites, opt.top)

    if not view.sizes then
      out:text "The peak was not measured."
    elseif #sites == 0 then
      out:text("Nothing was allocated in the %s heap.", view.name)
    else
      out:text(
        "The %s heap peaked at %s%s, after %s; %s held %s of it.",
        view.name,
        view.about,
        words.blocks(sites),
        words.time(peak.time),
        words.name(sites[1].site),
        words.share(sites[1].bytes, sites.bytes)
      )
    end
    heap.naming_hint(sites, out)
    view:caveats(out)
    view:values(out, {
      { "peak_bytes", peak.bytes, "bytes", "Peak" },
      { "peak_time_ns", peak.time, "time", "Reached after" },
      { "peak_blocks", view.sizes and sites.count or nil, "count", "Blocks" },
    })

    local empty = #sites == 0
    if not empty then
      charts.live_bytes(view, out)
    end
    view:flame(out, "flame", live, "Peak")
    out:table("sites", ranking, { title = "Sites at the peak", detail = empty })
    local stacks = view:stack_table(live, sites, opt.stacks)
    out:table("stacks", stacks, { title = "Largest stacks", detail = empty })
  end,
}
