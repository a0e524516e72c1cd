/* Counts how many collections objects survive, by type. Times cannot tell: many records share a
 * millisecond. A generation is the objects allocated between two collections. */
#ifndef HEAPPROF_SURVIVAL_H
#define HEAPPROF_SURVIVAL_H

#include <yprof/support/map.h>

#include "context_counts.h"
#include "import_tables.h"

/* A zeroed one with `tables` is ready. */
typedef struct survival {
    import_tables *tables;
    YPROF_ARRAY(uint64_t) collections; /* their offsets */
    yprof_map live;                    /* objects by type and generation */
    yprof_map freed_by_age;            /* objects by type and collections survived */
    context_counts allocated;          /* of the youngest generation */

    /* Of the generation that a collection is freeing now, which lies between these offsets. */
    context_counts freeing;
    size_t generation;
    uint64_t first, end;

    uint64_t bad_collection; /* the first collection that frees objects that are not live, or 0 */
} survival;

void survival_collection(survival *self, uint64_t offset);
void survival_select_generation(survival *self, uint64_t object);
void survival_collected(survival *self);
/* Fills the table `survivals`. */
void survival_write(survival *self);
void survival_release(survival *self);

static inline void survival_allocation(survival *self, uint32_t context)
{
    context_counts_add(&self->allocated, context);
}

static inline void survival_freed(survival *self, uint64_t object, uint32_t context)
{
    if (object < self->first || object >= self->end)
        survival_select_generation(self, object);
    context_counts_add(&self->freeing, context);
}

#endif
