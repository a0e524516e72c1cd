/* The hash table: any 64-bit key to a nonzero 64-bit value. A zeroed one is empty. */
#ifndef YPROF_SUPPORT_MAP_H
#define YPROF_SUPPORT_MAP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct yprof_map_entry {
    uint64_t key;
    uint64_t value; /* 0 in a vacant entry */
} yprof_map_entry;

typedef struct yprof_map {
    yprof_map_entry *entries;
    size_t capacity; /* a power of two */
    size_t count;
} yprof_map;

void yprof_map_grow(yprof_map *map);
/* Returns the value that the key had, or 0. */
uint64_t yprof_map_remove(yprof_map *map, uint64_t key);
/* Frees the entries and leaves the map empty. */
void yprof_map_release(yprof_map *map);

static inline uint64_t yprof_hash(uint64_t key)
{
    __extension__ const unsigned __int128 product = (unsigned __int128)key * 0x9e3779b97f4a7c15U;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* The key's entry, or the vacant one where it belongs. The map has entries. */
static inline yprof_map_entry *yprof_map_probe(const yprof_map *map, uint64_t key)
{
    const size_t mask = map->capacity - 1;
    size_t at = yprof_hash(key) & mask;
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

/* The key's value, or 0. */
static inline uint64_t yprof_map_get(const yprof_map *map, uint64_t key)
{
    return map->count ? yprof_map_probe(map, key)->value : 0;
}

/* Starts loading the memory that a look-up of the key will read. */
static inline void yprof_map_prefetch(const yprof_map *map, uint64_t key)
{
    if (map->count)
        __builtin_prefetch(&map->entries[yprof_hash(key) & (map->capacity - 1)]);
}

/* Where the key's value lies. If that reads 0, the key is new: store a value before any other use
 * of the map. */
static inline uint64_t *yprof_map_slot(yprof_map *map, uint64_t key)
{
    /* A collision costs a mispredicted branch, so tables stay sparse while that is cheap. */
    if (map->count * (map->capacity < 65536 ? 8 : 2) >= map->capacity)
        yprof_map_grow(map);
    yprof_map_entry *entry = yprof_map_probe(map, key);
    if (!entry->value) {
        entry->key = key;
        map->count++;
    }
    return &entry->value;
}

/* Visits the entries in no order: start with NULL; NULL is the end. */
static inline yprof_map_entry *yprof_map_next(const yprof_map *map, const yprof_map_entry *after)
{
    for (size_t at = after ? (size_t)(after - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].value)
            return &map->entries[at];
    return NULL;
}

#ifdef __cplusplus
}
#endif

#endif
