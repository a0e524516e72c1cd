/* Creation, reset and destruction of the program's command pools and buffers. */
#include "recording.h"

typedef struct command_pool {
    bool can_time;
    yprof_map buffers; /* from handles to recordings */
} command_pool;

static void lock(device *owner)
{
    runtime->begin_own();
    pthread_mutex_lock(&owner->lock);
}

static void unlock(device *owner)
{
    pthread_mutex_unlock(&owner->lock);
    runtime->end_own();
}

static command_pool *pool_of(const device *owner, VkCommandPool handle)
{
    return (command_pool *)(uintptr_t)yprof_map_get(&owner->command_pools, (uint64_t)handle);
}

static void free_recording(uint64_t address)
{
    recording *self = (recording *)(uintptr_t)address;
    if (!self)
        return;
    if (self->device->has_names)
        send_message(MESSAGE_DESTROYED, OBJECT_KEY(self->device, COMMAND_BUFFER, self->handle),
                     NULL, 0);
    recording_clear(self);
    YPROF_RELEASE(&self->steps);
    YPROF_RELEASE(&self->runs);
    registry_remove(self->handle);
}

static void free_pool(uint64_t address)
{
    command_pool *self = (command_pool *)(uintptr_t)address;
    if (!self)
        return;
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->buffers, each));)
        free_recording(each->value);
    yprof_map_release(&self->buffers);
    free(self);
}

void command_pools_free(device *owner)
{
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&owner->command_pools, each));)
        free_pool(each->value);
    yprof_map_release(&owner->command_pools);
}

static VkResult hook_CreateCommandPool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                                       const VkAllocationCallbacks *allocator, VkCommandPool *made)
{
    device *owner = device_of(handle);
    const VkResult result = owner->next.CreateCommandPool(handle, info, allocator, made);
    if (result != VK_SUCCESS)
        return result;
    lock(owner);
    command_pool *pool = TRY_NEW(command_pool, 1);
    const bool known = pool && try_put(&owner->command_pools, (uint64_t)*made, pool);
    if (known)
        pool->can_time = valid_bits_of(owner, info->queueFamilyIndex) &&
                         !(info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT);
    unlock(owner);
    if (known)
        return VK_SUCCESS;
    free(pool);
    owner->next.DestroyCommandPool(handle, *made, allocator);
    return VK_ERROR_OUT_OF_HOST_MEMORY;
}

static void hook_DestroyCommandPool(VkDevice handle, VkCommandPool pool,
                                    const VkAllocationCallbacks *allocator)
{
    device *owner = device_of(handle);
    lock(owner);
    free_pool(yprof_map_remove(&owner->command_pools, (uint64_t)pool));
    unlock(owner);
    owner->next.DestroyCommandPool(handle, pool, allocator);
}

static VkResult hook_ResetCommandPool(VkDevice handle, VkCommandPool pool,
                                      VkCommandPoolResetFlags flags)
{
    device *owner = device_of(handle);
    lock(owner);
    const yprof_map *buffers = &pool_of(owner, pool)->buffers;
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(buffers, each));)
        recording_clear((recording *)(uintptr_t)each->value);
    unlock(owner);
    return owner->next.ResetCommandPool(handle, pool, flags);
}

static void hook_FreeCommandBuffers(VkDevice handle, VkCommandPool pool, uint32_t count,
                                    const VkCommandBuffer *buffers)
{
    device *owner = device_of(handle);
    lock(owner);
    for (uint32_t i = 0; i < count; i++)
        free_recording(yprof_map_remove(&pool_of(owner, pool)->buffers, (uintptr_t)buffers[i]));
    unlock(owner);
    owner->next.FreeCommandBuffers(handle, pool, count, buffers);
}

static bool add_recording(device *owner, VkCommandBuffer handle,
                          const VkCommandBufferAllocateInfo *info)
{
    command_pool *pool = pool_of(owner, info->commandPool);
    recording *added = registry_add(handle, sizeof *added);
    if (!added || !try_put(&pool->buffers, (uintptr_t)handle, added)) {
        registry_remove(handle);
        return false;
    }
    *added = (recording){handle, owner, info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY,
                         pool->can_time};
    return true;
}

static VkResult hook_AllocateCommandBuffers(VkDevice handle,
                                            const VkCommandBufferAllocateInfo *info,
                                            VkCommandBuffer *made)
{
    device *owner = device_of(handle);
    const VkResult result = owner->next.AllocateCommandBuffers(handle, info, made);
    if (result != VK_SUCCESS)
        return result;
    const uint32_t count = info->commandBufferCount;
    uint32_t known = 0;
    lock(owner);
    while (known < count && add_recording(owner, made[known], info))
        known++;
    unlock(owner);
    if (known == count)
        return VK_SUCCESS;
    hook_FreeCommandBuffers(handle, info->commandPool, count, made);
    for (uint32_t i = 0; i < count; i++)
        made[i] = VK_NULL_HANDLE;
    return VK_ERROR_OUT_OF_HOST_MEMORY;
}

static recording *restart(VkCommandBuffer handle)
{
    recording *self = recording_of(handle);
    lock(self->device);
    recording_clear(self);
    unlock(self->device);
    return self;
}

static VkResult hook_ResetCommandBuffer(VkCommandBuffer handle, VkCommandBufferResetFlags flags)
{
    return restart(handle)->device->next.ResetCommandBuffer(handle, flags);
}

static VkResult hook_BeginCommandBuffer(VkCommandBuffer handle,
                                        const VkCommandBufferBeginInfo *info)
{
    recording *self = restart(handle);
    const VkFlags flags = self->secondary ? info->flags : 0;
    self->repeatable = flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    self->in_pass = flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT;
    return self->device->next.BeginCommandBuffer(handle, info);
}

static VkResult hook_EndCommandBuffer(VkCommandBuffer handle)
{
    recording *self = recording_of(handle);
    recording_end_scopes(self);
    recording_end_layout_change(self);
    return self->device->next.EndCommandBuffer(handle);
}

const hook buffer_hooks[] = {
    HOOK(CreateCommandPool),      HOOK(DestroyCommandPool), HOOK(ResetCommandPool),
    HOOK(AllocateCommandBuffers), HOOK(FreeCommandBuffers), HOOK(ResetCommandBuffer),
    HOOK(BeginCommandBuffer),     HOOK(EndCommandBuffer),   {0},
};
