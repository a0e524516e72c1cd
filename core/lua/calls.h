/* Calls from C into scripts/yprof/driver.lua, and the reading of what they return. */
#ifndef CORE_LUA_CALLS_H
#define CORE_LUA_CALLS_H

#include <lua.h>
#include <yprof/error.h>

/* Like lua_call, with the arguments on the stack. After an error nothing is left in their place. */
bool call_driver(lua_State *L, const char *function, int arguments, int results,
                 yprof_error *error);

/* Fields of the table on top of the stack. The text lives as long as the table; "" if missing. */
const char *text_field(lua_State *L, const char *key);
bool flag_field(lua_State *L, const char *key);
/* Pushes an item of the list in that field, or returns false after its last. */
bool push_item(lua_State *L, const char *key, int index);

#endif
