-- A report that keeps to the Lua API of release 0.1.0, and uses most of it.
local yp = require "yprof"

function yp.query_methods.largest(query)
  return query:max "bytes"
end

local function describe_stack(stack, out)
  local site = stack[stack.site]
  out:value("depth", #stack)
  out:value("site_line", site.line)
  out:table("site", { { line = site.line, name = site.name, module = site.module } }, {
    columns = { "line", "name", "module" },
  })
end

return yp.analysis {
  summary = "Who allocates large blocks",
  options = { least = "1KiB", top = 3, sites = { "keep_table" } },
  run = function(trace, opt, out)
    local large = trace.allocs:where { bytes = { min = opt.least } }
    out:value("large_blocks", large:count())
    out:value("largest_bytes", large:largest())
    out:value("median_bytes", large:percentile("bytes", 50))
    out:value("never_freed", large:except({ freed = {} }):count())
    out:value("chosen_bytes", large:where({ site = { any = opt.sites } }):sum "bytes")
    out:value("through", large:through({ glob = "grow_*" }):count())
    out:value("child_bytes", trace:blocks({ heap = "mmap", process = "child" }):peak().bytes)
    out:value("units", yp.bytes "1.5KiB" + yp.time "2ms" + yp.us(3) + #yp.format(3500000, "bytes"))
    out:value("other_trace", yp.open("import.yprof").gcs:count())

    local total = 0
    for block in large:select("bytes"):each() do
      total = total + block.bytes
    end
    out:value("walked_bytes", total)
    describe_stack(large:sort("bytes"):at(1).stack, out)

    local sites = large:group("site", { p95 = { "percentile", "bytes", 95 } })
    out:table("sites", sites:top(opt.top, "bytes"):select("bytes", "site", "count", "p95"))
    out:table("change", large:group("site"):diff(trace.allocs:group "site"):select("delta", "site"))
    out:table("own", yp.table({ { "size", "bytes" } }, { { size = 2 }, { size = 1 } }):sort "size")
    out:histogram("sizes", large:histogram "bytes")
    out:series("live", large:timeline(5))
    out:check(large:count() > 0, "some blocks are large")
  end,
}
