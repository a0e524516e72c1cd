/* A stack as a Lua value: a list of frames, innermost first, made when it is first looked at. */
#include "lua/query_objects.h"
#include "query/sites.h"

static const char stack_type[] = "yprof.stack";
/* In the registry: a trace's frames by its dataset, for as long as one of its stacks holds them. */
static const char shared_frames[] = "yprof.frames";

enum { OWN_FRAMES = 1, SHARED_FRAMES };

void binding_push_stack(lua_State *L, dataset *data, uint32_t id)
{
    stack_object *stack = lua_newuserdatauv(L, sizeof *stack, SHARED_FRAMES);
    *stack = (stack_object){dataset_retain(data), id};
    luaL_setmetatable(L, stack_type);
}

const stack_object *binding_to_stack(lua_State *L, int index)
{
    const stack_object *stack = luaL_testudata(L, index, stack_type);
    return stack && stack->data ? stack : NULL;
}

static const stack_object *check_stack(lua_State *L)
{
    const stack_object *stack = binding_to_stack(L, 1);
    if (!stack)
        binding_fail(L, "the stack is closed");
    return stack;
}

static void push_new_frame(lua_State *L, yprof_names *names, uint32_t location_id, uint32_t depth,
                           bool wrapper)
{
    size_t count = 0;
    const symbol frame = names_symbols(names, location_id, &count)[depth];
    const char *path = names_text(names, names->locations.items[location_id].module);
    lua_createtable(L, 0, 9);
    binding_set_text(L, "name", names_text(names, frame.function));
    binding_set_text(L, "file", names_text(names, frame.file));
    binding_set_text(L, "module", basename(path));
    binding_set_text(L, "path", path);
    binding_set_text(L, "build_id", names_build_id(names, location_id));
    binding_set_int(L, "address",
                    *path ? (yprof_cell)names->locations.items[location_id].address : YPROF_NIL);
    binding_set_int(L, "line", frame.line ? frame.line : YPROF_NIL);
    binding_set_flag(L, "inlined", depth + 1 < count);
    binding_set_flag(L, "wrapper", wrapper);
}

/* A million stacks have only thousands of different frames. `shared` is where their table lies. */
static void push_frame(lua_State *L, int shared, yprof_names *names, uint32_t location_id,
                       uint32_t depth, bool in_runtime)
{
    const bool wrapper = in_runtime || names_frame_role(names, location_id, depth) != FRAME_SITE;
    const lua_Integer key = (lua_Integer)((uint64_t)depth << 33 | 2ULL * location_id | wrapper);
    if (lua_rawgeti(L, shared, key) != LUA_TNIL)
        return;
    lua_pop(L, 1);
    push_new_frame(L, names, location_id, depth, wrapper);
    lua_pushvalue(L, -1);
    lua_rawseti(L, shared, key);
}

/* Pushes them, has the stack at 1 hold them, and returns their index. */
static int push_shared_frames(lua_State *L, const dataset *data)
{
    lua_getfield(L, LUA_REGISTRYINDEX, shared_frames);
    if (lua_rawgetp(L, -1, data) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, -3, data);
    }
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, 1, SHARED_FRAMES);
    return lua_gettop(L);
}

/* Pushes the list of frames, which also holds `site`. */
static void push_frames(lua_State *L)
{
    const stack_object *stack = check_stack(L);
    if (lua_getiuservalue(L, 1, OWN_FRAMES) == LUA_TTABLE)
        return;
    yprof_names *names = stack->data->names;
    sites_prepare(stack->data);
    const uint32_t site_stack = stack_at_site(stack->data, stack->id);
    const uint32_t site_depth = stack_site(stack->data, stack->id)->depth;
    const yprof_cell outside_runtime = names_skip_runtime(names, stack->id);
    bool in_runtime = true;
    lua_Integer length = 0;
    const int shared = push_shared_frames(L, stack->data);
    lua_newtable(L);
    for (uint32_t id = stack->id; id; id = names->nodes.items[id].parent) {
        const uint32_t location_id = names->nodes.items[id].location;
        size_t count = 0;
        names_symbols(names, location_id, &count);
        in_runtime &= id != outside_runtime;
        if (id == site_stack)
            binding_set_int(L, "site", length + site_depth + 1);
        for (uint32_t depth = 0; depth < count; depth++) {
            push_frame(L, shared, names, location_id, depth, in_runtime);
            lua_rawseti(L, -2, ++length);
        }
    }
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, 1, OWN_FRAMES);
}

static int stack_index(lua_State *L)
{
    static const char *const fields[] = {"id", "site", NULL};
    if (lua_type(L, 2) != LUA_TNUMBER && binding_choice(L, 2, "stack field", fields) == 0) {
        lua_pushinteger(L, check_stack(L)->id);
        return 1;
    }
    push_frames(L);
    lua_pushvalue(L, 2);
    lua_rawget(L, -2);
    return 1;
}

static int stack_length(lua_State *L)
{
    push_frames(L);
    lua_pushinteger(L, (lua_Integer)lua_rawlen(L, -1));
    return 1;
}

static int stack_text(lua_State *L)
{
    const stack_object *stack = check_stack(L);
    yprof_names *names = stack->data->names;
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (uint32_t id = stack->id; id; id = names->nodes.items[id].parent) {
        size_t count = 0;
        names_symbols(names, names->nodes.items[id].location, &count);
        for (size_t depth = 0; depth < count; depth++) {
            const symbol frame =
                names_symbols(names, names->nodes.items[id].location, &count)[depth];
            luaL_addstring(&text, luaL_bufflen(&text) > 0 ? " < " : "");
            luaL_addstring(&text, names_text(names, frame.function));
        }
    }
    luaL_addstring(&text, stack->id ? "" : "(no stack)");
    luaL_pushresult(&text);
    return 1;
}

static int stack_equal(lua_State *L)
{
    const stack_object *a = binding_to_stack(L, 1);
    const stack_object *b = binding_to_stack(L, 2);
    lua_pushboolean(L, a && b && a->data == b->data && a->id == b->id);
    return 1;
}

static int stack_collect(lua_State *L)
{
    stack_object *stack = lua_touserdata(L, 1);
    dataset_release(stack->data);
    stack->data = NULL;
    return 0;
}

void binding_open_stack(lua_State *L)
{
    static const luaL_Reg metamethods[] = {{"__index", stack_index},   {"__len", stack_length},
                                           {"__tostring", stack_text}, {"__eq", stack_equal},
                                           {"__gc", stack_collect},    {NULL, NULL}};
    binding_new_type(L, stack_type, metamethods);
    lua_pop(L, 1);
    lua_newtable(L);
    lua_newtable(L);
    binding_set_text(L, "__mode", "v");
    lua_setmetatable(L, -2);
    lua_setfield(L, LUA_REGISTRYINDEX, shared_frames);
}
