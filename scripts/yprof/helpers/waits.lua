-- Where the threads in the table `waits` were held up, and where they were idle.
local explore = require "yprof.helpers.explore"
local reach = require "yprof.helpers.reach"
local thread_time = require "yprof.helpers.thread_time"
local words = require "yprof.helpers.words"

local waits = {}

-- In the other kinds a thread waits for work or for time to pass, which is often as it should be.
local BLOCKING = { "lock", "io", "gpu", "compile" }
-- Rust's locks, and parking_lot's, wait on a futex in functions whose names contain these.
local FUTEX_LOCKS = { "_contended", "::lock_slow" }

---@param trace yprof.Trace
---@return boolean
function waits.recorded(trace)
  return thread_time.has(trace, "waits", { "call", "kind", "duration", "stack", "tid" })
end

---A row for each site and call, with the line at which it waited longest.
---@param rows yprof.Query
---@param top integer
---@param total integer
---@return table[]
function waits.sites(rows, top, total)
  local groups = rows:group("site", "call", { longest = { "max", "duration" } })
  local sites, by_key = thread_time.longest(groups, top, total), {}
  local function key_of(row)
    return (row.site or "") .. "\0" .. (row.call or "")
  end
  for _, site in ipairs(sites) do
    by_key[key_of(site)] = site
  end
  for part in rows:group("site", "call", "file", "line", "module"):each() do
    local site = by_key[key_of(part)]
    if site and part.duration >= (site.part or 0) then
      site.part, site.file, site.line, site.module =
        part.duration, part.file, part.line, part.module
    end
  end
  return sites
end

---@param rows yprof.Query
---@param top integer
---@param key string
---@param title string
---@param out yprof.Output
function waits.show_sites(rows, top, key, title, out)
  local total = rows:sum "duration" or 0
  local columns = "duration:duration share:ratio count:count longest:duration call:text "
    .. "site:text file:text line:id module:text"
  local sites = waits.sites(rows, top, total)
  out:table(key, words.table(columns, sites), { title = title, detail = total == 0 })
  explore.callers_of_rows(out, key, rows:group("stack", "call"), "duration", {
    rows = sites,
    keys = "site call",
    condition = function(row)
      return { site = row.site, call = row.call }
    end,
  })
end

---"80.0% of it in load (read, on thread main)". A thread is named only if it has most of that.
---@param rows yprof.Query
---@param total integer
---@return string
local function where_most(rows, total)
  local site = waits.sites(rows, 1, total)[1]
  local threads = rows:where({ site = site.site, call = site.call }):group("thread", "tid")
  local most = assert(threads:top(1, "duration"):at(1))
  local on = most.thread:find "^thread %d+$" and "on " .. most.thread or "on thread " .. most.thread
  if 2 * most.duration <= site.duration then
    on = "on " .. words.count(threads:count(), "thread")
  elseif most.duration < site.duration then
    on = "mostly " .. on
  end
  local share = words.share(site.duration, total)
  return ("%s of it in %s (%s, %s)"):format(share, words.name(site.site), site.call, on)
end

---@param rows yprof.Query
---@return table condition that the futex waits in locks meet
local function in_locks(rows)
  local stacks = {}
  for _, name in ipairs(FUTEX_LOCKS) do
    for row in rows:where({ kind = "futex" }):through(name):group("stack"):each() do
      stacks[#stacks + 1] = row.stack
    end
  end
  return { kind = "futex", stack = { any = stacks } }
end

---Those of these kinds. A futex wait in a lock is of both.
---@param rows yprof.Query
---@param kinds string[]
---@return yprof.Query
function waits.of_kinds(rows, kinds)
  local wanted = " " .. table.concat(kinds, " ") .. " "
  if not wanted:find " lock " or wanted:find " futex " then
    return rows:where { kind = { any = kinds } }
  end
  local others = rows:where({ kind = "futex" }):except(in_locks(rows)):group("stack"):rows()
  local with_futexes = rows:where { kind = { any = { "futex", table.unpack(kinds) } } }
  return with_futexes:except { kind = "futex", stack = reach.any(others, "stack") }
end

---The time that threads were held up, if any, and then the time that they were idle.
---@param rows yprof.Query
---@param opt table those that chose the rows
---@return string[] sentences without their full stops
function waits.describe(rows, opt)
  local blocked = waits.of_kinds(rows, BLOCKING)
  local idle = rows:except({ kind = { any = BLOCKING } }):except(in_locks(rows))
  local blocked_time, idle_time = blocked:sum "duration" or 0, idle:sum "duration" or 0
  local sentences = {}
  if blocked_time > 0 then
    local drivers = blocked:where({ kind = { any = { "gpu", "compile" } } }):count() > 0
    sentences[1] = ("Threads were blocked on %s for %s, %s"):format(
      drivers and "locks, I/O and the graphics driver" or "locks and I/O",
      words.time(blocked_time),
      where_most(blocked, blocked_time)
    )
  end
  if idle_time > 0 then
    sentences[#sentences + 1] = ("%s slept, polled or waited for others for %s, %s"):format(
      blocked_time > 0 and "They also" or "Threads",
      words.time(idle_time),
      where_most(idle, idle_time)
    )
  end
  local none = "No call of the C library blocked for longer than the threshold"
  sentences[1] = sentences[1] or (none .. thread_time.scope(opt))
  return sentences
end

return waits
