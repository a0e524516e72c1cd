/* The C library's blocking functions, and the hook that each gets. Where one calls another, the
 * outer one names the wait, and its caller is the innermost frame. */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>

#include "timing.h"

/* A hook passes on all six registers that can hold arguments, and the one that holds the result. */
typedef uintptr_t word;
typedef word any_fn(word a, word b, word c, word d, word e, word f);

#define PARAMETERS yprof_hooked hooked, word a, word b, word c, word d, word e, word f
#define ARGUMENTS hooked, a, b, c, d, e, f

INLINE word call_original(PARAMETERS)
{
    return ((any_fn *)yprof_definition_of(hooked)->original)(a, b, c, d, e, f);
}

/* The `try` form of a lock's function. */
INLINE int call_companion(yprof_hooked hooked, word lock)
{
    int (*const attempt)(word) = (int (*)(word))yprof_definition_of(hooked)->companion;
    return attempt ? attempt(lock) : EBUSY;
}

INLINE void end_at_exit(const void *const *caller)
{
    timing_end(*caller);
}

/* Times the rest of the function, also if the thread is cancelled there. */
#define TIME_THE_REST(call, kind, class, waker)                                                    \
    __attribute__((cleanup(end_at_exit))) const void *const caller = YPROF_CALLER;                 \
    timing_begin(call, kind, class, waker, caller)

#define TIMED(function, call, kind, class, waker)                                                  \
    __attribute__((noinline)) static word function(PARAMETERS)                                     \
    {                                                                                              \
        TIME_THE_REST(call, kind, class, waker);                                                   \
        return call_original(ARGUMENTS);                                                           \
    }

/* ---- Locks, which are tried first ---- */

static pid_t mutex_owner(word mutex)
{
    const struct __pthread_mutex_s *state = (const void *)mutex;
    return state->__owner > 0 && state->__owner <= FUTEX_TID_MASK ? state->__owner : 0;
}

static pid_t rwlock_writer(word lock)
{
    return ((const pthread_rwlock_t *)lock)->__data.__cur_writer;
}

TIMED(wait_for_mutex, "pthread_mutex_lock", "lock", WILL_BLOCK, mutex_owner(a))

static word hook_pthread_mutex_lock(PARAMETERS)
{
    /* For a robust mutex, or one with a priority, a try is not the first half of a lock. */
    enum { ROBUST_OR_PRIORITY = 16 | 32 | 64 };
    const struct __pthread_mutex_s *state = (const void *)a;
    if (__libc_single_threaded || state->__kind & ROBUST_OR_PRIORITY)
        return state->__lock ? wait_for_mutex(ARGUMENTS) : call_original(ARGUMENTS);
    return call_companion(hooked, a) == 0 ? 0 : wait_for_mutex(ARGUMENTS);
}

TIMED(wait_to_read, "pthread_rwlock_rdlock", "lock", WILL_BLOCK, rwlock_writer(a))
TIMED(wait_to_write, "pthread_rwlock_wrlock", "lock", WILL_BLOCK, rwlock_writer(a))

static word hook_pthread_rwlock_rdlock(PARAMETERS)
{
    return call_companion(hooked, a) == 0 ? 0 : wait_to_read(ARGUMENTS);
}

static word hook_pthread_rwlock_wrlock(PARAMETERS)
{
    return call_companion(hooked, a) == 0 ? 0 : wait_to_write(ARGUMENTS);
}

TIMED(wait_for_semaphore, "sem_wait", "semaphore", WILL_BLOCK, 0)

static word hook_sem_wait(PARAMETERS)
{
    pthread_testcancel(); /* as sem_wait does, even if it need not wait */
    const int error = errno;
    if (call_companion(hooked, a) == 0)
        return 0;
    errno = error;
    return wait_for_semaphore(ARGUMENTS);
}

/* ---- The plain ones ---- */

/* A thread's CPU clock id encodes its tid. */
static pid_t tid_of(word thread)
{
    clockid_t clock = 0;
    return thread && pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : 0;
}

/* clang-format off */

/* A lock with a timeout checks that first, so it is not tried. */
#define CALLS(WILL, MAY, WAKER)                                                                    \
    WAKER(pthread_mutex_timedlock, "lock", MAY_BLOCK, mutex_owner)                                 \
    WAKER(pthread_mutex_clocklock, "lock", MAY_BLOCK, mutex_owner)                                 \
    WAKER(pthread_rwlock_timedrdlock, "lock", MAY_BLOCK, rwlock_writer)                            \
    WAKER(pthread_rwlock_timedwrlock, "lock", MAY_BLOCK, rwlock_writer)                            \
    WAKER(pthread_rwlock_clockrdlock, "lock", MAY_BLOCK, rwlock_writer)                            \
    WAKER(pthread_rwlock_clockwrlock, "lock", MAY_BLOCK, rwlock_writer)                            \
    WAKER(pthread_join, "join", WILL_BLOCK, tid_of)                                                \
    WAKER(pthread_timedjoin_np, "join", WILL_BLOCK, tid_of)                                        \
    WAKER(pthread_clockjoin_np, "join", WILL_BLOCK, tid_of)                                        \
    WAKER(thrd_join, "join", WILL_BLOCK, tid_of)                                                   \
    MAY(flock, "lock") MAY(fcntl, "lock")                                                          \
    WILL(pthread_cond_wait, "condition") WILL(pthread_cond_timedwait, "condition")                 \
    WILL(pthread_cond_clockwait, "condition")                                                      \
    WILL(cnd_wait, "condition") WILL(cnd_timedwait, "condition")                                   \
    MAY(pthread_barrier_wait, "barrier")                                                           \
    MAY(sem_timedwait, "semaphore") MAY(sem_clockwait, "semaphore")                                \
    MAY(semop, "semaphore") MAY(semtimedop, "semaphore")                                           \
    WILL(sleep, "sleep") WILL(usleep, "sleep") WILL(nanosleep, "sleep")                            \
    WILL(clock_nanosleep, "sleep") WILL(thrd_sleep, "sleep")                                       \
    WILL(pause, "signal") MAY(sigsuspend, "signal") MAY(sigwait, "signal")                         \
    MAY(sigwaitinfo, "signal") MAY(sigtimedwait, "signal")                                         \
    MAY(poll, "poll") MAY(ppoll, "poll") MAY(select, "poll") MAY(pselect, "poll")                  \
    MAY(epoll_wait, "poll") MAY(epoll_pwait, "poll") MAY(epoll_pwait2, "poll")                     \
    MAY(open, "io") MAY(openat, "io") MAY(ioctl, "io")                                             \
    MAY(read, "io") MAY(readv, "io") MAY(pread, "io") MAY(preadv, "io") MAY(preadv2, "io")         \
    MAY(write, "io") MAY(writev, "io") MAY(pwrite, "io") MAY(pwritev, "io") MAY(pwritev2, "io")    \
    MAY(sendfile, "io") MAY(splice, "io") MAY(tee, "io") MAY(copy_file_range, "io")                \
    MAY(getdents64, "io") MAY(tcdrain, "io")                                                       \
    MAY(fsync, "io") MAY(fdatasync, "io") MAY(sync, "io") MAY(syncfs, "io")                        \
    MAY(sync_file_range, "io") MAY(msync, "io") MAY(aio_suspend, "io")                             \
    MAY(accept, "io") MAY(accept4, "io") MAY(connect, "io") MAY(getaddrinfo, "io")                 \
    MAY(recv, "io") MAY(recvfrom, "io") MAY(recvmsg, "io") MAY(recvmmsg, "io")                     \
    MAY(send, "io") MAY(sendto, "io") MAY(sendmsg, "io") MAY(sendmmsg, "io")                       \
    MAY(msgrcv, "io") MAY(msgsnd, "io") MAY(mq_timedreceive, "io") MAY(mq_timedsend, "io")         \
    MAY(wait4, "child") MAY(waitid, "child") MAY(system, "child") MAY(pclose, "child")

/* clang-format on */

#define DEFINE_WILL(name, kind) TIMED(hook_##name, #name, kind, WILL_BLOCK, 0)
#define DEFINE_MAY(name, kind) TIMED(hook_##name, #name, kind, MAY_BLOCK, 0)
#define DEFINE_WAKER(name, kind, class, waker) TIMED(hook_##name, #name, kind, class, waker(a))
CALLS(DEFINE_WILL, DEFINE_MAY, DEFINE_WAKER)

/* The slow path of the C library's own locks, such as those of malloc and stdio. */
TIMED(hook_libc_lock, "libc_lock", "lock", WILL_BLOCK, 0)

/* ---- syscall ---- */

/* Its last argument lies on the stack. */
typedef word syscall_fn(word a, word b, word c, word d, word e, word f, word g);

typedef struct raw_call {
    const char *call, *kind;
    call_class class;
} raw_call;

static const raw_call raw_calls[] = {
    [SYS_futex] = {"futex", "futex", WILL_BLOCK},
#ifdef SYS_futex_waitv
    [SYS_futex_waitv] = {"futex_waitv", "futex", WILL_BLOCK},
#endif
    [SYS_nanosleep] = {"nanosleep", "sleep", WILL_BLOCK},
    [SYS_clock_nanosleep] = {"clock_nanosleep", "sleep", WILL_BLOCK},
    [SYS_read] = {"read", "io", MAY_BLOCK},
    [SYS_write] = {"write", "io", MAY_BLOCK},
    [SYS_copy_file_range] = {"copy_file_range", "io", MAY_BLOCK},
    [SYS_io_getevents] = {"io_getevents", "poll", MAY_BLOCK},
    [SYS_io_uring_enter] = {"io_uring_enter", "poll", MAY_BLOCK},
    [SYS_ppoll] = {"ppoll", "poll", MAY_BLOCK},
    [SYS_epoll_pwait] = {"epoll_pwait", "poll", MAY_BLOCK},
    [SYS_epoll_pwait2] = {"epoll_pwait2", "poll", MAY_BLOCK},
    [SYS_waitid] = {"waitid", "child", MAY_BLOCK},
};

static bool is_futex_wait(word operation)
{
    const int command = (int)operation & FUTEX_CMD_MASK;
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
           command == FUTEX_LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

/* It waits for the host by this function. */
static struct dl_find_object runtime_module;

static bool is_runtimes_code(const void *address)
{
    return address >= runtime_module.dlfo_map_start && address < runtime_module.dlfo_map_end;
}

__attribute__((noinline)) static word time_syscall(PARAMETERS, word g)
{
    TIME_THE_REST(raw_calls[a].call, raw_calls[a].kind, raw_calls[a].class, 0);
    return ((syscall_fn *)yprof_definition_of(hooked)->original)(a, b, c, d, e, f, g);
}

static word hook_syscall(PARAMETERS, word g)
{
    if (a < sizeof raw_calls / sizeof *raw_calls && raw_calls[a].call &&
        (a != SYS_futex || is_futex_wait(c)) && !is_runtimes_code(__builtin_return_address(0)))
        return time_syscall(ARGUMENTS, g);
    return ((syscall_fn *)yprof_definition_of(hooked)->original)(a, b, c, d, e, f, g);
}

/* ---- Calls that return elsewhere, so that a hook must leave no frame ---- */

__attribute__((noinline)) static word finish_and_jump(PARAMETERS)
{
    timing_finish(YPROF_CALLER);
    return call_original(ARGUMENTS);
}

/* A signal handler that jumps ends the wait that it interrupted. */
static word hook_longjmp(PARAMETERS)
{
    return this_thread.current.caller ? finish_and_jump(ARGUMENTS) : call_original(ARGUMENTS);
}

static word hook_vfork(yprof_hooked hooked)
{
    timing_before_fork(true);
    return ((word(*)(void))yprof_definition_of(hooked)->original)();
}

static word hook_fork(PARAMETERS)
{
    timing_before_fork(false);
    return call_original(ARGUMENTS);
}

#define HOOK(name, function, ...) {name, (void (*)(void))(function), __VA_ARGS__},
#define LIST(name, ...) HOOK(#name, hook_##name)

/* clang-format off */
static const yprof_hook hooks[] = {
    HOOK("pthread_mutex_lock", hook_pthread_mutex_lock, .companion = "pthread_mutex_trylock")
    HOOK("pthread_rwlock_rdlock", hook_pthread_rwlock_rdlock, .companion = "pthread_rwlock_tryrdlock")
    HOOK("pthread_rwlock_wrlock", hook_pthread_rwlock_wrlock, .companion = "pthread_rwlock_trywrlock")
    HOOK("sem_wait", hook_sem_wait, .companion = "sem_trywait")
    HOOK("__lll_lock_wait_private", hook_libc_lock, YPROF_HOOK_OPTIONAL)
    HOOK("__read_nocancel", hook_read, YPROF_HOOK_OPTIONAL)
    HOOK("__write_nocancel", hook_write, YPROF_HOOK_OPTIONAL)
    HOOK("syscall", hook_syscall) HOOK("vfork", hook_vfork) HOOK("_Fork", hook_fork)
    HOOK("siglongjmp", hook_longjmp) HOOK("__longjmp_chk", hook_longjmp)
    CALLS(LIST, LIST, LIST)
};
/* clang-format on */

static const yprof_hook_group group = {"blocking calls", hooks, sizeof hooks / sizeof *hooks,
                                       .sonames = "libc.so."};
static const yprof_hook_set set = {sizeof set, &group, 1};

void yprof_start_hooks(const yprof_runtime *runtime)
{
    _dl_find_object((void *)runtime, &runtime_module);
    if (timing_start(runtime))
        runtime->hook(&set);
}
