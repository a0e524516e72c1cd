/* The module yprof.native: the primitives that scripts/yprof is built on. */
#ifndef CORE_LUA_NATIVE_H
#define CORE_LUA_NATIVE_H

#include <lua.h>

#include "base/string_list.h"

/* How yp.open reads. NULL members mean the default store, and no more wrappers. */
typedef struct open_options {
    const char *store;
    const string_list *wrappers;
} open_options;

/* Also has `require` find the installed modules first, and nothing relative to the working
 * directory. `how` outlives the state. */
void native_install(lua_State *L, const open_options *how);

#endif
