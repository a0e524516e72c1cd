/* Loads its data, and forks as often as its argument says. Each parent ends, and the last child
 * serves. Parents end at once or, with a second argument, "late" once that child has freed some
 * blocks, or "waiting" once it has ended. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "heap_cases/case.h"

static void *early, *grown, *kept, *mapped;

LEAKING_SITE(site_lost, 1009)
LEAKING_SITE(site_after_fork, 2003)

SITE void site_load(void)
{
    early = malloc(3001);
    grown = malloc(4001);
    kept = malloc(100000000);
    mapped = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE void site_serve(void)
{
    churn(1, 50000000);
}

int main(int count, char **arguments)
{
    site_load();
    site_lost();
    int freed[2];   /* closes when the last child has freed some blocks */
    int parents[2]; /* closes when all its ancestors have ended */
    EXPECT(pipe(freed) == 0 && pipe(parents) == 0);
    char byte = 0;
    for (long forks = strtol(arguments[1], NULL, 10); forks > 0; forks--) {
        if (fork() == 0)
            continue;
        close(freed[1]);
        site_after_fork();
        if (count > 2 && arguments[2][0] == 'w')
            wait(NULL);
        else if (count > 2)
            EXPECT(read(freed[0], &byte, 1) == 0);
        _exit(0);
    }
    free(early);
    free(realloc(grown, 70001));
    munmap(mapped, 1 << 19);
    close(freed[1]);
    close(parents[1]);
    if (count == 2 || arguments[2][0] != 'w')
        EXPECT(read(parents[0], &byte, 1) == 0);
    site_serve();
    free(kept);
    munmap((char *)mapped + (1 << 19), 1 << 18);
    return 0;
}
