-- What a slow frame is compared with. It is drawn from the whole run, so a frame's explanation does
-- not depend on which others were asked for, and costs the same in a run of any length.
local frames = require "yprof.helpers.frames"

local usual = {}

-- Neighbouring frames share a chunk of the store, so a long run is sampled in stretches.
local STRETCHES, STRETCH_FRAMES = 32, 32
-- Usual frames are this near the median. Their rows are read in Lua, so they are few and brief.
local TOLERANCE, MAX_FRAMES, MAX_TIME = 0.25, 32, 4000000000

---@class yprof.helpers.Usual one program's
---@field median integer
---@field sample table[] up to 1,024 frames of any length
---@field frames table[] some of those that took about the median

---@param view yprof.helpers.Frames
---@param image integer?
---@return yprof.Query
local function sample(view, image)
  for _, program in ipairs(view.programs) do
    if program.image == image then
      local own = view.frames:where { image = image, duration = {} }
      if program.count <= STRETCHES * STRETCH_FRAMES then
        return own
      end
      local indices, step = {}, (program.last - program.first + 1) // STRETCHES
      for at = 0, STRETCHES * STRETCH_FRAMES - 1 do
        indices[at + 1] = program.first + at // STRETCH_FRAMES * step + at % STRETCH_FRAMES
      end
      return own:where { index = { any = indices } }
    end
  end
  return view.all.frames:where { image = image, duration = {} } -- all of them were skipped
end

---@param view yprof.helpers.Frames
---@param image integer?
---@return yprof.helpers.Usual
function usual.of(view, image)
  local columns = "index time duration open_for origin tid image"
  local rows = frames.scattered(sample(view, image), columns):rows()
  local found, durations = { sample = rows, frames = {} }, {}
  for at, frame in ipairs(rows) do
    durations[at] = frame.duration
  end
  table.sort(durations)
  local middle = durations[(#durations + 1) // 2] or 0
  found.median = view.images == 1 and view.times.p50 or middle

  local near = {}
  for _, frame in ipairs(rows) do
    if frame.time and math.abs(frame.duration - middle) <= middle * TOLERANCE then
      near[#near + 1] = frame
    end
  end
  local count = math.min(#near, MAX_FRAMES, 3 + MAX_TIME // math.max(middle, 1))
  for at = 1, count do
    -- Uneven steps, so that work which comes every few frames is neither always nor never seen.
    local step = #near // count
    found.frames[at] = near[1 + (at - 1) * #near // count + math.floor(at * 0.618 % 1 * step)]
  end
  return found
end

return usual
