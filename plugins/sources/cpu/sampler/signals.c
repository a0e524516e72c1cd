/* Shares the signal with the C library, and finds its handler a stack, unseen by the program.
 *
 * A thread may run on a stack with no room for a signal's frame, so one that has no signal stack
 * gets ours. */
#include <string.h>

#include "sampler.h"

enum {
    MIN_STACK = 2048,       /* the kernel refuses less */
    TINY_STACK = 6 << 10,   /* too small for one signal's frame and our handler */
    SMALL_STACK = 32 << 10, /* perhaps too small for that on top of a handler of the program's */
};

#define SIGNAL_BIT (UINT64_C(1) << (SAMPLE_SIGNAL - 1))

/* As sigaction, but for the C library's own signals too. Its hook makes this the original. */
static int (*set_action)(int signal, const struct sigaction *action, struct sigaction *old);

static struct sigaction shared_with; /* what the signal would do without us */
static pid_t owner;                  /* a child of vfork shares these, but not the handlers */
static atomic_bool has_small_stack;

static void on_signal(int number, siginfo_t *signal, void *context)
{
    if (signal->si_code == SI_TIMER || signal->si_code == POLL_IN || signal->si_code == POLL_HUP) {
        leave_if_restarting(context);
        take_sample(signal, context);
    } else if (shared_with.sa_handler != SIG_DFL && shared_with.sa_handler != SIG_IGN) {
        shared_with.sa_sigaction(number, signal, context);
    }
}

void signal_claim(void)
{
    owner = sampler.channel ? (pid_t)raw_call(SYS_getpid, 0, 0, 0, 0) : 0;
}

static bool is_owner(void)
{
    return raw_call(SYS_getpid, 0, 0, 0, 0) == owner;
}

bool signal_install(void)
{
    if (!set_action)
        set_action = (__typeof__(set_action))dlsym(RTLD_NEXT, "__libc_sigaction");
    struct sigaction ours = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    memset(&ours.sa_mask, -1, sizeof ours.sa_mask);
    struct sigaction old;
    if (!set_action || set_action(SAMPLE_SIGNAL, NULL, &old) != 0)
        return false;
    if (old.sa_sigaction != on_signal)
        shared_with = old;
    owner = (pid_t)raw_call(SYS_getpid, 0, 0, 0, 0);
    return set_action(SAMPLE_SIGNAL, &ours, NULL) == 0;
}

void signal_ignore(void)
{
    set_action(SAMPLE_SIGNAL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

void signal_unblock(void)
{
    static const uint64_t set = SIGNAL_BIT;
    raw_call(SYS_rt_sigprocmask, SIG_UNBLOCK, (uintptr_t)&set, 0, sizeof set);
}

void signal_clear(void)
{
    static const uint64_t set = SIGNAL_BIT;
    static const struct timespec no_time;
    while (raw_call(SYS_rt_sigtimedwait, (uintptr_t)&set, 0, (uintptr_t)&no_time, sizeof set) > 0) {
    }
    signal_unblock();
}

/* ---- Stacks ---- */

/* One that may jump out with no thought for its mask would leave the signal blocked. */
static bool needs_protection(const struct sigaction *action)
{
    return has_small_stack && (action->sa_flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK;
}

/* From now on, no sample interrupts a handler that runs on the signal stack. */
static void protect_handlers(void)
{
    if (atomic_exchange(&has_small_stack, true))
        return;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (number != SAMPLE_SIGNAL && set_action(number, NULL, &action) == 0 &&
            needs_protection(&action)) {
            action.sa_mask.__val[0] |= SIGNAL_BIT;
            set_action(number, &action, NULL);
        }
    }
}

static stack_t own_stack(const sampled_thread *thread)
{
    return (stack_t){(char *)thread - SIGNAL_STACK_SIZE, 0, SIGNAL_STACK_SIZE};
}

stack_t choose_signal_stack(sampled_thread *thread, stack_t wanted)
{
    if (wanted.ss_sp == own_stack(thread).ss_sp)
        return wanted;
    if (wanted.ss_flags & SS_DISABLE || !wanted.ss_size)
        wanted = (stack_t){.ss_flags = SS_DISABLE};
    thread->shown = wanted;
    /* A snapshot reads no memory of ours but TLS, and would take a replaced stack for lost. */
    static __thread void *volatile programs_stack __attribute__((tls_model("initial-exec")));
    programs_stack = wanted.ss_sp;
    (void)programs_stack;
    if (wanted.ss_size < TINY_STACK)
        return own_stack(thread);
    if (wanted.ss_size < SMALL_STACK)
        protect_handlers();
    return wanted;
}

void leave_signal_stack(const sampled_thread *thread)
{
    stack_t stack = {0};
    raw_call(SYS_sigaltstack, 0, (uintptr_t)&stack, 0, 0);
    if (stack.ss_sp == own_stack(thread).ss_sp)
        raw_call(SYS_sigaltstack, (uintptr_t) & (stack_t){.ss_flags = SS_DISABLE}, 0, 0, 0);
}

/* ---- Hooks ---- */

static int hook_sigaltstack(yprof_hooked hooked, const stack_t *wanted, stack_t *old)
{
    __auto_type original = (__typeof__(&sigaltstack))yprof_definition_of(hooked)->original;
    sampled_thread *thread = current_thread;
    if (!thread)
        return original(wanted, old);
    stack_t shown = thread->shown;
    const bool is_valid = wanted && (wanted->ss_flags & SS_DISABLE || wanted->ss_size >= MIN_STACK);
    stack_t given;
    if (is_valid && sampler.channel) {
        given = choose_signal_stack(thread, *wanted);
        wanted = &given;
    }
    const int result = original(wanted, old);
    if (result != 0) {
        thread->shown = shown;
    } else if (old && old->ss_sp == own_stack(thread).ss_sp) {
        shown.ss_flags |= shown.ss_size ? old->ss_flags & SS_ONSTACK : 0;
        *old = shown;
    }
    return result;
}

/* The C library sets its handler for the signal when it starts its first thread. */
static int hook_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number == SAMPLE_SIGNAL && sampler.channel && is_owner()) {
        const struct sigaction before = shared_with;
        shared_with = action ? *action : before;
        if (old)
            *old = before;
        return 0;
    }
    struct sigaction protected_action;
    if (action && sampler.channel && needs_protection(action)) {
        protected_action = *action;
        protected_action.sa_mask.__val[0] |= SIGNAL_BIT;
        action = &protected_action;
    }
    const int result = set_action(number, action, old);
    if (result == 0 && old && needs_protection(old))
        old->sa_mask.__val[0] &= ~SIGNAL_BIT;
    return result;
}

typedef long syscall_fn(long number, long a, long b, long c, long d, long e);

typedef struct kernel_action {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} kernel_action;

/* Programs reset or block every signal this way just because the C library would leave some out. */
__attribute__((noinline)) static long change_signals(syscall_fn *original, long number, long a,
                                                     long b, long c, long d)
{
    if (number == SYS_rt_sigprocmask) {
        const long result = original(number, a, b, c, d, 0);
        if (result == 0 && b && a != SIG_UNBLOCK)
            signal_unblock();
        return result;
    }
    if ((int)a != SAMPLE_SIGNAL || d != sizeof(uint64_t) || !is_owner())
        return original(number, a, b, c, d, 0);
    const kernel_action before = {shared_with.sa_handler, (unsigned)shared_with.sa_flags,
                                  shared_with.sa_restorer};
    if (b)
        shared_with.sa_handler = ((const kernel_action *)b)->handler;
    if (c)
        *(kernel_action *)c = before;
    return 0;
}

/* The tail call leaves a sixth argument where it is, on the stack. */
static long hook_syscall(yprof_hooked hooked, long number, long a, long b, long c, long d, long e)
{
    syscall_fn *original = (syscall_fn *)yprof_definition_of(hooked)->original;
    if ((number == SYS_rt_sigaction || number == SYS_rt_sigprocmask) && sampler.channel)
        return change_signals(original, number, a, b, c, d);
    return original(number, a, b, c, d, e);
}

static const yprof_hook hooks[] = {
    {"__libc_sigaction", (void (*)(void))hook_sigaction, .only = (void **)&set_action},
    {"sigaltstack", (void (*)(void))hook_sigaltstack},
    {"syscall", (void (*)(void))hook_syscall},
};

const yprof_hook_group signal_hooks = {"the C library's signals", hooks,
                                       sizeof hooks / sizeof *hooks, .sonames = "libc.so."};
