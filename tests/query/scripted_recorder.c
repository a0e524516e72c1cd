#include "query/scripted_recorder.h"
#include "heap/heap.h"

#include <lauxlib.h>
#include <sys/stat.h>
#include <uv.h>

#include "lua/query_objects.h"
#include "plugins/source_hint.h"
#include "query/scan.h"
#include "support/memory_store.h"

enum { MOST_CELLS = 16 };

static recorder *writing;
static store *target;

static yprof_cell optional(lua_State *L, int index)
{
    return luaL_optinteger(L, index, YPROF_NIL);
}

static uint32_t id_at(lua_State *L, int index)
{
    return (uint32_t)luaL_optinteger(L, index, 0);
}

static int push_id(lua_State *L, uint32_t id)
{
    lua_pushinteger(L, id);
    return 1;
}

static int begin(lua_State *L)
{
    (void)L;
    target = YPROF_NEW(store, 1);
    *target = memory_store_new();
    writing = recorder_open(*target, "./test", 0);
    return 0;
}

/* pid, command, time */
static int image(lua_State *L)
{
    return push_id(L, recorder_begin_image(writing, optional(L, 1), YPROF_NIL,
                                           luaL_checkstring(L, 2), optional(L, 3)));
}

/* image, time */
static int exit_image(lua_State *L)
{
    recorder_end_image(writing, id_at(L, 1), optional(L, 2), IMAGE_EXITED, 0);
    return 0;
}

/* image, tid, name */
static int thread(lua_State *L)
{
    const uint32_t added = recorder_add_thread(writing, id_at(L, 1), optional(L, 2));
    recorder_name_thread(writing, added, luaL_checkstring(L, 3));
    return push_id(L, added);
}

/* module, then the function, file and line of each frame, innermost first */
static int place(lua_State *L)
{
    yprof_frame frames[MOST_CELLS];
    size_t count = 0;
    for (int at = 2; at < lua_gettop(L); at += 3)
        frames[count++] =
            (yprof_frame){lua_tostring(L, at), lua_tostring(L, at + 1), .line = id_at(L, at + 2)};
    const uint32_t added = names_add_location(recorder_names(writing), luaL_checkstring(L, 1), 16);
    names_describe(recorder_names(writing), added, frames, count);
    return push_id(L, added);
}

/* caller, place */
static int stack(lua_State *L)
{
    return push_id(L, names_child(recorder_names(writing), id_at(L, 1), id_at(L, 2)));
}

/* name, flags, sample */
static int heap(lua_State *L)
{
    const yprof_heap_info info = {luaL_checkstring(L, 1), id_at(L, 2), id_at(L, 3)};
    lua_pushlightuserdata(L, heap_declare(writing, &info));
    return 1;
}

/* heap, verb, time, thread, key, bytes, stack, type, weight */
static int event(lua_State *L)
{
    const yprof_heap_event one = {.verb = id_at(L, 2),
                                  .time = optional(L, 3),
                                  .thread = id_at(L, 4),
                                  .key = (uint64_t)optional(L, 5),
                                  .bytes = (uint64_t)luaL_optinteger(L, 6, 0),
                                  .stack = id_at(L, 7),
                                  .type = names_intern(recorder_names(writing), lua_tostring(L, 8)),
                                  .weight = id_at(L, 9)};
    heap_apply(lua_touserdata(L, 1), &one, 1);
    return 0;
}

/* name, then the name, type, unit and flags of each column */
static int table(lua_State *L)
{
    yprof_column columns[MOST_CELLS];
    size_t count = 0;
    for (int at = 2; at < lua_gettop(L); at += 4)
        columns[count++] = (yprof_column){lua_tostring(L, at), id_at(L, at + 1), id_at(L, at + 2),
                                          id_at(L, at + 3)};
    yprof_error error;
    yprof_table *declared = recorder_table(writing, lua_tostring(L, 1), columns, count, &error);
    if (!declared)
        return luaL_error(L, "%s", error.text);
    lua_pushlightuserdata(L, declared);
    return 1;
}

/* table, then each cell */
static int append(lua_State *L)
{
    yprof_cell cells[MOST_CELLS];
    for (int at = 2; at < MOST_CELLS + 2; at++) {
        yprof_cell *cell = &cells[at - 2];
        if (lua_type(L, at) == LUA_TSTRING)
            *cell = names_intern(recorder_names(writing), lua_tostring(L, at));
        else if (lua_isboolean(L, at))
            *cell = lua_toboolean(L, at);
        else if (lua_isnumber(L, at) && !lua_isinteger(L, at))
            *cell = yprof_float_cell(lua_tonumber(L, at));
        else
            *cell = optional(L, at);
    }
    table_append(lua_touserdata(L, 1), cells, 1);
    return 0;
}

static void free_store(void *context)
{
    memory_store_free(*(store *)context);
    free(context);
}

/* time, and whether recording finished: only then are there totals */
static int open_trace(lua_State *L)
{
    yprof_error error;
    if (!lua_toboolean(L, 2))
        recorder_commit(writing, optional(L, 1), true);
    else if (!recorder_finish(writing, optional(L, 1), &error))
        return luaL_error(L, "%s", error.text);
    recorder_close(writing);
    trace *opened = trace_open(*target, &error);
    if (!opened)
        return luaL_error(L, "%s", error.text);
    dataset *data = dataset_new(opened, free_store, target);
    dataset_set_source_hint(data, installed_source_hint);
    binding_push_trace(L, data);
    return 1;
}

static int interrupt(lua_State *L)
{
    query_interrupt(lua_toboolean(L, 1));
    return 0;
}

/* query, then the names of keys: whether counting by them reads the stored totals */
static int uses_totals(lua_State *L)
{
    const yprof_query *query = binding_check_query(L, 1);
    const size_t count = (size_t)lua_gettop(L) - 1;
    lua_pushboolean(L,
                    plan_read_mode(query, binding_columns(L, query, count), count).totals != NULL);
    return 1;
}

/* query, the kind of blocks, process, key: what an exporter would get from its trace */
static int selection(lua_State *L)
{
    const yprof_selection asked = {.size = sizeof asked,
                                   .table = "allocs",
                                   .blocks = id_at(L, 2),
                                   .process = lua_tostring(L, 3),
                                   .group = (const char *[]){lua_tostring(L, 4), NULL},
                                   .columns = (const char *[]){lua_tostring(L, 4), "bytes", NULL}};
    yprof_error error;
    binding_push_query(L, query_select(binding_check_query(L, 1)->data, &asked, &error), &error);
    return 1;
}

typedef struct watched_scan {
    const size_t *columns;
    size_t count;
    size_t batches_left; /* before it is interrupted */
    nlink_t most_tasks;
} watched_scan;

static nlink_t count_tasks(void)
{
    struct stat status = {0};
    stat("/proc/self/task", &status);
    return status.st_nlink;
}

static bool watch_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    watched_scan *self = context;
    const yprof_cell *cells[MOST_CELLS];
    self->most_tasks = YPROF_MAX(self->most_tasks, count_tasks());
    if (--self->batches_left == 0)
        query_interrupt(true);
    return cursor_gather(cursor, self->columns, self->count, cells, error);
}

static void run_watched(lua_State *L, watched_scan *scan)
{
    yprof_error error;
    if (!query_scan(binding_check_query(L, 1), (read_mode){0}, watch_batch, scan, &error))
        luaL_error(L, "%s", error.text);
}

/* query, then the names of the columns to read */
static int starts_threads(lua_State *L)
{
    const size_t count = (size_t)lua_gettop(L) - 1;
    const nlink_t before = count_tasks();
    watched_scan scan = {binding_columns(L, binding_check_query(L, 1), count), count, SIZE_MAX};
    run_watched(L, &scan);
    lua_pushboolean(L, scan.most_tasks > before);
    return 1;
}

/* query, the batch at which Ctrl-C comes */
static int interrupt_scan(lua_State *L)
{
    run_watched(L, &(watched_scan){.batches_left = id_at(L, 2)});
    return 0;
}

static int processors(lua_State *L)
{
    return push_id(L, uv_available_parallelism());
}

/* query, chunk: flips a bit of the first heap's allocations */
static int damage(lua_State *L)
{
    const store *memory = binding_check_query(L, 1)->data->context;
    yprof_chunk chunk = {{FIXED_STREAMS + PART_ALLOCS, id_at(L, 2)}};
    yprof_error error;
    if (!memory->calls->get(memory->self, &chunk, &error))
        return luaL_error(L, "%s", error.text);
    ((uint8_t *)chunk.data)[chunk.size / 2] ^= 1;
    return 0;
}

void scripted_recorder_open(lua_State *L)
{
    static const luaL_Reg functions[] = {{"begin", begin},
                                         {"image", image},
                                         {"exit", exit_image},
                                         {"thread", thread},
                                         {"place", place},
                                         {"stack", stack},
                                         {"heap", heap},
                                         {"event", event},
                                         {"table", table},
                                         {"append", append},
                                         {"open", open_trace},
                                         {"interrupt", interrupt},
                                         {"uses_totals", uses_totals},
                                         {"selection", selection},
                                         {"starts_threads", starts_threads},
                                         {"interrupt_scan", interrupt_scan},
                                         {"processors", processors},
                                         {"damage", damage},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
}
