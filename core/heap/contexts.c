#include "heap/contexts.h"

/* Bounds the length of `first` by the number of contexts. */
enum { MAX_IDS_PER_CONTEXT = 16, MIN_CONTEXTS = 1024 };

uint32_t contexts_add(context_index *self, uint64_t key, uint32_t id)
{
    const uint32_t context = (uint32_t)self->keys.count;
    YPROF_PUSH(&self->keys, key);
    if (id >= self->first.count && id / MAX_IDS_PER_CONTEXT < context + MIN_CONTEXTS)
        YPROF_RESIZE(&self->first, (size_t)id + 1);
    if (id < self->first.count && !self->first.items[id] && !(key & 1))
        self->first.items[id] = context + 1;
    else
        *yprof_map_slot(&self->others, hashed_context(key, id)) = (uint64_t)context + 1;
    return context;
}

void contexts_release(context_index *self)
{
    YPROF_RELEASE(&self->keys);
    YPROF_RELEASE(&self->first);
    yprof_map_release(&self->others);
}
