-- The frames and passes that a frame report looks at.
local words = require "yprof.helpers.words"

local frames = {}

---@class yprof.helpers.Frames
---@field frames yprof.Query
---@field passes yprof.Query? those in these frames; nil if none were recorded
---@field marked string? the `origin` of the frames and passes that the program marks itself
---@field times yprof.Stats of the frames' durations
---@field images integer how many programs drew them; each counts its frames from 1

---A report's own options, with those of every frame report.
---@param own table
---@return table
function frames.options(own)
  own.process = { type = "text", help = "only this pid, or commands that contain this text" }
  own.skip = { default = 0, help = "leave out this many frames of warm-up" }
  return own
end

---@param trace yprof.Trace
---@param opt table the values of frames.options
---@return yprof.helpers.Frames
function frames.view(trace, opt)
  local process, kept = { process = opt.process }, { min = opt.skip + 1 }
  local chosen = trace:table("frames", process):where { index = kept }
  local times = chosen:stats "duration"
  if times.count == 0 then
    error("no frames are left by the options process and skip", 0)
  end
  return {
    frames = chosen,
    passes = trace:has "passes" and trace:table("passes", process):where { frame = kept } or nil,
    marked = assert(trace:describe "frames").preferred_origin,
    times = times,
    images = #chosen:group("image"):rows(),
  }
end

---A row for each pass in each frame, with its repeats added up. With `frame` as the last key,
---grouping these rows again holds only a few frames at a time.
---@param passes yprof.Query
---@return yprof.Query
function frames.passes_by_frame(passes)
  local sums = { duration = { "sum", "duration" }, gpu_time = { "sum", "gpu_time" } }
  return passes:group("image", "origin", "view", "label", "frame", sums)
end

---How long a frame really lasted: a program can give a frame any `duration`.
---@param frame table a row of `frames`
---@return integer
function frames.extent(frame)
  return frame.open_for or frame.duration
end

---"frame 42", with its process if there are several.
---@param view yprof.helpers.Frames
---@param frame table a row of `frames`
---@return string
function frames.name(view, frame)
  local name = "frame " .. frame.index
  return view.images > 1
      and frame.image
      and ("%s of %s (pid %s)"):format(name, words.command(frame.process), frame.pid)
    or name
end

---Every frame's time, for sinks that a reader can explore.
---@param view yprof.helpers.Frames
---@param out yprof.Output
function frames.chart(view, out)
  if not out.interactive then
    return
  end
  local bars = view.frames:select("time", "duration", "index")
  out:series("frame_times", bars, { title = "Frame times", style = "bars", group = "frames" })
end

return frames
