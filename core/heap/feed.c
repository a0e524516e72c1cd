#include "heap/feed.h"

#include "base/parallel.h"
#include "heap/heap_state.h"
#include "heap/pipeline.h"

/* The threads start once a file has proved long. */
enum { EVENTS_BEFORE_THREADS = 1 << 17, BATCH_EVENTS = 2048 };

struct heap_feed {
    recorder *owner;
    size_t events_left; /* before the threads are tried */
    heap_pipeline *pipeline;
    bool submitted; /* the pipeline has the recorder */

    /* Of the batch that is being filled. */
    yprof_heap *heap;
    size_t held;
};

heap_feed *heap_feed_new(recorder *owner)
{
    heap_feed *self = YPROF_NEW(heap_feed, 1);
    self->owner = owner;
    /* Batch sinks are called on the loop thread. */
    if (parallel_threads() > 1 && !recorder_has_heap_sink(owner))
        self->events_left = EVENTS_BEFORE_THREADS;
    return self;
}

void heap_feed_free(heap_feed *self)
{
    heap_pipeline_stop(self->pipeline);
    free(self);
}

void heap_feed_open(heap_feed *self)
{
    self->owner->feed = self;
}

void heap_feed_close(heap_feed *self)
{
    heap_feed_flush(self->owner);
    self->owner->feed = NULL;
}

static void submit(heap_feed *self)
{
    if (self->held) {
        heap_pipeline_submit(self->pipeline, self->heap, self->held);
        self->submitted = true;
    }
    self->held = 0;
}

void heap_feed_flush(recorder *owner)
{
    heap_feed *self = owner->feed;
    if (!self)
        return;
    /* A few events between two rows of a table are not worth waking the threads for. */
    if (self->submitted) {
        submit(self);
        heap_pipeline_wait(self->pipeline);
    } else if (self->held) {
        heap_apply(self->heap, heap_pipeline_batch(self->pipeline, self->held), self->held);
    }
    self->submitted = false;
    self->held = 0;
}

static void add_to_batches(heap_feed *self, yprof_heap *heap, const yprof_heap_event *events,
                           size_t count)
{
    if (heap != self->heap)
        heap_feed_flush(self->owner);
    self->heap = heap;
    for (size_t part = 0; count; events += part, count -= part) {
        part = YPROF_MIN(count, BATCH_EVENTS - self->held);
        memcpy(heap_pipeline_batch(self->pipeline, BATCH_EVENTS) + self->held, events,
               part * sizeof *events);
        self->held += part;
        if (self->held == BATCH_EVENTS)
            submit(self);
    }
}

void heap_feed_add(yprof_heap *heap, const yprof_heap_event *events, size_t count)
{
    heap_feed *self = heap->recorder->feed;
    if (self && self->pipeline) {
        add_to_batches(self, heap, events, count);
        return;
    }
    heap_apply(heap, events, count);
    if (self && self->events_left) {
        self->events_left -= YPROF_MIN(count, self->events_left);
        if (!self->events_left)
            self->pipeline = heap_pipeline_start();
    }
}
