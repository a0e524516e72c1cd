/* The recorder's state, for the files that make it up. */
#ifndef CORE_TRACE_WRITE_RECORDER_STATE_H
#define CORE_TRACE_WRITE_RECORDER_STATE_H

#include <pthread.h>

#include "trace/write/dictionary.h"
#include "trace/write/journal.h"
#include "trace/write/space.h"

/* Any event of a heap may end a step of each of its curves. */
enum {
    CURVES_COST = CURVE_LEVELS * ROW_COST(curve_row),
    HEAP_END_COST = ROW_COST(end_row) + CURVES_COST,
};

/* How the recorder drives its heaps, which core/heap builds on top of it. */
typedef struct heap_calls {
    /* Adds no more than HEAP_END_COST. */
    void (*end_image)(yprof_heap *heap, uint32_t image, int64_t time);
    /* Appends what the heap holds back, and returns the time of its latest event. */
    int64_t (*save)(yprof_heap *heap);
    void (*save_totals)(yprof_heap *heap);
    /* The most bytes that those two would take now. */
    uint64_t (*held_cost)(const yprof_heap *heap);
    uint64_t (*totals_cost)(const yprof_heap *heap);
    void (*free)(yprof_heap *heap);
} heap_calls;

struct recorder {
    space space;
    journal journal;
    writer *writer;
    yprof_names *names;
    pthread_mutex_t names_lock;
    YPROF_ARRAY(stream *) streams; /* by id */
    size_t listed_streams;         /* those that were added before the store was full */
    dictionary strings;
    YPROF_ARRAY(struct declared_table *) tables;
    YPROF_ARRAY(yprof_heap *) heaps;
    const heap_calls *heap_calls;            /* set with the first heap */
    YPROF_ARRAY(const heap_row *) heap_rows; /* for the root; `name` is an id of `names` */
    YPROF_ARRAY(image_row) images;
    YPROF_ARRAY(thread_row) threads;
    yprof_map reasons;
    root_cells root, committed;
    size_t saved_descriptions;

    batch_fn *table_sink, *heap_sink;
    void *sink_context;
    YPROF_ARRAY(yprof_cell) sink_cells;
};

static inline bool recorder_is_full(const recorder *self)
{
    return self->root.state & TRACE_FULL;
}

/* Reserves space for rows, which must be added before the next reservation, since that may commit.
 * Once it has failed, the store is full and it always fails, so a trace is a prefix of its events.
 */
static inline __attribute__((always_inline)) bool recorder_reserve(recorder *self, uint64_t bytes)
{
    return __builtin_expect((self->space.credit -= (int64_t)bytes) >= 0, 1) ||
           space_refill(self, bytes);
}

/* Reserves a row and adds it. False if the store is full. */
bool recorder_add_row(recorder *self, stream *target, const void *row);

/* A string of `names` as an id of STREAM_STRINGS. Its first use reserves, and may give nil. */
static inline yprof_cell recorder_text(recorder *self, uint32_t string)
{
    return dictionary_id(&self->strings, string);
}

void recorder_save_stacks(recorder *self);

/* Call it before a row names this stack, and before that row's reservation. */
static inline void recorder_use_stack(recorder *self, uint64_t stack)
{
    if (stack > self->streams.items[STREAM_NODES]->rows)
        recorder_save_stacks(self);
}

/* Call recorder_reserve_streams first. If that failed, the stream must stay empty. */
stream *recorder_add_stream(recorder *self, size_t width);
/* Hands rows to a batch sink; `batch` has all but its names and cells. */
void recorder_send(recorder *self, batch_fn *sink, yprof_batch batch, const yprof_cell *rows);

/* Appends what the names have gained since the last call. */
void recorder_save_names(recorder *self);

/* Commits the rows that were added. It reserves nothing. */
void recorder_commit_rows(recorder *self, bool last);
uint64_t recorder_totals_cost(const recorder *self);

void declared_table_free(struct declared_table *table);

#endif
