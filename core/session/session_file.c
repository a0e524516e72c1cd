/* Copies a session, as yprof.session has checked and flattened it, into a plan. */
#include "lua/calls.h"
#include "session/plan.h"

static void read_use(plan *self, lua_State *L, use_kind kind)
{
    plugin_use *added = plan_use(self, kind, text_field(L, "name"), text_field(L, "where"));
    for (int i = 1; push_item(L, "settings", i); i++, lua_pop(L, 1))
        use_set(added, text_field(L, "key"), text_field(L, "text"), text_field(L, "time"),
                text_field(L, "where"));
}

static bool read_session(plan *self, lua_State *L, yprof_error *error)
{
    static const struct {
        const char *key;
        use_kind kind;
    } lists[] = {{"sources", USE_SOURCE}, {"sinks", USE_SINK}, {"exporters", USE_EXPORTER}};

    for (size_t list = 0; list < YPROF_COUNT(lists); list++)
        for (int i = 1; push_item(L, lists[list].key, i); i++, lua_pop(L, 1))
            read_use(self, L, lists[list].kind);
    for (int i = 1; push_item(L, "run", i); i++, lua_pop(L, 1))
        YPROF_PUSH(&self->run, yprof_copy(lua_tostring(L, -1)));
    for (int i = 1; push_item(L, "settings", i); i++, lua_pop(L, 1)) {
        const char *key = text_field(L, "key");
        if (!plan_set(self, key, text_field(L, "text"), text_field(L, "time"), error))
            return yprof_blame(error, "%s%s", text_field(L, "where"), key);
    }
    return true;
}

bool plan_read(plan *self, const char *path, yprof_error *error)
{
    lua_State *L = script_state(self->script);
    lua_pushstring(L, path);
    const bool read = call_driver(L, "load_session", 1, 1, error) && read_session(self, L, error);
    lua_settop(L, 0);
    return read;
}
