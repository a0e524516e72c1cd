/* Finds unrecorded children that were started by raw system calls, as Go starts them. No hook
 * reports those, so new pids are scanned periodically; one that is gone by that time is missed.
 */
#ifndef CORE_PROGRAM_PID_SCAN_H
#define CORE_PROGRAM_PID_SCAN_H

#include "program/procfs.h"
#include "program/unrecorded.h"

/* A process of the tree that is not recorded, but perhaps yet to call exec. */
typedef struct candidate {
    pid_t pid;
    bool of_program; /* it has a recorded ancestor */
    uint64_t found, next_check;
} candidate;

/* Zeroed but for `newest`, it is empty. */
typedef struct pid_scan {
    pid_t newest;  /* of the pids scanned */
    bool attached; /* the tree does not descend from the host */
    uint64_t next_scan;
    YPROF_ARRAY(candidate) candidates;
} pid_scan;

/* `recorded` has pids as keys. Returns whether a scan was due. */
bool pid_scan_run(pid_scan *self, const yprof_map *recorded, unrecorded *missing);
void pid_scan_close(pid_scan *self);

/* As opposed to what the host starts for itself, such as a script's commands. */
bool descends_from_recorded(pid_t pid, const yprof_map *recorded);

#endif
