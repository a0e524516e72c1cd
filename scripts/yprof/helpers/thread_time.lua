-- What the reports on CPU time and on waits share: their options, and the rows that those choose.
local heap = require "yprof.helpers.heap"
local words = require "yprof.helpers.words"

local thread_time = {}

---A report's own options, with the common ones.
---@param own table
---@return table
function thread_time.options(own)
  own.stacks = { default = 2, help = "stacks to show" }
  own.thread = { type = "text", help = "only this tid, or threads whose name contains this text" }
  own.from = { type = "time", help = "only from this time on" }
  own.to = { type = "time", help = "only up to this time" }
  local options = heap.options(own, 10)
  options.heap, options.wrappers = nil, nil
  return options
end

---Whether the table has these columns, as that of another source with the same name may not.
---@param trace yprof.Trace
---@param name string
---@param wanted string[]
---@return boolean
function thread_time.has(trace, name, wanted)
  local found = {}
  for _, column in ipairs(trace:has(name) and trace:table(name):columns() or {}) do
    found[column.name] = true
  end
  for _, column in ipairs(wanted) do
    if not found[column] then
      return false
    end
  end
  return true
end

---@param threads yprof.Query
---@param text string a tid, or part of a name
---@return table condition
local function thread_condition(threads, text)
  local tid = text:find "^%d+$" and math.tointeger(tonumber(text))
  local condition = tid and { tid = tid } or { thread = { contains = text } }
  if threads:where(condition):count() == 0 then
    local names = {}
    for row in threads:group("thread"):limit(20):each() do
      names[#names + 1] = row.thread
    end
    error(('no thread matches "%s" (there are: %s)'):format(text, table.concat(names, ", ")), 0)
  end
  return condition
end

---@param trace yprof.Trace
---@param name string
---@param opt table with any of `process`, `thread`, `from` and `to`
---@return yprof.Query
function thread_time.rows(trace, name, opt)
  local rows = trace:table(name, { process = opt.process })
  if opt.thread and opt.thread ~= "" then
    local threads = trace:table("threads", { process = opt.process })
    rows = rows:where(thread_condition(threads, opt.thread))
  end
  if opt.from and opt.to and opt.from > opt.to then
    error(("from (%s) is after to (%s)"):format(words.time(opt.from), words.time(opt.to)), 0)
  end
  return (opt.from or opt.to) and rows:where { time = { min = opt.from, max = opt.to } } or rows
end

---Ends a sentence that says that nothing was found.
---@param opt table
---@return string
function thread_time.scope(opt)
  for _, name in ipairs { "process", "thread", "kind", "from", "to" } do
    local value = rawget(opt, name) -- not every report has them all
    if value and (math.type(value) or #value > 0) then
      return ", within the options that were set"
    end
  end
  return ""
end

---The groups with the most `duration`, each with its share of `total`.
---@param groups yprof.Query
---@param top integer
---@param total integer
---@return table[]
function thread_time.longest(groups, top, total)
  local rows = groups:top(top, "duration"):rows()
  for _, row in ipairs(rows) do
    row.share = words.ratio(row.duration, total)
  end
  return rows
end

---Says what the figures lack.
---@param trace yprof.Trace
---@param out yprof.Output
function thread_time.caveats(trace, out)
  local info = trace:info()
  if not info.complete then
    out:text("The trace is incomplete: %s.", table.concat(info.reasons, "; "))
  end
end

---The tables of threads and of stacks.
---@param rows yprof.Query
---@param total integer
---@param opt table
---@param thread_columns string those between a thread's share and its name
---@param out yprof.Output
function thread_time.breakdown(rows, total, opt, thread_columns, out)
  local threads = rows:group("thread", "process")
  local several = rows:group("process"):count() > 1
  local columns = "duration:duration share:ratio " .. thread_columns .. " thread:text"
  out:table(
    "threads",
    words.table(
      columns .. (several and " process:text" or ""),
      thread_time.longest(threads, out.interactive and opt.top or math.min(opt.top, 5), total)
    ),
    { title = "Threads", detail = threads:count() < 2 }
  )
  local paths = thread_time.longest(rows:group "call_path", opt.stacks, total)
  for _, row in ipairs(paths) do
    row.stack = row.call_path
  end
  out:table(
    "stacks",
    words.table("duration:duration share:ratio count:count stack:stack", paths),
    { title = "Heaviest stacks", detail = total == 0 or opt.stacks == 0 }
  )
end

return thread_time
