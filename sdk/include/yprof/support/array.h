/* The growable array, for GNU C. A zeroed one is empty. Growth moves the items. */
#ifndef YPROF_SUPPORT_ARRAY_H
#define YPROF_SUPPORT_ARRAY_H

#include <yprof/support/memory.h>

#define YPROF_ARRAY(type)                                                                          \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

#define YPROF_EACH(item, array)                                                                    \
    for (__typeof__(*(array)->items) *item = (array)->items;                                       \
         (item) && (item) < (array)->items + (array)->count; (item)++)

#define YPROF_ITEM_SIZE(array) sizeof(__typeof__(*(array)->items))

/* Makes room for `wanted` items in all. */
#define YPROF_RESERVE(array, wanted)                                                               \
    ((void)(__builtin_expect((wanted) > (array)->capacity, 0) &&                                   \
            ((array)->items = (__typeof__((array)->items))yprof_array_grow(                        \
                 (array)->items, &(array)->capacity, (wanted), YPROF_ITEM_SIZE(array)))))

/* Sets the count; new items are zeroed. */
#define YPROF_RESIZE(array, wanted)                                                                \
    ((void)((array)->items = (__typeof__((array)->items))yprof_array_resize(                       \
                (array)->items, &(array)->count, &(array)->capacity, (wanted),                     \
                YPROF_ITEM_SIZE(array))))

#define YPROF_PUSH(array, ...)                                                                     \
    __extension__({                                                                                \
        __typeof__(*(array)->items) yprof_pushed = __VA_ARGS__;                                    \
        YPROF_RESERVE(array, (array)->count + 1);                                                  \
        (void)((array)->items[(array)->count++] = yprof_pushed);                                   \
    })

/* Copies `added` items to the end. */
#define YPROF_EXTEND(array, source, added)                                                         \
    __extension__({                                                                                \
        const size_t yprof_added = (added);                                                        \
        YPROF_RESERVE(array, (array)->count + yprof_added);                                        \
        if (yprof_added)                                                                           \
            memcpy((array)->items + (array)->count, source, yprof_added * YPROF_ITEM_SIZE(array)); \
        (void)((array)->count += yprof_added);                                                     \
    })

#define YPROF_LAST(array) ((array)->items[(array)->count - 1])

/* Frees the items and leaves the array empty. */
#define YPROF_RELEASE(array)                                                                       \
    ((void)(free((void *)(array)->items), (array)->items = NULL,                                   \
            (array)->count = (array)->capacity = 0))

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((returns_nonnull)) void *yprof_array_grow(void *items, size_t *capacity,
                                                        size_t wanted, size_t item_size);
__attribute__((returns_nonnull)) void *
yprof_array_resize(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size);

#ifdef __cplusplus
}
#endif

#endif
