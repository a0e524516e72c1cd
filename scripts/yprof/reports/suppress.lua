-- Sets apart the leaks that are not the program's to fix: what system libraries keep for the life
-- of a process, and what the user suppresses.
local words = require "yprof.reports.words"

local suppress = {}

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
local KEEPERS = {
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

suppress.SYSTEM = "(system libraries)"

local OPTIONS = {
  suppress = { type = "list", help = "ignore leaks whose stack has this function, file or module" },
  suppressions = { type = "list", help = "LeakSanitizer suppression files" },
  system = { default = false, help = "also count what system libraries keep for life" },
}

---Adds the options of this module to a report's.
---@param own table
---@return table
function suppress.options(own)
  for name, option in pairs(OPTIONS) do
    own[name] = option
  end
  return own
end

---@param patterns string[]
---@return table<string, boolean> verdicts whether a text matches any, remembered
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

local is_library, is_keeper = matcher(LIBRARIES), matcher(KEEPERS)

-- Without a library's symbols, a function that ends in a tail call leaves no name in the stack.
-- Those that hand out their block (opendir, scandir) allocate it in fewer frames than this; those
-- that fill a cache (localtime, gettext) go deeper.
local CACHE_DEPTH = 3

---@param stack yprof.Stack
---@return boolean
local function kept_for_life(stack)
  for index = stack.site or 1, #stack do
    local frame = stack[index]
    local module = frame.module or ""
    -- The loader's own tables, and whatever it has a system library's initialiser make.
    if module:find(LOADER) then
      return true
    elseif not is_library[module] then
      return index > CACHE_DEPTH and words.is_address(stack[index - 1].name)
    elseif is_keeper[frame.name] then
      return true
    end
  end
  return false
end

---@param path string
---@param rules string[]
local function read_rules(path, rules)
  local file, problem = io.open(path)
  local text = file and file:read "a"
  if file then
    file:close()
  end
  if not text then
    error("suppressions: " .. (problem or path .. ": not a file"), 0)
  end
  local number = 0
  for line in text:gsub("^\239\187\191", ""):gmatch "([^\n]*)\n?" do
    number = number + 1
    local rule = line:match "^%s*leak:%s*(.-)%s*$"
    if rule and rule ~= "" then
      rules[#rules + 1] = rule
    elseif line:find "^%s*[^#%s]" then
      error(("%s:%d: expected leak:PATTERN or a # comment"):format(path, number), 0)
    end
  end
end

---As in LeakSanitizer, a rule matches anywhere in a name; * is any text, ^ the start, $ the end.
---@param rule string
---@return string pattern for string.find
---@return string literal its longest plain part
local function compile(rule)
  local start, body, stop = rule:match "^(%^?)(.-)(%$?)$"
  local literal = ""
  for part in body:gmatch "[^*]+" do
    literal = #part > #literal and part or literal
  end
  return start .. body:gsub("[^%w*]", "%%%0"):gsub("%*+", ".*") .. stop, literal
end

---@param stack yprof.Stack
---@param matches table<string, boolean>
---@return boolean
local function holds(stack, matches)
  for index = 1, #stack do
    local frame = stack[index]
    if
      matches[frame.name]
      or matches[frame.file or ""]
      or matches[frame.module or ""]
      or matches[frame.path or ""]
    then
      return true
    end
  end
  return false
end

---@param opt table the values of suppress.options
---@return string[]
local function user_rules(opt)
  local rules = {}
  for _, rule in ipairs(opt.suppress or {}) do
    rules[#rules + 1] = rule ~= "" and rule or error("suppress: a pattern cannot be empty", 0)
  end
  for _, path in ipairs(opt.suppressions or {}) do
    read_rules(path, rules)
  end
  return rules
end

---@class yprof.reports.Leaks
---@field blocks yprof.Query what is left to fix; for a collected heap, all that is live at exit
---@field sites yprof.reports.Sites of those blocks
---@field apart {count: integer, bytes: integer?} what was set apart
---@field rules table[] a row for each rule: `rule`, and the `count` and `bytes` that it set apart

---@param leaks yprof.reports.Leaks
---@param rule string
---@param candidates yprof.Query
---@param applies (fun(stack: yprof.Stack): boolean)? if not to all of them
local function set_apart(leaks, rule, candidates, applies)
  local tally, stacks = leaks.rules[#leaks.rules], {}
  if not tally or tally.rule ~= rule then
    tally = { rule = rule, count = 0, bytes = leaks.apart.bytes and 0 }
    leaks.rules[#leaks.rules + 1] = tally
  end
  for row in candidates:group("stack"):select("stack", "count", "bytes"):each() do
    if not applies or applies(row.stack) then
      stacks[#stacks + 1] = row.stack
      for _, total in ipairs { tally, leaks.apart } do
        total.count, total.bytes = total.count + row.count, row.bytes and total.bytes + row.bytes
      end
    end
  end
  leaks.blocks = #stacks > 0 and leaks.blocks:except { stack = { any = stacks } } or leaks.blocks
end

---Only the stacks of suspect sites are looked at, which are few.
---@param leaks yprof.reports.Leaks
local function set_system_apart(leaks)
  local modules, rust_sites = {}, {}
  for _, module in ipairs(leaks.sites.modules) do
    modules[#modules + 1] = (is_library[module] or module:find(LOADER)) and module or nil
  end
  for _, site in ipairs(leaks.sites) do
    rust_sites[#rust_sites + 1] = site.site:find "^<?std::[%l_]+::" and site.site or nil
  end
  if #modules > 0 then
    local suspects = leaks.blocks:where { module = { any = modules } }
    set_apart(leaks, suppress.SYSTEM, suspects, kept_for_life)
  end
  if #rust_sites > 0 then
    local suspects = leaks.blocks:where { site = { any = rust_sites } }
    set_apart(leaks, suppress.SYSTEM, suspects:through(RUST_START))
  end
end

---@param view yprof.reports.View
---@param opt table the values of suppress.options
---@return yprof.reports.Leaks
function suppress.leaks(view, opt)
  local blocks = view.collected and view.blocks:except { freed = { min = 0 } }
    or view.blocks:where { leaked = true }
  local leaks = { blocks = blocks, sites = view:sites(blocks), rules = {} }
  leaks.apart = { count = 0, bytes = view.sizes and 0 or nil }
  if not opt.system then
    set_system_apart(leaks)
  end
  for _, rule in ipairs(user_rules(opt)) do
    local pattern, literal = compile(rule)
    local matches = matcher { pattern }
    set_apart(leaks, rule, leaks.blocks:through(literal), function(stack)
      return rule == literal or holds(stack, matches)
    end)
  end
  if leaks.blocks ~= blocks then
    leaks.sites = view:sites(leaks.blocks)
  end
  return leaks
end

return suppress
