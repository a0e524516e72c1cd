-- Which sites allocated more in a frame than they usually do.
local yp = require "yprof"
local frames = require "yprof.helpers.frames"

local allocations = {}

-- Roughly what a block and a byte of fresh memory cost, in nanoseconds.
local BLOCK_COST, BYTE_COST = 100, 0.25
-- Fewer blocks than this say nothing of how long a site was at work, and fewer samples are noise.
local MIN_BLOCKS, MIN_SAMPLES = 16, 8

local SPREAD = {
  first = { "min", "time" },
  early = { "percentile", "time", 10 },
  late = { "percentile", "time", 90 },
  last = { "max", "time" },
}

---@class yprof.helpers.FrameSite
---@field site string?
---@field own boolean whether on the frame's thread
---@field tid integer
---@field count integer
---@field bytes integer?
---@field usual integer? bytes: on the frame's thread in a usual frame, on others in as long a time
---@field beyond {count: number, bytes: number} what is more than usual
---@field unusual boolean
---@field grew number the amount that ranks it

---@class yprof.helpers.FrameSites
---@field count integer
---@field bytes integer?
---@field [integer] yprof.helpers.FrameSite
---@field named table<string, yprof.helpers.FrameSite>

---@param blocks yprof.Query
---@param memory yprof.helpers.View
---@param own table<integer, boolean> the threads of the frames
---@return yprof.helpers.FrameSites
local function by_site(blocks, memory, own)
  local sites = { count = 0, bytes = memory.sizes and 0 or nil, named = {} }
  for line in blocks:group("site", "file", "line", "module", "tid", "thread"):each() do
    local key = (own[line.tid] and "+" or "-") .. (line.site or "")
    local site = sites.named[key]
    if not site then
      site = { site = line.site, own = own[line.tid] or false, count = 0, heaviest = -1 }
      sites.named[key], sites[#sites + 1] = site, site
    end
    if line[memory.amount] > site.heaviest then
      site.heaviest, site.tid, site.thread = line[memory.amount], line.tid, line.thread
      site.file, site.line, site.module = line.file, line.line, line.module
    end
    site.count, sites.count = site.count + line.count, sites.count + line.count
    if memory.sizes then
      site.bytes, sites.bytes = (site.bytes or 0) + line.bytes, sites.bytes + line.bytes
    end
  end
  return sites
end

---@class yprof.helpers.UsualSites: yprof.helpers.FrameSites
---@field frames integer
---@field time integer

---@param memory yprof.helpers.View
---@param usual table[] rows of `frames`, of one program
---@return yprof.helpers.UsualSites
function allocations.usual(memory, usual)
  local periods, threads, time = {}, {}, 0
  for at, frame in ipairs(usual) do
    periods[at], time = { frame.time, frames.extent(frame) }, time + frames.extent(frame)
    threads[frame.tid or ""] = true
  end
  local blocks = memory.allocated:during(yp.table({ "time", "duration" }, periods))
  local sites = by_site(blocks:where { image = (usual[1] or {}).image }, memory, threads)
  ---@cast sites yprof.helpers.UsualSites
  sites.frames, sites.time = #usual, time
  return sites
end

---@param memory yprof.helpers.View
---@param frame table
---@return yprof.Query
local function blocks_of(memory, frame)
  local from = frame.time or math.mininteger + 1
  local open = { min = from, max = from + frames.extent(frame) - 1 }
  return memory.allocated:where { time = open, image = frame.image }
end

---The sites of the frame's thread, and those of other threads that went beyond their usual rate.
---@param memory yprof.helpers.View
---@param frame table
---@param usual yprof.helpers.UsualSites
---@return yprof.helpers.FrameSites with the `count` and `bytes` of all threads
function allocations.of_frame(memory, frame, usual)
  local all = by_site(blocks_of(memory, frame), memory, { [frame.tid or ""] = true })
  local kept = { count = all.count, bytes = all.bytes, named = all.named }
  for _, site in ipairs(all) do
    local known = usual.named[(site.own and "+" or "-") .. (site.site or "")] or {}
    local scale = site.own and 1 / math.max(usual.frames, 1)
      or frames.extent(frame) / math.max(usual.time, 1)
    local count, bytes = (known.count or 0) * scale, (known.bytes or 0) * scale
    site.usual = site.bytes and math.floor(bytes + 0.5)
    site.beyond = { count = site.count - count, bytes = (site.bytes or 0) - bytes }
    site.grew = site.beyond[memory.amount]
    site.unusual = (site.beyond.count > count or site.beyond.bytes > bytes)
      and (not memory.sample or site.beyond.bytes >= MIN_SAMPLES * memory.sample)
    kept[#kept + 1] = (site.own or site.unusual) and site or nil
  end
  return kept
end

---The site that can have cost the most, among those of these threads that did more than usual.
---@param memory yprof.helpers.View
---@param frame table
---@param sites yprof.helpers.FrameSites
---@param threads table<integer, boolean> those that the frame waited for
---@return yprof.helpers.FrameSite? site
---@return number cost an estimate, in nanoseconds
---@return integer time for how long it was seen at work
function allocations.costliest(memory, frame, sites, threads)
  local best, highest = nil, 0
  for _, site in ipairs(sites) do
    local cost = site.beyond.count * BLOCK_COST + site.beyond.bytes * BYTE_COST
    if site.unusual and cost > highest and (site.own or not frame.tid or threads[site.tid]) then
      best, highest = site, cost
    end
  end
  if not best or best.beyond.count < MIN_BLOCKS then
    return best, highest, 0
  end
  -- From the middle four fifths, so that a stray block at one end does not claim the whole frame.
  local blocks = blocks_of(memory, frame):where { site = best.site, tid = best.tid }
  local times = assert(blocks:group(SPREAD):at(1))
  return best, highest, math.min((times.late - times.early) * 5 // 4, times.last - times.first)
end

return allocations
