-- The blocks that system libraries keep for the life of a process, which no program can free.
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
  "pthread_create",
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

-- Rust's runtime keeps what it makes before main.
local RUST_START = "std::rt::init"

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

---@param stack yprof.Stack
---@param setenv integer?
---@return boolean
local function kept_for_life(stack, setenv)
  for index = stack.site or 1, #stack do
    local frame = stack[index]
    local module, offset = frame.module or "", setenv and nameless(frame)
    -- The loader's own tables, and whatever it has a system library's initialiser make.
    if module:find(LOADER) then
      return true
    elseif not is_library[module] then
      return index > CACHE_DEPTH and nameless(stack[index - 1]) ~= nil
    elseif is_caching[frame.name] or offset and math.abs(offset - setenv) < SETENV_SPAN then
      return true
    end
  end
  return false
end

---Only the stacks of suspect sites are looked at, which are few.
---@param leaked yprof.Query blocks
---@param sites yprof.helpers.Sites of those blocks
---@return table[] rows of `stack`, `count` and `bytes`
function system.kept(leaked, sites)
  local modules, rust_sites = {}, {}
  for _, module in ipairs(sites.modules) do
    modules[#modules + 1] = (is_library[module] or module:find(LOADER)) and module or nil
  end
  for _, site in ipairs(sites) do
    rust_sites[#rust_sites + 1] = site.site:find "^<?std::[%l_]+::" and site.site or nil
  end
  local kept = {}
  if #rust_sites > 0 then
    kept = leaked:where({ site = { any = rust_sites } }):through(RUST_START):group("stack"):rows()
  end
  if #modules > 0 then
    local suspects = leaked:where({ module = { any = modules } }):group("stack"):rows()
    local setenv = find_setenv(suspects)
    for _, row in ipairs(suspects) do
      kept[#kept + 1] = kept_for_life(row.stack, setenv) and row or nil
    end
  end
  return kept
end

return system
