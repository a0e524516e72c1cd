/* Preloaded into yprof, it kills it just before step $KILL_AT of its work on another process. With
 * $KILL_TRACER, the tracer dies too. With $ALARM, that process's first thread gets SIGALRM instead.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static atomic_long *steps;
static pid_t host;

__attribute__((constructor)) static void start(void)
{
    steps = mmap(NULL, sizeof *steps, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    host = getpid();
}

static void step(void)
{
    if (getpid() == host || ++*steps != strtol(getenv("KILL_AT") ?: "", NULL, 10))
        return;
    const pid_t target = (pid_t)strtol(getenv("ALARM") ?: "", NULL, 10);
    if (target)
        tgkill(target, target, SIGALRM);
    else
        kill(host, SIGKILL);
    if (getenv("KILL_TRACER"))
        raise(SIGKILL);
}

EXPORT long ptrace(int request, pid_t pid, void *address, void *data)
{
    step();
    return ((__typeof__(&ptrace))dlsym(RTLD_NEXT, "ptrace"))(request, pid, address, data);
}

EXPORT ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    step();
    return ((__typeof__(&pwrite))dlsym(RTLD_NEXT, "pwrite"))(file, bytes, size, offset);
}
