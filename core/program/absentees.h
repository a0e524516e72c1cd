/* Finds the programs in the tree that never joined the session, and makes the trace say so. */
#ifndef CORE_PROGRAM_ABSENTEES_H
#define CORE_PROGRAM_ABSENTEES_H

#include <sys/types.h>

#include "trace/write/recorder.h"

/* Zeroed but for its recorder, it is empty. */
typedef struct absentees {
    recorder *recorder;
    yprof_interner paths;
    yprof_map expected;   /* a pid to its path + 1 */
    yprof_map unexpected; /* the pids that joined before their parent told of them */
} absentees;

/* A new process has started this program, and may have joined already. */
void absentees_spawned(absentees *self, pid_t pid, const char *path);
/* A process has begun to run this program, and has not joined. */
void absentees_expect(absentees *self, pid_t pid, const char *path);
void absentees_cancel(absentees *self, pid_t pid);
/* The first image of a process that did not come from a recorded fork. */
void absentees_joined(absentees *self, pid_t pid);
/* With its wait status. */
void absentees_ended(absentees *self, pid_t pid, int status);

void absentees_report(absentees *self, yprof_error *cause);

/* Judges those still expected, who may yet be starting unless the tree has ended. */
void absentees_finish(absentees *self, bool tree_ended);

/* Whether a program that never joined could have run, given its wait status. */
bool may_have_run(int status);

#define NEVER_JOINED "never reached the profiler, whose libraries and socket it must be able to use"

#endif
