/* The kernel's own report of each fork, exec and exit. It shows the programs that raw system calls
 * start, however brief they are. Containers do not get it, nor ordinary users before Linux 6.6. */
#ifndef CORE_PROGRAM_KERNEL_EVENTS_H
#define CORE_PROGRAM_KERNEL_EVENTS_H

#include "program/unrecorded.h"

typedef struct kernel_events {
    int socket;        /* -1 if there are no events */
    yprof_map members; /* the pids of the tree, each to a member_state */
} kernel_events;

/* Follows the `recorded` pids from now on, if the kernel allows it. */
void kernel_events_open(kernel_events *self, const yprof_map *recorded);
/* Read first. Tells `missing` of the programs whose last event is still on its way. */
void kernel_events_close(kernel_events *self, unrecorded *missing);

/* Tells `missing` of the programs that have ended or been replaced without joining. */
void kernel_events_read(kernel_events *self, const yprof_map *recorded, unrecorded *missing);
/* Read first, so that its exec is known. */
void kernel_events_joined(kernel_events *self, pid_t pid);

#endif
