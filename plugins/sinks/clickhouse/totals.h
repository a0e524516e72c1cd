/* Each stack's totals as last read and as last queued. What differs waits here for room in the
 * queue, where a later reading replaces it, so an outage costs detail in time but no totals. */
#ifndef CLICKHOUSE_TOTALS_H
#define CLICKHOUSE_TOTALS_H

#include <yprof/support/intern.h>
#include <yprof/support/rows.h>

#include "outbox.h"

typedef struct amounts {
    int64_t allocations, allocated_bytes, live_blocks, live_bytes;
} amounts;

typedef struct account {
    uint32_t heap, stack, type;
    amounts read, queued;
} account;

typedef struct known_heap {
    const char *name;
    int64_t sample;
    yprof_map accounts; /* by stack and type, + 1 */
} known_heap;

/* Set `host` and `depth` in a zeroed one. */
typedef struct totals {
    const yprof_host *host;
    size_t depth;

    yprof_names *names;
    yprof_interner heap_names;
    YPROF_ARRAY(known_heap) heaps;
    YPROF_ARRAY(account) accounts;
    size_t visited; /* the account after the one that was read last */
    size_t cursor;  /* where the search for a changed account goes on */
    size_t changed;

    YPROF_ARRAY(bool) seen;       /* by stack */
    YPROF_ARRAY(uint32_t) stacks; /* whose functions are not queued yet */
    yprof_frames frames, place;
} totals;

void totals_read(totals *self);
/* The number of rows that `totals_write` has left. */
size_t totals_waiting(const totals *self);
/* Writes one row, while any are waiting. */
void totals_write(totals *self, outbox *out);
void totals_release(totals *self);

#endif
