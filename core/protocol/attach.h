/* How the host starts the runtime in a process that is already running: it makes one of the
 * process's threads open the runtime and call one function. Once the host has read the modules,
 * which no thread has to wait for, it makes one call the other. */
#ifndef CORE_PROTOCOL_ATTACH_H
#define CORE_PROTOCOL_ATTACH_H

#include <stdint.h>

#define ATTACH_FUNCTION "yprof_attach"
#define BUILD_FUNCTION "yprof_build_hooks"

/* The loader takes equal names for one library, so each gets as many slashes as its number. */
#define ATTACH_DESCRIPTOR_NAME "/proc/self/fd/./.%.*s%d"

enum { ATTACH_MAX_LIBRARIES = 32, ATTACH_RESULT_SIZE = 4096, ATTACH_RUNNING = 1 };

/* A page of the process. The thread unmaps it as it finishes, unless the attempt has failed. */
typedef struct attach_result {
    uint64_t kept_bytes; /* its size, until all has succeeded */
    uint64_t state;      /* ATTACH_RUNNING, and at the end the page's own address */
    char cause[ATTACH_RESULT_SIZE - 2 * sizeof(uint64_t)];
} attach_result;

typedef enum hook_stage {
    HOOKS_APPLIED,
    HOOKS_PENDING, /* the process has joined, but a fork of it is no part of the session */
    HOOKS_REMOVED, /* nothing records */
} hook_stage;

/* In the process's own memory, so that a fork copies the stage along with the patches. The host
 * changes both while the threads are stopped. */
typedef struct hook_state {
    uint64_t address; /* its own */
    uint64_t stubs;   /* the address of the stub_table */
    _Atomic uint32_t stage;
} hook_state;

/* Joins the session. Bit N of `missing` asks it to open the preloaded library N, from 1. */
void yprof_attach(const char *name, attach_result *result, uint64_t missing);
void yprof_build_hooks(const char *name, attach_result *result);

#endif
