#include "program/platform.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool lacks(const char *feature, yprof_error *error)
{
    return yprof_fail(error,
                      "cannot record here: %s fails (%s); it needs Linux 5.3 or later, and no "
                      "sandbox that lacks it, such as gVisor",
                      feature, strerror(errno));
}

static bool check_wipe_on_fork(yprof_error *error)
{
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return yprof_fail(error, "cannot map memory: %s", strerror(errno));
    const bool works = madvise(page, 1, MADV_WIPEONFORK) == 0 || lacks("MADV_WIPEONFORK", error);
    munmap(page, 1);
    return works;
}

static bool check_pidfd(yprof_error *error)
{
    const int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    return pidfd >= 0 ? close(pidfd) == 0 : lacks("pidfd_open", error);
}

static bool check_procfs(yprof_error *error)
{
    char self[32] = "";
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return true;
    return yprof_fail(error,
                      "cannot record here: /proc %s; mount this pid namespace's own, as "
                      "unshare --mount-proc does",
                      access("/proc/version", F_OK) == 0 ? "belongs to another pid namespace"
                                                         : "is not mounted");
}

bool check_platform(yprof_error *error)
{
    return check_procfs(error) && check_wipe_on_fork(error) && check_pidfd(error);
}
