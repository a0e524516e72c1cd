/* Arguments and cells, between Lua and C. */
#include <math.h>
#include <yprof/support/units.h>

#include "lua/query_objects.h"

void binding_raise(lua_State *L, const yprof_error *error)
{
    lua_Debug call;
    const bool named =
        lua_getstack(L, 0, &call) && lua_getinfo(L, "n", &call) && call.name &&
        (strcmp(call.namewhat, "method") == 0 || strcmp(call.namewhat, "field") == 0);
    luaL_error(L, "%s%s%s", named ? call.name : "", named ? ": " : "", error->text);
    abort();
}

void binding_fail(lua_State *L, const char *format, ...)
{
    yprof_error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    binding_raise(L, &error);
}

void binding_new_type(lua_State *L, const char *name, const luaL_Reg *metamethods)
{
    luaL_newmetatable(L, name);
    luaL_setfuncs(L, metamethods, 0);
    /* Scripts see only the name, so none can run __gc on an object that is still in use. */
    lua_pushstring(L, name);
    lua_setfield(L, -2, "__metatable");
}

void *binding_scratch(lua_State *L, size_t count, size_t size)
{
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    return memset(lua_newuserdatauv(L, count * size, 0), 0, count * size);
}

static _Noreturn void refuse(lua_State *L, int index, const char *what, const char *wanted)
{
    if (lua_isnone(L, index))
        binding_fail(L, "%s is missing: give %s", what, wanted);
    const char *quote = lua_type(L, index) == LUA_TSTRING ? "\"" : "";
    const char *given = lua_istable(L, index) ? "a table" : luaL_tolstring(L, index, NULL);
    binding_fail(L, "%s must be %s, not %s%s%s", what, wanted, quote, given, quote);
}

const char *binding_text(lua_State *L, int index, const char *what)
{
    if (lua_type(L, index) != LUA_TSTRING)
        refuse(L, index, what, "text");
    return lua_tostring(L, index);
}

size_t binding_count(lua_State *L, int index, const char *what)
{
    int whole = false;
    const lua_Integer count = lua_tointegerx(L, index, &whole);
    if (lua_type(L, index) == LUA_TNUMBER && lua_tonumber(L, index) >= 0x1p63)
        return LUA_MAXINTEGER;
    if (lua_type(L, index) != LUA_TNUMBER || !whole || count < 0)
        refuse(L, index, what, "a whole number from 0");
    return (size_t)count;
}

size_t binding_choice(lua_State *L, int index, const char *what, const char *const *choices)
{
    const char *given = binding_text(L, index, what);
    yprof_error valid = {""};
    for (size_t i = 0; choices[i]; i++) {
        if (strcmp(choices[i], given) == 0)
            return i;
        list_name(&valid, choices[i]);
    }
    binding_fail(L, "no %s \"%s\" (there are: %s)", what, given, valid.text);
}

void binding_options(lua_State *L, int index, const char *const *valid)
{
    if (lua_isnoneornil(L, index)) {
        lua_settop(L, YPROF_MAX(index, lua_gettop(L)));
        lua_newtable(L);
        lua_replace(L, index);
    }
    if (!lua_istable(L, index))
        refuse(L, index, "the options", "a table");
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        binding_choice(L, -2, "option", valid);
}

size_t binding_column(lua_State *L, int index, const yprof_query *query)
{
    size_t column = 0;
    yprof_error error;
    if (!query_column_named(query, binding_text(L, index, "a column's name"), &column, &error))
        binding_raise(L, &error);
    return column;
}

size_t binding_amount(lua_State *L, int index, const yprof_query *query)
{
    yprof_error error;
    size_t column = lua_isnoneornil(L, index) ? NO_COLUMN : binding_column(L, index, query);
    if ((column == NO_COLUMN && !query_default_amount(query, &column, &error)) ||
        !query_needs_number(query, column, &error))
        binding_raise(L, &error);
    return column;
}

size_t binding_weight(lua_State *L, int index, const yprof_query *query)
{
    const bool counts = lua_type(L, index) == LUA_TSTRING &&
                        strcmp(lua_tostring(L, index), "count") == 0 &&
                        query_find(query, "count") == NO_COLUMN;
    return counts ? NO_COLUMN : binding_amount(L, index, query);
}

const size_t *binding_columns(lua_State *L, const yprof_query *query, size_t count)
{
    lua_settop(L, YPROF_MAX(lua_gettop(L), (int)count + 1));
    size_t *columns = binding_scratch(L, count, sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = binding_column(L, (int)i + 2, query);
    return columns;
}

void binding_push_cell(lua_State *L, dataset *data, yprof_type type, yprof_cell cell)
{
    if (cell == YPROF_NIL)
        lua_pushnil(L);
    else if (type == YPROF_FLOAT)
        lua_pushnumber(L, yprof_cell_float(cell));
    else if (type == YPROF_BOOL)
        lua_pushboolean(L, cell != 0);
    else if (type == YPROF_STRING)
        lua_pushstring(L, names_text(data->names, cell));
    else if (type == YPROF_STACK)
        binding_push_stack(L, data, (uint32_t)cell);
    else
        lua_pushinteger(L, cell);
}

void binding_set_int(lua_State *L, const char *field, yprof_cell value)
{
    binding_push_cell(L, NULL, YPROF_INT, value);
    lua_setfield(L, -2, field);
}

void binding_set_text(lua_State *L, const char *field, const char *text)
{
    lua_pushstring(L, *text ? text : NULL);
    lua_setfield(L, -2, field);
}

void binding_set_flag(lua_State *L, const char *field, bool flag)
{
    lua_pushboolean(L, flag);
    lua_setfield(L, -2, field);
}

static yprof_cell parse_quantity(lua_State *L, int index, const yprof_column *column)
{
    const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : NULL;
    const bool time = column->unit == YPROF_UNIT_TIME || column->unit == YPROF_UNIT_DURATION;
    const bool size =
        column->unit == YPROF_UNIT_BYTES || column->unit == YPROF_UNIT_BYTES_PER_SECOND;
    int whole = false;
    int64_t value = column->unit == YPROF_UNIT_ADDRESS ? lua_tointegerx(L, index, &whole) : 0;
    if (whole)
        return value;
    if (!text || !(time || size))
        refuse(L, index, column->name, "a number");
    yprof_error error;
    if (!(time ? yprof_parse_time : yprof_parse_bytes)(text, &value, &error))
        binding_fail(L, "%s: %s", column->name, error.text);
    return value;
}

static yprof_cell number_cell(lua_State *L, int index, const yprof_column *column,
                              double (*round)(double))
{
    if (lua_type(L, index) != LUA_TNUMBER || lua_isinteger(L, index)) {
        const yprof_cell whole = lua_isinteger(L, index)
                                     ? YPROF_MAX(lua_tointeger(L, index), YPROF_NIL + 1)
                                     : parse_quantity(L, index, column);
        return column->type == YPROF_FLOAT ? yprof_float_cell((double)whole) : whole;
    }
    const double number = lua_tonumber(L, index);
    if (isnan(number))
        return YPROF_NIL;
    if (column->type == YPROF_FLOAT)
        return yprof_float_cell(number);
    if (fabs(number) >= 0x1p63)
        return number < 0 ? YPROF_NIL + 1 : INT64_MAX;
    return (yprof_cell)round(number);
}

yprof_cell binding_to_cell(lua_State *L, int index, dataset *data, const yprof_column *column,
                           double (*round)(double))
{
    if (column->type == YPROF_STRING)
        return names_intern(data->names, binding_text(L, index, column->name));
    if (column->type == YPROF_BOOL) {
        if (!lua_isboolean(L, index))
            refuse(L, index, column->name, "true or false");
        return lua_toboolean(L, index);
    }
    if (column->type == YPROF_STACK) {
        const stack_object *stack = binding_to_stack(L, index);
        if (!stack)
            refuse(L, index, column->name, "a stack");
        if (stack->data != data)
            binding_fail(L, "%s is a stack of another trace: compare traces with diff",
                         column->name);
        return stack->id;
    }
    return number_cell(L, index, column, round);
}
