#include "cases.h"

#define NAME(type, handle, text) set_name(VK_OBJECT_TYPE_##type, (uint64_t)(handle), text)

static void set_name(VkObjectType type, uint64_t handle, const char *text)
{
    const VkDebugUtilsObjectNameInfoEXT info = {VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
                                                NULL, type, handle, text};
    MUST(EXTENSION(vkSetDebugUtilsObjectNameEXT)(rig.device, &info));
}

static void labels(void)
{
    char text[] = "Frame 412";
    VkCommandBuffer opener = begin_primary(0);
    label(opener, text);
    strcpy(text, "shadows");
    label(opener, text);
    strcpy(text, "changed");
    VkCommandBuffer closer = begin_primary(0);
    dispatch(closer, 1);
    end_label(closer);
    dispatch(closer, 1);
    end_label(closer);
    end(closer);
    run(end(opener));
    run(closer);

    const VkDebugUtilsLabelEXT outer = {VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, NULL, "loading"};
    VkCommandBuffer buffer = labelled_dispatch("mips", 0);
    EXTENSION(vkQueueBeginDebugUtilsLabelEXT)(rig.queue, &outer);
    run(buffer);
    EXTENSION(vkQueueEndDebugUtilsLabelEXT)(rig.queue);
    run(buffer);
}

static void unbalanced_labels(void)
{
    VkCommandBuffer buffer = begin_primary(0);
    end_label(buffer);
    run(end(buffer));
    buffer = begin_primary(0);
    label(buffer, "never ended");
    dispatch(buffer, 1);
    end(buffer);
    for (int frame = 0; frame < 50; frame++)
        run(buffer);
}

static void names(void)
{
    VkCommandBuffer buffer = begin_primary(0);
    render_pass(buffer, 1);
    rendering(buffer, 0, false);
    dispatch(buffer, 1);
    barrier(buffer);
    vkCmdFillBuffer(buffer, rig.buffer, 0, 4, 0);
    run(end(buffer));
    NAME(IMAGE, rig.image, "albedo");
    NAME(PIPELINE, rig.compute, "cull");
    NAME(BUFFER, rig.buffer, "counters");
    NAME(QUEUE, rig.queue, "graphics");
    run(buffer);
    NAME(RENDER_PASS, rig.render_pass, "opaque");
    NAME(IMAGE_VIEW, rig.view, "albedo view");
    NAME(PIPELINE, rig.compute, "");
    run(buffer);
}

const test_case naming_cases[] = {
    {"labels", labels}, {"unbalanced_labels", unbalanced_labels}, {"names", names}, {0}};
