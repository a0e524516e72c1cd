#include "query/node.h"

int intervals_compare(const void *left, const void *right)
{
    const interval *a = left;
    const interval *b = right;
    if (a->scope != b->scope)
        return COMPARE(a->scope, b->scope);
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->end != b->end ? COMPARE(b->end, a->end) : COMPARE(a->id, b->id);
}

void intervals_sort(intervals *self)
{
    sort_if_needed(self->pieces.items, self->pieces.count, sizeof(interval), intervals_compare);
}

typedef struct flattening {
    intervals flat;
    YPROF_ARRAY(interval) open; /* innermost last */
    int64_t now;
} flattening;

static void advance(flattening *self, int64_t until)
{
    while (self->open.count > 0 && self->now < until) {
        interval piece = YPROF_LAST(&self->open);
        self->open.count -= piece.end <= until;
        piece.start = self->now;
        piece.end = YPROF_MIN(piece.end, until);
        if (piece.start < piece.end) {
            YPROF_PUSH(&self->flat.pieces, piece);
            self->now = piece.end;
        }
    }
}

void intervals_flatten(intervals *self)
{
    flattening state = {.flat.ready = true};
    intervals_sort(self);
    YPROF_EACH (next, &self->pieces) {
        if (state.open.count > 0 && state.open.items[0].scope != next->scope) {
            advance(&state, INT64_MAX);
            state.open.count = 0;
        }
        advance(&state, next->start);
        state.now = next->start;
        YPROF_PUSH(&state.open, *next);
    }
    advance(&state, INT64_MAX);
    YPROF_RELEASE(&state.open);
    intervals_release(self);
    *self = state.flat;
}

typedef struct interval_reader {
    intervals *into;
    size_t columns[5];
} interval_reader;

static bool add_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    const interval_reader *self = context;
    const yprof_cell *cells[YPROF_COUNT(self->columns)];
    if (!cursor_gather(cursor, self->columns, YPROF_COUNT(cells), cells, error))
        return false;
    for (size_t i = 0; i < cursor->rows; i++) {
        const yprof_cell end = interval_end(cells[0][i], cells[1][i]);
        if (end != YPROF_NIL)
            YPROF_PUSH(&self->into->pieces, {.scope = cells[2] ? cells[2][i] : 0,
                                             .start = cells[0][i],
                                             .end = end,
                                             .id = cells[3] ? cells[3][i] : YPROF_NIL,
                                             .name = cells[4] ? cells[4][i] : YPROF_NIL});
    }
    return true;
}

bool intervals_read(intervals *self, const yprof_query *query, interval_columns columns,
                    const size_t *only_chunk, yprof_error *error)
{
    interval_reader context = {
        self, {columns.start, columns.duration, columns.scope, columns.id, columns.name}};
    const bool timed = columns.start != NO_COLUMN && columns.duration != NO_COLUMN;
    if (timed &&
        !query_scan(query, (read_mode){.only_chunk = only_chunk}, add_batch, &context, error)) {
        intervals_release(self);
        return false;
    }
    return true;
}

size_t intervals_search(const intervals *self, yprof_cell scope, int64_t time)
{
    size_t low = 0;
    for (size_t high = self->pieces.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (interval_is_past(&self->pieces.items[middle], scope, time))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void intervals_release(intervals *self)
{
    YPROF_RELEASE(&self->pieces);
    self->ready = false;
}
