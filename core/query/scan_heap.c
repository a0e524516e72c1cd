/* The blocks of a heap, or the stored totals that stand in for them. */
#include "query/address_set.h"
#include "query/scan.h"

enum { BLOCK_REUSED = HEAP_COLUMNS, BLOCK_FREED, BLOCK_LIFETIME };

typedef struct heap_scan {
    /* `reused` depends on every earlier block, so it has a reader of its own, which catches up
     * with the chunks that filters skipped. */
    yprof_cursor *earlier;
    address_sets *occupied;
    int64_t *blocks_left; /* by image, where totals tell: after the last, its set is not needed */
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

static bool count_blocks(void *context, yprof_cursor *cursor, yprof_error *error)
{
    static const size_t columns[] = {HEAP_THREAD, HEAP_WEIGHT};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    const trace_thread *threads = cursor->query->data->source->threads.items;
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    for (size_t i = 0; i < cursor->rows; i++)
        if (cells[0][i] != YPROF_NIL)
            ((int64_t *)context)[threads[cells[0][i]].image] += cells[1][i];
    return true;
}

static bool start_reuse(heap_scan *scan, const yprof_query *query, yprof_error *error)
{
    const size_t images = query->data->source->images.count;
    const read_mode totals = {.totals = query->heap->totals[TOTALS_BY_THREAD][TOTALS_ALL]};
    scan->earlier = cursor_start(query, (read_mode){0});
    scan->occupied = address_sets_new(images);
    scan->blocks_left = YPROF_NEW(int64_t, images);
    return !totals.totals || query_scan(query, totals, count_blocks, scan->blocks_left, error);
}

static bool occupy_chunk(heap_scan *scan, yprof_cursor *blocks, yprof_cell *reused,
                         yprof_error *error)
{
    enum { ADDRESS, BYTES, THREAD, CARRIED };
    static const size_t columns[] = {HEAP_ADDRESS, HEAP_BYTES, HEAP_THREAD, HEAP_CARRIED};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    const trace_thread *threads = blocks->query->data->source->threads.items;
    if (!cursor_gather(blocks, columns, YPROF_COUNT(columns), cells, error))
        return false;
    for (size_t i = 0, rows = blocks->rows; i < rows; i++) {
        const uint32_t image = threads[cells[THREAD][i]].image;
        const uint64_t held = address_sets_add(scan->occupied, image, (uint64_t)cells[ADDRESS][i],
                                               (uint64_t)cells[BYTES][i]);
        reused[i] = cells[CARRIED][i] ? 0 : (yprof_cell)held;
        if (--scan->blocks_left[image] == 0)
            address_sets_clear(scan->occupied, image);
    }
    return true;
}

static const yprof_cell *fetch_reused(yprof_cursor *cursor, yprof_error *error)
{
    heap_scan *scan = cursor->state;
    yprof_cell *reused = cursor_buffer(cursor, BLOCK_REUSED);
    const yprof_heap_info *info = &cursor->query->heap->info;
    if (info->sample || info->flags & (YPROF_HEAP_NO_SIZES | YPROF_HEAP_NO_ADDRESSES))
        return cursor_constant(cursor, BLOCK_REUSED, YPROF_NIL);
    if (!scan->earlier && !start_reuse(scan, cursor->query, error))
        return NULL;
    while (scan->earlier->steps < cursor->steps) {
        if (!cursor_step(scan->earlier, error))
            return NULL;
        yprof_cursor *blocks = scan->earlier->steps == cursor->steps ? cursor : scan->earlier;
        if (!occupy_chunk(scan, blocks, reused, error))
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
    if (column == BLOCK_REUSED)
        return fetch_reused(cursor, error);
    if (cursor->mode.totals)
        return fetch_totals(cursor, column, error);
    yprof_cell *cells = cursor_buffer(cursor, column);
    return heap_read(cursor->query->heap, cursor->steps - 1, column, cells, error) ? cells : NULL;
}

static bool bounds(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error)
{
    return cursor->mode.totals || column == BLOCK_REUSED ||
           heap_range(cursor->query->heap, cursor->steps - 1, column, range, error);
}

static void stop(yprof_cursor *cursor)
{
    heap_scan *scan = cursor->state;
    cursor_close(scan->earlier);
    address_sets_free(scan->occupied);
    free(scan->blocks_left);
}

static const query_kind heap_kind = {
    .state_size = sizeof(heap_scan), .step = step, .fetch = fetch, .bounds = bounds, .stop = stop};

/* From `ended` and `leaked`; with `time` as well, the lifetime. */
static bool derive_freed(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    const yprof_cell *ended = batch->from[0];
    const yprof_cell *leaked = batch->from[1];
    const yprof_cell *allocated = batch->from[2];
    for (size_t i = 0, rows = batch->rows; i < rows; i++) {
        const uint64_t since = allocated ? (uint64_t)allocated[i] : 0;
        const bool freed = !leaked[i] & (ended[i] != YPROF_NIL);
        cells[i] = freed ? (yprof_cell)((uint64_t)ended[i] - since) : YPROF_NIL;
    }
    return true;
}

static bool derive_false(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    memset(cells, 0, batch->rows * sizeof *cells);
    return true;
}

/* What a collector has not freed by the end is no leak. The stored column still tells `freed`. */
static void deny_leaks(yprof_query *query)
{
    query_column never = query->columns.items[HEAP_LEAKED];
    never.derive = derive_false;
    never.from[never.from_count++] = HEAP_CARRIED; /* which stored totals have too */
    query->columns.items[HEAP_LEAKED].internal = true;
    query_add(query, never, false);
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
    [HEAP_IMPORTED] = {{"imported"}, .internal = true},
    [HEAP_DIED] = {{"died"}, .internal = true},
    [HEAP_ENDED] = {{"ended"}, .internal = true},
    [HEAP_LEAKED] = {{"leaked", YPROF_BOOL}},
    [HEAP_REACH] = {{"reach", YPROF_STRING}},
    [HEAP_HOLDER] = {{"holder", YPROF_STRING}},
    [HEAP_KEY] = {{"key"}, .internal = true},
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

static bool derive_context(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = batch->from[0][i] ? batch->from[0][i] - 1 : YPROF_NIL;
    return true;
}

/* From the key and `carried`: a block from before the trace has no record of its own. */
static bool derive_offset(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = batch->from[1][i] ? YPROF_NIL : batch->from[0][i];
    return true;
}

static const query_column imported_columns[] = {
    {{"context"}, .derive = derive_context, .from = {HEAP_IMPORTED}, .from_count = 1},
    {{"offset"}, .derive = derive_offset, .from = {HEAP_KEY, HEAP_CARRIED}, .from_count = 2},
};

yprof_query *scan_heap(dataset *data, const stored_heap *heap)
{
    static const char *const order[] = {
        "time",  "freed", "lifetime", "leaked", "bytes",   "reused",  "address", "stack",  "site",
        "file",  "line",  "module",   "type",   "pid",     "process", "image",   "thread", "tid",
        "frame", "span",  "span_id",  "weight", "carried", "reach",   "holder"};
    yprof_query *query = query_new(&heap_kind, data, 0);
    query->table = "allocs";
    query->heap = heap;
    YPROF_EXTEND(&query->columns, block_columns, YPROF_COUNT(block_columns));
    if (heap->info.flags & YPROF_HEAP_COLLECTED)
        deny_leaks(query);
    query_expand(query, HEAP_STACK, false);
    query_expand(query, HEAP_THREAD, false);
    for (size_t i = 0; i < YPROF_COUNT(order); i++)
        YPROF_PUSH(&query->shown, query_find(query, order[i]));
    for (size_t i = 0; heap->info.flags & YPROF_HEAP_IMPORTED && i < YPROF_COUNT(imported_columns);
         i++)
        query_add(query, imported_columns[i], true);
    return query;
}

bool is_whole_heap(const yprof_query *query)
{
    while (query_is_view(query))
        query = query->input;
    return query->kind == &heap_kind;
}
