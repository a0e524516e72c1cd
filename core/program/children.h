/* The host's children. It adopts every orphan of the tree, so the tree has ended when it has none.
 */
#ifndef CORE_PROGRAM_CHILDREN_H
#define CORE_PROGRAM_CHILDREN_H

#include "program/procfs.h"

typedef struct children {
    /* Those from before the program, such as the `tee` of a shell's `2> >(tee log)`. */
    pid_list inherited;
} children;

void children_open(children *self);
void children_close(children *self);

/* The next child that has ended or stopped, or 0. It stays in /proc until it is reaped. */
pid_t children_next(void);
/* Gives its wait status. False if it has been continued meanwhile. */
bool children_reap(pid_t pid, int *status);

bool children_remain(const children *self);

/* Tells the user which processes the host is waiting for. */
void children_announce(const children *self);

#endif
