/* The blocks of a heap, or the stored totals that stand in for them. */
#include "query/address_set.h"
#include "query/scan.h"

enum { BLOCK_REUSED = HEAP_LEAKED + 1, BLOCK_FREED, BLOCK_LIFETIME };

/* A late event's time is raised to the heap's latest, which may be after its image has ended. */
#define LATEST_STRAGGLER INT64_C(10000000000)

typedef struct heap_scan {
    /* `reused` depends on every earlier block, so it has a reader of its own, which catches up
     * with the chunks that filters skipped. */
    yprof_cursor *earlier;
    address_sets *occupied;
} heap_scan;

static bool step(yprof_cursor *cursor, yprof_error *error)
{
    (void)error;
    const stored_table *totals = cursor->mode.totals;
    const uint64_t rows = totals ? totals->rows : cursor->query->heap->rows;
    if (cursor->steps < chunk_count(rows))
        cursor->rows = chunk_rows(rows, cursor->steps);
    return true;
}

static bool is_measured(const stored_heap *heap, size_t column)
{
    const bool sizes = !(heap->info.flags & YPROF_HEAP_NO_SIZES);
    const bool addresses = !(heap->info.flags & YPROF_HEAP_NO_ADDRESSES);
    if (column == BLOCK_REUSED)
        return sizes && addresses && heap->info.sample == 0;
    return column == HEAP_BYTES ? sizes : column != HEAP_ADDRESS || addresses;
}

static bool occupy_chunk(address_sets *occupied, yprof_cursor *blocks, yprof_cell *reused,
                         yprof_error *error)
{
    static const size_t columns[] = {HEAP_ADDRESS, HEAP_BYTES, HEAP_THREAD, HEAP_CARRIED};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    const trace *source = blocks->query->data->source;
    cell_range times;
    if (!cursor_gather(blocks, columns, YPROF_COUNT(columns), cells, error) ||
        !cursor_bounds(blocks, HEAP_TIME, &times, error))
        return false;
    for (uint32_t image = 0; image < source->images.count; image++)
        if (source->images.items[image].end < times.min - LATEST_STRAGGLER)
            address_sets_clear(occupied, image);
    for (size_t i = 0, rows = blocks->rows; i < rows; i++) {
        const uint32_t image = source->threads.items[cells[2][i]].image;
        const uint64_t bytes = cells[1][i] == YPROF_NIL ? 0 : (uint64_t)cells[1][i];
        const uint64_t held = address_sets_add(occupied, image, (uint64_t)cells[0][i], bytes);
        reused[i] = cells[3][i] ? 0 : (yprof_cell)held;
    }
    return true;
}

static const yprof_cell *fetch_reused(yprof_cursor *cursor, yprof_error *error)
{
    heap_scan *scan = cursor->state;
    yprof_cell *reused = cursor_buffer(cursor, BLOCK_REUSED);
    if (!scan->earlier) {
        scan->earlier = cursor_start(cursor->query, cursor->mode);
        scan->occupied = address_sets_new(cursor->query->data->source->images.count);
    }
    while (scan->earlier->steps < cursor->steps) {
        if (!cursor_step(scan->earlier, error))
            return NULL;
        yprof_cursor *blocks = scan->earlier->steps == cursor->steps ? cursor : scan->earlier;
        if (!occupy_chunk(scan->occupied, blocks, reused, error))
            return NULL;
    }
    return reused;
}

/* The planner has checked that the totals hold only rows that these constants describe. */
static const yprof_cell *fetch_totals(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    if (column == HEAP_BORN || column == HEAP_DIED || column == HEAP_LEAKED)
        return cursor_constant(cursor, column, column == HEAP_DIED ? NEVER : 1);
    static const size_t stored[] = {[HEAP_WEIGHT] = 0, [HEAP_BYTES] = 1,  [HEAP_CARRIED] = 2,
                                    [HEAP_STACK] = 3,  [HEAP_THREAD] = 3, [HEAP_TYPE] = 4};
    yprof_cell *cells = cursor_buffer(cursor, column);
    const bool ok =
        table_read(cursor->mode.totals, cursor->steps - 1, stored[column], cells, error);
    return ok ? cells : NULL;
}

static const yprof_cell *fetch(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    const stored_heap *heap = cursor->query->heap;
    if (!is_measured(heap, column))
        return cursor_constant(cursor, column, YPROF_NIL);
    if (column == BLOCK_REUSED)
        return fetch_reused(cursor, error);
    yprof_cell *cells = cursor_buffer(cursor, column);
    if (cursor->mode.totals ? !fetch_totals(cursor, column, error)
                            : !heap_read(heap, cursor->steps - 1, column, cells, error))
        return NULL;
    for (size_t i = 0; column == HEAP_TYPE && i < cursor->rows; i++)
        cells[i] = cells[i] ? cells[i] : YPROF_NIL;
    return cells;
}

static bool bounds(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error)
{
    const stored_heap *heap = cursor->query->heap;
    if (cursor->mode.totals || column == BLOCK_REUSED || !is_measured(heap, column))
        return true;
    return heap_range(heap, cursor->steps - 1, column, range, error);
}

static void stop(yprof_cursor *cursor)
{
    heap_scan *scan = cursor->state;
    cursor_close(scan->earlier);
    address_sets_free(scan->occupied);
}

static const query_kind heap_kind = {
    .state_size = sizeof(heap_scan), .step = step, .fetch = fetch, .bounds = bounds, .stop = stop};

/* From `ended` and `leaked`; with `time` as well, the lifetime. */
static bool derive_freed(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    const yprof_cell *ended = batch->from[0];
    const yprof_cell *leaked = batch->from[1];
    const yprof_cell *born = batch->from[2];
    for (size_t i = 0, rows = batch->rows; i < rows; i++) {
        const uint64_t since = born ? (uint64_t)born[i] : 0;
        const bool freed = !leaked[i] & (ended[i] != YPROF_NIL);
        cells[i] = freed ? (yprof_cell)((uint64_t)ended[i] - since) : YPROF_NIL;
    }
    return true;
}

static const query_column block_columns[] = {
    [HEAP_BORN] = {{"born"}, .internal = true},
    [HEAP_TIME] = {{"time", YPROF_INT, YPROF_UNIT_TIME}},
    [HEAP_BYTES] = {{"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT}},
    [HEAP_ADDRESS] = {{"address", YPROF_INT, YPROF_UNIT_ADDRESS}},
    [HEAP_THREAD] = {{"thread", YPROF_THREAD}, .internal = true},
    [HEAP_WEIGHT] = {{"weight", YPROF_INT, YPROF_UNIT_COUNT}},
    [HEAP_STACK] = {{"stack", YPROF_STACK}},
    [HEAP_TYPE] = {{"type", YPROF_STRING}},
    [HEAP_CARRIED] = {{"carried", YPROF_BOOL}},
    [HEAP_DIED] = {{"died"}, .internal = true},
    [HEAP_ENDED] = {{"ended"}, .internal = true},
    [HEAP_LEAKED] = {{"leaked", YPROF_BOOL}},
    [BLOCK_REUSED] = {{"reused", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT}, .on_request = true},
    [BLOCK_FREED] = {{"freed", YPROF_INT, YPROF_UNIT_TIME},
                     .derive = derive_freed,
                     .from = {HEAP_ENDED, HEAP_LEAKED},
                     .from_count = 2},
    [BLOCK_LIFETIME] = {{"lifetime", YPROF_INT, YPROF_UNIT_DURATION},
                        .derive = derive_freed,
                        .from = {HEAP_ENDED, HEAP_LEAKED, HEAP_TIME},
                        .from_count = 3},
    {{"frame"}, .derive = derive_frame, .from = {HEAP_TIME, HEAP_THREAD}, .from_count = 2},
    {{"span", YPROF_STRING},
     .derive = derive_span,
     .variant = SPAN_NAME,
     .from = {HEAP_TIME, HEAP_THREAD},
     .from_count = 2},
    {{"span_id"},
     .derive = derive_span,
     .variant = SPAN_ID,
     .from = {HEAP_TIME, HEAP_THREAD},
     .from_count = 2},
};

yprof_query *scan_heap(dataset *data, const stored_heap *heap)
{
    static const char *const order[] = {
        "time",   "freed", "lifetime", "leaked", "bytes",   "reused", "address", "stack",
        "site",   "file",  "line",     "module", "type",    "pid",    "process", "image",
        "thread", "tid",   "frame",    "span",   "span_id", "weight", "carried"};
    yprof_query *query = query_new(&heap_kind, data, 0);
    query->table = "allocs";
    query->heap = heap;
    YPROF_EXTEND(&query->columns, block_columns, YPROF_COUNT(block_columns));
    query_expand(query, HEAP_STACK, false);
    query_expand(query, HEAP_THREAD, false);
    for (size_t i = 0; i < YPROF_COUNT(order); i++)
        YPROF_PUSH(&query->shown, query_find(query, order[i]));
    return query;
}

bool is_whole_heap(const yprof_query *query)
{
    while (query_is_view(query))
        query = query->input;
    return query->kind == &heap_kind;
}
