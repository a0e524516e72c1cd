#include "trace/write/recorder_state.h"

enum {
    MAX_CREDIT = 4 << 20,
    MIN_CREDIT = 4 << 10, /* with less, it commits */
    /* A store holds a commit in memory, and a source may add any amount in one call. */
    MAX_UNCOMMITTED = 16 << 20,
    /* A commit puts a chunk of the journal and the root. Space always remains for one more without
     * rows, which marks the trace as finished. */
    COMMIT_CALLS = 3 + 2,
    /* What the names of a location take after compression, generously. */
    NAME_ALLOWANCE = 128,
};

/* Parts of the initial space: the most that is held back for names and for totals, and a remainder
 * that would take many commits to fill. */
enum { NAMES_DIVISOR = 4, TOTALS_DIVISOR = 16, REMAINDER_DIVISOR = 32 };

/* Between two commits a stream can add two pieces to the journal, and a row that it held back. It
 * has three cells in each of the two roots. */
static int64_t overhead_of(size_t streams, size_t columns)
{
    return (int64_t)(streams * (2 * BLOCK_COST + 2 * 3 * CELL_COST) +
                     columns * (2 * COLUMN_COST + CELL_COST));
}

void space_open(recorder *self)
{
    size_t columns = 0;
    YPROF_EACH (each, &self->streams)
        columns += (*each)->open.width;
    self->space.initial = writer_check(self->writer).space;
    self->space.overhead = overhead_of(self->streams.count, columns) +
                           (int64_t)(COMMIT_CALLS * chunk_cost(WIDTH(root_cells), ROOT_COLUMNS));
}

/* The bytes that would be left if all were committed now, in the worst case. */
static int64_t measure(recorder *self)
{
    uint64_t held = self->journal.open_cells;
    YPROF_EACH (each, &self->streams)
        held += ((*each)->rows - (*each)->saved) * (*each)->open.width * CELL_COST;
    YPROF_EACH (heap, &self->heaps)
        held += self->heap_calls->held_cost(*heap);
    return writer_check(self->writer).space - self->space.overhead - (int64_t)held;
}

static int64_t held_back(recorder *self)
{
    const size_t locations = self->streams.items[STREAM_LOCATIONS]->rows;
    const size_t unnamed = locations - YPROF_MIN(self->saved_descriptions, locations);
    const int64_t totals = (int64_t)recorder_totals_cost(self);
    return YPROF_MIN((int64_t)unnamed * NAME_ALLOWANCE, self->space.initial / NAMES_DIVISOR) +
           YPROF_MIN(totals, self->space.initial / TOTALS_DIVISOR);
}

/* What is left beyond `needed`, or a negative number if that is too little to go on with. */
static int64_t make_space(recorder *self, int64_t needed)
{
    int64_t left = measure(self) - needed;
    if (left >= MIN_CREDIT)
        return left;
    writer_wait(self->writer);
    if ((left = measure(self) - needed) >= MIN_CREDIT)
        return left;
    if (self->space.unsaved) {
        recorder_commit_rows(self, false);
        writer_wait(self->writer);
        left = measure(self) - needed;
    }
    const int64_t remainder =
        self->space.for_names ? 0 : YPROF_MIN(self->space.initial / REMAINDER_DIVISOR, MAX_CREDIT);
    return left >= MIN_CREDIT + remainder ? left : -1;
}

bool space_refill(recorder *self, uint64_t bytes)
{
    space *state = &self->space;
    space_reset(self);
    if (!state->for_names && recorder_is_full(self))
        return false;
    if (writer_check(self->writer).uncommitted > MAX_UNCOMMITTED)
        recorder_commit_rows(self, false);
    const int64_t left =
        make_space(self, (int64_t)bytes + (state->for_names ? 0 : held_back(self)));
    if (left < 0) {
        self->root.state |= state->for_names ? TRACE_LACKS_NAMES : TRACE_FULL;
        return false;
    }
    state->credit = YPROF_MIN(left / 2, MAX_CREDIT);
    state->granted = state->credit + (int64_t)bytes;
    state->spare = left - state->credit;
    state->exact = false;
    state->unsaved = true;
    return true;
}

void space_reset(recorder *self)
{
    space *state = &self->space;
    state->credit = state->granted = state->spare = 0;
    state->exact = false;
}

bool recorder_reserve_streams(recorder *self, size_t streams, size_t columns, uint64_t more_bytes)
{
    const int64_t overhead = overhead_of(streams, columns);
    /* Never 0 bytes, so that a full store refuses. */
    if (!recorder_reserve(self, (uint64_t)overhead + more_bytes + 1))
        return false;
    self->space.overhead += overhead;
    return true;
}

bool recorder_afford(recorder *self, uint64_t bytes)
{
    space *state = &self->space;
    if (state->spare <= (int64_t)bytes && !state->exact)
        state->spare = measure(self) - state->granted;
    if (state->spare <= (int64_t)bytes && !state->exact) {
        writer_wait(self->writer);
        state->spare = measure(self) - state->granted;
        state->exact = true;
    }
    if (state->spare <= (int64_t)bytes)
        return false;
    state->spare -= (int64_t)bytes;
    return true;
}

void space_begin_names(recorder *self)
{
    self->space.for_names = true;
}

void space_end_names(recorder *self)
{
    self->space.for_names = false;
    space_reset(self);
}
