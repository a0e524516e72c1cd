/* Rows on their way into one stream. The last chunk stays in memory and is stored again at each
 * commit, so frequent commits leave no small chunks behind. */
#ifndef CORE_TRACE_WRITE_STREAM_H
#define CORE_TRACE_WRITE_STREAM_H

#include "trace/format.h"
#include "trace/write/writer.h"

typedef struct stream {
    writer *writer;
    uint64_t id;
    uint64_t rows;
    row_buffer open; /* the last chunk, which always holds the last row */
    bool changed;
} stream;

void stream_seal(stream *self);
/* Stores the last chunk, if it has changed. */
void stream_flush(stream *self);
void stream_replace_last(stream *self, const void *row);

static inline __attribute__((always_inline)) void stream_add(stream *self, const void *row,
                                                             size_t width)
{
    if (__builtin_expect(self->open.count == CHUNK_ROWS, 0))
        stream_seal(self);
    self->rows++;
    self->changed = true;
    rows_add(&self->open, row, width);
}

#define STREAM_ADD(self, row_type, ...) stream_add(self, &(row_type){__VA_ARGS__}, WIDTH(row_type))

#endif
