#include "heap/pipeline.h"

#include "base/stage.h"
#include "heap/slot_exchange.h"

/* Enough to be worth waking a thread for. */
enum { SUBMITTED_CHANGES = 8192 };

/* A larger batch comes only with a burst, and each slot would keep the space for one. */
enum { MAX_KEPT_EVENTS = 1 << 16 };

typedef struct event_job {
    yprof_heap *heap;
    YPROF_ARRAY(yprof_heap_event) events;
    YPROF_ARRAY(exchanged_events) exchanged; /* its first events */
} event_job;

typedef struct change_job {
    heap_writer *writer;
    change_batch changes;
} change_job;

struct heap_pipeline {
    stage *lookup, *pairing, *totals;
    event_job event_jobs[STAGE_SLOTS], pairing_jobs[STAGE_SLOTS];
    change_job change_jobs[STAGE_SLOTS];
};

/* The heap goes on with the job's empty batch. */
static void swap_changes(heap_pipeline *self, yprof_heap *heap)
{
    change_job *job = &self->change_jobs[stage_slot(self->totals)];
    const change_batch spare = job->changes;
    *job = (change_job){&heap->writer, heap->changes};
    heap->changes = spare;
}

void heap_pass_changes_on(yprof_heap *heap)
{
    heap->changes.threads = heap->by_thread.count;
    heap->changes.time = heap->time;
    heap_pipeline *pipeline = heap->pipeline;
    if (!pipeline) {
        heap_writer_apply(&heap->writer, &heap->changes);
        return;
    }
    swap_changes(pipeline, heap);
    stage_submit(pipeline->totals);
    swap_changes(pipeline, heap);
}

void heap_write_changes(yprof_heap *heap)
{
    if (!heap->refused)
        heap_pass_changes_on(heap);
    if (heap->pipeline)
        stage_wait(heap->pipeline->totals);
}

/* Returns whether it took them all. */
static bool exchange_events(event_job *job)
{
    size_t done = 0;
    for (size_t taken = 1; taken && done < job->events.count; done += taken) {
        YPROF_RESERVE(&job->exchanged, job->exchanged.count + 1);
        exchanged_events *next = &job->exchanged.items[job->exchanged.count++];
        exchange_slots(job->heap, job->events.items + done,
                       YPROF_MIN(job->events.count - done, PREFETCH_BATCH), false, next);
        taken = next->count;
    }
    return done == job->events.count;
}

/* Events that it leaves need the slots on the pairing's thread, so it waits for those. It never
 * touches the slots of a heap with an index. */
static void look_up(void *context, size_t slot)
{
    heap_pipeline *self = context;
    event_job *job = &self->pairing_jobs[stage_slot(self->pairing)];
    const event_job spare = *job;
    *job = self->event_jobs[slot];
    self->event_jobs[slot] = spare;
    job->exchanged.count = 0;
    const bool left_some = !job->heap->indexed && !job->heap->refused && !exchange_events(job);
    stage_submit(self->pairing);
    if (left_some)
        stage_wait(self->pairing);
}

static void release_job(event_job *job)
{
    YPROF_RELEASE(&job->events);
    YPROF_RELEASE(&job->exchanged);
}

static void pair(void *context, size_t slot)
{
    heap_pipeline *self = context;
    event_job *job = &self->pairing_jobs[slot];
    yprof_heap *heap = job->heap;
    heap->pipeline = self;
    swap_changes(self, heap);
    size_t done = 0;
    YPROF_EACH (each, &job->exchanged) {
        heap_apply_exchanged(heap, job->events.items + done, each);
        done += each->count;
    }
    heap_apply(heap, job->events.items + done, job->events.count - done);
    swap_changes(self, heap);
    heap->pipeline = NULL;
    if (job->events.count > MAX_KEPT_EVENTS)
        release_job(job);
}

static void write_changes(void *context, size_t slot)
{
    change_job *job = &((heap_pipeline *)context)->change_jobs[slot];
    heap_writer_apply(job->writer, &job->changes);
}

heap_pipeline *heap_pipeline_start(void)
{
    heap_pipeline *self = YPROF_NEW(heap_pipeline, 1);
    for (size_t slot = 0; slot < STAGE_SLOTS; slot++)
        self->change_jobs[slot].changes = change_batch_new(SUBMITTED_CHANGES);
    self->lookup = stage_start("lookup", look_up, self);
    self->pairing = stage_start("pairing", pair, self);
    self->totals = stage_start("totals", write_changes, self);
    if (self->lookup && self->pairing && self->totals)
        return self;
    heap_pipeline_stop(self);
    return NULL;
}

void heap_pipeline_stop(heap_pipeline *self)
{
    if (!self)
        return;
    stage_stop(self->lookup);
    stage_stop(self->pairing);
    stage_stop(self->totals);
    for (size_t slot = 0; slot < STAGE_SLOTS; slot++) {
        release_job(&self->event_jobs[slot]);
        release_job(&self->pairing_jobs[slot]);
        change_batch_release(&self->change_jobs[slot].changes);
    }
    free(self);
}

yprof_heap_event *heap_pipeline_batch(heap_pipeline *self, size_t events)
{
    event_job *job = &self->event_jobs[stage_slot(self->lookup)];
    YPROF_RESERVE(&job->events, events);
    return job->events.items;
}

void heap_pipeline_submit(heap_pipeline *self, yprof_heap *heap, size_t count)
{
    event_job *job = &self->event_jobs[stage_slot(self->lookup)];
    job->heap = heap;
    job->events.count = count;
    stage_submit(self->lookup);
}

void heap_pipeline_wait(heap_pipeline *self)
{
    stage_wait(self->lookup);
    stage_wait(self->pairing);
    stage_wait(self->totals);
}
