#include "trace/write/writer.h"

#include <malloc.h>
#include <signal.h>
#include <uv.h>

#include "trace/codec.h"
#include "trace/format.h"

enum { MAX_QUEUED_CELLS = 1 << 20, MAX_SPARES = 6, LARGEST_BUFFER = 4 << 20 };

/* A job without rows is a commit. */
typedef struct job {
    struct job *next;
    yprof_key key;
    row_buffer rows;
} job;

struct writer {
    store target;
    codec *codec;
    yprof_error error;
    uv_thread_t thread;

    uv_mutex_t lock; /* for all below */
    uv_cond_t changed;
    job *first, **last; /* a job stays queued while it runs */
    row_buffer spares[MAX_SPARES];
    size_t next_spare;
    size_t queued_commits;
    writer_status status;
    bool stopping;
};

static uint64_t free_space(store target)
{
    return target.calls->room ? target.calls->room(target.self) : UINT64_MAX;
}

static bool run(writer *self, const job *work, size_t *stored)
{
    const store target = self->target;
    if (!work->rows.count)
        return target.calls->commit(target.self, &self->error);
    const yprof_chunk chunk = codec_encode(self->codec, work->key, &work->rows);
    *stored = chunk.size;
    return target.calls->put(target.self, &chunk, &self->error);
}

static void retire(writer *self, job *work)
{
    if (!(self->first = work->next))
        self->last = &self->first;
    self->status.queued_cells -= work->rows.count * work->rows.width;
    work->rows.count = 0;
    if (work->rows.capacity < CHUNK_ROWS) {
        free(work->rows.cells);
    } else {
        row_buffer *oldest = &self->spares[self->next_spare++ % MAX_SPARES];
        free(oldest->cells);
        *oldest = work->rows;
    }
    free(work);
}

static void serve(void *argument)
{
    writer *self = argument;
    /* A file size limit then fails the write instead of ending the host. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    const yprof_chunk version = codec_encode_version(self->codec, FORMAT_VERSION);
    bool ok = self->target.calls->put(self->target.self, &version, &self->error);
    uv_mutex_lock(&self->lock);
    while (self->first || !self->stopping) {
        job *work = self->first;
        if (!work) {
            uv_cond_wait(&self->changed, &self->lock);
            continue;
        }
        uv_mutex_unlock(&self->lock);
        size_t stored = 0;
        ok = ok && run(self, work, &stored);
        const uint64_t space = free_space(self->target);
        uv_mutex_lock(&self->lock);
        self->status.failure = ok ? NULL : &self->error;
        self->status.space = space;
        self->queued_commits -= !work->rows.count;
        self->status.uncommitted += self->queued_commits ? 0 : stored;
        retire(self, work);
        uv_cond_broadcast(&self->changed);
    }
    uv_mutex_unlock(&self->lock);
}

writer *writer_start(store target)
{
    /* Row buffers come and go all the time. Handed back to the kernel, each would be zeroed and
     * faulted in anew, while larger tables grow faster by remapping. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_BUFFER);
    mallopt(M_TRIM_THRESHOLD, LARGEST_BUFFER * MAX_SPARES);

    writer *self = YPROF_NEW(writer, 1);
    self->target = target;
    self->codec = codec_new();
    self->last = &self->first;
    self->status.space = free_space(target);
    uv_mutex_init(&self->lock);
    uv_cond_init(&self->changed);
    const int failure = uv_thread_create(&self->thread, serve, self);
    if (failure) {
        yprof_fail(&self->error, "start the store's thread: %s", uv_strerror(failure));
        self->status.failure = &self->error;
        self->stopping = true;
    }
    return self;
}

void writer_stop(writer *self)
{
    uv_mutex_lock(&self->lock);
    const bool running = !self->stopping;
    self->stopping = true;
    uv_cond_broadcast(&self->changed);
    uv_mutex_unlock(&self->lock);
    if (running)
        uv_thread_join(&self->thread);
    for (size_t i = 0; i < MAX_SPARES; i++)
        free(self->spares[i].cells);
    uv_cond_destroy(&self->changed);
    uv_mutex_destroy(&self->lock);
    codec_free(self->codec);
    free(self);
}

row_buffer writer_buffer(writer *self, size_t width)
{
    row_buffer buffer = {.width = width};
    uv_mutex_lock(&self->lock);
    for (size_t age = 1; age <= MAX_SPARES && !buffer.cells; age++) {
        row_buffer *spare = &self->spares[(self->next_spare + MAX_SPARES - age) % MAX_SPARES];
        if (spare->width == width) {
            buffer = *spare;
            *spare = (row_buffer){0};
        }
    }
    uv_mutex_unlock(&self->lock);
    return buffer;
}

void writer_put(writer *self, yprof_key key, row_buffer rows)
{
    uv_mutex_lock(&self->lock);
    while (self->status.queued_cells > MAX_QUEUED_CELLS)
        uv_cond_wait(&self->changed, &self->lock);
    if (self->status.failure) {
        free(rows.cells);
    } else {
        job *work = YPROF_NEW(job, 1);
        *work = (job){.key = key, .rows = rows};
        *self->last = work;
        self->last = &work->next;
        self->status.queued_cells += rows.count * rows.width;
        if (!rows.count) {
            self->queued_commits++;
            self->status.uncommitted = 0;
        }
    }
    uv_mutex_unlock(&self->lock);
    uv_cond_broadcast(&self->changed);
}

void writer_commit(writer *self)
{
    writer_put(self, (yprof_key){0}, (row_buffer){0});
}

void writer_wait(writer *self)
{
    uv_mutex_lock(&self->lock);
    while (self->first)
        uv_cond_wait(&self->changed, &self->lock);
    uv_mutex_unlock(&self->lock);
}

writer_status writer_check(writer *self)
{
    uv_mutex_lock(&self->lock);
    const writer_status status = self->status;
    uv_mutex_unlock(&self->lock);
    return status;
}
