/* A priority queue, as a binary heap in a YPROF_ARRAY whose first item is the next to leave.
 * `before(context, a, b)` takes pointers to two items, and tells whether `a` leaves first. */
#ifndef CORE_BASE_PRIORITY_QUEUE_H
#define CORE_BASE_PRIORITY_QUEUE_H

#include <yprof/support/array.h>

#define QUEUE_PUSH(queue, before, context, ...)                                                    \
    __extension__({                                                                                \
        const __typeof__(*(queue)->items) queue_added = __VA_ARGS__;                               \
        YPROF_RESERVE(queue, (queue)->count + 1);                                                  \
        __auto_type queue_items = (queue)->items;                                                  \
        size_t queue_at = (queue)->count++;                                                        \
        for (; queue_at && before(context, &queue_added, &queue_items[(queue_at - 1) / 2]);        \
             queue_at = (queue_at - 1) / 2)                                                        \
            queue_items[queue_at] = queue_items[(queue_at - 1) / 2];                               \
        (void)(queue_items[queue_at] = queue_added);                                               \
    })

/* Restores the order after the first item has changed. The queue may be empty. */
#define QUEUE_SIFT_DOWN(queue, before, context)                                                    \
    __extension__({                                                                                \
        __auto_type queue_items = (queue)->items;                                                  \
        const size_t queue_count = (queue)->count;                                                 \
        for (size_t queue_at = 0, queue_child = 1; queue_child < queue_count;                      \
             queue_at = queue_child, queue_child = 2 * queue_at + 1) {                             \
            queue_child +=                                                                         \
                queue_child + 1 < queue_count &&                                                   \
                before(context, &queue_items[queue_child + 1], &queue_items[queue_child]);         \
            if (!before(context, &queue_items[queue_child], &queue_items[queue_at]))               \
                break;                                                                             \
            const __auto_type queue_moved = queue_items[queue_at];                                 \
            queue_items[queue_at] = queue_items[queue_child];                                      \
            queue_items[queue_child] = queue_moved;                                                \
        }                                                                                          \
    })

/* Removes and yields the first item of a queue that is not empty. */
#define QUEUE_POP(queue, before, context)                                                          \
    __extension__({                                                                                \
        const __auto_type queue_first = (queue)->items[0];                                         \
        (queue)->items[0] = (queue)->items[--(queue)->count];                                      \
        QUEUE_SIFT_DOWN(queue, before, context);                                                   \
        queue_first;                                                                               \
    })

#endif
