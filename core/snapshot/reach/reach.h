/* The pass that finds which blocks of the default heap are lost, and who holds the others. */
#ifndef CORE_SNAPSHOT_REACH_REACH_H
#define CORE_SNAPSHOT_REACH_REACH_H

#include "snapshot/stopped_process.h"

typedef struct reach_scan reach_scan;

/* On the recorder's thread. The process must have a default heap, and outlive the scan. */
reach_scan *reach_new(const stopped_process *process, recorder *owner);
/* `self` may be NULL. */
void reach_free(reach_scan *self);

/* On any thread, while the process is stopped. The error is a clause for after "not measured:". */
bool reach_measure(reach_scan *self, yprof_error *error);

/* On the recorder's thread, after reach_measure has succeeded. */
void reach_store(reach_scan *self, recorder *owner);

#endif
