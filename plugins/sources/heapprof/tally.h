/* Counts by context, which can be emptied at the cost of those that are not zero. */
#ifndef HEAPPROF_TALLY_H
#define HEAPPROF_TALLY_H

#include <stdint.h>
#include <yprof/support/array.h>

/* A zeroed one is empty. */
typedef struct tally {
    YPROF_ARRAY(uint64_t) counts;
    YPROF_ARRAY(uint32_t) used;
} tally;

static inline void tally_add(tally *self, uint32_t context)
{
    if (__builtin_expect(context >= self->counts.count, false))
        YPROF_RESIZE(&self->counts, (size_t)context + 1);
    if (self->counts.items[context]++ == 0)
        YPROF_PUSH(&self->used, context);
}

/* Takes out one context's count. False if the tally is empty. */
static inline bool tally_take(tally *self, uint32_t *context, uint64_t *count)
{
    if (self->used.count == 0)
        return false;
    *context = self->used.items[--self->used.count];
    *count = self->counts.items[*context];
    self->counts.items[*context] = 0;
    return true;
}

static inline void tally_release(tally *self)
{
    YPROF_RELEASE(&self->counts);
    YPROF_RELEASE(&self->used);
}

#endif
