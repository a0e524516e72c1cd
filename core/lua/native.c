#include "lua/native.h"

#include <lauxlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yprof/support/units.h>

#include "base/paths.h"
#include "lua/query_binding.h"
#include "plugins/open_store.h"
#include "query/stable_names.h"

/* Releases the list. */
static void push_list(lua_State *L, string_list list)
{
    lua_createtable(L, (int)list.count, 0);
    for (size_t i = 0; i < list.count; i++) {
        lua_pushstring(L, list.items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    string_list_release(&list);
}

static void set_text(lua_State *L, const char *key, const char *text)
{
    lua_pushstring(L, text);
    lua_setfield(L, -2, key);
}

static int return_failure(lua_State *L, const yprof_error *error)
{
    lua_pushnil(L);
    lua_pushstring(L, error->text);
    return 2;
}

static int parse(lua_State *L)
{
    const yprof_option option = {.type = luaL_checkoption(L, 1, NULL, option_type_names)};
    option_value value;
    yprof_error error;
    if (!option_parse(&option, luaL_checkstring(L, 2), &value, &error))
        return return_failure(L, &error);
    if (option.type == YPROF_OPT_BOOL)
        lua_pushboolean(L, value.flag);
    else if (option.type == YPROF_OPT_FLOAT)
        lua_pushnumber(L, value.number);
    else if (option.type == YPROF_OPT_TEXT)
        lua_pushstring(L, value.text);
    else
        lua_pushinteger(L, value.integer);
    return 1;
}

static int label(lua_State *L)
{
    const yprof_unit unit = (yprof_unit)luaL_checkinteger(L, 2);
    const yprof_label made = lua_isnil(L, 1) ? yprof_label_int(YPROF_NIL, unit)
                             : lua_isinteger(L, 1)
                                 ? yprof_label_int(lua_tointeger(L, 1), unit)
                                 : yprof_label_float(luaL_checknumber(L, 1), unit);
    lua_pushstring(L, made.text);
    return 1;
}

static int open_trace(lua_State *L)
{
    const open_options *how = lua_touserdata(L, lua_upvalueindex(1));
    const char *path = luaL_checkstring(L, 1);
    const char *name = luaL_optstring(L, 2, how->store ? how->store : DEFAULT_STORE);
    yprof_error error;
    dataset *data =
        open_store(name, path, how->wrappers ? how->wrappers : &(string_list){0}, &error);
    if (!data)
        return return_failure(L, &error);
    binding_push_trace(L, data);
    return 1;
}

static int is_query(lua_State *L)
{
    lua_pushboolean(L, binding_to_query(L, 1) != NULL);
    return 1;
}

static int is_file(lua_State *L)
{
    struct stat status;
    lua_pushboolean(L, stat(luaL_checkstring(L, 1), &status) == 0 && S_ISREG(status.st_mode));
    return 1;
}

static int report_folders(lua_State *L)
{
    push_list(L, search_folders(YPROF_SCRIPT_DIR "/reports"));
    return 1;
}

static int report_names(lua_State *L)
{
    string_list folders = search_folders(YPROF_SCRIPT_DIR "/reports");
    push_list(L, names_in_folders(&folders, ".lua"));
    string_list_release(&folders);
    return 1;
}

static int list_plugins(lua_State *L)
{
    push_list(L, plugin_candidates());
    return 1;
}

static int describe_plugin(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1);
    yprof_error error;
    instance *loaded = instance_new(name, ROLE_ANY, name, &error);
    if (!loaded)
        return return_failure(L, &error);
    char *roles = role_names(loaded->roles, ",");
    lua_newtable(L);
    set_text(L, "roles", roles);
    free(roles);
    set_text(L, "summary", loaded->plugin.entry.summary);
    lua_newtable(L); /* plugin options */
    YPROF_EACH (option, &loaded->options) {
        lua_newtable(L);
        set_text(L, "name", option->name);
        set_text(L, "type", option->choices ? option->choices : option_type_names[option->type]);
        set_text(L, "shown", option->fallback);
        set_text(L, "help", option->help);
        lua_rawseti(L, -2, option - loaded->options.items + 1);
    }
    lua_setfield(L, -2, "options");
    instance_free(loaded);
    return 1;
}

static int call_upvalue(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static int keep_caller(lua_State *L)
{
    lua_settop(L, 1);
    lua_pushcclosure(L, call_upvalue, 1);
    return 1;
}

static int push_stable_name(lua_State *L)
{
    char *name = stable_name(luaL_checkstring(L, 1));
    lua_pushstring(L, name);
    free(name);
    return 1;
}

static void push_module(lua_State *L, const open_options *how)
{
    static const luaL_Reg functions[] = {
        {"parse", parse},
        {"label", label},
        {"stable_name", push_stable_name},
        {"open", open_trace},
        {"is_query", is_query},
        {"is_file", is_file},
        {"report_folders", report_folders},
        {"report_names", report_names},
        {"plugin_names", list_plugins},
        {"describe_plugin", describe_plugin},
        {"keep_caller", keep_caller},
        {NULL, NULL},
    };
    lua_newtable(L);
    lua_pushlightuserdata(L, (void *)how);
    luaL_setfuncs(L, functions, 1);
    char *installed = installed_path(YPROF_SCRIPT_DIR);
    set_text(L, "installed", installed);
    free(installed);
    lua_newtable(L);
    binding_open(L);
    lua_setfield(L, -2, "queries");
}

/* A searcher for package.searchers. Unlike package.path, it takes any character in a folder. */
static int search_modules(lua_State *L)
{
    const char *file = luaL_gsub(L, luaL_checkstring(L, 1), ".", "/");
    push_list(L, search_folders(YPROF_SCRIPT_DIR)); /* name file folders */
    for (int i = 0; lua_geti(L, 3, i / 2 + 1) != LUA_TNIL; i++, lua_settop(L, 3)) {
        const char *path =
            lua_pushfstring(L, i % 2 ? "%s/%s/init.lua" : "%s/%s.lua", lua_tostring(L, -1), file);
        if (access(path, F_OK) != 0)
            continue;
        if (luaL_loadfilex(L, path, "t") != LUA_OK)
            return lua_error(L);
        lua_insert(L, -2);
        return 2;
    }
    lua_pushliteral(L, "no such file beside the script, among yprof's modules or in YPROF_PATH");
    return 1;
}

static void keep_absolute_patterns(lua_State *L, const char *key)
{
    string_list patterns = {0};
    string_list kept = {0};
    lua_getfield(L, -1, key);
    string_list_split(&patterns, lua_tostring(L, -1), ";");
    lua_pop(L, 1);
    YPROF_EACH (pattern, &patterns)
        if (**pattern == '/')
            YPROF_PUSH(&kept, yprof_copy(*pattern));
    char *joined = string_list_join(&kept, ";");
    set_text(L, key, joined);
    free(joined);
    string_list_release(&kept);
    string_list_release(&patterns);
}

void native_install(lua_State *L, const open_options *how)
{
    lua_getglobal(L, "package");
    keep_absolute_patterns(L, "path");
    keep_absolute_patterns(L, "cpath");

    lua_getfield(L, -1, "loaded"); /* package loaded */
    push_module(L, how);
    lua_setfield(L, -2, "yprof.native");

    lua_getfield(L, -2, "searchers"); /* package loaded searchers */
    for (lua_Integer i = luaL_len(L, -1); i >= 2; i--) {
        lua_geti(L, -1, i);
        lua_seti(L, -2, i + 1);
    }
    lua_pushcfunction(L, search_modules);
    lua_seti(L, -2, 2);
    lua_pop(L, 3);
}
