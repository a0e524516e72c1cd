-- Loads the files that a user names. Each can `require` the modules that lie beside it.
local errors = require "yprof.errors"
local native = require "yprof.native"

local files = {}

---@param path string
---@return string # with its last slash; "" for a bare name
function files.folder(path)
  return path:match "^(.*/)" or ""
end

---@param path string
---@param base string? the file that it is relative to, instead of the working directory
---@return string
function files.resolve(path, base)
  local folder = base and not path:find "^/" and files.folder(base) or ""
  return folder == "" and path or folder .. path:gsub("^%./", "")
end

---@param path string
---@param globals table
---@return function
local function compile(path, globals)
  local chunk, why = loadfile(path, "t", globals)
  if why and why:find "near '<\\25[45]>'" then
    errors.fail("%s is saved as UTF-16; save it as UTF-8", path)
  elseif why and why:find "near '<\\%d%d%d>'" then
    errors.fail("%s, which is not ASCII: a curly quote or a no-break space, perhaps", why)
  elseif why and why:find "^attempt to load a binary chunk" then
    errors.fail("%s is not Lua source text", path)
  end
  return chunk or errors.fail("%s", why)
end

local environments = {}

---Modules are kept by folder, so that two reports can each have a module of the same name.
---@param folder string
---@return table
local function environment(folder)
  if environments[folder] then
    return environments[folder]
  end
  local globals, modules = {}, {}
  local function beside(name)
    local stem = folder .. name:gsub("%.", "/")
    return native.is_file(stem .. ".lua") and stem .. ".lua"
      or native.is_file(stem .. "/init.lua") and stem .. "/init.lua"
  end
  function globals.require(name)
    local reserved = type(name) ~= "string"
      or name:find "^yprof%f[.%z]"
      or package.loaded[name] and _G[name]
    local path = not reserved and modules[name] == nil and beside(name)
    if path then
      local module = compile(path, globals)(name, path)
      modules[name] = module == nil or module
    end
    return modules[name] or require(name)
  end
  environments[folder] = setmetatable(globals, { __index = _G })
  return globals
end

---@param path string
---@return any # what the file returns
function files.run(path)
  return (compile(path, environment(files.folder(path)))())
end

return files
