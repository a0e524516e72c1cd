/* Finds the programs in the tree that never joined the session, and makes the trace say so. */
#ifndef CORE_PROGRAM_UNRECORDED_H
#define CORE_PROGRAM_UNRECORDED_H

#include "program/pid_namespaces.h"
#include "trace/write/recorder.h"

/* Zeroed but for its recorder, it is empty. Its maps have process keys. */
typedef struct unrecorded {
    recorder *recorder;
    yprof_interner paths;
    yprof_map expected;   /* as their parents reported them: to a path and a time */
    yprof_map sighted;    /* the same, as the host found them */
    yprof_map unexpected; /* those that joined before their parent reported them */
    yprof_map known;      /* those that ever joined, or that nothing is missing of */
    yprof_map announced;  /* those that were expected, and have not joined since */
    yprof_map nameless;   /* as the kernel reported them: to a wait status + 1 */
    /* Programs that never joined and went on to another, less the shells that only set our
     * variables. */
    int64_t launchers;
    /* Announced programs that may not have got far, whose pids in the kernel's events are unknown,
     * since they were in a pid namespace. */
    int64_t unstarted;
    bool any_reported;
} unrecorded;

/* A new process has started this program, and may have joined already. */
void unrecorded_spawned(unrecorded *self, process_key key, const char *path);
/* A process has begun to run this program, and has not joined. */
void unrecorded_expect(unrecorded *self, process_key key, const char *path);
/* The process runs a program that nobody has reported. Unless it is surely `of_program`, it counts
 * only if that cannot be recorded. */
void unrecorded_sighted(unrecorded *self, pid_t pid, bool of_program);
/* The kernel says that the process ran a program which never joined, and gives its wait status. */
void unrecorded_ran(unrecorded *self, pid_t pid, int status);
/* Its request has come, so it was only starting if it has been killed meanwhile. */
void unrecorded_asked_to_join(unrecorded *self, pid_t pid);
/* Nothing is missing of this process. */
void unrecorded_ignore(unrecorded *self, process_key key);
/* The first image of a process that did not come from a recorded fork. Its parent calls it `key`.
 */
void unrecorded_joined(unrecorded *self, pid_t pid, process_key key);
/* With its wait status. */
void unrecorded_ended(unrecorded *self, process_key key, int status);
/* Whether anything was ever heard of it. */
bool unrecorded_knows(const unrecorded *self, process_key key);

void unrecorded_report(unrecorded *self, yprof_error *cause);

/* Reports the processes still expected. Unless the tree has ended, the recent ones may yet be
 * starting, so of those only unrecordable programs are reported. */
void unrecorded_finish(unrecorded *self, bool tree_ended);

/* Whether a program that never joined could have run, given its wait status. */
bool may_have_run(int status);

#define NEVER_JOINED "never reached the profiler, whose libraries and socket it must be able to use"

#endif
