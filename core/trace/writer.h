/* The thread that encodes chunks and puts them in the store, in the order given. */
#ifndef CORE_TRACE_WRITER_H
#define CORE_TRACE_WRITER_H

#include "trace/store.h"
#include <yprof/support/array.h>

typedef struct writer writer;

typedef YPROF_ARRAY(yprof_cell) cell_array;

writer *writer_start(store target);
void writer_stop(writer *self);

/* Takes the rows and leaves `cells` empty, often with a used buffer. Waits while the queue is long.
 * After a failure, these do nothing. */
void writer_put(writer *self, yprof_key key, size_t width, cell_array *cells);
void writer_commit(writer *self);
void writer_wait(writer *self);

typedef struct writer_status {
    const yprof_error *failure; /* NULL while all is well */
    uint64_t room;              /* bytes left in the store */
    uint64_t queued_cells;
} writer_status;

writer_status writer_check(writer *self);

#endif
