/* The thread that encodes chunks and puts them in the store, in the order given. */
#ifndef CORE_TRACE_WRITE_WRITER_H
#define CORE_TRACE_WRITE_WRITER_H

#include "trace/rows.h"
#include "trace/store.h"

typedef struct writer writer;

writer *writer_start(store target);
void writer_stop(writer *self);

/* With more than 1, further threads encode the chunks that have to wait. */
void writer_set_threads(writer *self, size_t threads);

/* An empty buffer, if possible a used one with space for a whole chunk. */
row_buffer writer_buffer(writer *self, size_t width);

/* Takes the rows, and waits while the queue is long. After a failure, these do nothing. */
void writer_put(writer *self, yprof_key key, row_buffer rows);
/* Pieces wait, encoded, until writer_put_pieces stores them as one chunk of the journal. */
void writer_add_piece(writer *self, yprof_key key, row_buffer rows);
void writer_put_pieces(writer *self, yprof_key key);
void writer_remove(writer *self, yprof_key key);
/* For work that calls the store itself, which takes writes from only this one thread. */
typedef bool writer_task(void *context, yprof_error *error);
void writer_call(writer *self, writer_task *task, void *context);
void writer_commit(writer *self);
void writer_wait(writer *self);

typedef struct writer_status {
    const yprof_error *failure; /* NULL while all is well */
    int64_t space;              /* bytes left in the store after the queue, in the worst case */
    uint64_t uncommitted;       /* bytes stored that no commit, done or queued, covers */
} writer_status;

writer_status writer_check(writer *self);

#endif
