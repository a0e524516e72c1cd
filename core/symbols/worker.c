#include "symbols/worker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#include <uv.h>

#include "base/log.h"
#include "base/parallel.h"

/* Each waiting JOB_LOAD holds a descriptor. */
enum { MAX_WAITING_FILES = 128 };

typedef YPROF_ARRAY(job) job_list;

typedef struct result {
    uint32_t location;
    uint32_t frame_count;
} result;

typedef struct result_list {
    YPROF_ARRAY(result) results;
    frame_list frames;
} result_list;

struct worker {
    pthread_t thread;
    yprof_interner texts; /* the thread's own; what is in it never moves, so results point there */
    _Atomic bool stopping, cancelled;

    pthread_mutex_t lock;
    pthread_cond_t job_added, job_finished;
    job_list waiting;
    size_t unfinished, waiting_files;
    result_list done;
};

static void release_job(const job *next)
{
    if (next->kind == JOB_LOAD) {
        elf_file_close(next->file);
        free(next->file);
    } else if (next->kind == JOB_EXPORTS) {
        free(next->exports.bytes);
    }
}

static void run(worker *self, const job *next, frame_list *frames)
{
    switch (next->kind) {
    case JOB_LOAD:
        binary_load(next->target, next->file);
        break;
    case JOB_EXPORTS:
        binary_add_exports(next->target, next->exports.bytes, next->exports.size);
        break;
    case JOB_DESCRIBE:
        binary_describe(next->target, next->describe.place, &self->texts, frames);
        break;
    case JOB_UNLOAD:
        binary_unload(next->target);
        break;
    }
}

static void finish(worker *self, const job *last, const frame_list *frames)
{
    pthread_mutex_lock(&self->lock);
    if (frames->count) {
        YPROF_PUSH(&self->done.results, {last->describe.location, (uint32_t)frames->count});
        YPROF_EXTEND(&self->done.frames, frames->items, frames->count);
    }
    self->waiting_files -= last->kind == JOB_LOAD;
    if (--self->unfinished == 0 || last->kind == JOB_LOAD)
        pthread_cond_signal(&self->job_finished);
    pthread_mutex_unlock(&self->lock);
}

static job_list take_jobs(worker *self)
{
    pthread_mutex_lock(&self->lock);
    while (!self->waiting.count && !self->stopping)
        pthread_cond_wait(&self->job_added, &self->lock);
    const job_list taken = self->waiting;
    self->waiting = (job_list){0};
    pthread_mutex_unlock(&self->lock);
    return taken;
}

static void *work(void *argument)
{
    worker *self = argument;
    frame_list frames = {0};
    for (job_list jobs = take_jobs(self); jobs.count; jobs = take_jobs(self)) {
        YPROF_EACH (next, &jobs) {
            frames.count = 0;
            if (!self->stopping && !self->cancelled)
                run(self, next, &frames);
            release_job(next);
            finish(self, next, &frames);
        }
        YPROF_RELEASE(&jobs);
    }
    YPROF_RELEASE(&frames);
    return NULL;
}

worker *worker_new(void)
{
    worker *self = YPROF_NEW(worker, 1);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->job_added, NULL);
    pthread_cond_init(&self->job_finished, NULL);
    const int failure = start_thread_without_signals(&self->thread, work, self);
    if (failure) {
        log_message("cannot start a thread for symbols: %s", strerror(failure));
        _exit(125);
    }
    pthread_setname_np(self->thread, "yprof-names");
    return self;
}

static void release_results(result_list *list)
{
    YPROF_RELEASE(&list->results);
    YPROF_RELEASE(&list->frames);
}

void worker_free(worker *self)
{
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->job_added);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    release_results(&self->done);
    yprof_interner_release(&self->texts);
    free(self);
}

void worker_add(worker *self, job next)
{
    pthread_mutex_lock(&self->lock);
    while (next.kind == JOB_LOAD && self->waiting_files == MAX_WAITING_FILES)
        pthread_cond_wait(&self->job_finished, &self->lock);
    YPROF_PUSH(&self->waiting, next);
    self->waiting_files += next.kind == JOB_LOAD;
    const bool was_idle = self->unfinished++ == 0;
    pthread_mutex_unlock(&self->lock);
    if (was_idle)
        pthread_cond_signal(&self->job_added);
}

void worker_cancel(worker *self)
{
    self->cancelled = true;
}

bool worker_collect(worker *self, yprof_names *names, int64_t timeout)
{
    const uint64_t until = uv_hrtime() + (uint64_t)timeout;
    const struct timespec deadline = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
    pthread_mutex_lock(&self->lock);
    while (self->unfinished && !self->cancelled &&
           pthread_cond_clockwait(&self->job_finished, &self->lock, CLOCK_MONOTONIC, &deadline) ==
               0) {
    }
    const bool finished = !self->unfinished || self->cancelled;
    result_list done = self->done;
    self->done = (result_list){0};
    pthread_mutex_unlock(&self->lock);
    const yprof_frame *frames = done.frames.items;
    YPROF_EACH (next, &done.results) {
        names_describe(names, next->location, frames, next->frame_count);
        frames += next->frame_count;
    }
    release_results(&done);
    return finished;
}
