/* Brings the runtime into a process that is already running. See docs/attach.md. */
#ifndef CORE_PROGRAM_ATTACH_ATTACH_H
#define CORE_PROGRAM_ATTACH_ATTACH_H

#include <stdint.h>
#include <sys/types.h>
#include <yprof/error.h>

#include "program/environment.h"
#include "program/stopped_threads.h"

/* Whatever can be found against it without changing the process. */
bool attach_check(pid_t pid, yprof_error *error);
/* Adds to `forbidden` the CALLS_ that its filters forbid and that recording can do without. */
bool attach_check_sandbox(pid_t pid, uint32_t *forbidden, yprof_error *error);

/* Makes an unbound socket one of the process's network namespace. */
bool attach_move_socket(pid_t pid, int listener, yprof_error *error);

typedef struct attach_setup {
    pid_t pid;
    const environment *environment; /* with the runtime as its first library */
    const char *session;
    /* Answers the process, and waits a moment for it if it wants nothing. */
    idle_task serve;
} attach_setup;

/* Returns once the process has joined the session and built its hooks' stubs. */
bool attach_load(const attach_setup *setup, yprof_error *error);

/* Applies or removes the patches, with all threads stopped for a moment. `state` is the address of
 * the process's hook_state. */
bool attach_switch_hooks(pid_t pid, uint64_t state, bool apply, yprof_error *error);

#endif
