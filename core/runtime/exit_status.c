#include "runtime/exit_status.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "runtime/env_vars.h"
#include "runtime/exit_snapshot.h"
#include "runtime/preloads.h"
#include "runtime/ring_writer.h"
#include "runtime/thread_counter.h"

INTERPOSE(_exit)
INTERPOSE(wait4)
INTERPOSE(waitid)

void set_exit_reason(process_image *image, exit_reason kind)
{
    stop_counter_if_thread_lacks_it(image);
    image->shared->exit_ticks =
        image->shared->counts_stamps ? next_stamp(image) : ticks_now(true, true);
    image->shared->exit_reason = kind;
}

void report_not_spawned(void)
{
    if (image_current())
        send_data_record(RECORD_NOT_SPAWNED, (uint64_t)getpid(), NULL, 0, NULL);
}

/* A JVM writes its perf map as it exits, and the host compares that with its memory. */
static void wait_for_perf_map(void)
{
    ring_writer *writer = unwind_met_generated_code() ? writer_enter(NULL) : NULL;
    if (!writer)
        return;
    const uint64_t note = NOTE_GENERATED;
    if (writer_put_data(writer, RECORD_CODE, 0, &note, sizeof note, NULL))
        writer_wait_for_host(writer);
    writer_leave(writer);
}

static void report_exit(int status, bool in_handler)
{
    process_image *image = image_owned();
    if (image) {
        if (image->forks)
            send_data_record(RECORD_EXITING, 0, NULL, 0, NULL);
        wait_for_perf_map();
        snapshot_before_exit(image, in_handler);
        image->shared->exit_status = (uint8_t)status;
        set_exit_reason(image, REASON_EXIT);
    } else {
        report_not_spawned();
    }
}

/* It is registered before the loader's, so it runs after the destructors. */
static void after_exit_handlers(int status, void *unused)
{
    (void)unused;
    report_exit(status, true);
}

static void after_quick_exit_handlers(void)
{
    process_image *image = image_owned();
    if (image)
        snapshot_before_exit(image, false);
}

void follow_fork_and_exit(void)
{
    static bool following;
    if (following)
        return;
    following = true;
    yprof_own_depth++;
    pthread_atfork(image_before_fork, image_after_fork, image_after_fork);
    on_exit(after_exit_handlers, NULL);
    at_quick_exit(after_quick_exit_handlers);
    yprof_own_depth--;
}

__attribute__((constructor)) static void start(void)
{
    const bool recorded = image_current();
    if (preloads_close_descriptors(env_find(environ, PRELOAD_VARIABLE) ?: ""))
        env_remove_preloads();
    if (recorded)
        follow_fork_and_exit();
}

EXPORT void _exit(int status)
{
    report_exit(status, false);
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status)
{
    _exit(status);
}

/* Only its parent learns which signal killed a process. */
void report_reaped(pid_t pid, int status, int options)
{
    const reaped_child child = {status, (options & (__WALL | __WCLONE)) != 0};
    if (WIFEXITED(status) || WIFSIGNALED(status))
        send_data_record(RECORD_REAPED, (uint64_t)pid, &child, sizeof child, NULL);
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    int own_status = 0;
    int *result = status ? status : &own_status;
    const pid_t child = NEXT(wait4)(pid, result, options, usage);
    if (child > 0)
        report_reaped(child, *result, options);
    return child;
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage)
{
    return wait4(-1, status, options, usage);
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options)
{
    return wait4(pid, status, options, NULL);
}

EXPORT pid_t wait(int *status)
{
    return wait4(-1, status, 0, NULL);
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *child, int options)
{
    const int result = NEXT(waitid)(type, id, child, options);
    if (result != 0 || !child || !child->si_pid)
        return result;
    if (child->si_code == CLD_EXITED)
        report_reaped(child->si_pid, W_EXITCODE(child->si_status, 0), options);
    else if (child->si_code == CLD_KILLED || child->si_code == CLD_DUMPED)
        report_reaped(child->si_pid, W_EXITCODE(0, child->si_status), options);
    return result;
}
