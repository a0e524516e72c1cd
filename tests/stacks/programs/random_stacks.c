/* Seeded random paths through every kind of frame. Stacks keep landing on the remains of others,
 * which is what could mislead an unwinder that reuses earlier ones. With an argument, the paths are
 * first short and then long, and only through frames whose stacks can be remembered. */
#include "common.h"

#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <ucontext.h>

enum { ROUNDS = 1500, DEPTH = 7, THREADS = 2, UNUSUAL_WAYS = 2, TRAP_FLAG = 0x100 };

static bool only_usual;
static __thread unsigned seed;
static __thread sigjmp_buf escape;
static __thread int depth_at_signal;

static void call_random_frame(int depth);

static unsigned choose(unsigned choices)
{
    seed = seed * 1664525 + 1013904223;
    return (seed >> 16) % choices;
}

FRAME static void plain(int depth)
{
    call_random_frame(depth);
}

FRAME static void padded(int depth)
{
    char padding[48];
    KEEP(padding);
    call_random_frame(depth);
}

FRAME static void with_alloca(int depth)
{
    KEEP(alloca((size_t)16 * (1 + choose(12))));
    call_random_frame(depth);
}

FRAME static void realigned(int depth)
{
    _Alignas(64) char aligned[64];
    KEEP(aligned);
    KEEP(alloca((size_t)16 * (1 + choose(4))));
    call_random_frame(depth);
}

FRAME static void with_bp_as_variable(int depth)
{
    __asm__ volatile("mov %0, %%rbp" : : "r"((size_t)choose(4)) : "rbp");
    call_random_frame(depth);
}

/* As the loader's lazy binding does, this one keeps its frame's base in rbx. */
void through_rbx(int depth, void (*next)(int));
__asm__(".pushsection .text; .type through_rbx, @function; through_rbx: .cfi_startproc;"
        "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16;"
        "mov %rsp, %rbx; .cfi_def_cfa_register %rbx; and $-64, %rsp; call *%rsi;"
        "mov %rbx, %rsp; .cfi_def_cfa_register %rsp; pop %rbx; .cfi_def_cfa_offset 8;"
        ".cfi_restore %rbx; ret; .cfi_endproc; .size through_rbx, . - through_rbx; .popsection");

FRAME static void based_on_rbx(int depth)
{
    through_rbx(depth, call_random_frame);
}

FRAME static void on_signal(int number)
{
    KEEP(number);
    call_random_frame(depth_at_signal);
}

FRAME static void by_signal(int depth)
{
    depth_at_signal = depth;
    raise(SIGUSR1);
}

FRAME static void by_jump(int depth)
{
    if (choose(8) == 0)
        siglongjmp(escape, 1);
    call_random_frame(depth);
}

FRAME static void call_random_frame(int depth)
{
    static void (*const ways[])(int) = {plain,       plain,       padded,      padded,
                                        with_alloca, with_alloca, with_alloca, with_bp_as_variable,
                                        realigned,   by_jump,     by_signal,   based_on_rbx};
    if (depth == 0 || choose(3) == 0)
        ALLOCATE(4001);
    for (unsigned turns = depth ? 1 + choose(2) : 0; turns > 0; turns--)
        ways[choose(sizeof ways / sizeof *ways - (only_usual ? UNUSUAL_WAYS : 0))](depth - 1);
}

FRAME static void one_round(int depth)
{
    if (!sigsetjmp(escape, 1))
        call_random_frame(depth);
}

FRAME static void *explore(void *first_seed)
{
    seed = *(unsigned *)first_seed;
    for (int round = 0; only_usual && round < 20 * ROUNDS; round++)
        one_round(1 + round % 4);
    for (int round = 0; round < ROUNDS; round++)
        one_round(DEPTH);
    return NULL;
}

static volatile sig_atomic_t stepping;

FRAME static void on_step(int number, siginfo_t *info, void *context)
{
    KEEP(number + info->si_code);
    ALLOCATE(4002);
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

FRAME static void stepped_leaf(size_t size)
{
    _Alignas(64) char text[64] = "12";
    KEEP(alloca(size));
    KEEP(strtol(text, NULL, 10));
}

/* A signal after every instruction: in prologues, in the linkage table and in lazy binding. */
FRAME static void stepped(void)
{
    stepping = 1;
    raise(SIGTRAP);
    stepped_leaf(32);
    stepping = 0;
}

int main(int count, char **arguments)
{
    only_usual = count > 1 && *arguments[1];
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_NODEFER}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    stepped();
    unsigned seeds[THREADS];
    pthread_t threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        seeds[i] = i;
        pthread_create(&threads[i], NULL, explore, &seeds[i]);
    }
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
