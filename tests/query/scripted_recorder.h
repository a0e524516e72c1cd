/* The recorder as Lua functions, so that a test writes a trace and its model side by side. */
#ifndef TESTS_QUERY_SCRIPTED_RECORDER_H
#define TESTS_QUERY_SCRIPTED_RECORDER_H

#include <lua.h>

/* Pushes a table of them. One trace is written at a time, from `begin` to `open`. */
void scripted_recorder_open(lua_State *L);

#endif
