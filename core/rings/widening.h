/* Decides when the host is wide: while it is behind, and further threads can help. */
#ifndef CORE_RINGS_WIDENING_H
#define CORE_RINGS_WIDENING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The words that a drain finds waiting. */
typedef struct backlog {
    uint64_t all, most;
    bool half_full, nearly_full; /* some ring is */
} backlog;

void backlog_add(backlog *self, uint32_t words, uint32_t ring_size);
/* Whether the fullest ring leaves enough to the others to decode them side by side. */
bool backlog_is_spread(const backlog *self);

typedef struct widening {
    size_t max_threads;
    bool was_nearly_full; /* at the last drain */
    int64_t wide_until;
} widening;

/* Call it at each drain. Returns whether the host should be wide. */
bool widening_update(widening *self, const backlog *waiting, int64_t time);

#endif
