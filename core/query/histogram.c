/* `histogram`. Its buckets are 0, 1, 2-3, 4-7, ... and the same below zero. Rows are grouped by
 * their bucket's number, since small numbers need no hashing. */
#include <math.h>

#include "query/verbs.h"
#include "trace/vectors.h"

enum { NIL_BUCKET, ZERO_BUCKET = 64 };

static yprof_cell whole_part(double number)
{
    const double max = 0x1p62;
    return isnan(number) ? YPROF_NIL : (yprof_cell)fmax(-max, fmin(max, floor(number)));
}

/* From a double's exponent, which the compiler can find with vector instructions. With the second
 * bit cleared, the number is not rounded up to the next power of two. */
static inline int64_t bit_length(uint64_t number)
{
    enum { FRACTION_BITS = 52, EXPONENT_MASK = 0x7ff, EXPONENT_OF_HALF = 1022 };
    const uint64_t bits = (uint64_t)yprof_float_cell((double)(int64_t)(number & ~(number >> 1)));
    return YPROF_MAX((int64_t)(bits >> FRACTION_BITS & EXPONENT_MASK) - EXPONENT_OF_HALF, 0);
}

/* The variant is the source's type. Nil is the lowest integer, and so gets NIL_BUCKET. */
WIDE_VECTORS static bool derive_bucket(const derivation *batch, yprof_cell *cells,
                                       yprof_error *error)
{
    (void)error;
    const size_t rows = batch->rows;
    const yprof_cell *values = batch->from[0];
    if (batch->variant == YPROF_FLOAT) {
        for (size_t i = 0; i < rows; i++)
            cells[i] = values[i] == YPROF_NIL ? YPROF_NIL : whole_part(yprof_cell_float(values[i]));
        values = cells;
    }
    for (size_t i = 0; i < rows; i++) {
        const int64_t negative = values[i] >> 63;
        const int64_t length = bit_length((uint64_t)(values[i] ^ negative) - (uint64_t)negative);
        cells[i] = ZERO_BUCKET + ((length ^ negative) - negative);
    }
    return true;
}

enum { LOW, HIGH };

/* The variant says which bound. */
static bool derive_bound(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->rows; i++) {
        const yprof_cell side = batch->from[0][i] - ZERO_BUCKET;
        const uint64_t far = ((uint64_t)1 << llabs(side)) - 1;
        const yprof_cell bound =
            (yprof_cell)((side > 0) == (batch->variant == HIGH) ? far : far - far / 2);
        cells[i] = side < 0 ? -bound : bound;
    }
    return true;
}

/* An amount of this name gives way to the bound. */
static void hide_column(yprof_query *query, const char *name)
{
    const size_t column = query_find(query, name);
    size_t kept = 0;
    YPROF_EACH (shown, &query->shown)
        if (*shown != column)
            query->shown.items[kept++] = *shown;
    query->shown.count = kept;
    if (column != NO_COLUMN)
        query->columns.items[column].internal = true;
}

yprof_query *query_histogram(yprof_query *input, size_t column, yprof_error *error)
{
    if (!query_needs_number(input, column, error))
        return NULL;
    const yprof_column *source = column_of(input, column);
    yprof_query *query = query_view(input);
    const size_t bucket = query_add(query,
                                    (query_column){{"low"},
                                                   .derive = derive_bucket,
                                                   .variant = source->type,
                                                   .from = {column},
                                                   .from_count = 1},
                                    false);
    query = query_replace(
        query, query_group(query, &(grouping_request){&bucket, 1, .with_amounts = true}, error));
    if (!query)
        return NULL;
    const condition measured = {0, .min = NIL_BUCKET + 1, .max = INT64_MAX};
    query = query_replace(query, query_where(query, &measured, 1, false));

    query->columns.items[0].internal = true;
    hide_column(query, "high");
    query_column bound = {{"low", YPROF_INT, source->unit},
                          .key = true,
                          .derive = derive_bound,
                          .variant = LOW,
                          .from_count = 1};
    query->shown.items[0] = query_add(query, bound, false);
    bound.is.name = "high";
    bound.key = false;
    bound.variant = HIGH;
    const size_t high = query_add(query, bound, true);
    size_t *shown = query->shown.items;
    memmove(shown + 2, shown + 1, (query->shown.count - 2) * sizeof *shown);
    shown[1] = high;
    return query;
}
