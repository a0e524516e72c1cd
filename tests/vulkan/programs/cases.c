/* vulkan_cases NAME: one way of using Vulkan, with a known list of passes. */
#include "cases.h"

#include <pthread.h>

#define SUSPEND VK_RENDERING_SUSPENDING_BIT
#define RESUME VK_RENDERING_RESUMING_BIT

static VkCommandBuffer dispatch_in(VkCommandBuffer buffer, const char *text)
{
    label(buffer, text);
    dispatch(buffer, 1);
    end_label(buffer);
    return end(buffer);
}

VkCommandBuffer labelled_dispatch(const char *text, VkCommandBufferUsageFlags usage)
{
    return dispatch_in(begin_primary(usage), text);
}

static void costs(void)
{
    static const char *const names[] = {"light draw", "heavy dispatch", "heavy draw",
                                        "light dispatch"};
    VkCommandBuffer buffer = begin_primary(0);
    for (uint32_t i = 0; i < COUNT(names); i++) {
        label(buffer, names[i]);
        (i % 2 ? dispatch : render_pass)(buffer, *names[i] == 'h' ? 10 : 1);
        end_label(buffer);
    }
    end(buffer);
    for (int frame = 0; frame < 200; frame++)
        run(buffer);
}

static void secondaries(void)
{
    VkCommandBuffer inside = begin_secondary(VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT);
    label(inside, "inside");
    draw(inside, rig.in_render_pass, 1);
    end_label(inside);
    end(inside);
    VkCommandBuffer once = begin_secondary(0);
    rendering(once, 0, false);
    dispatch_in(once, "once");
    VkCommandBuffer single = dispatch_in(begin_secondary(SIMULTANEOUS), "repeated");
    VkCommandBuffer several = begin_secondary(SIMULTANEOUS);
    dispatch(several, 1);
    dispatch(several, 1);
    end(several);

    VkCommandBuffer buffer = begin_primary(0);
    const VkRenderPassBeginInfo info = render_pass_info();
    vkCmdBeginRenderPass(buffer, &info, VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
    vkCmdExecuteCommands(buffer, 1, &inside);
    vkCmdEndRenderPass(buffer);
    vkCmdExecuteCommands(buffer, 4, (VkCommandBuffer[]){single, once, single, several});
    run(dispatch_in(buffer, "after"));
    run(buffer);
}

static VkCommandBuffer link_in(VkCommandBuffer buffer, VkRenderingFlags flags)
{
    rendering(buffer, flags, false);
    return end(buffer);
}

static void suspended(void)
{
    VkCommandBuffer whole = begin_primary(0);
    rendering(whole, SUSPEND, false);
    run(link_in(whole, RESUME));

    VkCommandBuffer first = begin_primary(SIMULTANEOUS);
    dispatch(first, 1);
    label(first, "chain");
    rendering(first, SUSPEND, false);
    end_label(first);
    end(first);
    VkCommandBuffer middle = link_in(begin_primary(SIMULTANEOUS), RESUME | SUSPEND);
    VkCommandBuffer last = begin_primary(SIMULTANEOUS);
    rendering(last, RESUME, false);
    dispatch_in(last, "after");
    run_all((VkCommandBuffer[]){first, middle, last}, 3);
    run_all((VkCommandBuffer[]){first, last, first, middle, middle, last}, 6);
}

static void suspended_secondaries(void)
{
    for (VkFlags usage = 0; usage <= SIMULTANEOUS; usage += SIMULTANEOUS) {
        const VkCommandBuffer links[] = {link_in(begin_secondary(usage), SUSPEND),
                                         link_in(begin_secondary(usage), RESUME | SUSPEND),
                                         link_in(begin_secondary(usage), RESUME)};
        VkCommandBuffer buffer = begin_primary(0);
        vkCmdExecuteCommands(buffer, COUNT(links), links);
        run(end(buffer));
    }
}

static void multiview(void)
{
    VkCommandBuffer buffer = begin_primary(0);
    rendering(buffer, 0, true);
    rendering(buffer, 0, true);
    run(dispatch_in(buffer, "after"));
}

static void commands(void)
{
    const VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    const VkImageSubresourceLayers layer[] = {{VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                              {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 1}};
    const VkBufferCopy2 region = {VK_STRUCTURE_TYPE_BUFFER_COPY_2, NULL, 1024, 4096, 200};
    const VkRenderPassBeginInfo pass = render_pass_info();
    const VkSubpassBeginInfo first = {VK_STRUCTURE_TYPE_SUBPASS_BEGIN_INFO};
    const VkSubpassEndInfo last = {VK_STRUCTURE_TYPE_SUBPASS_END_INFO};
    VkCommandBuffer buffer = begin_primary(0);
    vkCmdFillBuffer(buffer, rig.buffer, 1024, 1024, 7);
    vkCmdUpdateBuffer(buffer, rig.buffer, 512, 12, (uint32_t[]){2, 1, 1});
    barrier(buffer);
    vkCmdCopyBuffer(buffer, rig.buffer, rig.buffer, 2,
                    (VkBufferCopy[]){{1024, 2048, 100}, {1024, 3072, 20}});
    vkCmdCopyBuffer2(buffer, &(VkCopyBufferInfo2){VK_STRUCTURE_TYPE_COPY_BUFFER_INFO_2, NULL,
                                                  rig.buffer, rig.buffer, 1, &region});
    barrier(buffer);
    vkCmdCopyBufferToImage(buffer, rig.buffer, rig.image, general, 1,
                           &(VkBufferImageCopy){1024, 0, 0, layer[0], {0}, {32, 32, 1}});
    barrier(buffer);
    vkCmdCopyImage(buffer, rig.image, general, rig.image, general, 1,
                   &(VkImageCopy){layer[0], {0}, layer[1], {0}, {8, 8, 1}});
    barrier(buffer);
    vkCmdBlitImage(buffer, rig.image, general, rig.image, general, 1,
                   &(VkImageBlit){layer[1], {{0}, {9, 9, 1}}, layer[0], {{0}, {40, 40, 1}}},
                   VK_FILTER_NEAREST);
    barrier(buffer);
    bind_compute(buffer);
    vkCmdDispatchIndirect(buffer, rig.buffer, 512);
    vkCmdDispatchBase(buffer, 5, 0, 0, 2, 1, 1);
    vkCmdBeginRenderPass2(buffer, &pass, &first);
    vkCmdEndRenderPass2(buffer, &last);
    EXTENSION(vkCmdBeginRenderPass2KHR)(buffer, &pass, &first);
    EXTENSION(vkCmdEndRenderPass2KHR)(buffer, &last);
    run(end(buffer));
}

/* Each thread has its own pool, which it resets, frees from and destroys. */
static void *record_and_run(void *queue_lock)
{
    const VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandPool pool;
    MUST(vkCreateCommandPool(rig.device, &info, NULL, &pool));
    for (int round = 0; round < 4; round++) {
        VkCommandBuffer buffer = begin_in(pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0);
        for (int pass = 0; pass < (round ? 10 : 1100); pass++)
            vkCmdFillBuffer(buffer, rig.buffer, 0, 4, 1);
        end(buffer);
        pthread_mutex_lock(queue_lock);
        run(buffer);
        pthread_mutex_unlock(queue_lock);
        if (round % 2)
            MUST(vkResetCommandPool(rig.device, pool, 0));
        else
            vkFreeCommandBuffers(rig.device, pool, 1, &buffer);
    }
    vkDestroyCommandPool(rig.device, pool, NULL);
    return NULL;
}

static void threads(void)
{
    pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t all[3];
    for (uint32_t i = 0; i < COUNT(all); i++)
        pthread_create(&all[i], NULL, record_and_run, &queue_lock);
    for (uint32_t i = 0; i < COUNT(all); i++)
        pthread_join(all[i], NULL);
}

#define ALLOCATOR(name)                                                                            \
    __attribute__((noinline)) static VkDeviceMemory name(VkDeviceSize size)                        \
    {                                                                                              \
        const VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, size};    \
        VkDeviceMemory made;                                                                       \
        must(vkAllocateMemory(rig.device, &info, NULL, &made), #name);                             \
        return made;                                                                               \
    }

ALLOCATOR(make_staging)
ALLOCATOR(make_forgotten)

static void memory(void)
{
    make_forgotten(3 << 20);
    for (int i = 0; i < 4; i++)
        vkFreeMemory(rig.device, make_staging(16 << 20), NULL);
    vkFreeMemory(rig.device, VK_NULL_HANDLE, NULL);
}

static const test_case recording_cases[] = {
    {"costs", costs},
    {"secondaries", secondaries},
    {"suspended", suspended},
    {"suspended_secondaries", suspended_secondaries},
    {"multiview", multiview},
    {"commands", commands},
    {"threads", threads},
    {"memory", memory},
    {0},
};

int main(int argc, char **argv)
{
    const test_case *const lists[] = {recording_cases, model_cases, naming_cases, queue_cases};
    for (uint32_t i = 0; i < COUNT(lists) && argc == 2; i++) {
        for (const test_case *each = lists[i]; each->name; each++) {
            if (strcmp(each->name, argv[1]) != 0)
                continue;
            rig_open(each->options);
            each->run();
            rig_print_checksum();
            rig_close();
            return 0;
        }
    }
    fputs("usage: vulkan_cases NAME\n", stderr);
    return 2;
}
