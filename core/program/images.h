/* The images of the process tree as the trace has them: when each began, and when and how it ended.
 */
#ifndef CORE_PROGRAM_IMAGES_H
#define CORE_PROGRAM_IMAGES_H

#include "hooks/planner.h"
#include "program/forks.h"
#include "program/program.h"
#include "program/snapshots/snapshots.h"
#include "program/unrecorded.h"
#include "rings/rings.h"

typedef struct images {
    const program_setup *host;
    program_outcome *outcome; /* fails if the first program cannot be recorded */
    rings *rings;
    yprof_map unfinished; /* a pid to its image, until its last event is taken */
    yprof_map unreaped;   /* a pid that nobody has waited for yet to its last image's id + 1 */
    yprof_map parents;    /* the pids of processes with known children, in the middle of exec */
    unrecorded unrecorded;
    hook_planner planner;
    forks forks;
    snapshots *snapshots; /* set it before the first image; images_close closes it */
    pid_t attached;       /* it may have children from before the recording */
    pid_namespaces namespaces;
    size_t next_inspected;
} images;

typedef struct joining_process {
    pid_t pid;
    pid_t own_pid; /* differs in another pid namespace */
    pid_t parent;
    const char *command;
    bool first;
    bool spawned;  /* it comes from no recorded image, by fork or by exec */
    uint64_t fork; /* as in handshake_request */
    bool forked;   /* even if `fork` is 0 */
} joining_process;

/* The arguments must outlive it. `message` gets `context`, as in rings_setup. */
void images_open(images *self, const program_setup *host, program_outcome *outcome,
                 shared_session *session, message_fn *message, void *context);
/* Those that are left stay running in the trace. */
void images_close(images *self, bool tree_ended);

/* The process's earlier image must have been drained. This takes over `memory`. */
void images_begin(images *self, const joining_process *process, image_memory memory);

/* The process's image writes no more; the next drain ends it. */
void images_died(images *self, pid_t pid);
/* The same, because its next image has joined. Returns the process's parent. */
pid_t images_replaced(images *self, pid_t pid);

/* Looks in /proc for what raw system calls hide: an exec, or a child that has come and gone. An
 * ended process shows the latter until it is reaped. */
void images_inspect(images *self, pid_t pid);
/* The same for a few images, in turn. */
void images_inspect_some(images *self);

/* With its wait status. */
void images_reaped(images *self, pid_t pid, int status);

/* The address of the hook_state in a process that is being recorded, or 0. */
uint64_t images_hook_state(const images *self, pid_t pid);

/* As yprof_host.ring_bytes. */
int64_t images_ring_bytes(const images *self, pid_t pid);

void images_not_recorded(images *self, bool first, const char *command, const char *cause);

/* The exit status that a shell gives for a wait status. */
int shell_status(int status);

#endif
