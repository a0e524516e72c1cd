/* The recorder's state, for the files that make it up. */
#ifndef CORE_TRACE_WRITE_RECORDER_STATE_H
#define CORE_TRACE_WRITE_RECORDER_STATE_H

#include "trace/write/recorder.h"
#include "trace/write/stream.h"

/* How the recorder drives its heaps, which core/heap builds on top of it. */
typedef struct heap_calls {
    void (*end_image)(yprof_heap *heap, uint32_t image, int64_t time);
    /* Appends what the heap holds back, and returns the time of its latest event. */
    int64_t (*save)(yprof_heap *heap, bool with_totals);
    /* How many cells `save` would append now. */
    uint64_t (*held_cells)(const yprof_heap *heap, bool with_totals);
    void (*free)(yprof_heap *heap);
} heap_calls;

struct recorder {
    writer *writer;
    yprof_names *names;
    YPROF_ARRAY(stream *) streams; /* by id */
    YPROF_ARRAY(struct declared_table *) tables;
    YPROF_ARRAY(yprof_heap *) heaps;
    const heap_calls *heap_calls; /* set with the first heap */
    YPROF_ARRAY(image_row) images;
    YPROF_ARRAY(thread_row) threads;
    yprof_map reasons;
    root_cells root;
    bool full;

    size_t saved_strings;
    size_t saved_descriptions;

    batch_fn *table_sink, *heap_sink;
    void *sink_context;
    YPROF_ARRAY(yprof_cell) sink_cells;
};

stream *recorder_add_stream(recorder *self, size_t width);
/* Hands rows to a batch sink; `batch` has all but its names and cells. */
void recorder_send(recorder *self, batch_fn *sink, yprof_batch batch, const yprof_cell *rows);

/* Appends what the names have gained since the last call. */
void recorder_save_names(recorder *self);

void declared_table_free(struct declared_table *table);

#endif
