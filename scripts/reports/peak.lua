local yp = require "yprof"
local charts = require "yprof.helpers.charts"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

return yp.analysis {
  summary = "Who holds the memory at the exact peak, or at any other moment",
  options = heap.options({
    at = { default = "peak", help = "the moment to describe: peak, end, or a time" },
    stacks = { default = 3, help = "stacks to show" },
  }, 5),
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    local view = heap.view(trace, opt)
    local live, time = view:live_at(opt.at)
    local is_peak = opt.at == "peak"
    local moment = is_peak and "the peak" or words.time(time)
    local sites = view:sites(live)
    local ranking = view:site_table(sites, opt.top)

    if is_peak and not view.sizes then
      out:text "The peak was not measured."
    elseif #sites == 0 and not is_peak then
      out:text("Nothing was live in the %s heap at %s.", view.name, moment)
    elseif #sites == 0 then
      out:text("Nothing was %s in the %s heap.", view.stretch and "live" or "allocated", view.name)
    else
      out:text(
        is_peak and "The %s heap peaked at %s%s, after %s; %s held %s of it."
          or "The %s heap had %s%s live at %s; %s held %s of it.",
        view.name,
        view.about,
        words.blocks(sites),
        words.time(time),
        words.name(sites[1].site),
        words.share(sites[1][view.amount], sites[view.amount])
      )
    end
    heap.naming_hint(sites, out)
    view:caveats(out, "Only the moments %s count.")
    view:values(out, {
      { "peak_bytes", sites.bytes, "bytes", is_peak and "Peak" or "Live" },
      { "peak_time_ns", time, "time", is_peak and "Reached after" or "At" },
      { "peak_blocks", (view.sizes or not is_peak) and sites.count or nil, "count", "Blocks" },
    })

    local empty = #sites == 0
    if not empty then
      charts.live_bytes(view, out)
    end
    view:flame(out, "flame", live, is_peak and "Peak" or "Live at " .. moment)
    out:table("sites", ranking, { title = "Sites at " .. moment, detail = empty })
    explore.callers(out, "sites", live, view.amount)
    local stacks = view:stack_table(live, sites, opt.stacks)
    out:table("stacks", stacks, { title = "Largest stacks", detail = empty or opt.stacks == 0 })
  end,
}
