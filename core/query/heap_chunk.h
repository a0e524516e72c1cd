/* One chunk of a heap's rows, whose columns are decoded when they are first asked for. */
#ifndef CORE_QUERY_HEAP_CHUNK_H
#define CORE_QUERY_HEAP_CHUNK_H

#include "query/address_set.h"
#include "query/node.h"
#include "query/turns.h"

/* The bytes of a block that earlier blocks had occupied. */
enum { BLOCK_REUSED = HEAP_COLUMNS };

/* The stage in which a chunk gets BLOCK_REUSED. */
enum { REUSE_STAGE };

/* What the chunks so far have occupied. A zeroed one is at the start. */
typedef struct reuse_history {
    size_t chunks;
    address_sets *occupied;
    int64_t *blocks_left; /* by image, where totals tell: after the last, its set is not needed */
} reuse_history;

void reuse_history_release(reuse_history *self);

typedef struct heap_chunk {
    const trace *source;
    const stored_heap *heap;
    reuse_history *history;
    turns *turns; /* NULL unless other threads share the history */

    size_t index;
    cursor_slot slots[BLOCK_REUSED + 1];
    size_t decoded; /* columns of this chunk */
} heap_chunk;

/* Forwards only. */
void heap_chunk_move(heap_chunk *self, size_t index);
/* Lives until the next move. */
const yprof_cell *heap_chunk_cells(heap_chunk *self, size_t column, yprof_error *error);
void heap_chunk_release(heap_chunk *self);

#endif
