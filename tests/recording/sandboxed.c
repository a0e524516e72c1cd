/* Sandboxes itself in the way that its argument names, and then fills its ring many times over. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "recording/seccomp_rules.h"

#define MEMORY SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_getrandom

static const int computing[] = {MEMORY, SYS_write, SYS_exit_group, -1};
static const int threading[] = {
    MEMORY,      SYS_write,          SYS_exit_group,      SYS_exit,
    SYS_madvise, SYS_futex,          SYS_clone,           SYS_clone3,
    SYS_rseq,    SYS_rt_sigprocmask, SYS_set_robust_list, SYS_rt_sigaction,
    -1};

SITE void site_work(int rounds)
{
    churn(rounds, 53);
}

/* Its frame spans pages, which the unwinder cannot test in a sandbox. */
SITE void site_outer(void)
{
    char room[3 * 4096];
    KEEP(room);
    void *(*volatile allocate)(size_t) = malloc;
    KEEP(allocate(71));
}

SITE void site_mapped(void)
{
    KEEP(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void *work_in_thread(void *unused)
{
    site_work(50000);
    return unused;
}

static void work_in_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        EXPECT(pthread_create(&threads[i], NULL, work_in_thread, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void run_child(bool with_exec)
{
    const pid_t child = fork();
    if (child == 0) {
        if (with_exec)
            execl("/bin/true", "true", NULL);
        site_work(10);
        _exit(with_exec);
    }
    int status = 1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

int main(int count, char **arguments)
{
    EXPECT(count == 2);
    const char *way = arguments[1];
    if (strcmp(way, "strict") == 0) {
        free(calloc(1, 1)); /* the allocator gets its memory while it may */
        EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    } else if (strcmp(way, "counter") == 0) {
        EXPECT(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    } else if (strcmp(way, "kill") == 0) {
        install_filter(computing, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, true);
    } else if (strcmp(way, "errno") == 0) {
        install_filter(computing, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO | EPERM, false);
    } else if (strcmp(way, "threads") == 0) {
        install_filter(threading, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, false);
    } else {
        /* As libseccomp does. It fails, and must forbid nothing. */
        EXPECT(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0);
        const int denied[] = {strcmp(way, "socket") == 0 ? SYS_socket : SYS_ptrace, -1};
        install_filter(denied, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, false);
        run_child(false);
        run_child(true);
    }
    if (strcmp(way, "threads") == 0 || strcmp(way, "counter") == 0)
        work_in_threads();
    else
        site_work(200000);
    site_outer();
    if (strcmp(way, "strict") != 0)
        site_mapped();
    EXPECT(write(STDOUT_FILENO, "done\n", 5) == 5);
    if (strcmp(way, "strict") == 0)
        syscall(SYS_exit, 0);
    return 0;
}
