/* Timestamp queries, handed out a block at a time. Hold the device's lock. */
#ifndef VULKAN_LAYER_QUERY_BLOCKS_H
#define VULKAN_LAYER_QUERY_BLOCKS_H

#include "layer.h"

/* Even, so that no reset falls between the two timestamps of a pass. */
enum { BLOCK_QUERIES = 32 };

struct query_block {
    VkQueryPool pool;
    uint32_t first;
    uint32_t references;   /* of the command buffers that write it, and of unread copies */
    uint32_t unread;       /* copies */
    const queue *user;     /* of the latest copy */
    bool shared_by_queues; /* two queues may have written it since it was last wholly read */
};

/* Queries that a command buffer writes one after another. It holds a reference to the block. */
typedef struct query_run {
    query_block *block;
    uint32_t first;
    uint32_t count;
} query_run;

/* A block with one reference, or NULL if the driver has no more. */
query_block *query_block_acquire(device *owner);
void query_block_release(device *owner, query_block *self);
void query_blocks_free(device *owner);

#endif
