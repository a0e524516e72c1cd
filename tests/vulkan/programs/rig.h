/* A device, a small target and two pipelines, for the test programs. */
#ifndef TESTS_VULKAN_RIG_H
#define TESTS_VULKAN_RIG_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define COUNT(array) ((uint32_t)(sizeof(array) / sizeof((array)[0])))
#define MUST(call) must(call, #call)
#define EXTENSION(name) ((PFN_##name)vkGetInstanceProcAddr(rig.instance, #name))

#define FORMAT VK_FORMAT_R8G8B8A8_UNORM
#define SIMULTANEOUS VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT

enum { SIDE = 64, LAYERS = 2, IMAGE_BYTES = SIDE * SIDE * 4 * LAYERS, RESULT_BYTES = 256 };

typedef struct rig_options {
    bool window;
    bool two_queues;
    bool boundaries;
} rig_options;

extern struct rig {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkFence fence;
    VkCommandPool pool;
    VkBuffer buffer; /* the results of dispatches, then room for the image */
    uint32_t *mapped;
    VkImage image;
    VkImageView view;
    VkDeviceMemory buffer_memory, image_memory;

    VkRenderPass render_pass;
    VkFramebuffer framebuffer;
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool descriptors;
    VkDescriptorSet set;
    VkPipelineLayout layout;
    VkPipeline compute, in_render_pass, in_rendering, in_multiview;
} rig;

void must(VkResult result, const char *call);
/* The first submission clears the image: one pass, and one frame where submissions are frames. */
void rig_open(rig_options options);
/* Prints a checksum of all that was computed and drawn, through one last submission. */
void rig_print_checksum(void);
void rig_close(void);

VkCommandBuffer begin_in(VkCommandPool pool, VkCommandBufferLevel level,
                         VkCommandBufferUsageFlags usage);
VkCommandBuffer begin_primary(VkCommandBufferUsageFlags usage);
VkCommandBuffer begin_secondary(VkCommandBufferUsageFlags usage);
VkCommandBuffer end(VkCommandBuffer buffer);
VkSubmitInfo batch_of(const VkCommandBuffer *buffers, uint32_t count);
VkResult await_fence(void);
/* These submit and wait. */
VkResult try_batches(const VkSubmitInfo *batches, uint32_t count);
void run_all(const VkCommandBuffer *buffers, uint32_t count);
void run(VkCommandBuffer buffer);

/* passes.c. A pass takes time in proportion to its cost. */
void pipelines_open(void);
void pipelines_close(void);
/* Without a render pass it is for dynamic rendering. */
VkPipeline graphics_pipeline(VkRenderPass pass, uint32_t views);
void barrier(VkCommandBuffer buffer);
void change_layout(VkCommandBuffer buffer, VkImage image, VkImageLayout from, VkImageLayout to);
void bind_compute(VkCommandBuffer buffer);
void dispatch(VkCommandBuffer buffer, uint32_t cost);
void draw(VkCommandBuffer buffer, VkPipeline pipeline, uint32_t cost);
VkRenderPassBeginInfo render_pass_info(void);
void render_pass(VkCommandBuffer buffer, uint32_t cost);
void rendering(VkCommandBuffer buffer, VkRenderingFlags flags, bool multiview);
void label(VkCommandBuffer buffer, const char *text);
void end_label(VkCommandBuffer buffer);

#endif
