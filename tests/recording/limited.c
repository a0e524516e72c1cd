/* Works near the limit that its first argument names. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "heap_cases/case.h"

LEAKING_SITE(site_thread, 43)

static sem_t started;

static void *allocate_and_stay(void *unused)
{
    site_thread();
    sem_post(&started);
    pause();
    return unused;
}

static void start_threads(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    sem_init(&started, 0, 0);
    for (pthread_t thread; count--; sem_wait(&started))
        EXPECT(pthread_create(&thread, &small, allocate_and_stay, NULL) == 0);
}

static long locked_kib(void)
{
    char text[4096] = "";
    FILE *status = fopen("/proc/self/status", "r");
    EXPECT(status && fread(text, 1, sizeof text - 1, status) && fclose(status) == 0);
    return strtol(strstr(text, "VmLck:") + strlen("VmLck:"), NULL, 10);
}

/* Prints how much is locked, with a ring that has grown and threads from before and after. */
static void lock_memory(void)
{
    EXPECT(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) == 0);
    EXPECT(getuid() != 0 || setuid(65534) == 0);
    churn(1000000, 61);
    start_threads(4);
    EXPECT(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    start_threads(4);
    printf("%ld\n", locked_kib());
    EXPECT(!malloc(8 << 20));
}

static void exec_reporter(int number)
{
    (void)number;
    execvpe("echo", (char *[]){"echo", "reported", NULL}, (char *[]){NULL});
    _exit(1);
}

/* The handler gets 4 KiB, which is what the largest usual signal frame leaves of 8. */
static void exec_from_handler(void)
{
    enum { GUARD = 1 << 16 };
    const size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 4096;
    char *memory = mmap(NULL, GUARD + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(mprotect(memory + GUARD, size, PROT_READ | PROT_WRITE) == 0);
    EXPECT(sigaltstack(&(stack_t){.ss_sp = memory + GUARD, .ss_size = size}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = exec_reporter, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
}

static void exec_bad_pointers(char **arguments)
{
    static void *volatile bad[] = {NULL, (void *)16};
    for (int i = 0; i < 2; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): NULL is the case under test */
        EXPECT(execve(bad[i], arguments, environ) < 0 && errno == EFAULT);
        EXPECT(posix_spawn(NULL, bad[i], NULL, NULL, arguments, environ) == EFAULT);
    }
    EXPECT(execve("/bin/true", arguments, bad[1]) < 0 && errno == EFAULT);
}

int main(int count, char **arguments)
{
    EXPECT(count > 1);
    if (strcmp(arguments[1], "threads") == 0)
        start_threads(strtol(arguments[2], NULL, 10));
    else if (strcmp(arguments[1], "lock") == 0)
        lock_memory();
    else if (strcmp(arguments[1], "handler") == 0)
        exec_from_handler();
    else
        exec_bad_pointers(arguments);
    return 0;
}
