#include "heap/scope_lists.h"

void scope_lists_add(scope_lists *self, uint32_t block, uint64_t key, uint32_t scope)
{
    if (!scope)
        return;
    YPROF_RESIZE(&self->links, YPROF_MAX(self->links.count, (size_t)block + 1));
    uint64_t *first = yprof_map_slot(&self->first, scope);
    self->links.items[block] = (scope_link){key, scope, .next = (uint32_t)*first};
    if (*first)
        self->links.items[*first].previous = block;
    *first = block;
}

void scope_lists_remove(scope_lists *self, uint32_t block)
{
    if (!scope_lists_get(self, block))
        return;
    const scope_link link = self->links.items[block];
    self->links.items[block].scope = 0;
    if (link.next)
        self->links.items[link.next].previous = link.previous;
    if (link.previous)
        self->links.items[link.previous].next = link.next;
    else if (link.next)
        *yprof_map_slot(&self->first, link.scope) = link.next;
    else
        yprof_map_remove(&self->first, link.scope);
}

uint32_t scope_lists_get(const scope_lists *self, uint32_t block)
{
    return block < self->links.count ? self->links.items[block].scope : 0;
}

bool scope_lists_find(const scope_lists *self, uint32_t scope, uint64_t *key)
{
    const uint64_t first = yprof_map_get(&self->first, scope);
    if (first)
        *key = self->links.items[first].key;
    return first;
}

void scope_lists_release(scope_lists *self)
{
    YPROF_RELEASE(&self->links);
    yprof_map_release(&self->first);
}
