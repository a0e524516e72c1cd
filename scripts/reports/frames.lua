local yp = require "yprof"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

local PASS_COLUMNS = "share:ratio p50:duration p95:duration longest:duration total:duration "
  .. "frames:count on:text label:text pipeline:text view:text origin:text"
local SPAN_COLUMNS = "share:ratio p50:duration p95:duration longest:duration total:duration "
  .. "frames:count name:text"

---Passes by their total time: on the GPU where that was measured. A share is of the passes of the
---same origin, since the layer and the program may have timed the same work.
---@param passes yprof.Query
---@return table[]
local function rank_passes(passes)
  local asked = { frames = { "count", "frame" } }
  for _, column in ipairs { "gpu_time", "duration" } do
    asked[column .. "_p50"] = { "percentile", column, 50 }
    asked[column .. "_p95"] = { "percentile", column, 95 }
    asked[column .. "_max"] = { "max", column }
  end
  local rows = frames.group_passes(frames.passes_by_frame(passes), {}, asked):rows()
  local by_origin = {}
  for _, row in ipairs(rows) do
    local column = row.gpu_time and "gpu_time" or "duration"
    row.on = row.gpu_time and "GPU" or row.duration and "CPU"
    row.total, row.longest = row[column], row[column .. "_max"]
    row.p50, row.p95 = row[column .. "_p50"], row[column .. "_p95"]
    by_origin[row.origin or ""] = (by_origin[row.origin or ""] or 0) + (row.total or 0)
  end
  for _, row in ipairs(rows) do
    row.share = words.ratio(row.total, by_origin[row.origin or ""])
  end
  return rows
end

return yp.analysis {
  summary = "Frame times, and the passes and spans that take them",
  options = frames.options { top = { default = 10, help = "passes and spans to show" } },
  run = function(trace, opt, out)
    local view = frames.view(trace, opt)
    local times, gpu = view.times, view.frames:stats "gpu_time"
    local slowest = assert(view.frames:where({ duration = times.max }):at(1))

    out:text(
      "%s: median %s, 95th percentile %s, 99th %s; the slowest, %s, took %s.",
      words.count(view.count, "frame"),
      words.time(times.p50),
      words.time(times.p95),
      words.time(times.p99),
      frames.name(view, slowest),
      words.time(times.max)
    )
    if gpu.count == 0 then
      out:text "GPU time was not measured."
    else
      out:text(
        "GPU time%s: median %s, 99th percentile %s.",
        gpu.count < times.count and ", measured in " .. words.count(gpu.count, "frame") or "",
        words.time(gpu.p50),
        words.time(gpu.p99)
      )
    end
    if not out.interactive then -- a page has these from the slowest frames
      if #view.warm_up > 0 then
        out:text("%s", frames.describe_warm_up(view))
      end
      frames.describe_stopped(view, out)
      heap.completeness(trace, "The trace", out)
    end
    heap.values(out, {
      { "frames", view.count, "count", "Frames" },
      { "warm_up_frames", #view.warm_up, "count" },
      { "p50_ns", times.p50, "duration", "Median" },
      { "p95_ns", times.p95, "duration", "95th percentile" },
      { "p99_ns", times.p99, "duration", "99th percentile" },
      { "slowest_ns", times.max, "duration", "Slowest" },
      { "slowest_frame", slowest.index, "id" },
      { "gpu_p50_ns", gpu.p50, "duration", "Median on the GPU" },
      { "complete", trace:info().complete },
    })

    if out.interactive then -- for its chart, whose bars open
      out:include("slowest-frames", { process = opt.process, skip = opt.skip })
    end
    local buckets = view.frames:histogram("duration"):select("low", "high", "count")
    out:histogram("durations", buckets, { title = "Frames by duration" })
    local passes = view.passes and rank_passes(view.passes) or {}
    local shown = heap.largest(passes, opt.top, "total")
    frames.tell_apart(shown, passes)
    local how = { title = "Passes, with their time in a frame", detail = #passes == 0 }
    out:table("passes", words.table(PASS_COLUMNS, shown), how)
    local spans = frames.spans(view, opt.top)
    for _, span in ipairs(spans) do
      span.share = words.ratio(span.total, times.sum)
    end
    how = { title = "Spans, with their time in a frame", detail = #spans == 0 }
    out:table("spans", words.table(SPAN_COLUMNS, spans), how)
  end,
}
