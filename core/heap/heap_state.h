/* One heap as it is recorded: its live blocks and its writer. */
#ifndef CORE_HEAP_HEAP_STATE_H
#define CORE_HEAP_HEAP_STATE_H

#include "heap/heap.h"
#include "heap/heap_writer.h"

/* A block in the middle of realloc. */
typedef struct moving_block {
    uint32_t thread, scope;
    uint64_t key;
    live_block block;
} moving_block;

typedef struct image_blocks {
    bool ended;
    live_set live;
    YPROF_ARRAY(moving_block) moving;
} image_blocks;

typedef struct sink_row {
    yprof_cell time, bytes, address, stack, thread, weight;
} sink_row;

enum { SINK_ALLOCS, SINK_FREES, SINK_TABLES };

struct yprof_heap {
    recorder *recorder;
    heap_writer writer;
    bool refused;                                  /* declared beyond MAX_HEAPS */
    bool indexed;                                  /* blocks may have ranges or scopes */
    bool leaking;                                  /* some block of the ending image is left */
    YPROF_ARRAY(image_blocks *) images, by_thread; /* NULL until their first event */
    YPROF_ARRAY(sink_row) sink_rows[SINK_TABLES];
};

static inline bool has_flag(const yprof_heap *heap, uint32_t flag)
{
    return heap->writer.state.flags & flag;
}

void heap_end_image(yprof_heap *heap, uint32_t image, int64_t time);

/* Keeps an allocation or a free for the batch sinks, until heap_send_rows. */
void heap_queue_row(yprof_heap *heap, int table, uint64_t key, const live_block *block);
void heap_send_rows(yprof_heap *heap);

#endif
