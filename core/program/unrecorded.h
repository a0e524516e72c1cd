/* Finds the programs in the tree that never joined the session, and makes the trace say so. */
#ifndef CORE_PROGRAM_UNRECORDED_H
#define CORE_PROGRAM_UNRECORDED_H

#include <sys/types.h>

#include "trace/write/recorder.h"

/* Zeroed but for its recorder, it is empty. */
typedef struct unrecorded {
    recorder *recorder;
    yprof_interner paths;
    yprof_map expected;   /* a pid to its path + 1 */
    yprof_map unexpected; /* the pids that joined before their parent reported them */
} unrecorded;

/* A new process has started this program, and may have joined already. */
void unrecorded_spawned(unrecorded *self, pid_t pid, const char *path);
/* A process has begun to run this program, and has not joined. */
void unrecorded_expect(unrecorded *self, pid_t pid, const char *path);
void unrecorded_cancel(unrecorded *self, pid_t pid);
/* The first image of a process that did not come from a recorded fork. */
void unrecorded_joined(unrecorded *self, pid_t pid);
/* With its wait status. */
void unrecorded_ended(unrecorded *self, pid_t pid, int status);

void unrecorded_report(unrecorded *self, yprof_error *cause);

/* Reports the processes still expected. Unless the tree has ended they may yet be starting, so then
 * only unrecordable programs are reported. */
void unrecorded_finish(unrecorded *self, bool tree_ended);

/* Whether a program that never joined could have run, given its wait status. */
bool may_have_run(int status);

#define NEVER_JOINED "never reached the profiler, whose libraries and socket it must be able to use"

#endif
