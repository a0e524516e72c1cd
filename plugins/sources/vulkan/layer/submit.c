/* Submission. The program's batches go on as they are, and our copies follow in a call of their
 * own. Only where one call runs a buffer twice must copies go between the program's buffers. */
#include "batches.h"
#include "extensions.h"
#include "readback.h"

enum { CALIBRATION_INTERVAL = 250000000, CALIBRATION_TRIES = 3, GOOD_DEVIATION = 20000 };

typedef struct submission {
    queue *queue;
    const batch_list *batches;
    submit_details details;
    readback *readback; /* NULL if nothing is timed */
    YPROF_ARRAY(insertion) insertions;
    VkCommandBuffer last_copy;
} submission;

static atomic_uint_fast64_t serials;

/* The clocks drift apart, and a reading is inexact if the thread is preempted during it. */
static void calibrate(device *self)
{
    static const VkCalibratedTimestampInfoEXT clocks[] = {
        {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT, NULL, VK_TIME_DOMAIN_DEVICE_EXT},
        {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT, NULL, VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT},
    };
    if (monotonic_now() - self->monotonic < CALIBRATION_INTERVAL)
        return;
    uint64_t best = UINT64_MAX;
    for (int tries = 0; tries < CALIBRATION_TRIES && best > GOOD_DEVIATION; tries++) {
        uint64_t readings[2];
        uint64_t deviation = 0;
        if (self->calibrate(self->handle, 2, clocks, readings, &deviation) == VK_SUCCESS &&
            deviation < best) {
            best = deviation;
            self->ticks = readings[0];
            self->monotonic = (int64_t)readings[1];
        }
    }
}

static step batch_step(const void *chain)
{
    const frame_boundary *boundary = find_in_chain(chain, STRUCTURE_FRAME_BOUNDARY);
    if (!boundary)
        return (step){STEP_BATCH};
    return (step){boundary->flags & BOUNDARY_FRAME_END ? STEP_BATCH_ENDING : STEP_BATCH_OF,
                  .objects = {boundary->frameID}};
}

typedef struct step_summary {
    size_t runs;
    bool repeats;
    bool has_gaps;
} step_summary;

static bool append_steps(byte_array *steps, const void *added, size_t size)
{
    if (!TRY_RESERVE(steps, size))
        return false;
    YPROF_EXTEND(steps, added, size);
    return true;
}

/* Joins the buffers' steps into the queue's list, which stays empty if any buffer has gaps. */
static step_summary gather_steps(submission *self, uint64_t serial)
{
    byte_array *steps = &self->queue->steps;
    step_summary found = {0};
    steps->count = 0;
    for (uint32_t batch = 0; batch < self->batches->count; batch++) {
        const step opening = batch_step(batch_chain(self->batches, batch));
        found.has_gaps |= !append_steps(steps, &opening, sizeof opening);
        for (uint32_t i = 0; i < batch_length(self->batches, batch); i++) {
            recording *each = recording_of(batch_buffer(self->batches, batch, i));
            found.has_gaps |=
                each->has_gaps || !append_steps(steps, each->steps.items, each->steps.count);
            found.runs += each->runs.count;
            found.repeats |= each->runs.count > 0 && each->serial == serial;
            each->serial = serial;
            self->details.command_buffers++;
        }
    }
    if (found.has_gaps)
        steps->count = found.runs = 0;
    return found;
}

static void plan_copies(submission *self, bool repeats)
{
    bool suspended = false;
    for (uint32_t batch = 0; batch < self->batches->count; batch++) {
        const bool copy_between = repeats && batch_can_grow(self->batches, batch);
        for (uint32_t i = 0; i < batch_length(self->batches, batch); i++) {
            const recording *each = recording_of(batch_buffer(self->batches, batch, i));
            if (repeats)
                readback_overwrite(self->queue, self->readback, each);
            readback_add(self->queue, self->readback, each);
            suspended = each->has_passes ? each->suspended : suspended;
            /* A protected batch has no queries, so it gets none of our unprotected buffers. */
            if (!copy_between || suspended || !each->can_time)
                continue;
            VkCommandBuffer copy = readback_record(self->queue, self->readback);
            if (copy)
                YPROF_PUSH(&self->insertions, {batch, i, copy});
        }
    }
    self->last_copy = readback_record(self->queue, self->readback);
}

/* The buffers are read before the call: once it is made, another thread may see them finish and
 * reset them. */
static void prepare(submission *self)
{
    OWN_MEMORY;
    queue *target = self->queue;
    device *gpu = target->device;
    const uint64_t serial = ++serials;
    self->details = (submit_details){.period = gpu->period,
                                     .valid_bits = valid_bits_of(gpu, target->family),
                                     .family = target->family,
                                     .index = target->index,
                                     .serialized = gpu->serialized};
    pthread_mutex_lock(&gpu->lock);
    readbacks_collect(gpu);
    const step_summary found = gather_steps(self, serial);
    if (found.runs > 0 && !gpu->lost &&
        (!found.repeats || TRY_RESERVE(&self->insertions, self->details.command_buffers)))
        self->readback = readback_begin(target, serial, found.runs);
    if (self->readback) {
        plan_copies(self, found.repeats);
        if (gpu->calibrate)
            calibrate(gpu);
        self->details.serial = serial;
        self->details.ticks = gpu->ticks;
        self->details.monotonic = gpu->monotonic;
    }
    pthread_mutex_unlock(&gpu->lock);
    send_message(MESSAGE_STEPS, OBJECT_KEY(gpu, QUEUE, target->handle), target->steps.items,
                 target->steps.count);
}

/* The program may reset or destroy its fence at any time, so ours comes in a submission of ours. */
static bool submit_last_copy(const submission *self)
{
    device *gpu = self->queue->device;
    const VkSubmitInfo batch = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                                .pCommandBuffers = &self->last_copy};
    const VkResult result = gpu->next.QueueSubmit(self->queue->handle, self->last_copy ? 1 : 0,
                                                  &batch, self->readback->fence);
    return device_check(gpu, result) == VK_SUCCESS;
}

static void finish(submission *self, bool made)
{
    OWN_MEMORY;
    device *gpu = self->queue->device;
    const bool fenced = made && self->readback && submit_last_copy(self);
    send_message(made ? MESSAGE_SUBMITTED : MESSAGE_REFUSED,
                 OBJECT_KEY(gpu, QUEUE, self->queue->handle), &self->details, sizeof self->details);
    YPROF_RELEASE(&self->insertions);
    if (!self->readback)
        return;
    pthread_mutex_lock(&gpu->lock);
    if (made)
        readback_submitted(self->queue, self->readback, fenced);
    else
        readback_cancel(self->queue, self->readback);
    pthread_mutex_unlock(&gpu->lock);
}

static VkResult submit(VkQueue handle, const batch_list *batches, VkFence fence)
{
    queue *target = registry_find(handle);
    if (!target) /* there was no memory for it */
        return batches_submit(batches, device_of(handle), handle, fence, NULL, 0);
    submission self = {target, batches};
    pthread_mutex_lock(&target->lock);
    prepare(&self);
    const VkResult result = batches_submit(batches, target->device, target->handle, fence,
                                           self.insertions.items, self.insertions.count);
    finish(&self, device_check(target->device, result) == VK_SUCCESS);
    pthread_mutex_unlock(&target->lock);
    return result;
}

static VkResult hook_QueueSubmit(VkQueue handle, uint32_t count, const VkSubmitInfo *batches,
                                 VkFence fence)
{
    return submit(handle, &(batch_list){count, batches}, fence);
}

#define SUBMIT2_HOOK(name)                                                                         \
    static VkResult hook_##name(VkQueue handle, uint32_t count, const VkSubmitInfo2 *batches,      \
                                VkFence fence)                                                     \
    {                                                                                              \
        const batch_list list = {count, NULL, batches, device_of(handle)->next.name};              \
        return submit(handle, &list, fence);                                                       \
    }

SUBMIT2_HOOK(QueueSubmit2)
SUBMIT2_HOOK(QueueSubmit2KHR)

const hook submit_hooks[] = {HOOK(QueueSubmit), HOOK(QueueSubmit2), HOOK(QueueSubmit2KHR), {0}};
