-- Which passes held up a slow frame. The GPU runs behind the program, so a frame may be slow
-- because it waited for what an earlier one submitted.
local frames = require "yprof.helpers.frames"

local delays = {}

---@class yprof.helpers.Delay
---@field passes table[] rows of frames.passes_by_frame, with their medians and how far they `grew`
---@field gpu_busy integer? for how much of the frame the GPU was seen at work
---@field ran table<integer, table<string, integer>> that time by submitting frame and pass_key

---@param row table
---@return string
local function pass_key(row)
  return table.concat({ row.image or "", row.origin or "", row.view or "", row.label or "" }, "\0")
end

---Each pass's median time in a frame. One that at least half of the frames lack usually takes none.
---@param view yprof.helpers.Frames
---@return table<string, table>
local function usual_passes(view)
  local drawn, usual = {}, {}
  for image in view.frames:group("image"):each() do
    drawn[image.image or ""] = image.count
  end
  local medians = frames.passes_by_frame(view.passes):group("image", "origin", "view", "label", {
    median = { "percentile", "duration", 50 },
    gpu_median = { "percentile", "gpu_time", 50 },
    frames = { "count", "frame" },
  })
  for row in medians:each() do
    if 2 * row.frames <= (drawn[row.image or ""] or 0) then
      row.median, row.gpu_median = row.median and 0, row.gpu_median and 0
    end
    usual[pass_key(row)] = row
  end
  return usual
end

---What the GPU did while a frame lasted.
---@param timed yprof.Query the passes that were timed on the GPU's own clock
---@param longest integer? the longest of them
---@param frame table
---@return yprof.helpers.Delay
local function gpu_work(timed, longest, frame)
  local delay = { passes = {}, ran = { [frame.index] = {} } }
  if not longest then
    return delay
  end
  local covered, stop = frame.time, frame.time + frames.extent(frame)
  local near = { image = frame.image, time = { min = frame.time - longest, max = stop } }
  for pass in timed:where(near):each() do
    local ended = math.min(pass.time + (pass.gpu_time or 0), stop)
    local overlap = ended - math.max(pass.time, frame.time)
    if overlap > 0 then
      local ran, key = delay.ran[pass.frame] or {}, pass_key(pass)
      delay.ran[pass.frame], ran[key] = ran, (ran[key] or 0) + overlap
      delay.gpu_busy = (delay.gpu_busy or 0) + math.max(ended - math.max(pass.time, covered), 0)
      covered = math.max(covered, ended)
    end
  end
  return delay
end

---The passes of these frames, with how far each exceeds its own median.
---@param view yprof.helpers.Frames
---@param indices integer[]
---@return table<integer, table[]> passes by frame index, of all images
local function grown_passes(view, indices)
  local by_index, usual = {}, usual_passes(view)
  for row in frames.passes_by_frame(view.passes:where { frame = { any = indices } }):each() do
    local known = usual[pass_key(row)]
    row.median, row.gpu_median = known.median, known.gpu_median
    local wall = row.duration and row.duration - row.median
    local gpu = row.gpu_time and row.gpu_time - row.gpu_median
    row.grew = wall and gpu and math.max(wall, gpu) or wall or gpu
    by_index[row.frame] = by_index[row.frame] or {}
    table.insert(by_index[row.frame], row)
  end
  return by_index
end

---A pass that accounts for less than a tenth of a frame's delay is no explanation.
---@param view yprof.helpers.Frames
---@param frame table
---@param grew integer?
---@return boolean
function delays.explains(view, frame, grew)
  return (grew or 0) > math.max(frame.duration - view.times.p50, 0) / 10
end

---@param view yprof.helpers.Frames
---@param frame table
---@param delay yprof.helpers.Delay
---@return "GPU"|"CPU"|nil bound nil if GPU time was not measured
function delays.bound(view, frame, delay)
  if delay.gpu_busy then
    return 2 * delay.gpu_busy > frames.extent(frame) and "GPU" or "CPU"
  end
  -- All the work of a frame that was seen from outside may have run after its end.
  local from_outside = frame.origin and frame.origin ~= view.marked
  local busy = frame.gpu_time and (from_outside and 0 or frame.gpu_time)
  return busy and (2 * busy > frame.duration and "GPU" or "CPU")
end

---Adds the frame's own passes, and those of other frames that explain it.
---@param view yprof.helpers.Frames
---@param frame table
---@param delay yprof.helpers.Delay
---@param grown table<integer, table[]>
local function add_passes(view, frame, delay, grown)
  for index, ran in pairs(delay.ran) do
    for _, row in ipairs(grown[index] or {}) do
      local overlap = math.min(row.grew or 0, ran[pass_key(row)] or 0)
      if
        (not frame.image or not row.image or row.image == frame.image)
        and (index == frame.index or delays.explains(view, frame, overlap))
      then
        local copy = { submitted_in = index }
        for column, value in pairs(row) do
          copy[column] = value
        end
        table.insert(delay.passes, copy)
      end
    end
  end
end

---@param view yprof.helpers.Frames
---@param slow table[] rows of `frames`
---@return yprof.helpers.Delay[] delays one for each
function delays.find(view, slow)
  local timed = view.passes and #slow > 0 and view.passes:where { frame = {} }
  timed = timed and view.marked and timed:except { origin = view.marked } or timed
  local longest = timed and timed:max "gpu_time" or nil
  local found, indices = {}, {}
  for rank, frame in ipairs(slow) do
    found[rank] = gpu_work(timed --[[@as yprof.Query]], longest, frame)
    for index in pairs(found[rank].ran) do
      indices[#indices + 1] = index
    end
  end
  local grown = timed and grown_passes(view, indices) or {}
  for rank, frame in ipairs(slow) do
    add_passes(view, frame, found[rank], grown)
  end
  return found
end

return delays
