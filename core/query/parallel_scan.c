/* Each thread takes the next chunk, decodes it, filters it and derives its columns. Only a job's
 * visitor waits for its turn, so it sees the same batches in the same order as without threads. */
#include "query/parallel_scan.h"

#include "base/huge_heap.h"
#include "base/parallel.h"
#include "query/heap_chunk.h"
#include "query/scan.h"

/* Work is counted in decoded columns of a chunk. This many take about a millisecond. */
enum { WORK_PER_THREAD = 24 };

enum { FIRST_JOB_STAGE = REUSE_STAGE + 1 };

typedef struct scan_thread {
    heap_chunk chunk;
    stored_heap *shared;
    yprof_cursor **cursors; /* by job; NULL before the first chunk */
} scan_thread;

typedef struct shared_scan {
    const scan_job *jobs;
    size_t job_count;
    turns *turns;
    reuse_history history;
    scan_thread first;
} shared_scan;

bool can_scan_in_parallel(const yprof_query *query, read_mode mode)
{
    while (query_is_view(query) || query_is_filter(query))
        query = query->input;
    return !mode.totals && is_whole_heap(query);
}

static void start_thread(scan_thread *self, shared_scan *scan)
{
    const yprof_query *query = scan->jobs[0].query;
    self->chunk = (heap_chunk){query->data->source, query->heap, &scan->history, scan->turns};
    self->cursors = YPROF_NEW(yprof_cursor *, scan->job_count);
    trace_lock(self->chunk.source);
    for (size_t job = 0; job < scan->job_count; job++)
        self->cursors[job] =
            cursor_start(scan->jobs[job].query, (read_mode){.chunk = &self->chunk});
    trace_unlock(self->chunk.source);
}

static void stop_thread(scan_thread *self, const shared_scan *scan)
{
    trace_lock(self->chunk.source);
    for (size_t job = 0; job < scan->job_count; job++)
        cursor_close(self->cursors[job]);
    trace_unlock(self->chunk.source);
    free(self->cursors);
    heap_chunk_release(&self->chunk);
    heap_unshare(self->shared);
}

/* A visitor usually wants the columns that it wanted last time. If one of them fails and is wanted,
 * it fails again. */
static void fetch_ahead(yprof_cursor *cursor)
{
    const size_t count = cursor->query->columns.count;
    yprof_error ignored;
    for (size_t column = 0; column < count; column++)
        if (cursor->slots[column].asked_for)
            cursor_cells(cursor, column, &ignored);
    for (size_t column = 0; column < count; column++)
        cursor->slots[column].asked_for = false;
}

static bool run_job(const shared_scan *scan, size_t job, yprof_cursor *cursor, size_t chunk,
                    yprof_error *error)
{
    cursor->steps = 0;
    for (yprof_cursor *link = cursor->input; link; link = link->input)
        link->steps = 0;
    if (!cursor_step(cursor, error))
        return false;
    if (cursor->rows == 0)
        return true;
    fetch_ahead(cursor);
    return turns_wait(scan->turns, FIRST_JOB_STAGE + job, chunk, error) &&
           scan->jobs[job].visit(scan->jobs[job].context, cursor, error);
}

/* False if there is nothing more to do. */
static bool scan_chunk(const shared_scan *scan, scan_thread *self)
{
    size_t chunk = 0;
    if (!turns_claim(scan->turns, &chunk))
        return false;
    heap_chunk_move(&self->chunk, chunk);
    for (size_t job = 0; job < scan->job_count; job++) {
        yprof_error error;
        if (!run_job(scan, job, self->cursors[job], chunk, &error)) {
            turns_fail(scan->turns, chunk, &error);
            return false;
        }
        turns_leave(scan->turns, FIRST_JOB_STAGE + job, chunk);
    }
    turns_leave(scan->turns, REUSE_STAGE, chunk);
    return true;
}

static void scan_beside_others(void *context, size_t part)
{
    shared_scan *scan = context;
    scan_thread own = {0};
    scan_thread *self = part == 0 ? &scan->first : &own;
    if (self == &own)
        start_thread(self, scan);
    self->chunk.heap = self->shared = heap_share(self->chunk.heap);
    while (scan_chunk(scan, self)) {
    }
    if (self == &own)
        stop_thread(self, scan);
}

/* Scans alone until the work so far and the work that is left are both worth a thread. A visitor
 * takes about as long as one column, so it would keep no more threads busy than there are those. */
static size_t scan_alone(shared_scan *scan)
{
    const heap_chunk *latest = &scan->first.chunk;
    for (size_t done = 0; scan_chunk(scan, &scan->first);) {
        const size_t left = (chunk_count(latest->heap->rows) - latest->index - 1) * latest->decoded;
        done += latest->decoded;
        if (done >= WORK_PER_THREAD && left >= 2 * (size_t)WORK_PER_THREAD)
            return YPROF_MIN(left / WORK_PER_THREAD, latest->decoded + 1);
    }
    return 0;
}

bool parallel_scan(const scan_job *jobs, size_t count, yprof_error *error)
{
    const size_t chunks = chunk_count(jobs[0].query->heap->rows);
    if (chunks > 1)
        use_huge_heap();
    shared_scan scan = {jobs, count, turns_new(FIRST_JOB_STAGE + count, chunks)};
    start_thread(&scan.first, &scan);
    parallel_for(scan_alone(&scan), scan_beside_others, &scan);
    stop_thread(&scan.first, &scan);
    reuse_history_release(&scan.history);
    return turns_close(scan.turns, error) && query_check_interrupt(error);
}
