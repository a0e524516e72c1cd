-- Explains a row of the table `resident_causes`: its largest cause, and the remedy for that.
local yp = require "yprof"
local resident = require "yprof.helpers.resident"
local words = require "yprof.helpers.words"

local causes = {}

local COLUMNS =
  { "live", "pinned", "kept", "unsplit", "mappings", "stacks", "globals", "files", "own" }

local NAMES = {
  live = "live blocks",
  pinned = "pinned free space",
  kept = "kept by the allocator",
  mappings = "mappings",
  stacks = "stacks",
  globals = "globals",
  files = "files",
  own = "yprof",
}

-- What the heap's free space is mixed with, by why some blocks are not known.
local UNSPLIT = {
  sampled = "free space in the heap",
  attached = "older memory or free space",
  inherited = "inherited memory or free space",
  unrecorded = "unrecorded memory or free space",
}

-- What makes each allocator give its free pages back.
local RELEASE = {
  glibc = "malloc_trim(0) gives them back",
  jemalloc = "jemalloc gives them back only while it is being called, unless "
    .. "MALLOC_CONF=background_thread:true is set; dirty_decay_ms:0 there does it at once",
  tcmalloc = "MallocExtension_ReleaseFreeMemory() gives back what it can",
  mimalloc = "mi_collect(true) gives back what it can",
}

---@param row table
---@param column string
---@return string
function causes.name(row, column)
  return NAMES[column] or UNSPLIT[row.unknown]
end

---@param row table
---@return table[] rows of `cause` and `bytes`, which add up to the whole
function causes.rows(row)
  local rows = {}
  for _, column in ipairs(COLUMNS) do
    rows[#rows + 1] = row[column] and { cause = causes.name(row, column), bytes = row[column] }
  end
  return rows
end

---@param rows table[] of `cause` and `bytes`
---@param whole integer?
---@return yprof.Query largest first, with their shares
function causes.ranking(rows, whole)
  for _, row in ipairs(rows) do
    row.share = words.ratio(row.bytes, whole)
  end
  return words.table("bytes:bytes share:ratio cause:text", rows):top(#rows, "bytes")
end

---@param row table
---@param except string? a cause to pass over
---@return string column of the program's largest cause
function causes.largest(row, except)
  local largest
  for _, column in ipairs(COLUMNS) do
    if column ~= "own" and column ~= except and (row[column] or 0) > (row[largest] or -1) then
      largest = column
    end
  end
  return largest
end

---The blocks or mappings of a snapshot, by stack.
---@param trace yprof.Trace
---@param row table
---@param heap string
---@return yprof.Query
function causes.stacks(trace, row, heap)
  return trace:table("resident_sites"):where { snapshot = row.snapshot, heap = heap }
end

---Sums such rows by these keys.
---@param stacks yprof.Query
---@param ... string
---@return yprof.Query
function causes.group(stacks, ...)
  local arguments = { ... } ---@type any[]
  arguments[#arguments + 1] = {
    pinned_sum = { "sum", "pinned" },
    resident_sum = { "sum", "resident" },
    bytes_sum = { "sum", "bytes" },
    blocks_sum = { "sum", "blocks" },
  }
  return stacks:group(table.unpack(arguments))
end

---@param trace yprof.Trace
---@param row table
---@param heap string
---@param column "pinned"|"resident"
---@return table? site with the most of that, if any has some
local function first_site(trace, row, heap, column)
  local sites = causes.group(causes.stacks(trace, row, heap), "site")
  local site = sites:top(1, column .. "_sum"):at(1)
  return site and (site[column .. "_sum"] or 0) > 0 and site or nil
end

---@param site table?
---@param whole integer
---@return string
local function mostly_from(site, whole)
  if not site then
    return ""
  end
  local share = words.share(math.min(site.resident_sum, whole), whole)
  return (", %s of it from %s"):format(share, words.name(site.site))
end

---@param trace yprof.Trace
---@param row table
---@return string
local function describe_pinned(trace, row)
  local site = assert(first_site(trace, row, "malloc", "pinned"))
  if row.padding * 2 > row.pinned then
    return ("is the headers and rounding of small blocks, most of all the %s from %s"):format(
      words.count(site.blocks_sum, "block"),
      words.name(site.site)
    )
  end
  return ("is free space on pages that live blocks pin: %s pins %s with %s"):format(
    words.name(site.site),
    words.bytes(site.pinned_sum),
    words.blocks { count = site.blocks_sum, bytes = site.bytes_sum }
  )
end

---"300 MiB is free pages that glibc keeps".
---@param trace yprof.Trace
---@param row table
---@param column string a cause
---@return string
function causes.describe(trace, row, column)
  local bytes, what = row[column], "is " .. causes.name(row, column)
  if column == "live" then
    what = what .. mostly_from(first_site(trace, row, "malloc", "resident"), bytes)
  elseif column == "mappings" then
    what = what .. mostly_from(first_site(trace, row, "mmap", "resident"), bytes)
  elseif column == "pinned" then
    what = describe_pinned(trace, row)
  elseif column == "kept" then
    local arenas = row.arenas > 1 and (" in %d arenas"):format(row.arenas) or ""
    what = ("is free pages that %s keeps%s"):format(row.allocator or "the allocator", arenas)
  elseif column == "files" then
    what = "is code and other mapped files"
  end
  local estimated = row.unknown == "sampled" and (column == "live" or column == "unsplit")
  return ("%s%s %s"):format(estimated and "about " or "", words.bytes(bytes), what)
end

---Fewer arenas help only if the threads had their memory at different times.
---@param row table
---@param heap_peak fun(): integer
---@return boolean
local function arenas_took_turns(row, heap_peak)
  return row.other_arenas * 2 >= row.kept
    and (row.live + row.pinned + row.kept - heap_peak()) * 2 >= row.kept
end

---@param row table
---@param heap_peak fun(): integer
---@return string?
local function remedy_for_kept(row, heap_peak)
  local release = row.releasable * 2 >= row.kept and RELEASE[row.allocator] or nil
  if row.allocator ~= "glibc" then
    return release
      or RELEASE[row.allocator]
        and ("they lie too close to live blocks for %s to give them back"):format(row.allocator)
  end
  release = release
    or "MALLOC_TRIM_THRESHOLD_=131072 makes glibc give back the free ends of the threads' arenas"
  if arenas_took_turns(row, heap_peak) then
    return "MALLOC_ARENA_MAX=1 lets the threads reuse each other's free pages, or " .. release
  end
  return release
end

---@param row table
---@return string
local function remedy_for_pinned(row)
  if row.padding * 2 > row.pinned then
    return "fewer and larger blocks, or a pool, would save that"
  elseif (row.process or ""):find "^%S*redis%-server" then
    -- Redis refuses to defragment unless its own jemalloc is linked in.
    return row.allocator
        and "this Redis lacks the bundled jemalloc that active defragmentation needs; restarting "
          .. "it from a dump packs the keys again"
      or "Redis packs its keys with CONFIG SET activedefrag yes, once the waste passes "
        .. "active-defrag-ignore-bytes"
  end
  return "no allocator can give such pages back: keep long-lived blocks apart from short-lived "
    .. "ones, as a pool does, or copy them afresh"
end

---The usual remedy for a cause, if it has one and is large enough to want one.
---@param row table
---@param column string
---@param heap_peak fun(): integer the most that the process ever had live
---@return string? sentence
function causes.remedy(row, column, heap_peak)
  local text = row[column] >= resident.NOTABLE // 4
    and (
      column == "kept" and remedy_for_kept(row, heap_peak)
      or column == "pinned" and remedy_for_pinned(row)
    )
  if not text then
    return nil
  end
  local is_name = text:find "^%l+_" or text:find "^jemalloc"
  return (is_name and text or text:gsub("^%l", string.upper)) .. "."
end

---The snapshot that best explains each image, with its `reason`, the largest first: the last one,
---but that of the exit replaces one that was asked for only if the process has grown by half.
---@param trace yprof.Trace
---@param opt {process: string?, from: integer?, to: integer?, snapshot: integer?}
---@return table[] rows of `snapshot`, `time`, `pid`, `image`, `bytes`, `own` and `reason`
function causes.snapshots(trace, opt)
  if not trace:has "resident_causes" then
    return {}
  end
  local reasons, position_of, found = {}, {}, {}
  for snapshot in trace:table("snapshots"):select("index", "reason"):each() do
    reasons[snapshot.index] = snapshot.reason
  end
  local rows = trace:table("resident_causes", { process = opt.process })
  rows = rows:where { time = { min = opt.from or 0, max = opt.to }, snapshot = opt.snapshot }
  for row in rows:select("snapshot", "time", "pid", "image", "bytes", "own"):each() do
    row.reason = reasons[row.snapshot]
    local position = position_of[row.image]
    local last = found[position]
    if not last or row.reason ~= "exit" or row.bytes - row.own > (last.bytes - last.own) * 1.5 then
      position_of[row.image] = position or #found + 1
      found[position_of[row.image]] = row
    end
  end
  table.sort(found, function(a, b)
    local left, right = a.bytes - a.own, b.bytes - b.own
    return left > right or left == right and a.snapshot < b.snapshot
  end)
  return found
end

---The whole row of one of those.
---@param trace yprof.Trace
---@param snapshot table
---@return table
function causes.of(trace, snapshot)
  local row = assert(trace:table("resident_causes"):where({ snapshot = snapshot.snapshot }):at(1))
  row.reason = snapshot.reason
  return row
end

---"at exit", "at 1.20 s".
---@param row table
---@return string
function causes.when(row)
  return row.reason == "exit" and "at exit" or "at " .. yp.format(row.time, "duration")
end

return causes
