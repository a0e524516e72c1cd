#include "base/parallel.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <uv.h>
#include <yprof/support/memory.h>

/* A thread's stack and its arena of malloc reserve 72 MiB, and a recording runs two pools at once.
 * This keeps them to a small share of a limit on address space. */
enum { ADDRESS_SPACE_PER_THREAD = 1 << 30 };

struct thread_pool {
    const char *name;
    pthread_t helpers[MAX_PARALLEL_THREADS - 1];
    size_t started;

    uv_mutex_t lock; /* for all below */
    uv_cond_t has_work, is_done;
    parallel_fn *work;
    void *context;
    size_t parts, taken, done;
    bool stopping;
};

int start_thread_without_signals(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    pthread_attr_t attributes;
    pthread_getattr_default_np(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    const int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return failure;
}

size_t parallel_threads(void)
{
    size_t threads = YPROF_MIN(uv_available_parallelism(), MAX_PARALLEL_THREADS);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        threads = YPROF_MIN(threads, limit.rlim_cur / ADDRESS_SPACE_PER_THREAD);
    return YPROF_MAX(threads, 1);
}

/* With the lock held. */
static void take_parts(thread_pool *self)
{
    while (self->taken < self->parts) {
        const size_t part = self->taken++;
        uv_mutex_unlock(&self->lock);
        self->work(self->context, part);
        uv_mutex_lock(&self->lock);
        if (++self->done == self->parts)
            uv_cond_signal(&self->is_done);
    }
}

static void *help(void *argument)
{
    thread_pool *self = argument;
    prctl(PR_SET_NAME, self->name);
    uv_mutex_lock(&self->lock);
    for (take_parts(self); !self->stopping; take_parts(self))
        uv_cond_wait(&self->has_work, &self->lock);
    uv_mutex_unlock(&self->lock);
    return NULL;
}

thread_pool *thread_pool_new(const char *name)
{
    thread_pool *self = YPROF_NEW(thread_pool, 1);
    self->name = name;
    uv_mutex_init(&self->lock);
    uv_cond_init(&self->has_work);
    uv_cond_init(&self->is_done);
    return self;
}

void thread_pool_free(thread_pool *self)
{
    uv_mutex_lock(&self->lock);
    self->stopping = true;
    uv_mutex_unlock(&self->lock);
    uv_cond_broadcast(&self->has_work);
    while (self->started)
        pthread_join(self->helpers[--self->started], NULL);
    uv_cond_destroy(&self->is_done);
    uv_cond_destroy(&self->has_work);
    uv_mutex_destroy(&self->lock);
    free(self);
}

void thread_pool_run(thread_pool *self, size_t threads, size_t parts, parallel_fn *work,
                     void *context)
{
    uv_mutex_lock(&self->lock);
    self->work = work;
    self->context = context;
    self->parts = parts;
    self->taken = self->done = 0;
    uv_mutex_unlock(&self->lock);
    for (size_t i = 0; i + 1 < YPROF_MIN(threads, parts) && i < YPROF_COUNT(self->helpers); i++) {
        if (i < self->started)
            uv_cond_signal(&self->has_work);
        else if (start_thread_without_signals(&self->helpers[self->started], help, self) == 0)
            self->started++;
    }
    uv_mutex_lock(&self->lock);
    take_parts(self);
    while (self->done < parts)
        uv_cond_wait(&self->is_done, &self->lock);
    uv_mutex_unlock(&self->lock);
}

void parallel_for(size_t parts, parallel_fn *work, void *context)
{
    thread_pool *pool = thread_pool_new("helper");
    thread_pool_run(pool, parts > 1 ? parallel_threads() : 1, parts, work, context);
    thread_pool_free(pool);
}
