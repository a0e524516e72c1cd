/* Runs the Lua scripts beside this file, which compare queries with reference.lua. */
#include <criterion/criterion.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>

#include "lua/query_binding.h"
#include "query/scripted_recorder.h"

#define FOLDER SOURCE_DIR "/tests/query/"

static int add_traceback(lua_State *L)
{
    luaL_traceback(L, L, lua_tostring(L, 1), 1);
    return 1;
}

/* The variant is the script's argument. */
static void run_script(const char *path, const char *variant)
{
    /* Errors name the source to add, which they find among the plugins. */
    setenv("YPROF_PATH", BUILD_DIR "/lib/yprof", 1);
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_gc(L, LUA_GCGEN, 0, 0);
    scripted_recorder_open(L);
    lua_newtable(L);
    binding_open(L);
    cr_assert_eq(lua_gettop(L), 2);
    cr_assert_eq(luaL_dostring(L, "package.path = [[" FOLDER "?.lua]]"), LUA_OK);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_insert(L, 1);
    lua_setfield(L, 1, "query_binding");
    lua_setfield(L, 1, "scripted_recorder");

    lua_pushcfunction(L, add_traceback);
    cr_assert_eq(luaL_loadfile(L, path), LUA_OK, "%s", lua_tostring(L, -1));
    lua_pushstring(L, variant);
    cr_assert_eq(lua_pcall(L, 1, 0, 2), LUA_OK, "%s", lua_tostring(L, -1));
    lua_close(L);
}

#define SCRIPT(name, variant)                                                                      \
    Test(name, variant)                                                                            \
    {                                                                                              \
        run_script(FOLDER #name "_test.lua", #variant);                                            \
    }

SCRIPT(blocks, exact)
SCRIPT(blocks, sampled)
SCRIPT(blocks, unfinished)
SCRIPT(parallel, equals_one_thread)
SCRIPT(sort, by_every_type)
SCRIPT(totals, equal_a_scan)
SCRIPT(tables, of_plugins)
SCRIPT(frames, and_spans)
SCRIPT(long_tables, enclosing)
SCRIPT(long_tables, gpu_times)
SCRIPT(long_tables, groups_of_groups)
SCRIPT(stacks, trees_and_diffs)
SCRIPT(call_paths, join_what_reads_the_same)
SCRIPT(errors, and_objects)
