#include "trace/write/recorder_state.h"

static yprof_key last_chunk(const stream *self)
{
    return (yprof_key){self->id, (self->rows - 1) / CHUNK_ROWS};
}

static void put(stream *self, row_buffer rows)
{
    writer_put(self->owner->writer, last_chunk(self), rows);
    self->owner->journal.dead_cells += (self->saved - self->settled) * rows.width;
    self->settled = self->saved = self->rows;
}

uint64_t stream_put_cost(const stream *self)
{
    return chunk_cost(self->open.count, self->open.width);
}

void stream_put(stream *self)
{
    put(self, rows_copy(&self->open, self->open.width, self->open.count));
}

void stream_journal(stream *self)
{
    const size_t count = self->rows - self->saved;
    if (count > 0)
        journal_add(self->owner, (yprof_key){self->id, self->saved}, rows_last(&self->open, count));
    self->saved = self->rows;
}

void stream_seal(stream *self)
{
    recorder *owner = self->owner;
    const bool rewrites = self->rows - self->saved < CHUNK_ROWS;
    if (self->settled == self->rows) {
        self->open.count = 0;
    } else if (journal_allows_puts(owner) &&
               (!rewrites || recorder_afford(owner, stream_put_cost(self)))) {
        put(self, self->open);
        self->open = writer_buffer(owner->writer, self->open.width);
    } else {
        stream_journal(self);
        owner->journal.must_keep = self->has_gaps = true;
        self->settled = self->rows;
        self->open.count = 0;
    }
}

void stream_remove_before(stream *self, uint64_t row)
{
    recorder *owner = self->owner;
    const uint64_t end = row / CHUNK_ROWS;
    if (owner->journal.removable && !self->has_gaps &&
        recorder_afford(owner, (end - self->removed) * YPROF_STORE_CALL_COST))
        for (; self->removed < end; self->removed++)
            writer_remove(owner->writer, (yprof_key){self->id, self->removed});
}
