/* One thread forks all the time, and dlopen dawdles over the malloc source's library. At a byte on
 * its input, it prints how often that happened, and how many children were forked meanwhile. */
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void *__libc_calloc(size_t count, size_t size);

static atomic_int loading, loads, children;

/* The loader calls it after it has listed a library, and before it has relocated it. */
__attribute__((visibility("default"))) void *calloc(size_t count, size_t size)
{
    for (const struct link_map *each = _r_debug.r_map; each && !loads; each = each->l_next) {
        if (strstr(each->l_name, "libyprof_malloc")) {
            loading = ++loads;
            usleep(50000);
            loading = 0;
        }
    }
    return __libc_calloc(count, size);
}

static void *fork_often(void *unused)
{
    for (int status = 0;; children += status != 0) {
        if (fork() == 0)
            _exit(loading);
        wait(&status);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, fork_often, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    while (read(STDIN_FILENO, &(char){0}, 1) == 1)
        dprintf(STDOUT_FILENO, "%d %d\n", loads, children);
    return 0;
}
