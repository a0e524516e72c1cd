#include "trace/stream.h"

static void put_as_last_chunk(const stream *self, cell_array *cells)
{
    writer_put(self->writer, (yprof_key){self->id, (self->rows - 1) / CHUNK_ROWS}, self->width,
               cells);
}

void stream_seal(stream *self)
{
    if (self->changed)
        put_as_last_chunk(self, &self->open);
    self->open.count = 0;
}

void stream_flush(stream *self)
{
    if (!self->changed)
        return;
    cell_array copy = {0};
    YPROF_EXTEND(&copy, self->open.items, self->open.count);
    put_as_last_chunk(self, &copy);
    YPROF_RELEASE(&copy);
    self->changed = false;
}

void stream_widen(stream *self, size_t width)
{
    if (width == self->width)
        return;
    const size_t rows = self->width ? self->open.count / self->width : 0;
    YPROF_RESIZE(&self->open, rows * width);
    yprof_cell *cells = self->open.items;
    for (size_t row = rows; row-- > 0;)
        for (size_t column = width; column-- > 0;)
            cells[row * width + column] =
                column < self->width ? cells[row * self->width + column] : YPROF_NIL;
    self->width = width;
}
