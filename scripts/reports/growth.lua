local yp = require "yprof"
local charts = require "yprof.helpers.charts"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local reach = require "yprof.helpers.reach"
local words = require "yprof.helpers.words"

-- The window is cut into PARTS, and a site's level in a part is the median of its steps there,
-- which ignores bursts and the freeing at exit.
local PARTS, STEPS_PER_PART, MAX_STEPS, MAX_POINTS = 10, 9, 4000, 2000000

---The sites that may have held `min_bytes` bytes in the last part, in batches of `size`.
---@param view yprof.helpers.View
---@param from integer
---@param to integer
---@param min_bytes integer
---@param size integer
---@return string[][]
local function candidates(view, from, to, min_bytes, size)
  local last_part = to - (to - from) // PARTS
  local late = view.blocks:where({ time = { max = to } }):except { freed = { max = last_part } }
  local batches = {}
  for row in late:group("site"):where({ bytes = { min = min_bytes } }):each() do
    if #batches == 0 or #batches[#batches] == size then
      batches[#batches + 1] = {}
    end
    table.insert(batches[#batches], row.site)
  end
  return batches
end

---Each site's level in each part of the window, and the most that it held there.
---@param view yprof.helpers.View
---@param from integer
---@param to integer
---@param min_bytes integer
---@return table[] sites
local function levels(view, from, to, min_bytes)
  local steps =
    math.min(PARTS * STEPS_PER_PART * (view.trace:info().duration // (to - from) + 1), MAX_STEPS)
  local sites, named = {}, {}
  for _, batch in ipairs(candidates(view, from, to, min_bytes, MAX_POINTS // steps)) do
    local points = view.blocks:where({ site = { any = batch } }):timeline(steps, "site", #batch)
    for point in points:where({ time = { min = from, max = to - 1 } }):each() do
      local site = named[point.name]
      if not site then
        site = { site = point.name, steps = {} }
        named[point.name], sites[#sites + 1] = site, site
      end
      site.steps[#site.steps + 1] = point.bytes
    end
  end
  for _, site in ipairs(sites) do
    site.level, site.max = {}, {}
    for part = 1, #site.steps >= PARTS and PARTS or 0 do
      local first, last = (part - 1) * #site.steps // PARTS + 1, part * #site.steps // PARTS
      local values = table.move(site.steps, first, last, 1, {})
      table.sort(values)
      site.level[part], site.max[part] = values[(#values + 1) // 2], values[#values]
    end
  end
  return sites
end

---Whether the last level is beyond anything that chance would give a site that stays flat.
---@param site table
---@return boolean
local function reaches_new_high(site)
  local steady = true
  for part = PARTS // 2, PARTS - 1 do
    steady = steady and site.level[part] < site.level[part + 1]
  end
  return steady or site.level[PARTS] > math.max(table.unpack(site.max, PARTS // 2, PARTS - 3))
end

---An array that doubles when full rises ever more rarely, but always within the last half.
---@param level integer[]
---@param rises integer[] the parts whose level is above that of the one before
---@return boolean
local function keeps_doubling(level, rises)
  local last, before = rises[#rises], rises[#rises - 1]
  return last > PARTS // 2
    and last - before >= 2
    and level[last] * 10 >= level[last - 1] * 14
    and level[last - 1] == level[before]
    and level[before] * 10 >= level[before - 1] * 14
    and level[PARTS] == level[last]
end

---@param site table
---@return boolean
local function is_growing(site)
  local level, rises = site.level, {}
  for part = 2, PARTS do
    rises[#rises + 1] = level[part] > level[part - 1] and part or nil
  end
  -- One jump is no trend.
  if #rises < 3 then
    return false
  end
  -- A cache that is nearly full grows much more slowly than it did.
  local latest, earlier = level[PARTS] - level[PARTS - 2], level[PARTS - 2] - level[PARTS - 4]
  local keeps_pace = latest > 0 and latest * 3 >= earlier and latest * 12 >= level[PARTS] - level[2]
  return keeps_pace and reaches_new_high(site) or keeps_doubling(level, rises)
end

---@param site table
---@return integer part the first that has nine tenths of the last level
local function levelled_in(site)
  local part = 1
  while site.level[part] * 10 < site.level[PARTS] * 9 do
    part = part + 1
  end
  return part
end

---@param view yprof.helpers.View
---@param from integer
---@param to integer
---@param min_bytes integer
---@return table[] growing
---@return table[] levelled
---@return table[] recent that rose too late to tell
local function classify(view, from, to, min_bytes)
  local growing, levelled, recent = {}, {}, {}
  local span = (to - from) / PARTS
  for _, site in ipairs(to > from and levels(view, from, to, min_bytes) or {}) do
    local level = site.level
    site.bytes = level[PARTS] or 0
    site.grew = site.bytes - (level[1] or 0)
    if site.grew >= min_bytes and is_growing(site) then
      site.rate = (level[PARTS] - level[PARTS // 2]) / (span * (PARTS // 2)) * yp.seconds(1)
      growing[#growing + 1] = site
    elseif site.bytes >= min_bytes and site.bytes * 2 >= math.max(table.unpack(level)) then
      local part = levelled_in(site)
      site.since = from + math.floor(span * part)
      table.insert(part < PARTS and levelled or recent, site)
    end
  end
  return growing, levelled, recent
end

---When the program stopped working: at its last allocation, or when it began to free all it had.
---@param view yprof.helpers.View
---@return integer
local function end_of_work(view)
  local last = view.allocated:max "time" or 0
  local steps = view.running and {} or view.blocks:timeline(PARTS * STEPS_PER_PART):rows()
  local highest, held_until = 0, last
  for index = #steps * 3 // 4 + 1, #steps - 1 do
    highest = math.max(highest, steps[index].bytes)
    held_until = steps[index].bytes * 10 >= highest * 9 and steps[index + 1].time or held_until
  end
  return #steps > 0 and steps[#steps].bytes * 2 < highest and math.min(last, held_until) or last
end

---How much the processes' anonymous memory rose in the window, if it was sampled.
---@param view yprof.helpers.View
---@param from integer
---@param to integer
---@return integer?
local function anonymous_rise(view, from, to)
  if not view.trace:has "counters" then
    return nil
  end
  local counters = view.trace:table("counters", { process = view.process })
  local first, rises = {}, {}
  for row in counters:where({ name = "anonymous", time = { max = to } }):each() do
    local image = row.image or 0
    first[image] = row.time > from and first[image] or row.value
    rises[image] = row.value - first[image]
  end
  local rise = nil
  for _, bytes in pairs(rises) do
    rise = (rise or 0) + bytes
  end
  return rise
end

---After attaching, the frees of older blocks are not seen, so a full cache seems to fill.
---@param view yprof.helpers.View
---@param from integer
---@param to integer
---@param grew integer the bytes that the growing sites gained
---@param out yprof.Output
local function warn_of_replacement(view, from, to, grew, out)
  local rise = anonymous_rise(view, from, to)
  if not rise then
    out:text "The new blocks may only be replacing older ones, as in a full cache."
  elseif rise * 4 < grew * 3 then
    out:text(
      "But anonymous memory %s while these blocks gained %s: they may only be replacing older "
        .. "ones, as in a full cache. Record for longer to tell.",
      rise > 0 and "rose by only " .. words.bytes(rise) or "did not rise",
      words.bytes(grew)
    )
  end
end

---@class yprof.reports.Trends of one heap
---@field view yprof.helpers.View
---@field to integer
---@field growing table[]
---@field levelled table[]
---@field recent table[]
---@field rate number of all its growing sites
---@field grew integer

---@param view yprof.helpers.View
---@param from integer
---@param to integer
---@param least integer
---@return yprof.reports.Trends
local function examine(view, from, to, least)
  local found = { view = view, to = to, rate = 0.0, grew = 0 }
  -- Fewer than a few samples say nothing of a trend.
  found.growing, found.levelled, found.recent =
    classify(view, from, to, math.max(least, 3 * (view.sample or 0), 1))
  for _, site in ipairs(found.growing) do
    found.rate, found.grew = found.rate + site.rate, found.grew + site.grew
  end
  return found
end

---The blocks that the growing sites gained, at their fullest near the end.
---@param trends yprof.reports.Trends
---@param from integer
---@return yprof.Query
local function gained_blocks(trends, from)
  local view, to = trends.view, trends.to
  -- As `grew` does, this starts in the middle of the first part, and so leaves out the start-up.
  local part, last = (to - from) // PARTS, math.min(to, view:last_moment())
  local born = { min = from + part // 2, max = last }
  local gained = view.blocks:where { site = reach.any(trends.growing, "site"), time = born }
  -- A site may have freed all just before the end, so take the last part's fullest moment.
  return gained:live_at(gained:live_between(last - part, last):peak())
end

---The chosen heap, or else each heap of the process's own memory, the default first.
---@param view yprof.helpers.View
---@param from integer
---@param opt table
---@return yprof.reports.Trends[]
---@return integer to the end of the longest look
local function examine_heaps(view, from, opt)
  local duration = view.trace:info().duration
  local to = opt.to and math.min(opt.to, duration) or end_of_work(view)
  if from >= to and not (opt.from or opt.to) then -- nothing has been allocated
    to = math.max(from, duration)
  end
  local all, latest = { examine(view, from, to, opt.least) }, to
  for _, name in ipairs(heap.others(view.trace, opt)) do
    local other = heap.view(view.trace, heap.named(heap.whole_run(opt), name))
    if other.sizes then
      -- A heap that stopped before the default one did has stopped growing.
      local own_end = opt.to and to or math.max(to, end_of_work(other))
      all[#all + 1], latest = examine(other, from, own_end, opt.least), math.max(latest, own_end)
    end
  end
  if (opt.from or opt.to) and from >= latest then
    error(("nothing lies between %s and %s"):format(words.time(from), words.time(to)), 0)
  end
  return all, latest
end

---@param all yprof.reports.Trends[]
---@param kind "growing"|"levelled"|"recent"
---@return table[] sites of every heap, each with its `trends`
local function gather(all, kind)
  local sites = {}
  for _, trends in ipairs(all) do
    for _, site in ipairs(trends[kind]) do
      site.trends, site.heap, sites[#sites + 1] = trends, trends.view.name, site
    end
  end
  return sites
end

---@param growing table[] the fastest first
---@param default string the heap that needs no mention
---@param from integer
---@return string
local function describe_growing(growing, default, from)
  local fastest, others = growing[1], #growing - 1
  return ("%s keeps growing%s, by %s%s in %s and lately at %s%s."):format(
    words.name(fastest.site),
    fastest.heap ~= default and (" in the %s heap"):format(fastest.heap) or "",
    fastest.trends.view.about,
    words.bytes(fastest.grew),
    words.time(fastest.trends.to - from),
    yp.format(fastest.rate, "bytes_per_second"),
    others > 0
        and ("; so %s %s"):format(others > 1 and "do" or "does", words.count(others, "other site"))
      or ""
  )
end

local TABLES = {
  {
    key = "sites",
    title = "Still growing",
    kind = "growing",
    by = "rate",
    columns = "rate:bytes_per_second grew:bytes bytes:bytes site:text",
  },
  {
    key = "levelled",
    title = "Levelled off",
    kind = "levelled",
    by = "bytes",
    columns = "bytes:bytes since:time site:text",
  },
  {
    key = "recent",
    title = "Rose at the end, too late to tell",
    kind = "recent",
    by = "grew",
    columns = "grew:bytes bytes:bytes site:text",
  },
}

---@param all yprof.reports.Trends[]
---@param top integer
---@param out yprof.Output
local function show_sites(all, top, out)
  for _, each in ipairs(TABLES) do
    local sites = gather(all, each.kind)
    local columns = each.columns .. (#sites > #all[1][each.kind] and " heap:text" or "")
    local rows = words.table(columns, heap.largest(sites, top, each.by))
    out:table(each.key, rows, { title = each.title, detail = #sites == 0 })
  end
end

return yp.analysis {
  summary = "Sites whose live bytes keep rising, apart from caches that level off",
  options = heap.options({
    from = { type = "time", help = "ignore what came before, such as a warm-up" },
    to = { type = "time", help = "ignore what came after; by default, the shutdown" },
    least = { default = "1KiB", help = "ignore sites that hold or gain less than this" },
    stacks = { default = 2, help = "stacks to show" },
  }, 5),
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    local view = heap.view(trace, heap.whole_run(opt))
    if not view.sizes then
      error("growth needs bytes, which were not measured in this heap", 0)
    end
    local from = opt.from or view:start()
    local all, to = examine_heaps(view, from, opt)
    local growing = gather(all, "growing")
    -- Heaps overlap, so the rate, the chart and the stacks are those of one.
    local fastest = heap.largest(growing, 1, "rate")[1]
    local leading = fastest and fastest.trends or all[1]

    if fastest then
      out:text("%s", describe_growing(growing, view.name, from))
    else
      out:text("No site kept growing over %s.", words.time(to - from))
    end
    if fastest and trace:has "attachments" then
      warn_of_replacement(leading.view, from, leading.to, leading.grew, out)
    end
    leading.view:caveats(out)
    leading.view:values(out, {
      { "growing_sites", #growing, "count" },
      { "growth_bytes_per_second", leading.rate, "bytes_per_second" },
      { "from_ns", from, "time" },
      { "to_ns", fastest and leading.to or to, "time" },
    })

    charts.live_bytes(leading.view, out)
    show_sites(all, opt.top, out)
    local held = gained_blocks(leading, from)
    explore.callers(out, "sites", held, "bytes")
    local stacks = leading.view:stack_table(held, view:total(held), opt.stacks)
    out:table("stacks", stacks, {
      title = "Where the growth comes from",
      detail = not fastest or opt.stacks == 0,
    })
  end,
}
