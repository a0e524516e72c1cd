/* live_heap BLOCKS BYTES [THREADS | shared]: exits with that many live blocks, dealt at random to a
 * few hundred lists. Every word of a block holds something, so none of it can be passed over. With
 * `shared`, a forked child still has the same pages. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { LIST_BITS = 8, LISTS = 1 << LIST_BITS };

static void *volatile lists[LISTS];

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* It is killed with its parent, and so gets no snapshot. */
static void start_idle_child(void)
{
    int ready[2];
    if (pipe(ready) != 0)
        exit(1);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ready[1]);
        pause();
    }
    close(ready[1]);
    if (read(ready[0], &(char){0}, 1) != 0)
        exit(1);
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    const size_t words = strtoul(arguments[2], NULL, 10) / sizeof(uintptr_t);
    uint64_t random = 1;
    for (long left = strtol(arguments[1], NULL, 10); left > 0 && words; left--) {
        uintptr_t *block = malloc(words * sizeof *block);
        if (!block)
            return 1;
        for (size_t i = 1; i < words; i++)
            block[i] = i;
        random = random * 6364136223846793005U + 1442695040888963407U;
        void *volatile *list = &lists[random >> (64 - LIST_BITS)];
        block[0] = (uintptr_t)*list;
        *list = block;
    }
    if (count > 3 && strcmp(arguments[3], "shared") == 0)
        start_idle_child();
    for (long left = count > 3 ? strtol(arguments[3], NULL, 10) : 0; left > 0; left--)
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    return 0;
}
