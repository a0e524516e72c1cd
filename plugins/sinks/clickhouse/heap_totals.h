/* Each stack's totals as last read and as last queued. What differs waits here for space in the
 * queue, where a later reading replaces it, so an outage costs detail in time but no totals. */
#ifndef CLICKHOUSE_HEAP_TOTALS_H
#define CLICKHOUSE_HEAP_TOTALS_H

#include <yprof/support/intern.h>
#include <yprof/support/rows.h>

#include "send_queue.h"

typedef struct amounts {
    int64_t allocations, allocated_bytes, live_blocks, live_bytes;
} amounts;

typedef struct stack_totals {
    uint32_t heap, stack, type;
    amounts read, queued;
} stack_totals;

typedef struct known_heap {
    const char *name;
    int64_t sample;
    yprof_map entries; /* by stack and type, + 1 */
} known_heap;

/* Set `host` and `depth` in a zeroed one. */
typedef struct heap_totals {
    const yprof_host *host;
    size_t depth;

    yprof_names *names;
    yprof_interner heap_names;
    YPROF_ARRAY(known_heap) heaps;
    YPROF_ARRAY(stack_totals) entries;
    size_t visited; /* the entry after the one that was read last */
    size_t cursor;  /* where the search for a changed entry goes on */
    size_t changed;

    YPROF_ARRAY(bool) seen;       /* by stack */
    YPROF_ARRAY(uint32_t) stacks; /* whose functions are not queued yet */
    yprof_frames frames, location_frames;
} heap_totals;

void heap_totals_read(heap_totals *self);
/* The number of rows that `heap_totals_write` has left. */
size_t heap_totals_waiting(const heap_totals *self);
/* Writes one row, while any are waiting. */
void heap_totals_write(heap_totals *self, send_queue *out);
void heap_totals_release(heap_totals *self);

#endif
