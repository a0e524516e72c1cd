/* The values that a process has left with the kernel, and will get back. An event loop may keep no
 * other pointer to a connection, or to a timer's state. */
#ifndef CORE_SNAPSHOT_REACH_KERNEL_VALUES_H
#define CORE_SNAPSHOT_REACH_KERNEL_VALUES_H

#include "snapshot/stopped_process.h"

typedef YPROF_ARRAY(uint64_t) kernel_values;

/* Both are to be released. */
kernel_values epoll_values(const stopped_process *process);
kernel_values timer_values(const stopped_process *process);

#endif
