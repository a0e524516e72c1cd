/* Rows on their way into one stream. The last chunk stays in memory and is stored again at each
 * commit, so frequent commits leave no small chunks behind. */
#ifndef CORE_TRACE_STREAM_H
#define CORE_TRACE_STREAM_H

#include "trace/format.h"
#include "trace/writer.h"

typedef struct stream {
    writer *writer;
    uint64_t id;
    size_t width;
    uint64_t rows;
    cell_array open; /* the last chunk, which always holds the last row */
    bool changed;
} stream;

void stream_seal(stream *self);
/* Stores the last chunk, if it has changed. */
void stream_flush(stream *self);
/* Adds columns, which are nil in the rows so far. */
void stream_widen(stream *self, size_t width);

static inline void *cells_add(cell_array *cells, size_t width)
{
    const size_t count = cells->count + width;
    YPROF_RESERVE(cells, count);
    cells->count = count;
    return cells->items + count - width;
}

/* A new row, to be filled before the next call. */
static inline void *stream_add(stream *self)
{
    if (__builtin_expect(self->rows % CHUNK_ROWS == 0, 0))
        stream_seal(self);
    self->rows++;
    self->changed = true;
    return cells_add(&self->open, self->width);
}

#define STREAM_ADD(self, row_type, ...) (*(row_type *)stream_add(self) = (row_type){__VA_ARGS__})

#endif
