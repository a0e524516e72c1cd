#include "program/stopped_threads.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yprof/support/map.h>

#include "program/epoll_timeouts.h"
#include "protocol/ticks.h"

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80, STOP_TIME = 20000000 };

/* glibc lets no program use this one, so a timer that sends it is a sampler's. */
enum { RESERVED_SIGNAL = 33 };

typedef struct tracer_result {
    bool succeeded;
    yprof_error error;
    char context[];
} tracer_result;

_Noreturn static void be_tracer(tracer_fn *work, void *context, size_t size, tracer_result *result)
{
    /* Out of reach of what is sent to the host's process group or name. */
    setpgid(0, 0);
    prctl(PR_SET_NAME, "tracer");
    signal(SIGCHLD, SIG_DFL);
    const bool succeeded = work(context, &result->error);
    memcpy(result->context, context, size);
    result->succeeded = succeeded;
    _exit(0);
}

bool run_in_tracer(tracer_fn *work, void *context, size_t size, const idle_task *idle,
                   yprof_error *error)
{
    tracer_result *result = mmap(NULL, sizeof *result + size, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED)
        return yprof_fail(error, "cannot start the tracer: %s", strerror(errno));
    yprof_fail(&result->error, "the tracer was killed");
    memcpy(result->context, context, size);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t tracer = fork();
    if (tracer == 0)
        be_tracer(work, context, size, result);
    if (tracer < 0)
        yprof_fail(&result->error, "cannot start the tracer: %s", strerror(errno));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (tracer > 0 && TEMP_FAILURE_RETRY(waitpid(tracer, NULL, idle ? WNOHANG : 0)) == 0 && idle)
        idle->run(idle->context);
    const bool succeeded = result->succeeded;
    memcpy(context, result->context, size);
    if (!succeeded)
        *error = result->error;
    munmap(result, sizeof *result + size);
    return succeeded;
}

static bool transfer_registers(enum __ptrace_request request, const stopped_thread *self)
{
    struct iovec registers = {(void *)&self->registers, sizeof self->registers};
    return ptrace(request, self->tid, (long)NT_PRSTATUS, &registers) == 0;
}

bool thread_set_registers(const stopped_thread *self)
{
    return transfer_registers(PTRACE_SETREGSET, self);
}

/* The kernel still gives EINTR if a handler runs first. A close has happened in spite of it. */
static void restart_failed_call(stopped_thread *self)
{
#ifdef __x86_64__
    const long call = (long)self->registers.orig_rax;
    self->easily_woken = call >= 0 && ((long)self->registers.rax == -EINTR ||
                                       (long)self->registers.rax == RESTART_UNLESS_HANDLED);
    if (call >= 0 && call != SYS_close && (long)self->registers.rax == -EINTR) {
        self->registers.rax = (unsigned long)RESTART_UNLESS_HANDLED;
        epoll_sleep_resume(self);
        thread_set_registers(self);
    }
#else
    (void)self;
#endif
}

static bool is_going_to_restart(const stopped_thread *self)
{
#ifdef __x86_64__
    const long result = (long)self->registers.rax;
    return (long)self->registers.orig_rax >= 0 &&
           (result == RESTART_UNLESS_HANDLED || result == RESTART_REMAINDER);
#else
    (void)self;
    return false;
#endif
}

static bool is_sample(const siginfo_t *signal)
{
    return signal->si_signo == RESERVED_SIGNAL && signal->si_code == SI_TIMER;
}

/* If so, the thread stops for a signal before it runs any code. */
static bool has_sample_to_take(pid_t tid)
{
    siginfo_t pending[8];
    const struct __ptrace_peeksiginfo_args first = {.nr = YPROF_COUNT(pending)};
    uint64_t blocked = 0;
    for (long i = ptrace(PTRACE_PEEKSIGINFO, tid, &first, pending); i-- > 0;)
        if (is_sample(&pending[i]))
            return ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked) == 0 &&
                   !(blocked >> (RESERVED_SIGNAL - 1) & 1);
    return false;
}

static bool is_taking_sample(const stopped_thread *self)
{
    siginfo_t signal;
    return self->signal && ptrace(PTRACE_GETSIGINFO, self->tid, NULL, &signal) == 0 &&
           is_sample(&signal);
}

void thread_avoid_restart_call(stopped_thread *self)
{
#ifdef __x86_64__
    if ((long)self->registers.orig_rax >= 0 && (long)self->registers.rax == RESTART_REMAINDER &&
        procfs_has_own_filters(self->tid)) {
        self->registers.rax = (unsigned long)RESTART_UNLESS_HANDLED;
        thread_set_registers(self);
    }
#else
    (void)self;
#endif
}

/* The thread may have ended since it was listed, and its number gone to another process. */
static bool seize(pid_t pid, pid_t tid)
{
    if (tgkill(pid, tid, 0) != 0 && errno == ESRCH)
        return false;
    if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0)
        return true;
    errno = procfs_has_ended(tid) ? ESRCH : EPERM;
    return false;
}

static bool interrupt(pid_t tid)
{
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
}

/* A thread that only lacks a processor gets longer: it may have been woken from its call already,
 * and would see that if it were let go. */
static bool is_overdue(pid_t tid, uint64_t deadline)
{
    const uint64_t now = monotonic_now();
    return now >= deadline && (procfs_state(tid) == 'D' || now - deadline > 5000000000U);
}

/* Returns the signal of the stop, or 0 with errno. */
static int await_stop(stopped_thread *self, uint64_t deadline)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    siginfo_t stop = {0};
    for (bool slow = false;
         waitid(P_PID, (id_t)self->tid, &stop, WSTOPPED | __WALL | WNOHANG) == 0 && !stop.si_pid;) {
        /* The end of the first thread is reported only after those of the others. */
        if (slow && procfs_has_ended(self->tid))
            break;
        if (is_overdue(self->tid, deadline)) {
            errno = ETIMEDOUT;
            return 0;
        }
        slow = sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 1000000}) < 0;
    }
    /* A process may be the host's own child, whose status is for the loop to take. */
    if (!stop.si_pid && procfs_status(self->tid, "Tgid", 0) != self->tid)
        waitpid(self->tid, NULL, __WALL | WNOHANG);
    if (!stop.si_pid || !transfer_registers(PTRACE_GETREGSET, self)) {
        errno = ESRCH;
        return 0;
    }
    const int number = stop.si_status & 0xff;
    const bool is_event = stop.si_status >> 8 == PTRACE_EVENT_STOP;
    self->job_stopped = is_event && number != SIGTRAP;
    self->signal = is_event || number == SYSTEM_CALL_STOP ? 0 : number;
    if (!self->job_stopped && number != SYSTEM_CALL_STOP)
        restart_failed_call(self);
    return number;
}

/* A sample that fell due as a call began to wait comes when the stop wakes the thread, and would
 * make that call fail with EINTR. It is dropped; the next one stands for its time. */
static bool await_interrupt(stopped_thread *self, uint64_t deadline)
{
    if (!await_stop(self, deadline))
        return false;
    if (self->job_stopped || !is_going_to_restart(self))
        return true;
    if (!self->signal && has_sample_to_take(self->tid) &&
        ptrace(PTRACE_CONT, self->tid, NULL, NULL) == 0 && !await_stop(self, deadline))
        return false;
    if (is_taking_sample(self))
        self->signal = 0;
    return true;
}

bool thread_stop(stopped_thread *self, pid_t pid, pid_t tid)
{
    *self = (stopped_thread){tid, epoll_sleep_find(tid)};
    return seize(pid, tid) && interrupt(tid) && await_interrupt(self, monotonic_now() + STOP_TIME);
}

static bool has_child(pid_t pid, pid_t tid)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/children", tid);
    const int children = procfs_open(pid, name, O_RDONLY);
    const bool found = children >= 0 && read(children, &(char){0}, 1) == 1;
    if (children >= 0)
        close(children);
    return found;
}

/* One that is blocked but not asleep may be inside fork, and have a child by the time it stops. */
static thread_rank rank_of(pid_t pid, pid_t tid, char state)
{
    const long call = state == 'S' ? procfs_system_call(tid) : -1;
    if (call == SYS_wait4 || call == SYS_waitid || has_child(pid, tid))
        return RANK_PARENT;
    if (call < 0)
        return RANK_RUNNING;
    if (tid == pid)
        return RANK_FIRST_THREAD;
    /* The kernel itself restarts these. */
    return call == SYS_futex || call == SYS_clock_nanosleep || call == SYS_restart_syscall
               ? RANK_ASLEEP
               : RANK_EASILY_WOKEN;
}

ranked_threads threads_quietest_first(pid_t pid)
{
    ranked_threads by_rank[RANKS] = {0};
    pid_list threads = procfs_threads(pid);
    YPROF_EACH (tid, &threads) {
        const process_stat status = procfs_thread_stat(*tid);
        if (status.is_io_worker)
            continue;
        const thread_rank rank = rank_of(pid, *tid, status.state);
        YPROF_PUSH(&by_rank[rank], {*tid, rank});
    }
    YPROF_RELEASE(&threads);
    ranked_threads all = {0};
    for (ranked_threads *list = by_rank; list < by_rank + RANKS; list++) {
        YPROF_EXTEND(&all, list->items, list->count);
        YPROF_RELEASE(list);
    }
    return all;
}

/* Those that are not in `seen`. Ranking them is too slow once others are stopped. */
static stopped_threads find_new_threads(pid_t pid, yprof_map *seen)
{
    stopped_threads found = {0};
    if (!seen->count) {
        ranked_threads ranked = threads_quietest_first(pid);
        YPROF_EACH (each, &ranked)
            if (!(*yprof_map_slot(seen, each->tid))++)
                YPROF_PUSH(&found, {each->tid, epoll_sleep_find(each->tid), each->rank});
        YPROF_RELEASE(&ranked);
        return found;
    }
    pid_list threads = procfs_threads(pid);
    YPROF_EACH (tid, &threads)
        if (!(*yprof_map_slot(seen, *tid))++ && !procfs_thread_stat(*tid).is_io_worker)
            YPROF_PUSH(&found, {*tid, epoll_sleep_find(*tid), RANK_RUNNING});
    YPROF_RELEASE(&threads);
    return found;
}

/* Returns 0 or an errno. */
static int stop_new_threads(stopped_threads *self, pid_t pid, yprof_map *seen)
{
    stopped_threads found = find_new_threads(pid, seen);
    int failure = 0;
    YPROF_EACH (thread, &found) {
        if (!failure && seize(pid, thread->tid))
            continue;
        failure = failure ?: errno == ESRCH ? 0 : errno;
        thread->tid = 0;
    }
    /* Only now, so that one which a signal wakes in place of a stopped one stops too. */
    YPROF_EACH (thread, &found)
        if (thread->tid)
            interrupt(thread->tid);
    const uint64_t deadline = monotonic_now() + STOP_TIME;
    YPROF_EACH (thread, &found) {
        if (thread->tid && await_interrupt(thread, deadline))
            YPROF_PUSH(self, *thread);
        else if (thread->tid && errno != ESRCH)
            failure = errno;
    }
    YPROF_RELEASE(&found);
    return failure;
}

bool threads_stop(stopped_threads *self, pid_t pid)
{
    yprof_map seen = {0};
    int failure = 0;
    for (size_t before = SIZE_MAX; !failure && seen.count != before;) {
        before = seen.count;
        failure = stop_new_threads(self, pid, &seen);
    }
    yprof_map_release(&seen);
    errno = failure || self->count ? failure : ESRCH;
    return !errno;
}

bool thread_run_system_call(stopped_thread *self)
{
    for (int stops = 0; stops < 2; stops++) /* as it enters, and as it leaves */
        if (ptrace(PTRACE_SYSCALL, self->tid, NULL, NULL) != 0 ||
            await_stop(self, monotonic_now() + STOP_TIME) != SYSTEM_CALL_STOP)
            return false;
    return true;
}

void thread_resume(const stopped_thread *self)
{
    ptrace(PTRACE_DETACH, self->tid, NULL, (long)self->signal);
}

/* Parents go first, since SIGCHLD comes for them. Those that it could wake go last. */
static int turn_to_resume(const stopped_thread *thread)
{
    return (thread->rank != RANK_PARENT) * 2 + thread->easily_woken;
}

void threads_resume(stopped_threads *self)
{
    for (int turn = 0; turn < 4; turn++)
        for (size_t i = self->count; i-- > 0;)
            if (turn_to_resume(&self->items[i]) == turn)
                thread_resume(&self->items[i]);
    YPROF_RELEASE(self);
}
