-- The heap that a memory report looks at, and the tables that such reports share. Nothing here
-- needs more than a trace's stored totals.
local yp = require "yprof"
local stretch = require "yprof.helpers.stretch"
local words = require "yprof.helpers.words"

local heap = {}

local PAGE_ROWS, PAGE_STACKS = 500, 50

-- The sum of these over several rows means nothing.
local NOT_ADDITIVE = { peak = true, median = true }

---@class yprof.helpers.View
---@field trace yprof.Trace
---@field name string
---@field blocks yprof.Query every block of the chosen heap and processes
---@field stretch yprof.helpers.Stretch?
---@field born yprof.Query those of the blocks that began in the stretch
---@field allocated yprof.Query those of them that count as allocations
---@field amount "bytes"|"count" what ranks sites: bytes, where they were measured
---@field sizes boolean
---@field addresses boolean
---@field collected boolean
---@field scanned boolean whether a snapshot measured the reach of its blocks
---@field sample integer? the mean bytes between samples
---@field about string "about " before a figure that is an estimate, else ""
---@field process string? the processes that were asked for
---@field processes table[] their rows of `processes`
---@field running boolean whether any of them outlived the recording
local View = {}
View.__index = View

---@class yprof.helpers.Sites
---@field count integer
---@field bytes integer?
---@field [integer] table a row a site: `count`, `bytes`, and where most of them came from
---@field modules string[]

---A report's own options, with those of every memory report.
---@param own table
---@param top integer
---@return table
function heap.options(own, top)
  own.top = { default = top, help = "rows in each table" }
  own.heap = { type = "text", help = "a heap other than the default" }
  own.from = own.from or stretch.FROM
  own.to = own.to or stretch.TO
  own.process = { type = "text", help = "only this pid, or commands that contain this text" }
  own.wrappers =
    { type = "list", help = "more functions that only wrap an allocator; * is any text" }
  return own
end

---Raises `top` and `stacks` for a page, which has room for far more rows than a terminal.
---@param opt table
---@param out yprof.Output
function heap.fit_rows(opt, out)
  if out.interactive and opt.top >= 0 then
    opt.top = math.max(opt.top, PAGE_ROWS)
    if (rawget(opt, "stacks") or 0) > 0 then
      opt.stacks = math.max(opt.stacks, PAGE_STACKS)
    end
  end
end

---The same options, for a view of the whole run.
---@param opt table
---@return table
function heap.whole_run(opt)
  return setmetatable({ from = false, to = false }, { __index = opt })
end

---The heaps that are the process's own memory, the default first. The default counts in any case.
---@param trace yprof.Trace
---@return string[]
function heap.own_heaps(trace)
  local names = {}
  for index, info in ipairs(trace:heaps()) do
    names[#names + 1] = (index == 1 or info.name ~= "vulkan") and info.name or nil
  end
  return names
end

---Those beside the default, unless the option `heap` names one.
---@param trace yprof.Trace
---@param opt table
---@return string[]
function heap.others(trace, opt)
  return { table.unpack((opt.heap or "") == "" and heap.own_heaps(trace) or {}, 2) }
end

---The same options, for a view of that heap.
---@param opt table
---@param name string?
---@return table
function heap.named(opt, name)
  return setmetatable({ heap = name }, { __index = opt })
end

---@param text string?
---@return string?
local function given(text)
  return text ~= "" and text or nil
end

---The rows of `processes` that an option names.
---@param trace yprof.Trace
---@param process string?
---@return table[]
function heap.processes(trace, process)
  return trace:table("processes", { process = process }):rows()
end

---@param trace yprof.Trace
---@param opt table the values of heap.options
---@return yprof.helpers.View
function heap.view(trace, opt)
  if opt.top < 0 then
    error("top cannot be negative", 0)
  end
  if opt.wrappers then
    trace:wrappers(opt.wrappers)
  end
  local self = setmetatable({ trace = trace, process = given(opt.process) }, View)
  self.blocks = trace:blocks { heap = opt.heap, process = opt.process }
  self.stretch = stretch.of(trace, opt)
  self.born = stretch.rows(self.stretch, self.blocks)
  self.allocated = self.born:where { carried = false }
  for index, info in ipairs(trace:heaps()) do
    if index == 1 or info.name == opt.heap then
      self.name, self.collected, self.scanned = info.name, info.collected, info.scanned
      self.sizes, self.addresses = info.sizes, info.addresses
      self.sample = info.sample ~= 0 and info.sample or nil
    end
  end
  self.amount = self.sizes and "bytes" or "count"
  self.about = self.sample and "about " or ""
  self.processes = heap.processes(trace, opt.process)
  self.running = false
  for _, process in ipairs(self.processes) do
    self.running = self.running or process.ending == "running"
  end
  return self
end

---The blocks that were live at some moment of the stretch. Their peak is the stretch's.
---@return yprof.Query
function View:present()
  return self.stretch and self.blocks:live_between(self.stretch.from, self.stretch.to)
    or self.blocks
end

---The peak within the stretch, and the blocks that were live at it.
---@return {bytes: integer?, time: integer?, blocks: integer?}, yprof.Query
function View:peak()
  local blocks = self:present()
  local peak = blocks:peak()
  local live = blocks:live_at((self.process or self.stretch) and peak or "peak")
  if self.stretch and peak.time then
    peak =
      { bytes = peak.bytes, blocks = peak.blocks, time = math.max(peak.time, self.stretch.from) }
  end
  return peak, live
end

---The end of the stretch, or the moment before the last process ends and takes its blocks along.
---@return integer
function View:last_moment()
  local last, ended = self.stretch and self.stretch.to or self.trace:info().duration, 0
  for _, process in ipairs(self.processes) do
    ended = math.max(ended, process.time + (process.duration or last))
  end
  return (self.running or ended == 0) and last or math.min(last, ended - 1)
end

---The blocks that were live at the moment that the option `at` names, and its time.
---@param at string "peak", "end" or a time
---@return yprof.Query
---@return integer?
function View:live_at(at)
  if at == "peak" then
    local peak, live = self:peak()
    return live, peak.time
  end
  local first, last = self.trace:info().first_time, self.trace:info().duration
  if self.stretch then
    first, last = self.stretch.from, self.stretch.to
  end
  local time = at == "end" and self:last_moment() or yp.parse("time", at)
  if not time then
    error(('at: "%s" is not peak, end or a time such as 1.5s'):format(at), 0)
  elseif at ~= "end" and (time < first or time > last) then
    local message = "at=%s is outside the %s, which runs from %s to %s"
    local whole = self.stretch and "stretch" or "trace"
    error(message:format(at, whole, words.time(first), words.time(last)), 0)
  end
  return self.blocks:live_at(time), time
end

---The blocks that were live when recording stopped, in processes that ran on.
---@return yprof.Query
function View:still_live()
  return self.born:live_at(self.trace:info().duration)
end

---Where a look at the heap over time begins: later than 0 for the window of an import, after
---attaching, or for a process that started late.
---@return integer
function View:start()
  local info, began = self.trace:info(), self.processes[1] and self.processes[1].time or 0
  local attached = self.trace:has "attachments" and self.trace:table("attachments"):min "time" or 0
  return math.max(began * 10 > info.duration and began or info.first_time, attached)
end

---@param query yprof.Query blocks
---@return {count: integer, bytes: integer?}
function View:total(query)
  local row = query:group():rows()[1] or {}
  return { count = row.count or 0, bytes = self.sizes and (row.bytes or 0) or nil }
end

---Sorts rows by a column, largest first, and returns the first few, with what that omits.
---@param rows table[]
---@param top integer
---@param by string
---@return table[]
function heap.largest(rows, top, by)
  local order = {}
  for index, row in ipairs(rows) do
    order[row] = index
  end
  table.sort(rows, function(a, b)
    local left, right = a[by] or 0, b[by] or 0
    return left > right or left == right and order[a] < order[b]
  end)
  local kept = table.move(rows, 1, math.min(top, #rows), 1, {})
  if top < #rows then
    local omitted = { rows = #rows - top }
    for _, name in ipairs { "bytes", by ~= "bytes" and not NOT_ADDITIVE[by] and by or nil } do
      for index = top + 1, #rows do
        local amount = rows[index][name]
        omitted[name] = amount and (omitted[name] or 0) + amount or omitted[name]
      end
    end
    kept.omitted = omitted
  end
  return kept
end

---Blocks by site, in one pass. A site that allocates on several lines shows its heaviest.
---@param query yprof.Query blocks
---@param by "bytes"|"count"|nil what makes a line the heaviest
---@return yprof.helpers.Sites
function View:sites(query, by)
  by = by or self.amount
  local sites = { count = 0, bytes = self.sizes and 0 or nil, modules = {} }
  local named, modules = {}, {}
  for line in query:group("site", "file", "line", "module"):each() do
    local site = named[line.site or ""]
    if not site then
      site = { site = line.site, count = 0, heaviest = -1 }
      named[line.site or ""], sites[#sites + 1] = site, site
    end
    if line[by] > site.heaviest then
      site.heaviest, site.file, site.line, site.module = line[by], line.file, line.line, line.module
    end
    site.count, sites.count = site.count + line.count, sites.count + line.count
    if self.sizes then
      site.bytes, sites.bytes = (site.bytes or 0) + line.bytes, sites.bytes + line.bytes
    end
    if line.module and not modules[line.module] then
      modules[line.module], sites.modules[#sites.modules + 1] = true, line.module
    end
  end
  return sites
end

heap.SITE_COLUMNS = "site:text file:text line:id module:text"

---@param rows table[]
---@param total {count: integer, bytes: integer?}
---@param by "bytes"|"count"
---@param location_columns string the columns that say where
---@return yprof.Query
local function ranked(rows, total, by, location_columns)
  for _, row in ipairs(rows) do
    row.share = words.ratio(row[by], total[by])
  end
  local amounts = by == "count" and "count:count share:ratio bytes:bytes"
    or "bytes:bytes share:ratio count:count"
  return words.table(amounts .. " " .. location_columns, rows)
end

---The largest sites, with their shares. Leaves `sites` in that order.
---@param sites yprof.helpers.Sites
---@param top integer
---@param by "bytes"|"count"|nil
---@return yprof.Query
function View:site_table(sites, top, by)
  by = by or self.amount
  return ranked(heap.largest(sites, top, by), sites, by, heap.SITE_COLUMNS)
end

---Stacks that read the same are one row.
---@param query yprof.Query blocks
---@param top integer
---@param by "bytes"|"count"
---@return table[]
function heap.largest_stacks(query, top, by)
  local rows = query:group("call_path"):top(top, by):rows()
  for _, row in ipairs(rows) do
    row.stack = row.call_path
  end
  return rows
end

---The largest stacks, with their shares.
---@param query yprof.Query blocks
---@param total {count: integer, bytes: integer?} of those blocks
---@param top integer
---@param by "bytes"|"count"|nil
---@return yprof.Query
function View:stack_table(query, total, top, by)
  by = by or self.amount
  return ranked(heap.largest_stacks(query, top, by), total, by, "stack:stack")
end

---A flame graph, for sinks that a reader can explore.
---@param out yprof.Output
---@param key string
---@param query yprof.Query blocks
---@param title string
---@param by "bytes"|"count"|nil
function View:flame(out, key, query, title, by)
  if out.interactive then
    out:flame(key, query, { title = title, weight = by or self.amount, group = "flames" })
  end
end

---Says what a trace lacks: older blocks after attaching, and why it is incomplete.
---@param trace yprof.Trace
---@param subject string
---@param out yprof.Output
function heap.completeness(trace, subject, out)
  local info = trace:info()
  if trace:has "attachments" then
    local blocks = #trace:heaps() > 0 and ", and blocks from before that are not seen" or ""
    out:text("%s begins when yprof attached to the running process%s.", subject, blocks)
  end
  if info.complete then
    return
  end
  local lost = info.lost_events > 0 and "; " .. words.count(info.lost_events, "event") .. " lost"
  out:text(
    "%s is incomplete%s: %s%s.",
    subject,
    info.finished and "" or " and covers the first " .. words.time(info.duration),
    table.concat(info.reasons, "; "),
    lost or ""
  )
end

---@return string title of what remains
function View:remains()
  return not self.collected and "Not freed" or self.running and "Live at the end" or "Live at exit"
end

---Says what a reader must know before trusting the figures.
---@param out yprof.Output
---@param meaning string? what the stretch means here, with %s for it
function View:caveats(out, meaning)
  if self.stretch then
    out:text(meaning or "Only the blocks allocated %s count.", stretch.describe(self.stretch))
  end
  if self.sample then
    out:text("Figures are estimated, from one sample in %s allocated.", words.bytes(self.sample))
  end
  if not self.sizes then
    out:text "Bytes were not measured in this heap, so sites are ranked by blocks."
  end
  heap.completeness(self.trace, "The trace", out)
end

---In a stripped program the largest site is often a wrapper that has no name to recognise it by.
---@param sites yprof.helpers.Sites largest first
---@param out yprof.Output
function heap.naming_hint(sites, out)
  if sites[1] and words.offset(sites[1].site) then
    out:text(
      "That site has no symbol. To rank its callers instead, add --wrapper %s",
      words.shell_word(sites[1].site)
    )
  end
end

---@alias yprof.helpers.Value {[1]: string, [2]: any, [3]: string?, [4]: string?}

---Values that a sentence has given already. On a page, those with a title are its headlines.
---@param out yprof.Output
---@param values yprof.helpers.Value[] key, value, unit, title
function heap.values(out, values)
  for _, value in ipairs(values) do
    local headline = out.interactive and value[2] ~= nil and value[4] or nil
    out:value(value[1], value[2], { unit = value[3], title = headline, detail = not headline })
  end
end

---The values of a memory report, with how far they can be trusted.
---@param out yprof.Output
---@param values yprof.helpers.Value[]
function View:values(out, values)
  heap.values(out, values)
  heap.values(out, {
    { "heap", self.name },
    { "estimated", self.sample ~= nil },
    { "complete", self.trace:info().complete },
  })
  if self.stretch then
    heap.values(out, {
      { "from_ns", self.stretch.from, "time" },
      { "to_ns", self.stretch.to, "time" },
    })
  end
end

return heap
