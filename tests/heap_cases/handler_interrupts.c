/* handler_interrupts: a timer's handler interrupts the allocator and the hooks. It maps memory, and
 * makes a longjmp that stays inside it. Every other one runs on a stack of its own. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "case.h"

enum { SIGNALS = 1000, ROUNDS = 200000, PAGE = 1 << 16 };

static volatile sig_atomic_t handled;

SITE void site_handler(int number)
{
    (void)number;
    jmp_buf inside;
    if (!_setjmp(inside))
        _longjmp(inside, 1);
    if (handled < SIGNALS) {
        munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
        handled++;
    }
    sigaction(
        SIGALRM,
        &(struct sigaction){.sa_handler = site_handler, .sa_flags = handled % 2 ? SA_ONSTACK : 0},
        NULL);
}

static inline __attribute__((always_inline)) void allocate_aligned(void)
{
    void *block = NULL;
    EXPECT(posix_memalign(&block, 64, 2000) == 0);
    free(block);
}

SITE void site_interrupted(void)
{
    for (int round = 0; round < ROUNDS; round++)
        allocate_aligned();
}

int main(void)
{
    char above_the_calls[PAGE];
    sigaltstack(&(stack_t){.ss_sp = above_the_calls, .ss_size = sizeof above_the_calls}, NULL);
    allocate_aligned();
    signal(SIGALRM, site_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    site_interrupted();
    while (handled < SIGNALS)
        allocate_aligned();
    signal(SIGALRM, SIG_IGN);
    return 0;
}
