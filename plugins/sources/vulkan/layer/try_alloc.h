/* The containers end the process when memory runs out, which the layer must not do to the program.
 * So it reserves capacity before it adds. Each failure here marks the trace as incomplete. */
#ifndef VULKAN_LAYER_TRY_ALLOC_H
#define VULKAN_LAYER_TRY_ALLOC_H

#include <yprof/support/array.h>
#include <yprof/support/map.h>

/* Zeroed objects, or NULL. */
#define TRY_NEW(type, count) ((type *)try_zeroed(count, sizeof(type)))

#define HAS_SPACE(array, added) ((array)->count + (added) <= (array)->capacity)

/* If true, that many items can be added. */
#define TRY_RESERVE(array, added)                                                                  \
    (HAS_SPACE(array, added) || ((array)->items = (__typeof__((array)->items))try_grow(            \
                                     (void *)(array)->items, &(array)->capacity,                   \
                                     (array)->count + (added), YPROF_ITEM_SIZE(array)),            \
                                 HAS_SPACE(array, added)))

void *try_zeroed(size_t count, size_t size);
void *try_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
/* It cannot fail just after a key was removed. */
bool try_put(yprof_map *map, uint64_t key, const void *value);

#endif
