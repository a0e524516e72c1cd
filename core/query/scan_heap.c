/* The blocks of a heap, or the stored totals that stand in for them. */
#include "query/heap_chunk.h"
#include "query/scan.h"
#include "trace/vectors.h"

enum { BLOCK_FREED = BLOCK_REUSED + 1, BLOCK_LIFETIME };

/* Not used where the read_mode has a chunk. */
typedef struct heap_scan {
    heap_chunk chunk;
    reuse_history history;
} heap_scan;

static heap_chunk *chunk_of(const yprof_cursor *cursor)
{
    return cursor->mode.chunk ? cursor->mode.chunk : &((heap_scan *)cursor->state)->chunk;
}

static bool step(yprof_cursor *cursor, yprof_error *error)
{
    (void)error;
    const yprof_query *query = cursor->query;
    const stored_table *totals = cursor->mode.totals;
    const uint64_t rows = totals ? totals->rows : query->heap->rows;
    if (cursor->mode.chunk) {
        cursor->rows = cursor->steps == 0 ? chunk_rows(rows, cursor->mode.chunk->index) : 0;
    } else if (cursor->steps < chunk_count(rows)) {
        heap_scan *scan = cursor->state;
        if (cursor->steps == 0)
            scan->chunk = (heap_chunk){query->data->source, query->heap, &scan->history};
        heap_chunk_move(&scan->chunk, cursor->steps);
        cursor->rows = chunk_rows(rows, cursor->steps);
    }
    return true;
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
    return cursor->mode.totals ? fetch_totals(cursor, column, error)
                               : heap_chunk_cells(chunk_of(cursor), column, error);
}

static bool bounds(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error)
{
    const heap_chunk *chunk = chunk_of(cursor);
    return cursor->mode.totals || column == BLOCK_REUSED ||
           heap_range(chunk->heap, chunk->index, column, range, error);
}

static void stop(yprof_cursor *cursor)
{
    heap_scan *scan = cursor->state;
    heap_chunk_release(&scan->chunk);
    reuse_history_release(&scan->history);
}

static const query_kind heap_kind = {
    .state_size = sizeof(heap_scan), .step = step, .fetch = fetch, .bounds = bounds, .stop = stop};

/* From `ended` and `leaked`; with `time` as well, the lifetime. */
WIDE_VECTORS static bool derive_freed(const derivation *batch, yprof_cell *cells,
                                      yprof_error *error)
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
