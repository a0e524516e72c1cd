/* Numbers the contexts of a heap's blocks: a stack, a type, and whether the block is carried. A
 * context's id is its stack or, in an imported heap, its context_row.imported. */
#ifndef CORE_HEAP_CONTEXTS_H
#define CORE_HEAP_CONTEXTS_H

#include <yprof/support/array.h>
#include <yprof/support/map.h>

#include "trace/format.h"

/* A zeroed one is empty. */
typedef struct context_index {
    YPROF_ARRAY(uint64_t) keys; /* by number */
    /* Numbers + 1, by id. An id's later contexts are hashed, as are ids far beyond the number of
     * contexts. */
    YPROF_ARRAY(uint32_t) first;
    yprof_map others;
} context_index;

/* Gives the next number to a context that has none. */
uint32_t contexts_add(context_index *self, uint64_t key, uint32_t id);
void contexts_release(context_index *self);

static inline uint64_t context_key(uint32_t stack, uint32_t type, bool carried)
{
    return (uint64_t)stack << 32 | (uint64_t)type << 1 | carried;
}

static inline context_row context_of_key(uint64_t key)
{
    return (context_row){(yprof_cell)(key >> 32), (uint32_t)key >> 1, (yprof_cell)(key & 1)};
}

static inline context_row context_of(const context_index *self, uint32_t context)
{
    return context_of_key(self->keys.items[context]);
}

static inline uint64_t hashed_context(uint64_t key, uint32_t id)
{
    return key + id * UINT64_C(0x9e3779b97f4a7c15);
}

/* Its number + 1, or 0. */
static inline __attribute__((always_inline)) uint32_t contexts_find(const context_index *self,
                                                                    uint64_t key, uint32_t id)
{
    size_t known = id < self->first.count ? self->first.items[id] : 0;
    if (__builtin_expect(known && self->keys.items[known - 1] == key, true))
        return (uint32_t)known;
    known = yprof_map_get(&self->others, hashed_context(key, id));
    return known && self->keys.items[known - 1] == key ? (uint32_t)known : 0;
}

#endif
