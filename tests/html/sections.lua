-- Every kind of section, as a user's own report would make them.
local yp = require "yprof"

local function rows(count, make)
  local all = {}
  for index = 1, count do
    all[index] = make(index)
  end
  return all
end

local function series(out, key, points, how)
  local columns = { { "time", "time" }, { "value", how.unit or "bytes" }, { "name", "text" } }
  how.unit = nil
  out:series(key, yp.table(columns, points), how)
end

local function large(out)
  local numbers = rows(50000, function(index)
    return { index = index, words = "row " .. index }
  end)
  out:table("many", yp.table({ { "index", "id" }, { "words", "text" } }, numbers))
  local wide = rows(3000, function(index)
    return { words = index .. ("é"):rep(5000) }
  end)
  out:table("wide", yp.table({ { "words", "text" } }, wide))
  local spiky = rows(200000, function(index)
    return { time = index * 1000, value = index == 123457 and 9 << 20 or index % 1000 }
  end)
  series(out, "spiky", spiky, {})
  local crowd = rows(60000, function(index)
    local part, moment = index % 100, (index - 1) // 100
    return { time = moment * 1000, name = "part " .. part, value = moment == 333 and 1024 or part }
  end)
  series(out, "crowd", crowd, { style = "stack" })
end

return yp.analysis {
  summary = "Every kind of section",
  options = { large = false },
  run = function(trace, opt, out)
    if opt.large then
      return large(out)
    end
    out:text "The answer."
    out:text "A remark."
    out:check(true, "within budget")
    out:value("hit_rate", 0.125, { unit = "ratio" })
    out:value("largest", math.maxinteger, { unit = "count" })
    out:value("wait_ns", 16600000, { unit = "duration" })
    out:value("delta_bytes", 383488, { unit = "bytes" })
    out:value("nothing", nil, { unit = "bytes" })
    out:value("aside", true, { detail = true })
    local fruit = { "pear", "Apple", "fig" }
    local stock = rows(12, function(index)
      return { fruit = fruit[index] or "plum " .. index, bytes = index ~= 2 and index * 500 or nil }
    end)
    out:table("stock", yp.table({ { "fruit", "text" }, { "bytes", "bytes" } }, stock))
    out:table("stacks", trace.allocs:group "stack")
    out:table("empty", trace.allocs:where { bytes = -1 })
    out:histogram("sizes", trace.allocs:histogram "bytes")
    out:flame("calls", trace.allocs, { title = "Calls" })
    out:flame("no_calls", trace.allocs:where { bytes = -1 })
    series(out, "one_point", { { time = 5, value = 3 } }, { unit = "count" })
    series(out, "no_points", {}, {})
    series(out, "events", { { time = 5, name = "start" } }, { style = "marks" })
  end,
}
