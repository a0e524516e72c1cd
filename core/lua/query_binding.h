/* Traces and queries as Lua objects. */
#ifndef CORE_LUA_QUERY_BINDING_H
#define CORE_LUA_QUERY_BINDING_H

#include <lua.h>

#include "query/query.h"

/* Registers the object types, and sets yp.table and the like in the table on top of the stack. */
void binding_open(lua_State *L);

/* The object takes over the caller's reference. */
void binding_push_trace(lua_State *L, dataset *data);

/* The query at `index`, which lives as long as that object, or NULL if it is something else. */
yprof_query *binding_to_query(lua_State *L, int index);

#endif
