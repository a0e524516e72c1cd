/* The resident memory of the whole process tree, with each shared page counted once.
 *
 * Only a sweep over every page tells exactly what is shared. So sweeps run on a thread of their
 * own, within a budget of CPU time, and only while the answer is in doubt. Between them the total
 * errs low: a forked child still shares what it began with, and files are shared by all. */
#ifndef PLUGINS_PROC_TREE_TOTAL_H
#define PLUGINS_PROC_TREE_TOTAL_H

#include <pthread.h>
#include <stdatomic.h>
#include <yprof/support/array.h>
#include <yprof/support/map.h>

#include "readings.h"

typedef struct tree_member {
    uint32_t image;
    int64_t pid;
    int64_t bytes[KINDS];
    int64_t ring_bytes;
    int64_t duplicate_bytes; /* anonymous ones, which count for other processes */
    int64_t shares[KINDS];   /* at the last sweep */
} tree_member;

typedef YPROF_ARRAY(tree_member) tree_members;

/* A zeroed one is empty. */
typedef struct tree_total {
    tree_members members;
    yprof_map position_of; /* an image to its index + 1 */
    int64_t bytes;
    bool outdated;
    bool in_doubt;
    bool has_run; /* some process has, since the last sweep began */

    bool sweeping;
    pthread_t sweeper;
    tree_members swept; /* the sweeper's, as is the next, until it is done */
    int64_t sweep_cost;
    atomic_bool sweep_done, cancelled;
    int64_t paid_until; /* the time that has earned the sweeps so far */
} tree_total;

/* `inherited` is the anonymous memory that it shares with its parent. */
void tree_total_add(tree_total *self, uint32_t image, int64_t pid, int64_t inherited);
void tree_total_remove(tree_total *self, uint32_t image);
/* `bytes` are without the rings. */
void tree_total_update(tree_total *self, uint32_t image, const int64_t bytes[KINDS],
                       int64_t ring_bytes);
int64_t tree_total_bytes(tree_total *self);

/* At each tick: finishes a sweep, or starts one that is due. A process that runs copies shared
 * pages, which no counter shows. */
void tree_total_tick(tree_total *self, int64_t now, bool some_run);

void tree_total_release(tree_total *self);

#endif
