/* The verbs that sum up rows. */
#include "lua/query_objects.h"

enum { DEFAULT_SERIES = 8, DEFAULT_TREE_NODES = 5000 };

static double check_percent(lua_State *L, int index)
{
    if (lua_type(L, index) != LUA_TNUMBER)
        binding_fail(L, "a percentile needs a number from 0 to 100 after its column");
    return lua_tonumber(L, index);
}

/* From {kind, column, percent} on top of the stack. */
static aggregate read_aggregate(lua_State *L, const yprof_query *query, const char *name)
{
    static const char *const kinds[] = {"count",      "sum",        "min",         "max", "mean",
                                        "percentile", "peak_bytes", "peak_blocks", NULL};
    const int table = lua_gettop(L);
    if (!lua_istable(L, table))
        binding_fail(L, "%s must be a list such as {\"max\", \"bytes\"}", name);
    for (int i = 1; i <= 3; i++)
        lua_rawgeti(L, table, i);
    aggregate asked = {name, binding_choice(L, table + 1, "aggregate", kinds), NO_COLUMN};
    if (asked.kind >= AGGREGATE_SUM && asked.kind <= AGGREGATE_PERCENTILE)
        asked.column = binding_column(L, table + 2, query);
    else if (asked.kind == AGGREGATE_COUNT && !lua_isnil(L, table + 2))
        asked = (aggregate){name, AGGREGATE_MEASURED, binding_column(L, table + 2, query)};
    if (asked.kind == AGGREGATE_PERCENTILE)
        asked.percent = check_percent(L, table + 3);
    lua_settop(L, table - 1);
    return asked;
}

static int group(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    const int last = lua_gettop(L);
    const bool extra = lua_istable(L, last);
    grouping_request request = {.key_count = (size_t)last - 1 - extra, .with_amounts = true};
    request.keys = binding_columns(L, query, request.key_count);
    if (extra) {
        if (lua_rawlen(L, last) > 0)
            binding_fail(L, "give keys one by one, and aggregates by name: "
                            "group(\"site\", {largest = {\"max\", \"bytes\"}})");
        const char **names = binding_sorted_keys(L, last, &request.aggregate_count);
        aggregate *aggregates = binding_scratch(L, request.aggregate_count, sizeof *aggregates);
        for (size_t i = 0; i < request.aggregate_count; i++) {
            lua_getfield(L, last, names[i]);
            aggregates[i] = read_aggregate(L, query, names[i]);
        }
        request.aggregates = aggregates;
    }
    yprof_error error;
    binding_push_query(L, query_group(query, &request, &error), &error);
    return 1;
}

/* Pushes each aggregate of all the rows. */
static int push_scalars(lua_State *L, const aggregate *aggregates, size_t count, bool lenient)
{
    yprof_error error;
    const grouping_request request = {
        .aggregates = aggregates, .aggregate_count = count, .lenient = lenient};
    const yprof_query *all =
        binding_push_query(L, query_group(binding_check_query(L, 1), &request, &error), &error);
    const result *row = query_result(all, NO_COLUMN, &error);
    if (!row)
        binding_raise(L, &error);
    for (size_t i = 0; i < count; i++)
        binding_push_cell(L, all->data, column_of(all, i)->type, row->columns[i][0]);
    return (int)count;
}

static int scalar(lua_State *L, aggregate_kind kind)
{
    aggregate asked = {"value", kind, binding_column(L, 2, binding_check_query(L, 1))};
    if (kind == AGGREGATE_PERCENTILE)
        asked.percent = check_percent(L, 3);
    return push_scalars(L, &asked, 1, false);
}

static int count(lua_State *L)
{
    if (!lua_isnoneornil(L, 2))
        return scalar(L, AGGREGATE_MEASURED);
    return push_scalars(L, &(aggregate){"count", AGGREGATE_COUNT, NO_COLUMN}, 1, false);
}

static int sum(lua_State *L)
{
    return scalar(L, AGGREGATE_SUM);
}

static int min(lua_State *L)
{
    return scalar(L, AGGREGATE_MIN);
}

static int max(lua_State *L)
{
    return scalar(L, AGGREGATE_MAX);
}

static int mean(lua_State *L)
{
    return scalar(L, AGGREGATE_MEAN);
}

static int percentile(lua_State *L)
{
    return scalar(L, AGGREGATE_PERCENTILE);
}

static int stats(lua_State *L)
{
    const size_t column = binding_column(L, 2, binding_check_query(L, 1));
    const aggregate all[] = {
        {"count", AGGREGATE_MEASURED, column},
        {"sum", AGGREGATE_SUM, column},
        {"min", AGGREGATE_MIN, column},
        {"max", AGGREGATE_MAX, column},
        {"mean", AGGREGATE_MEAN, column},
        {"p50", AGGREGATE_PERCENTILE, column, 50},
        {"p95", AGGREGATE_PERCENTILE, column, 95},
        {"p99", AGGREGATE_PERCENTILE, column, 99},
    };
    lua_settop(L, 2);
    lua_newtable(L);
    for (int i = push_scalars(L, all, YPROF_COUNT(all), true); i-- > 0;)
        lua_setfield(L, 3, all[i].name);
    /* Addresses, and the times of a long trace, add up to more than an integer holds. */
    if (lua_getfield(L, 3, "sum") == LUA_TNIL && lua_getfield(L, 3, "mean") != LUA_TNIL) {
        lua_getfield(L, 3, "count");
        lua_arith(L, LUA_OPMUL);
        lua_setfield(L, 3, "sum");
    }
    lua_settop(L, 3);
    return 1;
}

static int histogram(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    yprof_error error;
    binding_push_query(L, query_histogram(query, binding_column(L, 2, query), &error), &error);
    return 1;
}

static int find_peak(lua_State *L)
{
    peak found;
    yprof_error error;
    if (!query_peak(binding_check_query(L, 1), &found, &error))
        binding_raise(L, &error);
    lua_newtable(L);
    binding_set_int(L, "bytes", found.bytes);
    binding_set_int(L, "time", found.time);
    binding_set_int(L, "blocks", found.blocks);
    /* For live_at, and out of the way of whatever prints the table. */
    lua_newtable(L);
    binding_set_int(L, "event", found.event);
    lua_pushlightuserdata(L, (void *)binding_to_query(L, 1)->heap);
    lua_setfield(L, -2, "heap");
    lua_setmetatable(L, -2);
    return 1;
}

static int timeline(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    const size_t steps = binding_count(L, 2, "the number of steps");
    const size_t key = lua_isnoneornil(L, 3) ? NO_COLUMN : binding_column(L, 3, query);
    size_t max_series = key == NO_COLUMN ? 0 : DEFAULT_SERIES;
    if (key != NO_COLUMN && !lua_isnoneornil(L, 4))
        max_series = binding_count(L, 4, "the number of names");
    yprof_error error;
    binding_push_query(L, query_timeline(query, steps, key, max_series, &error), &error);
    return 1;
}

static int tree(lua_State *L)
{
    static const char *const options[] = {"inverted", "most", NULL};
    yprof_query *query = binding_check_query(L, 1);
    const size_t column = binding_weight(L, 2, query);
    binding_options(L, 3, options);
    lua_getfield(L, 3, "inverted");
    const bool inverted = lua_toboolean(L, -1);
    const size_t max_rows =
        lua_getfield(L, 3, "most") == LUA_TNIL ? DEFAULT_TREE_NODES : binding_count(L, -1, "most");
    yprof_error error;
    binding_push_query(L, query_tree(query, column, inverted, max_rows, &error), &error);
    return 1;
}

static int diff(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    yprof_query *old = binding_check_query(L, 2);
    yprof_error error;
    binding_push_query(L, query_diff(query, old, binding_amount(L, 3, query), &error), &error);
    return 1;
}

int binding_compute(lua_State *L)
{
    const int count = lua_gettop(L);
    for (int i = 1; i <= count; i++)
        if (!binding_to_query(L, i))
            binding_fail(L, "expected queries, such as trace.allocs:group(\"site\"), not %s",
                         luaL_typename(L, i));
    yprof_query **queries = binding_scratch(L, (size_t)count, sizeof(yprof_query *));
    for (int i = 0; i < count; i++)
        queries[i] = binding_to_query(L, i + 1);
    yprof_error error;
    if (!query_compute_groups(queries, (size_t)count, &error))
        binding_raise(L, &error);
    lua_settop(L, count);
    return count;
}

const binding_verb binding_aggregates[] = {
    {"group", group, ANY_COUNT},
    {"count", count, 1},
    {"sum", sum, 1},
    {"min", min, 1},
    {"max", max, 1},
    {"mean", mean, 1},
    {"percentile", percentile, 2},
    {"stats", stats, 1},
    {"histogram", histogram, 1},
    {"peak", find_peak, 0},
    {"timeline", timeline, 3},
    {"tree", tree, 2},
    {"diff", diff, 2},
    {0},
};
