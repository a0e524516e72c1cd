/* A change's event number is its place in the array, so nothing is sorted. Only the frees that
 * share an event, and those of a batch that has few of the heap's events, are sorted and merged in.
 */
#include "query/sweep.h"

/* Pending frees are kept in buckets of 2^BUCKET_BITS events, not in a priority queue. */
enum { BUCKET_BITS = 12, MAX_SPARE_BUCKETS = 16 };

/* The changes of this many rows stay in the processor's cache. */
enum { ROWS_AT_ONCE = 4096, MAX_EVENTS_PER_CHANGE = 4 };

typedef struct free_event {
    int64_t event;
    change made;
} free_event;

typedef struct free_bucket {
    YPROF_ARRAY(free_event) frees;
} free_bucket;

typedef struct block_cells {
    const yprof_cell *born, *died, *bytes, *weights;
    const uint32_t *groups;
    size_t rows;
} block_cells;

/* The events from `first` to before `end`, of which the first `places` have a place each. */
typedef struct event_span {
    int64_t first, end;
    uint64_t places;
} event_span;

static void add_unplaced(sweep *self, int64_t event, int64_t bytes, int32_t blocks, uint32_t group)
{
    YPROF_PUSH(&self->unplaced_order, {(uint64_t)event, self->unplaced.count});
    YPROF_PUSH(&self->unplaced, {bytes, blocks, group});
}

/* It takes fields, since a struct that was just written in parts is slow to read whole. */
static inline void place_free(sweep *self, change *changes, event_span span, int64_t event,
                              int64_t bytes, int32_t blocks, uint32_t group)
{
    const uint64_t place = (uint64_t)(event - span.first);
    if (__builtin_expect(place < span.places && changes[place].blocks == 0, 1))
        changes[place] = (change){bytes, blocks, group};
    else
        add_unplaced(self, event, bytes, blocks, group);
}

static size_t end_bucket(const sweep *self, event_span span)
{
    return YPROF_MIN((size_t)(span.end >> BUCKET_BITS) + 1, self->pending.count);
}

static void place_pending(sweep *self, event_span span)
{
    change *changes = self->changes.items;
    for (size_t bucket = (size_t)span.first >> BUCKET_BITS; bucket < end_bucket(self, span);
         bucket++) {
        free_bucket *list = &self->pending.items[bucket];
        free_event *frees = list->frees.items;
        size_t kept = 0;
        for (size_t i = 0, count = list->frees.count; i < count; i++) {
            if (frees[i].event < span.end)
                place_free(self, changes, span, frees[i].event, frees[i].made.bytes,
                           frees[i].made.blocks, frees[i].made.group);
            else
                frees[kept++] = frees[i];
        }
        list->frees.count = kept;
        if (kept == 0 && frees && self->spare.count < MAX_SPARE_BUCKETS) {
            YPROF_PUSH(&self->spare, *list);
            *list = (free_bucket){0};
        } else if (kept == 0) {
            YPROF_RELEASE(&list->frees);
        }
    }
}

/* Room for one more pending free. */
static inline free_event *add_pending(sweep *self, int64_t event)
{
    const size_t bucket = (size_t)(event >> BUCKET_BITS);
    if (bucket >= self->pending.count)
        YPROF_RESIZE(&self->pending, bucket + 1);
    free_bucket *list = &self->pending.items[bucket];
    if (!list->frees.items && self->spare.count > 0)
        *list = self->spare.items[--self->spare.count];
    YPROF_RESERVE(&list->frees, list->frees.count + 1);
    return &list->frees.items[list->frees.count++];
}

static inline change allocation_of(const block_cells *blocks, size_t row)
{
    const uint64_t weight = blocks->weights ? (uint64_t)blocks->weights[row] : 1;
    const uint64_t bytes = blocks->bytes[row] == YPROF_NIL ? 0 : (uint64_t)blocks->bytes[row];
    return (change){(int64_t)(bytes * weight), (int32_t)YPROF_MIN(weight, INT32_MAX),
                    blocks->groups ? blocks->groups[row] : 0};
}

/* Without places, the allocations lie side by side. Each replaces what is in its place, which only
 * a store that contradicts itself can have filled. */
static void place_blocks(sweep *self, event_span span, block_cells blocks)
{
    change *changes = self->changes.items;
    const int64_t last_allocation = self->last_allocation;
    for (size_t row = 0; row < blocks.rows; row++) {
        const change made = allocation_of(&blocks, row);
        const uint64_t place = (uint64_t)(blocks.born[row] - span.first);
        changes[place < span.places ? place : row] = made;
        const int64_t died = blocks.died[row];
        const int64_t bytes = (int64_t)(0 - (uint64_t)made.bytes);
        if (died < span.end)
            place_free(self, changes, span, died, bytes, -made.blocks, made.group);
        else if (died < last_allocation)
            *add_pending(self, died) = (free_event){died, {bytes, -made.blocks, made.group}};
    }
}

static bool merge_unplaced(sweep *self, event_span span, const yprof_cell *born, yprof_error *error)
{
    keyed_row *order = self->unplaced_order.items;
    size_t left = self->unplaced.count;
    size_t placed = self->changes.count;
    if (!order_sort(order, left, error))
        return false;
    YPROF_RESERVE(&self->changes, placed + left);
    self->changes.count = placed + left;
    for (change *changes = self->changes.items; left > 0; left--) {
        const int64_t event = (int64_t)order[left - 1].key;
        for (; placed > 0 &&
               (span.places ? span.first + (int64_t)placed - 1 : born[placed - 1]) > event;
             placed--)
            changes[placed + left - 1] = changes[placed - 1];
        changes[placed + left - 1] = self->unplaced.items[order[left - 1].row];
    }
    return true;
}

static event_span next_span(const sweep *self, const block_cells *blocks)
{
    event_span span = {self->next_event,
                       YPROF_MAX(blocks->born[blocks->rows - 1] + 1, self->next_event)};
    size_t changes = 2 * blocks->rows;
    for (size_t bucket = (size_t)span.first >> BUCKET_BITS; bucket < end_bucket(self, span);
         bucket++)
        changes += self->pending.items[bucket].frees.count;
    const uint64_t events = (uint64_t)(span.end - span.first);
    span.places = events >= blocks->rows && events <= changes * MAX_EVENTS_PER_CHANGE ? events : 0;
    return span;
}

static bool find_last_allocation(sweep *self, const yprof_query *query, yprof_error *error)
{
    cell_range born;
    trace_lock(query->data->source);
    const bool ok =
        heap_range(query->heap, chunk_count(query->heap->rows) - 1, HEAP_BORN, &born, error);
    trace_unlock(query->data->source);
    self->last_allocation = ok ? born.max : 0;
    return ok;
}

bool sweep_batch(sweep *self, yprof_cursor *cursor, const uint32_t *groups, change_visitor *visit,
                 void *context, yprof_error *error)
{
    static const size_t columns[] = {HEAP_BORN, HEAP_DIED, HEAP_BYTES};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    const yprof_cell *weights = NULL;
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error) ||
        !cursor_weights(cursor, &weights, error) ||
        (!self->last_allocation && !find_last_allocation(self, cursor->query, error)))
        return false;
    for (size_t row = 0; row < cursor->rows; row += ROWS_AT_ONCE) {
        const block_cells blocks = {cells[0] + row,
                                    cells[1] + row,
                                    cells[2] + row,
                                    weights ? weights + row : NULL,
                                    groups ? groups + row : NULL,
                                    YPROF_MIN(cursor->rows - row, ROWS_AT_ONCE)};
        const event_span span = next_span(self, &blocks);
        self->changes.count = self->unplaced.count = self->unplaced_order.count = 0;
        YPROF_RESIZE(&self->changes, span.places ? span.places : blocks.rows);
        place_pending(self, span);
        place_blocks(self, span, blocks);
        self->next_event = span.end;
        if (!merge_unplaced(self, span, blocks.born, error))
            return false;
        visit(context, self->changes.items, self->changes.count);
    }
    return true;
}

void sweep_release(sweep *self)
{
    YPROF_EACH (list, &self->pending)
        YPROF_RELEASE(&list->frees);
    YPROF_EACH (list, &self->spare)
        YPROF_RELEASE(&list->frees);
    YPROF_RELEASE(&self->pending);
    YPROF_RELEASE(&self->spare);
    YPROF_RELEASE(&self->changes);
    YPROF_RELEASE(&self->unplaced);
    YPROF_RELEASE(&self->unplaced_order);
}
