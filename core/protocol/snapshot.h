/* What the runtime tells the host for snapshots, and how an exiting process waits for its own. */
#ifndef CORE_PROTOCOL_SNAPSHOT_H
#define CORE_PROTOCOL_SNAPSHOT_H

#include <stdatomic.h>
#include <stdint.h>

enum { MAX_SAVED_REGISTERS = 8 };

/* The data of a RECORD_SNAPSHOT: the exiting thread, as it was when the program called `exit`. */
typedef struct exit_request {
    uint64_t stack_pointer, thread_pointer;
    uint64_t registers[MAX_SAVED_REGISTERS];
    uint64_t had_threads;
} exit_request;

typedef enum exit_stage {
    EXIT_NOT_ASKED,
    EXIT_ASKED,
    EXIT_QUEUED,    /* the host has seen it, and needs no more wake-ups */
    EXIT_WITHDRAWN, /* the host did not answer, so the process has gone on */
    EXIT_RELEASED,
    EXIT_UNFILTERED, /* released, and it has no seccomp filter of its own, so it can drop signals */
} exit_stage;

enum { MAX_OWN_RANGES = 4096 };

typedef struct own_range {
    _Atomic uint64_t start; /* 0 in a vacant slot */
    uint64_t size;
} own_range;

/* The runtime's anonymous memory. It lies in the process's own, so a fork copies it. */
typedef struct own_ranges {
    _Atomic uint64_t count; /* of slots that have ever been used */
    own_range slots[MAX_OWN_RANGES];
} own_ranges;

typedef struct shared_snapshots {
    atomic_uint exit_stage;   /* a futex */
    uint64_t own_ranges;      /* their address */
    uint64_t moving_block;    /* where yprof_moving_block lies, from the thread pointer */
    uint64_t resume_transfer; /* see runtime/resume_transfer.c; 0 if there is none */
} shared_snapshots;

#endif
