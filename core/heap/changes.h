/* What the pairing hands to a heap's writer: whole blocks that begin and end. Threads mix the two
 * kinds at random, so each kind has its own list, and no loop needs to branch on it. */
#ifndef CORE_HEAP_CHANGES_H
#define CORE_HEAP_CHANGES_H

#include "heap/live_set.h"

typedef struct block_change {
    live_block block;
    uint32_t position; /* among the changes of both kinds */
} block_change;

/* How far ahead to fetch them, since another thread may have had them last. */
enum { CHANGES_AHEAD = 64 };

typedef struct new_context {
    uint64_t key;
    uint32_t id;
} new_context;

/* Where some changes leave the live bytes, and the most after any of them, counted from 0. */
typedef struct byte_level {
    int64_t last, highest;
} byte_level;

#define NO_CHANGES ((byte_level){0, INT64_MIN / 2})

static inline int64_t wrapping_sum(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline void level_append(byte_level *self, byte_level later)
{
    self->highest = YPROF_MAX(self->highest, wrapping_sum(self->last, later.highest));
    self->last = wrapping_sum(self->last, later.last);
}

static inline byte_level level_of(const int64_t *added_bytes, size_t count)
{
    byte_level level = NO_CHANGES;
    for (size_t i = 0; i < count; i++)
        level_append(&level, (byte_level){added_bytes[i], added_bytes[i]});
    return level;
}

typedef struct change_batch {
    size_t capacity;
    size_t alloc_count, free_count;
    block_change *allocs, *frees;
    uint64_t *addresses; /* of the allocs */
    /* By position. Times never fall. */
    int64_t *times, *added_bytes;
    byte_level level; /* of them all */

    YPROF_ARRAY(new_context) contexts; /* in the order of their numbers */
    size_t threads;                    /* every block's is below this */
    int64_t time;                      /* of the latest event, even one that changed nothing */
} change_batch;

change_batch change_batch_new(size_t capacity);
void change_batch_release(change_batch *self);

static inline size_t change_count(const change_batch *self)
{
    return self->alloc_count + self->free_count;
}

#endif
