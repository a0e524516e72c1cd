#include <yprof/support/map.h>
#include <yprof/support/memory.h>

void yprof_map_grow(yprof_map *map)
{
    const yprof_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = YPROF_NEW_TABLE(yprof_map_entry, map->capacity);
    for (size_t at = 0; at < old.capacity; at++)
        if (old.entries[at].value)
            *yprof_map_probe(map, old.entries[at].key) = old.entries[at];
    free(old.entries);
}

uint64_t yprof_map_remove(yprof_map *map, uint64_t key)
{
    if (!map->count)
        return 0;
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(yprof_map_probe(map, key) - map->entries);
    const uint64_t value = map->entries[hole].value;
    if (!value)
        return 0;
    /* Entries that probed past the hole move back into it, so that no tombstones pile up. */
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        const size_t home = yprof_hash(map->entries[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
    return value;
}

void yprof_map_release(yprof_map *map)
{
    free(map->entries);
    *map = (yprof_map){0};
}
