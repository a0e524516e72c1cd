/* Reads a heap's rows: each chunk of allocations, joined with its contexts and its frees. */
#include <stdatomic.h>

#include "trace/read/reach_reader.h"
#include "trace/read/reader_state.h"
#include "trace/read/upgrade.h"
#include "trace/vectors.h"

enum { CONTEXT_COLUMNS = WIDTH(context_row), NO_RUN = 0 };

/* The chunks whose ranges are kept. A damaged store can claim any number. */
enum { MAX_KEPT_CHUNKS = 1 << 16 };

typedef struct run {
    uint32_t frees;
    uint32_t earlier; /* of the same allocation chunk: an index + 1, or NO_RUN */
} run;

typedef struct chunk_frees {
    uint32_t last_run; /* an index + 1, or NO_RUN */
    size_t frees;
    int64_t last_event, last_time;
    YPROF_ARRAY(free_row) logged; /* rows count from the start of the chunk */
} chunk_frees;

/* Any thread may fill it in, and all would write the same. */
typedef struct kept_range {
    _Atomic yprof_cell min, max;
    atomic_bool known;
} kept_range;

typedef struct heap_reader {
    trace *owner;
    uint64_t first_stream;
    uint64_t rows;
    int64_t events;
    uint64_t first_logged;
    stored_table tables[HEAP_PARTS];        /* only the curves and the totals */
    kept_range (*ranges)[WIDTH(alloc_row)]; /* by chunk, so that a filter skips one unread */

    /* Loaded under the trace's lock when a column first needs them, and then never changed. */
    bool has_contexts, has_frees;
    YPROF_ARRAY(uint32_t) contexts[CONTEXT_COLUMNS];
    cell_range context_ranges[CONTEXT_COLUMNS];
    YPROF_ARRAY(run) runs;
    chunk_frees *chunks;
    end_row *ends; /* by image; `event` is 0 if it leaked nothing */
    bool any_end;
    reach_reader *reach;
} heap_reader;

/* What each thread has for itself. */
typedef struct heap_scratch {
    chunk_reader *chunks;
    bool loaded[HEAP_COLUMNS]; /* whether this thread has seen that what a column needs is there */
    yprof_cell *run_values;
    /* The rows of the latest run, which the next column of its frees needs again. */
    yprof_cell *run_rows;
    uint32_t run; /* an index + 1, or NO_RUN */
} heap_scratch;

static heap_scratch *new_scratch(chunk_reader *chunks)
{
    heap_scratch *self = YPROF_NEW(heap_scratch, 1);
    self->chunks = chunks;
    return self;
}

static void free_scratch(heap_scratch *self)
{
    free(self->run_values);
    free(self->run_rows);
    free(self);
}

static bool has_part(const heap_reader *self, size_t part)
{
    return part < heap_parts_in(self->owner->format);
}

static const stored_table *open_table(heap_reader *self, size_t part, const yprof_column *columns,
                                      size_t column_count)
{
    stored_table *table = &self->tables[part];
    *table = (stored_table){.owner = self->owner, .name = "", .stream = self->first_stream + part};
    table->rows = rows_in(self->owner, table->stream);
    YPROF_EXTEND(&table->columns, columns, column_count);
    return table;
}

static void open_totals(heap_reader *self, stored_heap *heap, totals_key key)
{
    const bool by_stack = key == TOTALS_BY_STACK;
    const yprof_column columns[WIDTH(totals_row)] = {
        {"count", YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT},
        {"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
        {"carried", YPROF_BOOL},
        {by_stack ? "stack" : "thread", by_stack ? YPROF_STACK : YPROF_THREAD},
        {"type", YPROF_STRING},
    };
    for (totals_kind kind = 0; kind < TOTALS_KINDS; kind++)
        heap->totals[key][kind] = open_table(self, PART_TOTALS + key * TOTALS_KINDS + kind, columns,
                                             YPROF_COUNT(columns) - !by_stack);
}

bool heap_reader_open(trace *owner, stored_heap *heap, const heap_row *row, yprof_error *error)
{
    static const yprof_column curve[WIDTH(curve_row)] = {{"time", YPROF_INT, YPROF_UNIT_TIME},
                                                         {"highest", YPROF_INT, YPROF_UNIT_BYTES},
                                                         {"last", YPROF_INT, YPROF_UNIT_BYTES}};
    heap_reader *self = YPROF_NEW(heap_reader, 1);
    self->owner = owner;
    self->first_stream = (uint64_t)row->stream;
    self->rows = rows_in(owner, self->first_stream + PART_ALLOCS);
    self->ranges =
        yprof_zeroed(YPROF_MIN(chunk_count(self->rows), MAX_KEPT_CHUNKS), sizeof *self->ranges);
    self->events = row->events;
    self->first_logged = (uint64_t)row->first_logged;
    *heap = (stored_heap){
        .info = {names_text(owner->names, row->name), (uint32_t)row->flags, row->sample},
        .rows = self->rows,
        .events = row->events,
        .peak_bytes = row->peak_bytes,
        .peak_event = row->peak_event,
        .peak_time = row->peak_time,
        .curve_levels = has_part(self, PART_COARSE_CURVES) ? CURVE_LEVELS : 1,
        .reader = self,
        .scratch = new_scratch(owner->reader->chunks)};
    for (size_t level = 0; level < (row->has_totals ? heap->curve_levels : 1); level++)
        heap->curves[level] = open_table(self, curve_part(level), curve, YPROF_COUNT(curve));
    for (totals_key key = 0; row->has_totals && key < TOTALS_KEYS; key++)
        open_totals(self, heap, key);
    return (below(row->events, 2 * self->rows + 1) &&
            below(row->peak_event, (size_t)row->events + 1)) ||
           damaged(owner, error, "a heap has more events than its blocks allow");
}

static void unload_contexts(heap_reader *self)
{
    for (size_t column = 0; column < CONTEXT_COLUMNS; column++)
        YPROF_RELEASE(&self->contexts[column]);
}

static void unload_frees(heap_reader *self)
{
    YPROF_RELEASE(&self->runs);
    for (size_t chunk = 0; self->chunks && chunk < chunk_count(self->rows); chunk++)
        YPROF_RELEASE(&self->chunks[chunk].logged);
    free(self->chunks);
    free(self->ends);
}

void heap_reader_close(stored_heap *heap)
{
    heap_reader *self = heap->reader;
    if (!self)
        return;
    for (size_t part = 0; part < HEAP_PARTS; part++)
        YPROF_RELEASE(&self->tables[part].columns);
    unload_contexts(self);
    unload_frees(self);
    reach_reader_free(self->reach);
    free(self->ranges);
    free(self);
    free_scratch(heap->scratch);
}

stored_heap *heap_share(const stored_heap *heap)
{
    stored_heap *shared = YPROF_NEW(stored_heap, 1);
    *shared = *heap;
    shared->scratch = new_scratch(chunks_share(heap->scratch->chunks));
    return shared;
}

void heap_unshare(stored_heap *shared)
{
    if (!shared)
        return;
    chunks_close(shared->scratch->chunks);
    free_scratch(shared->scratch);
    free(shared);
}

/* ---- Contexts, runs and ends ---- */

static bool take_context(void *context, const void *cells)
{
    heap_reader *self = context;
    const context_row *row = cells;
    for (size_t column = 0; column < CONTEXT_COLUMNS; column++) {
        const yprof_cell cell = YPROF_MAX(((const yprof_cell *)cells)[column], 0); /* or absent */
        YPROF_PUSH(&self->contexts[column], (uint32_t)cell);
        self->context_ranges[column].max = YPROF_MAX(self->context_ranges[column].max, cell);
    }
    const yprof_names *names = self->owner->names;
    return below(row->stack, names->nodes.count) &&
           below(row->type, names->strings.entries.count) && below(row->carried, 2);
}

/* False if the chunk would have more frees than blocks. */
static bool count_frees(heap_reader *self, size_t alloc_chunk, size_t count, int64_t last_event,
                        int64_t last_time)
{
    chunk_frees *chunk = &self->chunks[alloc_chunk];
    chunk->frees += count;
    chunk->last_event = YPROF_MAX(chunk->last_event, last_event);
    chunk->last_time = YPROF_MAX(chunk->last_time, last_time);
    return chunk->frees <= chunk_rows(self->rows, alloc_chunk);
}

static bool take_logged(void *context, const void *cells)
{
    heap_reader *self = context;
    const free_row *row = cells;
    if (!below(row->row, self->rows) || !below(row->event, (size_t)self->events + 1) ||
        !below(row->time, (size_t)self->owner->info.duration + 1))
        return false;
    const size_t chunk = (size_t)row->row / CHUNK_ROWS;
    YPROF_PUSH(&self->chunks[chunk].logged, {row->row % CHUNK_ROWS, row->event, row->time});
    return count_frees(self, chunk, 1, row->event, row->time);
}

static bool take_run(void *context, const void *cells)
{
    heap_reader *self = context;
    const run_row *row = cells;
    if (!below(row->alloc_chunk, chunk_count(self->rows)) || row->frees < 1 ||
        row->frees > CHUNK_ROWS)
        return false;
    chunk_frees *chunk = &self->chunks[row->alloc_chunk];
    YPROF_PUSH(&self->runs, {(uint32_t)row->frees, chunk->last_run});
    chunk->last_run = (uint32_t)self->runs.count;
    return count_frees(self, (size_t)row->alloc_chunk, (size_t)row->frees, row->last_event,
                       row->last_time);
}

static bool take_end(void *context, const void *cells)
{
    heap_reader *self = context;
    const end_row *row = cells;
    if (!below(row->image, self->owner->images.count))
        return false;
    self->ends[row->image] = *row;
    self->any_end = true;
    return row->event > 0 && row->event <= self->events && row->time >= 0;
}

static bool load_contexts(heap_reader *self, yprof_error *error)
{
    if (self->has_contexts)
        return true;
    unload_contexts(self); /* what a failed attempt left */
    self->has_contexts = read_rows(self->owner, self->first_stream + PART_CONTEXTS,
                                   WIDTH(context_row), take_context, self, error);
    return self->has_contexts;
}

static bool load_frees(heap_reader *self, yprof_error *error)
{
    if (self->has_frees)
        return true;
    const trace *owner = self->owner;
    const uint64_t first = self->first_stream;
    unload_frees(self);
    self->chunks = YPROF_NEW(chunk_frees, chunk_count(self->rows));
    self->ends = YPROF_NEW(end_row, owner->images.count);
    self->has_frees = read_rows(owner, first + PART_RUNS, WIDTH(run_row), take_run, self, error) &&
                      read_rows(owner, first + PART_ENDS, WIDTH(end_row), take_end, self, error) &&
                      (!has_part(self, PART_FREE_LOG) ||
                       read_rows_from(owner, first + PART_FREE_LOG, self->first_logged,
                                      WIDTH(free_row), take_logged, self, error));
    return self->has_frees;
}

static bool load_reach(heap_reader *self, yprof_error *error)
{
    if (!self->reach)
        self->reach =
            reach_reader_load(self->owner, self->first_stream + PART_REACH, self->rows, error);
    return self->reach != NULL;
}

static bool load_for(const stored_heap *heap, heap_column column, yprof_error *error)
{
    heap_reader *self = heap->reader;
    bool *loaded = &heap->scratch->loaded[column];
    if (*loaded)
        return true;
    trace_lock(self->owner);
    if (column >= HEAP_REACH)
        *loaded = load_reach(self, error);
    else
        *loaded = column <= HEAP_IMPORTED ? load_contexts(self, error) : load_frees(self, error);
    trace_unlock(self->owner);
    return *loaded;
}

/* ---- Allocations ---- */

static bool find_allocs(const stored_heap *heap, size_t chunk, size_t column, stored_column *found,
                        yprof_error *error)
{
    const heap_reader *self = heap->reader;
    if (!chunks_find(heap->scratch->chunks, (yprof_key){self->first_stream + PART_ALLOCS, chunk},
                     chunk_rows(self->rows, chunk), column, found, error))
        return false;
    switch (column) {
    case COLUMN(alloc_row, event):
        return check_ids(self->owner, found, (size_t)self->events + 1, false, error);
    case COLUMN(alloc_row, time):
        return check_ids(self->owner, found, (size_t)self->owner->info.duration + 1, false, error);
    case COLUMN(alloc_row, thread):
        return check_ids(self->owner, found, self->owner->threads.count, false, error);
    case COLUMN(alloc_row, context):
        return check_ids(self->owner, found, self->contexts[0].count, false, error);
    case COLUMN(alloc_row, address):
        return true;
    default:
        return check_ids(self->owner, found, INT64_MAX, false, error);
    }
}

static bool read_allocs(const stored_heap *heap, size_t chunk, size_t column, yprof_cell *cells,
                        yprof_error *error)
{
    stored_column packed;
    return find_allocs(heap, chunk, column, &packed, error) &&
           chunks_decode(heap->scratch->chunks, &packed, cells, error);
}

static bool read_context(const stored_heap *heap, size_t chunk, size_t column, yprof_cell *cells,
                         yprof_error *error)
{
    const heap_reader *self = heap->reader;
    const size_t rows = chunk_rows(self->rows, chunk);
    const bool zero_is_nil = column == COLUMN(context_row, type);
    if (self->context_ranges[column].max == 0) {
        fill_cells(cells, rows, zero_is_nil ? YPROF_NIL : 0);
        return true;
    }
    if (!read_allocs(heap, chunk, COLUMN(alloc_row, context), cells, error))
        return false;
    const uint32_t *values = self->contexts[column].items;
    for (size_t row = 0; row < rows; row++)
        cells[row] = values[cells[row]];
    for (size_t row = 0; zero_is_nil && row < rows; row++)
        cells[row] = cells[row] ? cells[row] : YPROF_NIL;
    return true;
}

/* ---- Frees ---- */

static bool read_run(const stored_heap *heap, size_t index, size_t column, size_t bound,
                     yprof_cell *cells, yprof_error *error)
{
    const heap_reader *self = heap->reader;
    stored_column packed;
    return chunks_find(heap->scratch->chunks, (yprof_key){self->first_stream + PART_FREES, index},
                       self->runs.items[index].frees, column, &packed, error) &&
           check_ids(self->owner, &packed, bound, false, error) &&
           chunks_decode(heap->scratch->chunks, &packed, cells, error);
}

static bool read_run_rows(const stored_heap *heap, size_t chunk, uint32_t number,
                          yprof_error *error)
{
    heap_scratch *scratch = heap->scratch;
    if (scratch->run == number)
        return true;
    if (!scratch->run_rows) {
        scratch->run_rows = yprof_reallocate(NULL, CHUNK_ROWS, sizeof(yprof_cell));
        scratch->run_values = yprof_reallocate(NULL, CHUNK_ROWS, sizeof(yprof_cell));
    }
    const bool ok = read_run(heap, number - 1, COLUMN(free_row, row), chunk_rows(heap->rows, chunk),
                             scratch->run_rows, error);
    scratch->run = ok ? number : NO_RUN;
    return ok;
}

/* Sets the cells of freed rows: to their free's event or time, or for HEAP_LEAKED to 0. */
static bool read_frees(const stored_heap *heap, size_t chunk, heap_column column, yprof_cell *cells,
                       yprof_error *error)
{
    const heap_reader *self = heap->reader;
    const bool times = column == HEAP_ENDED;
    const size_t latest = (size_t)(times ? self->owner->info.duration : self->events);
    for (uint32_t next = self->chunks[chunk].last_run; next != NO_RUN;) {
        const run frees = self->runs.items[next - 1];
        if (!read_run_rows(heap, chunk, next, error))
            return false;
        const yprof_cell *rows = heap->scratch->run_rows;
        yprof_cell *values = heap->scratch->run_values;
        if (column == HEAP_LEAKED)
            fill_cells(values, frees.frees, 0);
        else if (!read_run(heap, next - 1, times ? COLUMN(free_row, time) : COLUMN(free_row, event),
                           latest + 1, values, error))
            return false;
        for (size_t i = 0; i < frees.frees; i++)
            cells[rows[i]] = values[i];
        next = frees.earlier;
    }
    YPROF_EACH (logged, &self->chunks[chunk].logged)
        cells[logged->row] = column == HEAP_LEAKED ? 0 : times ? logged->time : logged->event;
    return true;
}

static bool may_leak(const heap_reader *self, size_t chunk)
{
    return self->any_end && self->chunks[chunk].frees < chunk_rows(self->rows, chunk);
}

static yprof_cell end_cell(const end_row *end, heap_column column)
{
    if (column == HEAP_LEAKED)
        return end->event != 0;
    if (column == HEAP_DIED)
        return end->event ? end->event : NEVER;
    return end->event ? end->time : YPROF_NIL;
}

/* Sets every row as if its block lasted as long as its image, then corrects the freed ones. */
static bool read_ends(const stored_heap *heap, size_t chunk, heap_column column, yprof_cell *cells,
                      yprof_error *error)
{
    const heap_reader *self = heap->reader;
    const size_t rows = chunk_rows(self->rows, chunk);
    if (!may_leak(self, chunk)) {
        fill_cells(cells, rows, end_cell(&(end_row){0}, column));
        return column == HEAP_LEAKED || read_frees(heap, chunk, column, cells, error);
    }
    const trace_thread *threads = self->owner->threads.items;
    stored_column packed;
    if (!find_allocs(heap, chunk, COLUMN(alloc_row, thread), &packed, error))
        return false;
    if (self->owner->images.count == 1 || packed.range.min == packed.range.max) {
        fill_cells(cells, rows, end_cell(&self->ends[threads[packed.range.min].image], column));
    } else {
        if (!chunks_decode(heap->scratch->chunks, &packed, cells, error))
            return false;
        for (size_t row = 0; row < rows; row++)
            cells[row] = end_cell(&self->ends[threads[cells[row]].image], column);
    }
    return read_frees(heap, chunk, column, cells, error);
}

/* ---- Columns ---- */

_Static_assert(HEAP_BORN == COLUMN(alloc_row, event) && HEAP_WEIGHT == COLUMN(alloc_row, weight) &&
                   HEAP_CARRIED - HEAP_STACK == COLUMN(context_row, carried),
               "heap columns follow the stored ones");

static bool is_unmeasured(const stored_heap *heap, heap_column column)
{
    return (column == HEAP_BYTES && heap->info.flags & YPROF_HEAP_NO_SIZES) ||
           (column == HEAP_ADDRESS && heap->info.flags & YPROF_HEAP_NO_ADDRESSES) ||
           ((column == HEAP_REACH || column == HEAP_HOLDER) && !has_part(heap->reader, PART_REACH));
}

bool heap_read(const stored_heap *heap, size_t chunk, heap_column column, yprof_cell *cells,
               yprof_error *error)
{
    heap_reader *self = heap->reader;
    if (is_unmeasured(heap, column)) {
        fill_cells(cells, chunk_rows(self->rows, chunk), YPROF_NIL);
        return true;
    }
    if (column <= HEAP_WEIGHT || column == HEAP_KEY)
        return read_allocs(heap, chunk, column == HEAP_KEY ? HEAP_ADDRESS : column, cells, error);
    if (!load_for(heap, column, error))
        return false;
    if (column >= HEAP_REACH) {
        reach_reader_read(self->reach, chunk, column, cells);
        return true;
    }
    return column <= HEAP_IMPORTED ? read_context(heap, chunk, column - HEAP_STACK, cells, error)
                                   : read_ends(heap, chunk, column, cells, error);
}

static bool alloc_range(const stored_heap *heap, size_t chunk, heap_column column,
                        cell_range *range, yprof_error *error)
{
    kept_range spare = {0};
    kept_range *kept = chunk < MAX_KEPT_CHUNKS ? &heap->reader->ranges[chunk][column] : &spare;
    if (!kept->known) {
        stored_column packed;
        if (!find_allocs(heap, chunk, column, &packed, error))
            return false;
        kept->min = packed.range.min;
        kept->max = packed.range.max;
        kept->known = true;
    }
    *range = (cell_range){kept->min, kept->max};
    return true;
}

bool heap_range(const stored_heap *heap, size_t chunk, heap_column column, cell_range *range,
                yprof_error *error)
{
    heap_reader *self = heap->reader;
    *range = (cell_range){1, 0};
    if (is_unmeasured(heap, column))
        return true;
    if (column <= HEAP_WEIGHT || column == HEAP_KEY)
        return alloc_range(heap, chunk, column == HEAP_KEY ? HEAP_ADDRESS : column, range, error);
    if (!load_for(heap, column, error))
        return false;
    if (column >= HEAP_REACH) {
        *range = reach_reader_range(self->reach, chunk, column);
        return true;
    }
    if (column <= HEAP_IMPORTED) {
        *range = self->context_ranges[column - HEAP_STACK];
        return true;
    }
    if (column == HEAP_LEAKED) {
        *range = (cell_range){0, may_leak(self, chunk)};
        return true;
    }
    if (!alloc_range(heap, chunk, column == HEAP_DIED ? HEAP_BORN : HEAP_TIME, range, error))
        return false;
    const chunk_frees *freed = &self->chunks[chunk];
    if (freed->frees < chunk_rows(self->rows, chunk))
        range->max = NEVER;
    else
        range->max = column == HEAP_DIED ? freed->last_event : freed->last_time;
    return true;
}
