/* The trace object: its tables are fields, beside its methods. */
#include "lua/query_objects.h"
#include "query/sites.h"

static const char trace_type[] = "yprof.trace";

/* A trace keeps the query of each table, so that `trace.frames:at(i)` in a loop goes on reading. */
static void forget_tables(lua_State *L, int index)
{
    index = lua_absindex(L, index);
    lua_newtable(L);
    lua_setiuservalue(L, index, 1);
}

void binding_push_trace(lua_State *L, dataset *data)
{
    *(dataset **)lua_newuserdatauv(L, sizeof(dataset *), 1) = data;
    luaL_setmetatable(L, trace_type);
    forget_tables(L, -1);
    query_count_memory(data->names->nodes.count * sizeof(yprof_node));
}

static dataset *check_trace(lua_State *L)
{
    dataset **held = luaL_testudata(L, 1, trace_type);
    if (!held || !*held)
        binding_fail(L, "call it on a trace, with a colon: trace:method(...)");
    return *held;
}

/* That a trace lacks what was chosen is news for the report's user, so no verb is named. */
static int push_chosen(lua_State *L, yprof_query *rows, const yprof_error *error)
{
    if (!rows)
        return luaL_error(L, "%s", error->text);
    binding_push_query(L, rows, NULL);
    return 1;
}

static int push_selection(lua_State *L, dataset *data, yprof_selection selection)
{
    yprof_error error;
    return push_chosen(L, query_select(data, &selection, &error), &error);
}

/* Other fields are ignored, so that a report can pass all its options. */
static yprof_selection read_selection(lua_State *L, int index)
{
    yprof_selection selection = {0};
    if (lua_isnoneornil(L, index))
        return selection;
    if (!lua_istable(L, index))
        binding_fail(L, "give a table such as {heap = \"mmap\", process = \"server\"}");
    lua_pushliteral(L, "heap");
    if (lua_rawget(L, index) != LUA_TNIL)
        selection.heap = binding_text(L, -1, "heap");
    lua_pushliteral(L, "process");
    if (lua_rawget(L, index) != LUA_TNIL)
        selection.process =
            lua_isinteger(L, -1) ? lua_tostring(L, -1) : binding_text(L, -1, "process");
    return selection;
}

static int table(lua_State *L)
{
    yprof_error error;
    dataset *data = check_trace(L);
    const char *name = binding_text(L, 2, "a table's name");
    if (!lua_isnoneornil(L, 3)) {
        yprof_selection selection = read_selection(L, 3);
        selection.table = name;
        return push_selection(L, data, selection);
    }
    lua_getiuservalue(L, 1, 1);
    if (lua_getfield(L, -1, name) == LUA_TNIL) {
        push_chosen(L, dataset_table(data, name, &error), &error); /* kept nil query */
        lua_pushvalue(L, -1);
        lua_setfield(L, -4, name);
    }
    return 1;
}

static int tables(lua_State *L)
{
    const dataset *data = check_trace(L);
    lua_newtable(L);
    for (size_t i = 0; dataset_table_name(data, i); i++) {
        lua_pushstring(L, dataset_table_name(data, i));
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int has(lua_State *L)
{
    const dataset *data = check_trace(L);
    lua_pushboolean(L, dataset_has(data, binding_text(L, 2, "a table's name")));
    return 1;
}

static void set_column_name(lua_State *L, const char *key, const yprof_column *column)
{
    if (column)
        binding_set_text(L, key, column->name);
}

static int describe(lua_State *L)
{
    static const char *const roles[] = {"",        "list",   "instants", "intervals",
                                        "counter", "frames", "passes",   "spans"};
    const trace *source = check_trace(L)->source;
    const stored_table *stored = trace_table(source, binding_text(L, 2, "a table's name"));
    if (!stored) {
        lua_pushnil(L);
        return 1;
    }
    const yprof_table_info *info = &stored->info;
    const yprof_column *value = yprof_flagged_column(info, YPROF_VALUE);
    lua_newtable(L);
    binding_set_text(L, "name", info->name);
    binding_set_text(L, "role", roles[info->role]);
    binding_set_text(L, "scope", info->scope == YPROF_PER_THREAD ? "thread" : "process");
    set_column_name(L, "stack", yprof_stack_column(info));
    set_column_name(L, "label", yprof_flagged_column(info, YPROF_LABEL));
    set_column_name(L, "value", value);
    if (value)
        binding_set_text(L, "unit", binding_unit_name(value));
    if (info->preferred_origin)
        binding_set_text(L, "preferred_origin", info->preferred_origin);
    return 1;
}

static int heap(lua_State *L)
{
    dataset *data = check_trace(L);
    const char *name = lua_isnoneornil(L, 2) ? NULL : binding_text(L, 2, "a heap's name");
    return push_selection(L, data, (yprof_selection){.heap = name});
}

static int blocks(lua_State *L)
{
    dataset *data = check_trace(L);
    return push_selection(L, data, read_selection(L, 2));
}

static int heaps(lua_State *L)
{
    const trace *source = check_trace(L)->source;
    lua_newtable(L);
    for (size_t i = 0; i < source->heaps.count; i++) {
        const yprof_heap_info *info = &source->heaps.items[i].info;
        lua_newtable(L);
        binding_set_text(L, "name", info->name);
        binding_set_int(L, "sample", info->sample);
        binding_set_flag(L, "collected", info->flags & YPROF_HEAP_COLLECTED);
        binding_set_flag(L, "scanned", info->flags & YPROF_HEAP_SCANNED);
        binding_set_flag(L, "addresses", !(info->flags & YPROF_HEAP_NO_ADDRESSES));
        binding_set_flag(L, "sizes", !(info->flags & YPROF_HEAP_NO_SIZES));
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int info(lua_State *L)
{
    const trace *source = check_trace(L)->source;
    lua_newtable(L);
    lua_pushstring(L, source->info.command);
    lua_setfield(L, -2, "command");
    binding_set_int(L, "started", source->info.started);
    binding_set_int(L, "first_time", source->start);
    binding_set_int(L, "duration", source->info.duration);
    binding_set_int(L, "lost_events", source->info.lost_events);
    binding_set_int(L, "format", source->format);
    binding_set_flag(L, "complete", source->info.complete);
    binding_set_flag(L, "finished", source->finished);
    binding_set_flag(L, "has_build_ids", source->has_build_ids);
    binding_set_text(L, "path", source->path ?: "");
    lua_newtable(L);
    for (lua_Integer i = 0; source->info.reasons[i]; i++) {
        lua_pushstring(L, source->info.reasons[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "reasons");
    return 1;
}

static int wrappers(lua_State *L)
{
    dataset *data = check_trace(L);
    if (!lua_istable(L, 2))
        binding_fail(L, "give a list of function names, such as {\"my_alloc\", \"pool_*\"}");
    for (lua_Integer i = 1; lua_rawgeti(L, 2, i) != LUA_TNIL; i++) {
        sites_add_rule(data, binding_text(L, -1, "a wrapper"));
        lua_pop(L, 1);
    }
    forget_tables(L, 1);
    lua_settop(L, 1);
    return 1;
}

static int site_mode(lua_State *L)
{
    dataset *data = check_trace(L);
    yprof_error error;
    for (int i = 2, last = lua_gettop(L); i <= last; i++) {
        const char *mode = binding_text(L, i, "a kind of site");
        if (!check_site_mode(mode, &error))
            binding_raise(L, &error);
        sites_add_rule(data, lua_pushfstring(L, "%c%s", RULE_MODE, mode));
        lua_pop(L, 1);
        forget_tables(L, 1);
    }
    lua_newtable(L);
    YPROF_EACH (rule, &data->names->rules.all) {
        if (**rule != RULE_MODE)
            continue;
        if (strcmp(*rule + 1, "default") == 0) {
            lua_pop(L, 1);
            lua_newtable(L);
        } else {
            lua_pushstring(L, *rule + 1);
            lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
        }
    }
    return 1;
}

static int match_sites(lua_State *L)
{
    dataset *data = check_trace(L);
    dataset **model = luaL_testudata(L, 2, trace_type);
    yprof_error error;
    if (!model || !*model)
        binding_fail(L, "give the trace to compare with, as in old:match_sites(new)");
    if (!sites_match(data, *model, &error))
        binding_raise(L, &error);
    forget_tables(L, 1);
    lua_settop(L, 1);
    return 1;
}

static int skipped_wrappers(lua_State *L)
{
    dataset *data = check_trace(L);
    if (!lua_istable(L, 2))
        binding_fail(L, "give a list of sites, such as {\"parse\"}");
    const size_t count = lua_rawlen(L, 2);
    uint32_t *ids = binding_scratch(L, count, sizeof *ids);
    sites_prepare(data);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, 2, (lua_Integer)i + 1);
        ids[i] = names_find(data->names, binding_text(L, -1, "a site"));
    }
    yprof_map wanted = {0};
    for (size_t i = 0; i < count; i++)
        *yprof_map_slot(&wanted, ids[i]) = 1;
    sites_add_names(data, &wanted);
    string_ids found = sites_skipped(data, &wanted);
    yprof_map_release(&wanted);
    lua_newtable(L);
    for (size_t i = 0; i < found.count; i++) {
        lua_pushstring(L, names_text(data->names, found.items[i]));
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    YPROF_RELEASE(&found);
    return 1;
}

/* The methods are the upvalue. */
static int trace_index(lua_State *L)
{
    dataset *data = check_trace(L);
    const char *name = binding_text(L, 2, "a trace's field");
    if (lua_getfield(L, lua_upvalueindex(1), name) != LUA_TNIL)
        return 1;
    if (dataset_has(data, name) || dataset_knows(data, name)) {
        lua_settop(L, 2);
        return table(L);
    }
    yprof_error error;
    yprof_error methods = {""};
    size_t count = 0;
    for (const char **each = binding_sorted_keys(L, lua_upvalueindex(1), &count); *each; each++)
        list_name(&methods, *each);
    dataset_table(data, name, &error);
    binding_fail(L, "%s; nor is it a method (there are: %s)", error.text, methods.text);
}

static int trace_text(lua_State *L)
{
    lua_pushfstring(L, "trace (%s)", check_trace(L)->source->info.command);
    return 1;
}

static int trace_collect(lua_State *L)
{
    dataset **held = lua_touserdata(L, 1);
    dataset_release(*held);
    *held = NULL;
    return 0;
}

void binding_open_trace(lua_State *L)
{
    static const luaL_Reg metamethods[] = {
        {"__tostring", trace_text}, {"__gc", trace_collect}, {NULL, NULL}};
    static const luaL_Reg methods[] = {{"table", table},
                                       {"tables", tables},
                                       {"has", has},
                                       {"heap", heap},
                                       {"heaps", heaps},
                                       {"blocks", blocks},
                                       {"info", info},
                                       {"wrappers", wrappers},
                                       {"describe", describe},
                                       {"site_mode", site_mode},
                                       {"match_sites", match_sites},
                                       {"skipped_wrappers", skipped_wrappers},
                                       {NULL, NULL}};
    binding_new_type(L, trace_type, metamethods); /* yp meta */
    luaL_newlib(L, methods);                      /* yp meta methods */
    lua_pushvalue(L, -1);
    lua_setfield(L, -4, "trace_methods");
    lua_pushcclosure(L, trace_index, 1);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}
