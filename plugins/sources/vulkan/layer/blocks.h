/* Timestamp queries, handed out a block at a time. Hold the device's lock. */
#ifndef VULKAN_LAYER_BLOCKS_H
#define VULKAN_LAYER_BLOCKS_H

#include "layer.h"

/* Even, so that no reset falls between the two timestamps of a pass. */
enum { BLOCK_QUERIES = 32 };

struct block {
    VkQueryPool pool;
    uint32_t first;
    uint32_t references; /* of the command buffers that write it, and of unread copies */
    uint32_t unread;     /* copies */
    const queue *user;   /* of the latest copy */
    bool contested;      /* two queues may have written it since it was last wholly read */
};

/* Queries that a command buffer writes one after another. It holds a reference to the block. */
typedef struct query_run {
    block *block;
    uint32_t first;
    uint32_t count;
} query_run;

/* A block with one reference, or NULL if the driver has no more. */
block *block_take(device *owner);
void block_release(device *owner, block *self);
void blocks_free(device *owner);

#endif
