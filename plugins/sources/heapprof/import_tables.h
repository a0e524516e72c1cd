/* The file's tables in the terms of the trace, and the trace's tables that the import fills. */
#ifndef HEAPPROF_IMPORT_TABLES_H
#define HEAPPROF_IMPORT_TABLES_H

#include <yprof/host.h>

#include "file.h"

enum { MILLISECOND = 1000000 };

typedef enum table_id {
    TABLE_TYPES,
    TABLE_CONTEXTS,
    TABLE_GCS,
    TABLE_SURVIVALS,
    TABLE_COUNTERS,
    TABLE_CHECKPOINTS,
    TABLE_CHECKPOINT_CONTEXTS,
    TABLE_CHECKPOINT_TYPES,
    TABLE_METHODS,
    TABLE_BACKTRACES,
    TABLE_COUNT,
} table_id;

/* Appends a row, in the order of the table's columns in import_tables.c. */
#define ADD_ROW(self, table, ...)                                                                  \
    (self)->host->append((self)->tables[table], (const yprof_cell[]){__VA_ARGS__}, 1)

/* What the objects of one context are. Without tables, the stack is "[context N]", the rest 0. */
typedef struct object_kind {
    uint32_t stack;
    uint32_t type; /* a string id */
    uint32_t size;
} object_kind;

typedef struct import_tables {
    const yprof_host *host;
    yprof_table *tables[TABLE_COUNT];
    YPROF_ARRAY(uint32_t) types; /* string ids */
    YPROF_ARRAY(object_kind) kinds;
} import_tables;

/* Declares the tables, and fills those that the file ends with. */
bool import_tables_open(import_tables *self, const yprof_host *host, const heapprof_file *file,
                        yprof_error *error);
void import_tables_close(import_tables *self);

void add_unknown_contexts(import_tables *self, uint32_t last_context);

static inline object_kind kind_of_context(import_tables *self, uint32_t context)
{
    if (__builtin_expect(context >= self->kinds.count, false))
        add_unknown_contexts(self, context);
    return self->kinds.items[context];
}

static inline yprof_cell nil_if_zero(uint64_t value)
{
    return value ? (yprof_cell)value : YPROF_NIL;
}

#endif
