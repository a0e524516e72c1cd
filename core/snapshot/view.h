/* Fills in a stopped_process, whose ids, `reader` and threads are set. Call these in this order. */
#ifndef CORE_SNAPSHOT_VIEW_H
#define CORE_SNAPSHOT_VIEW_H

#include "base/string_list.h"
#include "snapshot/stopped_process.h"

/* The recorder's thread. False if the process has inherited blocks that are not known. */
bool process_copy_heaps(stopped_process *self, const recorder *trace);

/* These two fail with errno. */
bool process_read_mappings(stopped_process *self);
bool process_read_pages(stopped_process *self);

/* `table` is the address of the runtime's own_ranges, and `libraries` has the names, without their
 * folders, of the files that yprof preloads. */
void process_find_own(stopped_process *self, uint64_t table, const string_list *libraries);

/* Sets each thread's `moving`. `offset` is as in shared_snapshots.moving_block. */
void process_find_moving(stopped_process *self, uint64_t offset);

void process_release(stopped_process *self);

/* A descriptor of /proc/PID/NAME, or -1 with errno. */
int process_open(const stopped_process *self, const char *name);

#endif
