/* What the hooks, inside the program, tell the source, inside the host. Times are nanoseconds of
 * CLOCK_MONOTONIC. */
#ifndef OPENGL_WIRE_H
#define OPENGL_WIRE_H

#include <stdint.h>

#define CHANNEL "opengl"
#define SETTING_GPU_TIME "opengl.gpu_time"

typedef enum message_type {
    MESSAGE_CONTEXT = 1, /* the first one became current */
    MESSAGE_SWAP,
    MESSAGE_GPU_TIME,
    MESSAGE_WAIT, /* with a stack; only without the `waits` source */
} message_type;

typedef struct message {
    uint64_t type;
    union {
        struct {
            uint64_t serial; /* 0 unless MESSAGE_GPU_TIME is to follow */
        } swap;
        struct {
            uint64_t serial;
            int64_t submitted, end;
            int64_t duration; /* 0 if it was not measured after all */
        } gpu;
        struct {
            int64_t duration;
            char call[40], kind[16];
        } wait;
    };
} message;

#endif
