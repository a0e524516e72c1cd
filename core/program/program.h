/* Runs a program, or attaches to one, and records its whole process tree. Loop thread. */
#ifndef CORE_PROGRAM_PROGRAM_H
#define CORE_PROGRAM_PROGRAM_H

#include <uv.h>

#include "symbols/resolver.h"
#include "trace/write/recorder.h"

typedef struct program program;

typedef void program_record_fn(void *context, const yprof_record *record);

typedef struct program_setup {
    uv_loop_t *loop;
    recorder *recorder;
    resolver *resolver;
    int64_t origin;      /* CLOCK_MONOTONIC at time 0 */
    const char *runtime; /* the path of the runtime library */
    int kept_signal;     /* one that the session has a use for, and the program never gets; or 0 */
    bool no_snapshots;

    void *context;
    void (*image_began)(void *context, const yprof_image *image);
    void (*image_ended)(void *context, const yprof_image *image);
    /* It stands still for a snapshot, and none of its memory has been read yet. */
    void (*image_paused)(void *context, const yprof_image *image);
    /* After each round of events, none of which is still held back: the moment to commit. */
    void (*drained)(void *context);
    /* Once: the tree has ended, or recording stopped and there is no first process to wait for. */
    void (*done)(void *context);
} program_setup;

typedef struct program_outcome {
    bool ended;  /* false if the first process was left running */
    int status;  /* its exit status, or 128 + the signal */
    bool failed; /* it could not be recorded, for the cause below */
    yprof_error cause;
} program_outcome;

program *program_new(const program_setup *setup);

/* Before it starts; as yprof_host.preload, getenv, setenv, share and listen. */
void program_preload(program *self, const char *library);
const char *program_getenv(const program *self, const char *name);
void program_setenv(program *self, const char *name, const char *value);
void program_share(program *self, const char *key, const char *value);
void program_listen(program *self, const char *channel, program_record_fn *callback, void *context);

/* Whether `command` can be started and recorded; if not, `status` is 125, 126 or 127. */
bool program_check(const char *command, int *status, yprof_error *error);
/* From here until `done`, signals are the program's: see docs/recording.md. */
bool program_start(program *self, char *const *arguments, int *status, yprof_error *error);

/* The same two for a process that is already running. Recording ends with it, or at a signal that
 * asks the host to end; `done` never waits for it. */
bool program_check_attach(pid_t pid, int *status, yprof_error *error);
bool program_attach(program *self, pid_t pid, int *status, yprof_error *error);

typedef struct snapshot_outcome {
    const char *process; /* as "redis-server (pid 12)" */
    uint32_t index;
    const char *failure, *no_reach; /* as in the table `snapshots` */
} snapshot_outcome;

typedef struct snapshot_request {
    void (*report)(struct snapshot_request *self, const snapshot_outcome *outcome);
    size_t pending; /* the processes that are still to come */
} snapshot_request;

/* Asks for a snapshot of every process. Each is reported once it is with the recorder, unless it
 * has ended first. The request must last while it is pending, and be the only one. */
bool program_request_snapshot(program *self, snapshot_request *request, yprof_error *error);

/* Takes the last events and lets the tree run on unrecorded. With `wait`, `done` comes only when
 * the first process has ended. Safe from any callback, and more than once. The recorder is left
 * alone by the time a timer fires that was started after this call. */
void program_stop(program *self, bool wait);

/* As yprof_host.ring_bytes. */
int64_t program_ring_bytes(const program *self, pid_t pid);

const program_outcome *program_result(const program *self);

/* Closes its handles; run the loop afterwards, which frees it. */
void program_close(program *self);

#endif
