/* The `reused` of a group takes a scan of the heap, so a row gets it only when it is read. */
#include "lua/query_objects.h"

enum { QUERY = 1, POSITIONS, VALUES };

/* NO_COLUMN if the rows have all their fields. */
static size_t find_lazy_column(const yprof_query *query)
{
    size_t found = NO_COLUMN;
    for (size_t i = 0; !query->heap && i < query->columns.count; i++)
        if (query->columns.items[i].on_request)
            found = i;
    YPROF_EACH (shown, &query->shown)
        if (*shown == found)
            return NO_COLUMN;
    return found;
}

/* A row's __index. The upvalues are the query, each row's position, and the rows of that column. */
static int read_field(lua_State *L)
{
    yprof_query *query = binding_to_query(L, lua_upvalueindex(QUERY));
    size_t column = query ? find_lazy_column(query) : NO_COLUMN;
    if (column == NO_COLUMN || lua_type(L, 2) != LUA_TSTRING ||
        strcmp(lua_tostring(L, 2), column_of(query, column)->name) != 0)
        return 0;
    if (lua_isnil(L, lua_upvalueindex(VALUES))) {
        binding_push_query(L, query_columns(query, &column, 1), NULL);
        lua_getfield(L, -1, "rows");
        lua_insert(L, -2);
        lua_call(L, 1, 1);
        lua_replace(L, lua_upvalueindex(VALUES));
    }
    lua_pushvalue(L, 1);
    lua_rawget(L, lua_upvalueindex(POSITIONS));
    if (lua_gettable(L, lua_upvalueindex(VALUES)) == LUA_TTABLE)
        lua_getfield(L, -1, lua_tostring(L, 2));
    return 1;
}

void binding_push_lazy_fields(lua_State *L, yprof_query *query)
{
    if (find_lazy_column(query) == NO_COLUMN) {
        lua_pushnil(L);
        return;
    }
    lua_newtable(L);
    binding_push_query(L, query_retain(query), NULL);
    lua_newtable(L); /* meta query positions */
    lua_newtable(L);
    binding_set_text(L, "__mode", "k");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -4, POSITIONS);
    lua_pushnil(L);
    lua_pushcclosure(L, read_field, VALUES);
    lua_setfield(L, -2, "__index");
}

void binding_set_lazy_fields(lua_State *L, uint64_t row)
{
    if (lua_istable(L, -1)) {
        lua_rawgeti(L, -1, POSITIONS); /* row meta positions */
        lua_pushvalue(L, -3);
        lua_pushinteger(L, (lua_Integer)row + 1);
        lua_rawset(L, -3);
        lua_pop(L, 1);
    }
    lua_setmetatable(L, -2);
}
