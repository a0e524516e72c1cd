/* What the hooks, inside the program, tell the source, inside the host. */
#ifndef WAITS_WIRE_H
#define WAITS_WIRE_H

#include <stdint.h>

#define CHANNEL "waits"
#define SETTING_THRESHOLD "waits.threshold"

typedef struct call_name {
    char call[48];
    char kind[16];
} call_name;

/* The call that a thread is in. It lies in the thread's own memory, where the host can read it. */
typedef struct current_call {
    const void *caller; /* NULL between calls */
    const char *call, *kind;
    int64_t not_before; /* CLOCK_MONOTONIC, shortly before it began */
    uint64_t owner;     /* tells the thread from a later one that gets its memory */
} current_call;

enum { WAIT_BEGAN = 1, WAIT_ENDED, NO_WAIT };

/* A call that may never return, with its stack. WAIT_ENDED or NO_WAIT follows if it does. */
typedef struct wait_began {
    uint32_t type;
    int32_t waker; /* a tid, or 0 */
    /* Unless it is NULL, the thread's next calls may come unannounced, and show only here. */
    const current_call *watch;
    uint64_t owner;
    call_name name;
} wait_began;

/* It has a stack unless the call was announced. Times are nanoseconds of CLOCK_MONOTONIC. */
typedef struct wait_ended {
    uint32_t type;
    uint32_t announced;
    int64_t start, duration;
    int64_t cpu_time; /* negative if it is not known */
    call_name name;
} wait_ended;

/* NO_WAIT is the type alone: the call was short, or busy. */

#endif
