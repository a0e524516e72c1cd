-- The blocks that system libraries keep for the life of a process, which no program can free.
local reach = require "yprof.helpers.reach"
local words = require "yprof.helpers.words"

local system = {}

local LOADER = "^ld[-.%d]"
local LIBRARIES = {
  "^libc[-.]",
  "^libstdc%+%+%.",
  "^libc%+%+",
  "^libgcc_s%.",
  "^libpthread[-.]",
  "^libdl[-.]",
  "^libnss_",
  "^libresolv[-.]",
}

-- Functions of those libraries that fill caches and tables which no caller can free. Whatever is
-- not listed stays a leak, as the result of strdup, fopen or getaddrinfo must.
local CACHING_FUNCTIONS = {
  "_IO_w?file_doallocate",
  "_IO_w?doallocbuf",
  "setlocale",
  "_nl_load_locale",
  "textdomain",
  "gettext",
  "gconv_find",
  "gconv_load",
  "wcsmbs_load",
  "^_*mb[nrs]*towc",
  "^_*wc[nrs]*tomb",
  "^_*btowc",
  "^_*wctob",
  "tzset",
  "tz_convert",
  "localtime",
  "gmtime",
  "ctime",
  "mktime",
  "timelocal",
  "strftime",
  "getpw",
  "getgr",
  "gethostby",
  "getservby",
  "getprotoby",
  "nss_",
  "res_n?init",
  "resolv_conf",
  "setenv",
  "putenv",
  "add_to_environ",
  "atexit",
  "on_exit",
  "atfork",
  "pthread_setspecific",
  "dlopen",
  "dlv?sym",
  "dlerror",
  "strerror",
  "strsignal",
  "syslog",
  "register_frame",
  "_Unwind_",
  "ios_base::Init",
  "ios_base::sync_with_stdio",
  "locale::_S_initialize",
  "locale::_Impl::_M_install_cache",
}

-- All that these keep is their own, but for what their allocators hand out.
local RUNTIMES = { "^libgomp[-.]", "^libi?omp5?[-.]", "^libtcmalloc" }
local RUNTIME_ALLOCATORS = { "omp_.*alloc", "^GOMP_alloc", "^acc_", "^_*kmpc?_%a*alloc$" }

-- tcmalloc drops one small block on purpose as it starts.
local DROPPING_SITE = "MallocExtension::Register"

-- Rust's standard library is part of the program. These functions of it make one-time state.
local RUST_LIBRARY = { "^<?std::[%l_]+::", "^<?core::", "^<?alloc::" }
local RUST_ONCE = {
  "^std::rt::init",
  "^std::io::stdio::std[inouter]+$",
  "^std::io::stdio::std[inouter]+::{",
  "^std::thread::current",
}

-- One-time state is small. Past these bounds, in one process, it is the program that leaks.
local MAX_BYTES, MAX_THREADS = 1 << 20, 64
-- A stack with less than this share of a bound is not to blame, if another has more.
local MINOR_SHARE = 0.1

-- The holder of the tables that glibc keeps from joined threads, for reuse.
local STACK_CACHE = "cached thread stacks"

---@param patterns string[]
---@return table<string, boolean> matches whether a text matches any, remembered
local function matcher(patterns)
  return setmetatable({}, {
    __index = function(known, text)
      local found = false
      for _, pattern in ipairs(patterns) do
        found = found or text:find(pattern) ~= nil
      end
      known[text] = found
      return found
    end,
  })
end

local is_library, is_caching = matcher(LIBRARIES), matcher(CACHING_FUNCTIONS)
local is_runtime, is_runtime_allocator = matcher(RUNTIMES), matcher(RUNTIME_ALLOCATORS)
local is_rust_library, is_rust_once = matcher(RUST_LIBRARY), matcher(RUST_ONCE)

-- Without a library's symbols, a function that ends in a tail call leaves no name in the stack.
-- Those that hand out their block (opendir, scandir) allocate it in fewer frames than this; those
-- that fill a cache (localtime, gettext) go deeper.
local CACHE_DEPTH = 3

-- setenv is the shallow exception. Its nameless function is the one that calls tsearch, and
-- allocates no further than this from that call.
local SETENV_SPAN = 0x400

---@param frame table?
---@return integer? offset of a frame of a system library that has no name
local function nameless(frame)
  return frame and is_library[frame.module or ""] and words.offset(frame.name) or nil
end

---@param rows table[] each with a `stack`
---@return integer? offset within setenv's function, if that has no name
local function find_setenv(rows)
  for _, row in ipairs(rows) do
    local site, caller = row.stack[1], row.stack[2]
    if site.name:find "^_*tsearch$" and nameless(caller) and not nameless(row.stack[3]) then
      return nameless(caller)
    end
  end
  return nil
end

---What a stack allocated for, if that is something which no caller can free.
---@param stack yprof.Stack
---@param setenv integer?
---@return "runtime"|"threads"|"loader"|"caches"|nil kind
---@return integer? caller the index of the first frame outside system libraries
local function classify(stack, setenv)
  local kind
  for index = stack.site or 1, #stack do
    local frame = stack[index]
    local module, offset = frame.module or "", setenv and nameless(frame)
    if is_runtime[module] then
      if is_runtime_allocator[frame.name] then
        return nil
      end
      kind = "runtime"
    elseif module:find(LOADER) then
      -- The loader's own tables, and whatever it has a system library's initialiser make.
      kind = kind or "loader"
    elseif not is_library[module] then
      local deep = index > CACHE_DEPTH and nameless(stack[index - 1]) ~= nil
      return kind or deep and "caches" or nil, index
    elseif frame.name:find "pthread_create" then
      kind = "threads"
    elseif is_caching[frame.name] or offset and math.abs(offset - setenv) < SETENV_SPAN then
      kind = kind or "caches"
    end
  end
  return kind, #stack + 1
end

---Whether only the standard library lies between a block and one of RUST_ONCE.
---@param stack yprof.Stack
---@return boolean
local function is_rust_state(stack)
  for index = stack.site or 1, #stack do
    local name = stack[index].name
    if is_rust_once[name] then
      return true
    elseif not is_rust_library[name] then
      return false
    end
  end
  return false
end

---Only the stacks of suspect sites are looked at, which are few.
---@param view yprof.helpers.View
---@param leaked yprof.Query blocks
---@return table[] rows of `stack`, `count`, `bytes`, and `kind` and `caller` as classify has them
local function find_kept(view, leaked)
  local sites, modules, rust_sites, kept = view:sites(leaked), {}, {}, {}
  for _, module in ipairs(sites.modules) do
    local suspect = is_library[module] or is_runtime[module] or module:find(LOADER)
    modules[#modules + 1] = suspect and module or nil
  end
  for _, site in ipairs(sites) do
    rust_sites[#rust_sites + 1] = is_rust_library[site.site or ""] and site.site or nil
  end
  local function suspects(column, values)
    return #values > 0 and leaked:where({ [column] = { any = values } }):group("stack"):rows() or {}
  end
  for _, row in ipairs(suspects("site", rust_sites)) do
    row.kind = "runtime"
    kept[#kept + 1] = is_rust_state(row.stack) and row or nil
  end
  local rows = suspects("module", modules)
  local setenv = find_setenv(rows)
  for _, row in ipairs(rows) do
    row.kind, row.caller = classify(row.stack, setenv)
    kept[#kept + 1] = row.kind and row or nil
  end
  return kept
end

---@class yprof.helpers.Kept
---@field count integer
---@field bytes integer?
---@field [integer] table the rows of find_kept that these add up

---@param kind string
---@param total {count: integer, bytes: integer?}
---@param allowances number how many processes share it
---@return boolean
local function exceeds(kind, total, allowances)
  if kind == "threads" then
    return total.count > MAX_THREADS * allowances
  end
  return total.count > math.max(allowances, 1) and (total.bytes or 0) > MAX_BYTES * allowances
end

---The stacks that take some process past the bound of their kind. Snapshots tell each process's
---part without a scan of the blocks; processes that had none pool their allowances.
---@param view yprof.helpers.View
---@param scans yprof.helpers.Scans
---@param kind string
---@param group yprof.helpers.Kept of that kind
---@return table<integer, boolean> by stack id
local function find_excess(view, scans, kind, group)
  local excess = {}
  local function blame(rows, allowances)
    local any = false
    for _, row in ipairs(rows) do
      any = any or exceeds(kind, row, allowances * MINOR_SHARE)
    end
    for _, row in ipairs(rows) do
      if not any or exceeds(kind, row, allowances * MINOR_SHARE) then
        excess[row.stack.id] = true
      end
    end
  end
  if not exceeds(kind, group, 1) then
    return excess
  end
  local rest = { count = group.count, bytes = group.bytes }
  if scans.rows then
    local scanned = reach.rows(view.trace, scans.ended):where { stack = reach.any(group, "stack") }
    local total, kept, over = view:total(scanned), scanned:except { holder = STACK_CACHE }, {}
    rest = { count = rest.count - total.count, bytes = rest.bytes - total.bytes }
    for part in kept:group("image"):each() do
      over[#over + 1] = exceeds(kind, part, 1) and part or nil
    end
    blame(kept:where({ image = reach.any(over, "image") }):group("stack"):rows(), 1)
  end
  local unscanned = math.max(#view.processes - #scans.ended, 1)
  if exceeds(kind, rest, unscanned) then
    blame(group, unscanned)
  end
  return excess
end

---@param rows table[]
---@return yprof.helpers.Kept
local function with_total(rows)
  local group = { count = 0, bytes = rows[1] and rows[1].bytes and 0 }
  for index, row in ipairs(rows) do
    group[index] = row
    group.count, group.bytes = group.count + row.count, row.bytes and group.bytes + row.bytes
  end
  return group
end

---Makes the system's frames in these stacks wrappers, so that their site is the program's call.
---@param view yprof.helpers.View
---@param group yprof.helpers.Kept
---@return string sentence
local function blame_callers(view, group)
  local wrappers, largest = {}, group[1]
  for _, row in ipairs(group) do
    for index = row.stack.site or 1, row.stack[row.caller or 0] and row.caller - 1 or 0 do
      wrappers[#wrappers + 1] = row.stack[index].name
    end
    largest = row[view.amount] > largest[view.amount] and row or largest
  end
  view.trace:wrappers(wrappers)
  local caller = largest.stack[largest.caller or 0] or largest.stack[largest.stack.site or 1]
  if largest.kind == "threads" then
    local text = "%s%s were never joined or detached, or still ran at the end; most are from %s."
    local about = view.sample and "About " or ""
    return text:format(about, words.count(group.count, "thread"), words.name(caller.name))
  end
  local text = "Too much to set apart as the state of system libraries: %s%s, most of it for %s."
  return text:format(view.about, words.blocks(group), words.name(caller.name))
end

---What counts as a leak must not depend on the kind of site that is shown. The user's kind returns
---when the result is closed.
---@param trace yprof.Trace
---@return table? restorer
local function use_default_sites(trace)
  local kinds = trace:site_mode()
  if #kinds == 0 then
    return nil
  end
  trace:site_mode "default"
  return setmetatable({}, {
    __close = function()
      trace:site_mode(table.unpack(kinds))
    end,
  })
end

---What is lost by design. Any other lost block counts, whatever made it.
---@param trace yprof.Trace
---@param unreachable yprof.Query
---@return table[] rows of `stack`, `count` and `bytes`
function system.dropped(trace, unreachable)
  local _ <close> = use_default_sites(trace)
  return unreachable:where({ site = { contains = DROPPING_SITE } }):group("stack"):rows()
end

---@param view yprof.helpers.View
---@param leaked yprof.Query blocks
---@param scans yprof.helpers.Scans
---@return table[] kept rows of `stack`, `count` and `bytes`
---@return string[] excess a sentence for each kind that is past its bound, and so not among them
function system.kept(view, leaked, scans)
  local _ <close> = use_default_sites(view.trace)
  local lost, groups, kept, excess = {}, {}, {}, {}
  if scans.rows then
    local unreachable = reach.unreachable(scans.all_rows)
    for row in unreachable:except({ site = { contains = DROPPING_SITE } }):group("stack"):each() do
      lost[row.stack.id] = true
    end
  end
  for _, row in ipairs(find_kept(view, leaked)) do
    if not lost[row.stack.id] then
      groups[row.kind] = groups[row.kind] or {}
      table.insert(groups[row.kind], row)
    end
  end
  for _, kind in ipairs { "threads", "caches", "loader", "runtime" } do
    local group, blamed = with_total(groups[kind] or {}), {}
    -- In other heaps, a library's state is mappings of any size.
    local too_much = scans.expected and find_excess(view, scans, kind, group) or {}
    for _, row in ipairs(group) do
      table.insert(too_much[row.stack.id] and blamed or kept, row)
    end
    excess[#excess + 1] = #blamed > 0 and blame_callers(view, with_total(blamed)) or nil
  end
  return kept, excess
end

return system
