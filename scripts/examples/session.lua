-- Where a program's memory goes: yprof-host --config session.lua [-- PROGRAM ARG...]
-- The program here is CMake, which every machine that has built yprof has.
local yp = require "yprof"

return yp.session {
  run = { "sh", "-c", "cmake --help-full > /dev/null" },
  sources = { yp.source "malloc" {} },
  sinks = { yp.sink "lmdb" { path = "example.yprof", overwrite = true }, yp.sink "text" {} },
  reports = { yp.report "summary" {}, yp.report "./threads.lua" { top = 3 } },
}
