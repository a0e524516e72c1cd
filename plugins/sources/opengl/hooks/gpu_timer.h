/* Times one context's frames with pairs of timestamp queries, which unlike queries of elapsed time
 * can overlap the program's own. A frame's result is read only once it is available. All functions
 * need the context to be current. */
#ifndef OPENGL_GPU_TIMER_H
#define OPENGL_GPU_TIMER_H

#include "gl.h"

enum { MAX_SEGMENTS = 64 };

/* A stretch of a frame in which the context stayed current and the program did not drain it. */
typedef struct segment {
    uint64_t serial; /* of its frame, if it is that frame's last; else 0 */
    int64_t opened, closed;
} segment;

/* Zeroed, it has not looked at its context yet. */
typedef struct gpu_timer {
    enum { TIMER_NEW, TIMER_READY, TIMER_UNSUPPORTED } state;
    int failed_calibrations;
    gl_api gl;
    unsigned queries[MAX_SEGMENTS][2];

    /* A ring. From `oldest` come those of swapped frames, from `unswapped` those of this frame. */
    segment segments[MAX_SEGMENTS];
    uint32_t oldest, unswapped, next;
    bool open;  /* `next` has its first timestamp */
    bool whole; /* no part of this frame has gone untimed */

    int64_t sum; /* of the oldest frame's segments that are read; negative if one was wrong */
    int64_t last_end;
    int64_t calibrated_at;
    uint64_t calibration; /* the GPU's clock at that time */
} gpu_timer;

/* Around a time in which the context gets no work. Each does nothing if it is done already. */
void gpu_timer_pause(gpu_timer *self);
void gpu_timer_resume(gpu_timer *self);
/* After the pause, when the thread is about to have no context. */
void gpu_timer_release(const gpu_timer *self);

/* Before a swap. Returns the serial number under which the frame's time will be sent, or 0. */
uint64_t gpu_timer_end_frame(gpu_timer *self);
/* After it: sends the times that have arrived, and starts on the next frame. */
void gpu_timer_begin_frame(gpu_timer *self, gl_loader *load);

#endif
