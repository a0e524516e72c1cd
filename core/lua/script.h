/* The Lua state of a session, and the reports that it holds. One thread at a time. */
#ifndef CORE_LUA_SCRIPT_H
#define CORE_LUA_SCRIPT_H

#include <lua.h>

#include "base/string_list.h"

typedef struct script script;

script *script_new(void);
void script_free(script *self);
/* Made at first use, so that a session without reports does not pay for it. */
lua_State *script_state(script *self);

/* `name` is a built-in report, one of YPROF_PATH, or a file. */
bool script_add_report(script *self, const char *name, yprof_error *error);
/* The report "query", which shows the value of a Lua expression. */
bool script_add_query(script *self, const char *expression, yprof_error *error);
size_t script_report_count(script *self);

/* Sets an option of the reports named `owner` or, if that is NULL, of all that have it. Sets
 * `taken` if there was any. */
bool script_set(script *self, const char *owner, const char *key, const char *text, bool *taken,
                yprof_error *error);
/* The names of the reports, or else of their options. */
string_list script_settable(script *self, bool owners);

/* How yp.open reads: through this store plugin (NULL for the default), naming these wrappers. */
void script_set_open_options(script *self, const char *store, const string_list *wrappers);
/* Lets each report check its options before a recording. */
bool script_prepare(script *self, yprof_error *error);
/* Closes the state, and so every trace that a script has kept. */
void script_close(script *self);

/* Prints the plugins and reports or, given a name, its options. */
bool script_list(script *self, const char *name, yprof_error *error);

/* Safe in a signal handler. From here on, Lua code fails with "interrupted". */
void script_interrupt(script *self);

#endif
