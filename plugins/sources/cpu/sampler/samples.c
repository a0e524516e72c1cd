/* Takes a sample, and decides how much of its thread's CPU time it stands for. */
#include <sys/auxv.h>
#include <sys/resource.h>

#include "sampler.h"

enum {
    DESCRIPTOR_SIZE = 4096,
    STACK_NEEDED = 2048,
    QUIET_TICKS = 2,   /* in user code with no event, after which the thread has none */
    MAX_UNWEIGHED = 8, /* in ticks */
    MIN_AWAY = 4000,   /* less is the time between reading the two clocks */
};

/* The vDSO reads the processor's counter, which a thread may have turned off. */
static int64_t wall_time(void)
{
    struct timespec now = {0};
    if (sampler.runtime->ticks())
        clock_gettime(CLOCK_MONOTONIC, &now);
    else
        raw_call(SYS_clock_gettime, CLOCK_MONOTONIC, (uintptr_t)&now, 0, 0);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static uint64_t origin_of(const sampled_thread *thread)
{
    uint64_t hash = (uintptr_t)thread->routine;
    const char *program = hash ? NULL : (const char *)getauxval(AT_EXECFN);
    while (program && *program)
        hash = hash * 33 + (uint8_t)*program++;
    return hash;
}

void usage_reset(sampled_thread *thread, int64_t cpu)
{
    const bool is_current = thread == current_thread;
    thread->usage = (thread_usage){
        .weighed = cpu,
        .cpu = cpu,
        .stalled = is_current ? (int64_t)sampler.runtime->time_stalled() : -1,
        .sleeps = -1,
        .ticks_without_event = QUIET_TICKS,
        .next = {.origin = origin_of(thread), .events = thread->usage.next.events},
    };
}

/* Ticks alone share out all the time. But events come only from user code, so beside them all
 * samples there weigh the same, and the rest goes to the ticks that fell in the kernel. Those take
 * at most a little more than they could stand for alone, so that none carries the time of long ago.
 */
static int64_t weigh(thread_usage *usage, int64_t cpu, bool from_event)
{
    const int64_t unweighed = cpu - usage->weighed;
    const int64_t usual = smaller(sampler.user_weight, unweighed + sampler.tick);
    if (from_event) {
        usage->ticks_without_event = 0;
        return usual;
    }
    if (usage->ticks_without_event >= QUIET_TICKS)
        return unweighed;
    const int64_t before = usage->user_time;
    usage->user_time = read_thread_clock(0, USER_TICKS);
    if (usage->user_time == before)
        return smaller(unweighed, cpu - usage->cpu + 2 * sampler.tick);
    usage->ticks_without_event++;
    const int64_t excess = unweighed - MAX_UNWEIGHED * sampler.tick;
    return excess > usual ? excess : usual;
}

/* A thread that has not slept was runnable for all the time that it did not run. */
static void count_preemption(thread_usage *usage, int64_t away)
{
    struct rusage counts = {0};
    raw_call(SYS_getrusage, RUSAGE_THREAD, (uintptr_t)&counts, 0, 0);
    if (counts.ru_nvcsw == usage->sleeps)
        usage->next.preempted += away;
    usage->sleeps = counts.ru_nvcsw;
}

static void advance(thread_usage *usage, int64_t cpu, int64_t weight)
{
    const int64_t wall = wall_time();
    const int64_t away = (wall - usage->wall) - (cpu - usage->cpu);
    if (away >= MIN_AWAY)
        count_preemption(usage, away);
    const int64_t stalled = (int64_t)sampler.runtime->time_stalled();
    if (usage->stalled >= 0)
        usage->next.stalled += stalled - usage->stalled;
    usage->weighed += weight;
    usage->cpu = cpu;
    usage->wall = wall;
    usage->stalled = stalled;
}

/* With no context, it is the thread's last. */
static void send_sample(sampled_thread *thread, uint32_t channel, int64_t weight,
                        const ucontext_t *context)
{
    thread_usage *usage = &thread->usage;
    cpu_sample *sample = &usage->next;
    sample->tid = thread->tid;
    sample->duration = weight;
    sample->sleeps = (uint64_t)usage->sleeps;
    sample->own_age = sample->own ? usage->wall - usage->own_at : 0;
    sample->proof_address = (uintptr_t)&thread->proof;
    sample->proof = thread->proof;
    if (context) {
        sampler.runtime->send_interrupted(channel, sample, sizeof *sample, context);
    } else {
        sample->flags = SAMPLE_LAST;
        sampler.runtime->send(channel, sample, sizeof *sample, NULL);
    }
    *sample = (cpu_sample){.origin = sample->origin, .events = sample->events};
}

/* The program's signal stack may be small. */
static bool has_room(const ucontext_t *context)
{
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp >=
           STACK_NEEDED;
}

/* A timer of the program's fires at the same tick, and the kernel then puts our handler on top of
 * one that has not begun. That one's registers still hold its arguments, which lie in its frame. */
static const ucontext_t *running_code(const ucontext_t *context)
{
    enum { CONTEXT_AT = 8, INFO_AT = 312 };
    for (;;) {
        const greg_t *saved = context->uc_mcontext.gregs;
        if (saved[REG_RDX] != saved[REG_RSP] + CONTEXT_AT ||
            saved[REG_RSI] != saved[REG_RSP] + INFO_AT || saved[REG_RAX] != 0 ||
            (uint64_t)saved[REG_RDI] >= NSIG)
            return context;
        context = (const ucontext_t *)saved[REG_RDX];
    }
}

/* The profiler cannot record in the midst of its own work, so that time goes with the next sample.
 */
static void sample_thread(sampled_thread *thread, uint32_t channel, bool from_event,
                          const ucontext_t *context)
{
    static atomic_uint searched_in;
    thread_usage *usage = &thread->usage;
    const yprof_interrupted place = sampler.runtime->interrupted(context);
    if (place == YPROF_AFTER_SESSION) {
        threads_stop(channel);
        return;
    }
    const int64_t cpu = read_thread_clock(0, CPU_TIME);
    if (place == YPROF_BEFORE_SESSION) {
        usage_reset(thread, cpu);
        return;
    }
    const int64_t weight = weigh(usage, cpu, from_event);
    if (weight <= 0)
        return;
    advance(usage, cpu, weight);
    if (place == YPROF_IN_PROFILER) {
        usage->next.own += weight;
        usage->own_at = usage->wall;
        return;
    }
    send_sample(thread, channel, weight, context);
    if (sampler.may_miss_threads && searched_in != channel &&
        atomic_exchange(&searched_in, channel) != channel)
        threads_find_missed();
}

/* Go without cgo, for one, points the thread's register at something else. */
static bool has_tls(const sampled_thread *thread)
{
    return thread->descriptor - (uintptr_t)__builtin_thread_pointer() < DESCRIPTOR_SIZE;
}

void take_sample(const siginfo_t *signal, ucontext_t *context)
{
    const bool from_event = signal->si_code != SI_TIMER;
    sampled_thread *thread = from_event ? current_thread : signal->si_value.sival_ptr;
    if (!thread || !has_tls(thread))
        return;
    thread->usage.next.events += from_event;
    if (thread->timer == NO_TIMER || !has_room(context) || atomic_exchange(&thread->sampling, true))
        return;
    const uint32_t channel = sampler.channel;
    if (channel && !current_thread)
        thread_adopt(thread, context);
    if (channel && thread == current_thread)
        sample_thread(thread, channel, from_event, running_code(context));
    thread->sampling = false;
}

void send_last_sample(void)
{
    sampled_thread *thread = current_thread;
    if (!thread || atomic_exchange(&thread->sampling, true))
        return;
    const uint32_t channel = sampler.channel;
    /* A child of vfork has its parent's TLS. */
    if (channel && thread->timer != NO_TIMER && raw_call(SYS_gettid, 0, 0, 0, 0) == thread->tid) {
        const int64_t cpu = read_thread_clock(0, CPU_TIME);
        const int64_t weight = cpu > thread->usage.weighed ? cpu - thread->usage.weighed : 0;
        advance(&thread->usage, cpu, weight);
        send_sample(thread, channel, weight, NULL);
    }
    thread->sampling = false;
}
