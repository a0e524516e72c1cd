/* A seccomp filter may kill the process for a call that loading or recording makes, so the filters
 * are read and tried first. */
#include "program/attach/attach.h"

#ifdef __x86_64__

#include <errno.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "program/procfs.h"
#include "program/stopped_threads.h"
#include "protocol/seccomp.h"

#define REMEDY "; start it under yprof, or without the sandbox"

/* Those of the borrowed thread, dlopen and malloc. If one only fails, so does attaching. */
static bool survives_loading(const struct sock_filter *filter, size_t length)
{
    static const struct seccomp_data calls[] = {
        {SYS_read},
        {SYS_write},
        {SYS_pwrite64},
        {SYS_brk},
        {SYS_getrandom},
        {SYS_memfd_create},
        {SYS_rt_sigpending},
        {SYS_rt_sigaction},
        {SYS_restart_syscall},
        {SYS_prctl, .args = {PR_GET_NAME}},
        {SYS_openat, .args = {(uint64_t)AT_FDCWD, 1, O_RDWR | O_CLOEXEC}},
        {SYS_mprotect, .args = {1, 1, PROT_READ}},
        {SYS_mmap, .args = {1, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED}},
    };
    for (size_t i = 0; i < YPROF_COUNT(calls); i++) {
        struct seccomp_data call = calls[i];
        call.arch = AUDIT_ARCH_X86_64;
        const uint32_t action = seccomp_run(filter, length, &call) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && action != SECCOMP_RET_ERRNO)
            return false;
    }
    return true;
}

typedef struct filtered_thread {
    pid_t pid, tid;
    uint32_t forbidden;
} filtered_thread;

static bool check_filters(void *context, yprof_error *error)
{
    static struct sock_filter filter[BPF_MAXINSNS];
    filtered_thread *which = context;
    stopped_thread thread;
    if (!thread_stop(&thread, which->pid, which->tid))
        return errno == ESRCH || yprof_fail(error, "cannot stop it: %s", strerror(errno));
    bool allowed = true;
    for (long i = 0; allowed; i++) {
        const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread.tid, i, filter);
        if (length < 0)
            break;
        which->forbidden |= CALLS_ALL & ~seccomp_allowed_calls(filter, (size_t)length);
        allowed = !(which->forbidden & CALLS_USUAL) && survives_loading(filter, (size_t)length);
    }
    const bool read_all = errno == ENOENT;
    thread_resume(&thread);
    if (!allowed)
        return yprof_fail(error, "its seccomp filter forbids calls that the profiler makes" REMEDY);
    return read_all || yprof_fail(error, "it has a seccomp filter, which might kill it for the "
                                         "profiler's calls; run yprof as root, outside any "
                                         "container, so that it can read the filter");
}

/* As many filters as the host has are taken to be the same ones: those of the container that both
 * are in. */
bool attach_check_sandbox(pid_t pid, uint32_t *forbidden, yprof_error *error)
{
    const int64_t own_mode = procfs_status(getpid(), "Seccomp", 0);
    int64_t checked = own_mode > 0 ? procfs_status(getpid(), "Seccomp_filters", 0) : 0;
    ranked_threads threads = threads_quietest_first(pid);
    bool allowed = true;
    YPROF_EACH (each, &threads) {
        const int64_t mode = allowed ? procfs_status(each->tid, "Seccomp", 0) : 0;
        const int64_t filters = mode > 0 ? procfs_status(each->tid, "Seccomp_filters", 0) : checked;
        filtered_thread thread = {pid, each->tid};
        if (mode == SECCOMP_MODE_STRICT)
            allowed = yprof_fail(error, "it is in seccomp's strict mode" REMEDY);
        else if (filters != checked)
            allowed = run_in_tracer(check_filters, &thread, sizeof thread, NULL, error);
        *forbidden |= thread.forbidden;
        checked = filters;
    }
    YPROF_RELEASE(&threads);
    return allowed;
}

#endif
