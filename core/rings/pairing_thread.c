#include "rings/pairing_thread.h"

#include <sys/prctl.h>
#include <uv.h>

#include "base/parallel.h"
#include "heap/heap.h"

enum { QUEUE_LENGTH = 8 };

typedef struct queued_batch {
    yprof_heap *heap;
    size_t count;
    yprof_heap_event events[SUBMITTED_EVENTS];
} queued_batch;

struct pairing_thread {
    pthread_t thread;
    queued_batch queue[QUEUE_LENGTH];

    uv_mutex_t lock; /* for all below */
    uv_cond_t has_work, has_space;
    size_t submitted, applied;
    size_t awaited; /* the loop thread sleeps until this many are applied */
    bool stopping;
};

static void *serve(void *argument)
{
    pairing_thread *self = argument;
    prctl(PR_SET_NAME, "pairing");
    uv_mutex_lock(&self->lock);
    while (!self->stopping) {
        if (self->applied == self->submitted) {
            uv_cond_wait(&self->has_work, &self->lock);
            continue;
        }
        const queued_batch *batch = &self->queue[self->applied % QUEUE_LENGTH];
        uv_mutex_unlock(&self->lock);
        heap_apply(batch->heap, batch->events, batch->count);
        uv_mutex_lock(&self->lock);
        if (++self->applied == self->awaited)
            uv_cond_signal(&self->has_space);
    }
    uv_mutex_unlock(&self->lock);
    return NULL;
}

static void release(pairing_thread *self)
{
    uv_cond_destroy(&self->has_space);
    uv_cond_destroy(&self->has_work);
    uv_mutex_destroy(&self->lock);
    free(self);
}

pairing_thread *pairing_thread_start(void)
{
    pairing_thread *self = YPROF_NEW(pairing_thread, 1);
    uv_mutex_init(&self->lock);
    uv_cond_init(&self->has_work);
    uv_cond_init(&self->has_space);
    if (start_thread_without_signals(&self->thread, serve, self) == 0)
        return self;
    release(self);
    return NULL;
}

void pairing_thread_stop(pairing_thread *self)
{
    if (!self)
        return;
    uv_mutex_lock(&self->lock);
    self->stopping = true;
    uv_cond_signal(&self->has_work);
    uv_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    release(self);
}

yprof_heap_event *pairing_thread_batch(pairing_thread *self)
{
    return self->queue[self->submitted % QUEUE_LENGTH].events;
}

static void await_applied(pairing_thread *self, size_t count)
{
    for (self->awaited = count; self->applied < count;)
        uv_cond_wait(&self->has_space, &self->lock);
}

void pairing_thread_submit(pairing_thread *self, yprof_heap *heap, size_t count)
{
    queued_batch *batch = &self->queue[self->submitted % QUEUE_LENGTH];
    batch->heap = heap;
    batch->count = count;
    uv_mutex_lock(&self->lock);
    self->submitted++;
    uv_cond_signal(&self->has_work);
    /* Sleeping costs more than a batch, so it is done for several at once. */
    if (self->submitted - self->applied == QUEUE_LENGTH)
        await_applied(self, self->submitted - QUEUE_LENGTH / 4);
    uv_mutex_unlock(&self->lock);
}

void pairing_thread_wait(pairing_thread *self)
{
    uv_mutex_lock(&self->lock);
    await_applied(self, self->submitted);
    uv_mutex_unlock(&self->lock);
}
