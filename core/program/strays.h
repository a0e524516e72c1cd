/* Finds unrecordable children that were started past the C library, as Go starts them. Nothing
 * tells of those, so new pids are looked at now and then; one that is gone by that time is missed.
 */
#ifndef CORE_PROGRAM_STRAYS_H
#define CORE_PROGRAM_STRAYS_H

#include "program/absentees.h"
#include "program/procfs.h"

/* Zeroed but for `newest`, it is empty. */
typedef struct strays {
    pid_t newest; /* of the pids looked at */
    uint64_t next_look;
    pid_list suspects; /* of the tree and not recorded, but perhaps yet to call exec */
} strays;

/* `recorded` has pids as keys. */
void strays_look(strays *self, const yprof_map *recorded, absentees *missing);
void strays_close(strays *self);

#endif
