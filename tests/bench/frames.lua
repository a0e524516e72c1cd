-- What the Vulkan layer and the client API cost the program.
local bench = require "harness"

local suites = {}

local CUBE = "TIMED vkcube --c 1500"

function suites.vulkan()
  local time = bench.interleave({
    bare = CUBE,
    layer = "yprof record -q --force -o cube.yprof --source vulkan -- " .. CUBE,
    overlay = "VK_INSTANCE_LAYERS=VK_LAYER_MESA_overlay VK_LAYER_MESA_OVERLAY_CONFIG="
      .. "output_file=o.csv,no_display=1,gpu_timing=1,fps_sampling_period=0 "
      .. CUBE,
  }, bench.runs * 2 + 1)
  local function added(name)
    return (time[name].wall / time.bare.wall - 1) * 100
  end
  bench.target(
    added "layer" <= 5,
    "the layer adds %.1f%% to vkcube's %.2f s (at most 5%%)",
    added "layer",
    time.bare.wall
  )
  bench.target(
    added "layer" < added "overlay" / 2,
    "Mesa's overlay adds %.1f%% (more than twice that)",
    added "overlay"
  )
end

function suites.client()
  local alone = bench.output "client_calls"
  local recorded = bench.output "yprof record -q --force -o calls.yprof -- client_calls"
  bench.header("Client calls", "call", "recording under a host", "switched off")
  local worst_on, worst_off = 0, 0
  for call, on in recorded:gmatch "(%S+) +(%S+) +%S+\n" do
    local off = ("\n" .. alone):match("\n" .. call .. " +%S+ +(%S+)")
    worst_on, worst_off = math.max(worst_on, tonumber(on)), math.max(worst_off, tonumber(off))
    bench.row("%s | %s ns | %s ns", call, on, off)
  end
  bench.target(worst_on < 50, "a call takes at most %.1f ns recording (under 50)", worst_on)
  bench.target(worst_off < 5, "a call takes at most %.1f ns switched off (under 5)", worst_off)
end

return suites
