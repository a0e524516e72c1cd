-- What the frame reports, the page and the trace export cost on millions of frames.
local bench = require "harness"

local suites = {}

local SIZES, MAX_MEMORY = { 1000000, 10000000 }, 300e6

local IMPORT = 'yprof import -q --force -o frames.yprof --source "$(dirname "$(which measure)")"/'
  .. "frame_source.so --set frame_source.count=SIZE "
local RECORD = "yprof record -q --force -o frames.yprof -- many_frames SIZE"

local PAGE, EXPORT = "report STORE --format html", "export trace STORE"

-- The page includes `summary` and `slowest-frames`.
local KINDS = {
  {
    name = "client, with two passes, a span and a block each",
    make = RECORD,
    commands = {
      "report STORE",
      "report frames STORE",
      "diff STORE STORE",
      "report budget STORE --set p99=1s --set pass=1s",
      PAGE,
      EXPORT,
    },
  },
  { name = "layer, with two passes each", make = IMPORT .. "layer", commands = { PAGE, EXPORT } },
  { name = "client over layer", make = IMPORT .. "both", commands = { "report frames STORE" } },
  { name = "a time and a duration", make = IMPORT .. "bare", commands = { PAGE } },
}

local function run(command)
  return bench.once(("yprof %s >/dev/null"):format((command:gsub("STORE", "frames.yprof"))))
end

local function span_names()
  local memory = {}
  for index, variant in ipairs { "", " named" } do
    bench.once(RECORD:gsub("SIZE", SIZES[1]) .. variant)
    memory[index] = run(PAGE).memory
  end
  local growth = memory[2] / memory[1]
  bench.target(growth <= 1.25,
    "with a million span names the page takes %.2f times the memory (at most 1.25)", growth)
end

function suites.frames()
  bench.header("Millions of frames", "frames", "`yprof` ...", "1 M", "memory", "10 M", "memory")
  local memory, rate = 0, math.huge
  for _, kind in ipairs(KINDS) do
    local cells = {}
    for _, size in ipairs(SIZES) do
      bench.once((kind.make:gsub("SIZE", size)))
      for _, command in ipairs(kind.commands) do
        local cost = run(command)
        cells[command] = ("%s | %.2f s | %.0f MB"):format(cells[command] or "", cost.wall,
          cost.memory / 1e6)
        memory = math.max(memory, cost.memory)
        rate = command == EXPORT and math.min(rate, size / cost.wall) or rate
      end
    end
    for _, command in ipairs(kind.commands) do
      bench.row("%s | `%s`%s", kind.name, command, cells[command])
    end
  end
  bench.target(memory < MAX_MEMORY, "the largest takes %.0f MB (under 300)", memory / 1e6)
  bench.target(rate >= 1e6, "the trace export writes %.2f million frames a second (at least 1)",
    rate / 1e6)
  span_names()
end

return suites
