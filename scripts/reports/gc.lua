local yp = require "yprof"
local charts = require "yprof.helpers.charts"
local explore = require "yprof.helpers.explore"
local heap = require "yprof.helpers.heap"
local stretch = require "yprof.helpers.stretch"
local words = require "yprof.helpers.words"

local PAGE_ROWS = 500
local SURVIVED = { [0] = "none", "one", "two" }

---A row a type: its objects, and how many collections those that were freed had survived.
---@param survivals yprof.Query
---@return table[]
local function survival_by_type(survivals)
  local rows, named = {}, {}
  for group in survivals:each() do
    local row = named[group.type or ""]
    if not row then
      row = { type = group.type, objects = 0, none = 0, one = 0, two = 0, more = 0, live = 0 }
      rows[#rows + 1], named[group.type or ""] = row, row
    end
    local column = group.freed and (SURVIVED[group.collections] or "more") or "live"
    row[column], row.objects = row[column] + group.objects, row.objects + group.objects
  end
  return rows
end

---@param trace yprof.Trace
---@param to integer?
---@return integer?
local function last_heap_size(trace, to)
  local sizes = trace:has "counters"
    and trace.counters:where { name = "heap_size", time = to and { max = to } }
  local last = sizes and sizes:select("value"):latest()
  return last and last.value or nil
end

return yp.analysis {
  summary = "What each garbage collection freed, and how many collections objects survive",
  options = {
    top = { default = 8, help = "types to show" },
    collections = { default = 30, help = "collections to show: the latest" },
    from = stretch.FROM,
    to = stretch.TO,
  },
  run = function(trace, opt, out)
    if opt.collections < 0 then
      error("collections cannot be negative", 0)
    end
    local chosen = stretch.of(trace, opt)
    local gcs = stretch.rows(chosen, trace.gcs)
    local count, objects, size = gcs:count(), gcs:sum "freed_objects", last_heap_size(trace, opt.to)
    local before = gcs:sum "before"
    local bytes = before and before - gcs:sum "after"
    local survivals = trace.survivals:sort "type"
    local freed = survivals:where { freed = true }
    local aged, young = freed:sum "objects", freed:where({ collections = 0 }):sum "objects"

    out:text(
      "%s freed %s%s; the heap's last size was %s.",
      words.count(count, "collection"),
      bytes and words.bytes(bytes) .. " in " or "",
      words.count(objects or 0, "object"),
      words.bytes(size)
    )
    if aged > 0 then
      out:text(
        "%s of the objects that were allocated and freed died in their first collection.",
        words.share(young, aged)
      )
    end
    if chosen then
      local text = "Only the collections %s count, but survival is that of the whole run."
      out:text(text, stretch.describe(chosen))
    end
    heap.completeness(trace, "The trace", out)
    heap.values(out, {
      { "collections", count, "count", "Collections" },
      { "freed_objects", objects, "count", "Freed objects" },
      { "freed_bytes", bytes, "bytes", "Freed" },
      { "heap_size_bytes", size, "bytes", "Heap size" },
      { "complete", trace:info().complete },
    })

    local view = out.interactive and heap.view(trace, { top = opt.top, heap = "managed" })
    if view then
      charts.live_bytes(view, out)
    end
    local max_rows = out.interactive and math.max(opt.collections, PAGE_ROWS) or opt.collections
    local shown = gcs:top(max_rows, "index"):sort "index"
    out:table(
      "gcs",
      shown:select("index", "time", "before", "after", "heap_size", "freed_objects"),
      {
        title = count > max_rows and ("The last %d collections"):format(max_rows) or "Collections",
        detail = count == 0,
      }
    )
    local types = heap.largest(
      survival_by_type(survivals),
      out.interactive and math.max(opt.top, PAGE_ROWS) or opt.top,
      "objects"
    )
    local columns = "objects:count none:count one:count two:count more:count live:count type:text"
    out:table("survival", words.table(columns, types), {
      title = "Collections survived before death",
      detail = count == 0,
    })
    if view then
      explore.callers(out, "survival", view.blocks, "count", { by = "type" })
    end
  end,
}
