/* Exits while its threads keep blocks in registers and on all kinds of stack. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "planted.h"

enum { STACK_BYTES = 1 << 16 };

static sem_t ready;
__thread void *thread_local_block;

OPAQUE static void stay(void)
{
    wipe_stack();
    sem_post(&ready);
    for (;;)
        pause();
}

/* Moves the block from rbx to where it is kept, and sleeps without a call. The pointer is inverted
 * until then. */
#define STAY_WITH(holder, move)                                                                    \
    uintptr_t inverted = ~(uintptr_t)held_by(holder);                                              \
    __asm__ volatile("" : "+b"(inverted));                                                         \
    wipe_stack();                                                                                  \
    __asm__ volatile("not %%rbx\n" move "\n" WIPE_REGISTERS "lock incl %1\n"                       \
                     "1: mov %2, %%eax\n syscall\n jmp 1b"                                         \
                     : "+b"(inverted), "+m"(asleep)                                                \
                     : "i"(SYS_pause)                                                              \
                     : SCRATCH_REGISTERS);                                                         \
    __builtin_unreachable()

static volatile int asleep;

static void in_register(void)
{
    STAY_WITH("stack of thread register", "");
}

static void in_vector(void)
{
    STAY_WITH("stack of thread vector", "movq %%rbx, %%xmm9\n xor %%ebx, %%ebx");
}

static void in_red_zone(void)
{
    STAY_WITH("stack of thread red zone", "mov %%rbx, -120(%%rsp)\n xor %%ebx, %%ebx");
}

OPAQUE static void keep_in_tls(void)
{
    thread_local_block = held_by("TLS of thread plain");
}

static void on_plain_stack(void)
{
    keep_in_tls();
    void *volatile local = held_by("stack of thread plain");
    stay();
    KEEP(local);
}

static void on_given_stack(void)
{
    void *volatile local = held_by("*");
    stay();
    KEEP(local);
}

/* The frame that holds the block is suspended, and lies below any stack that its caller has. */
OPAQUE static void switch_to(char *stack, const char *holder)
{
    void *volatile local = held_by(holder);
    ucontext_t from, to;
    getcontext(&to);
    to.uc_stack = (stack_t){stack, 0, STACK_BYTES};
    makecontext(&to, on_given_stack, 0);
    swapcontext(&from, &to);
    KEEP(local);
}

static void on_coroutine(void)
{
    switch_to(calloc(1, STACK_BYTES), "stack of thread coroutine");
}

static void on_inner_coroutine(void)
{
    char stack[STACK_BYTES];
    switch_to(stack, "*");
}

static void handle(int number)
{
    (void)number;
    on_given_stack();
}

OPAQUE static void interrupt_on(char *stack, const char *holder)
{
    void *volatile local = held_by(holder);
    EXPECT(sigaltstack(&(stack_t){stack, 0, STACK_BYTES}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    wipe_stack();
    raise(SIGUSR1);
    KEEP(local);
}

static void in_handler(void)
{
    interrupt_on(calloc(1, STACK_BYTES), "stack of thread handler");
}

static void in_inner_handler(void)
{
    char stack[STACK_BYTES];
    interrupt_on(stack, "*");
}

typedef struct task {
    const char *name;
    void (*run)(void);
} task;

static void *run_task(void *argument)
{
    const task *self = argument;
    pthread_setname_np(pthread_self(), self->name);
    self->run();
    return NULL;
}

static void start(const task *work, const pthread_attr_t *attributes)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, attributes, run_task, (void *)work) == 0);
}

static void *end_with_result(void *unused)
{
    (void)unused;
    return held_by("ended threads");
}

static void *end_and_lose(void *unused)
{
    thread_local_block = lost();
    void *volatile local = lost();
    KEEP(local);
    return unused;
}

OPAQUE static void start_threads(void)
{
    static const task sleepers[] = {
        {"register", in_register}, {"vector", in_vector}, {"red zone", in_red_zone}};
    static const task others[] = {{"plain", on_plain_stack},
                                  {"coroutine", on_coroutine},
                                  {"inner coroutine", on_inner_coroutine},
                                  {"handler", in_handler},
                                  {"inner handler", in_inner_handler}};
    static const task given = {"given", on_given_stack};
    for (int i = 0; i < 3; i++)
        for (start(&sleepers[i], NULL); asleep == i;)
            usleep(1000);
    for (int i = 0; i < 5; i++) {
        start(&others[i], NULL);
        sem_wait(&ready);
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, calloc(1, 1 << 20), 1 << 20);
    start(&given, &attributes);
    sem_wait(&ready);
}

OPAQUE static void end_threads(void)
{
    pthread_t thread;
    clockid_t clock = 0;
    EXPECT(pthread_create(&thread, NULL, end_with_result, NULL) == 0);
    while (pthread_getcpuclockid(thread, &clock) == 0)
        usleep(1000);
    EXPECT(pthread_create(&thread, NULL, end_and_lose, NULL) == 0);
    pthread_join(thread, NULL);
}

int main(void)
{
    sem_init(&ready, 0, 0);
    start_threads();
    end_threads();
    wipe_stack();
    return 0;
}
