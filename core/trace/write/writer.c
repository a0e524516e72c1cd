#include "trace/write/writer.h"

#include <endian.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <uv.h>
#include <yprof/support/array.h>

#include "base/parallel.h"
#include "trace/codec.h"
#include "trace/format.h"
#include "trace/write/costs.h"

enum { MAX_QUEUED_CELLS = 1 << 20, MAX_SPARES = 6, LARGEST_BUFFER = 4 << 20 };

/* A chunk that is worth waking an encoder for, and how much longer each one lets the queue get. */
enum { LARGE_CHUNK_CELLS = 1 << 13, QUEUED_CELLS_PER_ENCODER = 1 << 18 };

/* Stands for a store without a limit, and leaves sums of costs far from overflow. */
#define UNLIMITED (INT64_MAX / 4)

typedef enum job_kind {
    JOB_PUT,
    JOB_ADD_PIECE,
    JOB_PUT_PIECES,
    JOB_REMOVE,
    JOB_CALL,
    JOB_COMMIT
} job_kind;

typedef struct job {
    struct job *next;
    job_kind kind;
    yprof_key key;
    row_buffer rows;
    writer_task *task;
    void *context;
    bool taken;                   /* some thread is at it, or has been */
    YPROF_ARRAY(uint8_t) encoded; /* once it has been encoded ahead of its turn */
} job;

struct writer {
    store target;
    codec *codec;
    yprof_error error;
    pthread_t thread;
    row_buffer directory; /* of the pieces that wait */
    YPROF_ARRAY(uint8_t) pieces;

    uv_mutex_t lock; /* for all below */
    uv_cond_t changed;
    job *first, **last; /* a job stays queued while it runs */
    row_buffer spares[MAX_SPARES];
    size_t next_spare;
    size_t queued_commits;
    uint64_t queued_cells;
    int64_t queued_cost;
    writer_status status;
    bool stopping;

    uv_cond_t can_encode;
    pthread_t encoders[MAX_PARALLEL_THREADS - 1];
    size_t max_encoders, started_encoders, busy_encoders;
};

static int64_t cost_of(const job *work)
{
    if (work->kind == JOB_ADD_PIECE)
        return (int64_t)block_cost(work->rows.count, work->rows.width);
    const size_t width = work->kind == JOB_PUT_PIECES ? WIDTH(piece_row) : work->rows.width;
    return (int64_t)chunk_cost(work->rows.count, width);
}

static int64_t free_space(const writer *self)
{
    const store target = self->target;
    const uint64_t space = target.calls->room ? target.calls->room(target.self) : UNLIMITED;
    return (int64_t)YPROF_MIN(space, UNLIMITED) -
           (int64_t)(self->pieces.count + self->directory.count * BLOCK_COST);
}

static void add_piece(writer *self, const job *work)
{
    const yprof_chunk piece = codec_encode(self->codec, work->key, &work->rows);
    YPROF_EXTEND(&self->pieces, piece.data, piece.size);
    rows_add(&self->directory,
             &(piece_row){(yprof_cell)work->key.stream, (yprof_cell)work->key.index,
                          (yprof_cell)work->rows.count, (yprof_cell)piece.size},
             WIDTH(piece_row));
}

static bool put_pieces(writer *self, yprof_key key, size_t *stored)
{
    const yprof_chunk directory = codec_encode(self->codec, key, &self->directory);
    const uint32_t size = htole32((uint32_t)directory.size);
    YPROF_ARRAY(uint8_t) bytes = {0};
    YPROF_EXTEND(&bytes, &size, sizeof size);
    YPROF_EXTEND(&bytes, directory.data, directory.size);
    YPROF_EXTEND(&bytes, self->pieces.items, self->pieces.count);
    self->directory.count = self->pieces.count = 0;
    *stored = bytes.count;
    const bool ok = self->target.calls->put(
        self->target.self, &(yprof_chunk){key, bytes.items, bytes.count}, &self->error);
    YPROF_RELEASE(&bytes);
    return ok;
}

static bool run(writer *self, const job *work, size_t *stored)
{
    const store target = self->target;
    switch (work->kind) {
    case JOB_PUT: {
        const yprof_chunk chunk =
            work->encoded.count ? (yprof_chunk){work->key, work->encoded.items, work->encoded.count}
                                : codec_encode(self->codec, work->key, &work->rows);
        *stored = chunk.size;
        return target.calls->put(target.self, &chunk, &self->error);
    }
    case JOB_ADD_PIECE:
        add_piece(self, work);
        return true;
    case JOB_PUT_PIECES:
        return put_pieces(self, work->key, stored);
    case JOB_REMOVE:
        return target.calls->remove(target.self, work->key, &self->error);
    case JOB_CALL:
        return work->task(work->context, &self->error);
    default:
        return target.calls->commit(target.self, &self->error);
    }
}

static void retire(writer *self, job *work)
{
    if (!(self->first = work->next))
        self->last = &self->first;
    self->queued_cells -= work->rows.count * work->rows.width;
    self->queued_cost -= cost_of(work);
    work->rows.count = 0;
    if (work->rows.capacity < CHUNK_ROWS) {
        free(work->rows.cells);
    } else {
        row_buffer *oldest = &self->spares[self->next_spare++ % MAX_SPARES];
        free(oldest->cells);
        *oldest = work->rows;
    }
    YPROF_RELEASE(&work->encoded);
    free(work);
}

static bool is_large_chunk(const job *work)
{
    return work->kind == JOB_PUT && work->rows.count * work->rows.width >= LARGE_CHUNK_CELLS;
}

/* Encodes a chunk that waits behind the first job, if there is one. The lock is held. */
static bool encode_ahead(writer *self, codec *scratch)
{
    job *work = self->first ? self->first->next : NULL;
    while (work && (work->taken || !is_large_chunk(work)))
        work = work->next;
    if (!work)
        return false;
    work->taken = true;
    uv_mutex_unlock(&self->lock);
    const yprof_chunk chunk = codec_encode(scratch, work->key, &work->rows);
    uv_mutex_lock(&self->lock);
    YPROF_EXTEND(&work->encoded, chunk.data, chunk.size);
    if (work == self->first)
        uv_cond_broadcast(&self->changed);
    return true;
}

static void *encode(void *argument)
{
    writer *self = argument;
    prctl(PR_SET_NAME, "encoder");
    codec *scratch = codec_new();
    uv_mutex_lock(&self->lock);
    while (!self->stopping) {
        self->busy_encoders++;
        while (encode_ahead(self, scratch))
            continue;
        self->busy_encoders--;
        if (!self->stopping)
            uv_cond_wait(&self->can_encode, &self->lock);
    }
    uv_mutex_unlock(&self->lock);
    codec_free(scratch);
    return NULL;
}

/* For a chunk that has to wait. The lock is held. */
static void call_encoder(writer *self)
{
    if (self->busy_encoders >= self->max_encoders)
        return;
    if (self->busy_encoders < self->started_encoders)
        uv_cond_signal(&self->can_encode);
    else if (start_thread_without_signals(&self->encoders[self->started_encoders], encode, self) ==
             0)
        self->started_encoders++;
}

static void *serve(void *argument)
{
    writer *self = argument;
    prctl(PR_SET_NAME, "writer");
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
        if (!work || (work->taken && !work->encoded.count)) {
            if (!encode_ahead(self, self->codec))
                uv_cond_wait(&self->changed, &self->lock);
            continue;
        }
        work->taken = true;
        uv_mutex_unlock(&self->lock);
        size_t stored = 0;
        ok = ok && run(self, work, &stored);
        const int64_t space = ok ? free_space(self) : UNLIMITED;
        uv_mutex_lock(&self->lock);
        self->status.failure = ok ? NULL : &self->error;
        self->status.space = space;
        self->queued_commits -= work->kind == JOB_COMMIT;
        self->status.uncommitted += self->queued_commits ? 0 : stored;
        retire(self, work);
        uv_cond_broadcast(&self->changed);
    }
    uv_mutex_unlock(&self->lock);
    return NULL;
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
    self->directory.width = WIDTH(piece_row);
    self->status.space = free_space(self);
    uv_mutex_init(&self->lock);
    uv_cond_init(&self->changed);
    uv_cond_init(&self->can_encode);
    /* libuv would size the stack by `ulimit -s`. */
    const int failure = pthread_create(&self->thread, NULL, serve, self);
    if (failure) {
        yprof_fail(&self->error, "start the store's thread: %s", strerror(failure));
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
    uv_cond_broadcast(&self->can_encode);
    uv_mutex_unlock(&self->lock);
    if (running)
        pthread_join(self->thread, NULL);
    while (self->started_encoders)
        pthread_join(self->encoders[--self->started_encoders], NULL);
    for (size_t i = 0; i < MAX_SPARES; i++)
        free(self->spares[i].cells);
    uv_cond_destroy(&self->can_encode);
    uv_cond_destroy(&self->changed);
    uv_mutex_destroy(&self->lock);
    codec_free(self->codec);
    free(self->directory.cells);
    YPROF_RELEASE(&self->pieces);
    free(self);
}

void writer_set_threads(writer *self, size_t threads)
{
    uv_mutex_lock(&self->lock);
    self->max_encoders = YPROF_MIN(threads - 1, YPROF_COUNT(self->encoders));
    uv_mutex_unlock(&self->lock);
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

static void enqueue(writer *self, job wanted)
{
    uv_mutex_lock(&self->lock);
    while (self->queued_cells > MAX_QUEUED_CELLS + self->max_encoders * QUEUED_CELLS_PER_ENCODER)
        uv_cond_wait(&self->changed, &self->lock);
    if (self->status.failure) {
        free(wanted.rows.cells);
    } else {
        job *work = YPROF_NEW(job, 1);
        *work = wanted;
        *self->last = work;
        self->last = &work->next;
        self->queued_cells += work->rows.count * work->rows.width;
        self->queued_cost += cost_of(work);
        if (work != self->first && is_large_chunk(work))
            call_encoder(self);
        if (work->kind == JOB_COMMIT) {
            self->queued_commits++;
            self->status.uncommitted = 0;
        }
    }
    uv_mutex_unlock(&self->lock);
    uv_cond_broadcast(&self->changed);
}

void writer_put(writer *self, yprof_key key, row_buffer rows)
{
    enqueue(self, (job){.kind = JOB_PUT, .key = key, .rows = rows});
}

void writer_add_piece(writer *self, yprof_key key, row_buffer rows)
{
    enqueue(self, (job){.kind = JOB_ADD_PIECE, .key = key, .rows = rows});
}

void writer_put_pieces(writer *self, yprof_key key)
{
    enqueue(self, (job){.kind = JOB_PUT_PIECES, .key = key});
}

void writer_remove(writer *self, yprof_key key)
{
    enqueue(self, (job){.kind = JOB_REMOVE, .key = key});
}

void writer_call(writer *self, writer_task *task, void *context)
{
    enqueue(self, (job){.kind = JOB_CALL, .task = task, .context = context});
}

void writer_commit(writer *self)
{
    enqueue(self, (job){.kind = JOB_COMMIT});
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
    writer_status status = self->status;
    status.space -= self->queued_cost;
    uv_mutex_unlock(&self->lock);
    return status;
}
