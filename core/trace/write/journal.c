#include "trace/write/recorder_state.h"

enum {
    MAX_CHUNKS = 256,         /* a reader opens each of them */
    MAX_OPEN_CELLS = 1 << 16, /* see CELL_COST */
    WORTH_A_CHUNK = 1 << 12,  /* cells; fewer do not fill a page of the store */
};

static void close_chunk(recorder *self)
{
    if (self->journal.open_cells > 0)
        writer_put_pieces(self->writer, (yprof_key){STREAM_JOURNAL, self->journal.chunks++});
    self->journal.open_cells = 0;
}

void journal_add(recorder *self, yprof_key key, row_buffer rows)
{
    self->journal.open_cells += rows.count * rows.width;
    writer_add_piece(self->writer, key, rows);
    if (self->journal.open_cells >= MAX_OPEN_CELLS)
        close_chunk(self);
}

bool journal_allows_puts(const recorder *self)
{
    return self->journal.removable || self->journal.chunks + self->journal.open_cells == 0;
}

/* Stores the last chunks and empties the journal, if it is long, or holds more dead cells than
 * that writes. */
static void checkpoint_if_due(recorder *self)
{
    journal *state = &self->journal;
    const uint64_t removable = state->chunks - state->kept;
    uint64_t cost = removable * YPROF_STORE_CALL_COST;
    uint64_t cells = 0;
    YPROF_EACH (each, &self->streams) {
        if ((*each)->settled < (*each)->saved) {
            cost += stream_put_cost(*each);
            cells += (*each)->open.count * (*each)->open.width;
        }
    }
    const bool due = removable >= MAX_CHUNKS || state->dead_cells > cells + WORTH_A_CHUNK;
    if (!due || !state->removable || state->must_keep || !recorder_afford(self, cost))
        return;
    while (state->chunks > state->kept)
        writer_remove(self->writer, (yprof_key){STREAM_JOURNAL, --state->chunks});
    YPROF_EACH (each, &self->streams)
        if ((*each)->settled < (*each)->saved)
            stream_put(*each);
    state->dead_cells = 0;
}

/* Storing a chunk again only once it has doubled keeps the writes in proportion to the rows. */
static bool is_worth_a_put(const stream *rows, bool last_commit)
{
    const uint64_t added = rows->rows - rows->saved;
    return 2 * added >= rows->open.count &&
           (last_commit || added * rows->open.width >= WORTH_A_CHUNK);
}

void journal_save_streams(recorder *self, bool last_commit)
{
    journal *state = &self->journal;
    if (!last_commit)
        checkpoint_if_due(self);
    YPROF_EACH (each, &self->streams) {
        if ((*each)->saved == (*each)->rows)
            continue;
        const bool wanted = !state->removable || is_worth_a_put(*each, last_commit);
        if (wanted && journal_allows_puts(self) && recorder_afford(self, stream_put_cost(*each)))
            stream_put(*each);
        else
            stream_journal(*each);
    }
    close_chunk(self);
    if (state->must_keep) {
        state->kept = state->chunks;
        state->dead_cells = 0;
        state->must_keep = false;
    }
}
