#include "query/accumulator.h"

#include "trace/vectors.h"

/* Neighbouring rows are often of one group, and each addition would wait for the one before. So
 * with few groups, rows take turns among several partial sums. */
enum { PARTIALS = 4 };

/* A partial sum has the number of its rows in its low bits. */
enum { COUNT_BITS = 16, MAX_VALUE_BITS = 32 };
_Static_assert(CHUNK_ROWS < 1 << COUNT_BITS, "a batch's count must fit");

static void grow(cell_array *array, size_t count, yprof_cell initial)
{
    YPROF_RESERVE(array, count);
    for (size_t i = array->count; i < count; i++)
        array->items[i] = initial;
    array->count = count;
}

void accumulator_grow(accumulator *self, size_t groups)
{
    const aggregate_kind kind = self->asked.kind;
    const bool percentile = kind == AGGREGATE_PERCENTILE;
    const bool peaks = kind == AGGREGATE_PEAK_BYTES || kind == AGGREGATE_PEAK_BLOCKS;
    const bool starts_nil =
        kind == AGGREGATE_SUM || kind == AGGREGATE_MIN || kind == AGGREGATE_MAX || percentile;
    grow(&self->values, groups, starts_nil ? YPROF_NIL : 0);
    grow(&self->counts, kind == AGGREGATE_MEAN || percentile || peaks ? groups : 0, 0);
    grow(&self->highs, percentile ? groups : 0, YPROF_NIL);
}

static bool has_few_groups(const accumulator_batch *batch)
{
    return batch->keys->count <= YPROF_MIN(FEW_GROUPS, batch->cursor->rows);
}

/* Adds cells of at most MAX_VALUE_BITS, or without any 1 for each row. False if a sum overflows. */
static inline __attribute__((always_inline)) bool
add_in_partials(yprof_cell *sums, const yprof_cell *cells, accumulator_batch *batch)
{
    uint64_t partials[FEW_GROUPS][PARTIALS];
    const uint32_t *groups = batch->keys->groups;
    const size_t rows = batch->cursor->rows;
    memset(partials, 0, batch->keys->count * sizeof *partials);
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++)
        partials[groups[i]][i % PARTIALS] += (cells ? (uint64_t)cells[i] : 1) << COUNT_BITS | 1;
    bool overflow = false;
    for (size_t group = 0; group < batch->keys->count; group++) {
        uint64_t all = 0;
        for (size_t i = 0; i < PARTIALS; i++)
            all += partials[group][i];
        batch->counts[group] = (row_index)all;
        if (all)
            overflow |= __builtin_add_overflow(sums[group] == YPROF_NIL ? 0 : sums[group],
                                               all >> COUNT_BITS, &sums[group]);
    }
    batch->counted = true;
    return !overflow;
}

/* With `cells`, counts only those that are measured. */
static void add_counts(yprof_cell *restrict counts, const yprof_cell *cells,
                       accumulator_batch *batch)
{
    const uint32_t *groups = batch->keys->groups;
    const yprof_cell *weights = batch->weights;
    const size_t rows = batch->cursor->rows;
    if (!cells && !weights && batch->keys->key_count == 0) {
        counts[0] += (yprof_cell)rows;
        return;
    }
    if (!cells && !weights && batch->counted) {
        for (size_t group = 0; group < batch->keys->count; group++)
            counts[group] += batch->counts[group];
        return;
    }
    if (!cells && !weights && has_few_groups(batch)) {
        add_in_partials(counts, NULL, batch);
        return;
    }
    for (size_t i = 0; i < rows; i++)
        if (!cells || cells[i] != YPROF_NIL)
            counts[groups[i]] += weights ? weights[i] : 1;
}

/* False if a sum overflows. */
static bool add_integers(yprof_cell *restrict sums, const yprof_cell *cells,
                         const yprof_cell *weights, accumulator_batch *batch)
{
    if (!weights && has_few_groups(batch) &&
        cells_union(cells, batch->cursor->rows) >> MAX_VALUE_BITS == 0)
        return add_in_partials(sums, cells, batch);
    const uint32_t *groups = batch->keys->groups;
    bool overflow = false;
    for (size_t i = 0, rows = batch->cursor->rows; i < rows; i++) {
        yprof_cell value = cells[i];
        if (value == YPROF_NIL)
            continue;
        if (weights)
            overflow |= __builtin_mul_overflow(value, weights[i], &value);
        yprof_cell *sum = &sums[groups[i]];
        overflow |= __builtin_add_overflow(*sum == YPROF_NIL ? 0 : *sum, value, sum);
    }
    return !overflow;
}

/* Nil has the bits of negative zero, so it adds as zero. */
static void add_floats(accumulator *self, const yprof_cell *cells, const accumulator_batch *batch)
{
    for (size_t i = 0, rows = batch->cursor->rows; i < rows; i++) {
        if (cells[i] == YPROF_NIL)
            continue;
        yprof_cell *sum = &self->values.items[batch->keys->groups[i]];
        const double value = self->floats ? yprof_cell_float(cells[i]) : (double)cells[i];
        const double weight = batch->weights ? (double)batch->weights[i] : 1;
        *sum = yprof_float_cell(yprof_cell_float(*sum) + value * weight);
    }
}

static void add_lowest(yprof_cell *restrict lows, const yprof_cell *cells, bool floats,
                       const accumulator_batch *batch)
{
    const uint32_t *groups = batch->keys->groups;
    for (size_t i = 0, rows = batch->cursor->rows; i < rows; i++) {
        const yprof_cell value = floats ? float_order(cells[i]) : cells[i];
        /* One less, nil wraps around to the highest of all. */
        if ((yprof_cell)((uint64_t)value - 1) < (yprof_cell)((uint64_t)lows[groups[i]] - 1))
            lows[groups[i]] = value;
    }
}

static void add_highest(yprof_cell *restrict highs, const yprof_cell *cells, bool floats,
                        const accumulator_batch *batch)
{
    const uint32_t *groups = batch->keys->groups;
    for (size_t i = 0, rows = batch->cursor->rows; i < rows; i++) {
        const yprof_cell value = floats ? float_order(cells[i]) : cells[i];
        if (value > highs[groups[i]])
            highs[groups[i]] = value;
    }
}

void accumulator_replay(accumulator *self, const change *changes, size_t count)
{
    const bool bytes = self->asked.kind == AGGREGATE_PEAK_BYTES;
    yprof_cell *restrict live = self->counts.items;
    yprof_cell *restrict peaks = self->values.items;
    for (const change *each = changes; each < changes + count; each++) {
        const yprof_cell level = live[each->group] += bytes ? each->bytes : each->blocks;
        if (level > peaks[each->group])
            peaks[each->group] = level;
    }
}

static bool add_sums(accumulator *self, const yprof_cell *cells, accumulator_batch *batch,
                     yprof_error *error)
{
    const yprof_cursor *cursor = batch->cursor;
    const size_t column = self->asked.column;
    /* Stored totals are weighted already, and a weight does not weigh itself. */
    const bool weighted = !cursor->mode.totals && column != HEAP_WEIGHT;
    if (self->floats)
        add_floats(self, cells, batch);
    else if (!add_integers(self->values.items, cells, weighted ? batch->weights : NULL, batch))
        self->overflowed = true;
    if (self->overflowed && !self->lenient)
        return yprof_fail(error, "the sum of \"%s\" does not fit in 64 bits",
                          column_of(cursor->query, column)->name);
    return true;
}

bool accumulator_add(accumulator *self, accumulator_batch *batch, yprof_error *error)
{
    const yprof_cell *cells = NULL;
    if (!cursor_gather(batch->cursor, &self->asked.column, 1, &cells, error))
        return false;
    accumulator_grow(self, batch->keys->count);
    switch (self->asked.kind) {
    case AGGREGATE_COUNT:
    case AGGREGATE_MEASURED:
        add_counts(self->values.items, cells, batch);
        break;
    case AGGREGATE_SUM:
        return add_sums(self, cells, batch, error);
    case AGGREGATE_MIN:
        add_lowest(self->values.items, cells, self->floats, batch);
        break;
    case AGGREGATE_MAX:
        add_highest(self->values.items, cells, self->floats, batch);
        break;
    case AGGREGATE_MEAN:
        add_floats(self, cells, batch);
        add_counts(self->counts.items, cells, batch);
        break;
    case AGGREGATE_PERCENTILE:
        add_lowest(self->values.items, cells, self->floats, batch);
        add_highest(self->highs.items, cells, self->floats, batch);
        add_counts(self->counts.items, cells, batch);
        break;
    case AGGREGATE_PEAK_BYTES:
    case AGGREGATE_PEAK_BLOCKS:
        break;
    }
    return true;
}

void accumulator_finish(accumulator *self)
{
    const aggregate_kind kind = self->asked.kind;
    const bool ordered = self->floats && (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX ||
                                          kind == AGGREGATE_PERCENTILE);
    yprof_cell *values = self->values.items;
    for (size_t i = 0; self->overflowed && i < self->values.count; i++)
        values[i] = YPROF_NIL;
    for (size_t i = 0; ordered && i < self->values.count; i++)
        values[i] = float_from_order(values[i]);
    for (size_t i = 0; kind == AGGREGATE_MEAN && i < self->values.count; i++) {
        const double count = (double)self->counts.items[i];
        values[i] = count > 0 ? yprof_float_cell(yprof_cell_float(values[i]) / count) : YPROF_NIL;
    }
}

void accumulator_release(accumulator *self)
{
    YPROF_RELEASE(&self->values);
    YPROF_RELEASE(&self->counts);
    YPROF_RELEASE(&self->highs);
}
