/* One aggregate, for every group at once. */
#ifndef CORE_QUERY_TALLY_H
#define CORE_QUERY_TALLY_H

#include "query/grouping.h"
#include "query/sweep.h"
#include "query/verbs.h"

typedef struct tally {
    aggregate asked;
    bool floats;
    bool lenient; /* as in grouping_request */
    bool overflowed;
    /* By group. Floats are in float_order for a minimum, a maximum and a percentile. */
    cell_array values; /* a percentile's lower bound */
    cell_array counts; /* of measured values; for a peak, what is live now */
    cell_array highs;  /* a percentile's upper bound */
} tally;

/* A batch whose rows have their groups. */
typedef struct tally_batch {
    yprof_cursor *cursor;
    const grouping *keys;
    const yprof_cell *weights;
    const sweep *replay; /* for peaks */
} tally_batch;

/* Makes room for more groups. */
void tally_grow(tally *self, size_t groups);
bool tally_add(tally *self, const tally_batch *batch, yprof_error *error);
/* After the last batch and tally_percentiles: leaves the answers in `values`. */
void tally_finish(tally *self);
void tally_release(tally *self);

/* Reads the rows again, as often as it takes to narrow each percentile's bounds to one value. */
bool tally_percentiles(tally *tallies, size_t count, grouping *keys, yprof_error *error);

#endif
