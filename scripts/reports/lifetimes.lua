local yp = require "yprof"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

---@param bucket table
---@return integer
local function magnitude(bucket)
  return math.floor(math.log(bucket.high + 1, 2) + 0.5)
end

---Joins the same number of powers of two in each bucket, to get at most `max_buckets`.
---@param buckets table[]
---@param max_buckets integer
---@return table[]
local function coarsen(buckets, max_buckets)
  if #buckets <= max_buckets then
    return buckets
  end
  -- Zero stands apart from the powers of two, so the scale starts at the next bucket.
  local first = magnitude(buckets[buckets[1].high == 0 and buckets[2] and 2 or 1])
  local width = (magnitude(buckets[#buckets]) - first) // math.max(max_buckets, 1) + 1
  local joined, last_group = {}, nil
  for _, bucket in ipairs(buckets) do
    local own, into = math.max(magnitude(bucket) - first, 0) // width, joined[#joined]
    if own == last_group then
      into.high, into.count = bucket.high, into.count + bucket.count
      into.bytes = into.bytes and into.bytes + (bucket.bytes or 0)
    else
      joined[#joined + 1], last_group = bucket, own
    end
  end
  return joined
end

---@param buckets table[]
---@return integer? bound that half of the blocks do not exceed
local function median_bound(buckets)
  local total, seen = 0, 0
  for _, bucket in ipairs(buckets) do
    total = total + bucket.count
  end
  for _, bucket in ipairs(buckets) do
    seen = seen + bucket.count
    if 2 * seen >= total then
      return bucket.high
    end
  end
  return nil
end

return yp.analysis {
  summary = "How large blocks are, how long they live, and who makes the short-lived ones",
  options = heap.options({
    short = { default = "10us", help = "a block freed within this time is short-lived" },
    buckets = { default = 8, help = "maximum bars in each histogram" },
  }, 5),
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    local view = heap.view(trace, opt)
    local total = view:total(view.allocated)
    local brief = view.allocated:where { lifetime = { max = opt.short } }
    local by_line, by_size, by_lifetime = yp.compute(
      brief:group("site", "file", "line", "module"),
      view.allocated:histogram "bytes",
      view.allocated:histogram "lifetime"
    )
    local short = view:sites(by_line, "count")
    local ranking = view:site_table(short, opt.top, "count")
    local sizes, lifetimes = by_size:rows(), by_lifetime:rows()

    out:text(
      "%s of %s%s (%s) were freed within %s%s.",
      yp.format(short.count, "count"),
      view.about,
      words.count(total.count, "block"),
      words.share(short.count, total.count),
      words.time(opt.short),
      short[1] and ", most often from " .. words.name(short[1].site) or ""
    )
    local size, lifetime = median_bound(sizes), median_bound(lifetimes)
    if size and lifetime then
      local text = "Half of all blocks have at most %s; half of the freed ones lived at most %s."
      out:text(text, words.bytes(size), words.time(math.max(lifetime, yp.us(1))))
    end
    if view.collected then
      out:text "A block of this heap lives until it is collected, not until its last use."
    end
    view:caveats(out)
    view:values(out, {
      { "allocations", total.count, "count" },
      { "short_ns", opt.short, "duration" },
      { "short_lived_blocks", short.count, "count" },
      { "short_lived_bytes", short.bytes, "bytes" },
    })

    local function histogram(key, title, unit, buckets)
      local columns = ("low:%s high:%s count:count bytes:bytes"):format(unit, unit)
      local rows = out.interactive and buckets or coarsen(buckets, opt.buckets)
      out:histogram(key, words.table(columns, rows), { title = title, detail = #rows == 0 })
    end
    histogram("sizes", "Blocks by size", "bytes", sizes)
    histogram("lifetimes", "Freed blocks by lifetime", "duration", lifetimes)
    out:table("sites", ranking, { title = "Short-lived blocks", detail = #short == 0 })
    explore.callers(out, "sites", brief, "count")
  end,
}
