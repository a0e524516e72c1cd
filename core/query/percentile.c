/* Exact percentiles in bounded memory. Each pass counts the values between a percentile's bounds
 * in buckets; the lowest and highest value of the bucket that holds its rank are the next bounds.
 */
#include <math.h>

#include "query/accumulator.h"

enum {
    MAX_TOTAL_BUCKETS = 1 << 20,
    BUCKETS_PER_VALUE = 4,
    MIN_BUCKET_BITS = 2,
    MAX_BUCKET_BITS = 16,
    OCTAVE_BITS = 6,
};

#define RESOLVED UINT32_MAX

typedef struct bucket {
    int64_t count;
    uint64_t low, high; /* above the lower bound; `low` is inverted, so that zeroed is empty */
} bucket;

typedef struct percentile_search {
    accumulator *accumulators;
    size_t count;
    grouping *keys;
    uint32_t *targets; /* by accumulator and group: which run of buckets is its own, or RESOLVED */
    bucket *buckets;
    unsigned bits;
    bool logarithmic; /* in the first pass, since sizes and times cluster near their minimum */
} percentile_search;

static bool is_percentile(const accumulator *self)
{
    return self->asked.kind == AGGREGATE_PERCENTILE;
}

/* In billionths, since 99.9 has no exact binary form and its product could round up a rank. */
static int64_t nearest_rank(double percent, int64_t count)
{
    const __int128 whole = 100000000000;
    const __int128 rank = (llround(percent * 1e9) * (__int128)count + whole - 1) / whole;
    return rank < 1 ? 1 : (int64_t)rank;
}

static inline unsigned bit_width(uint64_t value)
{
    return 64 - (unsigned)__builtin_clzll(value | 1);
}

static inline size_t bucket_of(const percentile_search *self, uint64_t offset, uint64_t width)
{
    if (!self->logarithmic)
        return offset >> (YPROF_MAX(bit_width(width), self->bits) - self->bits);
    const unsigned digits = self->bits - OCTAVE_BITS;
    const unsigned shift = YPROF_MAX(bit_width(offset), digits + 1) - (digits + 1);
    return ((size_t)shift << digits) + (offset >> shift);
}

static void count_values(const percentile_search *self, size_t index, const yprof_cell *cells,
                         const yprof_cell *weights, size_t rows)
{
    const percentile_search pass = *self;
    const accumulator each = self->accumulators[index];
    const uint32_t *targets = self->targets + index * self->keys->count;
    const uint32_t *groups = self->keys->groups;
    for (size_t i = 0; i < rows; i++) {
        const uint32_t group = groups[i];
        const uint64_t low = (uint64_t)each.values.items[group];
        const uint64_t width = (uint64_t)each.highs.items[group] - low;
        const uint64_t offset = (uint64_t)(each.floats ? float_order(cells[i]) : cells[i]) - low;
        if (offset > width || targets[group] == RESOLVED)
            continue;
        bucket *into =
            &pass.buckets[((size_t)targets[group] << pass.bits) + bucket_of(&pass, offset, width)];
        into->count += weights ? weights[i] : 1;
        into->low = YPROF_MAX(into->low, ~offset);
        into->high = YPROF_MAX(into->high, offset);
    }
}

/* On the first pass, percentiles of one column have the same bounds, and so share buckets. */
static size_t counted_by(const percentile_search *self, size_t index, bool first)
{
    for (size_t i = 0; first && i < index; i++)
        if (is_percentile(&self->accumulators[i]) &&
            self->accumulators[i].asked.column == self->accumulators[index].asked.column)
            return i;
    return index;
}

typedef struct counting {
    percentile_search *pass;
    bool first;
} counting;

static bool count_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    const counting *state = context;
    const percentile_search *self = state->pass;
    const yprof_cell *weights = NULL;
    if (!grouping_assign(self->keys, cursor, error) || !cursor_weights(cursor, &weights, error))
        return false;
    for (size_t i = 0; i < self->count; i++) {
        if (!is_percentile(&self->accumulators[i]) || counted_by(self, i, state->first) != i)
            continue;
        const yprof_cell *cells = cursor_cells(cursor, self->accumulators[i].asked.column, error);
        if (!cells)
            return false;
        count_values(self, i, cells, weights, cursor->rows);
    }
    return true;
}

/* Returns how many runs of buckets the next pass needs. */
static uint32_t choose_targets(percentile_search *self, bool first)
{
    const size_t groups = self->keys->count;
    uint32_t open = 0;
    for (size_t i = 0; i < self->count; i++) {
        const accumulator *each = &self->accumulators[i];
        const size_t owner = counted_by(self, i, first);
        for (size_t group = 0; is_percentile(each) && group < groups; group++) {
            uint32_t *target = &self->targets[i * groups + group];
            if (owner != i)
                *target = self->targets[owner * groups + group];
            else
                *target = each->values.items[group] == each->highs.items[group] ? RESOLVED : open++;
        }
    }
    return open;
}

/* By now `counts` holds each percentile's rank among the values within its bounds. */
static void narrow(const percentile_search *self, size_t index)
{
    const accumulator *each = &self->accumulators[index];
    for (size_t group = 0; group < self->keys->count; group++) {
        const uint32_t target = self->targets[index * self->keys->count + group];
        if (target == RESOLVED)
            continue;
        const bucket *found = &self->buckets[(size_t)target << self->bits];
        const bucket *last = found + ((size_t)1 << self->bits) - 1;
        for (; found < last && each->counts.items[group] > found->count; found++)
            each->counts.items[group] -= found->count;
        const uint64_t low = (uint64_t)each->values.items[group];
        each->values.items[group] = (yprof_cell)(low + (found->count ? ~found->low : 0));
        each->highs.items[group] = (yprof_cell)(low + found->high);
    }
}

bool accumulator_percentiles(accumulator *accumulators, size_t count, grouping *keys,
                             yprof_error *error)
{
    uint64_t values = 0;
    for (accumulator *each = accumulators; each < accumulators + count; each++) {
        for (size_t group = 0; is_percentile(each) && group < keys->count; group++) {
            values += (uint64_t)each->counts.items[group];
            each->counts.items[group] =
                nearest_rank(each->asked.percent, each->counts.items[group]);
        }
    }
    if (values == 0)
        return true;
    percentile_search self = {accumulators, count, keys, YPROF_NEW(uint32_t, count * keys->count)};
    const uint64_t budget =
        YPROF_MIN(values, MAX_TOTAL_BUCKETS / BUCKETS_PER_VALUE) * BUCKETS_PER_VALUE;
    bool ok = true;
    for (counting state = {&self, true}; ok; state.first = false) {
        const uint32_t open = choose_targets(&self, state.first);
        if (open == 0)
            break;
        self.bits = YPROF_MIN(bit_width(budget / open) - 1, MAX_BUCKET_BITS);
        self.bits = YPROF_MAX(self.bits, MIN_BUCKET_BITS);
        self.logarithmic = state.first && self.bits > OCTAVE_BITS;
        self.buckets = YPROF_NEW(bucket, (size_t)open << self.bits);
        ok = query_scan(keys->query, (read_mode){0}, count_batch, &state, error);
        for (size_t i = 0; ok && i < count; i++)
            if (is_percentile(&accumulators[i]))
                narrow(&self, i);
        free(self.buckets);
    }
    free(self.targets);
    return ok;
}
