/* Merges busy rings on several threads, a window of time at once: the threads decode a few rings
 * each, and then merge a slice of the window each. Only stacks that come as frames are left to the
 * caller's thread. A window holds the events of one heap, and ends before any other record. */
#ifndef CORE_RINGS_WINDOW_MERGE_H
#define CORE_RINGS_WINDOW_MERGE_H

#include "rings/rings_state.h"

typedef struct window_merge window_merge;

window_merge *window_merge_new(size_t threads);
/* It takes NULL. */
void window_merge_free(window_merge *self);

/* Each reader that has a record for this drain. */
void window_merge_add(window_merge *self, ring_reader *reader);

typedef struct window_outcome {
    size_t events;
    bool blocked; /* by a record that it cannot take */
} window_outcome;

/* Gives the decoder, which must have a pipeline, the events of the added readers from the `first`
 * ticks on, and before `end`; perhaps not all. It moves their tails, and forgets them. */
window_outcome window_merge_take(window_merge *self, decoder *target, uint64_t first, uint64_t end);

#endif
