/* The query object. Its methods are in query_filters.c, query_aggregates.c and query_rows.c. */
#include "lua/query_objects.h"

/* Cursors recurse through a chain, and each link holds buffers. */
enum { MAX_CHAIN_LENGTH = 2000 };

static const char query_type[] = "yprof.query";

yprof_query *binding_to_query(lua_State *L, int index)
{
    yprof_query **held = luaL_testudata(L, index, query_type);
    return held ? *held : NULL;
}

yprof_query *binding_check_query(lua_State *L, int index)
{
    yprof_query *query = binding_to_query(L, index);
    if (!query && index == 1)
        binding_fail(L, "call it on a query, with a colon: query:verb(...)");
    if (!query)
        binding_fail(L, "expected a query, such as trace.frames, not %s", luaL_typename(L, index));
    return query;
}

/* Lua sees only a query's pointer, so tell its collector about the memory that queries hold. */
static void step_collector(lua_State *L)
{
    static _Thread_local size_t reported;
    const size_t kibibytes = (query_count_memory(0) - reported) / 1024;
    reported += kibibytes * 1024;
    if (kibibytes > 0)
        lua_gc(L, LUA_GCSTEP, (int)YPROF_MIN(kibibytes, INT_MAX));
}

yprof_query *binding_push_query(lua_State *L, yprof_query *query, const yprof_error *error)
{
    if (!query)
        binding_raise(L, error);
    *(yprof_query **)lua_newuserdatauv(L, sizeof(yprof_query *), 1) = query;
    luaL_setmetatable(L, query_type);
    step_collector(L);
    size_t length = 0;
    for (const yprof_query *link = query; link; link = link->input)
        length++;
    if (length > MAX_CHAIN_LENGTH)
        binding_fail(L, "a query has at most %d verbs: use {any = {...}}", MAX_CHAIN_LENGTH);
    return query;
}

static int compare_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char **binding_sorted_keys(lua_State *L, int index, size_t *count)
{
    index = lua_absindex(L, index);
    *count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        ++*count;
    const char **keys = binding_scratch(L, *count + 1, sizeof *keys);
    const char **next = keys;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        *next++ = binding_text(L, -2, "each key of the table");
    qsort(keys, *count, sizeof *keys, compare_text);
    return keys;
}

/* The methods are the upvalue. */
static int query_index(lua_State *L)
{
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL)
        return 1;
    if (lua_type(L, 2) != LUA_TSTRING)
        binding_fail(L, "a query is not a list: use at(i) or rows()");
    size_t count = 0;
    binding_choice(L, 2, "verb", binding_sorted_keys(L, lua_upvalueindex(1), &count));
    return 0;
}

static int query_text(lua_State *L)
{
    const yprof_query *query = binding_check_query(L, 1);
    yprof_error columns = {""};
    YPROF_EACH (shown, &query->shown)
        list_name(&columns, column_of(query, *shown)->name);
    lua_pushfstring(L, "query (%s)", columns.text);
    return 1;
}

static int query_collect(lua_State *L)
{
    yprof_query **held = lua_touserdata(L, 1);
    query_release(*held);
    *held = NULL;
    return 0;
}

/* An argument that was ignored, as in sort("bytes", "descending"), would give a wrong answer. */
static int call_verb(lua_State *L)
{
    const binding_verb *verb = lua_touserdata(L, lua_upvalueindex(1));
    binding_check_query(L, 1);
    if (lua_gettop(L) - 1 > verb->max_arguments)
        binding_fail(L, "too many arguments: it takes %d at most", verb->max_arguments);
    return verb->run(L);
}

static void set_verbs(lua_State *L, const binding_verb *verbs)
{
    for (; verbs->name; verbs++) {
        lua_pushlightuserdata(L, (void *)verbs);
        lua_pushcclosure(L, call_verb, 1);
        lua_setfield(L, -2, verbs->name);
    }
}

void binding_open(lua_State *L)
{
    static const luaL_Reg metamethods[] = {
        {"__tostring", query_text}, {"__gc", query_collect}, {NULL, NULL}};
    binding_new_type(L, query_type, metamethods); /* yp meta */
    lua_newtable(L);                              /* yp meta methods */
    set_verbs(L, binding_filters);
    set_verbs(L, binding_aggregates);
    set_verbs(L, binding_stack_verbs);
    set_verbs(L, binding_readers);
    lua_pushvalue(L, -1);
    lua_setfield(L, -4, "query_methods");
    lua_pushcclosure(L, query_index, 1);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1); /* yp */

    lua_pushcfunction(L, binding_make_table);
    lua_setfield(L, -2, "table");
    lua_pushcfunction(L, binding_compute);
    lua_setfield(L, -2, "compute");
    binding_open_trace(L);
    binding_open_rows(L);
    binding_open_stack(L);
}
