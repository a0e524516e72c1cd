local yp = require "yprof"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

-- A pool is worth naming if each of its blocks would be used at least this often.
local MIN_USES = 2

---One pass over the blocks, by site and size. A pool for one size at one site needs as many blocks
---as were ever live there at once, and saves every other call.
---@param view yprof.helpers.View
---@param measured boolean whether reuse is known
---@return table total
---@return table[] sites
---@return table[] pools
local function sum_by_site(view, measured)
  local total, sites, named, pools = { count = 0, bytes = 0, reused = 0 }, {}, {}, {}
  local extra = { max_live = { "peak_blocks" }, reused = measured and { "sum", "reused" } or nil }
  for group in view.allocated:group("site", "bytes", extra):each() do
    local site = named[group.site or ""]
    if not site then
      site = { site = group.site, count = 0, bytes = 0, reused = 0 }
      named[group.site or ""], sites[#sites + 1] = site, site
    end
    local bytes, reused = group.count * (group.bytes or 0), group.reused or 0
    site.count, site.bytes, site.reused =
      site.count + group.count, site.bytes + bytes, site.reused + reused
    total.count, total.bytes, total.reused =
      total.count + group.count, total.bytes + bytes, total.reused + reused
    -- A sample stands for many blocks, which may or may not have been live together.
    if not view.sample and group.bytes and group.count >= MIN_USES * group.max_live then
      pools[#pools + 1] = {
        saved_calls = group.count - group.max_live,
        blocks = group.max_live,
        size = group.bytes,
        pool_bytes = group.max_live * group.bytes,
        site = group.site,
      }
    end
  end
  return total, sites, pools
end

---@param view yprof.helpers.View
---@return string? reason why reuse is not known
local function unmeasured(view)
  return view.sample and "sampling sees too few blocks"
    or not view.addresses and "this heap has no addresses"
    or not view.sizes and "this heap has no sizes"
    or nil
end

return yp.analysis {
  summary = "Reused against fresh bytes by site, and where a pool would save calls",
  options = heap.options({}, 8),
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    local view = heap.view(trace, opt)
    local reason = unmeasured(view)
    local total, sites, pools = sum_by_site(view, not reason)
    sites, pools =
      heap.largest(sites, opt.top, view.amount), heap.largest(pools, opt.top, "saved_calls")
    for _, row in ipairs { total, table.unpack(sites) } do
      row.bytes = view.sizes and row.bytes or nil
      row.reused = not reason and row.reused or nil
      row.fresh = row.reused and row.bytes - row.reused
      row.reused_share = words.ratio(row.reused, row.bytes)
    end

    if reason then
      out:text("Reuse is not measured: %s.", reason)
    else
      out:text(
        "%s of the %s allocated reused earlier addresses; %s was fresh.",
        words.share(total.reused, total.bytes),
        words.bytes(total.bytes),
        words.bytes(total.fresh)
      )
    end
    if pools[1] then
      out:text(
        "A pool of %s of %s in %s would save %s of all allocations.",
        words.count(pools[1].blocks, "block"),
        words.bytes(pools[1].size),
        words.name(pools[1].site),
        words.share(pools[1].saved_calls, total.count)
      )
    end
    view:caveats(out)
    view:values(out, {
      { "allocated_bytes", total.bytes, "bytes", "Allocated" },
      { "reused_bytes", total.reused, "bytes", "Reused" },
      { "fresh_bytes", total.fresh, "bytes", "Fresh" },
    })

    local columns = "bytes:bytes reused:bytes fresh:bytes reused_share:ratio count:count site:text"
    out:table("sites", words.table(columns, sites), { title = "Sites", detail = #sites == 0 })
    explore.callers(out, "sites", view.allocated, view.amount)
    columns = "saved_calls:count blocks:count size:bytes pool_bytes:bytes site:text"
    out:table(
      "pools",
      words.table(columns, pools),
      { title = "Pool candidates", detail = #pools == 0 }
    )
  end,
}
