/* Memory that timestamps are copied to. Drivers limit the number of allocations, so it comes in
 * slabs. */
#include "readback.h"

enum {
    PAGE_BYTES = BLOCK_QUERIES * sizeof(uint64_t),
    SLAB_PAGES = 256,
    SLAB_BYTES = SLAB_PAGES * PAGE_BYTES
};

/* Vulkan guarantees such a memory type for every buffer. */
static uint32_t coherent_type(const device *owner, uint32_t allowed)
{
    const VkFlags wanted =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t type = 0;
    while (type + 1 < owner->memory.memoryTypeCount &&
           !(allowed >> type & 1 &&
             (owner->memory.memoryTypes[type].propertyFlags & wanted) == wanted))
        type++;
    return type;
}

static void free_slab(const device *owner, page_slab slab)
{
    owner->next.DestroyBuffer(owner->handle, slab.buffer, NULL);
    owner->next.FreeMemory(owner->handle, slab.memory, NULL);
}

/* Returns the mapping, or NULL. */
static char *make_slab(const device *owner, page_slab *slab)
{
    const device_calls *next = &owner->next;
    const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = SLAB_BYTES,
                                     .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (next->CreateBuffer(owner->handle, &info, NULL, &slab->buffer) != VK_SUCCESS)
        return NULL;
    VkMemoryRequirements needs;
    next->GetBufferMemoryRequirements(owner->handle, slab->buffer, &needs);
    const VkMemoryAllocateInfo wanted = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                         coherent_type(owner, needs.memoryTypeBits)};
    void *mapped = NULL;
    if (next->AllocateMemory(owner->handle, &wanted, NULL, &slab->memory) != VK_SUCCESS)
        slab->memory = VK_NULL_HANDLE;
    else if (next->BindBufferMemory(owner->handle, slab->buffer, slab->memory, 0) == VK_SUCCESS &&
             next->MapMemory(owner->handle, slab->memory, 0, SLAB_BYTES, 0, &mapped) == VK_SUCCESS)
        return mapped;
    free_slab(owner, *slab);
    return NULL;
}

page page_acquire(queue *owner)
{
    if (owner->spare_pages.count == 0) {
        page_slab slab = {0};
        /* With capacity for every page, giving one back cannot fail. */
        const bool fits = TRY_RESERVE(&owner->slabs, 1) &&
                          TRY_RESERVE(&owner->spare_pages, (owner->slabs.count + 1) * SLAB_PAGES);
        const char *mapped = fits ? make_slab(owner->device, &slab) : NULL;
        if (!mapped)
            return (page){0};
        YPROF_PUSH(&owner->slabs, slab);
        for (size_t at = 0; at < SLAB_BYTES; at += PAGE_BYTES)
            YPROF_PUSH(&owner->spare_pages, {slab.buffer, at, (const uint64_t *)(mapped + at)});
    }
    return owner->spare_pages.items[--owner->spare_pages.count];
}

void pages_free(queue *owner)
{
    YPROF_EACH (slab, &owner->slabs)
        free_slab(owner->device, *slab);
    YPROF_RELEASE(&owner->slabs);
    YPROF_RELEASE(&owner->spare_pages);
}
