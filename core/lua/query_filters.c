/* The verbs that choose rows and columns. */
#include <math.h>

#include "lua/query_objects.h"
#include "query/open_intervals.h"

/* Nil for a fraction in an integer column, so that no row matches it. */
static yprof_cell exact_cell(lua_State *L, int index, const yprof_query *query, size_t column)
{
    const yprof_column *is = column_of(query, column);
    const yprof_cell cell = binding_to_cell(L, index, query->data, is, floor);
    return cell == binding_to_cell(L, index, query->data, is, ceil) ? cell : YPROF_NIL;
}

/* Of the table on top of the stack. */
static bool has_keys(lua_State *L)
{
    lua_pushnil(L);
    const bool found = lua_next(L, -2);
    lua_pop(L, found ? 2 : 0);
    return found;
}

/* From the list on top of the stack. Leaves the values there, as scratch. */
static void read_any(lua_State *L, const yprof_query *query, condition *into)
{
    if (!lua_istable(L, -1) || (lua_rawlen(L, -1) == 0 && has_keys(L)))
        binding_fail(L, "any must be a list of values");
    into->kind = CONDITION_ANY;
    into->value_count = lua_rawlen(L, -1);
    yprof_cell *values = binding_scratch(L, into->value_count, sizeof *values);
    for (size_t i = 0; i < into->value_count; i++) {
        lua_rawgeti(L, -2, (lua_Integer)i + 1);
        values[i] = exact_cell(L, -1, query, into->column);
        lua_pop(L, 1);
    }
    into->values = values;
}

static void read_range(lua_State *L, int table, const yprof_query *query, condition *into)
{
    const yprof_column *is = column_of(query, into->column);
    const bool bounded =
        lua_getfield(L, table, "min") != LUA_TNIL || lua_getfield(L, table, "max") != LUA_TNIL;
    if (bounded && is->type != YPROF_INT && is->type != YPROF_FLOAT)
        binding_fail(L, "%s is not a number, so it has no min or max", is->name);
    into->min = is->type == YPROF_FLOAT ? yprof_float_cell(-INFINITY) : YPROF_NIL + 1;
    into->max = is->type == YPROF_FLOAT ? yprof_float_cell(INFINITY) : INT64_MAX;
    if (lua_getfield(L, table, "min") != LUA_TNIL)
        into->min = binding_to_cell(L, -1, query->data, is, ceil);
    if (lua_getfield(L, table, "max") != LUA_TNIL)
        into->max = binding_to_cell(L, -1, query->data, is, floor);
    if (into->min == YPROF_NIL || into->max == YPROF_NIL)
        binding_fail(L, "a bound of %s is not a number", is->name);
}

/* From the value on top of the stack. Returns the end of the conditions that it adds. */
static condition *read_conditions(lua_State *L, const yprof_query *query, size_t column,
                                  condition *next)
{
    static const char *const tests[] = {"min", "max", "any", "contains", NULL};
    const yprof_column *is = column_of(query, column);
    const int table = lua_gettop(L);
    if (!lua_istable(L, table)) {
        const yprof_cell value = exact_cell(L, table, query, column);
        *next =
            (condition){column, value == YPROF_NIL ? CONDITION_ANY : CONDITION_RANGE, value, value};
        return next + 1;
    }
    if (lua_rawlen(L, table) > 0)
        binding_fail(L, "for one of several values, write %s = {any = {...}}", is->name);
    binding_options(L, table, tests);
    const condition *first = next;
    if (lua_getfield(L, table, "any") != LUA_TNIL) {
        next->column = column;
        read_any(L, query, next++);
    }
    if (lua_getfield(L, table, "contains") != LUA_TNIL) {
        if (is->type != YPROF_STRING && is->type != YPROF_STACK)
            binding_fail(L, "%s is not text, so it contains nothing", is->name);
        *next++ = (condition){column, CONDITION_CONTAINS, .text = binding_text(L, -1, "contains")};
    }
    if (next == first || lua_getfield(L, table, "min") != LUA_TNIL ||
        lua_getfield(L, table, "max") != LUA_TNIL) {
        next->column = column;
        read_range(L, table, query, next++);
    }
    return next;
}

static int filter(lua_State *L, bool except)
{
    enum { MAX_CONDITIONS_PER_COLUMN = 3 };
    yprof_query *query = binding_check_query(L, 1);
    if (!lua_istable(L, 2))
        binding_fail(L, "give a table of conditions, such as {bytes = {min = \"1KiB\"}}");
    size_t count = 0;
    const char **names = binding_sorted_keys(L, 2, &count);
    condition *conditions =
        binding_scratch(L, count * MAX_CONDITIONS_PER_COLUMN, sizeof *conditions);
    condition *next = conditions;
    for (size_t i = 0; i < count; i++) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        lua_pushstring(L, names[i]);
        const size_t column = binding_column(L, -1, query);
        lua_rawget(L, 2);
        next = read_conditions(L, query, column, next);
    }
    binding_push_query(L, query_where(query, conditions, (size_t)(next - conditions), except),
                       NULL);
    return 1;
}

static int where(lua_State *L)
{
    return filter(L, false);
}

static int except(lua_State *L)
{
    return filter(L, true);
}

static int through(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    const bool glob = lua_istable(L, 2) && lua_getfield(L, 2, "glob") != LUA_TNIL;
    const condition holds = {query_find_type(query, YPROF_STACK),
                             glob ? CONDITION_GLOB : CONDITION_CONTAINS,
                             .text = binding_text(L, glob ? -1 : 2, "what to look for")};
    if (holds.column == NO_COLUMN)
        binding_fail(L, "this query has no stacks");
    binding_push_query(L, query_where(query, &holds, 1, false), NULL);
    return 1;
}

/* The event that the argument stands for in this heap, or -1 if it is a time. */
static int64_t exact_moment(lua_State *L, const stored_heap *heap)
{
    if (lua_type(L, 2) == LUA_TSTRING && strcmp(lua_tostring(L, 2), "peak") == 0)
        return heap ? heap->peak_event : 0;
    if (!lua_istable(L, 2))
        return -1;
    if (heap && luaL_getmetafield(L, 2, "heap") && lua_touserdata(L, -1) == heap &&
        luaL_getmetafield(L, 2, "event"))
        return YPROF_MIN(lua_tointeger(L, -1), heap->events);
    lua_getfield(L, 2, "time");
    lua_replace(L, 2);
    return -1;
}

static int live_at(lua_State *L)
{
    static const yprof_column moment = {"the time (or \"peak\")", YPROF_INT, YPROF_UNIT_TIME};
    yprof_query *query = binding_check_query(L, 1);
    const int64_t event = exact_moment(L, query->heap);
    yprof_error error;
    peak highest;
    if (event >= 0 && has_intervals(query))
        query = intervals_table_peak(query, &highest, &error)
                    ? query_live_at(query, highest.time, &error)
                    : NULL;
    else if (event >= 0)
        query = query_live_at_event(query, event, &error);
    else
        query = query_live_at(query, binding_to_cell(L, 2, query->data, &moment, floor), &error);
    binding_push_query(L, query, &error);
    return 1;
}

static int live_between(lua_State *L)
{
    static const yprof_column moment = {"each time", YPROF_INT, YPROF_UNIT_TIME};
    yprof_query *query = binding_check_query(L, 1);
    const int64_t from = binding_to_cell(L, 2, query->data, &moment, floor);
    const int64_t to = binding_to_cell(L, 3, query->data, &moment, floor);
    if (from > to)
        binding_fail(L, "give the earlier time first");
    if (!query->heap)
        binding_fail(L, "it needs the blocks of a heap, such as trace.allocs, ungrouped");
    yprof_error error;
    binding_push_query(L, query_live_between(query, from, to, &error), &error);
    return 1;
}

static int during(lua_State *L)
{
    static const char *const options[] = {"scope", NULL};
    static const char *const scopes[] = {"thread", "process", "any", NULL};
    yprof_query *query = binding_check_query(L, 1);
    yprof_query *periods = binding_check_query(L, 2);
    during_scope scope = SCOPE_USUAL;
    binding_options(L, 3, options);
    if (lua_getfield(L, 3, "scope") != LUA_TNIL)
        scope = SCOPE_THREAD + binding_choice(L, -1, "scope", scopes);
    yprof_error error;
    binding_push_query(L, query_during(query, periods, scope, &error), &error);
    return 1;
}

static int top(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    const size_t count = binding_count(L, 2, "the number of rows");
    binding_push_query(L, query_top(query, count, binding_amount(L, 3, query)), NULL);
    return 1;
}

static int sort(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    binding_push_query(L, query_sort(query, binding_column(L, 2, query)), NULL);
    return 1;
}

static int first_rows(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    binding_push_query(L, query_limit(query, binding_count(L, 2, "the number of rows")), NULL);
    return 1;
}

static int select_columns(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    const size_t count = (size_t)YPROF_MAX(lua_gettop(L) - 1, 1);
    binding_push_query(L, query_columns(query, binding_columns(L, query, count), count), NULL);
    return 1;
}

const binding_verb binding_filters[] = {
    {"where", where, 1},
    {"except", except, 1},
    {"through", through, 1},
    {"live_at", live_at, 1},
    {"live_between", live_between, 2},
    {"during", during, 2},
    {"top", top, 2},
    {"sort", sort, 1},
    {"limit", first_rows, 1},
    {"select", select_columns, ANY_COUNT},
    {0},
};
