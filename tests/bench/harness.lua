-- Runs and times shell commands for the benchmarks, and prints their results as Markdown.
local harness = { runs = tonumber(os.getenv "RUNS" or "5"), missed = {} }

local function read_all(command)
  local pipe = assert(io.popen(command))
  local text = pipe:read "a"
  assert(pipe:close(), "failed: " .. command)
  return text
end

function harness.output(format, ...)
  return read_all(format:format(...))
end

function harness.size(path)
  return tonumber(read_all("stat -c %s " .. path))
end

-- The figures that the `measure` program left in a file.
function harness.measured(path)
  local file = assert(io.open(path))
  local status, wall, cpu, memory = file:read("n", "n", "n", "n")
  file:close()
  return { status = status, wall = wall, cpu = cpu, memory = memory }
end

-- A command is text in which TIMED stands where the clock starts.
function harness.once(command)
  local timed = command:find "TIMED" and command or "TIMED " .. command
  local ok = os.execute(("{ %s; } >log 2>&1"):format((timed:gsub("TIMED", "measure timed"))))
  local result = ok and harness.measured "timed"
  assert(result and result.status == 0, ("failed: %s\n%s"):format(command, read_all "tail log"))
  return result
end

-- Runs the named commands in turn, round after round, and gives the median of each figure.
function harness.interleave(commands, runs)
  local names, samples, medians = {}, {}, {}
  for name in pairs(commands) do
    names[#names + 1], samples[name] = name, {}
  end
  table.sort(names)
  for _ = 1, runs or harness.runs do
    for _, name in ipairs(names) do
      local command = commands[name]
      table.insert(samples[name], type(command) == "string" and harness.once(command) or command())
    end
  end
  for name, results in pairs(samples) do
    medians[name] = {}
    for figure in pairs(results[1]) do
      table.sort(results, function(a, b) return a[figure] < b[figure] end)
      medians[name][figure] = results[(#results + 1) // 2][figure]
    end
  end
  return medians
end

-- Noise only ever adds, and the effect is smaller than the noise, so the fastest round counts.
-- `figure` is "wall" unless it is given.
function harness.fastest(commands, rounds, figure)
  local best = {}
  for _ = 1, rounds do
    for name, result in pairs(harness.interleave(commands, 1)) do
      best[name] = math.min(best[name] or math.huge, result[figure or "wall"])
    end
  end
  return best
end

function harness.geometric_mean(values)
  local logs = 0
  for _, value in ipairs(values) do
    logs = logs + math.log(value)
  end
  return math.exp(logs / #values)
end

function harness.header(title, ...)
  print(("\n### %s\n\n| %s |"):format(title, table.concat({ ... }, " | ")))
  print(("|---"):rep(select("#", ...)) .. "|")
end

function harness.row(format, ...)
  print(("| %s |"):format(format:format(...)))
  io.stdout:flush()
end

function harness.target(met, format, ...)
  local text = format:format(...)
  print(("\n%s: %s"):format(met and "Met" or "MISSED", text))
  if not met then
    table.insert(harness.missed, text)
  end
end

function harness.skip(why)
  print("\nSkipped: " .. why)
end

return harness
