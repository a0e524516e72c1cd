-- Watches a service for slow leaks: yprof-host --config service.lua -- PROGRAM ARG...
-- growth.txt is renewed every ten minutes, and when yprof-host gets SIGUSR1.
local yp = require "yprof"

return yp.session {
  sources = { yp.source "malloc" { sample = "512KiB" } },
  sinks = { yp.sink "lmdb" { max_size = "2GiB" }, yp.sink "text" { path = "growth.txt" } },
  reports = { yp.report "growth" {} },
  every = "10min",
  signal = "USR1",
}
