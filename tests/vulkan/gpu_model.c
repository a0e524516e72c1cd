/* A pipelined GPU with exact costs, for the faking layer. Commands are issued at once and run one
 * after another. A timestamp at the top of the pipe is taken when it is issued, any other when
 * earlier work is done, and a barrier issues nothing until then. A dispatch takes a millisecond for
 * each 64 groups, a draw one for each instance, and a change of layout two.
 *
 * Times pass while recording, so each buffer must run once, in the order of recording. */
#include "gpu_model.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "programs/future.h"

enum { MILLISECOND = 1000000, QUERIES = 2048 };

PFN_vkCmdUpdateBuffer model_update;

static uint64_t issued = 1, finished = 1, stamps[QUERIES];
static bool in_scope;

static void work(VkCommandBuffer buffer, uint32_t milliseconds)
{
    (void)buffer;
    finished += (uint64_t)milliseconds * MILLISECOND;
}

static void dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z)
{
    work(buffer, x * y * z / 64);
}

static void draw(VkCommandBuffer buffer, uint32_t vertices, uint32_t instances)
{
    work(buffer, vertices ? instances : 0);
}

static void barrier(VkCommandBuffer buffer, VkFlags from, VkFlags to, VkFlags flags,
                    uint32_t memory_count, const void *memory, uint32_t buffer_count,
                    const void *buffers, uint32_t image_count, const VkImageMemoryBarrier *images)
{
    (void)from, (void)to, (void)flags, (void)memory_count, (void)memory, (void)buffer_count,
        (void)buffers;
    for (uint32_t i = 0; i < image_count; i++)
        work(buffer, images[i].oldLayout != images[i].newLayout ? 2 : 0);
    issued = finished;
}

static void write_timestamp(VkCommandBuffer buffer, VkPipelineStageFlagBits stage, VkQueryPool pool,
                            uint32_t query)
{
    (void)buffer, (void)pool;
    if (in_scope || query >= QUERIES)
        abort();
    stamps[query] = stage == VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT ? issued : finished;
}

static void copy_results(VkCommandBuffer buffer, VkQueryPool pool, uint32_t first, uint32_t count,
                         VkBuffer to, VkDeviceSize offset)
{
    (void)pool;
    model_update(buffer, to, offset, count * sizeof *stamps, stamps + first);
}

static void generated(VkCommandBuffer buffer, VkBool32 preprocessed, const generated_commands *info)
{
    (void)preprocessed;
    work(buffer, (uint32_t)info->milliseconds);
}

static void wide(VkCommandBuffer buffer, uint32_t a, float b, uint64_t c, uint32_t d, uint64_t e,
                 uint32_t f, uint64_t g, uint32_t h, float i, uint64_t j, uint32_t k, uint64_t l,
                 uint32_t m, uint64_t n, uint32_t o, uint64_t p, uint32_t q)
{
    work(buffer,
         (uint32_t)(b + i) + (uint32_t)(c + e + g + j + l + n + p) + a + d + f + h + k + m + o + q);
}

static void begin_scope(void)
{
    in_scope = true;
}

static void end_scope(void)
{
    in_scope = false;
}

static VkResult ignore(void)
{
    return VK_SUCCESS;
}

PFN_vkVoidFunction model_find(const char *name)
{
    static const struct {
        const char *name;
        PFN_vkVoidFunction function;
    } functions[] = {
        {"vkCmdDispatch", (PFN_vkVoidFunction)dispatch},
        {"vkCmdDraw", (PFN_vkVoidFunction)draw},
        {"vkCmdPipelineBarrier", (PFN_vkVoidFunction)barrier},
        {"vkCmdWriteTimestamp", (PFN_vkVoidFunction)write_timestamp},
        {"vkCmdCopyQueryPoolResults", (PFN_vkVoidFunction)copy_results},
        {"vkSetDebugUtilsObjectNameEXT", (PFN_vkVoidFunction)ignore},
        {"vkCmdBindShadersEXT", (PFN_vkVoidFunction)ignore},
        {"vkCmdExecuteGeneratedCommandsEXT", (PFN_vkVoidFunction)generated},
        {"vkCmdTraceRaysIndirect2KHR", (PFN_vkVoidFunction)work},
        {"vkCmdCopyMemoryIndirectKHR", (PFN_vkVoidFunction)work},
        {"vkCmdBuildMicromapsEXT", (PFN_vkVoidFunction)work},
        {"vkCmdSimulateWeather2XYZ", (PFN_vkVoidFunction)wide},
        {"vkCmdSetWeatherXYZ", (PFN_vkVoidFunction)ignore},
        {"vkCmdBeginPaintingXYZ", begin_scope},
        {"vkCmdPaintXYZ", (PFN_vkVoidFunction)work},
        {"vkCmdEndPaintingXYZ", end_scope},
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].function;
    return NULL;
}
