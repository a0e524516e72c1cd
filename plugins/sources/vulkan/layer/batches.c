#include "batches.h"

typedef struct batch_copy {
    YPROF_ARRAY(VkSubmitInfo) submits;
    YPROF_ARRAY(VkSubmitInfo2) submits2;
    YPROF_ARRAY(VkCommandBuffer) handles;
    YPROF_ARRAY(VkCommandBufferSubmitInfo) infos;
} batch_copy;

const void *batch_chain(const batch_list *self, uint32_t batch)
{
    return self->submit2 ? self->submits2[batch].pNext : self->submits[batch].pNext;
}

uint32_t batch_length(const batch_list *self, uint32_t batch)
{
    return self->submit2 ? self->submits2[batch].commandBufferInfoCount
                         : self->submits[batch].commandBufferCount;
}

VkCommandBuffer batch_buffer(const batch_list *self, uint32_t batch, uint32_t index)
{
    return self->submit2 ? self->submits2[batch].pCommandBufferInfos[index].commandBuffer
                         : self->submits[batch].pCommandBuffers[index];
}

bool batch_can_grow(const batch_list *self, uint32_t batch)
{
    return !find_in_chain(batch_chain(self, batch), VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
}

/* Lists every buffer in the forms of both calls. Nothing may move afterwards: the batches point
 * into them. */
static bool copy_batches(batch_copy *copy, const batch_list *self, const insertion *next,
                         const insertion *end)
{
    size_t total = (size_t)(end - next);
    for (uint32_t batch = 0; batch < self->count; batch++)
        total += batch_length(self, batch);
    if (!TRY_RESERVE(&copy->handles, total) || !TRY_RESERVE(&copy->infos, total) ||
        !TRY_RESERVE(&copy->submits, self->count) || !TRY_RESERVE(&copy->submits2, self->count))
        return false;

    uint32_t at = 0;
    for (uint32_t batch = 0; batch < self->count; batch++) {
        const uint32_t start = at;
        for (uint32_t i = 0; i < batch_length(self, batch); i++) {
            if (self->submit2)
                copy->infos.items[at] = self->submits2[batch].pCommandBufferInfos[i];
            copy->handles.items[at++] = batch_buffer(self, batch, i);
            if (next == end || next->batch != batch || next->after != i)
                continue;
            copy->infos.items[at] = (VkCommandBufferSubmitInfo){
                VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, next->buffer};
            copy->handles.items[at++] = next++->buffer;
        }
        if (self->submit2) {
            YPROF_PUSH(&copy->submits2, self->submits2[batch]);
            YPROF_LAST(&copy->submits2).pCommandBufferInfos = copy->infos.items + start;
            YPROF_LAST(&copy->submits2).commandBufferInfoCount = at - start;
        } else {
            YPROF_PUSH(&copy->submits, self->submits[batch]);
            YPROF_LAST(&copy->submits).pCommandBuffers = copy->handles.items + start;
            YPROF_LAST(&copy->submits).commandBufferCount = at - start;
        }
    }
    return true;
}

VkResult batches_submit(const batch_list *self, const device *owner, VkQueue handle, VkFence fence,
                        const insertion *insertions, size_t insertion_count)
{
    batch_list made = *self;
    batch_copy copy = {0};
    bool ready = true;
    if (insertion_count > 0) {
        ready = copy_batches(&copy, self, insertions, insertions + insertion_count);
        made.submits = copy.submits.items;
        made.submits2 = copy.submits2.items;
    }
    VkResult result = VK_ERROR_OUT_OF_HOST_MEMORY;
    if (ready)
        result = made.submit2 ? made.submit2(handle, made.count, made.submits2, fence)
                              : owner->next.QueueSubmit(handle, made.count, made.submits, fence);
    OWN_MEMORY;
    YPROF_RELEASE(&copy.submits);
    YPROF_RELEASE(&copy.submits2);
    YPROF_RELEASE(&copy.handles);
    YPROF_RELEASE(&copy.infos);
    return result;
}
