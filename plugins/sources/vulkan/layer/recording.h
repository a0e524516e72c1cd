/* What the layer knows of one of the program's command buffers. */
#ifndef VULKAN_LAYER_RECORDING_H
#define VULKAN_LAYER_RECORDING_H

#include "query_blocks.h"

typedef struct recording {
    VkCommandBuffer handle;
    device *device;
    bool secondary;
    bool can_time;

    byte_array steps;
    YPROF_ARRAY(query_run) runs; /* a query for each stamped step, in order */
    query_run unused_queries;    /* what is left of its latest block; holds no reference */
    /* A secondary that may run many times in one submission would overwrite its own queries. It
     * gets none, and is timed as a whole by the buffer that executes it. */
    bool repeatable;
    bool has_passes;
    bool has_gaps;  /* memory ran out, so its steps do not match its queries */
    bool resumes;   /* it starts in the middle of a chain of rendering instances */
    bool suspended; /* it is, or ends, in the middle of one */
    bool in_pass;
    uint64_t compute_pipeline;
    uint64_t ray_pipeline;
    uint64_t graphics_pipeline; /* the last that was bound since a render pass ended */
    bool has_several_pipelines;
    uint32_t open_scopes; /* of commands known only by name; the outermost is the open pass */
    bool changes_layout;  /* the next pass has its first timestamp already */

    uint64_t serial; /* of its latest submission; under the device's lock */
} recording;

static inline recording *recording_of(VkCommandBuffer handle)
{
    return registry_find(handle);
}

void recording_add(recording *self, step added, const char *text);
/* Call both outside render passes and chains, since only there may they add commands. */
void recording_begin_pass(recording *self, step pass);
void recording_end_pass(recording *self);
/* The text is the pass's name if the program gives none. */
void recording_begin_named_pass(recording *self, step pass, const char *text);
/* Call it before a change of an image's layout, which is timed with the pass that follows it. */
void recording_begin_layout_change(recording *self);
/* Ends the pass of a scope, if one is open. */
void recording_end_scopes(recording *self);
/* Where no pass follows in this buffer, layout changes become a pass of their own. */
void recording_end_layout_change(recording *self);
/* Takes in the steps and queries of a secondary that it executes. */
void recording_embed(recording *self, const recording *secondary);
/* Forgets what was recorded. Hold the device's lock. */
void recording_clear(recording *self);

void command_pools_free(device *owner);

#endif
