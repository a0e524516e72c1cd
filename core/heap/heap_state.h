/* One heap as it is recorded: its live blocks and its books. */
#ifndef CORE_HEAP_HEAP_STATE_H
#define CORE_HEAP_HEAP_STATE_H

#include "heap/heap.h"
#include "heap/heap_writer.h"

/* A block in the middle of realloc. */
typedef struct held_block {
    uint32_t holder;
    uint64_t key;
    live_block block;
} held_block;

typedef struct image_blocks {
    bool ended;
    live_set live;
    YPROF_ARRAY(held_block) held;
} image_blocks;

typedef struct tapped_row {
    yprof_cell time, bytes, address, stack, thread, weight;
} tapped_row;

enum { TAPPED_ALLOCS, TAPPED_FREES, TAPPED_TABLES };

struct yprof_heap {
    recorder *recorder;
    ledger books;
    bool refused;                                  /* one too many */
    bool leaking;                                  /* some block of the ending image is left */
    YPROF_ARRAY(image_blocks *) images, by_thread; /* NULL until their first event */
    YPROF_ARRAY(tapped_row) tapped[TAPPED_TABLES];
};

static inline bool has(const yprof_heap *heap, uint32_t flag)
{
    return heap->books.state.flags & flag;
}

void heap_end_image(yprof_heap *heap, uint32_t image, int64_t time);

/* Keeps a birth or a death for the batch sinks, until heap_send_tapped. */
void heap_tap(yprof_heap *heap, int table, uint64_t key, const live_block *block);
void heap_send_tapped(yprof_heap *heap);

#endif
