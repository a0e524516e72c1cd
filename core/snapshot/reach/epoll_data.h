/* The values that a process has left with epoll. An event loop may keep no other pointer to a
 * connection. */
#ifndef CORE_SNAPSHOT_REACH_EPOLL_DATA_H
#define CORE_SNAPSHOT_REACH_EPOLL_DATA_H

#include <stdint.h>
#include <sys/types.h>
#include <yprof/support/array.h>

typedef YPROF_ARRAY(uint64_t) epoll_values;

/* To be released. */
epoll_values epoll_data_of(pid_t pid);

#endif
