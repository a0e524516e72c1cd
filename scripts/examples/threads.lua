-- A report of your own: yprof report ./threads.lua STORE --set at_least=4KiB
local yp = require "yprof"

return yp.analysis {
  summary = "Which threads allocate large blocks, and where",
  options = { at_least = "1KiB", top = 5 },
  run = function(trace, opt, out)
    local large = trace.allocs:where { bytes = { min = opt.at_least } }
    local size = yp.format(opt.at_least, "bytes")
    out:text("%s blocks were of %s or more.", yp.format(large:count()), size)
    out:table(
      "sites",
      large:group("thread", "site"):top(opt.top, "bytes"),
      { title = "Most bytes" }
    )
  end,
}
