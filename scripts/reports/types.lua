local yp = require "yprof"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

local PAGE_TREES = 10
local ORDERS = { live = "Live", allocated = "Allocated", peak = "Live" }
local COLUMNS = "live:bytes live_objects:count peak:bytes allocated:bytes objects:count type:text"

---@param blocks yprof.Query
---@param allocated yprof.Query
---@param live yprof.Query
---@return table[] rows
local function by_type(blocks, allocated, live)
  local rows, named = {}, {}
  local function row_of(type)
    if not named[type or ""] then
      local row = { type = type, peak = 0, live = 0, allocated = 0, live_objects = 0, objects = 0 }
      rows[#rows + 1], named[type or ""] = row, row
    end
    return named[type or ""]
  end
  for group in blocks:group("type", { peak = { "peak_bytes" } }):each() do
    row_of(group.type).peak = group.peak
  end
  for group in allocated:group("type"):each() do
    local row = row_of(group.type)
    row.allocated, row.objects = group.bytes, group.count
  end
  for group in live:group("type"):each() do
    local row = row_of(group.type)
    row.live, row.live_objects = group.bytes, group.count
  end
  return rows
end

---All that a file without names and sizes can tell: the bytes of each type at its checkpoints.
---@param trace yprof.Trace
---@param opt table
---@param out yprof.Output
local function last_checkpoint(trace, opt, out)
  local last = trace:has "checkpoints" and trace.checkpoints:latest()
  out:text "Types and their sizes were not measured."
  if last then
    out:text(
      "At the last checkpoint, after %s, %s were live.",
      words.time(last.time),
      words.bytes(last.bytes)
    )
    local types = trace.checkpoint_types:where { checkpoint = last.index }
    local how = { title = "Types at that checkpoint" }
    out:table("checkpoint", types:top(opt.top, "bytes"):select("bytes", "type_index"), how)
  end
  heap.completeness(trace, "The trace", out)
  out:table("types", words.table(COLUMNS, {}), { detail = true })
end

return yp.analysis {
  summary = "Allocated, peak and live bytes by type, and the methods that allocate each",
  options = heap.options({
    at = { default = "peak", help = "when objects count as live: peak, end, or a time" },
    by = { default = "live", help = "what ranks the types: live, peak or allocated" },
    type = { type = "text", help = "only types whose name contains this text" },
    trees = { default = 2, help = "types to show with their allocating methods" },
  }, 8),
  run = function(trace, opt, out)
    heap.fit_rows(opt, out)
    local view = heap.view(trace, opt)
    if not ORDERS[opt.by] then
      error(("by is live, peak or allocated, not %q"):format(opt.by), 0)
    elseif not view.sizes then
      view:values(
        out,
        { { "time_ns" }, { "live_bytes" }, { "live_objects" }, { "allocated_bytes" } }
      )
      return last_checkpoint(trace, opt, out)
    elseif not view.collected and not (view.blocks:group("type"):at(1) or {}).type then
      error(("the %s heap has no types; `yprof import` makes one that has"):format(view.name), 0)
    end

    local chosen = { type = opt.type and { contains = opt.type } }
    local live, time = view:live_at(opt.at)
    local moment = opt.at == "end" and "At the end"
      or (opt.at == "peak" and "At the peak, after " or "At ") .. words.time(time)
    local allocated = view.allocated:where(chosen)
    live = live:where(chosen)
    local total = view:total(live)
    local rows = by_type(view:present():where(chosen), allocated, live)
    local largest = heap.largest(rows, 1, "live")[1]
    local shown = heap.largest(rows, opt.top, opt.by)

    out:text(
      "%s, %s in %s were live%s.",
      moment,
      words.bytes(total.bytes),
      words.count(total.count, "object"),
      total.count > 0
          and ("; %s held %s"):format(
            words.name(largest.type),
            words.share(largest.live, total.bytes)
          )
        or ""
    )
    view:caveats(out, "Peaks and allocations are those %s.")
    view:values(out, {
      { "time_ns", time, "time" },
      { "live_bytes", total.bytes, "bytes", "Live" },
      { "live_objects", total.count, "count", "Live objects" },
      { "allocated_bytes", view:total(allocated).bytes, "bytes", "Allocated" },
    })
    out:table("types", words.table(COLUMNS, shown), { title = "Types", detail = #shown == 0 })

    local trees = out.interactive and math.max(opt.trees, PAGE_TREES) or opt.trees
    local weighed = opt.by == "allocated" and allocated or live
    explore.callers(out, "types", weighed, "bytes", { by = "type" })
    for rank = 1, math.min(trees, #shown) do
      local name = shown[rank].type
      local blocks = weighed:where { type = { any = { name } } }
      local title = ("%s %s, by allocating method"):format(ORDERS[opt.by], words.name(name))
      out:flame("tree_" .. rank, blocks, { title = title, group = "types" })
    end
  end,
}
