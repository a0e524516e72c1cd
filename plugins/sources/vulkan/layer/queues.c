/* Queues, and the ends of frames. */
#include "extensions.h"
#include "readback.h"
#include "waits.h"

static void add_queue(device *owner, VkQueue handle, uint32_t family, uint32_t index)
{
    OWN_MEMORY;
    pthread_mutex_lock(&owner->lock);
    const bool wanted = handle && !registry_find(handle) && TRY_RESERVE(&owner->queues, 1);
    queue *self = wanted ? registry_add(handle, sizeof *self) : NULL;
    if (self) {
        *self = (queue){handle, owner, family, index, PTHREAD_MUTEX_INITIALIZER};
        YPROF_PUSH(&owner->queues, self);
    }
    pthread_mutex_unlock(&owner->lock);
}

void queue_free(queue *self)
{
    readbacks_free(self);
    pages_free(self);
    send_message(MESSAGE_DESTROYED, OBJECT_KEY(self->device, QUEUE, self->handle), NULL, 0);
    YPROF_RELEASE(&self->steps);
    registry_remove(self->handle);
}

static void hook_GetDeviceQueue(VkDevice handle, uint32_t family, uint32_t index, VkQueue *found)
{
    device *owner = device_of(handle);
    owner->next.GetDeviceQueue(handle, family, index, found);
    add_queue(owner, *found, family, index);
}

static void hook_GetDeviceQueue2(VkDevice handle, const VkDeviceQueueInfo2 *info, VkQueue *found)
{
    device *owner = device_of(handle);
    owner->next.GetDeviceQueue2(handle, info, found);
    add_queue(owner, *found, info->queueFamilyIndex, info->queueIndex);
}

VkResult collect_after(device *owner, VkResult result)
{
    OWN_MEMORY;
    device_check(owner, result);
    pthread_mutex_lock(&owner->lock);
    readbacks_collect(owner);
    pthread_mutex_unlock(&owner->lock);
    return result;
}

static void send_boundary(const void *chain)
{
    const frame_boundary *boundary = find_in_chain(chain, STRUCTURE_FRAME_BOUNDARY);
    if (boundary && boundary->flags & BOUNDARY_FRAME_END)
        send_message(MESSAGE_BOUNDARY, boundary->frameID, NULL, 0);
}

static VkResult hook_CreateSwapchainKHR(VkDevice handle, const VkSwapchainCreateInfoKHR *info,
                                        const VkAllocationCallbacks *allocator,
                                        VkSwapchainKHR *made)
{
    const device *owner = device_of(handle);
    const VkResult result =
        WAIT_FOR(owner, CreateSwapchainKHR, "present", (handle, info, allocator, made));
    if (result == VK_SUCCESS)
        send_message(MESSAGE_SWAPCHAIN, 0, NULL, 0);
    return result;
}

static VkResult hook_QueuePresentKHR(VkQueue handle, const VkPresentInfoKHR *info)
{
    device *owner = device_of(handle);
    const VkResult result = WAIT_FOR(owner, QueuePresentKHR, "present", (handle, info));
    send_boundary(info->pNext);
    send_message(MESSAGE_PRESENTED, 0, NULL, 0);
    return collect_after(owner, result);
}

static VkResult hook_QueueBindSparse(VkQueue handle, uint32_t count, const VkBindSparseInfo *binds,
                                     VkFence fence)
{
    device *owner = device_of(handle);
    const VkResult result = owner->next.QueueBindSparse(handle, count, binds, fence);
    for (uint32_t i = 0; i < count && result == VK_SUCCESS; i++)
        send_boundary(binds[i].pNext);
    return device_check(owner, result);
}

static VkResult hook_GetFenceStatus(VkDevice handle, VkFence fence)
{
    device *owner = device_of(handle);
    return device_check(owner, owner->next.GetFenceStatus(handle, fence));
}

const hook queue_hooks[] = {
    HOOK(GetDeviceQueue),
    HOOK(GetDeviceQueue2),
    HOOK(CreateSwapchainKHR),
    HOOK(QueuePresentKHR),
    HOOK(QueueBindSparse),
    HOOK(GetFenceStatus),
    {0},
};
