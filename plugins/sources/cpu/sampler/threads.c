/* Gives each thread its timer and its signal stack, from its start to its end. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/single_threaded.h>

#include "sampler.h"

enum {
    KEYS_IN_DESCRIPTOR = 32, /* to set a later one, glibc allocates */
    EVERY_TICK = 10000,
    MAX_SPINS = 1 << 24,
};

__thread sampled_thread *current_thread;

static yprof_lock lock;
static sampled_thread *all, *vacant;
static char *unused, *unused_end;
static pthread_key_t exit_key;
static bool has_exit_key;

static void report_unsampled(void)
{
    static uint32_t reported_in;
    if (reported_in != sampler.channel)
        sampler.runtime->incomplete("has too many threads for its limits on timers or address "
                                    "space, so the CPU time of some is missing");
    reported_in = sampler.channel;
}

/* ---- With the lock held ---- */

/* Ever more at a time, since a process may have only so many mappings. */
static sampled_thread *map_thread(void)
{
    enum { SIZE = SIGNAL_STACK_SIZE + 4096, MAX_BATCH = 64 };
    static size_t count;
    if (unused == unused_end) {
        const size_t batch = count / 4 < MAX_BATCH ? count / 4 + 1 : MAX_BATCH;
        char *memory = sampler.runtime->map(batch * SIZE);
        if (!memory)
            return NULL;
        unused = memory;
        unused_end = memory + batch * SIZE;
    }
    count++;
    unused += SIZE;
    return (sampled_thread *)unused - 1;
}

static sampled_thread *take_thread(void)
{
    sampled_thread *thread = vacant;
    if (thread) {
        vacant = thread->next_vacant;
        *thread = (sampled_thread){.next = thread->next, .timer = NO_TIMER};
        return thread;
    }
    thread = map_thread();
    if (!thread) {
        report_unsampled();
        return NULL;
    }
    *thread = (sampled_thread){.next = all, .timer = NO_TIMER};
    return all = thread;
}

static void stop_timer(sampled_thread *thread)
{
    const int timer = atomic_exchange(&thread->timer, NO_TIMER);
    thread->proof = 0;
    if (timer != NO_TIMER)
        raw_call(SYS_timer_delete, (uintptr_t)timer, 0, 0, 0);
}

static void release_thread(sampled_thread *thread)
{
    stop_timer(thread);
    thread->tid = 0;
    thread->argument = NULL;
    thread->next_vacant = vacant;
    vacant = thread;
}

/* A timer that is due at every tick also catches a thread that runs only briefly. */
static void start_timer(sampled_thread *thread, int64_t cpu)
{
    struct sigevent event = {.sigev_value.sival_ptr = thread,
                             .sigev_signo = SAMPLE_SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = thread->tid};
    int timer = NO_TIMER;
    if (raw_call(SYS_timer_create, (uintptr_t)thread_clock(thread->tid, CPU_TIME),
                 (uintptr_t)&event, (uintptr_t)&timer, 0) != 0) {
        if (read_thread_clock(thread->tid, CPU_TIME) >= 0)
            report_unsampled();
        return;
    }
    usage_reset(thread, cpu);
    thread->proof = sampler.runtime->ticks() | 1;
    thread->timer = timer;
    const int64_t period = sampler.interval > sampler.tick ? sampler.interval : EVERY_TICK;
    const struct timespec step = {period / 1000000000, period % 1000000000};
    raw_call(SYS_timer_settime, (uintptr_t)timer, 0, (uintptr_t) & (struct itimerspec){step, step},
             0);
}

static void begin_current_thread(sampled_thread *thread, bool is_new)
{
    thread->tid = (pid_t)raw_call(SYS_gettid, 0, 0, 0, 0);
    thread->descriptor = (uintptr_t)__builtin_thread_pointer();
    if (thread != current_thread) {
        stack_t stack = {.ss_flags = SS_DISABLE};
        if (!is_new)
            raw_call(SYS_sigaltstack, 0, (uintptr_t)&stack, 0, 0);
        stack = choose_signal_stack(thread, stack);
        raw_call(SYS_sigaltstack, (uintptr_t)&stack, 0, 0, 0);
        current_thread = thread;
        if (has_exit_key)
            pthread_setspecific(exit_key, thread);
    }
    start_timer(thread, is_new ? 0 : read_thread_clock(thread->tid, CPU_TIME));
}

static sampled_thread *find_thread(pid_t tid)
{
    sampled_thread *thread = all;
    while (thread && thread->tid != tid)
        thread = thread->next;
    return thread;
}

/* A thread with no list of robust mutexes is not the C library's, and has no TLS to record with. */
static void begin_other_thread(pid_t tid)
{
    uintptr_t list = 0;
    size_t size = 0;
    sampled_thread *thread = find_thread(tid);
    if ((thread && thread->timer != NO_TIMER) ||
        raw_call(SYS_get_robust_list, (uintptr_t)tid, (uintptr_t)&list, (uintptr_t)&size, 0) ||
        !list)
        return;
    thread = thread ? thread : take_thread();
    if (!thread)
        return;
    thread->tid = tid;
    thread->descriptor = list;
    start_timer(thread, read_thread_clock(tid, CPU_TIME));
}

static void begin_other_threads(void)
{
    static _Alignas(struct dirent64) char entries[4096];
    const long folder = raw_call(SYS_openat, (uintptr_t)AT_FDCWD, (uintptr_t) "/proc/self/task",
                                 O_RDONLY | O_CLOEXEC, 0);
    if (folder < 0)
        return;
    for (long size; (size = raw_call(SYS_getdents64, (uintptr_t)folder, (uintptr_t)entries,
                                     sizeof entries, 0)) > 0;) {
        for (const char *at = entries; at < entries + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            if (*entry->d_name != '.')
                begin_other_thread((pid_t)strtol(entry->d_name, NULL, 10));
            at += entry->d_reclen;
        }
    }
    raw_call(SYS_close, (uintptr_t)folder, 0, 0, 0);
}

/* ---- Sessions ---- */

static void end_thread(void *value)
{
    sampled_thread *thread = value;
    if (!sampler.channel) /* a sandbox may forbid the calls; the next session frees it */
        return;
    send_last_sample();
    sampler.runtime->lock(&lock);
    if (sampler.channel) {
        stop_timer(thread);
        current_thread = NULL;
        leave_signal_stack(thread);
        release_thread(thread);
    }
    sampler.runtime->unlock(&lock);
}

void threads_start(uint32_t channel)
{
    sampler.runtime->lock(&lock);
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, end_thread) == 0;
    sampler.channel = channel;
    for (sampled_thread *each = all; each; each = each->next)
        if (each->tid && read_thread_clock(each->tid, CPU_TIME) < 0)
            release_thread(each);
    sampled_thread *self = current_thread ?: find_thread((pid_t)raw_call(SYS_gettid, 0, 0, 0, 0));
    self = self ? self : take_thread();
    if (self && self->timer == NO_TIMER)
        begin_current_thread(self, false);
    if (!__libc_single_threaded)
        begin_other_threads();
    sampler.runtime->unlock(&lock);
    signal_unblock();
}

void threads_stop(uint32_t channel)
{
    if (!channel)
        return;
    sampler.runtime->lock(&lock);
    const bool stops = atomic_compare_exchange_strong(&sampler.channel, &channel, 0);
    for (sampled_thread *each = all; stops && each; each = each->next)
        stop_timer(each);
    sampled_thread *const first = all;
    sampler.runtime->unlock(&lock);
    /* A filter can be for all threads, and one may be half way through a sample's calls. */
    size_t spins = 0;
    for (const sampled_thread *each = first; stops && each; each = each->next)
        while (each != current_thread && each->sampling && spins++ < MAX_SPINS)
            __builtin_ia32_pause();
}

void thread_adopt(sampled_thread *thread, ucontext_t *context)
{
    current_thread = thread;
    /* The kernel takes the signal stack from here when the handler returns. */
    context->uc_stack = choose_signal_stack(thread, context->uc_stack);
    if (has_exit_key && exit_key < KEYS_IN_DESCRIPTOR)
        pthread_setspecific(exit_key, thread);
}

void threads_find_missed(void)
{
    sampler.runtime->lock(&lock);
    if (sampler.channel && !__libc_single_threaded)
        begin_other_threads();
    sampler.runtime->unlock(&lock);
}

/* ---- Hooks ---- */

static void *run_thread(void *value)
{
    sampled_thread *thread = value;
    void *(*const routine)(void *) = thread->routine;
    void *const argument = thread->argument;
    thread->argument = NULL;
    sampler.runtime->lock(&lock);
    if (sampler.channel && !current_thread)
        begin_current_thread(thread, true);
    else
        release_thread(thread);
    sampler.runtime->unlock(&lock);
    return routine(argument);
}

static int create_thread(yprof_hooked hooked, pthread_t *result, const pthread_attr_t *attributes,
                         void *(*routine)(void *), void *argument)
{
    __auto_type original = (__typeof__(&pthread_create))yprof_definition_of(hooked)->original;
    sampled_thread *thread = NULL;
    if (sampler.channel) {
        sampler.runtime->lock(&lock);
        thread = take_thread();
        sampler.runtime->unlock(&lock);
    }
    if (!thread)
        return original(result, attributes, routine, argument);
    thread->routine = routine;
    thread->argument = argument;
    const int error = original(result, attributes, run_thread, thread);
    if (error) {
        sampler.runtime->lock(&lock);
        release_thread(thread);
        sampler.runtime->unlock(&lock);
    }
    return error;
}

/* A child has one thread and no timer. To reuse the others' memory would copy a page for each. */
static void restart_in_child(void)
{
    sampled_thread *thread = all = current_thread;
    vacant = NULL;
    unused = unused_end = NULL; /* another thread may have been changing them */
    signal_claim();
    if (!thread)
        return;
    thread->next = NULL;
    thread->timer = NO_TIMER;
    thread->tid = sampler.channel ? (pid_t)raw_call(SYS_gettid, 0, 0, 0, 0) : 0;
    if (thread->tid)
        start_timer(thread, 0);
}

static pid_t fork_process(yprof_hooked hooked)
{
    const pid_t child = ((pid_t(*)(void))yprof_definition_of(hooked)->original)();
    if (child == 0)
        restart_in_child();
    return child;
}

typedef uintptr_t word;

static word end_image(yprof_hooked hooked, word a, word b, word c, word d, word e)
{
    if (sampler.channel) {
        send_last_sample();
        signal_clear();
    }
    return ((word(*)(word, word, word, word, word))yprof_definition_of(hooked)->original)(a, b, c,
                                                                                          d, e);
}

static const yprof_hook hooks[] = {
    {"pthread_create", (void (*)(void))create_thread},
    {"_Fork", (void (*)(void))fork_process},
    {"_exit", (void (*)(void))end_image},
    {"execve", (void (*)(void))end_image},
    {"execveat", (void (*)(void))end_image},
};

const yprof_hook_group thread_hooks = {"the C library's threads", hooks,
                                       sizeof hooks / sizeof *hooks, .sonames = "libc.so."};
