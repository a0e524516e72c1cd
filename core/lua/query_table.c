/* yp.table(columns, rows): a query over rows that a script made. */
#include <math.h>

#include "lua/query_objects.h"
#include "query/omitted.h"

enum { COLUMNS = 1, ROWS = 2 };

/* Those of yprof_unit, in its order; then those that stand for a type. */
static const char *const unit_names[] = {
    "id",     "count",   "bytes", "time",  "duration", "address", "ratio", "bytes_per_second",
    "number", "boolean", "text",  "stack", NULL};
enum { FIRST_TYPE_NAME = YPROF_UNIT_BYTES_PER_SECOND + 1 };

const char *binding_unit_name(const yprof_column *column)
{
    const bool numeric = column->type == YPROF_INT || (column->type == YPROF_FLOAT && column->unit);
    return unit_names[numeric ? column->unit : FIRST_TYPE_NAME + column->type - YPROF_FLOAT];
}

static void push_row(lua_State *L, size_t row)
{
    if (lua_rawgeti(L, ROWS, (lua_Integer)row + 1) != LUA_TTABLE)
        binding_fail(L, "row %zu must be a table, not %s", row + 1, luaL_typename(L, -1));
}

/* A row has its values by name, or in the order of the columns. */
static int push_value(lua_State *L, size_t row, size_t column, const char *name)
{
    push_row(L, row);
    if (lua_getfield(L, -1, name) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_rawgeti(L, -1, (lua_Integer)column + 1);
    }
    lua_remove(L, -2);
    return lua_type(L, -1);
}

/* The type that a column's values have, and the dataset of its stacks. */
static yprof_type infer_type(lua_State *L, size_t column, const char *name, dataset **data)
{
    yprof_type type = YPROF_INT;
    for (size_t row = 0; type == YPROF_INT && row < lua_rawlen(L, ROWS); row++) {
        const int kind = push_value(L, row, column, name);
        const stack_object *stack = binding_to_stack(L, -1);
        if (stack) {
            type = YPROF_STACK;
            *data = stack->data;
        } else if (kind == LUA_TSTRING || kind == LUA_TBOOLEAN) {
            type = kind == LUA_TSTRING ? YPROF_STRING : YPROF_BOOL;
        } else if (kind == LUA_TNUMBER && !lua_isinteger(L, -1)) {
            type = YPROF_FLOAT;
        }
        lua_pop(L, 1);
    }
    return type;
}

/* For a column with no unit given: that of the built-in columns of its name. */
static yprof_unit usual_unit(const char *name)
{
    static const struct {
        const char *ending;
        yprof_unit unit;
    } usual[] = {{"bytes", YPROF_UNIT_BYTES},       {"count", YPROF_UNIT_COUNT},
                 {"duration", YPROF_UNIT_DURATION}, {"lifetime", YPROF_UNIT_DURATION},
                 {"gpu_time", YPROF_UNIT_DURATION}, {"time", YPROF_UNIT_TIME},
                 {"address", YPROF_UNIT_ADDRESS}};
    for (size_t i = 0; i < YPROF_COUNT(usual); i++) {
        const size_t length = strlen(usual[i].ending);
        const char *end = name + strlen(name) - YPROF_MIN(length, strlen(name));
        if (strcmp(end, usual[i].ending) == 0 && (end == name || end[-1] == '_'))
            return usual[i].unit;
    }
    return YPROF_UNIT_NONE;
}

/* Pushes the field of a column's description, which may also stand at a position. */
static int push_part(lua_State *L, int table, const char *field, int position)
{
    if (lua_getfield(L, table, field) != LUA_TNIL)
        return lua_type(L, -1);
    lua_pop(L, 1);
    return lua_rawgeti(L, table, position);
}

static bool is_declared_float(lua_State *L, int entry)
{
    return lua_getfield(L, entry, "type") == LUA_TSTRING &&
           strcmp(lua_tostring(L, -1), "float") == 0;
}

static yprof_column read_column(lua_State *L, size_t index, dataset **data)
{
    const int entry = lua_gettop(L) + 1;
    const bool described = lua_rawgeti(L, COLUMNS, (lua_Integer)index + 1) == LUA_TTABLE;
    if (described)
        push_part(L, entry, "name", 1);
    yprof_column column = {binding_text(L, -1, "a column's name")};
    column.type = infer_type(L, index, column.name, data);
    column.unit = column.type <= YPROF_FLOAT ? usual_unit(column.name) : YPROF_UNIT_NONE;
    if (described && push_part(L, entry, "unit", 2) != LUA_TNIL) {
        const size_t named = binding_choice(L, -1, "unit", unit_names);
        const bool rate = named == YPROF_UNIT_RATIO || named == YPROF_UNIT_BYTES_PER_SECOND;
        const bool fractional = rate || named == FIRST_TYPE_NAME || is_declared_float(L, entry);
        const bool keeps_floats = fractional && column.type == YPROF_FLOAT;
        column.unit = named < FIRST_TYPE_NAME ? named : YPROF_UNIT_NONE;
        if (named > FIRST_TYPE_NAME)
            column.type = YPROF_FLOAT + named - FIRST_TYPE_NAME;
        else
            column.type = keeps_floats || named == YPROF_UNIT_RATIO ? YPROF_FLOAT : YPROF_INT;
    }
    bool amount = column.unit == YPROF_UNIT_BYTES || column.unit == YPROF_UNIT_COUNT ||
                  column.unit == YPROF_UNIT_DURATION;
    if (described && lua_getfield(L, entry, "amount") != LUA_TNIL)
        amount = lua_toboolean(L, -1);
    column.flags = amount ? YPROF_AMOUNT : 0;
    lua_settop(L, entry - 1);
    return column;
}

/* Every field of any row, in alphabetical order. */
static void infer_columns(lua_State *L)
{
    lua_newtable(L); /* seen */
    for (size_t row = 0; row < lua_rawlen(L, ROWS); row++) {
        push_row(L, row);
        for (lua_pushnil(L); lua_next(L, -2);) { /* seen row key value */
            lua_pushvalue(L, -2);
            lua_insert(L, -2);
            lua_rawset(L, -5);
        }
        lua_pop(L, 1);
    }
    size_t count = 0;
    const char **names = binding_sorted_keys(L, -1, &count);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_pushstring(L, names[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_replace(L, COLUMNS);
}

static void fill_column(lua_State *L, yprof_query *query, size_t index)
{
    const yprof_column *column = column_of(query, index);
    if (query_find(query, column->name) != index)
        binding_fail(L, "two columns are named \"%s\"", column->name);
    for (size_t row = 0; row < query->computed->rows; row++) {
        const int kind = push_value(L, row, index, column->name);
        if (kind == LUA_TNUMBER && column->type == YPROF_STRING)
            lua_tostring(L, -1);
        query->computed->columns[index][row] =
            kind == LUA_TNIL ? YPROF_NIL : binding_to_cell(L, -1, query->data, column, round);
        lua_pop(L, 1);
    }
}

/* From {rows = ..., COLUMN = ...} on top of the stack. */
static yprof_query *push_given_omitted(lua_State *L, const yprof_query *table)
{
    const int given = lua_gettop(L);
    yprof_column *columns = binding_scratch(L, table->shown.count + 1, sizeof *columns);
    size_t count = 0;
    columns[count++] = (yprof_column){"rows", YPROF_INT, YPROF_UNIT_COUNT};
    YPROF_EACH (shown, &table->shown) {
        const yprof_column *column = column_of(table, *shown);
        if (lua_getfield(L, given, column->name) != LUA_TNIL && column->type == YPROF_INT &&
            strcmp(column->name, "rows") != 0)
            columns[count++] = *column;
        lua_pop(L, 1);
    }
    yprof_query *omitted =
        binding_push_query(L, query_literal(table->data, columns, count, 1), NULL);
    for (size_t i = 0; i < count; i++) {
        if (lua_getfield(L, given, columns[i].name) != LUA_TNUMBER)
            binding_fail(L, "omitted.%s must be a number", columns[i].name);
        omitted->computed->columns[i][0] = binding_to_cell(L, -1, table->data, &columns[i], round);
        lua_pop(L, 1);
    }
    return omitted->computed->columns[0][0] > 0 ? omitted : NULL;
}

/* A list tells what was cut from it by its field `omitted`, or else by the query it came from. */
static void keep_omitted(lua_State *L, yprof_query *table)
{
    const int top = lua_gettop(L);
    yprof_query *omitted = NULL;
    lua_pushliteral(L, "omitted");
    if (lua_rawget(L, ROWS) == LUA_TTABLE)
        omitted = push_given_omitted(L, table);
    else if (luaL_getmetafield(L, ROWS, "cut") && binding_to_query(L, lua_gettop(L)))
        omitted = binding_push_omitted(L, binding_to_query(L, lua_gettop(L)));
    if (omitted)
        query_set_omitted(table, omitted);
    lua_settop(L, top);
}

int binding_make_table(lua_State *L)
{
    if (lua_gettop(L) == 1) {
        lua_pushnil(L);
        lua_insert(L, COLUMNS);
    }
    if (!lua_istable(L, ROWS) || !(lua_istable(L, COLUMNS) || lua_isnil(L, COLUMNS)))
        binding_fail(L, "give a list of columns, such as {{\"size\", \"bytes\"}}, and one of rows");
    if (lua_isnil(L, COLUMNS) || lua_rawlen(L, COLUMNS) == 0)
        infer_columns(L);
    const size_t count = lua_rawlen(L, COLUMNS);
    yprof_column *columns = binding_scratch(L, count, sizeof *columns);
    dataset *data = NULL;
    for (size_t i = 0; i < count; i++)
        columns[i] = read_column(L, i, &data);

    data = data ? dataset_retain(data) : dataset_new(NULL, NULL, NULL);
    yprof_query *query = query_literal(data, columns, count, lua_rawlen(L, ROWS));
    dataset_release(data);
    binding_push_query(L, query, NULL);
    for (size_t i = 0; i < count; i++)
        fill_column(L, query, i);
    keep_omitted(L, query);
    return 1;
}
