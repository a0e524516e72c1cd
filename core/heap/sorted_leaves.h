/* Walks a live set in the order of its keys. Several threads may each walk a part. */
#ifndef CORE_HEAP_SORTED_LEAVES_H
#define CORE_HEAP_SORTED_LEAVES_H

#include "heap/live_set.h"

typedef struct sorted_leaves {
    const live_set *set; /* it must not change */
    yprof_map_entry *items;
    size_t count;
} sorted_leaves;

/* Free its `items`. */
sorted_leaves leaves_sort(const live_set *set);
/* One of `parts` stretches that follow each other. It may be empty. */
sorted_leaves leaves_part(const sorted_leaves *all, size_t part, size_t parts);

size_t leaves_count_blocks(const sorted_leaves *self);
void leaves_visit(const sorted_leaves *self, live_visit_fn *visit, void *context);

/* All in one go. */
void live_visit_sorted(const live_set *set, live_visit_fn *visit, void *context);

#endif
