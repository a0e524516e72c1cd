/* What is measured in a snapshot. Each pass has two halves: one that looks at the process while it
 * is stopped, and one that stores the results. */
#ifndef CORE_SNAPSHOT_PASSES_H
#define CORE_SNAPSHOT_PASSES_H

#include "snapshot/reach/reach.h"
#include "snapshot/resident/resident.h"
#include "snapshot/stopped_process.h"

/* What the passes keep from one snapshot to the next. Only the recorder's thread uses it. */
typedef struct snapshot_passes {
    recorder *recorder;
    resident_tables resident;
} snapshot_passes;

typedef struct snapshot_results {
    yprof_error no_reach; /* why reach was not measured; "" if it was */
    resident_results resident;
    reach_scan *reach;
} snapshot_results;

/* On the recorder's thread, once the heaps are copied. */
void passes_prepare(snapshot_passes *self, const stopped_process *process,
                    snapshot_results *results);

/* While the process is stopped. It may run on any thread, and for several processes at once. */
void passes_measure(const stopped_process *process, snapshot_results *results);

/* On the recorder's thread, once the process runs again, but before any of its later events. */
void passes_store(snapshot_passes *self, const stopped_process *process, snapshot_results *results);

/* Whether they were stored or not; they may still be all zero. */
void passes_release_results(snapshot_results *results);

void passes_close(snapshot_passes *self);

#endif
