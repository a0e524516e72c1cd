/* Feeds a heap from all pools of its name. Each pool's blocks are known here, so that releasing one
 * arena leaves those of other threads alone. */
#include "client.h"

/* More than any address space holds. */
#define MAX_BYTES ((uint64_t)1 << 48)

typedef struct open_pool {
    yprof_heap *heap;
    yprof_map addresses;
} open_pool;

/* A pool's blocks may lie inside those of another source's heap, so they never join it. */
static yprof_heap *heap_named(const yprof_host *host, const char *name)
{
    static const char *const taken[] = {"malloc", "mmap", "vulkan"};
    const char *suffix = "";
    for (size_t i = 0; i < YPROF_COUNT(taken); i++)
        if (strcmp(name, taken[i]) == 0)
            suffix = " pool";
    char *full = yprof_format("%s%s", name, suffix);
    yprof_heap *heap = host->heap(host, &(yprof_heap_info){.name = full});
    free(full);
    return heap;
}

static void free_pool(open_pool *pool)
{
    yprof_map_release(&pool->addresses);
    free(pool);
}

static bool allocate(const yprof_host *host, client_image *image, const message *taken,
                     yprof_heap_event event)
{
    if (!*taken->texts[0] || (uint64_t)taken->values[2] > MAX_BYTES)
        return false;
    uint64_t *known = yprof_map_slot(&image->pools, taken->values[0]);
    open_pool *pool = (open_pool *)*known;
    if (!pool) {
        pool = YPROF_NEW(open_pool, 1);
        pool->heap = heap_named(host, taken->texts[0]);
        *known = (uintptr_t)pool;
    }
    *yprof_map_slot(&pool->addresses, event.key) = 1;
    event.verb = YPROF_ALLOCATED;
    event.bytes = (uint64_t)taken->values[2];
    event.stack = taken->record->stack;
    host->heap_events(pool->heap, &event, 1);
    return true;
}

bool pools_take(client_source *self, client_image *image, const message *taken)
{
    yprof_heap_event event = {.time = taken->record->time,
                              .key = (uint64_t)taken->values[1],
                              .verb = YPROF_FREED,
                              .thread = taken->record->thread};
    if (taken->kind == YPROF_MESSAGE_POOL_ALLOCATE)
        return allocate(self->host, image, taken, event);
    open_pool *pool = (open_pool *)yprof_map_get(&image->pools, taken->values[0]);
    if (!pool)
        return true;
    if (taken->kind == YPROF_MESSAGE_POOL_FREE) {
        if (yprof_map_remove(&pool->addresses, event.key))
            self->host->heap_events(pool->heap, &event, 1);
        return true;
    }
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&pool->addresses, each));) {
        event.key = each->key;
        self->host->heap_events(pool->heap, &event, 1);
    }
    yprof_map_remove(&image->pools, taken->values[0]);
    free_pool(pool);
    return true;
}

void pools_release(client_image *image)
{
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&image->pools, each));)
        free_pool((open_pool *)each->value);
    yprof_map_release(&image->pools);
}
