/* The verbs that sum stacks up for a reader to explore. */
#include "lua/query_objects.h"
#include "query/stack_verbs.h"

enum { DEFAULT_ITEMS = 5 };

static int name_totals(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    yprof_error error;
    binding_push_query(L, query_name_totals(query, binding_weight(L, 2, query), &error), &error);
    return 1;
}

static int breakdown(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    const size_t key = binding_column(L, 2, query);
    const size_t item = binding_column(L, 3, query);
    const size_t column = binding_weight(L, 4, query);
    const size_t max_items =
        lua_isnoneornil(L, 5) ? DEFAULT_ITEMS : binding_count(L, 5, "the number of items");
    yprof_error error;
    binding_push_query(L, query_breakdown(query, key, item, column, max_items, &error), &error);
    return 1;
}

/* Of the table on top of the stack; 0 if it is nil and may be. */
static int64_t whole_field(lua_State *L, const char *name, bool optional)
{
    int is_whole = 0;
    const bool absent = lua_getfield(L, -1, name) == LUA_TNIL;
    const int64_t value = lua_tointegerx(L, -1, &is_whole);
    if (!is_whole && !(absent && optional))
        binding_fail(L, "a moment's %s must be a whole number", name);
    lua_pop(L, 1);
    return value;
}

static void read_moments(lua_State *L, int index, history_request *request)
{
    static const char usage[] = "it takes a list of moments, such as {{time = 1000}}";
    if (!lua_istable(L, index))
        binding_fail(L, "%s", usage);
    request->moment_count = lua_rawlen(L, index);
    moment *moments = binding_scratch(L, request->moment_count, sizeof *moments);
    for (size_t i = 0; i < request->moment_count; i++, lua_pop(L, 1)) {
        if (lua_rawgeti(L, index, (lua_Integer)i + 1) != LUA_TTABLE)
            binding_fail(L, "%s", usage);
        moments[i].time = whole_field(L, "time", false);
        moments[i].height = whole_field(L, "height", true);
    }
    request->moments = moments;
}

static int history(lua_State *L)
{
    static const char *const options[] = {"running", NULL};
    static const char *const fields[HISTORY_PARTS] = {"tree", "inverted", "moments", "cells"};
    yprof_query *query = binding_check_query(L, 1);
    history_request request = {binding_weight(L, 3, query)};
    binding_options(L, 4, options);
    lua_getfield(L, 4, "running");
    request.running = lua_toboolean(L, -1);
    read_moments(L, 2, &request);
    yprof_query *parts[HISTORY_PARTS];
    yprof_error error;
    if (!query_history(query, &request, parts, &error))
        binding_raise(L, &error);
    lua_newtable(L);
    for (size_t i = 0; i < HISTORY_PARTS; i++) {
        binding_push_query(L, parts[i], &error);
        lua_setfield(L, -2, fields[i]);
    }
    return 1;
}

const binding_verb binding_stack_verbs[] = {
    {"name_totals", name_totals, 1},
    {"breakdown", breakdown, 4},
    {"history", history, 3},
    {0},
};
