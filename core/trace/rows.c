#include "trace/rows.h"

/* A cache line more than a power of two, so that the columns fall into different cache sets. */
enum { STAGGER = 8 };

row_buffer rows_copy(const row_buffer *self, size_t width, size_t capacity)
{
    const row_buffer copy = {yprof_reallocate(NULL, width * capacity, sizeof(yprof_cell)), width,
                             self->count, capacity};
    for (size_t column = 0; column < width && self->count; column++) {
        yprof_cell *cells = rows_column(&copy, column);
        if (column < self->width)
            memcpy(cells, rows_column(self, column), self->count * sizeof *cells);
        else
            for (size_t row = 0; row < self->count; row++)
                cells[row] = YPROF_NIL;
    }
    return copy;
}

row_buffer rows_last(const row_buffer *self, size_t count)
{
    const row_buffer last = {self->cells + self->count - count, self->width, count, self->capacity};
    return rows_copy(&last, self->width, count);
}

void rows_reshape(row_buffer *self, size_t width, size_t capacity)
{
    const row_buffer copy = rows_copy(self, width, capacity);
    free(self->cells);
    *self = copy;
}

void rows_grow(row_buffer *self)
{
    const size_t rows = self->capacity > STAGGER ? (self->capacity - STAGGER) * 4 : STAGGER;
    rows_reshape(self, self->width, rows + STAGGER);
}
