---@meta yprof.native
-- The primitives that the host implements in C. Reports use the module `yprof` instead.

---@class yprof.PluginOption
---@field name string
---@field type string
---@field shown string? its default, as a user types it
---@field help string?

---@class yprof.native
---@field installed string the folder of the installed scripts
---@field queries table what the query engine adds to the module `yprof`
---@field parse fun(type: string, text: string): any, string? an option's value, or nil and why not
---@field label fun(value: number?, unit: integer): string takes a yprof_unit
---@field stable_name fun(name: string): string
---@field open fun(path: string, store: string?): yprof.Trace?, string?
---@field is_query fun(value: any): boolean
---@field is_file fun(path: string): boolean
---@field report_folders fun(): string[]
---@field report_names fun(): string[]
---@field plugin_names fun(): string[]
---@field describe_plugin fun(name: string): {roles: string, summary: string?, options: yprof.PluginOption[]}?, string?
---@field keep_caller fun(body: function): function the same, but `return f()` keeps its caller on the stack
local native

return native
