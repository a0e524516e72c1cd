-- What `yprof list` prints.
local analysis = require "yprof.analysis"
local errors = require "yprof.errors"
local native = require "yprof.native"

local HEADINGS = {
  { "source", "Sources (record --source)" },
  { "store", "Stores (record --sink, or --store)" },
  { "batch sink", "Batch sinks (record --sink)" },
  { "report sink", "Report sinks (--format)" },
  { "exporter", "Exporters (export)" },
  { "broken", "Plugins that do not load" },
}

---@param heading string
---@param rows string[][] aligned in columns
local function print_block(heading, rows)
  local widths = {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, #cell)
    end
  end
  io.write(heading, "\n")
  for _, row in ipairs(rows) do
    local line = ""
    for column, cell in ipairs(row) do
      line = line .. "  " .. cell .. (" "):rep(widths[column] - #cell)
    end
    io.write(line:gsub("%s+$", ""), "\n")
  end
  io.write "\n"
end

local function print_all()
  local by_role = {}
  for _, name in ipairs(native.plugin_names()) do
    local plugin, why = native.describe_plugin(name)
    for role in (plugin and plugin.roles or "broken"):gmatch "[^,]+" do
      by_role[role] = by_role[role] or {}
      local line = plugin and plugin.summary or (why or ""):sub(#name + #": " + 1)
      table.insert(by_role[role], { name, line })
    end
  end
  for _, heading in ipairs(HEADINGS) do
    if by_role[heading[1]] then
      print_block(heading[2], by_role[heading[1]])
    end
  end
  local reports = {}
  for _, name in ipairs(native.report_names()) do
    -- A folder of YPROF_PATH may also hold modules and sessions, which are not to be run here.
    local file <close> = io.open(analysis.find(name) or "")
    local source = file and file:read "a" or ""
    if source:find "%.analysis%f[%W]" and not source:find "%.session%s*[{(]" then
      local loaded, report = pcall(analysis.load, name)
      reports[#reports + 1] =
        { name, loaded and report.summary or "does not load: " .. tostring(report) }
    end
  end
  print_block("Reports (report)", reports)
  io.write "For the options of one: yprof list NAME\n"
end

---@param heading string
---@param declared (yprof.Option|yprof.PluginOption)[]
local function print_options(heading, declared)
  local rows = {}
  for _, option in ipairs(declared) do
    local default = option.shown and option.shown ~= "" and ("(default: %s)"):format(option.shown)
    local help = option.help and default and option.help .. " " .. default
      or option.help
      or default
      or ""
    rows[#rows + 1] = { option.name, option.type, help }
  end
  print_block(heading, #rows > 0 and rows or { { "no options" } })
end

---@param name string
local function print_one(name)
  local is_library = name:find "%.so[.%d]*$"
  local is_report = not is_library and analysis.find(name)
  local plugin, why = native.describe_plugin(name)
  if not plugin and not is_report then
    local reports = is_library and "" or "; reports: " .. table.concat(native.report_names(), ", ")
    errors.fail("%s%s", why, reports)
  end
  if plugin then
    print_options(
      ("%s (%s): %s"):format(name, plugin.roles:gsub(",", ", "), plugin.summary or ""),
      plugin.options
    )
  end
  if is_report and not (plugin and name:find "/") then
    local report, declared = analysis.load(name), {}
    for index, key in ipairs(errors.sorted_keys(report.options)) do
      declared[index] = report.options[key]
    end
    print_options(("%s (report): %s"):format(name, report.summary), declared)
  end
end

---@param name string?
return function(name)
  if name then
    print_one(name)
  else
    print_all()
  end
end
