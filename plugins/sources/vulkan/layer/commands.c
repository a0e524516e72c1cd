/* Commands that are a pass by themselves, and whose arguments name it. named_commands.c has the
 * others. */
#include "recording.h"

/* The step of the hook's command. A transfer is named after its destination, else its source. */
#define TRANSFER(what, to_type, to, from_type, from, size)                                         \
    ((step){.command = COMMAND_##what,                                                             \
            .objects = {OBJECT_KEY(self->device, to_type, to),                                     \
                        OBJECT_KEY(self->device, from_type, from)},                                \
            .bytes = (int64_t)(size)})

#define TOTAL_SIZE(regions, count)                                                                 \
    ({                                                                                             \
        VkDeviceSize total = 0;                                                                    \
        for (uint32_t region = 0; region < (count); region++)                                      \
            total += (regions)[region].size;                                                       \
        total;                                                                                     \
    })

/* With an execution set, the device chooses the pipelines. */
static step generated_pass(const recording *self, const VkGeneratedCommandsInfoEXT *info)
{
    const bool computes = info->shaderStages & VK_SHADER_STAGE_COMPUTE_BIT;
    const uint64_t bound = computes ? self->compute_pipeline : self->ray_pipeline;
    return (step){.command = COMMAND_GENERATED,
                  .objects = {info->indirectExecutionSet ? 0 : bound}};
}

/* A row is the command, its step, and its parameters and arguments after the buffer. */
/* clang-format off */
#define WITH_KHR(X, name, ...) X(name, __VA_ARGS__) X(name##KHR, __VA_ARGS__)

#define WITH_INFO2(X, name, type, pass) WITH_KHR(X, name, pass, (const type *info), (info))

#define BETWEEN_IMAGES(X, name, what, type)                                                        \
    X(name, TRANSFER(what, IMAGE, to, IMAGE, from, 0),                                               \
      (VkImage from, VkImageLayout was, VkImage to, VkImageLayout is, uint32_t count,              \
       const type *regions), (from, was, to, is, count, regions))

#define CLEARING(X, name, type)                                                                    \
    X(name, TRANSFER(CLEAR, IMAGE, image, IMAGE, 0, 0),                                              \
      (VkImage image, VkImageLayout layout, const type *value, uint32_t count,                     \
       const VkImageSubresourceRange *ranges), (image, layout, value, count, ranges))

#define TIMED_COMMANDS(X)                                                                          \
    X(CmdExecuteGeneratedCommandsEXT, generated_pass(self, info),                                  \
      (VkBool32 preprocessed, const VkGeneratedCommandsInfoEXT *info), (preprocessed, info))       \
    X(CmdCopyBuffer, TRANSFER(COPY_BUFFER, BUFFER, to, BUFFER, from, TOTAL_SIZE(regions, count)),    \
      (VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy *regions),                   \
      (from, to, count, regions))                                                                  \
    X(CmdCopyBufferToImage, TRANSFER(UPLOAD, IMAGE, to, BUFFER, from, 0),                            \
      (VkBuffer from, VkImage to, VkImageLayout layout, uint32_t count,                            \
       const VkBufferImageCopy *regions), (from, to, layout, count, regions))                      \
    X(CmdCopyImageToBuffer, TRANSFER(DOWNLOAD, BUFFER, to, IMAGE, from, 0),                          \
      (VkImage from, VkImageLayout layout, VkBuffer to, uint32_t count,                            \
       const VkBufferImageCopy *regions), (from, layout, to, count, regions))                      \
    X(CmdBlitImage, TRANSFER(BLIT, IMAGE, to, IMAGE, from, 0),                                       \
      (VkImage from, VkImageLayout was, VkImage to, VkImageLayout is, uint32_t count,              \
       const VkImageBlit *regions, VkFilter filter), (from, was, to, is, count, regions, filter))  \
    BETWEEN_IMAGES(X, CmdCopyImage, COPY_IMAGE, VkImageCopy)                                       \
    BETWEEN_IMAGES(X, CmdResolveImage, RESOLVE, VkImageResolve)                                    \
    CLEARING(X, CmdClearColorImage, VkClearColorValue)                                             \
    CLEARING(X, CmdClearDepthStencilImage, VkClearDepthStencilValue)                               \
    X(CmdFillBuffer, TRANSFER(FILL, BUFFER, to, BUFFER, 0, size == VK_WHOLE_SIZE ? 0 : size),        \
      (VkBuffer to, VkDeviceSize offset, VkDeviceSize size, uint32_t value),                       \
      (to, offset, size, value))                                                                   \
    X(CmdUpdateBuffer, TRANSFER(UPDATE, BUFFER, to, BUFFER, 0, size),                                \
      (VkBuffer to, VkDeviceSize offset, VkDeviceSize size, const void *data),                     \
      (to, offset, size, data))                                                                    \
    WITH_INFO2(X, CmdCopyBuffer2, VkCopyBufferInfo2,                                              \
      TRANSFER(COPY_BUFFER, BUFFER, info->dstBuffer, BUFFER, info->srcBuffer,                        \
             TOTAL_SIZE(info->pRegions, info->regionCount)))                                       \
    WITH_INFO2(X, CmdCopyBufferToImage2, VkCopyBufferToImageInfo2,                                \
      TRANSFER(UPLOAD, IMAGE, info->dstImage, BUFFER, info->srcBuffer, 0))                           \
    WITH_INFO2(X, CmdCopyImageToBuffer2, VkCopyImageToBufferInfo2,                                \
      TRANSFER(DOWNLOAD, BUFFER, info->dstBuffer, IMAGE, info->srcImage, 0))                         \
    WITH_INFO2(X, CmdCopyImage2, VkCopyImageInfo2,                                                \
      TRANSFER(COPY_IMAGE, IMAGE, info->dstImage, IMAGE, info->srcImage, 0))                         \
    WITH_INFO2(X, CmdBlitImage2, VkBlitImageInfo2,                                                \
      TRANSFER(BLIT, IMAGE, info->dstImage, IMAGE, info->srcImage, 0))                               \
    WITH_INFO2(X, CmdResolveImage2, VkResolveImageInfo2,                                          \
      TRANSFER(RESOLVE, IMAGE, info->dstImage, IMAGE, info->srcImage, 0))
/* clang-format on */

/* Generated commands may be inside a render pass, where no timestamp may go. */
#define DEFINE_HOOK(name, pass, parameters, arguments)                                             \
    static void hook_##name(VkCommandBuffer buffer, UNPARENTHESIZE parameters)                     \
    {                                                                                              \
        recording *self = recording_of(buffer);                                                    \
        if (!self->in_pass)                                                                        \
            recording_begin_pass(self, pass);                                                      \
        self->device->next.name(buffer, UNPARENTHESIZE arguments);                                 \
        if (!self->in_pass)                                                                        \
            recording_end_pass(self);                                                              \
    }

TIMED_COMMANDS(DEFINE_HOOK)

/* ---- Barriers. One that changes an image's layout may convert the whole image; others wait. ----
 */

static void hook_CmdPipelineBarrier(VkCommandBuffer buffer, VkPipelineStageFlags from,
                                    VkPipelineStageFlags to, VkDependencyFlags flags,
                                    uint32_t memory_count, const VkMemoryBarrier *memory,
                                    uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                                    uint32_t image_count, const VkImageMemoryBarrier *images)
{
    recording *self = recording_of(buffer);
    for (uint32_t i = 0; i < image_count; i++)
        if (images[i].oldLayout != images[i].newLayout)
            recording_begin_layout_change(self);
    self->device->next.CmdPipelineBarrier(buffer, from, to, flags, memory_count, memory,
                                          buffer_count, buffers, image_count, images);
}

#define BARRIER2_HOOK(name)                                                                        \
    static void hook_##name(VkCommandBuffer buffer, const VkDependencyInfo *info)                  \
    {                                                                                              \
        recording *self = recording_of(buffer);                                                    \
        const VkImageMemoryBarrier2 *images = info->pImageMemoryBarriers;                          \
        for (uint32_t i = 0; i < info->imageMemoryBarrierCount; i++)                               \
            if (images[i].oldLayout != images[i].newLayout)                                        \
                recording_begin_layout_change(self);                                               \
        self->device->next.name(buffer, info);                                                     \
    }

BARRIER2_HOOK(CmdPipelineBarrier2)
BARRIER2_HOOK(CmdPipelineBarrier2KHR)

const hook command_hooks[] = {TIMED_COMMANDS(LIST_HOOK) HOOK(CmdPipelineBarrier),
                              HOOK(CmdPipelineBarrier2),
                              HOOK(CmdPipelineBarrier2KHR),
                              {0}};
