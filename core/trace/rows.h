/* Rows that wait to be encoded, kept a column at a time as the codec reads them. */
#ifndef CORE_TRACE_ROWS_H
#define CORE_TRACE_ROWS_H

#include <yprof/model.h>
#include <yprof/support/memory.h>

/* With only its width set, it is empty. Free `cells`. */
typedef struct row_buffer {
    yprof_cell *cells; /* column after column, `capacity` apart */
    size_t width;
    size_t count, capacity;
} row_buffer;

/* A copy with this shape, which is no smaller than the rows. Added columns are nil. */
row_buffer rows_copy(const row_buffer *self, size_t width, size_t capacity);
/* A copy of the last rows. */
row_buffer rows_last(const row_buffer *self, size_t count);
void rows_reshape(row_buffer *self, size_t width, size_t capacity);
void rows_grow(row_buffer *self);

static inline yprof_cell *rows_column(const row_buffer *self, size_t column)
{
    return self->cells + column * self->capacity;
}

/* Writes a row whose first cell is at `cells`. `width` and `capacity` are the buffer's; where the
 * width is a constant, the loop unrolls. */
static inline __attribute__((always_inline)) void rows_set(yprof_cell *cells, size_t capacity,
                                                           const void *row, size_t width)
{
#pragma GCC unroll 8
    for (size_t column = 0; column < width; column++)
        memcpy(&cells[column * capacity], (const yprof_cell *)row + column, sizeof *cells);
}

static inline __attribute__((always_inline)) void rows_make_space(row_buffer *self)
{
    if (__builtin_expect(self->count == self->capacity, 0))
        rows_grow(self);
}

static inline __attribute__((always_inline)) void rows_add(row_buffer *self, const void *row,
                                                           size_t width)
{
    rows_make_space(self);
    rows_set(self->cells + self->count++, self->capacity, row, width);
}

#endif
