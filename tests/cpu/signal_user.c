/* signal_user MODE [ARGUMENT...]: does what a sampler's signal could disturb, and checks that it
 * does not. Most modes compute for at least 200 ms in `work`. */
#include <asm/prctl.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <ucontext.h>

#include "recording/seccomp_rules.h"
#include "spin.h"

enum { CANARY = 0x5a, KERNEL_SET_SIZE = 8 };

SPINNER(work)

static char **arguments;
static volatile sig_atomic_t received[NSIG];

static void count_signal(int number)
{
    received[number]++;
}

/* None of these calls is restarted after a handler. */
static void calls(void)
{
    static const struct timespec moment = {.tv_nsec = 1000};
    const int epoll = epoll_create1(0);
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    memset(&all, -1, sizeof all);
    work(200);
    FOR_MICROSECONDS (200000) {
        COMPUTE(3000);
        EXPECT(nanosleep(&moment, NULL) == 0);
        EXPECT(ppoll(NULL, 0, &moment, &none) == 0);
        EXPECT(epoll_pwait2(epoll, &(struct epoll_event){0}, 1, &moment, NULL) == 0 ||
               errno == ENOSYS);
        EXPECT(sigtimedwait(&all, NULL, &moment) == -1 && errno == EAGAIN);
    }
}

/* The kernel restarts each of these in a way of its own. */
static void *sleep_forever(void *kind)
{
    static const struct timespec moment = {.tv_nsec = 100000000};
    const int epoll = epoll_create1(0);
    for (;;) {
        const uintptr_t call = (uintptr_t)kind % 4;
        EXPECT((call == 0   ? nanosleep(&moment, NULL)
                : call == 1 ? ppoll(NULL, 0, &moment, NULL)
                : call == 2 ? poll(NULL, 0, 100)
                            : epoll_wait(epoll, &(struct epoll_event){0}, 1, 100)) == 0);
    }
    return NULL;
}

static void sleepers(void)
{
    for (uintptr_t i = 0; i < 100; i++)
        EXPECT(pthread_create(&(pthread_t){0}, NULL, sleep_forever, (void *)i) == 0);
    puts("ready");
    fflush(stdout);
    getchar();
}

static void handlers(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, count_signal);
    EXPECT(setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 20000}, NULL) == 0);
    work(200);
    for (int number = 1; number < NSIG; number++)
        EXPECT(received[number] == (number == SIGPROF));
}

/* Its signal comes at every tick, as the sampler's does. */
static void own_profiler(void)
{
    signal(SIGPROF, count_signal);
    EXPECT(setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL) == 0);
    work(200);
    EXPECT(received[SIGPROF] > 0);
}

INLINE void call_kernel(long number, long first, const void *second)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
}

/* As the runtime of Go does where it uses no C. */
static void own_tls(void)
{
    static uintptr_t block[1024];
    call_kernel(SYS_arch_prctl, ARCH_SET_FS, &block[512]);
    for (struct timespec used = {0}; !used.tv_sec;)
        call_kernel(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
    uintptr_t written = 0;
    for (size_t i = 0; i < 1024; i++)
        written |= block[i];
    call_kernel(SYS_exit_group, written ? 3 : 0, NULL);
}

static void reset(void)
{
    for (long number = 1; number < NSIG; number++) {
        signal((int)number, SIG_DFL);
        syscall(SYS_rt_sigaction, number, (const long[4]){0}, NULL, KERNEL_SET_SIZE);
    }
    work(200);
}

static void *work_blocked(void *unused)
{
    sigset_t all;
    memset(&all, -1, sizeof all);
    EXPECT(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    work(100);
    EXPECT(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, KERNEL_SET_SIZE) == 0);
    const int file = signalfd(-1, &all, SFD_NONBLOCK);
    work(100);
    EXPECT(read(file, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) == -1);
    return unused;
}

static void blocked(void)
{
    pthread_t worker;
    EXPECT(pthread_create(&worker, NULL, work_blocked, NULL) == 0 && !pthread_join(worker, NULL));
}

static void *work_until_cancelled(void *unused)
{
    for (;;) {
        work(1);
        pthread_testcancel();
    }
    return unused;
}

/* The C library signals every thread to change the user, and waits for its answer. */
static void user(void)
{
    pthread_t worker;
    EXPECT(pthread_create(&worker, NULL, work_until_cancelled, NULL) == 0);
    for (int i = 0; i < 20; i++) {
        work(10);
        EXPECT(setuid(getuid()) == 0);
    }
    void *result = NULL;
    EXPECT(pthread_cancel(worker) == 0 && !pthread_join(worker, &result));
    EXPECT(result == PTHREAD_CANCELED);
}

/* ---- Stacks ---- */

static _Alignas(64) char memory[1 << 16];

/* The end of `memory`, with the rest marked. */
static stack_t small_stack(size_t size)
{
    memset(memory, CANARY, sizeof memory);
    return (stack_t){memory + sizeof memory - size, 0, size};
}

static void expect_no_overflow(stack_t stack)
{
    for (const char *at = memory; at < (char *)stack.ss_sp; at++)
        EXPECT(*at == CANARY);
}

static void work_long(void)
{
    work(200);
}

static void *run_coroutine(void *unused)
{
    stack_t signal_stack;
    EXPECT(sigaltstack(NULL, &signal_stack) == 0 && signal_stack.ss_flags == SS_DISABLE);
    ucontext_t back;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = small_stack(512);
    coroutine.uc_link = &back;
    makecontext(&coroutine, work_long, 0);
    swapcontext(&back, &coroutine);
    expect_no_overflow(coroutine.uc_stack);
    return unused;
}

static void coroutine(void)
{
    run_coroutine(NULL);
    pthread_t worker;
    EXPECT(pthread_create(&worker, NULL, run_coroutine, NULL) == 0 && !pthread_join(worker, NULL));
}

static void set_signal_stack(stack_t wanted)
{
    stack_t got;
    EXPECT(sigaltstack(&wanted, NULL) == 0 && sigaltstack(NULL, &got) == 0);
    EXPECT(got.ss_sp == wanted.ss_sp && got.ss_size == wanted.ss_size && !got.ss_flags);
}

static void fill_signal_stack(int number)
{
    char here = 0;
    EXPECT(&here > memory && &here < memory + sizeof memory);
    char most[&here - (memory + sizeof memory - 16384) - 512];
    KEEP(most);
    work(50);
    received[number]++;
}

static void signal_stacks(void)
{
    stack_t stack = small_stack(2048);
    if (sigaltstack(&stack, NULL) == 0) { /* some kernels want room for a frame */
        set_signal_stack(stack);
        work(50);
        expect_no_overflow(stack);
    }
    set_signal_stack(stack = small_stack(16384));
    struct sigaction action = {.sa_handler = fill_signal_stack, .sa_flags = SA_ONSTACK};
    EXPECT(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR1, NULL, &action) == 0);
    EXPECT(action.sa_mask.__val[0] == 0);
    work(200);
    raise(SIGUSR1);
    EXPECT(received[SIGUSR1] == 1);
    expect_no_overflow(stack);
}

/* ---- Sandboxes and other programs ---- */

/* The filter kills for any signal's return, too. */
static void sandbox(void)
{
    pthread_t worker;
    EXPECT(pthread_create(&worker, NULL, work_until_cancelled, NULL) == 0);
    work(200);
    install_filter((const int[]){SYS_clock_gettime, SYS_exit_group, -1}, SECCOMP_RET_ALLOW,
                   SECCOMP_RET_KILL_PROCESS, false);
    work(100);
    _exit(0);
}

static void run_next(int number)
{
    (void)number;
    work(20);
    execv(arguments[0], arguments);
    _exit(3);
}

/* Runs the arguments from a handler, in which samples may be waiting. */
static void exec_in_handler(void)
{
    set_signal_stack(small_stack(30000));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = run_next, .sa_flags = SA_ONSTACK}, NULL);
    work(200);
    raise(SIGUSR1);
}

static void exec_after(const int *calls, unsigned verdict)
{
    install_filter(calls, verdict, SECCOMP_RET_ALLOW, true);
    execvp(arguments[0], arguments);
    _exit(3);
}

static void without_timers(void)
{
    work(200);
    exec_after((const int[]){SYS_timer_create, -1}, SECCOMP_RET_KILL_PROCESS);
}

/* As systemd's filters do; Docker's only fails the call. */
static void without_events(void)
{
    exec_after((const int[]){SYS_perf_event_open, -1}, SECCOMP_RET_KILL_PROCESS);
}

static void state(void)
{
    work(100);
    sigset_t blocked_now;
    sigset_t pending;
    stack_t stack;
    EXPECT(!sigprocmask(SIG_BLOCK, NULL, &blocked_now) && !sigpending(&pending));
    EXPECT(sigaltstack(NULL, &stack) == 0);
    printf("%lx %lx %d\n", blocked_now.__val[0], pending.__val[0], stack.ss_flags);
}

int main(int argc, char **argv)
{
    static const mode modes[] = {
        {"calls", calls},
        {"sleepers", sleepers},
        {"handlers", handlers},
        {"own_profiler", own_profiler},
        {"own_tls", own_tls},
        {"reset", reset},
        {"blocked", blocked},
        {"user", user},
        {"coroutine", coroutine},
        {"signal_stacks", signal_stacks},
        {"sandbox", sandbox},
        {"exec_in_handler", exec_in_handler},
        {"without_timers", without_timers},
        {"without_events", without_events},
        {"state", state},
        {0},
    };
    arguments = argv + 2;
    return run_mode(modes, argv[argc > 1]);
}
