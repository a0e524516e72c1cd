#include "cases.h"

void set_name(VkObjectType type, uint64_t handle, const char *text)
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

static void draw_with(VkCommandBuffer buffer, VkPipeline first, VkPipeline second)
{
    const VkRenderPassBeginInfo info = render_pass_info();
    vkCmdBeginRenderPass(buffer, &info, VK_SUBPASS_CONTENTS_INLINE);
    draw(buffer, first, 1);
    draw(buffer, second, 1);
    vkCmdEndRenderPass(buffer);
}

/* One label and one render pass throughout. The second frame has the passes in another order. */
static void pipelines(void)
{
    VkPipeline blur = rig.in_render_pass;
    VkPipeline unnamed = graphics_pipeline(rig.render_pass, 0);
    NAME(PIPELINE, blur, "blur");
    for (int frame = 0; frame < 2; frame++) {
        VkPipeline first = frame ? unnamed : blur;
        VkPipeline second = frame ? blur : unnamed;
        VkCommandBuffer buffer = begin_primary(0);
        label(buffer, "shader");
        draw_with(buffer, first, first);
        draw_with(buffer, second, second);
        draw_with(buffer, first, second);
        end_label(buffer);
        run(end(buffer));
    }
    vkDestroyPipeline(rig.device, unnamed, NULL);
}

/* They differ only in the middle, or at the end. */
static void long_labels(void)
{
    enum { LENGTH = 600 };
    static const size_t places[] = {LENGTH / 2, LENGTH / 2 + 2, LENGTH};
    for (uint32_t i = 0; i < COUNT(places); i++) {
        char text[LENGTH + 3] = "";
        for (size_t at = 0; at <= LENGTH; at += 2)
            memcpy(text + at, at == places[i] ? "ö" : "é", sizeof "é");
        run(labelled_dispatch(text, 0));
    }
}

const test_case naming_cases[] = {
    {"pipelines", pipelines}, {"long_labels", long_labels},
    {"labels", labels},       {"unbalanced_labels", unbalanced_labels},
    {"names", names},         {0},
};
