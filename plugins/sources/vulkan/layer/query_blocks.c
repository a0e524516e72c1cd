#include "query_blocks.h"

enum { SLAB_BLOCKS = 64 };

/* The spare list gets capacity for every block, so that giving one back cannot fail. */
static void add_slab(device *owner)
{
    const VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = SLAB_BLOCKS * BLOCK_QUERIES};
    VkQueryPool pool = VK_NULL_HANDLE;
    if (!TRY_RESERVE(&owner->slabs, 1) ||
        !TRY_RESERVE(&owner->spare_blocks, (owner->slabs.count + 1) * SLAB_BLOCKS))
        return;
    query_block *slab = TRY_NEW(query_block, SLAB_BLOCKS);
    if (!slab || owner->next.CreateQueryPool(owner->handle, &info, NULL, &pool) != VK_SUCCESS) {
        free(slab);
        return;
    }
    YPROF_PUSH(&owner->slabs, slab);
    for (uint32_t i = SLAB_BLOCKS; i-- > 0;) {
        slab[i] = (query_block){.pool = pool, .first = i * BLOCK_QUERIES};
        YPROF_PUSH(&owner->spare_blocks, &slab[i]);
    }
}

query_block *query_block_acquire(device *owner)
{
    if (owner->spare_blocks.count == 0)
        add_slab(owner);
    if (owner->spare_blocks.count == 0)
        return NULL;
    query_block *self = owner->spare_blocks.items[--owner->spare_blocks.count];
    self->references = 1;
    return self;
}

void query_block_release(device *owner, query_block *self)
{
    if (--self->references == 0)
        YPROF_PUSH(&owner->spare_blocks, self);
}

void query_blocks_free(device *owner)
{
    YPROF_EACH (slab, &owner->slabs) {
        owner->next.DestroyQueryPool(owner->handle, (*slab)->pool, NULL);
        free(*slab);
    }
    YPROF_RELEASE(&owner->slabs);
    YPROF_RELEASE(&owner->spare_blocks);
}
