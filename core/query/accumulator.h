/* One aggregate, for every group at once. */
#ifndef CORE_QUERY_ACCUMULATOR_H
#define CORE_QUERY_ACCUMULATOR_H

#include "query/grouping.h"
#include "query/sweep.h"
#include "query/verbs.h"

typedef struct accumulator {
    aggregate asked;
    bool floats;
    bool lenient; /* as in grouping_request */
    bool overflowed;
    /* By group. Floats are in float_order for a minimum, a maximum and a percentile. */
    cell_array values; /* a percentile's lower bound */
    cell_array counts; /* of measured values; for a peak, what is live now */
    cell_array highs;  /* a percentile's upper bound */
} accumulator;

enum { FEW_GROUPS = 512 };

/* A batch whose rows have their groups. */
typedef struct accumulator_batch {
    yprof_cursor *cursor;
    const grouping *keys;
    const yprof_cell *weights;
    /* The rows of each of a few groups, once a sum has counted them. */
    bool counted;
    row_index counts[FEW_GROUPS];
} accumulator_batch;

/* Grows the arrays to this many groups. */
void accumulator_grow(accumulator *self, size_t groups);
bool accumulator_add(accumulator *self, accumulator_batch *batch, yprof_error *error);
/* For a peak, after accumulator_add of their batch. */
void accumulator_replay(accumulator *self, const change *changes, size_t count);
/* After the last batch and accumulator_percentiles: leaves the answers in `values`. */
void accumulator_finish(accumulator *self);
void accumulator_release(accumulator *self);

/* Reads the rows again, as often as it takes to narrow each percentile's bounds to one value. */
bool accumulator_percentiles(accumulator *accumulators, size_t count, grouping *keys,
                             yprof_error *error);

#endif
