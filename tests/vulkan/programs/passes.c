#include "rig.h"

static const uint32_t compute_code[] = {
#include "work_comp.spv.inc"
};
static const uint32_t vertex_code[] = {
#include "work_vert.spv.inc"
};
static const uint32_t fragment_code[] = {
#include "work_frag.spv.inc"
};

static const VkRect2D whole_area = {.extent = {SIDE, SIDE}};

static VkPipelineShaderStageCreateInfo stage_of(VkShaderStageFlagBits stage, const uint32_t *code,
                                                size_t size)
{
    VkPipelineShaderStageCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                            .stage = stage, .pName = "main"};
    const VkShaderModuleCreateInfo module = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = size, .pCode = code};
    MUST(vkCreateShaderModule(rig.device, &module, NULL, &info.module));
    return info;
}

static void open_compute(void)
{
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    const VkDescriptorSetLayoutCreateInfo set_layout = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1,
        .pBindings = &(VkDescriptorSetLayoutBinding){0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT}};
    MUST(vkCreateDescriptorSetLayout(rig.device, &set_layout, NULL, &rig.set_layout));
    const VkDescriptorPoolCreateInfo pool = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = 1, .poolSizeCount = 1,
                                             .pPoolSizes = &(VkDescriptorPoolSize){type, 1}};
    MUST(vkCreateDescriptorPool(rig.device, &pool, NULL, &rig.descriptors));
    const VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                             rig.descriptors, 1, &rig.set_layout};
    MUST(vkAllocateDescriptorSets(rig.device, &set, &rig.set));
    const VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = rig.set,
                                        .descriptorCount = 1, .descriptorType = type,
                                        .pBufferInfo =
                                            &(VkDescriptorBufferInfo){rig.buffer, 0, RESULT_BYTES}};
    vkUpdateDescriptorSets(rig.device, 1, &write, 0, NULL);
    const VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = 1, .pSetLayouts = &rig.set_layout};
    MUST(vkCreatePipelineLayout(rig.device, &layout, NULL, &rig.layout));
    const VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
        .stage = stage_of(VK_SHADER_STAGE_COMPUTE_BIT, compute_code, sizeof compute_code),
        .layout = rig.layout};
    MUST(vkCreateComputePipelines(rig.device, VK_NULL_HANDLE, 1, &info, NULL, &rig.compute));
    vkDestroyShaderModule(rig.device, info.stage.module, NULL);
}

static void open_render_pass(void)
{
    const VkAttachmentDescription target = {.format = FORMAT,
                                            .samples = VK_SAMPLE_COUNT_1_BIT,
                                            .initialLayout = VK_IMAGE_LAYOUT_GENERAL,
                                            .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    const VkSubpassDescription subpass = {.colorAttachmentCount = 1,
                                          .pColorAttachments =
                                              &(VkAttachmentReference){0, VK_IMAGE_LAYOUT_GENERAL}};
    const VkRenderPassCreateInfo info = {
        VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, NULL, 0, 1, &target, 1, &subpass};
    MUST(vkCreateRenderPass(rig.device, &info, NULL, &rig.render_pass));
    const VkFramebufferCreateInfo framebuffer = {VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                                                 NULL,
                                                 0,
                                                 rig.render_pass,
                                                 1,
                                                 &rig.view,
                                                 SIDE,
                                                 SIDE,
                                                 1};
    MUST(vkCreateFramebuffer(rig.device, &framebuffer, NULL, &rig.framebuffer));
}

/* It blends, so that no draw hides an earlier one. */
VkPipeline graphics_pipeline(VkRenderPass pass, uint32_t views)
{
    const VkPipelineShaderStageCreateInfo stages[] = {
        stage_of(VK_SHADER_STAGE_VERTEX_BIT, vertex_code, sizeof vertex_code),
        stage_of(VK_SHADER_STAGE_FRAGMENT_BIT, fragment_code, sizeof fragment_code)};
    const VkPipelineRenderingCreateInfo dynamic = {VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                                   NULL, views, 1, &(VkFormat){FORMAT}};
    const VkPipelineVertexInputStateCreateInfo input = {
        VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO};
    const VkPipelineInputAssemblyStateCreateInfo assembly = {
        VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
        .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
    const VkViewport area = {0, 0, SIDE, SIDE, 0, 1};
    const VkPipelineViewportStateCreateInfo viewport = {
        VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, NULL, 0, 1, &area, 1, &whole_area};
    const VkPipelineRasterizationStateCreateInfo raster = {
        VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
    const VkPipelineMultisampleStateCreateInfo samples = {
        VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
        .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
    const VkPipelineColorBlendAttachmentState add = {true, VK_BLEND_FACTOR_ONE, VK_BLEND_FACTOR_ONE,
                                                     .colorWriteMask = 0xf};
    const VkPipelineColorBlendStateCreateInfo blend = {
        VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, .attachmentCount = 1,
        .pAttachments = &add};
    const VkGraphicsPipelineCreateInfo info = {VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                               pass ? NULL : &dynamic,
                                               .stageCount = COUNT(stages),
                                               .pStages = stages,
                                               .pVertexInputState = &input,
                                               .pInputAssemblyState = &assembly,
                                               .pViewportState = &viewport,
                                               .pRasterizationState = &raster,
                                               .pMultisampleState = &samples,
                                               .pColorBlendState = &blend,
                                               .layout = rig.layout,
                                               .renderPass = pass};
    VkPipeline made;
    MUST(vkCreateGraphicsPipelines(rig.device, VK_NULL_HANDLE, 1, &info, NULL, &made));
    for (uint32_t i = 0; i < COUNT(stages); i++)
        vkDestroyShaderModule(rig.device, stages[i].module, NULL);
    return made;
}

void pipelines_open(void)
{
    open_compute();
    open_render_pass();
    rig.in_render_pass = graphics_pipeline(rig.render_pass, 0);
    rig.in_rendering = graphics_pipeline(VK_NULL_HANDLE, 0);
    rig.in_multiview = graphics_pipeline(VK_NULL_HANDLE, 3);
}

void pipelines_close(void)
{
    const VkPipeline all[] = {rig.compute, rig.in_render_pass, rig.in_rendering, rig.in_multiview};
    for (uint32_t i = 0; i < COUNT(all); i++)
        vkDestroyPipeline(rig.device, all[i], NULL);
    vkDestroyFramebuffer(rig.device, rig.framebuffer, NULL);
    vkDestroyRenderPass(rig.device, rig.render_pass, NULL);
    vkDestroyPipelineLayout(rig.device, rig.layout, NULL);
    vkDestroyDescriptorPool(rig.device, rig.descriptors, NULL);
    vkDestroyDescriptorSetLayout(rig.device, rig.set_layout, NULL);
}

#define ANY_STAGE VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
#define ANY_ACCESS (VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT)

void barrier(VkCommandBuffer buffer)
{
    const VkMemoryBarrier all = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, ANY_ACCESS, ANY_ACCESS};
    vkCmdPipelineBarrier(buffer, ANY_STAGE, ANY_STAGE | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &all, 0,
                         NULL, 0, NULL);
}

void change_layout(VkCommandBuffer buffer, VkImage image, VkImageLayout from, VkImageLayout to)
{
    const VkImageMemoryBarrier change = {
        VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        NULL,
        ANY_ACCESS,
        ANY_ACCESS,
        from,
        to,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, VK_REMAINING_ARRAY_LAYERS}};
    vkCmdPipelineBarrier(buffer, ANY_STAGE, ANY_STAGE, 0, 0, NULL, 0, NULL, 1, &change);
}

void bind_compute(VkCommandBuffer buffer)
{
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, rig.compute);
    vkCmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, rig.layout, 0, 1, &rig.set, 0,
                            NULL);
}

void dispatch(VkCommandBuffer buffer, uint32_t cost)
{
    bind_compute(buffer);
    vkCmdDispatch(buffer, SIDE * cost, 1, 1);
}

void draw(VkCommandBuffer buffer, VkPipeline pipeline, uint32_t cost)
{
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdDraw(buffer, 3, cost, 0, 0);
}

VkRenderPassBeginInfo render_pass_info(void)
{
    return (VkRenderPassBeginInfo){VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, NULL, rig.render_pass,
                                   rig.framebuffer, whole_area};
}

void render_pass(VkCommandBuffer buffer, uint32_t cost)
{
    const VkRenderPassBeginInfo info = render_pass_info();
    vkCmdBeginRenderPass(buffer, &info, VK_SUBPASS_CONTENTS_INLINE);
    draw(buffer, rig.in_render_pass, cost);
    vkCmdEndRenderPass(buffer);
}

void rendering(VkCommandBuffer buffer, VkRenderingFlags flags, bool multiview)
{
    const VkRenderingAttachmentInfo target = {VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO, NULL,
                                              rig.view, VK_IMAGE_LAYOUT_GENERAL};
    const VkRenderingInfo info = {VK_STRUCTURE_TYPE_RENDERING_INFO,
                                  NULL,
                                  flags,
                                  whole_area,
                                  1,
                                  multiview ? 3 : 0,
                                  1,
                                  &target};
    vkCmdBeginRendering(buffer, &info);
    draw(buffer, multiview ? rig.in_multiview : rig.in_rendering, 1);
    vkCmdEndRendering(buffer);
}

void label(VkCommandBuffer buffer, const char *text)
{
    const VkDebugUtilsLabelEXT info = {VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, NULL, text};
    EXTENSION(vkCmdBeginDebugUtilsLabelEXT)(buffer, &info);
}

void end_label(VkCommandBuffer buffer)
{
    EXTENSION(vkCmdEndDebugUtilsLabelEXT)(buffer);
}
