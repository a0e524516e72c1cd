/* Render passes, dynamic rendering and secondary buffers. All are timed from outside, which suits
 * any contents and takes one query even under multiview. A chain of suspended and resumed
 * instances is one pass, since no command may come between them. */
#include "recording.h"

static void begin_render_pass(recording *self, const VkRenderPassBeginInfo *info)
{
    const step pass = {.command = COMMAND_RENDER_PASS,
                       .objects = {OBJECT_KEY(self->device, RENDER_PASS, info->renderPass),
                                   OBJECT_KEY(self->device, FRAMEBUFFER, info->framebuffer)}};
    recording_begin_pass(self, pass);
    self->in_pass = true;
}

static VkImageView view_of(const VkRenderingAttachmentInfo *attachment)
{
    return attachment ? attachment->imageView : VK_NULL_HANDLE;
}

static void mark_resumed(recording *self)
{
    self->resumes |= !self->has_passes;
    self->has_passes = true;
}

static void begin_rendering(recording *self, const VkRenderingInfo *info)
{
    VkImageView color = view_of(info->colorAttachmentCount ? info->pColorAttachments : NULL);
    VkImageView depth = view_of(info->pDepthAttachment);
    const step pass = {.command = COMMAND_RENDERING,
                       .colors = (uint16_t)info->colorAttachmentCount,
                       .depth = depth != VK_NULL_HANDLE,
                       .objects = {OBJECT_KEY(self->device, IMAGE_VIEW, color),
                                   OBJECT_KEY(self->device, IMAGE_VIEW, depth)}};
    if (info->flags & VK_RENDERING_RESUMING_BIT)
        mark_resumed(self);
    else
        recording_begin_pass(self, pass);
    self->suspended = info->flags & VK_RENDERING_SUSPENDING_BIT;
    self->in_pass = true;
}

#define BEGIN_HOOK(name, begin, parameters, arguments)                                             \
    static void hook_##name(VkCommandBuffer buffer, UNPARENTHESIZE parameters)                     \
    {                                                                                              \
        recording *self = recording_of(buffer);                                                    \
        begin(self, info);                                                                         \
        self->device->next.name(buffer, UNPARENTHESIZE arguments);                                 \
    }

static void forget_graphics_pipelines(recording *self)
{
    self->graphics_pipeline = 0;
    self->has_several_pipelines = false;
}

static void end_instance(recording *self)
{
    self->in_pass = false;
    self->open_scopes = 0; /* a command that we know only by name may have begun it */
    if (self->suspended)
        return;
    recording_end_pass(self);
    forget_graphics_pipelines(self);
}

#define END_HOOK(name, parameters, arguments)                                                      \
    static void hook_##name parameters                                                             \
    {                                                                                              \
        recording *self = recording_of(buffer);                                                    \
        self->device->next.name arguments;                                                         \
        end_instance(self);                                                                        \
    }

/* clang-format off */
BEGIN_HOOK(CmdBeginRenderPass, begin_render_pass,
           (const VkRenderPassBeginInfo *info, VkSubpassContents contents), (info, contents))
BEGIN_HOOK(CmdBeginRenderPass2, begin_render_pass,
           (const VkRenderPassBeginInfo *info, const VkSubpassBeginInfo *subpass), (info, subpass))
BEGIN_HOOK(CmdBeginRenderPass2KHR, begin_render_pass,
           (const VkRenderPassBeginInfo *info, const VkSubpassBeginInfo *subpass), (info, subpass))
BEGIN_HOOK(CmdBeginRendering, begin_rendering, (const VkRenderingInfo *info), (info))
BEGIN_HOOK(CmdBeginRenderingKHR, begin_rendering, (const VkRenderingInfo *info), (info))
END_HOOK(CmdEndRenderPass, (VkCommandBuffer buffer), (buffer))
END_HOOK(CmdEndRenderPass2, (VkCommandBuffer buffer, const VkSubpassEndInfo *info), (buffer, info))
END_HOOK(CmdEndRenderPass2KHR, (VkCommandBuffer buffer, const VkSubpassEndInfo *info),
         (buffer, info))
END_HOOK(CmdEndRendering, (VkCommandBuffer buffer), (buffer))
END_HOOK(CmdEndRenderingKHR, (VkCommandBuffer buffer), (buffer))
END_HOOK(CmdEndRendering2EXT, (VkCommandBuffer buffer, const VkRenderingEndInfoEXT *info),
         (buffer, info))
END_HOOK(CmdEndRendering2KHR, (VkCommandBuffer buffer, const VkRenderingEndInfoEXT *info),
         (buffer, info))
/* clang-format on */

/* Passes on the secondaries from `*done` up to `until`. */
static void execute(const recording *self, const VkCommandBuffer *secondaries, uint32_t *done,
                    uint32_t until)
{
    if (until > *done)
        self->device->next.CmdExecuteCommands(self->handle, until - *done, secondaries + *done);
    *done = until;
}

/* The call is split only where a timestamp goes. */
static void hook_CmdExecuteCommands(VkCommandBuffer buffer, uint32_t count,
                                    const VkCommandBuffer *secondaries)
{
    recording *self = recording_of(buffer);
    uint32_t done = 0;
    for (uint32_t i = 0; i < count; i++) {
        const recording *secondary = recording_of(secondaries[i]);
        const bool has_passes = secondary->has_passes && !self->in_pass;
        const bool timed_here = has_passes && secondary->repeatable;
        if (has_passes && !timed_here && self->changes_layout) {
            execute(self, secondaries, &done, i);
            recording_end_layout_change(self);
        }
        if (has_passes && secondary->resumes) {
            mark_resumed(self);
        } else if (timed_here) {
            execute(self, secondaries, &done, i);
            const uint64_t key = OBJECT_KEY(self->device, COMMAND_BUFFER, secondaries[i]);
            recording_begin_pass(self, (step){.command = COMMAND_SECONDARY, .objects = {key}});
        }
        recording_embed(self, secondary);
        if (has_passes) {
            self->has_passes = true;
            self->suspended = secondary->suspended;
            forget_graphics_pipelines(self);
        }
        if (timed_here && !self->suspended) {
            execute(self, secondaries, &done, i + 1);
            recording_end_pass(self);
        }
    }
    execute(self, secondaries, &done, count);
}

const hook pass_hooks[] = {
    HOOK(CmdBeginRenderPass),  HOOK(CmdBeginRenderPass2),
    HOOK(CmdEndRenderPass),    HOOK(CmdBeginRenderPass2KHR),
    HOOK(CmdEndRenderPass2),   HOOK(CmdEndRenderPass2KHR),
    HOOK(CmdBeginRendering),   HOOK(CmdBeginRenderingKHR),
    HOOK(CmdEndRendering),     HOOK(CmdEndRenderingKHR),
    HOOK(CmdEndRendering2EXT), HOOK(CmdEndRendering2KHR),
    HOOK(CmdExecuteCommands),  {0},
};
