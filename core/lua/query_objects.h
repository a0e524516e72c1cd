/* What the files of the query binding share. Any function here may raise a Lua error, so whatever
 * C holds belongs to a Lua object by then. */
#ifndef CORE_LUA_QUERY_OBJECTS_H
#define CORE_LUA_QUERY_OBJECTS_H

#include <lauxlib.h>

#include "lua/query_binding.h"
#include "query/verbs.h"

/* ---- query_values.c ---- */

/* Raises at the caller's file and line, after the name of the running function. */
_Noreturn void binding_raise(lua_State *L, const yprof_error *error);
YPROF_PRINTF(2) _Noreturn void binding_fail(lua_State *L, const char *format, ...);

/* Pushes the metatable of a new type. */
void binding_new_type(lua_State *L, const char *name, const luaL_Reg *metamethods);
/* Pushes a zeroed array, which the collector frees. */
void *binding_scratch(lua_State *L, size_t count, size_t size);

/* `what` names the argument in errors. */
const char *binding_text(lua_State *L, int index, const char *what);
size_t binding_count(lua_State *L, int index, const char *what);
/* The index of the text at `index` among the NULL-terminated choices. */
size_t binding_choice(lua_State *L, int index, const char *what, const char *const *choices);
/* Nil, which becomes an empty table, or a table with only these keys. */
void binding_options(lua_State *L, int index, const char *const *valid);
size_t binding_column(lua_State *L, int index, const yprof_query *query);
/* A column of numbers; without an argument, the query's default amount. */
size_t binding_amount(lua_State *L, int index, const yprof_query *query);
/* The same, or NO_COLUMN for "count" where no column has that name. */
size_t binding_weight(lua_State *L, int index, const yprof_query *query);
/* Pushes as scratch the columns that the arguments after the query name. */
const size_t *binding_columns(lua_State *L, const yprof_query *query, size_t count);

void binding_push_cell(lua_State *L, dataset *data, yprof_type type, yprof_cell cell);
/* These set a field of the table on top of the stack. Nil and empty text leave it nil. */
void binding_set_int(lua_State *L, const char *field, yprof_cell value);
void binding_set_text(lua_State *L, const char *field, const char *text);
void binding_set_flag(lua_State *L, const char *field, bool flag);
/* A value for a column; sizes and times may be text. `round` takes a float to a whole number. */
yprof_cell binding_to_cell(lua_State *L, int index, dataset *data, const yprof_column *column,
                           double (*round)(double));

/* ---- query_stack.c ---- */

typedef struct stack_object {
    dataset *data;
    uint32_t id;
} stack_object;

void binding_open_stack(lua_State *L);
void binding_push_stack(lua_State *L, dataset *data, uint32_t id);
/* NULL if it is something else. */
const stack_object *binding_to_stack(lua_State *L, int index);

/* ---- query_lazy_fields.c ---- */

/* Pushes the metatable that the query's rows need, or nil. */
void binding_push_lazy_fields(lua_State *L, yprof_query *query);
/* Pops it, and gives it to the table below, which is this row of the query, from 0. */
void binding_set_lazy_fields(lua_State *L, uint64_t row);

/* ---- query_binding.c ---- */

/* Takes over the reference. NULL raises the error. */
yprof_query *binding_push_query(lua_State *L, yprof_query *query, const yprof_error *error);
yprof_query *binding_check_query(lua_State *L, int index);
/* Pushes the keys of a table as scratch, in alphabetical order and NULL-terminated. */
const char **binding_sorted_keys(lua_State *L, int index, size_t *count);

/* ---- Methods, yp.table and yp.compute ---- */

enum { ANY_COUNT = INT_MAX };

typedef struct binding_verb {
    const char *name;
    lua_CFunction run;
    int max_arguments; /* after the query */
} binding_verb;

extern const binding_verb binding_filters[], binding_aggregates[], binding_stack_verbs[],
    binding_readers[];

/* Sets trace_methods in the table on top of the stack. */
void binding_open_trace(lua_State *L);
void binding_open_rows(lua_State *L);
/* Pushes what was cut from the query, or else nil and returns NULL. */
yprof_query *binding_push_omitted(lua_State *L, yprof_query *query);
int binding_make_table(lua_State *L);
int binding_compute(lua_State *L);
/* The name that yp.table and `columns` have for a column's kind of value. */
const char *binding_unit_name(const yprof_column *column);

#endif
