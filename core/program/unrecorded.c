#include "program/unrecorded.h"

#include <sys/wait.h>

#include "program/check.h"

void unrecorded_expect(unrecorded *self, pid_t pid, const char *path)
{
    const uint32_t id = yprof_intern(&self->paths, path, strlen(path));
    *yprof_map_slot(&self->expected, pid) = (uint64_t)id + 1;
}

void unrecorded_spawned(unrecorded *self, pid_t pid, const char *path)
{
    if (!yprof_map_remove(&self->unexpected, pid))
        unrecorded_expect(self, pid, path);
}

void unrecorded_cancel(unrecorded *self, pid_t pid)
{
    yprof_map_remove(&self->expected, pid);
}

void unrecorded_joined(unrecorded *self, pid_t pid)
{
    if (!yprof_map_remove(&self->expected, pid))
        *yprof_map_slot(&self->unexpected, pid) = 1;
}

/* One that was killed, or that its loader gave up on, may just not have got that far. */
bool may_have_run(int status)
{
    return WIFEXITED(status) && WEXITSTATUS(status) != STATUS_NOT_FOUND;
}

void unrecorded_report(unrecorded *self, yprof_error *cause)
{
    yprof_blame(cause, "a process was not recorded");
    recorder_incomplete(self->recorder, cause->text, 0);
}

static void report_if_unrecorded(unrecorded *self, uint64_t expected, bool ran)
{
    const char *path = self->paths.entries.items[expected - 1].bytes;
    yprof_error reason;
    if (check_recordable(path, &reason)) {
        if (!ran)
            return;
        yprof_fail(&reason, "%s " NEVER_JOINED, path);
    }
    unrecorded_report(self, &reason);
}

void unrecorded_ended(unrecorded *self, pid_t pid, int status)
{
    yprof_map_remove(&self->unexpected, pid);
    const uint64_t expected = yprof_map_remove(&self->expected, pid);
    if (expected)
        report_if_unrecorded(self, expected, may_have_run(status));
}

void unrecorded_finish(unrecorded *self, bool tree_ended)
{
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->expected, at));)
        report_if_unrecorded(self, at->value, tree_ended);
    yprof_map_release(&self->expected);
    yprof_map_release(&self->unexpected);
    yprof_interner_release(&self->paths);
}
