#include "program/pid_scan.h"

#include <errno.h>
#include <signal.h>

#include "program/check.h"
#include "program/signal_probe.h"
#include "protocol/ticks.h"

enum { SCAN_INTERVAL = 50000000, MAX_PIDS_PER_SCAN = 4096 };

/* And not a thread. */
static bool is_live_process(pid_t pid)
{
    return tgkill(pid, pid, 0) == 0 || errno == EPERM;
}

static bool is_unknown(pid_t pid, const yprof_map *recorded, const unrecorded *missing)
{
    return !yprof_map_get(recorded, pid) && !yprof_map_get(&missing->expected, pid) &&
           is_live_process(pid);
}

/* Returns whether it was reported. */
static bool report_if_unrecordable(pid_t pid, unrecorded *missing)
{
    char *program = procfs_program(pid);
    yprof_error cause;
    const bool unrecordable = program && !check_recordable(program, &cause);
    if (unrecordable)
        unrecorded_report(missing, &cause);
    free(program);
    return unrecordable;
}

void pid_scan_run(pid_scan *self, const yprof_map *recorded, unrecorded *missing)
{
    const uint64_t now = monotonic_now();
    if (now < self->next_scan)
        return;
    const pid_t newest = procfs_newest_pid();
    const pid_t seen = self->newest <= newest ? self->newest : 0; /* pids wrap */
    for (pid_t pid = newest; pid > seen && newest - pid < MAX_PIDS_PER_SCAN; pid--)
        if (is_unknown(pid, recorded, missing) && pid != signal_probe_pid() &&
            procfs_is_descendant(pid))
            YPROF_PUSH(&self->candidates, pid);
    self->newest = newest;
    self->next_scan = now + SCAN_INTERVAL;

    size_t kept = 0;
    YPROF_EACH (pid, &self->candidates)
        if (is_unknown(*pid, recorded, missing) && !report_if_unrecordable(*pid, missing))
            self->candidates.items[kept++] = *pid;
    self->candidates.count = kept;
}

void pid_scan_close(pid_scan *self)
{
    YPROF_RELEASE(&self->candidates);
}
