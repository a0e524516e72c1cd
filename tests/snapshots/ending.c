/* ending HOW: loses 1000 bytes, keeps others, and ends in the named way with status 7. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "recording/seccomp_rules.h"
#include "snapshots/losing.h"

enum { STATUS = 7, MANY = 1000 };

static void *volatile kept;
static void *volatile until_handler;
static void *volatile until_destructor;

static void drop_in_handler(void)
{
    until_handler = NULL;
}

__attribute__((destructor)) static void drop_in_destructor(void)
{
    until_destructor = NULL;
}

static void *hold_on_stack(void *ready)
{
    void *volatile held = malloc(300);
    pthread_barrier_wait(ready);
    for (; held; usleep(5000))
        churn(2, 64);
    return NULL;
}

static void start_holders(void)
{
    static pthread_barrier_t ready;
    pthread_barrier_init(&ready, NULL, 3);
    for (int i = 0; i < 2; i++)
        EXPECT(pthread_create(&(pthread_t){0}, NULL, hold_on_stack, &ready) == 0);
    pthread_barrier_wait(&ready);
}

static atomic_bool spawned;

static int linger(void *unused)
{
    (void)unused;
    spawned = true;
    return (int)syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 200000000}, NULL);
}

/* As in vfork, the thread cannot be stopped until its child has ended. */
static void *spawn(void *unused)
{
    static _Alignas(16) char stack[65536];
    EXPECT(clone(linger, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL) > 0);
    pause();
    return unused;
}

static void start_spawner(void)
{
    EXPECT(pthread_create(&(pthread_t){0}, NULL, spawn, NULL) == 0);
    while (!spawned)
        sched_yield();
}

static void *exit_after(void *first)
{
    pthread_join((pthread_t)first, NULL);
    lose_block();
    exit(STATUS);
}

static void wait_for_line(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    EXPECT(read(STDIN_FILENO, &(char){0}, 1) == 1);
}

static void await_child(pid_t child)
{
    int status = 0;
    EXPECT(waitpid(child, &status, 0) == child && status == W_EXITCODE(STATUS, 0));
}

/* The grandchild's own blocks hang from memory that the first process has given back by then. */
static void fork_twice(void)
{
    static void **volatile table;
    static void **volatile mapped;
    int freed[2];
    EXPECT(pipe(freed) == 0);
    table = calloc(MANY, sizeof *table);
    mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const pid_t child = fork();
    if (child) {
        free((void *)table);
        munmap((void *)mapped, 4096);
        EXPECT(write(freed[1], "", 1) == 1);
        await_child(child);
        return;
    }
    EXPECT(read(freed[0], &(char){0}, 1) == 1);
    const pid_t grandchild = fork();
    if (grandchild) {
        await_child(grandchild);
        _exit(STATUS);
    }
    for (int i = 0; i < MANY; i++)
        table[i] = malloc(24);
    *mapped = malloc(24);
    lose_block();
    _exit(STATUS);
}

static size_t mapped_before_fork;

/* How many mappings the host shares with the processes that it records. */
static size_t mapped_by_host(void)
{
    static char text[1 << 20];
    snprintf(text, sizeof text, "/proc/%d/maps", getppid());
    const int maps = open(text, O_RDONLY);
    size_t size = 0;
    for (ssize_t got; (got = read(maps, text + size, sizeof text - 1 - size)) > 0;)
        size += (size_t)got;
    EXPECT(close(maps) == 0);
    text[size] = '\0';
    size_t count = 0;
    for (const char *at = text; (at = strstr(at + 1, "memfd:yprof"));)
        count++;
    return count;
}

/* Returns once it is done with the child. */
static void resume_host(int number)
{
    (void)number;
    kill(getppid(), SIGCONT);
    while (mapped_by_host() > mapped_before_fork)
        sched_yield();
}

/* The host first looks when the child is gone, and before the hook of waitpid has its status. With
 * SIG_IGN nobody ever has it. */
static void kill_child_unseen(sighandler_t on_child)
{
    int joined[2];
    EXPECT(pipe(joined) == 0);
    signal(SIGCHLD, on_child);
    mapped_before_fork = mapped_by_host();
    const pid_t child = fork();
    if (!child) {
        kept = malloc(1);
        EXPECT(write(joined[1], "", 1) == 1);
        pause();
    }
    EXPECT(read(joined[0], &(char){0}, 1) == 1);
    kill(getppid(), SIGSTOP);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    resume_host(0);
}

static void end(const char *how)
{
    void *volatile on_stack = malloc(200);
    if (strcmp(how, "exit") == 0)
        exit(STATUS);
    if (strcmp(how, "_exit") == 0)
        _exit(STATUS);
    if (strcmp(how, "quick_exit") == 0)
        quick_exit(STATUS);
    free(on_stack);
}

int main(int count, char **arguments)
{
    EXPECT(count == 2);
    const char *how = arguments[1];
    kept = malloc(500);
    if (strcmp(how, "last_thread") == 0) {
        EXPECT(pthread_create(&(pthread_t){0}, NULL, exit_after, (void *)pthread_self()) == 0);
        pthread_exit(NULL);
    }
    lose_block();
    end(how);
    if (strcmp(how, "handlers") == 0) {
        until_handler = malloc(30);
        until_destructor = malloc(4);
        atexit(drop_in_handler);
        forget_addresses();
    } else if (strcmp(how, "threads") == 0) {
        start_holders();
    } else if (strcmp(how, "forks") == 0) {
        fork_twice();
    } else if (strcmp(how, "sandboxed") == 0) {
        install_filter((const int[]){SYS_exit_group, -1}, SECCOMP_RET_ALLOW,
                       SECCOMP_RET_KILL_PROCESS, true);
    } else if (strcmp(how, "sandboxed_threads") == 0) {
        start_holders();
        install_filter((const int[]){SYS_restart_syscall, SYS_rt_sigtimedwait, -1},
                       SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, true);
    } else if (strcmp(how, "slow_to_stop") == 0) {
        start_spawner();
    } else if (strcmp(how, "not_dumpable") == 0) {
        prctl(PR_SET_DUMPABLE, 0);
    } else if (strcmp(how, "on_input") == 0) {
        wait_for_line();
    } else if (strcmp(how, "abort") == 0) {
        abort();
    } else if (strcmp(how, "late_status") == 0) {
        kill_child_unseen(resume_host);
    } else if (strcmp(how, "no_status") == 0) {
        kill_child_unseen(SIG_IGN);
    } else if (strcmp(how, "system_call") == 0) {
        syscall(SYS_exit_group, STATUS);
    }
    return STATUS;
}
