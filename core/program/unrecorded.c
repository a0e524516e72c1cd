#include "program/unrecorded.h"

#include <sys/wait.h>

#include "program/check.h"
#include "protocol/ticks.h"

/* A program that has not joined after this long is not just starting. */
enum { START_SECONDS = 3 };

static uint64_t seconds_now(void)
{
    return monotonic_now() / 1000000000;
}

static void remember(unrecorded *self, yprof_map *programs, process_key key, const char *path)
{
    const uint32_t id = yprof_intern(&self->paths, path, strlen(path));
    *yprof_map_slot(programs, key) = seconds_now() << 32 | (id + 1);
    *yprof_map_slot(&self->known, key) = true;
}

void unrecorded_expect(unrecorded *self, process_key key, const char *path)
{
    remember(self, &self->expected, key, path);
    *yprof_map_slot(&self->announced, key) = true;
}

void unrecorded_spawned(unrecorded *self, process_key key, const char *path)
{
    if (!yprof_map_remove(&self->unexpected, key))
        unrecorded_expect(self, key, path);
}

void unrecorded_sighted(unrecorded *self, pid_t pid, bool of_program)
{
    if (yprof_map_get(&self->sighted, pid))
        return;
    char *path = procfs_program(pid) ?: procfs_command(pid);
    yprof_error cause;
    if (!check_recordable(path, &cause))
        unrecorded_report(self, &cause);
    else if (of_program && *path)
        remember(self, &self->sighted, pid, path);
    free(path);
}

void unrecorded_ran(unrecorded *self, pid_t pid, int status)
{
    *yprof_map_slot(&self->nameless, pid) = (uint64_t)status + 1;
}

void unrecorded_asked_to_join(unrecorded *self, pid_t pid)
{
    const uint64_t ended = yprof_map_get(&self->nameless, pid);
    if (ended && !may_have_run((int)ended - 1))
        yprof_map_remove(&self->nameless, pid);
}

void unrecorded_ignore(unrecorded *self, process_key key)
{
    yprof_map_remove(&self->expected, key);
    yprof_map_remove(&self->sighted, key);
    yprof_map_remove(&self->announced, key);
    *yprof_map_slot(&self->known, key) = true;
}

void unrecorded_joined(unrecorded *self, pid_t pid, process_key key)
{
    if (!yprof_map_remove(&self->expected, key) && !yprof_map_get(&self->expected, pid))
        *yprof_map_slot(&self->unexpected, pid) = true;
}

bool unrecorded_knows(const unrecorded *self, process_key key)
{
    return yprof_map_get(&self->known, key);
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
    self->any_reported = true;
}

static void report_if_unrecorded(unrecorded *self, uint64_t expected, bool ran)
{
    const char *path = self->paths.entries.items[(uint32_t)expected - 1].bytes;
    yprof_error reason;
    if (check_recordable(path, &reason)) {
        if (!ran && seconds_now() - (expected >> 32) < START_SECONDS)
            return;
        yprof_fail(&reason, "%s " NEVER_JOINED, path);
    }
    unrecorded_report(self, &reason);
}

void unrecorded_ended(unrecorded *self, process_key key, int status)
{
    yprof_map_remove(&self->unexpected, key);
    const uint64_t sighted = yprof_map_remove(&self->sighted, key);
    const uint64_t expected = yprof_map_remove(&self->expected, key) ?: sighted;
    self->unstarted += expected && !is_host_pid(key) && !may_have_run(status);
    if (expected)
        report_if_unrecorded(self, expected, may_have_run(status));
}

/* Any other report is likely to be of the same process, and has its name. One that was announced
 * and may not have got far has been judged already. */
static void report_nameless(unrecorded *self)
{
    yprof_error reason;
    yprof_fail(&reason, "a brief program that started another " NEVER_JOINED);
    if (self->launchers > 0 && !self->any_reported)
        unrecorded_report(self, &reason);
    for (const yprof_map_entry *at = NULL;
         !self->any_reported && (at = yprof_map_next(&self->nameless, at));) {
        if (!may_have_run((int)at->value - 1) &&
            (yprof_map_get(&self->announced, at->key) || self->unstarted-- > 0))
            continue;
        yprof_fail(&reason, "a brief program with the pid %d " NEVER_JOINED, (int)at->key);
        unrecorded_report(self, &reason);
    }
}

void unrecorded_finish(unrecorded *self, bool tree_ended)
{
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->expected, at));)
        report_if_unrecorded(self, at->value, tree_ended);
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->sighted, at));)
        if (!yprof_map_get(&self->expected, at->key))
            report_if_unrecorded(self, at->value, tree_ended);
    report_nameless(self);
    yprof_map_release(&self->nameless);
    yprof_map_release(&self->expected);
    yprof_map_release(&self->sighted);
    yprof_map_release(&self->unexpected);
    yprof_map_release(&self->known);
    yprof_map_release(&self->announced);
    yprof_interner_release(&self->paths);
}
