/* Allocates on small stacks that lie between inaccessible pages. */
#include "common.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, STACK = 2 * PAGE, PAINT = 0xa5, TURNS = 50 };

static char *new_stack(size_t size)
{
    char *stack = mmap(NULL, PAGE + size + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + PAGE, size, PROT_READ | PROT_WRITE);
    return memset(stack + PAGE, PAINT, size);
}

static ucontext_t scheduler, tasks[2];

FRAME static void take_turns(int task)
{
    for (;;) {
        ALLOCATE(4001);
        swapcontext(&tasks[task], &scheduler);
    }
}

FRAME static void first_task(void)
{
    take_turns(0);
}

FRAME static void second_task(void)
{
    take_turns(1);
}

/* The frame pointer that the tasks inherit leads into the main stack, which is not theirs. */
FRAME static void run_tasks(void)
{
    KEEP(__builtin_frame_address(0));
    for (volatile int i = 0; i < 2; i++) {
        getcontext(&tasks[i]);
        tasks[i].uc_stack = (stack_t){.ss_sp = new_stack(STACK), .ss_size = STACK};
        makecontext(&tasks[i], i ? second_task : first_task, 0);
    }
    for (volatile int turn = 0; turn < 2 * TURNS; turn++) {
        swapcontext(&scheduler, &tasks[turn % 2]);
        ALLOCATE(4002);
    }
}

/* Enters a function as coroutine libraries do, above a made-up return address. */
void enter(char *top, void (*function)(size_t), uintptr_t return_address, size_t bytes);
void leave(void);
void after_a_return(void);
__asm__(".pushsection .bss; outer_sp: .quad 0; .popsection; .pushsection .text;"
        "enter: push %rbx; push %rbp; mov %rsp, outer_sp(%rip); mov %rdi, %rsp; push %rdx;"
        "mov %rcx, %rdi; jmp *%rsi;"
        "leave: mov outer_sp(%rip), %rsp; pop %rbp; pop %rbx; ret;"
        ".cfi_startproc; ret; .cfi_endproc; after_a_return: ret; .popsection");

FRAME static void bare_task(size_t bytes)
{
    ALLOCATE(bytes);
    leave();
}

FRAME static void on_signal(int number)
{
    KEEP(number);
    ALLOCATE(4003);
}

FRAME static void run_handler(void)
{
    const size_t size = (getauxval(AT_MINSIGSTKSZ) / PAGE + 2) * PAGE;
    sigaltstack(&(stack_t){.ss_sp = new_stack(size), .ss_size = size}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    for (int turn = 0; turn < TURNS; turn++)
        raise(SIGUSR1);
}

int main(int count, char **arguments)
{
    KEEP(arguments);
    /* Lazy binding takes more stack than all the rest. */
    free(realloc(NULL, (size_t)count));
    ALLOCATE(1);
    run_tasks();
    run_handler();
    if (count == 1)
        return 0;
    char *stack = new_stack(STACK);
    enter(stack + STACK, bare_task, 0, 4004);
    enter(stack + STACK, bare_task, 0xdeaddeaddeaddead, 4005);
    enter(stack + STACK, bare_task, (uintptr_t)after_a_return, 4006);
    size_t unused = 0;
    while (stack[unused] == (char)PAINT)
        unused++;
    printf("%zu\n", STACK - unused);
    return 0;
}
