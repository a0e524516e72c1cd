/* Remembers a few addresses among very many, for any thread and without a lock: the sampled blocks.
 * Ruling an address out takes one byte's load. */
#ifndef MALLOC_MARKS_H
#define MALLOC_MARKS_H

#include "hooks.h"

enum { MARK_BUCKETS = 1 << 16 };

/* A bit for each slot of the bucket that is in use. */
extern _Atomic uint8_t mark_summaries[MARK_BUCKETS] __attribute__((visibility("hidden")));

/* Neighbours share cache lines. */
INLINE size_t mark_bucket(uintptr_t address)
{
    return (address >> 4 ^ address >> 20) % MARK_BUCKETS;
}

INLINE bool surely_unmarked(uintptr_t address)
{
    return !atomic_load_explicit(&mark_summaries[mark_bucket(address)], memory_order_relaxed);
}

/* Before the first mark. False without memory. */
bool marks_start(void);

void mark(uintptr_t address);

/* Removes the mark. False if there was none; a bucket that has overflowed always says true. */
bool unmark(uintptr_t address);

#endif
