#include "query/interval_index.h"

#include "query/order.h"

enum { CACHED_CHUNKS = 8 };

typedef struct search {
    interval_index *index;
    const interval_lookup *lookup;
    yprof_query *query; /* NULL until a chunk is read */
    interval_columns columns;
    YPROF_ARRAY(keyed_row) by_time;
    int64_t last_time;
    interval *found; /* by row; empty if there is none yet */
} search;

static bool is_empty(const interval *self)
{
    return self->start == self->end;
}

static void unload(interval_part *part)
{
    intervals_release(&part->rows);
    intervals_release(&part->pieces);
    part->loaded = false;
}

/* A chunk that reaches the latest time stays, since the next batch will need it too. */
static void evict(const search *self)
{
    interval_index *index = self->index;
    while (index->loaded_chunks >= CACHED_CHUNKS && !self->lookup->scattered) {
        interval_part *oldest = NULL;
        for (interval_part *part = index->parts.items; part < &YPROF_LAST(&index->parts); part++)
            if (part->loaded && (!oldest || part->last_use < oldest->last_use) &&
                !ranges_meet(part->times, (cell_range){self->last_time, self->last_time}))
                oldest = part;
        if (!oldest)
            return;
        unload(oldest);
        index->loaded_chunks--;
    }
}

/* Rows are appended in about the order of their starts or of their ends. One that outlasts its
 * chunk, such as a span around the whole run, would make that chunk overlap many others. */
static uint64_t usual_length(const intervals *rows)
{
    cell_range starts = {INT64_MAX, INT64_MIN};
    cell_range ends = starts;
    YPROF_EACH (row, &rows->pieces) {
        range_widen(&starts, row->start, row->start);
        range_widen(&ends, row->end, row->end);
    }
    return YPROF_MIN(range_width(starts), range_width(ends));
}

/* The long intervals go to `long_rows`, unless that is NULL. */
static bool load(search *self, size_t chunk, interval_part *long_rows, yprof_error *error)
{
    const interval_lookup *lookup = self->lookup;
    interval_part *part = &self->index->parts.items[chunk];
    evict(self);
    if (!self->query)
        self->query = lookup->source(lookup->data, lookup->table, &self->columns, error);
    if (!self->query || !intervals_read(&part->rows, self->query, self->columns, &chunk, error))
        return false;
    const uint64_t max_length = usual_length(&part->rows);
    size_t kept = 0;
    YPROF_EACH (row, &part->rows.pieces) {
        self->index->has_nil_scope |= row->scope == YPROF_NIL;
        if ((uint64_t)row->end - (uint64_t)row->start <= max_length) {
            range_widen(&part->times, row->start, row->end - 1);
            part->rows.pieces.items[kept++] = *row;
        } else if (long_rows) {
            range_widen(&long_rows->times, row->start, row->end - 1);
            YPROF_PUSH(&long_rows->rows.pieces, *row);
        }
    }
    part->rows.pieces.count = kept;
    part->loaded = true;
    self->index->loaded_chunks++;
    return true;
}

static bool build(search *self, yprof_error *error)
{
    interval_index *index = self->index;
    const size_t chunks = chunk_count(self->lookup->table->rows);
    for (size_t i = 0; i <= chunks; i++)
        YPROF_PUSH(&index->parts, {.times = {INT64_MAX, INT64_MIN}, .loaded = i == chunks});
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        if (!load(self, chunk, &YPROF_LAST(&index->parts), error)) {
            interval_index_release(index);
            return false;
        }
    }
    return true;
}

static void flatten(interval_part *part)
{
    intervals_sort(&part->rows);
    YPROF_EXTEND(&part->pieces.pieces, part->rows.pieces.items, part->rows.pieces.count);
    for (size_t i = 0; i < part->pieces.pieces.count; i++)
        part->pieces.pieces.items[i].id = (yprof_cell)i;
    intervals_flatten(&part->pieces);
}

static size_t count_before(const search *self, uint64_t key)
{
    size_t low = 0;
    for (size_t high = self->by_time.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (self->by_time.items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Intervals sort by scope first, so a row's own scope takes precedence over nil. */
static void keep_innermost(interval *found, const interval_part *part, const interval *piece)
{
    const interval *row = piece ? &part->rows.pieces.items[piece->id] : NULL;
    if (row && (is_empty(found) || intervals_compare(row, found) > 0))
        *found = *row;
}

static bool search_part(search *self, size_t number, yprof_error *error)
{
    interval_part *part = &self->index->parts.items[number];
    if (part->times.min > part->times.max)
        return true;
    const size_t first = count_before(self, order_key(YPROF_INT, false, part->times.min));
    const size_t end = count_before(self, order_key(YPROF_INT, false, part->times.max + 1));
    if (first == end)
        return true;
    if (!part->loaded && !load(self, number, NULL, error))
        return false;
    if (!part->pieces.ready)
        flatten(part);
    part->last_use = ++self->index->uses;
    const interval_lookup lookup = *self->lookup;
    const bool shared = lookup.shared && self->index->has_nil_scope;
    size_t hint = 0;
    for (size_t i = first; i < end; i++) {
        const size_t row = self->by_time.items[i].row;
        keep_innermost(&self->found[row], part,
                       (shared ? intervals_find_shared : intervals_find)(
                           &part->pieces, lookup.scopes[row], lookup.times[row], &hint));
    }
    return true;
}

bool interval_index_find(interval_index *self, const interval_lookup *lookup, yprof_cell *cells,
                         yprof_error *error)
{
    search state = {self, lookup, .last_time = YPROF_NIL};
    YPROF_RESERVE(&state.by_time, lookup->table ? lookup->count : 0);
    for (size_t row = 0; lookup->table && row < lookup->count; row++) {
        const yprof_cell time = lookup->times[row];
        if (time != YPROF_NIL)
            YPROF_PUSH(&state.by_time, {order_key(YPROF_INT, false, time), row});
        state.last_time = YPROF_MAX(state.last_time, time);
    }
    bool ok = true;
    if (state.by_time.count > 0) {
        state.found = YPROF_NEW(interval, lookup->count);
        ok = order_sort(state.by_time.items, state.by_time.count, error) &&
             (self->parts.count > 0 || build(&state, error));
        for (size_t part = 0; ok && part < self->parts.count; part++)
            ok = search_part(&state, part, error);
    }
    for (size_t row = 0; row < lookup->count; row++) {
        if (!state.found || is_empty(&state.found[row]))
            cells[row] = YPROF_NIL;
        else
            cells[row] = lookup->names ? state.found[row].name : state.found[row].id;
    }
    free(state.found);
    YPROF_RELEASE(&state.by_time);
    query_release(state.query);
    return ok;
}

void interval_index_release(interval_index *self)
{
    YPROF_EACH (part, &self->parts)
        unload(part);
    YPROF_RELEASE(&self->parts);
    *self = (interval_index){0};
}
