#include "program/pid_scan.h"

#include <errno.h>
#include <signal.h>

#include "program/signal_probe.h"
#include "protocol/ticks.h"

enum { SCAN_INTERVAL = 50000000, MAX_CHECK_INTERVAL = 2000000000, MAX_PIDS_PER_SCAN = 4096 };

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

bool descends_from_recorded(pid_t pid, const yprof_map *recorded)
{
    enum { MAX_DEPTH = 64 };
    for (int depth = 0; depth < MAX_DEPTH && (pid = procfs_parent(pid)) > 0; depth++)
        if (yprof_map_get(recorded, pid))
            return true;
    return false;
}

/* Returns whether it still has to be watched. */
static bool check_candidate(candidate *each, uint64_t now, const yprof_map *recorded,
                            unrecorded *missing)
{
    if (now < each->next_check)
        return true;
    if (!is_unknown(each->pid, recorded, missing))
        return false;
    /* One that has not called exec for long is unlikely to do so soon. */
    each->next_check = now + YPROF_MIN((now - each->found) / 4, MAX_CHECK_INTERVAL);
    if (!procfs_stat(each->pid).has_called_exec)
        return true;
    unrecorded_sighted(missing, each->pid, each->of_program);
    return false;
}

bool pid_scan_run(pid_scan *self, const yprof_map *recorded, unrecorded *missing)
{
    const uint64_t now = monotonic_now();
    if (now < self->next_scan)
        return false;
    const pid_t newest = procfs_newest_pid();
    const pid_t seen = self->newest <= newest ? self->newest : 0; /* pids wrap */
    for (pid_t pid = newest; pid > seen && newest - pid < MAX_PIDS_PER_SCAN; pid--)
        if (is_unknown(pid, recorded, missing) && pid != signal_probe_pid() &&
            (self->attached ? descends_from_recorded(pid, recorded) : procfs_is_descendant(pid)))
            YPROF_PUSH(&self->candidates, {pid, descends_from_recorded(pid, recorded), now});
    self->newest = newest;
    self->next_scan = now + SCAN_INTERVAL;

    size_t kept = 0;
    YPROF_EACH (each, &self->candidates)
        if (check_candidate(each, now, recorded, missing))
            self->candidates.items[kept++] = *each;
    self->candidates.count = kept;
    return true;
}

void pid_scan_close(pid_scan *self)
{
    YPROF_RELEASE(&self->candidates);
}
