#include "query/call_paths.h"

static uint32_t text_of(call_paths *self, yprof_names *names, uint32_t location_id)
{
    if (location_id >= self->by_location.count)
        YPROF_RESIZE(&self->by_location, names->locations.count);
    uint32_t *known = &self->by_location.items[location_id];
    if (!*known) {
        size_t count = 0;
        const symbol *frames = names_symbols(names, location_id, &count);
        YPROF_ARRAY(symbol) key = {0};
        YPROF_EXTEND(&key, frames, count);
        YPROF_PUSH(&key, {.file = names->locations.items[location_id].module});
        *known = yprof_intern(&self->texts, key.items, key.count * sizeof *key.items) + 1;
        YPROF_RELEASE(&key);
    }
    return *known - 1;
}

uint32_t call_path_of(call_paths *self, yprof_names *names, uint32_t stack)
{
    if (stack >= self->by_stack.count)
        YPROF_RESIZE(&self->by_stack, names->nodes.count);
    for (; stack && !self->by_stack.items[stack]; stack = names->nodes.items[stack].parent)
        YPROF_PUSH(&self->unknown, stack);
    uint32_t path = self->by_stack.items[stack];
    while (self->unknown.count) {
        stack = self->unknown.items[--self->unknown.count];
        const uint32_t text = text_of(self, names, names->nodes.items[stack].location);
        uint64_t *child = yprof_map_slot(&self->children, (uint64_t)path << 32 | text);
        if (!*child)
            *child = stack;
        self->by_stack.items[stack] = path = (uint32_t)*child;
    }
    return path;
}

void call_paths_release(call_paths *self)
{
    yprof_interner_release(&self->texts);
    YPROF_RELEASE(&self->by_location);
    yprof_map_release(&self->children);
    YPROF_RELEASE(&self->by_stack);
    YPROF_RELEASE(&self->unknown);
}
