/* Samples the threads of the program that it is loaded into.
 *
 * Each thread has a timer on its own CPU clock. The kernel checks such a timer at the scheduler's
 * tick, and sends its signal when the thread next returns from the kernel, so it cuts no call
 * short. The host may add a perf event, which sends the same signal more often, from user code. */
#ifndef CPU_SAMPLER_H
#define CPU_SAMPLER_H

#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <yprof/hooks.h>

#include "../wire.h"

#define HIDDEN __attribute__((visibility("hidden")))

enum { NO_TIMER = -1, SIGNAL_STACK_SIZE = 256 << 10 };

/* How far a thread's time has been handed out to samples. */
typedef struct thread_usage {
    int64_t weighed;            /* its CPU clock, less what no sample stands for yet */
    int64_t cpu, wall, stalled; /* its clocks at the last sample */
    int64_t sleeps;
    int64_t user_time; /* at the last tick */
    int ticks_without_event;
    int64_t own_at;  /* when the last sample fell in the profiler */
    cpu_sample next; /* what has not been sent */
} thread_usage;

/* It lies above the thread's signal stack, and is used again but never unmapped. */
typedef struct sampled_thread {
    struct sampled_thread *next, *next_vacant;
    pid_t tid; /* 0 if it is vacant, or its thread has not started */
    atomic_int timer;
    uintptr_t descriptor; /* an address inside the C library's one */
    uint64_t proof;
    void *(*routine)(void *);
    void *argument;
    atomic_bool sampling; /* it is taking a sample now */
    stack_t shown;        /* the program's signal stack, while the kernel has ours */
    thread_usage usage;
} sampled_thread;

typedef struct sampler_state {
    const yprof_runtime *runtime;
    atomic_uint channel; /* 0 unless it samples */
    int64_t interval, tick;
    int64_t user_weight;   /* of each sample in user code, while a thread has an event */
    bool may_miss_threads; /* the program ran before the hooks were there */
} sampler_state;

extern HIDDEN sampler_state sampler;
extern HIDDEN __thread sampled_thread *current_thread __attribute__((tls_model("initial-exec")));

/* Passes no hook and leaves errno alone. An error is negative. */
static inline long raw_call(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    register uintptr_t fourth __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth)
                     : "rcx", "r11", "memory");
    return number;
}

/* The kernel's ids of a thread's clocks: its exact CPU time, and its ticks in user code. */
enum { CPU_TIME = 6, USER_TICKS = 5 };

static inline clockid_t thread_clock(pid_t tid, int kind)
{
    return (clockid_t)(~(unsigned)tid << 3 | (unsigned)kind);
}

/* -1 if the thread has ended. */
static inline int64_t read_thread_clock(pid_t tid, int kind)
{
    struct timespec now = {0};
    return raw_call(SYS_clock_gettime, (uintptr_t)thread_clock(tid, kind), (uintptr_t)&now, 0, 0)
               ? -1
               : now.tv_sec * 1000000000 + now.tv_nsec;
}

/* ---- threads.c: which threads are sampled ---- */

/* Samples all the threads that there are, for this session. */
void threads_start(uint32_t channel);
/* Does nothing if the session is no longer that of `channel`. */
void threads_stop(uint32_t channel);
/* In the handler, for a thread that was there before the sampler. */
void thread_adopt(sampled_thread *thread, ucontext_t *context);
/* For those that began while yprof was attaching, before the hooks were there. */
void threads_find_missed(void);
extern HIDDEN const yprof_hook_group thread_hooks;

/* ---- samples.c: the handler ---- */

/* `cpu` is where the thread's first sample starts. */
void usage_reset(sampled_thread *thread, int64_t cpu);
void take_sample(const siginfo_t *signal, ucontext_t *context);
/* Sends what the current thread has used since its last sample. */
void send_last_sample(void);

/* ---- restart.c ---- */

/* In the handler. Does not return if the thread was about to go on with a call after a stop. */
void leave_if_restarting(const ucontext_t *context);

/* ---- signals.c: keeping the signal and its stack out of the program's way ---- */

bool signal_install(void);
/* In a forked child, whose handlers are its own. */
void signal_claim(void);
void signal_ignore(void);
void signal_unblock(void);
/* Before exec, which would pass on a blocked signal and those that wait behind it. */
void signal_clear(void);
/* The signal stack for the kernel, when the program wants this one. */
stack_t choose_signal_stack(sampled_thread *thread, stack_t wanted);
/* Before the thread's memory goes to another. */
void leave_signal_stack(const sampled_thread *thread);
extern HIDDEN const yprof_hook_group signal_hooks;

#endif
