/* Uses malloc and mmap in three images: the parent with a thread, a fork, and what that executes.
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE static __attribute__((noinline))

static void *volatile kept;

SITE void keep_table(size_t rows)
{
    for (size_t row = 1; row <= rows; row++) {
        kept = calloc(row, 100);
        usleep(500); /* spreads the blocks over the trace's steps */
    }
    sched_yield();
}

SITE void *grow_buffer(void *unused)
{
    kept = NULL;
    for (size_t bytes = 16; bytes <= 65536; bytes *= 2)
        kept = realloc(kept, bytes);
    free(kept);
    return unused;
}

SITE void map_pages(size_t bytes)
{
    char *pages = mmap(NULL, 4 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + bytes, bytes);
    sched_yield();
    sched_yield();
}

SITE void child_leak(void)
{
    kept = malloc(7001);
}

int main(int count, char **arguments)
{
    if (count > 1) {
        child_leak();
        keep_table(2);
        map_pages(1 << 16);
        return 0;
    }
    keep_table(30);
    pthread_t thread;
    pthread_create(&thread, NULL, grow_buffer, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        keep_table(3);
        execl(arguments[0], arguments[0], "child", NULL);
        _exit(1);
    }
    wait(NULL);
    map_pages(1 << 20);
    grow_buffer(NULL);
    return 0;
}
