/* Exact percentiles in bounded memory. Each pass counts the values between a percentile's bounds
 * in buckets; the lowest and highest value of the bucket that holds its rank are the next bounds.
 */
#include <math.h>

#include "query/tally.h"

enum {
    ALL_BUCKETS = 1 << 20,
    BUCKETS_A_VALUE = 4,
    FEWEST_BUCKET_BITS = 2,
    MOST_BUCKET_BITS = 16,
    OCTAVE_BITS = 6,
};

#define SETTLED UINT32_MAX

typedef struct bucket {
    int64_t count;
    uint64_t low, high; /* above the lower bound; `low` is inverted, so that zeroed is empty */
} bucket;

typedef struct narrowing {
    tally *tallies;
    size_t count;
    grouping *keys;
    uint32_t *targets; /* by tally and group: which run of buckets is its own, or SETTLED */
    bucket *buckets;
    unsigned bits;
    bool logarithmic; /* sizes and times crowd near their minimum, so the first pass is */
} narrowing;

static bool is_percentile(const tally *self)
{
    return self->asked.kind == AGGREGATE_PERCENTILE;
}

/* In billionths, since 99.9 has no exact binary form and its product may land above a whole. */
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

static inline size_t bucket_of(const narrowing *self, uint64_t offset, uint64_t width)
{
    if (!self->logarithmic)
        return offset >> (YPROF_MAX(bit_width(width), self->bits) - self->bits);
    const unsigned digits = self->bits - OCTAVE_BITS;
    const unsigned shift = YPROF_MAX(bit_width(offset), digits + 1) - (digits + 1);
    return ((size_t)shift << digits) + (offset >> shift);
}

static void count_values(const narrowing *self, size_t index, const yprof_cell *cells,
                         const yprof_cell *weights, size_t rows)
{
    const narrowing pass = *self;
    const tally each = self->tallies[index];
    const uint32_t *targets = self->targets + index * self->keys->count;
    const uint32_t *groups = self->keys->groups;
    for (size_t i = 0; i < rows; i++) {
        const uint32_t group = groups[i];
        const uint64_t low = (uint64_t)each.values.items[group];
        const uint64_t width = (uint64_t)each.highs.items[group] - low;
        const uint64_t offset = (uint64_t)(each.floats ? float_order(cells[i]) : cells[i]) - low;
        if (offset > width || targets[group] == SETTLED)
            continue;
        bucket *into =
            &pass.buckets[((size_t)targets[group] << pass.bits) + bucket_of(&pass, offset, width)];
        into->count += weights ? weights[i] : 1;
        into->low = YPROF_MAX(into->low, ~offset);
        into->high = YPROF_MAX(into->high, offset);
    }
}

/* On the first pass, percentiles of one column have the same bounds, and so share buckets. */
static size_t counted_by(const narrowing *self, size_t index, bool first)
{
    for (size_t i = 0; first && i < index; i++)
        if (is_percentile(&self->tallies[i]) &&
            self->tallies[i].asked.column == self->tallies[index].asked.column)
            return i;
    return index;
}

typedef struct counting {
    narrowing *pass;
    bool first;
} counting;

static bool count_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    const counting *state = context;
    const narrowing *self = state->pass;
    const yprof_cell *weights = NULL;
    if (!grouping_assign(self->keys, cursor, error) || !cursor_weights(cursor, &weights, error))
        return false;
    for (size_t i = 0; i < self->count; i++) {
        if (!is_percentile(&self->tallies[i]) || counted_by(self, i, state->first) != i)
            continue;
        const yprof_cell *cells = cursor_cells(cursor, self->tallies[i].asked.column, error);
        if (!cells)
            return false;
        count_values(self, i, cells, weights, cursor->rows);
    }
    return true;
}

/* Returns how many runs of buckets the next pass needs. */
static uint32_t choose_targets(narrowing *self, bool first)
{
    const size_t groups = self->keys->count;
    uint32_t open = 0;
    for (size_t i = 0; i < self->count; i++) {
        const tally *each = &self->tallies[i];
        const size_t owner = counted_by(self, i, first);
        for (size_t group = 0; is_percentile(each) && group < groups; group++) {
            uint32_t *target = &self->targets[i * groups + group];
            if (owner != i)
                *target = self->targets[owner * groups + group];
            else
                *target = each->values.items[group] == each->highs.items[group] ? SETTLED : open++;
        }
    }
    return open;
}

/* By now `counts` holds each percentile's rank among the values within its bounds. */
static void narrow(const narrowing *self, size_t index)
{
    const tally *each = &self->tallies[index];
    for (size_t group = 0; group < self->keys->count; group++) {
        const uint32_t target = self->targets[index * self->keys->count + group];
        if (target == SETTLED)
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

bool tally_percentiles(tally *tallies, size_t count, grouping *keys, yprof_error *error)
{
    uint64_t values = 0;
    for (tally *each = tallies; each < tallies + count; each++) {
        for (size_t group = 0; is_percentile(each) && group < keys->count; group++) {
            values += (uint64_t)each->counts.items[group];
            each->counts.items[group] =
                nearest_rank(each->asked.percent, each->counts.items[group]);
        }
    }
    if (values == 0)
        return true;
    narrowing self = {tallies, count, keys, YPROF_NEW(uint32_t, count * keys->count)};
    const uint64_t budget = YPROF_MIN(values, ALL_BUCKETS / BUCKETS_A_VALUE) * BUCKETS_A_VALUE;
    bool ok = true;
    for (counting state = {&self, true}; ok; state.first = false) {
        const uint32_t open = choose_targets(&self, state.first);
        if (open == 0)
            break;
        self.bits = YPROF_MIN(bit_width(budget / open) - 1, MOST_BUCKET_BITS);
        self.bits = YPROF_MAX(self.bits, FEWEST_BUCKET_BITS);
        self.logarithmic = state.first && self.bits > OCTAVE_BITS;
        self.buckets = YPROF_NEW(bucket, (size_t)open << self.bits);
        ok = query_scan(keys->query, (reading){0}, count_batch, &state, error);
        for (size_t i = 0; ok && i < count; i++)
            if (is_percentile(&tallies[i]))
                narrow(&self, i);
        free(self.buckets);
    }
    free(self.targets);
    return ok;
}
