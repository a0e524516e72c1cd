#include "recording.h"

void recording_add(recording *self, step added, const char *text)
{
    byte_array *steps = &self->steps;
    char fitted[MAX_TEXT];
    added.text_size = (uint8_t)fit_text(fitted, text);
    self->has_gaps |= !TRY_RESERVE(steps, step_size(&added));
    if (self->has_gaps)
        return;
    const size_t at = steps->count;
    YPROF_RESIZE(steps, at + step_size(&added));
    memcpy(steps->items + at, &added, sizeof added);
    memcpy(steps->items + at + sizeof added, fitted, added.text_size);
}

/* The reset is part of the buffer, so every execution starts with fresh queries. */
static bool start_block(recording *self)
{
    device *owner = self->device;
    pthread_mutex_lock(&owner->lock);
    query_block *taken = query_block_acquire(owner);
    pthread_mutex_unlock(&owner->lock);
    if (!taken)
        return false;
    owner->next.CmdResetQueryPool(self->handle, taken->pool, taken->first, BLOCK_QUERIES);
    self->unused_queries = (query_run){taken, taken->first, BLOCK_QUERIES};
    YPROF_PUSH(&self->runs, {taken, taken->first, 0});
    return true;
}

/* After the runs of a secondary. */
static void return_to_block(recording *self)
{
    pthread_mutex_lock(&self->device->lock);
    self->unused_queries.block->references++;
    pthread_mutex_unlock(&self->device->lock);
    YPROF_PUSH(&self->runs, {self->unused_queries.block, self->unused_queries.first, 0});
}

/* It is written once all earlier work is done. One at the top of the pipe would wait for nothing,
 * and a pass that began with it would include whatever was still running. */
static bool stamp(recording *self)
{
    if (!self->can_time || self->repeatable || !TRY_RESERVE(&self->runs, 1) ||
        (self->unused_queries.count == 0 && !start_block(self)))
        return false;
    if (YPROF_LAST(&self->runs).block != self->unused_queries.block)
        return_to_block(self);
    self->device->next.CmdWriteTimestamp(self->handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                         self->unused_queries.block->pool,
                                         self->unused_queries.first++);
    self->unused_queries.count--;
    YPROF_LAST(&self->runs).count++;
    return true;
}

static bool stamp_start(recording *self)
{
    OWN_MEMORY;
    const bool stamped = stamp(self);
    if (stamped && self->device->serialized)
        self->device->next.CmdPipelineBarrier(self->handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                              VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, 0, 0, NULL, 0,
                                              NULL, 0, NULL);
    return stamped;
}

void recording_begin_named_pass(recording *self, step pass, const char *text)
{
    recording_end_scopes(self);
    pass.type = STEP_PASS_BEGIN;
    pass.stamped = self->changes_layout || stamp_start(self);
    self->changes_layout = false;
    recording_add(self, pass, text);
    self->has_passes = true;
}

void recording_begin_pass(recording *self, step pass)
{
    recording_begin_named_pass(self, pass, NULL);
}

void recording_end_pass(recording *self)
{
    OWN_MEMORY;
    const bool stamped = stamp(self);
    recording_add(self, (step){STEP_PASS_END, .stamped = stamped}, NULL);
}

void recording_end_scopes(recording *self)
{
    if (self->open_scopes == 0)
        return;
    self->open_scopes = 0;
    self->in_pass = false;
    recording_end_pass(self);
}

void recording_begin_layout_change(recording *self)
{
    if (!self->changes_layout && !self->in_pass && !self->suspended)
        self->changes_layout = stamp_start(self);
}

void recording_end_layout_change(recording *self)
{
    if (!self->changes_layout)
        return;
    recording_begin_pass(self, (step){.command = COMMAND_LAYOUT});
    recording_end_pass(self);
}

static void embed_untimed(recording *self, const byte_array *steps)
{
    for (size_t at = 0; at < steps->count;) {
        const step *each = (const step *)(steps->items + at);
        const size_t copied_at = self->steps.count;
        at += step_size(each);
        if (each->type == STEP_PASS_END)
            continue;
        YPROF_EXTEND(&self->steps, each, step_size(each));
        step *copy = (step *)(self->steps.items + copied_at);
        copy->stamped = false;
        if (copy->type == STEP_PASS_BEGIN)
            copy->type = STEP_INNER_PASS;
    }
}

void recording_embed(recording *self, const recording *secondary)
{
    self->has_gaps |= secondary->has_gaps || !TRY_RESERVE(&self->steps, secondary->steps.count) ||
                      !TRY_RESERVE(&self->runs, secondary->runs.count);
    if (self->has_gaps)
        return;
    if (secondary->repeatable || self->repeatable || self->in_pass) {
        embed_untimed(self, &secondary->steps);
        return;
    }
    YPROF_EXTEND(&self->steps, secondary->steps.items, secondary->steps.count);
    YPROF_EXTEND(&self->runs, secondary->runs.items, secondary->runs.count);
    pthread_mutex_lock(&self->device->lock);
    YPROF_EACH (run, &secondary->runs)
        run->block->references++;
    pthread_mutex_unlock(&self->device->lock);
}

void recording_clear(recording *self)
{
    YPROF_EACH (run, &self->runs)
        query_block_release(self->device, run->block);
    self->steps.count = self->runs.count = 0;
    *self = (recording){self->handle,   self->device, self->secondary,
                        self->can_time, self->steps,  self->runs};
}
