/* The objects that are live when a window starts. Those of one context differ only in the
 * collection that frees them, so they enter the trace in groups. */
#ifndef HEAPPROF_ALREADY_LIVE_H
#define HEAPPROF_ALREADY_LIVE_H

#include "context_counts.h"
#include "reader.h"

typedef struct live_group {
    uint64_t collection; /* the offset of the one that frees them, or 0 */
    uint32_t context;
    uint32_t objects;
} live_group;

/* A zeroed one is empty. */
typedef struct already_live {
    uint64_t window;                /* the offset of its first record */
    YPROF_ARRAY(live_group) groups; /* in the order in which they are freed */

    YPROF_ARRAY(int64_t) live; /* by context, and in no group yet */
    context_counts freeing;
    uint64_t collection;
    uint64_t bad_collection; /* the first collection that frees objects that are not live, or 0 */
} already_live;

/* Read up to the window with the counter. Then set `window`, and read through it with the grouper.
 */
heapprof_visitor already_live_counter(already_live *self);
heapprof_visitor already_live_grouper(already_live *self);
/* Adds groups for the objects that outlive the window. */
void already_live_finish(already_live *self);
void already_live_release(already_live *self);

#endif
