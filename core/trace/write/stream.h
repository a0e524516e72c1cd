/* Rows on their way into one stream. The last chunk stays in memory. A commit either stores it
 * again, or adds only its new rows to the journal. */
#ifndef CORE_TRACE_WRITE_STREAM_H
#define CORE_TRACE_WRITE_STREAM_H

#include "trace/write/recorder.h"
#include "trace/write/writer.h"

typedef struct stream {
    recorder *owner;
    uint64_t id;
    uint64_t rows;
    uint64_t saved;   /* rows that were handed to the writer */
    uint64_t settled; /* rows that stay stored when the journal is emptied */
    uint64_t removed; /* chunks, from the first */
    bool has_gaps;    /* some full chunk is only in the journal */
    row_buffer open;  /* the last chunk, which always holds the last row */
} stream;

/* Stores the last chunk, which is full, and starts the next. */
void stream_seal(stream *self);

/* The most that stream_put takes of the store. */
uint64_t stream_put_cost(const stream *self);
/* Stores the last chunk under its own key. */
void stream_put(stream *self);
/* Adds the unsaved rows to the journal. */
void stream_journal(stream *self);

/* Removes the chunks that end before this row, which must exist, if the store can. */
void stream_remove_before(stream *self, uint64_t row);

/* Reserve space for the row first: see space.h. */
static inline __attribute__((always_inline)) void stream_add(stream *self, const void *row,
                                                             size_t width)
{
    if (__builtin_expect(self->open.count == CHUNK_ROWS, 0))
        stream_seal(self);
    self->rows++;
    rows_add(&self->open, row, width);
}

#define STREAM_ADD(self, row_type, ...) stream_add(self, &(row_type){__VA_ARGS__}, WIDTH(row_type))

#endif
