-- A gate for CI: yprof-host --config gate.lua -- PROGRAM ARG...
-- Exits with status 1 if the program needs too much memory, or leaks.
local yp = require "yprof"

return yp.session {
  sinks = { yp.sink "text" {}, yp.sink "json" { path = "budget.json" } },
  reports = { yp.report "budget" { peak = "512MiB", leaked = "64KiB" } },
}
