#include "program/snapshots/snapshots.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "program/snapshots/job.h"
#include "snapshot/table.h"

/* More than there are processors, so that a small process need not wait for a few large ones. */
enum { MAX_JOBS = 16 };

/* For how long a process is tried again while one of its threads does not stop. */
enum { RETRY_TIME = 2000000000 };

/* For how long the parent of a process that has vanished may take to tell its status. */
enum { STATUS_TIME = 2000000000 };

#define TURNED_OFF "snapshots were turned off"

typedef struct subject {
    snapshot_subject of;
    bool exits; /* and waits for its snapshot */
    exit_request exit;
    bool wanted;    /* it is in the queue */
    bool requested; /* the request waits for it */
    bool has_last_row;
    int64_t first_try; /* 0 unless one has failed */

    snapshot_job *job;
    snapshot_reason reason; /* of that job */
    bool answers_request, stored;
} subject;

/* An image whose last row waits for its status. */
typedef struct vanished_image {
    uint32_t image, thread;
    int64_t time;
} vanished_image;

struct snapshots {
    snapshots_setup setup;
    snapshot_table table;
    bool active; /* there is a heap to scan */
    bool finishing;
    string_list libraries;
    snapshot_passes passes;
    yprof_map subjects; /* by image */
    YPROF_ARRAY(unknown_blocks)
    unknown;                     /* by image, since a child may join after its parent ends */
    YPROF_ARRAY(uint32_t) queue; /* images, of which some may have ended */
    YPROF_ARRAY(subject *) running;
    YPROF_ARRAY(vanished_image) vanished;
    snapshot_request *request;
};

static subject *subject_of(const snapshots *self, uint32_t image)
{
    return (subject *)yprof_map_get(&self->subjects, image);
}

#define EACH_SUBJECT(each, self)                                                                   \
    for (const yprof_map_entry *entry = NULL; (entry = yprof_map_next(&(self)->subjects, entry));) \
        for (subject *each = (subject *)entry->value; each; each = NULL)

/* ---- Rows ---- */

static void answer(snapshots *self, subject *from, const snapshot_row *row)
{
    snapshot_request *request = self->request;
    from->requested = false;
    request->pending--;
    const char *command = from->of.image->command;
    char *name = yprof_format("%.*s (pid %" PRId64 ")", (int)YPROF_MIN(strcspn(command, " "), 100),
                              command, from->of.image->pid);
    /* A process that has just ended is no fault of the request's. */
    if (!row->failure || (row->reason != SNAPSHOT_EXEC &&
                          !procfs_has_ended(procfs_living_thread((pid_t)from->of.image->pid))))
        request->report(request,
                        &(snapshot_outcome){name, row->index, row->failure, row->no_reach});
    free(name);
}

static void add_row(snapshots *self, subject *about, const snapshot_row *row, bool answers)
{
    snapshot_table_add(&self->table, row);
    about->has_last_row |= row->reason != SNAPSHOT_REQUEST;
    if (about->requested && (answers || about->has_last_row))
        answer(self, about, row);
}

static void add_failure(snapshots *self, subject *about, snapshot_reason reason, int64_t time,
                        const char *failure)
{
    add_row(self, about,
            &(snapshot_row){snapshot_table_next(&self->table), time, about->of.image->thread,
                            reason, YPROF_NIL, failure, failure},
            true);
}

static snapshot_reason reason_for(int status)
{
    return status >= 0 && WIFEXITED(status) ? SNAPSHOT_EXIT : SNAPSHOT_KILLED;
}

/* For an image that has ended without asking for a snapshot. */
static void add_status_row(snapshots *self, vanished_image ended, int status)
{
    yprof_error cause;
    const char *name = status >= 0 && WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : NULL;
    if (name && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM))
        yprof_fail(&cause,
                   "it was killed by SIG%s; `yprof snapshot` or --duration measures it "
                   "while it runs",
                   name);
    else if (name)
        yprof_fail(&cause, "it was killed by SIG%s", name);
    else if (reason_for(status) == SNAPSHOT_EXIT)
        yprof_fail(&cause, "it ended without calling exit or _exit");
    else
        yprof_fail(&cause, "it ended without calling exit, as in a crash or at SIGKILL");
    snapshot_table_add(&self->table,
                       &(snapshot_row){snapshot_table_next(&self->table), ended.time, ended.thread,
                                       reason_for(status), YPROF_NIL, cause.text, cause.text});
}

/* Adds the rows of those that vanished before this time, without their status. */
static void give_up_on_statuses(snapshots *self, int64_t before)
{
    size_t kept = 0;
    YPROF_EACH (each, &self->vanished)
        if (each->time < before)
            add_status_row(self, *each, -1);
        else
            self->vanished.items[kept++] = *each;
    self->vanished.count = kept;
}

static void store_job(snapshots *self, subject *about)
{
    snapshot_job *job = about->job;
    const char *failure = *job->failure.text ? job->failure.text : NULL;
    about->stored = true;
    job->process.index = snapshot_table_next(&self->table);
    if (!failure)
        passes_store(&self->passes, &job->process, &job->results);
    const char *no_reach = *job->results.no_reach.text ? job->results.no_reach.text : NULL;
    add_row(self, about,
            &(snapshot_row){job->process.index, job->process.time, job->process.thread,
                            about->reason, failure ? YPROF_NIL : job->pause, failure,
                            failure ?: no_reach},
            about->answers_request);
}

/* ---- Jobs ---- */

static void end_job(snapshots *self, subject *about)
{
    job_join(about->job);
    if (!about->stored)
        store_job(self, about);
    job_release(about->job);
    free(about->job);
    about->job = NULL;
    YPROF_EACH (each, &self->running)
        if (*each == about)
            *each = self->running.items[--self->running.count];
    if (self->queue.count)
        uv_async_send(self->setup.wake);
}

bool snapshots_under_way(const snapshots *self)
{
    return self->running.count > 0;
}

void snapshots_collect(snapshots *self)
{
    for (size_t i = self->running.count; i-- > 0;) {
        subject *each = self->running.items[i];
        if (!each->job->has_view)
            continue;
        if (each->job->over)
            end_job(self, each);
        else if (each->job->measured && !each->stored)
            store_job(self, each);
    }
}

static uint32_t thread_in_trace(const subject *about, pid_t tid)
{
    pid_list pids = about->of.has_own_pids ? procfs_namespace_pids(tid) : (pid_list){0};
    const uint32_t thread =
        ring_set_thread(about->of.ring_set, pids.count ? YPROF_LAST(&pids) : tid);
    YPROF_RELEASE(&pids);
    return thread;
}

static void complete_view(snapshots *self, const subject *about)
{
    static const char *const causes[] = {
        [UNKNOWN_SAMPLED] = "allocations were sampled",
        [UNKNOWN_ATTACHED] = "it had blocks from before yprof attached",
        [UNKNOWN_INHERITED] = "the blocks that it has from its parent are not known",
        [UNKNOWN_UNRECORDED] = "a part of what it did was not recorded",
    };
    stopped_process *process = &about->job->process;
    process->time = rings_mark_time(self->setup.rings);
    YPROF_EACH (thread, &process->threads)
        thread->thread = thread_in_trace(about, thread->tid);
    yprof_image image = *about->of.image;
    image.time = process->time;
    self->setup.host->image_paused(self->setup.host->context, &image);
    const bool inherited_are_known = process_copy_heaps(process, self->setup.host->recorder);
    process->unknown = self->unknown.items[process->image];
    if (!process->unknown && !inherited_are_known)
        process->unknown = UNKNOWN_INHERITED;
    if (!process->unknown && ring_set_lost_events(about->of.ring_set))
        process->unknown = UNKNOWN_UNRECORDED;
    if (process_default_heap(process)->sample)
        process->unknown = UNKNOWN_SAMPLED;
    if (process->unknown)
        yprof_fail(&about->job->results.no_reach, "%s", causes[process->unknown]);
    process->allocator_memory = about->of.shared->allocator_memory;
    passes_prepare(&self->passes, process, &about->job->results);
}

/* NULL if it can have one. */
static const char *obstacle(const snapshots *self, const subject *about)
{
    if (self->setup.host->no_snapshots)
        return TURNED_OFF;
    if (recorder_check(self->setup.host->recorder) != RECORDER_OK)
        return "the store was full";
    if (about->exits && about->of.shared->snapshots.exit_stage == EXIT_WITHDRAWN)
        return HOST_WAS_STUCK;
    return ring_set_is_read(about->of.ring_set) ? NULL : "it was no longer recorded";
}

/* False if it is to be tried again. */
static bool start_job(snapshots *self, subject *about)
{
    const yprof_image image = *about->of.image;
    const snapshot_reason reason = about->exits      ? SNAPSHOT_EXIT
                                   : self->finishing ? SNAPSHOT_STOP
                                                     : SNAPSHOT_REQUEST;
    const int64_t time = rings_now(self->setup.rings).time;
    const char *failure = obstacle(self, about);
    if (failure) {
        about->wanted = false;
        add_failure(self, about, reason, time, failure);
        release_exiting(about->of.shared, EXIT_RELEASED);
        return true;
    }
    snapshot_job *job = YPROF_NEW(snapshot_job, 1);
    *job = (snapshot_job){.process = {.time = time,
                                      .exiting = about->exits,
                                      .pid = (pid_t)image.pid,
                                      .image = image.id,
                                      .thread = image.thread},
                          .shared = about->of.shared,
                          .exit = about->exit,
                          .libraries = &self->libraries,
                          .wake = self->setup.wake};
    const bool stopped = job_stop(job, &self->setup.session->progress);
    about->first_try = about->first_try ?: time;
    if (job->stop_error == ETIMEDOUT && time - about->first_try < RETRY_TIME) {
        job_release(job);
        free(job);
        return false;
    }
    about->first_try = 0;
    about->wanted = false;
    about->job = job;
    about->reason = reason;
    about->answers_request = about->requested;
    about->stored = false;
    YPROF_PUSH(&self->running, about);
    if (!stopped)
        end_job(self, about);
    return true;
}

/* One drain serves all the processes that have just been stopped. */
static void measure_stopped(snapshots *self)
{
    int drains = 0;
    YPROF_EACH (each, &self->running) {
        const snapshot_job *job = (*each)->job;
        /* The second takes what an image without a clock has stamped ahead of the time. */
        if (!job->has_view && (job->has_worker || job->exit.had_threads))
            drains = YPROF_MAX(drains, job->shared->counts_stamps ? 2 : 1);
    }
    while (drains--)
        self->setup.drain(self->setup.context);
    YPROF_EACH (each, &self->running) {
        if (!(*each)->job->has_view) {
            complete_view(self, *each);
            job_measure((*each)->job);
            self->setup.session->progress++;
        }
    }
}

static void want(snapshots *self, subject *about)
{
    if (!about->wanted && !about->has_last_row)
        YPROF_PUSH(&self->queue, about->of.image->id);
    about->wanted = true;
}

void snapshots_start_due(snapshots *self)
{
    if (self->vanished.count)
        give_up_on_statuses(self, rings_now(self->setup.rings).time - STATUS_TIME);
    size_t kept = 0;
    for (size_t i = 0; i < self->queue.count; i++) {
        subject *next = subject_of(self, self->queue.items[i]);
        if (!next || next->has_last_row)
            continue;
        if (next->job || self->running.count == MAX_JOBS || !start_job(self, next))
            self->queue.items[kept++] = self->queue.items[i];
    }
    self->queue.count = kept;
    measure_stopped(self);
}

bool snapshots_request(snapshots *self, snapshot_request *request, yprof_error *error)
{
    if (!self->active)
        return yprof_fail(error, "the recording has no source of the program's allocations");
    if (self->setup.host->no_snapshots)
        return yprof_fail(error, TURNED_OFF " for this recording");
    self->request = request;
    EACH_SUBJECT (each, self) {
        if (each->has_last_row)
            continue;
        each->requested = true;
        request->pending++;
        want(self, each);
    }
    uv_async_send(self->setup.wake);
    return true;
}

void snapshots_wait(snapshots *self)
{
    while (self->running.count)
        end_job(self, self->running.items[0]);
}

void snapshots_finish(snapshots *self)
{
    self->finishing = true;
    EACH_SUBJECT (each, self)
        want(self, each);
    for (snapshots_start_due(self); self->running.count || self->queue.count;
         snapshots_start_due(self)) {
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
        self->setup.drain(self->setup.context);
    }
}

/* ---- Images ---- */

void snapshots_add_image(snapshots *self, const snapshot_subject *added)
{
    if (!self->active)
        return;
    YPROF_RESIZE(&self->unknown, YPROF_MAX(self->unknown.count, added->image->id + 1));
    self->unknown.items[added->image->id] =
        added->origin == ORIGIN_FORK          ? self->unknown.items[added->parent_image]
        : added->origin == ORIGIN_UNSEEN_FORK ? UNKNOWN_INHERITED
        : added->origin == ORIGIN_ATTACHED    ? UNKNOWN_ATTACHED
                                              : UNKNOWN_NONE;
    subject *made = YPROF_NEW(subject, 1);
    made->of = *added;
    *yprof_map_slot(&self->subjects, added->image->id) = (uintptr_t)made;
}

void snapshots_image_incomplete(snapshots *self, uint32_t image)
{
    if (subject_of(self, image) && !self->unknown.items[image])
        self->unknown.items[image] = UNKNOWN_UNRECORDED;
}

void snapshots_image_exits(snapshots *self, uint32_t image, const process_event *record)
{
    subject *about = subject_of(self, image);
    if (!about || about->exits || record->size != sizeof about->exit)
        return;
    memcpy(&about->exit, record->data, sizeof about->exit);
    about->exits = true;
    atomic_compare_exchange_strong(&about->of.shared->snapshots.exit_stage, &(uint32_t){EXIT_ASKED},
                                   EXIT_QUEUED);
    if (about->has_last_row || (self->finishing && !about->wanted)) /* or it is having its last */
        release_exiting(about->of.shared, EXIT_RELEASED);
    else
        want(self, about);
}

static void explain_end(snapshots *self, subject *about, bool by_exec, int status)
{
    const yprof_image *image = about->of.image;
    if (status < 0 && about->of.shared->exit_reason == REASON_EXIT)
        status = W_EXITCODE(0, 0);
    const char *failure = obstacle(self, about);
    if (!failure && by_exec)
        failure = "it replaced itself with another program";
    if (!failure && about->exits && (status < 0 || !WIFSIGNALED(status)))
        failure = "it ended during the snapshot";
    if (failure) {
        add_failure(self, about, by_exec ? SNAPSHOT_EXEC : reason_for(status), image->time,
                    failure);
        return;
    }
    const vanished_image ended = {image->id, image->thread, image->time};
    if (status < 0)
        YPROF_PUSH(&self->vanished, ended);
    else
        add_status_row(self, ended, status);
    if (about->requested)
        self->request->pending--;
}

void snapshots_image_ended(snapshots *self, uint32_t image, bool by_exec, int status)
{
    subject *about = subject_of(self, image);
    if (!about)
        return;
    if (about->job)
        end_job(self, about);
    if (!about->has_last_row)
        explain_end(self, about, by_exec, status);
    yprof_map_remove(&self->subjects, image);
    free(about);
}

void snapshots_image_reaped(snapshots *self, uint32_t image, int status)
{
    YPROF_EACH (each, &self->vanished) {
        if (each->image == image) {
            add_status_row(self, *each, status);
            *each = self->vanished.items[--self->vanished.count];
            return;
        }
    }
}

snapshots *snapshots_open(const snapshots_setup *setup)
{
    snapshots *self = YPROF_NEW(snapshots, 1);
    self->setup = *setup;
    self->passes.recorder = setup->host->recorder;
    yprof_heap_info heap;
    for (size_t i = 0; heap_at(setup->host->recorder, i, &heap); i++)
        self->active |= heap.flags & YPROF_HEAP_GENERAL &&
                        !(heap.flags & (YPROF_HEAP_NO_ADDRESSES | YPROF_HEAP_NO_SIZES));
    self->active = self->active && snapshot_table_open(&self->table, setup->host->recorder);
    setup->session->takes_snapshots = self->active && !setup->host->no_snapshots;
    YPROF_EACH (path, &setup->environment->libraries) {
        char *real = realpath(*path, NULL);
        YPROF_PUSH(&self->libraries, yprof_copy(basename(real ?: *path)));
        free(real);
    }
    return self;
}

void snapshots_close(snapshots *self)
{
    snapshots_wait(self);
    give_up_on_statuses(self, INT64_MAX);
    const int64_t time = rings_now(self->setup.rings).time;
    EACH_SUBJECT (each, self) {
        if (!each->has_last_row)
            add_failure(self, each, SNAPSHOT_STOP, time,
                        obstacle(self, each) ?: "recording stopped as it began");
        release_exiting(each->of.shared, EXIT_RELEASED);
        free(each);
    }
    passes_close(&self->passes);
    string_list_release(&self->libraries);
    yprof_map_release(&self->subjects);
    YPROF_RELEASE(&self->unknown);
    YPROF_RELEASE(&self->queue);
    YPROF_RELEASE(&self->running);
    YPROF_RELEASE(&self->vanished);
    free(self);
}
