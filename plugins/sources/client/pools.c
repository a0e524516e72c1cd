/* Feeds a heap from all pools of its name. Each pool is a scope of that heap, so releasing one
 * arena leaves the others alone. */
#include "client.h"

/* More than any address space holds. */
#define MAX_BYTES ((uint64_t)1 << 48)

/* A pool's blocks may lie inside those of another source's heap, so they never join it. */
static yprof_heap *heap_named(const yprof_host *host, const char *name)
{
    static const char *const reserved[] = {"malloc", "mmap", "vulkan"};
    const char *suffix = "";
    for (size_t i = 0; i < YPROF_COUNT(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            suffix = " pool";
    char *full = yprof_format("%s%s", name, suffix);
    yprof_heap *heap = host->heap(host, &(yprof_heap_info){.name = full});
    free(full);
    return heap;
}

static bool allocate(const yprof_host *host, client_image *image, const message *received,
                     yprof_heap_event event)
{
    if (!*received->texts[0] || (uint64_t)received->values[2] > MAX_BYTES)
        return false;
    uint64_t *scope = yprof_map_slot(&image->pool_scopes, received->values[0]);
    if (!*scope) {
        YPROF_PUSH(&image->pool_heaps, NULL);
        *scope = image->pool_heaps.count;
    }
    yprof_heap **heap = &image->pool_heaps.items[*scope - 1];
    if (!*heap)
        *heap = heap_named(host, received->texts[0]);
    event.verb = YPROF_SCOPE_ALLOCATED;
    event.bytes = (uint64_t)received->values[2];
    event.stack = received->record->stack;
    event.scope = (uint32_t)*scope;
    host->heap_events(*heap, &event, 1);
    return true;
}

bool pools_handle(client_source *self, client_image *image, const message *received)
{
    yprof_heap_event event = {.time = received->record->time,
                              .key = (uint64_t)received->values[1],
                              .thread = received->record->thread};
    if (received->kind == YPROF_MESSAGE_POOL_ALLOCATE)
        return allocate(self->host, image, received, event);
    event.scope = (uint32_t)yprof_map_get(&image->pool_scopes, received->values[0]);
    yprof_heap *heap = event.scope ? image->pool_heaps.items[event.scope - 1] : NULL;
    if (!heap)
        return true;
    const bool all = received->kind == YPROF_MESSAGE_POOL_RELEASE;
    event.verb = all ? YPROF_SCOPE_ALL_FREED : YPROF_SCOPE_FREED;
    self->host->heap_events(heap, &event, 1);
    /* The pool may have been destroyed, and the next at its address may have another name. */
    if (all)
        image->pool_heaps.items[event.scope - 1] = NULL;
    return true;
}

void pools_release(client_image *image)
{
    yprof_map_release(&image->pool_scopes);
    YPROF_RELEASE(&image->pool_heaps);
}
