/* Which pipeline or shader object a pass runs. */
#include "recording.h"

/* The host needs to know only whether a render pass has one or several. */
static void bind_graphics(recording *self, uint64_t key)
{
    if (!key || key == self->graphics_pipeline || self->has_several_pipelines)
        return;
    self->has_several_pipelines = self->graphics_pipeline != 0;
    self->graphics_pipeline = key;
    recording_add(self, (step){STEP_PIPELINE, .objects = {key}}, NULL);
}

static void hook_CmdBindPipeline(VkCommandBuffer buffer, VkPipelineBindPoint point,
                                 VkPipeline pipeline)
{
    recording *self = recording_of(buffer);
    const uint64_t key = OBJECT_KEY(self->device, PIPELINE, pipeline);
    if (point == VK_PIPELINE_BIND_POINT_GRAPHICS)
        bind_graphics(self, key);
    else if (point == VK_PIPELINE_BIND_POINT_COMPUTE)
        self->compute_pipeline = key;
    else if (point == VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR)
        self->ray_pipeline = key;
    self->device->next.CmdBindPipeline(buffer, point, pipeline);
}

/* A shader takes the place of the pipeline of its stage. Without a list, the stages are unbound. */
static void hook_CmdBindShadersEXT(VkCommandBuffer buffer, uint32_t count,
                                   const VkShaderStageFlagBits *stages, const VkShaderEXT *shaders)
{
    recording *self = recording_of(buffer);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t key = shaders ? OBJECT_KEY(self->device, SHADER_EXT, shaders[i]) : 0;
        if (stages[i] == VK_SHADER_STAGE_FRAGMENT_BIT)
            bind_graphics(self, key);
        else if (stages[i] == VK_SHADER_STAGE_COMPUTE_BIT)
            self->compute_pipeline = key;
    }
    self->device->next.CmdBindShadersEXT(buffer, count, stages, shaders);
}

const hook pipeline_hooks[] = {HOOK(CmdBindPipeline), HOOK(CmdBindShadersEXT), {0}};
