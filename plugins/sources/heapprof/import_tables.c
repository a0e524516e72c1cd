#include "import_tables.h"

#include <yprof/support/map.h>

/* clang-format off */
#define INT(name, unit) {name, YPROF_INT, YPROF_UNIT_##unit}
#define AMOUNT(name, unit) {name, YPROF_INT, YPROF_UNIT_##unit, YPROF_AMOUNT}
#define EVENT_NUMBER INT("event_number", NONE)
#define TYPE {"type", YPROF_STRING}

static const struct {
    const char *name;
    yprof_column columns[11];
} layouts[TABLE_COUNT] = {
    {"types", {INT("index", NONE), TYPE, INT("peak", BYTES)}},
    {"contexts", {INT("index", NONE), TYPE, INT("size", BYTES), INT("backtrace", NONE),
                  {"stack", YPROF_STACK}}},
    {"gcs", {INT("index", NONE), INT("time", TIME), INT("before", BYTES), INT("after", BYTES),
             AMOUNT("freed_objects", COUNT), INT("live_objects", COUNT), INT("heap_size", BYTES),
             INT("offset", NONE), {"thread", YPROF_THREAD}, EVENT_NUMBER}},
    {"survivals", {TYPE, INT("collections", COUNT), {"freed", YPROF_BOOL},
                   AMOUNT("objects", COUNT)}},
    {"counters", {{"name", YPROF_STRING}, INT("time", TIME), INT("value", BYTES),
                  {"thread", YPROF_THREAD}, EVENT_NUMBER}},
    {"checkpoints", {INT("index", NONE), INT("time", TIME), INT("objects", COUNT),
                     INT("bytes", BYTES), INT("offset", NONE), EVENT_NUMBER}},
    {"checkpoint_contexts", {INT("checkpoint", NONE), INT("context", NONE),
                             AMOUNT("objects", COUNT)}},
    {"checkpoint_types", {INT("checkpoint", NONE), INT("type_index", NONE), TYPE,
                          AMOUNT("bytes", BYTES)}},
    {"methods", {INT("index", NONE), {"name", YPROF_STRING}}},
    {"backtraces", {INT("index", NONE), INT("position", NONE), INT("method", NONE)}},
};
/* clang-format on */

/* Two assemblies may have types of one name. The second is "NAME (2)". */
static void add_types(import_tables *self, const heapprof_file *file)
{
    const yprof_host *host = self->host;
    yprof_map uses = {0};
    YPROF_EACH (type, &file->types) {
        uint32_t name = host->string(host, type->name, strlen(type->name));
        const uint64_t use = ++*yprof_map_slot(&uses, name);
        if (use > 1) {
            char *numbered = yprof_format("%s (%llu)", type->name, (unsigned long long)use);
            name = host->string(host, numbered, strlen(numbered));
            free(numbered);
        }
        ADD_ROW(self, TABLE_TYPES, type - file->types.items, name,
                type->peak_bytes < 0 ? YPROF_NIL : type->peak_bytes);
        YPROF_PUSH(&self->types, name);
    }
    yprof_map_release(&uses);
}

static void add_methods(import_tables *self, const heapprof_file *file)
{
    const yprof_host *host = self->host;
    YPROF_EACH (name, &file->methods)
        ADD_ROW(self, TABLE_METHODS, name - file->methods.items,
                host->string(host, *name, strlen(*name)));
    YPROF_EACH (each, &file->backtraces)
        for (uint32_t position = 0; position < each->depth; position++)
            ADD_ROW(self, TABLE_BACKTRACES, each - file->backtraces.items, position,
                    each->methods[position]);
}

static uint32_t add_call(const yprof_host *host, uint32_t caller, const char *function)
{
    return host->stack(host, caller, &(yprof_frame){function, "", ""});
}

static void add_kind(import_tables *self, object_kind kind, yprof_cell size, yprof_cell backtrace)
{
    ADD_ROW(self, TABLE_CONTEXTS, (yprof_cell)self->kinds.count, nil_if_zero(kind.type), size,
            backtrace, kind.stack);
    YPROF_PUSH(&self->kinds, kind);
}

static void add_contexts(import_tables *self, const heapprof_file *file)
{
    uint32_t *stacks = YPROF_NEW(uint32_t, file->backtraces.count);
    for (size_t i = 0; i < file->backtraces.count; i++) {
        const heapprof_backtrace *backtrace = &file->backtraces.items[i];
        for (uint32_t depth = backtrace->depth; depth-- > 0;)
            stacks[i] =
                add_call(self->host, stacks[i], file->methods.items[backtrace->methods[depth]]);
    }
    YPROF_EACH (each, &file->contexts)
        add_kind(self,
                 (object_kind){stacks[each->backtrace], self->types.items[each->type], each->size},
                 each->size, each->backtrace);
    free(stacks);
}

void add_unknown_contexts(import_tables *self, uint32_t last_context)
{
    while (self->kinds.count <= last_context) {
        char name[32];
        snprintf(name, sizeof name, "[context %zu]", self->kinds.count);
        add_kind(self, (object_kind){add_call(self->host, 0, name)}, YPROF_NIL, YPROF_NIL);
    }
}

bool import_tables_open(import_tables *self, const yprof_host *host, const heapprof_file *file,
                        yprof_error *error)
{
    self->host = host;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        size_t count = 0;
        while (layouts[i].columns[count].name)
            count++;
        self->tables[i] = host->table(host, layouts[i].name, layouts[i].columns, count, error);
        if (!self->tables[i])
            return false;
    }
    add_types(self, file);
    add_methods(self, file);
    add_contexts(self, file);
    return true;
}

void import_tables_close(import_tables *self)
{
    YPROF_RELEASE(&self->types);
    YPROF_RELEASE(&self->kinds);
}
