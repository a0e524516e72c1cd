#include "base/stage.h"

#include <sys/prctl.h>
#include <uv.h>
#include <yprof/support/memory.h>

#include "base/parallel.h"

struct stage {
    const char *name;
    stage_fn *work;
    void *context;
    pthread_t thread;

    uv_mutex_t lock; /* for all below */
    uv_cond_t has_work, has_space;
    size_t submitted, done;
    size_t awaited; /* the caller sleeps until this many are done */
    bool stopping;
};

static void *serve(void *argument)
{
    stage *self = argument;
    prctl(PR_SET_NAME, self->name);
    uv_mutex_lock(&self->lock);
    while (!self->stopping) {
        if (self->done == self->submitted) {
            uv_cond_wait(&self->has_work, &self->lock);
            continue;
        }
        uv_mutex_unlock(&self->lock);
        self->work(self->context, self->done % STAGE_SLOTS);
        uv_mutex_lock(&self->lock);
        if (++self->done == self->awaited)
            uv_cond_signal(&self->has_space);
    }
    uv_mutex_unlock(&self->lock);
    return NULL;
}

static void release(stage *self)
{
    uv_cond_destroy(&self->has_space);
    uv_cond_destroy(&self->has_work);
    uv_mutex_destroy(&self->lock);
    free(self);
}

stage *stage_start(const char *name, stage_fn *work, void *context)
{
    stage *self = YPROF_NEW(stage, 1);
    *self = (stage){name, work, context};
    uv_mutex_init(&self->lock);
    uv_cond_init(&self->has_work);
    uv_cond_init(&self->has_space);
    if (start_thread_without_signals(&self->thread, serve, self) == 0)
        return self;
    release(self);
    return NULL;
}

void stage_stop(stage *self)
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

size_t stage_slot(const stage *self)
{
    return self->submitted % STAGE_SLOTS;
}

static void await_done(stage *self, size_t count)
{
    for (self->awaited = count; self->done < count;)
        uv_cond_wait(&self->has_space, &self->lock);
}

void stage_submit(stage *self)
{
    uv_mutex_lock(&self->lock);
    self->submitted++;
    uv_cond_signal(&self->has_work);
    /* Sleeping costs more than a job, so it is done for several at once. */
    if (self->submitted - self->done == STAGE_SLOTS)
        await_done(self, self->submitted - STAGE_SLOTS / 4);
    uv_mutex_unlock(&self->lock);
}

void stage_wait(stage *self)
{
    uv_mutex_lock(&self->lock);
    await_done(self, self->submitted);
    uv_mutex_unlock(&self->lock);
}
