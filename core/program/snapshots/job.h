/* One snapshot of one process. A thread of its own stops the process, measures it and lets it go,
 * while the loop goes on reading the rings. These calls come from the loop thread.
 *
 * The tracer is a thread, not a fork, because Yama lets only an ancestor trace a process. */
#ifndef CORE_PROGRAM_SNAPSHOTS_JOB_H
#define CORE_PROGRAM_SNAPSHOTS_JOB_H

#include <semaphore.h>
#include <uv.h>

#include "program/stopped_threads.h"
#include "protocol/shared_layout.h"
#include "snapshot/passes.h"
#include "snapshot/view.h"

#define HOST_WAS_STUCK "it went on, because yprof did not answer for 10 seconds"

typedef struct snapshot_job {
    /* Set these before the first call, with the process's ids and `exiting`. */
    stopped_process process;
    shared_image *shared;
    exit_request exit;
    const string_list *libraries; /* as for process_find_own */
    uv_async_t *wake;             /* gets each of the two changes below */

    atomic_bool measured; /* the next three are set; only after that does the process run */
    yprof_error failure;  /* "" if it was taken */
    snapshot_results results;
    int64_t pause;
    atomic_bool over; /* job_join will not wait */

    uint64_t began;
    bool has_worker, has_view, cancelled;
    pthread_t worker;
    int stop_error;
    stopped_threads threads;
    sem_t stopped, view_ready;
} snapshot_job;

/* Returns once the process cannot change, or else false with a `failure`. `progress` is counted up
 * during a long wait. If `stop_error` is ETIMEDOUT, a new job may do better: release this one. */
bool job_stop(snapshot_job *self, atomic_uint *progress);

/* Once the process has its heaps. */
void job_measure(snapshot_job *self);

/* Waits until the process has been let go. Before job_measure, that gives the snapshot up. */
void job_join(snapshot_job *self);
void job_release(snapshot_job *self);

/* Lets an exiting process go on, if it waits. */
void release_exiting(shared_image *shared, exit_stage stage);

#endif
