-- The frames, passes and spans that a frame report looks at.
local thread_time = require "yprof.helpers.thread_time"
local words = require "yprof.helpers.words"

local frames = {}

-- Warm-up is judged by a program's first frames, and is at most a tenth of them. It ends where
-- STEADY_FRAMES in a row are not slow. A shorter run than MIN_FRAMES has none.
local FIRST_FRAMES, STEADY_FRAMES, MIN_FRAMES = 1000, 3, 50

---A frame is slow if it takes longer than this many times the median.
frames.SLOW = 2

---The columns of `frames` that say when and where. `gpu_time` can take a scan of all passes.
frames.COLUMNS = "index time duration unfinished open_for origin thread tid pid process image"

---@class yprof.helpers.Frames
---@field trace yprof.Trace
---@field frames yprof.Query without those that are skipped, warm-up or stopped
---@field passes yprof.Query? those in these frames; nil if none were recorded
---@field spans yprof.Query? those that begin in these frames; nil if none were recorded
---@field all {frames: yprof.Query, passes: yprof.Query?} with nothing left out
---@field warm_up table[] the rows of `frames` that were found to be warm-up
---@field stopped table[] the rows of `frames` that were long only because of a snapshot
---@field count integer of the finished frames, with those two kinds
---@field marked string? the `origin` of the frames and passes that the program marks itself
---@field times yprof.Stats of the frames' durations
---@field programs table[] `image`, `count`, and the `first` and `last` index; each counts from 1
---@field images integer how many those are

---A report's own options, with those of every frame report.
---@param own table
---@return table
function frames.options(own)
  own.process = { type = "text", help = "only this pid, or commands that contain this text" }
  own.skip = {
    type = "integer",
    help = "leave out this many frames of warm-up; by default, the slow ones at the start",
  }
  return own
end

---The frames of one program before its times settle.
---@param first yprof.Query its first frames
---@param program {count: integer, median: integer}
---@return table[]
local function unsettled(first, program)
  local rows, last_slow = first:limit(program.count // 10):rows(), 0
  for position, frame in ipairs(rows) do
    if position - last_slow > STEADY_FRAMES then
      break
    elseif frame.duration > frames.SLOW * program.median then
      last_slow = position
    end
  end
  return table.move(rows, 1, last_slow, 1, {})
end

---@param all yprof.Query frames
---@return table[] rows of the frames that are warm-up
---@return {last: integer, image: integer?}[] ends the index at which each program's ends
local function find_warm_up(all)
  local first = words.select(all, frames.COLUMNS):where { index = { max = FIRST_FRAMES } }
  first = first:where { duration = {} }
  local programs = first:group("image", { median = { "percentile", "duration", 50 } }):rows()
  local found, ends = {}, {}
  for _, program in ipairs(programs) do
    local can_select = program.image or #programs == 1
    local rows = can_select
        and program.count >= MIN_FRAMES
        and unsettled(first:where { image = program.image }, program)
      or {}
    if #rows > 0 then
      table.move(rows, 1, #rows, #found + 1, found)
      ends[#ends + 1] = { last = rows[#rows].index, image = #programs > 1 and program.image or nil }
    end
  end
  return found, ends
end

---A process that stands still for a snapshot seems to wait in whatever call it was making. A
---snapshot's `time` is some moment of that pause, so the frame around it has the whole pause.
---@param trace yprof.Trace
---@param frame table
---@return integer
function frames.time_in_snapshots(trace, frame)
  if not (frame.time and frame.image and trace:has "snapshots") then
    return 0
  end
  local extent = frames.extent(frame)
  local during = { image = frame.image, time = { min = frame.time, max = frame.time + extent - 1 } }
  return math.min(trace:table("snapshots"):where(during):sum "duration" or 0, extent)
end

---The frames that would not have been slow for their process without a snapshot.
---@param trace yprof.Trace
---@param steady yprof.Query frames
---@return table[]
local function find_stopped(trace, steady)
  local pauses = trace:table("snapshots"):where { image = {}, duration = { min = 1 } }
  pauses = pauses:except { reason = "exit" }
  if pauses:count() == 0 then
    return {}
  end
  local found = {}
  local rows = words.select(steady, frames.COLUMNS)
  local finished = rows:where { image = {}, duration = {} }
  for program in finished:group("image", { median = { "percentile", "duration", 50 } }):each() do
    local long, last = { image = program.image, duration = { min = program.median // 4 + 1 } }, nil
    for pause in pauses:where(long):each() do
      local frame = rows:where({ image = program.image, time = { max = pause.time } }):latest()
      if frame and frame.duration and frame.index ~= last then
        local stopped = frames.time_in_snapshots(trace, frame)
        if stopped > 0 and frame.duration - stopped <= frames.SLOW * program.median then
          found[#found + 1], last = frame, frame.index
        end
      end
    end
  end
  return found
end

---@param trace yprof.Trace
---@param opt table the values of frames.options
---@return yprof.helpers.Frames
function frames.view(trace, opt)
  local process = { process = opt.process }
  local all = { frames = trace:table("frames", process) }
  all.passes = trace:has "passes" and trace:table("passes", process) or nil
  local warm_up, endings, stopped = {}, {}, {}
  if not opt.skip then
    warm_up, endings = find_warm_up(all.frames)
  end
  local function kept(rows, column)
    rows = rows:where { [column] = { min = (opt.skip or 0) > 0 and opt.skip + 1 or nil } }
    for _, ending in ipairs(endings) do
      rows = rows:except { [column] = { max = ending.last }, image = ending.image }
    end
    for _, frame in ipairs(stopped) do
      rows = rows:except { [column] = frame.index, image = frame.image }
    end
    return rows
  end

  local steady = kept(all.frames, "index")
  local times = steady:stats "duration"
  if times.count == 0 then
    error("no frames are left by the options process and skip", 0)
  end
  local count = times.count + #warm_up
  stopped = trace:has "snapshots" and find_stopped(trace, steady) or {}
  if #stopped == times.count then
    stopped = {}
  elseif #stopped > 0 then
    steady = kept(all.frames, "index")
    times = steady:stats "duration"
  end
  local ends = { first = { "min", "index" }, last = { "max", "index" } }
  local programs = steady:select("image", "index"):group("image", ends):rows()
  local spans = thread_time.has(trace, "spans", { "name", "duration", "frame" })
  return {
    trace = trace,
    frames = steady,
    passes = all.passes and kept(all.passes, "frame"),
    spans = spans and kept(trace:table("spans", process), "frame") or nil,
    all = all,
    warm_up = warm_up,
    stopped = stopped,
    count = count,
    marked = assert(trace:describe "frames").preferred_origin,
    times = times,
    programs = programs,
    images = #programs,
  }
end

---@param view yprof.helpers.Frames
---@return table? frame the slowest of the warm-up
function frames.slowest_warm_up(view)
  local slowest = view.warm_up[1]
  for _, frame in ipairs(view.warm_up) do
    slowest = frame.duration > slowest.duration and frame or slowest
  end
  return slowest
end

---A sentence on the frames that were set apart, if any were.
---@param view yprof.helpers.Frames
---@param cause string? of the slowest of them
---@return string?
function frames.describe_warm_up(view, cause)
  local slowest, count = frames.slowest_warm_up(view), #view.warm_up
  return slowest
    and ("%s set apart as warm-up (--set skip=0 keeps %s); %s%s took %s%s."):format(
      words.count(count, "frame is", "frames are"),
      count > 1 and "them" or "it",
      count > 1 and "the slowest, " or "",
      frames.name(view, slowest) .. (count > 1 and "," or ""),
      words.time(slowest.duration),
      cause and ": " .. cause or ""
    )
end

---Names the frames that were set apart for a snapshot, if any were.
---@param view yprof.helpers.Frames
---@param out yprof.Output
function frames.describe_stopped(view, out)
  local count = #view.stopped
  if count > 0 then
    out:text(
      "yprof's own %s held up %s, which %s set apart.",
      count > 1 and "snapshots" or "snapshot",
      count > 1 and words.count(count, "frame") or frames.name(view, view.stopped[1]),
      count > 1 and "are" or "is"
    )
  end
end

---Groups by the columns that tell passes apart, with more keys before them, and keys or aggregates
---after them.
---@param passes yprof.Query
---@param before string[]
---@param ... string|table
---@return yprof.Query
function frames.group_passes(passes, before, ...)
  local keys = table.move({ "origin", "view", "label" }, 1, 3, #before + 1, before)
  for _, column in ipairs(passes:columns()) do
    keys[#keys + 1] = (column.name == "id" or column.name == "pipeline") and column.name or nil
  end
  return passes:group(table.unpack(table.move({ ... }, 1, select("#", ...), #keys + 1, keys)))
end

---A row for each pass in each frame, with its repeats added up. With `frame` as the last key,
---grouping these rows again holds only a few frames at a time.
---@param passes yprof.Query
---@return yprof.Query
function frames.passes_by_frame(passes)
  local sums = { duration = { "sum", "duration" }, gpu_time = { "sum", "gpu_time" } }
  return frames.group_passes(passes, { "image" }, "frame", sums)
end

---@param pass table
---@return string
local function label_key(pass)
  return table.concat({ pass.origin or "", pass.view or "", pass.label or "" }, "\0")
end

---Leaves a `pipeline`, or else the id, only in the passes that share their label with another.
---@param passes table[]
---@param among table[] the passes to compare them with
function frames.tell_apart(passes, among)
  local ids = {}
  for _, other in ipairs(among) do
    local key, id = label_key(other), other.id or ""
    ids[key] = (ids[key] or id) == id and id or "several"
  end
  for _, pass in ipairs(passes) do
    local shared = pass.id and (ids[label_key(pass)] or pass.id) ~= pass.id
    pass.pipeline = shared and (pass.pipeline or ("#" .. pass.id)) or nil
  end
end

---A row for each span's name in each frame, with its repeats added up.
---@param spans yprof.Query
---@return yprof.Query
function frames.spans_by_frame(spans)
  return spans:group("image", "name", "frame", { duration = { "sum", "duration" } })
end

---The spans that take the most time: `name`, their `p50`, `p95` and `longest` time in a frame,
---their `total`, and how many `frames` have them.
---@param view yprof.helpers.Frames
---@param top integer
---@return table[]
function frames.spans(view, top)
  local names, named = {}, view.spans and view.spans:select("name", "duration"):group "name"
  local longest = named and named:top(top, "duration")
  for _, span in ipairs(longest and longest:rows() or {}) do
    names[#names + 1] = span.name
  end
  local rest = longest and longest:omitted()
  local omitted = rest and { rows = rest:sum "rows", total = rest:sum "duration" } or nil
  if #names == 0 then
    return { omitted = omitted }
  end
  local spans = frames.spans_by_frame(view.spans:where { name = { any = names } }):group("name", {
    p50 = { "percentile", "duration", 50 },
    p95 = { "percentile", "duration", 95 },
    longest = { "max", "duration" },
    total = { "sum", "duration" },
    frames = { "count", "frame" },
  })
  local rows = spans:top(top, "total"):rows()
  rows.omitted = omitted
  return rows
end

---A few rows that lie all over a long table, in the order of the first of these columns. Grouping
---skips the chunks without such rows, which reading in time order would have to sort.
---@param rows yprof.Query
---@param names string "name name ..."; those that the query lacks are left out
---@return yprof.Query
function frames.scattered(rows, names)
  local keys = {}
  for at, column in ipairs(words.select(rows, names):columns()) do
    keys[at] = column.name
  end
  return rows:select(table.unpack(keys)):group(table.unpack(keys))
end

---The longest of these frames. Finding their least duration first spares most chunks the sorting.
---@param rows yprof.Query frames with a duration
---@param top integer
---@return table[] rows
---@return integer count of all
function frames.longest(rows, top)
  local count = rows:count()
  local least = count > top and top > 0 and rows:percentile("duration", 100 * (1 - top / count))
  return rows:where({ duration = { min = least or nil } }):top(top, "duration"):rows(), count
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
