#include "layer.h"

static void *report_if_null(void *memory)
{
    if (!memory)
        send_message(MESSAGE_NO_MEMORY, 0, NULL, 0);
    return memory;
}

void *try_zeroed(size_t count, size_t size)
{
    OWN_MEMORY;
    return report_if_null(calloc(count, size));
}

void *try_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    OWN_MEMORY;
    void *grown = reallocarray(items, 2 * wanted, item_size);
    if (!grown) {
        send_message(MESSAGE_NO_MEMORY, 0, NULL, 0);
        return items;
    }
    *capacity = 2 * wanted;
    return grown;
}

static void put(yprof_map *map, yprof_map_entry added)
{
    yprof_map_entry *entry = yprof_map_probe(map, added.key);
    map->count += !entry->value;
    *entry = added;
}

bool try_put(yprof_map *map, uint64_t key, const void *value)
{
    if (2 * map->count >= map->capacity) {
        const size_t capacity = YPROF_MAX(2 * map->capacity, 16);
        yprof_map larger = {TRY_NEW(yprof_map_entry, capacity), capacity};
        if (!larger.entries)
            return false;
        for (const yprof_map_entry *each = NULL; (each = yprof_map_next(map, each));)
            put(&larger, *each);
        yprof_map_release(map);
        *map = larger;
    }
    put(map, (yprof_map_entry){key, (uintptr_t)value});
    return true;
}
