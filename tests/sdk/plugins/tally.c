/* A batch sink that prints the bytes allocated, and whether the counters had rows. */
#include "common.h"

typedef struct tally {
    long long bytes;
    bool rows;
} tally;

static bool write_rows(void *state, const yprof_batch *batch, yprof_error *error)
{
    (void)error;
    ((tally *)state)->rows |= batch->rows > 0 && strcmp(batch->table, "counters") == 0;
    return true;
}

static bool write_heap(void *state, const yprof_batch *batch, yprof_error *error)
{
    (void)error;
    const yprof_cell *bytes = yprof_batch_cells(batch, "bytes");
    if (bytes && strcmp(batch->table, "allocs") == 0 && strcmp(batch->heap, "malloc") == 0)
        for (size_t row = 0; row < batch->rows; row++)
            ((tally *)state)->bytes += bytes[row];
    return true;
}

static bool stop(void *state, yprof_error *error)
{
    (void)error;
    const tally *self = state;
    return printf("%lld bytes, %s\n", self->bytes, self->rows ? "rows" : "no rows") > 0;
}

static const yprof_sink sink = {sizeof sink, .write = write_rows, .write_heap = write_heap,
                                .stop = stop};

ENTRY("tally", tally, .sink = &sink);
