#include "base/parallel.h"

#include <signal.h>
#include <stdatomic.h>
#include <uv.h>
#include <yprof/support/memory.h>

/* With more, they would only wait for memory and for the kernel's locks. */
enum { MAX_THREADS = 8 };

typedef struct shared_work {
    parallel_fn *work;
    void *context;
    size_t parts;
    atomic_size_t next;
} shared_work;

static void *take_parts(void *argument)
{
    shared_work *self = argument;
    for (size_t part = 0; (part = self->next++) < self->parts;)
        self->work(self->context, part);
    return NULL;
}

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

void parallel_for(size_t parts, parallel_fn *work, void *context)
{
    shared_work shared = {work, context, parts};
    const size_t processors = parts > 1 ? uv_available_parallelism() : 1;
    pthread_t helpers[MAX_THREADS - 1];
    size_t started = 0;
    while (started + 1 < YPROF_MIN(parts, processors) && started < YPROF_COUNT(helpers) &&
           start_thread_without_signals(&helpers[started], take_parts, &shared) == 0)
        started++;
    take_parts(&shared);
    while (started)
        pthread_join(helpers[--started], NULL);
}
