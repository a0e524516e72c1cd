/* Device memory, as a heap. */
#include "layer.h"

static uint32_t device_heap(void)
{
    static _Atomic uint32_t heap;
    if (!heap)
        heap = runtime->heap(HEAP_VULKAN, YPROF_HEAP_NO_ADDRESSES);
    return heap;
}

static VkResult hook_AllocateMemory(VkDevice handle, const VkMemoryAllocateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkDeviceMemory *made)
{
    const device *owner = device_of(handle);
    const VkResult result = owner->next.AllocateMemory(handle, info, allocator, made);
    if (result == VK_SUCCESS)
        runtime->allocated(device_heap(), OBJECT_KEY(owner, DEVICE_MEMORY, *made),
                           info->allocationSize, YPROF_CALLER);
    return result;
}

static void hook_FreeMemory(VkDevice handle, VkDeviceMemory memory,
                            const VkAllocationCallbacks *allocator)
{
    const device *owner = device_of(handle);
    if (memory)
        runtime->freed(device_heap(), OBJECT_KEY(owner, DEVICE_MEMORY, memory));
    owner->next.FreeMemory(handle, memory, allocator);
}

const hook memory_hooks[] = {HOOK(AllocateMemory), HOOK(FreeMemory), {0}};
