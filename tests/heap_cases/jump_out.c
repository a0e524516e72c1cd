/* jump_out: signal handlers leave by siglongjmp, from inside the allocator and from anywhere in the
 * hook for munmap. What follows is still recorded. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "case.h"

LEAKING_SITE(site_after, 5113)

static sigjmp_buf way_out;

static void jump(int number)
{
    siglongjmp(way_out, number);
}

int main(void)
{
    static void **volatile nowhere = (void **)8;
    signal(SIGSEGV, jump);
    if (!sigsetjmp(way_out, 1))
        KEEP(posix_memalign(nowhere, 64, 64));
    site_after();

    void *unused = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGALRM, jump);
    for (volatile int round = 0; round < 200; round++) {
        if (!sigsetjmp(way_out, 1)) {
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50}, NULL);
            for (;;)
                munmap(unused, 1);
        }
        site_after();
    }
    return 0;
}
