/* paused THREADS COMMAND...: runs the command with this process's pid as its last argument, and
 * prints the longest that the main thread was held up meanwhile, in seconds. The other threads are
 * idle. */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char **environ;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    pthread_t thread;
    for (long i = strtol(argv[1], NULL, 10); i > 1; i--)
        pthread_create(&thread, NULL, idle, NULL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    memmove((void *)argv, (void *)(argv + 2), (size_t)(argc - 2) * sizeof *argv);
    argv[argc - 2] = pid;
    argv[argc - 1] = NULL;
    pid_t child = 0;
    int status = 1;
    if (posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) != 0)
        return 1;
    double longest = 0;
    for (double last = now(); waitpid(child, &status, WNOHANG) == 0;) {
        void *volatile block = malloc(100);
        free(block);
        usleep(100);
        const double time = now();
        longest = time - last > longest ? time - last : longest;
        last = time;
    }
    printf("%f\n", longest);
    return status != 0;
}
