-- The HTML page of traces with very many stacks.
local bench = require "harness"

local suites = {}

local STACKS, MOST_SECONDS, MOST_MEMORY, LARGEST_PAGE = 5000000, 5, 500e6, 5e6

local RECORD = "yprof record -q --force -o stacks.yprof --"

local function measure(title, record)
  bench.once(record)
  local stacks = bench.output "yprof query stacks.yprof 'trace.allocs:group(\"stack\"):count()'"
  local write = "yprof report stacks.yprof --format html -o page.html"
  local page = bench.interleave({ page = write }, math.min(bench.runs, 3)).page
  page.size = bench.size "page.html"
  bench.row(
    "%s | %s | %.2f s | %.2f s | %.0f MB | %.2f MB",
    title,
    stacks:match "%S+",
    page.wall,
    page.cpu,
    page.memory / 1e6,
    page.size / 1e6
  )
  return page
end

local function time_in_browser()
  local script = '"$WORKLOAD_FOLDER/../bench/page_times.js"'
  local open, click, drag = bench.output("node %s python.html", script):match "(%S+) (%S+) (%S+)"
  return { open = tonumber(open), click = tonumber(click), drag = tonumber(drag) }
end

local function check_interactive()
  if not os.execute "command -v chromium >/dev/null" then
    return bench.skip "the page in a browser, since chromium is not installed"
  end
  local times = bench.interleave({ page = time_in_browser }, math.min(bench.runs, 3)).page
  bench.target(
    math.max(times.open, times.click, times.drag) < 1,
    "in Chromium, it opens in %.2f s, and answers a click in %.2f s and a drag in %.2f s",
    times.open,
    times.click,
    times.drag
  )
end

function suites.page()
  bench.header("The page", "program", "stacks", "time", "CPU time", "memory", "size")
  local python = measure("python.sh", 'sh "$WORKLOAD_FOLDER/python.sh" ' .. RECORD)
  assert(os.rename("page.html", "python.html"))
  local many = measure("many_stacks", ("%s many_stacks %d"):format(RECORD, STACKS))
  bench.target(python.size < LARGEST_PAGE, "the page of python.sh takes %.2f MB", python.size / 1e6)
  check_interactive()
  bench.target(
    many.wall < MOST_SECONDS and many.memory < MOST_MEMORY,
    "the page of 5 million stacks takes %.2f s and %.0f MB",
    many.wall,
    many.memory / 1e6
  )
end

return suites
