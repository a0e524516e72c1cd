/* Reads a heap's rows: each chunk of allocations, joined with its contexts and its frees. */
#include "trace/read/reach_reader.h"
#include "trace/read/reader_state.h"
#include "trace/read/upgrade.h"

enum { CONTEXT_COLUMNS = WIDTH(context_row), NO_RUN = 0 };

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

typedef struct heap_reader {
    trace *owner;
    uint64_t first_stream;
    uint64_t rows;
    int64_t events;
    uint64_t first_logged;
    stored_table tables[HEAP_PARTS]; /* only the curves and the totals */

    /* Loaded when a column first needs them. */
    bool has_contexts, has_frees;
    YPROF_ARRAY(uint32_t) contexts[CONTEXT_COLUMNS];
    cell_range context_ranges[CONTEXT_COLUMNS];
    YPROF_ARRAY(run) runs;
    chunk_frees *chunks;
    end_row *ends; /* by image; `event` is 0 if it leaked nothing */
    bool any_end;
    yprof_cell *rows_scratch, *values_scratch;
    reach_reader *reach;
} heap_reader;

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
        .reader = self};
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
    free(self->rows_scratch);
    free(self->values_scratch);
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
    free(self);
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
    self->rows_scratch = YPROF_NEW(yprof_cell, CHUNK_ROWS);
    self->values_scratch = YPROF_NEW(yprof_cell, CHUNK_ROWS);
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

static bool load_for(heap_reader *self, heap_column column, yprof_error *error)
{
    if (column >= HEAP_REACH)
        return load_reach(self, error);
    return column <= HEAP_IMPORTED ? load_contexts(self, error) : load_frees(self, error);
}

/* ---- Allocations ---- */

static bool find_allocs(const heap_reader *self, size_t chunk, size_t column, stored_column *found,
                        yprof_error *error)
{
    if (!find_column(self->owner, (yprof_key){self->first_stream + PART_ALLOCS, chunk},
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

static bool read_allocs(const heap_reader *self, size_t chunk, size_t column, yprof_cell *cells,
                        yprof_error *error)
{
    stored_column packed;
    return find_allocs(self, chunk, column, &packed, error) &&
           decode_column(self->owner, &packed, cells, error);
}

static void fill(yprof_cell *cells, size_t rows, yprof_cell value)
{
    for (size_t row = 0; row < rows; row++)
        cells[row] = value;
}

static bool read_context(const heap_reader *self, size_t chunk, size_t column, yprof_cell *cells,
                         yprof_error *error)
{
    const size_t rows = chunk_rows(self->rows, chunk);
    const yprof_cell none = column == COLUMN(context_row, type) ? YPROF_NIL : 0;
    if (self->context_ranges[column].max == 0) {
        fill(cells, rows, none);
        return true;
    }
    if (!read_allocs(self, chunk, COLUMN(alloc_row, context), cells, error))
        return false;
    const uint32_t *values = self->contexts[column].items;
    for (size_t row = 0; row < rows; row++)
        cells[row] = values[cells[row]] ? values[cells[row]] : none;
    return true;
}

/* ---- Frees ---- */

static bool read_run(const heap_reader *self, size_t index, size_t column, size_t bound,
                     yprof_cell *cells, yprof_error *error)
{
    stored_column packed;
    return find_column(self->owner, (yprof_key){self->first_stream + PART_FREES, index},
                       self->runs.items[index].frees, column, &packed, error) &&
           check_ids(self->owner, &packed, bound, false, error) &&
           decode_column(self->owner, &packed, cells, error);
}

/* Sets the cells of freed rows: to their free's event or time, or for HEAP_LEAKED to 0. */
static bool read_frees(const heap_reader *self, size_t chunk, heap_column column, yprof_cell *cells,
                       yprof_error *error)
{
    const bool times = column == HEAP_ENDED;
    const size_t latest = (size_t)(times ? self->owner->info.duration : self->events);
    yprof_cell *rows = self->rows_scratch;
    yprof_cell *values = self->values_scratch;
    for (uint32_t next = self->chunks[chunk].last_run; next != NO_RUN;) {
        const size_t index = next - 1;
        const run frees = self->runs.items[index];
        if (column == HEAP_LEAKED)
            fill(values, frees.frees, 0);
        else if (!read_run(self, index, times ? COLUMN(free_row, time) : COLUMN(free_row, event),
                           latest + 1, values, error))
            return false;
        if (!read_run(self, index, COLUMN(free_row, row), chunk_rows(self->rows, chunk), rows,
                      error))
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
static bool read_ends(const heap_reader *self, size_t chunk, heap_column column, yprof_cell *cells,
                      yprof_error *error)
{
    const size_t rows = chunk_rows(self->rows, chunk);
    if (!may_leak(self, chunk)) {
        fill(cells, rows, end_cell(&(end_row){0}, column));
        return column == HEAP_LEAKED || read_frees(self, chunk, column, cells, error);
    }
    if (!read_allocs(self, chunk, COLUMN(alloc_row, thread), cells, error))
        return false;
    const trace_thread *threads = self->owner->threads.items;
    for (size_t row = 0; row < rows; row++)
        cells[row] = end_cell(&self->ends[threads[cells[row]].image], column);
    return read_frees(self, chunk, column, cells, error);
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
        fill(cells, chunk_rows(self->rows, chunk), YPROF_NIL);
        return true;
    }
    if (column <= HEAP_WEIGHT || column == HEAP_KEY)
        return read_allocs(self, chunk, column == HEAP_KEY ? HEAP_ADDRESS : column, cells, error);
    if (!load_for(self, column, error))
        return false;
    if (column >= HEAP_REACH) {
        reach_reader_read(self->reach, chunk, column, cells);
        return true;
    }
    return column <= HEAP_IMPORTED ? read_context(self, chunk, column - HEAP_STACK, cells, error)
                                   : read_ends(self, chunk, column, cells, error);
}

static bool alloc_range(const heap_reader *self, size_t chunk, heap_column column,
                        cell_range *range, yprof_error *error)
{
    stored_column packed;
    if (!find_allocs(self, chunk, column, &packed, error))
        return false;
    *range = packed.range;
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
        return alloc_range(self, chunk, column == HEAP_KEY ? HEAP_ADDRESS : column, range, error);
    if (!load_for(self, column, error))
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
    if (!alloc_range(self, chunk, column == HEAP_DIED ? HEAP_BORN : HEAP_TIME, range, error))
        return false;
    const chunk_frees *freed = &self->chunks[chunk];
    if (freed->frees < chunk_rows(self->rows, chunk))
        range->max = NEVER;
    else
        range->max = column == HEAP_DIED ? freed->last_event : freed->last_time;
    return true;
}
