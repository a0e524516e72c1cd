#include "lua/calls.h"

/* Takes the function's name, then its arguments. */
static int require_and_call(lua_State *L)
{
    lua_getglobal(L, "require");
    lua_pushliteral(L, "yprof.driver");
    lua_call(L, 1, 1);                       /* name arguments... driver */
    lua_getfield(L, -1, lua_tostring(L, 1)); /* name arguments... driver function */
    lua_replace(L, 1);
    lua_pop(L, 1); /* function arguments... */
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

bool call_driver(lua_State *L, const char *function, int arguments, int results, yprof_error *error)
{
    lua_pushcfunction(L, require_and_call);
    lua_pushstring(L, function);
    lua_rotate(L, -arguments - 2, 2);
    if (lua_pcall(L, arguments + 1, results, 0) == LUA_OK)
        return true;
    yprof_fail(error, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error without text");
    lua_pop(L, 1);
    return false;
}

const char *text_field(lua_State *L, const char *key)
{
    const char *text = lua_getfield(L, -1, key) == LUA_TSTRING ? lua_tostring(L, -1) : "";
    lua_pop(L, 1);
    return text;
}

bool flag_field(lua_State *L, const char *key)
{
    lua_getfield(L, -1, key);
    const bool flag = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return flag;
}

bool push_item(lua_State *L, const char *key, int index)
{
    lua_getfield(L, -1, key);
    const bool present = lua_geti(L, -1, index) != LUA_TNIL; /* table list item */
    lua_remove(L, -2);
    if (!present)
        lua_pop(L, 1);
    return present;
}
