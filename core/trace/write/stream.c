#include "trace/write/stream.h"

static yprof_key last_chunk(const stream *self)
{
    return (yprof_key){self->id, (self->rows - 1) / CHUNK_ROWS};
}

void stream_seal(stream *self)
{
    if (self->changed) {
        writer_put(self->writer, last_chunk(self), self->open);
        self->open = writer_buffer(self->writer, self->open.width);
    }
    self->open.count = 0;
}

void stream_flush(stream *self)
{
    if (self->changed)
        writer_put(self->writer, last_chunk(self),
                   rows_copy(&self->open, self->open.width, self->open.count));
    self->changed = false;
}

void stream_replace_last(stream *self, const void *row)
{
    self->open.count--;
    rows_add(&self->open, row, self->open.width);
    self->changed = true;
}
