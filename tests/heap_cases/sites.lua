local yp = require "yprof"

local function innermost_site(stack)
  for i = 1, #stack do
    local name = stack[i].name:match "^site_[%w_]+"
    if name then
      return name
    end
  end
end

return yp.analysis {
  summary = "The figures of each site_* function",
  options = { heap = "malloc" },
  run = function(trace, opt, out)
    local totals = {}
    local function add(blocks, figure, column)
      for row in blocks:group("stack"):rows() do
        local site = innermost_site(row.stack)
        if site then
          local key = site .. " " .. figure
          totals[key] = (totals[key] or 0) + row[column]
        end
      end
    end
    local heap = trace:heap(opt.heap)
    add(heap:where { carried = false }, "allocations", "count")
    add(heap:where { carried = false }, "bytes", "bytes")
    add(heap:where { leaked = true }, "leaked", "bytes")
    add(heap:live_at "peak", "peak", "bytes")
    for key, total in pairs(totals) do
      out:value(key, total)
    end
    out:value("complete", trace:info().complete)
  end,
}
