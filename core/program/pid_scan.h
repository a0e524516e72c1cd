/* Finds unrecordable children that were started by raw system calls, as Go starts them. No hook
 * reports those, so new pids are scanned periodically; one that is gone by that time is missed.
 */
#ifndef CORE_PROGRAM_PID_SCAN_H
#define CORE_PROGRAM_PID_SCAN_H

#include "program/procfs.h"
#include "program/unrecorded.h"

/* Zeroed but for `newest`, it is empty. */
typedef struct pid_scan {
    pid_t newest; /* of the pids scanned */
    uint64_t next_scan;
    pid_list candidates; /* of the tree and not recorded, but perhaps yet to call exec */
} pid_scan;

/* `recorded` has pids as keys. */
void pid_scan_run(pid_scan *self, const yprof_map *recorded, unrecorded *missing);
void pid_scan_close(pid_scan *self);

#endif
