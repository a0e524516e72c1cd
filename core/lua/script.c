#include "lua/script.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdatomic.h>

#include "lua/calls.h"
#include "lua/native.h"

struct script {
    lua_State *_Atomic state;
    open_options open_options;
};

script *script_new(void)
{
    return YPROF_NEW(script, 1);
}

void script_close(script *self)
{
    if (self->state)
        lua_close(self->state);
    self->state = NULL;
}

void script_free(script *self)
{
    script_close(self);
    free(self);
}

static atomic_bool is_interrupted;

/* The hook stays, so that a script cannot catch the error and go on. */
static void fail_if_interrupted(lua_State *L, lua_Debug *where)
{
    (void)where;
    if (!is_interrupted)
        return;
    lua_sethook(L, fail_if_interrupted, LUA_MASKCOUNT, 1);
    lua_pushliteral(L, "interrupted");
    lua_error(L);
}

/* Each coroutine has a hook of its own, which a signal handler cannot reach. So they poll. The
 * upvalue is coroutine.create or coroutine.wrap. */
static int make_polling_coroutine(lua_State *L)
{
    enum { INSTRUCTIONS = 10000 };
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    const int made = lua_gettop(L);
    if (lua_isfunction(L, made))
        lua_getupvalue(L, made, 1);
    if (lua_isthread(L, -1))
        lua_sethook(lua_tothread(L, -1), fail_if_interrupted, LUA_MASKCOUNT, INSTRUCTIONS);
    lua_settop(L, made);
    return 1;
}

static void make_coroutines_poll(lua_State *L)
{
    static const char *const makers[] = {"create", "wrap"};
    lua_getglobal(L, "coroutine");
    for (size_t i = 0; i < YPROF_COUNT(makers); i++) {
        lua_getfield(L, -1, makers[i]);
        lua_pushcclosure(L, make_polling_coroutine, 1);
        lua_setfield(L, -2, makers[i]);
    }
    lua_pop(L, 1);
}

lua_State *script_state(script *self)
{
    if (!self->state) {
        lua_State *L = yprof_allocated(luaL_newstate());
        luaL_openlibs(L);
        make_coroutines_poll(L);
        native_install(L, &self->open_options);
        self->state = L;
    }
    return self->state;
}

static bool call_with_text(script *self, const char *function, const char *text, yprof_error *error)
{
    lua_State *L = script_state(self);
    lua_pushstring(L, text);
    return call_driver(L, function, 1, 0, error);
}

bool script_add_report(script *self, const char *name, yprof_error *error)
{
    return call_with_text(self, "add_report", name, error);
}

bool script_add_query(script *self, const char *expression, yprof_error *error)
{
    return call_with_text(self, "add_query", expression, error);
}

bool script_list(script *self, const char *name, yprof_error *error)
{
    return call_with_text(self, "list", name, error);
}

string_list script_settable(script *self, bool owners)
{
    string_list names = {0};
    lua_State *L = self->state;
    yprof_error ignored;
    if (!L || !call_driver(L, "settable", 0, 1, &ignored))
        return names;
    for (int i = 1; push_item(L, owners ? "reports" : "options", i); i++, lua_pop(L, 1))
        YPROF_PUSH(&names, yprof_copy(lua_tostring(L, -1)));
    lua_pop(L, 1);
    return names;
}

size_t script_report_count(script *self)
{
    string_list names = script_settable(self, true);
    const size_t count = names.count;
    string_list_release(&names);
    return count;
}

bool script_set(script *self, const char *owner, const char *key, const char *text, bool *taken,
                yprof_error *error)
{
    lua_State *L = self->state;
    if (!L)
        return true;
    lua_pushstring(L, owner);
    lua_pushstring(L, key);
    lua_pushstring(L, text);
    if (!call_driver(L, "set", 3, 1, error))
        return false;
    *taken |= lua_toboolean(L, -1);
    lua_pop(L, 1);
    return true;
}

bool script_prepare(script *self, yprof_error *error)
{
    return !self->state || call_driver(self->state, "prepare", 0, 0, error);
}

void script_set_open_options(script *self, const char *store, const string_list *wrappers)
{
    self->open_options = (open_options){store, wrappers};
}

void script_interrupt(script *self)
{
    is_interrupted = true;
    if (self->state)
        lua_sethook(self->state, fail_if_interrupted, LUA_MASKCOUNT, 1);
}
