/* From a device's ticks to the trace's clock. */
#ifndef VULKAN_CLOCK_H
#define VULKAN_CLOCK_H

#include <yprof/model.h>

typedef struct gpu_clock {
    double period; /* nanoseconds a tick */
    uint64_t mask;
    /* One moment on both clocks; the time is nil if none is known. */
    uint64_t ticks;
    int64_t time;
} gpu_clock;

/* For 1 to 64 valid bits. */
uint64_t clock_mask(uint32_t valid_bits);

/* Turns one submission's readings into times, in place; those that were lost become nil. The work
 * ran between `submitted` and `read`, which is all that is known of its time if the device's clock
 * cannot be calibrated. Leaves the first reading as the clock's known moment. */
void clock_convert(gpu_clock *self, int64_t *readings, size_t count, int64_t submitted,
                   int64_t read);

#endif
