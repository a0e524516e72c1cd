/* The table `snapshots`: a row for each one that was taken, or could not be. The recorder's thread.
 */
#ifndef CORE_SNAPSHOT_TABLE_H
#define CORE_SNAPSHOT_TABLE_H

#include "trace/write/recorder.h"

typedef enum snapshot_reason {
    SNAPSHOT_REQUEST,
    SNAPSHOT_EXIT,
    SNAPSHOT_STOP, /* of the recording */
    SNAPSHOT_EXEC,
    SNAPSHOT_KILLED,
} snapshot_reason;

typedef struct snapshot_row {
    uint32_t index;
    int64_t time;
    uint32_t thread;
    snapshot_reason reason;
    int64_t pause;        /* or nil */
    const char *failure;  /* NULL if it was taken */
    const char *no_reach; /* NULL if reach was measured */
} snapshot_row;

typedef struct snapshot_table {
    yprof_table *table;
    yprof_names *names;
    uint32_t rows;
} snapshot_table;

/* False if a source has a table of that name. */
bool snapshot_table_open(snapshot_table *self, recorder *trace);
void snapshot_table_add(snapshot_table *self, const snapshot_row *row);

/* The index that the next row must have. */
static inline uint32_t snapshot_table_next(const snapshot_table *self)
{
    return self->rows + 1;
}

#endif
