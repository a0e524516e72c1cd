/* Waiting and timing, by whatever means the program's sandbox has left. */
#ifndef CORE_RUNTIME_WAITING_H
#define CORE_RUNTIME_WAITING_H

#include "runtime/process_image.h"

/* Waits until the word may have changed, for less than a second. Returns about how many nanoseconds
 * that took, and never more than `limit`, so that time spent stopped does not count. */
uint64_t wait_for_change(const atomic_uint *word, uint32_t value, uint64_t limit);

/* The sum of this thread's waits. */
uint64_t thread_time_waited(void);

/* As ticks_now, or 0 if no clock may be read. */
uint64_t allowed_ticks(void);

void wake_host(void);

/* How long the host has done nothing. Zeroed, it has just begun to count. */
typedef struct host_silence {
    uint32_t progress;
    uint64_t length;
} host_silence;

/* Adds a wait, and returns whether HOST_TIMEOUT has passed. */
bool host_silence_count(host_silence *self, uint64_t waited);
/* The same, but then it ends the recording of this image. */
void host_silence_add(host_silence *self, process_image *image, uint64_t waited);

/* For what would be held up by a stuck host again and again, such as each new child.
 * Ends the recording if the host has done nothing since a call HOST_TIMEOUT ago. */
void check_host_progress(process_image *image);

/* The stamp for an image that does not use the processor's counter: above all its earlier ones. */
uint64_t next_stamp(process_image *image);

#endif
