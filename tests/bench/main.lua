-- Runs the named suites, or all. tools/bench sets up the folder and the environment.
local bench = require "harness"

local ORDER = {
  "record",
  "held_out",
  "agreement",
  "startup",
  "hooks",
  "attach",
  "threads",
  "stages",
  "memory",
  "workers",
  "snapshots",
  "sampling",
  "reports",
  "import",
  "vulkan",
  "client",
  "frames",
  "scale",
  "store",
  "wide",
  "page",
  "cpu",
  "profiles",
  "waits",
  "opengl",
  "naming",
  "symbolize",
  "idle",
  "lost",
  "dropped",
  "scan",
  "memcheck",
}

local MODULES = {
  "recording",
  "processes",
  "reading",
  "store",
  "frames",
  "many_frames",
  "wide",
  "page",
  "host_cost",
  "snapshots",
  "cpu",
  "waits",
  "leaks",
}

local suites = {}
for _, module in ipairs(MODULES) do
  for name, suite in pairs(require(module)) do
    suites[name] = suite
  end
end

for _, name in ipairs(arg) do
  if not suites[name] then
    io.stderr:write(("no suite %q; there are: %s\n"):format(name, table.concat(ORDER, ", ")))
    os.exit(2)
  end
end
for _, name in ipairs(#arg > 0 and arg or ORDER) do
  suites[name]()
end
print(("\n%d targets missed"):format(#bench.missed))
os.exit(#bench.missed == 0)
