#include "program/strays.h"

#include <errno.h>
#include <signal.h>

#include "program/check.h"
#include "program/witness.h"
#include "protocol/protocol.h"

enum { LOOK_INTERVAL = 50000000, MOST_PIDS_A_LOOK = 4096 };

/* And not a thread. */
static bool is_live_process(pid_t pid)
{
    return tgkill(pid, pid, 0) == 0 || errno == EPERM;
}

static bool is_unknown(pid_t pid, const yprof_map *recorded, const absentees *missing)
{
    return !yprof_map_get(recorded, pid) && !yprof_map_get(&missing->expected, pid) &&
           is_live_process(pid);
}

/* Returns whether it was reported. */
static bool judge(pid_t pid, absentees *missing)
{
    char *program = procfs_program(pid);
    yprof_error cause;
    const bool unrecordable = program && !check_recordable(program, &cause);
    if (unrecordable)
        absentees_report(missing, &cause);
    free(program);
    return unrecordable;
}

void strays_look(strays *self, const yprof_map *recorded, absentees *missing)
{
    const uint64_t now = monotonic_now();
    if (now < self->next_look)
        return;
    const pid_t newest = procfs_newest_pid();
    const pid_t seen = self->newest <= newest ? self->newest : 0; /* pids wrap */
    for (pid_t pid = newest; pid > seen && newest - pid < MOST_PIDS_A_LOOK; pid--)
        if (is_unknown(pid, recorded, missing) && pid != witness_pid() && procfs_is_descendant(pid))
            YPROF_PUSH(&self->suspects, pid);
    self->newest = newest;
    self->next_look = now + LOOK_INTERVAL;

    size_t kept = 0;
    YPROF_EACH (pid, &self->suspects)
        if (is_unknown(*pid, recorded, missing) && !judge(*pid, missing))
            self->suspects.items[kept++] = *pid;
    self->suspects.count = kept;
}

void strays_close(strays *self)
{
    YPROF_RELEASE(&self->suspects);
}
