/* The objects that are live when a window starts. Nothing tells those of one context apart but the
 * collection that frees them, so they enter the trace in groups. */
#ifndef HEAPPROF_HERITAGE_H
#define HEAPPROF_HERITAGE_H

#include "reader.h"
#include "tally.h"

typedef struct heirloom {
    uint64_t collection; /* the offset of the one that frees them, or 0 */
    uint32_t context;
    uint32_t objects;
} heirloom;

/* A zeroed one is empty. */
typedef struct heritage {
    uint64_t window;              /* the offset of its first record */
    YPROF_ARRAY(heirloom) groups; /* in the order in which they die */

    YPROF_ARRAY(int64_t) live; /* by context, and in no group yet */
    tally dying;
    uint64_t collection;
    uint64_t overdrawn; /* the first collection that frees objects that are not live, or 0 */
} heritage;

/* Read up to the window with the first. Then set `window`, and read through it with the second. */
heapprof_visitor heritage_counter(heritage *self);
heapprof_visitor heritage_grouper(heritage *self);
/* Adds groups for the objects that outlive the window. */
void heritage_settle(heritage *self);
void heritage_release(heritage *self);

#endif
