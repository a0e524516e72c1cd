/* Counts by context. Emptying them visits only those that are not zero. */
#ifndef HEAPPROF_CONTEXT_COUNTS_H
#define HEAPPROF_CONTEXT_COUNTS_H

#include <stdint.h>
#include <yprof/support/array.h>

/* A zeroed one is empty. */
typedef struct context_counts {
    YPROF_ARRAY(uint64_t) counts;
    YPROF_ARRAY(uint32_t) used;
} context_counts;

static inline void context_counts_add(context_counts *self, uint32_t context)
{
    if (__builtin_expect(context >= self->counts.count, false))
        YPROF_RESIZE(&self->counts, (size_t)context + 1);
    if (self->counts.items[context]++ == 0)
        YPROF_PUSH(&self->used, context);
}

/* Takes out one context's count. False if all are zero. */
static inline bool context_counts_pop(context_counts *self, uint32_t *context, uint64_t *count)
{
    if (self->used.count == 0)
        return false;
    *context = self->used.items[--self->used.count];
    *count = self->counts.items[*context];
    self->counts.items[*context] = 0;
    return true;
}

static inline void context_counts_release(context_counts *self)
{
    YPROF_RELEASE(&self->counts);
    YPROF_RELEASE(&self->used);
}

#endif
