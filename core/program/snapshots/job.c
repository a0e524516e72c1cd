#include "program/snapshots/job.h"

#include <errno.h>
#include <limits.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/parallel.h"
#include "program/snapshots/registers.h"
#include "program/snapshots/transfers.h"
#include "protocol/futex.h"
#include "protocol/ticks.h"

static bool wait_for(sem_t *semaphore, int seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return TEMP_FAILURE_RETRY(sem_timedwait(semaphore, &deadline)) == 0;
}

static bool explain(snapshot_job *self, int error)
{
    const pid_t pid = self->process.reader;
    if (error == ESRCH || error == ENOENT || procfs_has_ended(pid))
        return yprof_fail(&self->failure, "it ended during the snapshot");
    if (error == ETIMEDOUT)
        return yprof_fail(&self->failure, "one of its threads would not stop, as when it waits "
                                          "for a disk or a network file system");
    if (error != EPERM && error != EACCES)
        return yprof_fail(&self->failure, "its memory cannot be read: %s", strerror(error));
    const int64_t tracer = procfs_status(pid, "TracerPid", 0);
    if (tracer > 0 && procfs_status((pid_t)tracer, "Tgid", 0) != getpid())
        return yprof_fail(&self->failure, "a debugger traces it, so its threads cannot be stopped");
    if (procfs_status(pid, "Uid", 1) != geteuid())
        return yprof_fail(&self->failure,
                          "it runs as another user, whose memory is closed to yprof");
    const int maps = procfs_open(pid, "fd", O_RDONLY);
    if (maps < 0)
        return yprof_fail(&self->failure, "it is not dumpable, so its memory is closed to yprof");
    close(maps);
    return yprof_fail(&self->failure, "the system does not let yprof trace it; see "
                                      "kernel.yama.ptrace_scope, or the container's rules");
}

/* ---- The worker ---- */

static bool can_read(const snapshot_job *self)
{
    uint64_t word = 0;
    const struct iovec remote = {(void *)self->shared->hook_state, sizeof word};
    return process_vm_readv(self->process.reader, &(struct iovec){&word, sizeof word}, 1, &remote,
                            1, 0) >= 0;
}

static bool measure(snapshot_job *self)
{
    stopped_process *process = &self->process;
    const shared_snapshots *runtime = &self->shared->snapshots;
    if (!can_read(self) || !process_read_mappings(process) || !process_read_pages(process))
        return explain(self, errno);
    process_find_own(process, runtime->own_ranges, self->libraries);
    process_find_moving(process, runtime->moving_block);
    passes_measure(process, &self->results);
    if (process->exiting && runtime->exit_stage == EXIT_WITHDRAWN)
        return yprof_fail(&self->failure, HOST_WAS_STUCK);
    return can_read(self) || explain(self, errno);
}

void release_exiting(shared_image *shared, exit_stage stage)
{
    atomic_uint *word = &shared->snapshots.exit_stage;
    if (atomic_compare_exchange_strong(word, &(uint32_t){EXIT_QUEUED}, stage))
        syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/* Filters are a thread's own. */
static exit_stage stage_after_snapshot(const snapshot_job *self)
{
    YPROF_EACH (each, &self->process.threads)
        if (each->thread_pointer == self->exit.thread_pointer && !procfs_has_own_filters(each->tid))
            return EXIT_UNFILTERED;
    return EXIT_RELEASED;
}

/* Alone, the other threads would have had no time to trip over what the destructors left. They go
 * on only if the exit takes long, as when it needs one of their locks. */
static void let_exit_run_first(stopped_threads *threads, uint64_t thread_pointer)
{
    enum { STEP = 100000, MAX_WAIT = 200000000 };
    for (size_t i = 0; i < threads->count; i++) {
        if (thread_pointer_of(&threads->items[i]) == thread_pointer) {
            thread_resume(&threads->items[i]);
            threads->items[i] = threads->items[--threads->count];
            break;
        }
    }
    const uint64_t deadline = monotonic_now() + MAX_WAIT;
    while (threads->count && thread_is_held(threads->items) && monotonic_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = STEP}, NULL);
}

static void finish(snapshot_job *self)
{
    self->pause = (int64_t)(monotonic_now() - self->began);
    self->measured = true;
    if (self->process.exiting)
        release_exiting(self->shared, stage_after_snapshot(self));
    if (self->process.exiting && self->threads.count) {
        uv_async_send(self->wake);
        let_exit_run_first(&self->threads, self->exit.thread_pointer);
    }
    threads_resume(&self->threads);
    self->over = true;
    uv_async_send(self->wake);
}

static void *measure_waiting_process(void *context)
{
    measure(context);
    finish(context);
    return NULL;
}

/* The thread's end releases whichever of the process's threads did not stop in time. */
static void *stop_and_measure(void *context)
{
    snapshot_job *self = context;
    stopped_process *process = &self->process;
    self->stop_error = threads_stop(&self->threads, process->pid) ? 0 : errno;
    YPROF_EACH (each, &self->threads) {
        thread_avoid_restart_call(each);
        transfer_resume(each, self->shared->snapshots.resume_transfer);
    }
    if (self->stop_error) {
        threads_resume(&self->threads);
        sem_post(&self->stopped);
        return NULL;
    }
    process->reader = self->threads.items[0].tid;
    YPROF_EACH (each, &self->threads) {
        const bool exits = process->exiting && thread_pointer_of(each) == self->exit.thread_pointer;
        YPROF_PUSH(&process->threads,
                   exits ? describe_exiting_thread(each->tid, &self->exit) : describe_thread(each));
    }
    sem_post(&self->stopped);
    if (!wait_for(&self->view_ready, HOST_TIMEOUT))
        yprof_fail(&self->failure, HOST_WAS_STUCK);
    else if (self->cancelled)
        explain(self, ESRCH);
    else
        measure(self);
    finish(self);
    return NULL;
}

/* ---- The loop thread ---- */

static bool start_worker(snapshot_job *self, void *(*work)(void *))
{
    const int failure = start_thread_without_signals(&self->worker, work, self);
    self->has_worker = !failure;
    return !failure ||
           yprof_fail(&self->failure, "yprof could not start a thread: %s", strerror(failure));
}

static bool has_one_thread(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_nlink == 3; /* with "." and ".." */
}

/* An exec waits until the threads that it has killed are reaped, and the tracer for the exec. */
static void reap_ended_threads(pid_t pid)
{
    pid_list threads = procfs_threads(pid);
    YPROF_EACH (tid, &threads)
        if (*tid != pid && procfs_has_ended(*tid)) /* or the wait would take its stop */
            waitid(P_PID, (id_t)*tid, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL);
    YPROF_RELEASE(&threads);
}

/* The loop has to wait, or it would take the stops of the host's children for job control. */
static bool try_to_stop(snapshot_job *self, atomic_uint *progress)
{
    if (!start_worker(self, stop_and_measure))
        return false;
    for (; !wait_for(&self->stopped, 2); ++*progress)
        reap_ended_threads(self->process.pid);
    if (self->stop_error) {
        pthread_join(self->worker, NULL);
        self->has_worker = false;
    }
    return !self->stop_error;
}

bool job_stop(snapshot_job *self, atomic_uint *progress)
{
    stopped_process *process = &self->process;
    self->began = monotonic_now();
    process->reader = process->pid;
    process->page_size = (uint64_t)getpagesize();
    sem_init(&self->stopped, 0, 0);
    sem_init(&self->view_ready, 0, 0);
    if (process->exiting && has_one_thread(process->pid)) {
        YPROF_PUSH(&process->threads, describe_exiting_thread(process->pid, &self->exit));
        return true;
    }
    if (!CAN_DESCRIBE_THREADS)
        return yprof_fail(&self->failure, "yprof can stop a process only on x86-64");

    sigset_t child;
    sigset_t before;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD); /* the tracer waits for it */
    pthread_sigmask(SIG_BLOCK, &child, &before);
    const bool stopped = try_to_stop(self, progress);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    uv_async_send(self->wake); /* for any SIGCHLD that was the loop's */
    if (self->stop_error) {
        process->reader = procfs_living_thread(process->pid);
        explain(self, self->stop_error);
    }
    return stopped;
}

void job_measure(snapshot_job *self)
{
    if (self->has_worker)
        sem_post(&self->view_ready);
    else if (!start_worker(self, measure_waiting_process))
        finish(self);
    self->has_view = true;
}

void job_join(snapshot_job *self)
{
    if (!self->has_view) {
        self->cancelled = true;
        sem_post(&self->view_ready);
    }
    if (self->has_worker)
        pthread_join(self->worker, NULL);
    self->has_worker = false;
    if (self->over)
        return;
    if (!*self->failure.text)
        explain(self, ESRCH);
    finish(self);
}

void job_release(snapshot_job *self)
{
    passes_release_results(&self->results);
    process_release(&self->process);
    sem_destroy(&self->stopped);
    sem_destroy(&self->view_ready);
}
