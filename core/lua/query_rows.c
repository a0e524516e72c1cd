/* The verbs that bring rows into Lua. */
#include "lua/query_objects.h"
#include "query/omitted.h"

static const char reader_type[] = "yprof.reader";

typedef struct reader {
    yprof_cursor *cursor; /* NULL after the last row */
    uint64_t passed;      /* rows before its batch */
    size_t row;           /* the next one of the batch */
    uint64_t skipped;     /* for `at`: rows of the query before the cursor's first */
} reader;

static int reader_close(lua_State *L)
{
    reader *self = lua_touserdata(L, 1);
    cursor_close(self->cursor);
    self->cursor = NULL;
    return 0;
}

/* Its user value is the metatable of its rows, or nil. */
static reader *push_reader(lua_State *L, yprof_query *query)
{
    yprof_error error;
    reader *self = lua_newuserdatauv(L, sizeof *self, 1);
    *self = (reader){0};
    luaL_setmetatable(L, reader_type);
    self->cursor = cursor_open(query, &error);
    if (!self->cursor)
        binding_raise(L, &error);
    binding_push_lazy_fields(L, query);
    lua_setiuservalue(L, -2, 1);
    return self;
}

/* Moves on to the batch that holds `row`, which may lie beyond this one. False at the end. */
static bool reach_row(lua_State *L, reader *self)
{
    yprof_error error;
    while (self->cursor && self->row >= self->cursor->batch.rows) {
        self->passed += self->cursor->batch.rows;
        self->row -= self->cursor->batch.rows;
        const yprof_batch *next = cursor_skip(self->cursor, self->row, &error);
        if (!next || next->rows == 0) {
            cursor_close(self->cursor);
            self->cursor = NULL;
        }
        if (!next)
            binding_raise(L, &error);
    }
    return self->cursor != NULL;
}

/* Of the reader at `index`. At the end, pushes nothing. */
static bool push_next_row(lua_State *L, int index)
{
    reader *self = lua_touserdata(L, index);
    if (!reach_row(L, self))
        return false;
    const yprof_batch *batch = &self->cursor->batch;
    lua_createtable(L, 0, (int)batch->column_count);
    for (size_t i = 0; i < batch->column_count; i++) {
        const yprof_cell cell = batch->cells[i][self->row];
        if (cell == YPROF_NIL)
            continue;
        binding_push_cell(L, self->cursor->query->data, batch->columns[i].type, cell);
        lua_setfield(L, -2, batch->columns[i].name);
    }
    lua_getiuservalue(L, index, 1);
    binding_set_lazy_fields(L, self->passed + self->row++);
    return true;
}

static int next_streamed(lua_State *L)
{
    return push_next_row(L, lua_upvalueindex(1));
}

/* The fourth value closes the cursor when a loop is left early. */
static int each(lua_State *L)
{
    push_reader(L, binding_check_query(L, 1)); /* reader */
    lua_pushvalue(L, -1);
    lua_pushcclosure(L, next_streamed, 1); /* reader next */
    lua_pushnil(L);
    lua_pushnil(L);
    lua_rotate(L, -4, -1); /* next nil nil reader */
    return 4;
}

/* A list's __call, with (list, nil, the row before). The upvalue is where that row last was. */
static int next_listed(lua_State *L)
{
    lua_Integer at = lua_tointeger(L, lua_upvalueindex(1));
    lua_settop(L, 3);
    lua_rawgeti(L, 1, at);
    if (!lua_rawequal(L, 3, -1) || lua_isnil(L, 3))
        for (at = 0; !lua_isnil(L, 3) && lua_rawgeti(L, 1, ++at) && !lua_rawequal(L, 3, -1);)
            lua_pop(L, 1);
    lua_pushinteger(L, at + 1);
    lua_replace(L, lua_upvalueindex(1));
    lua_rawgeti(L, 1, at + 1);
    return 1;
}

static int rows(lua_State *L)
{
    lua_settop(L, 1);
    push_reader(L, binding_check_query(L, 1));
    lua_newtable(L);
    for (lua_Integer count = 1; push_next_row(L, 2); count++)
        lua_rawseti(L, -2, count);
    lua_createtable(L, 0, 1); /* list meta */
    lua_pushinteger(L, 0);
    lua_pushcclosure(L, next_listed, 1);
    lua_setfield(L, -2, "__call");
    if (query_may_omit(binding_to_query(L, 1))) { /* for yp.table */
        lua_pushvalue(L, 1);
        lua_setfield(L, -2, "cut");
    }
    lua_setmetatable(L, -2);
    return 1;
}

static int push_row_at(lua_State *L, yprof_query *query, uint64_t position)
{
    if (position == 0) {
        lua_pushnil(L);
        return 1;
    }
    query = query_limit(query, position);
    query = query_replace(query, query_slice(query, position - 1, 1));
    push_reader(L, binding_push_query(L, query, NULL));
    lua_toclose(L, -1);
    if (!push_next_row(L, lua_gettop(L)))
        lua_pushnil(L);
    return 1;
}

static bool can_reach(const reader *self, uint64_t row)
{
    return self && self->cursor && row >= self->skipped + self->passed;
}

/* From the second call on, the query keeps a reader as its user value, so a loop reads it once. */
static int at(lua_State *L)
{
    enum { KEPT = 3 };
    yprof_query *query = binding_check_query(L, 1);
    const uint64_t position = binding_count(L, 2, "the row's position");
    lua_settop(L, 2);
    if (position == 0)
        return push_row_at(L, query, position);
    if (lua_getiuservalue(L, 1, 1) == LUA_TNIL) {
        lua_pushboolean(L, true);
        lua_setiuservalue(L, 1, 1);
        return push_row_at(L, query, position);
    }
    const uint64_t row = position - 1;
    reader *self = lua_touserdata(L, KEPT);
    if (!can_reach(self, row)) {
        const uint64_t skipped = row - row % CHUNK_ROWS;
        query_count_memory(query->shown.count * CHUNK_ROWS * sizeof(yprof_cell));
        self = push_reader(L, binding_push_query(L, query_slice(query, skipped, INT64_MAX), NULL));
        self->skipped = skipped;
        lua_copy(L, -1, KEPT);
        lua_setiuservalue(L, 1, 1);
    }
    self->row = row - self->skipped - self->passed;
    if (!push_next_row(L, KEPT))
        lua_pushnil(L);
    return 1;
}

static int latest(lua_State *L)
{
    yprof_query *query = binding_check_query(L, 1);
    uint64_t count = 0;
    yprof_error error;
    if (!query_row_count(query, &count, &error))
        binding_raise(L, &error);
    return push_row_at(L, query, count);
}

static int columns(lua_State *L)
{
    static const char *const types[] = {"integer", "float", "boolean", "string", "stack"};
    const yprof_query *query = binding_check_query(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < query->shown.count; i++) {
        const yprof_column *column = column_of(query, query->shown.items[i]);
        lua_newtable(L);
        binding_set_text(L, "name", column->name);
        binding_set_text(L, "type", types[column->type]);
        binding_set_text(L, "unit", binding_unit_name(column));
        binding_set_flag(L, "amount", column->flags & YPROF_AMOUNT);
        if (is_weight(column))
            binding_set_flag(L, "weight", true);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

yprof_query *binding_push_omitted(lua_State *L, yprof_query *query)
{
    yprof_query *found = NULL;
    yprof_error error;
    if (!query_omitted(query, &found, &error))
        binding_raise(L, &error);
    if (found)
        return binding_push_query(L, found, NULL);
    lua_pushnil(L);
    return NULL;
}

static int omitted(lua_State *L)
{
    binding_push_omitted(L, binding_check_query(L, 1));
    return 1;
}

const binding_verb binding_readers[] = {
    {"rows", rows, 0},       {"each", each, 0},       {"at", at, 1}, {"latest", latest, 0},
    {"columns", columns, 0}, {"omitted", omitted, 0}, {0},
};

void binding_open_rows(lua_State *L)
{
    static const luaL_Reg metamethods[] = {
        {"__gc", reader_close}, {"__close", reader_close}, {NULL, NULL}};
    binding_new_type(L, reader_type, metamethods);
    lua_pop(L, 1);
}
