/* Brings the timestamps of one submission to the host. Hold the device's lock. */
#ifndef VULKAN_LAYER_READBACK_H
#define VULKAN_LAYER_READBACK_H

#include "recording.h"

/* Mapped memory for one run. */
typedef struct page {
    VkBuffer buffer;
    VkDeviceSize offset;
    const uint64_t *ticks;
} page;

typedef struct page_slab {
    VkBuffer buffer;
    VkDeviceMemory memory;
} page_slab;

typedef struct run_copy {
    query_run run;
    page page; /* none if the run is not copied */
} run_copy;

struct readback {
    readback *next;
    uint64_t serial;
    VkFence fence;
    bool fenced; /* false if its fence could not be submitted: a later fence then covers it */
    YPROF_ARRAY(VkCommandBuffer) buffers;
    size_t buffers_used;
    YPROF_ARRAY(run_copy) copies;
    size_t copied; /* how many of them are recorded in a buffer */
};

struct queue {
    VkQueue handle;
    device *device;
    uint32_t family;
    uint32_t index;

    /* Held through a submission, since some queues may be entered by several threads at once. */
    pthread_mutex_t lock;
    byte_array steps;

    VkCommandPool pool;
    readback *oldest, *newest; /* submitted and unread */
    readback *spare;
    YPROF_ARRAY(page) spare_pages;
    YPROF_ARRAY(page_slab) slabs;
    YPROF_ARRAY(uint64_t) ticks;
};

/* One with capacity for this many runs, or NULL. */
readback *readback_begin(queue *owner, uint64_t serial, size_t runs);
/* Adds one execution of a buffer. */
void readback_add(queue *owner, readback *self, const recording *executed);
/* Drops the results of this buffer's last execution if the next overwrites them before a copy. */
void readback_overwrite(queue *owner, readback *self, const recording *executed);
/* A command buffer that copies all that was added since the last, or NULL. */
VkCommandBuffer readback_record(queue *owner, readback *self);
/* One of these ends it: the program's submission was made, or it was not. */
void readback_submitted(queue *owner, readback *self, bool fenced);
void readback_cancel(queue *owner, readback *self);

/* Sends the results that are ready, on every queue. Never waits. */
void readbacks_collect(device *owner);
/* Waits up to this many nanoseconds for each queue first. */
void readbacks_finish(device *owner, uint64_t timeout);
void readbacks_free(queue *owner);

/* pages.c. A page without a buffer if there is no memory. */
page page_acquire(queue *owner);
void pages_free(queue *owner);

/* queues.c */
void queue_free(queue *self);
/* After a call during which the device may have finished work. It takes the lock itself, and passes
 * the result on. */
VkResult collect_after(device *owner, VkResult result);

#endif
