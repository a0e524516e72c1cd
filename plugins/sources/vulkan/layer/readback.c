#include "readback.h"

static bool make_pool(queue *owner)
{
    const VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                          VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          owner->family};
    VkCommandPool pool = VK_NULL_HANDLE;
    if (owner->device->next.CreateCommandPool(owner->device->handle, &info, NULL, &pool) < 0)
        return false;
    owner->pool = pool;
    return true;
}

static bool add_spare(queue *owner)
{
    const device *gpu = owner->device;
    const VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    readback *self = TRY_NEW(readback, 1);
    if (self && gpu->next.CreateFence(gpu->handle, &info, NULL, &self->fence) == VK_SUCCESS)
        owner->spare = self;
    else
        free(self);
    return owner->spare;
}

readback *readback_begin(queue *owner, uint64_t serial, size_t runs)
{
    const device *gpu = owner->device;
    if ((!owner->pool && !make_pool(owner)) || (!owner->spare && !add_spare(owner)))
        return NULL;
    readback *self = owner->spare;
    if (!TRY_RESERVE(&self->copies, runs) || !TRY_RESERVE(&owner->ticks, runs * BLOCK_QUERIES) ||
        (self->fenced && gpu->next.ResetFences(gpu->handle, 1, &self->fence) != VK_SUCCESS))
        return NULL;
    owner->spare = self->next;
    self->next = NULL;
    self->serial = serial;
    self->fenced = false;
    return self;
}

void readback_add(queue *owner, readback *self, const recording *executed)
{
    YPROF_EACH (run, &executed->runs) {
        query_block *used = run->block;
        used->shared_by_queues =
            used->unread > 0 && (used->shared_by_queues || used->user != owner);
        used->user = owner;
        used->unread++;
        used->references++;
        YPROF_PUSH(&self->copies, {*run, page_acquire(owner)});
    }
}

static void drop_page(queue *owner, run_copy *copy)
{
    if (copy->page.buffer)
        YPROF_PUSH(&owner->spare_pages, copy->page);
    copy->page = (page){0};
}

void readback_overwrite(queue *owner, readback *self, const recording *executed)
{
    for (size_t i = self->copies.count; executed->runs.count > 0 && i-- > self->copied;) {
        const query_run *run = &self->copies.items[i].run;
        if (run->block != executed->runs.items->block || run->first != executed->runs.items->first)
            continue;
        for (size_t j = 0; j < executed->runs.count; j++)
            drop_page(owner, &self->copies.items[i + j]);
        return;
    }
}

static VkCommandBuffer next_buffer(const queue *owner, readback *self)
{
    const device *gpu = owner->device;
    if (self->buffers_used == self->buffers.count) {
        const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                  NULL, owner->pool,
                                                  VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        VkCommandBuffer made = NULL;
        if (!TRY_RESERVE(&self->buffers, 1) ||
            gpu->next.AllocateCommandBuffers(gpu->handle, &info, &made) != VK_SUCCESS ||
            gpu->set_loader_data(gpu->handle, made) != VK_SUCCESS)
            return NULL;
        YPROF_PUSH(&self->buffers, made);
    }
    return self->buffers.items[self->buffers_used++];
}

/* The wait happens on the device; without it a copy is not ordered after the timestamps. A fence
 * does not make writes visible to the host, hence the barrier. */
static bool record_copies(const device_calls *next, VkCommandBuffer buffer, const readback *self)
{
    static const VkCommandBufferBeginInfo once = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL,
                                                  VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    static const VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                            VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    if (next->BeginCommandBuffer(buffer, &once) != VK_SUCCESS)
        return false;
    for (size_t i = self->copied; i < self->copies.count; i++) {
        const run_copy *copy = &self->copies.items[i];
        if (copy->page.buffer)
            next->CmdCopyQueryPoolResults(buffer, copy->run.block->pool, copy->run.first,
                                          copy->run.count, copy->page.buffer, copy->page.offset,
                                          sizeof(uint64_t),
                                          VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    }
    next->CmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0,
                             1, &to_host, 0, NULL, 0, NULL);
    return next->EndCommandBuffer(buffer) == VK_SUCCESS;
}

VkCommandBuffer readback_record(queue *owner, readback *self)
{
    if (self->copied == self->copies.count)
        return NULL;
    VkCommandBuffer buffer = next_buffer(owner, self);
    if (buffer && !record_copies(&owner->device->next, buffer, self))
        buffer = NULL;
    for (; self->copied < self->copies.count; self->copied++)
        if (!buffer)
            drop_page(owner, &self->copies.items[self->copied]);
    return buffer;
}

void readback_submitted(queue *owner, readback *self, bool fenced)
{
    self->fenced = fenced;
    *(owner->oldest ? &owner->newest->next : &owner->oldest) = self;
    owner->newest = self;
}

void readback_cancel(queue *owner, readback *self)
{
    YPROF_EACH (copy, &self->copies) {
        drop_page(owner, copy);
        copy->run.block->unread--;
        query_block_release(owner->device, copy->run.block);
    }
    self->copies.count = self->copied = self->buffers_used = 0;
    self->next = owner->spare;
    owner->spare = self;
}

/* Sends the results of the oldest, or an empty message if it has none, and keeps it for reuse. */
static void retire(queue *owner, bool readable)
{
    readback *self = owner->oldest;
    owner->oldest = self->next;
    for (size_t i = 0; readable && i < self->copies.count; i++) {
        const run_copy *copy = &self->copies.items[i];
        const bool valid = copy->page.buffer && !copy->run.block->shared_by_queues;
        for (uint32_t query = 0; query < copy->run.count; query++)
            YPROF_PUSH(&owner->ticks, valid ? copy->page.ticks[query] : NO_TICKS);
    }
    send_message(MESSAGE_TICKS, self->serial, owner->ticks.items,
                 owner->ticks.count * sizeof(uint64_t));
    owner->ticks.count = 0;
    readback_cancel(owner, self);
}

static void collect(queue *owner)
{
    device *gpu = owner->device;
    for (const readback *each = owner->oldest; each && !gpu->lost;) {
        const readback *later = each->next;
        if (each->fenced) {
            if (device_check(gpu, gpu->next.GetFenceStatus(gpu->handle, each->fence)) != VK_SUCCESS)
                break;
            while (owner->oldest != later)
                retire(owner, owner->oldest->fenced);
        }
        each = later;
    }
    while (gpu->lost && owner->oldest)
        retire(owner, false);
}

void readbacks_collect(device *owner)
{
    YPROF_EACH (each, &owner->queues)
        collect(*each);
}

void readbacks_finish(device *owner, uint64_t timeout)
{
    YPROF_EACH (each, &owner->queues) {
        const readback *last = NULL;
        for (const readback *pending = (*each)->oldest; pending; pending = pending->next)
            last = pending->fenced ? pending : last;
        if (last && !owner->lost)
            device_check(
                owner, owner->next.WaitForFences(owner->handle, 1, &last->fence, VK_TRUE, timeout));
    }
    readbacks_collect(owner);
}

void readbacks_free(queue *owner)
{
    const device *gpu = owner->device;
    while (owner->oldest)
        retire(owner, false);
    while (owner->spare) {
        readback *self = owner->spare;
        owner->spare = self->next;
        gpu->next.DestroyFence(gpu->handle, self->fence, NULL);
        YPROF_RELEASE(&self->buffers);
        YPROF_RELEASE(&self->copies);
        free(self);
    }
    if (owner->pool)
        gpu->next.DestroyCommandPool(gpu->handle, owner->pool, NULL);
    YPROF_RELEASE(&owner->ticks);
}
