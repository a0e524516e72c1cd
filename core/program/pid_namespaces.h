/* A process in another pid namespace names its children by pids that mean nothing to the host. */
#ifndef CORE_PROGRAM_PID_NAMESPACES_H
#define CORE_PROGRAM_PID_NAMESPACES_H

#include <yprof/support/map.h>

#include "program/procfs.h"

/* A namespace's id above a pid there. The host's has id 0, so its pids are their own keys. */
typedef uint64_t process_key;

/* Zeroed, it is the host's. */
typedef struct pid_namespace {
    uint32_t id;
    uint32_t depth;
} pid_namespace;

/* Zeroed, it is empty. */
typedef struct pid_namespaces {
    yprof_map ids; /* by procfs_namespace */
    uint32_t count;
    yprof_map pids; /* a key from another namespace to the host's pid */
} pid_namespaces;

/* Finds the namespace of a new process, and returns the key by which its parent knows it. */
process_key pid_namespaces_add(pid_namespaces *self, pid_t pid, pid_namespace parents,
                               pid_namespace *own);

/* The host's pid if the process has joined, and otherwise a key that no such pid equals. With
 * `ended`, the pid is forgotten, since a new process may get it. */
process_key pid_namespaces_find(pid_namespaces *self, pid_namespace in, pid_t pid, bool ended);

void pid_namespaces_close(pid_namespaces *self);

static inline bool is_host_pid(process_key key)
{
    return !(key >> 32);
}

#endif
