/* The arguments of vkQueueSubmit or vkQueueSubmit2, behind one interface. */
#ifndef VULKAN_LAYER_BATCHES_H
#define VULKAN_LAYER_BATCHES_H

#include "layer.h"

typedef struct batch_list {
    uint32_t count;
    const VkSubmitInfo *submits;
    const VkSubmitInfo2 *submits2;
    PFN_vkQueueSubmit2 submit2; /* NULL for vkQueueSubmit */
} batch_list;

/* A command buffer of ours that goes into one of the program's batches. */
typedef struct insertion {
    uint32_t batch;
    uint32_t after;
    VkCommandBuffer buffer;
} insertion;

const void *batch_chain(const batch_list *self, uint32_t batch);
uint32_t batch_length(const batch_list *self, uint32_t batch);
VkCommandBuffer batch_buffer(const batch_list *self, uint32_t batch, uint32_t index);
/* False if a structure in the chain has an entry for each buffer. We cannot replace it, since the
 * structures before it may be of unknown size and so cannot be copied. */
bool batch_can_grow(const batch_list *self, uint32_t batch);

/* Passes the call on. The insertions are in order, and change only a copy. */
VkResult batches_submit(const batch_list *self, const device *owner, VkQueue handle, VkFence fence,
                        const insertion *insertions, size_t insertion_count);

#endif
