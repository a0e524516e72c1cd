-- Which passes held up a slow frame. The GPU runs behind the program, so a frame may be slow
-- because it waited for what an earlier one submitted.
local yp = require "yprof"
local frames = require "yprof.helpers.frames"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

local delays = {}

---OpenGL can only put a timestamp at each end of a frame, so its time includes the GPU's idle time.
delays.UPPER_BOUND = "opengl"

-- A pass runs within this many of the longest frames of its own, and this time.
local MAX_LAG_FRAMES, MAX_LAG = 10, yp.ms(1000)

---@class yprof.helpers.Delay
---@field passes table[] rows of frames.passes_by_frame, with their medians, how far they `grew`,
---whether that was `on_gpu`, and for how much of it they `delayed` the frame
---@field gpu_busy integer? for how much of the frame the GPU was seen at work
---@field upper_bound boolean? whether it may have been less
---@field ran table<integer, table<string, integer>> that time by submitting frame and pass_key

---@param row table
---@return string
local function pass_key(row)
  local parts = { row.image or "", row.origin or "", row.view or "", row.label or "", row.id or "" }
  return table.concat(parts, "\0")
end

---Some of the passes, among them all those of these frames. Where the program's frames replace a
---layer's, a pass's `frame` is looked up, so only its time lets the rest of the trace go unread.
---@param view yprof.helpers.Frames
---@param passes yprof.Query
---@param near table[] rows of `frames`
---@return yprof.Query
local function passes_near(view, passes, near)
  local lag, periods = MAX_LAG_FRAMES * view.times.max + MAX_LAG, {}
  for at, frame in ipairs(near) do
    if not frame.time or not view.marked or frame.origin ~= view.marked then
      return passes
    end
    periods[at] = { frame.time - lag, frames.extent(frame) + 2 * lag }
  end
  local is_mixed = words.select(passes, "origin submitted"):columns()[2] ~= nil
  return is_mixed and passes:during(yp.table({ "time", "duration" }, periods), { scope = "any" })
    or passes
end

---Each pass's median time in a frame. One that at least half of the frames lack usually takes none.
---@param view yprof.helpers.Frames
---@param passes yprof.Query
---@param bases table<integer|string, yprof.helpers.Usual> by image
---@return table<string, table>
local function usual_passes(view, passes, bases)
  local usual = {}
  for image, base in pairs(bases) do
    local indices = {}
    for at, frame in ipairs(base.sample) do
      indices[at] = frame.index
    end
    local sample = passes_near(view, passes, base.sample):where { frame = { any = indices } }
    if image ~= "" then -- those without a thread are of every image
      sample = sample:except({ image = { max = image - 1 } }):except { image = { min = image + 1 } }
    end
    local medians = frames.group_passes(frames.passes_by_frame(sample), { "image" }, {
      median = { "percentile", "duration", 50 },
      gpu_median = { "percentile", "gpu_time", 50 },
      frames = { "count", "frame" },
    })
    for row in medians:each() do
      if 2 * row.frames <= #base.sample then
        row.median, row.gpu_median = 0, 0
      end
      usual[pass_key(row)] = row
    end
  end
  return usual
end

---What the GPU did while a frame lasted.
---@param timed yprof.Query the passes that were timed on the GPU's own clock
---@param longest integer? none of them is longer
---@param frame table
---@return yprof.helpers.Delay
local function gpu_work(timed, longest, frame)
  local delay = { passes = {}, ran = { [frame.index] = {} } }
  if not longest or not frame.time then
    return delay
  end
  local covered, stop = frame.time, frame.time + frames.extent(frame)
  local near = { image = frame.image, time = { min = frame.time - longest, max = stop } }
  for pass in timed:where(near):where({ frame = {} }):each() do
    local ended = math.min(pass.time + (pass.gpu_time or 0), stop)
    local overlap = ended - math.max(pass.time, frame.time)
    if overlap > 0 then
      local ran, key = delay.ran[pass.frame] or {}, pass_key(pass)
      delay.ran[pass.frame], ran[key] = ran, (ran[key] or 0) + overlap
      delay.gpu_busy = (delay.gpu_busy or 0) + math.max(ended - math.max(pass.time, covered), 0)
      covered = math.max(covered, ended)
      delay.upper_bound = delay.upper_bound or pass.origin == delays.UPPER_BOUND
    end
  end
  return delay
end

---The passes of these frames, with how far each exceeds its own median.
---@param passes yprof.Query
---@param indices integer[]
---@param usual table<string, table>
---@return table<integer, table[]> passes by frame index, of all images
local function grown_passes(passes, indices, usual)
  local by_index = {}
  for row in frames.passes_by_frame(passes:where { frame = { any = indices } }):each() do
    local known = usual[pass_key(row)] or {}
    row.median = row.duration and (known.median or 0)
    row.gpu_median = row.gpu_time and (known.gpu_median or 0)
    local wall = row.duration and row.duration - row.median
    local gpu = row.gpu_time and row.gpu_time - row.gpu_median
    row.grew = wall and gpu and math.max(wall, gpu) or wall or gpu
    row.on_gpu = gpu ~= nil and row.grew == gpu
    by_index[row.frame] = by_index[row.frame] or {}
    table.insert(by_index[row.frame], row)
  end
  return by_index
end

---@param view yprof.helpers.Frames
---@param frame table
---@param delay yprof.helpers.Delay
---@return boolean? nil if GPU time was not measured
function delays.is_gpu_bound(view, frame, delay)
  if delay.gpu_busy then
    return 2 * delay.gpu_busy > frames.extent(frame)
  end
  -- All the work of a frame that was seen from outside may have run after its end.
  local from_outside = frame.origin and frame.origin ~= view.marked
  return frame.gpu_time and not from_outside and 2 * frame.gpu_time > frame.duration
end

---Adds the frame's own passes, and those of other frames that made a tenth of its delay.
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
        and (index == frame.index or overlap > math.max(frame.duration - view.times.p50, 0) / 10)
      then
        -- What the GPU's clock puts after the frame's end did not hold it up.
        local placed = row.gpu_time and row.origin ~= view.marked and frame.time
        local copy = { submitted_in = index, delayed = placed and overlap or row.grew or 0 }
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
---@param bases table<integer|string, yprof.helpers.Usual> for each of their images
---@return yprof.helpers.Delay[] delays one for each
function delays.find(view, slow, bases)
  local passes = #slow > 0 and view.all.passes or nil
  local timed = passes and view.marked and passes:except { origin = view.marked } or passes
  local longest = passes and passes:max "gpu_time"
  local found, indices = {}, {}
  for rank, frame in ipairs(slow) do
    found[rank] = gpu_work(timed --[[@as yprof.Query]], longest, frame)
    for index in pairs(found[rank].ran) do
      indices[#indices + 1] = index
    end
  end
  local usual, among = passes and usual_passes(view, passes, bases) or {}, {}
  local grown = passes and grown_passes(passes_near(view, passes, slow), indices, usual) or {}
  for _, pass in pairs(usual) do
    among[#among + 1] = pass
  end
  for rank, frame in ipairs(slow) do
    add_passes(view, frame, found[rank], grown)
    frames.tell_apart(found[rank].passes, among)
  end
  return found
end

---The passes that delayed a frame by enough. If the rest did so only together, a last row adds them
---up, and has their number in `several`. The layer and the program may have timed the same work,
---so all are of one origin.
---@param passes table[] a frame's
---@param on_gpu boolean which of them to look at
---@param is_enough fun(pass: table): boolean
---@return table[]
function delays.blame(passes, on_gpu, is_enough)
  local blamed, rest = {}, { several = 0, delayed = 0 }
  for _, pass in ipairs(heap.largest(passes, #passes, "delayed")) do
    if pass.on_gpu == on_gpu and pass.origin == (rest.origin or pass.origin) then
      rest.origin = pass.origin
      if is_enough(pass) then
        blamed[#blamed + 1] = pass
      else
        rest.several = rest.several + (pass.delayed > 0 and 1 or 0)
        rest.delayed = rest.delayed + pass.delayed
      end
    end
  end
  rest.others = #blamed > 0
  blamed[#blamed + 1] = on_gpu and rest.several > 1 and is_enough(rest) and rest or nil
  return blamed
end

return delays
