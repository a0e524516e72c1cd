#include "program/absentees.h"

#include <sys/wait.h>

#include "program/check.h"

void absentees_expect(absentees *self, pid_t pid, const char *path)
{
    const uint32_t id = yprof_intern(&self->paths, path, strlen(path));
    *yprof_map_slot(&self->expected, pid) = (uint64_t)id + 1;
}

void absentees_spawned(absentees *self, pid_t pid, const char *path)
{
    if (!yprof_map_remove(&self->unexpected, pid))
        absentees_expect(self, pid, path);
}

void absentees_cancel(absentees *self, pid_t pid)
{
    yprof_map_remove(&self->expected, pid);
}

void absentees_joined(absentees *self, pid_t pid)
{
    if (!yprof_map_remove(&self->expected, pid))
        *yprof_map_slot(&self->unexpected, pid) = 1;
}

/* One that was killed, or that its loader gave up on, may just not have got that far. */
bool may_have_run(int status)
{
    return WIFEXITED(status) && WEXITSTATUS(status) != STATUS_NOT_FOUND;
}

void absentees_report(absentees *self, yprof_error *cause)
{
    yprof_blame(cause, "a process was not recorded");
    recorder_incomplete(self->recorder, cause->text, 0);
}

static void judge(absentees *self, uint64_t expected, bool ran)
{
    const char *path = self->paths.entries.items[expected - 1].bytes;
    yprof_error reason;
    if (check_recordable(path, &reason)) {
        if (!ran)
            return;
        yprof_fail(&reason, "%s " NEVER_JOINED, path);
    }
    absentees_report(self, &reason);
}

void absentees_ended(absentees *self, pid_t pid, int status)
{
    yprof_map_remove(&self->unexpected, pid);
    const uint64_t expected = yprof_map_remove(&self->expected, pid);
    if (expected)
        judge(self, expected, may_have_run(status));
}

void absentees_finish(absentees *self, bool tree_ended)
{
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->expected, at));)
        judge(self, at->value, tree_ended);
    yprof_map_release(&self->expected);
    yprof_map_release(&self->unexpected);
    yprof_interner_release(&self->paths);
}
