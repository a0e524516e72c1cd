#include "rig.h"

struct rig rig;

void must(VkResult result, const char *call)
{
    if (result < 0) {
        fprintf(stderr, "%s: error %d\n", call, result);
        exit(1);
    }
}

static void open_instance(rig_options options)
{
    const char *const extensions[] = {"VK_EXT_debug_utils", "VK_KHR_surface", "VK_KHR_xcb_surface"};
    const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info = {
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application,
        .enabledExtensionCount = options.window ? 3 : 1, .ppEnabledExtensionNames = extensions};
    MUST(vkCreateInstance(&info, NULL, &rig.instance));
    MUST(vkEnumeratePhysicalDevices(rig.instance, &(uint32_t){1}, &rig.physical));
}

static void open_device(rig_options options)
{
    const char *extensions[4] = {"VK_KHR_synchronization2", "VK_KHR_create_renderpass2"};
    uint32_t count = 2;
    if (options.window)
        extensions[count++] = "VK_KHR_swapchain";
    if (options.boundaries)
        extensions[count++] = "VK_EXT_frame_boundary";
    VkPhysicalDeviceVulkan13Features newest = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .synchronization2 = true,
        .dynamicRendering = true};
    VkPhysicalDeviceVulkan12Features newer = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                              &newest, .timelineSemaphore = true};
    const VkPhysicalDeviceVulkan11Features features = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &newer, .multiview = true};
    const VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                            .queueCount = options.two_queues ? 2 : 1,
                                            .pQueuePriorities = (const float[]){1, 1}};
    const VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     &features,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queues,
                                     .enabledExtensionCount = count,
                                     .ppEnabledExtensionNames = extensions};
    MUST(vkCreateDevice(rig.physical, &info, NULL, &rig.device));
    vkGetDeviceQueue(rig.device, 0, 0, &rig.queue);
    MUST(vkCreateFence(rig.device, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL,
                       &rig.fence));
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                          VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    MUST(vkCreateCommandPool(rig.device, &pool, NULL, &rig.pool));
}

static VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags wanted)
{
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(rig.physical, &memory);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) ||
           (memory.memoryTypes[info.memoryTypeIndex].propertyFlags & wanted) != wanted)
        info.memoryTypeIndex++;
    VkDeviceMemory made;
    MUST(vkAllocateMemory(rig.device, &info, NULL, &made));
    return made;
}

static void open_buffer(void)
{
    const VkBufferCreateInfo info = {
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = RESULT_BYTES + IMAGE_BYTES,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT};
    VkMemoryRequirements needs;
    MUST(vkCreateBuffer(rig.device, &info, NULL, &rig.buffer));
    vkGetBufferMemoryRequirements(rig.device, rig.buffer, &needs);
    rig.buffer_memory =
        allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    MUST(vkBindBufferMemory(rig.device, rig.buffer, rig.buffer_memory, 0));
    MUST(vkMapMemory(rig.device, rig.buffer_memory, 0, info.size, 0, (void **)&rig.mapped));
    memset(rig.mapped, 0, info.size);
}

static void open_image(void)
{
    const VkImageSubresourceRange whole = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, LAYERS};
    const VkImageCreateInfo info = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                    .imageType = VK_IMAGE_TYPE_2D,
                                    .format = FORMAT,
                                    .extent = {SIDE, SIDE, 1},
                                    .mipLevels = 1,
                                    .arrayLayers = LAYERS,
                                    .samples = VK_SAMPLE_COUNT_1_BIT,
                                    .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                                             VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                             VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    MUST(vkCreateImage(rig.device, &info, NULL, &rig.image));
    vkGetImageMemoryRequirements(rig.device, rig.image, &needs);
    rig.image_memory = allocate(needs, 0);
    MUST(vkBindImageMemory(rig.device, rig.image, rig.image_memory, 0));
    const VkImageViewCreateInfo view = {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                        .image = rig.image, .viewType = VK_IMAGE_VIEW_TYPE_2D_ARRAY,
                                        .format = FORMAT, .subresourceRange = whole};
    MUST(vkCreateImageView(rig.device, &view, NULL, &rig.view));

    VkCommandBuffer buffer = begin_primary(0);
    change_layout(buffer, rig.image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    vkCmdClearColorImage(buffer, rig.image, VK_IMAGE_LAYOUT_GENERAL, &(VkClearColorValue){0}, 1,
                         &whole);
    run(end(buffer));
}

void rig_open(rig_options options)
{
    open_instance(options);
    open_device(options);
    open_buffer();
    open_image();
    pipelines_open();
}

void rig_print_checksum(void)
{
    const VkBufferImageCopy whole = {RESULT_BYTES,
                                     .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, LAYERS},
                                     .imageExtent = {SIDE, SIDE, 1}};
    VkCommandBuffer buffer = begin_primary(0);
    barrier(buffer);
    vkCmdCopyImageToBuffer(buffer, rig.image, VK_IMAGE_LAYOUT_GENERAL, rig.buffer, 1, &whole);
    barrier(buffer);
    run(end(buffer));
    uint32_t sum = 0;
    for (size_t i = 0; i < (RESULT_BYTES + IMAGE_BYTES) / sizeof *rig.mapped; i++)
        sum = sum * 31 + rig.mapped[i];
    printf("checksum %08x\n", sum);
}

void rig_close(void)
{
    vkDestroyCommandPool(rig.device, rig.pool, NULL);
    pipelines_close();
    vkDestroyImageView(rig.device, rig.view, NULL);
    vkDestroyImage(rig.device, rig.image, NULL);
    vkDestroyBuffer(rig.device, rig.buffer, NULL);
    vkFreeMemory(rig.device, rig.image_memory, NULL);
    vkFreeMemory(rig.device, rig.buffer_memory, NULL);
    vkDestroyFence(rig.device, rig.fence, NULL);
    vkDestroyDevice(rig.device, NULL);
    vkDestroyInstance(rig.instance, NULL);
}

VkCommandBuffer begin_in(VkCommandPool pool, VkCommandBufferLevel level,
                         VkCommandBufferUsageFlags usage)
{
    const VkCommandBufferAllocateInfo wanted = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                NULL, pool, level, 1};
    const bool continues = usage & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT;
    const VkCommandBufferInheritanceInfo inherited = {
        VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO, NULL,
        continues ? rig.render_pass : VK_NULL_HANDLE};
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL, usage,
                                           &inherited};
    VkCommandBuffer buffer;
    MUST(vkAllocateCommandBuffers(rig.device, &wanted, &buffer));
    MUST(vkBeginCommandBuffer(buffer, &info));
    return buffer;
}

VkCommandBuffer begin_primary(VkCommandBufferUsageFlags usage)
{
    return begin_in(rig.pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, usage);
}

VkCommandBuffer begin_secondary(VkCommandBufferUsageFlags usage)
{
    return begin_in(rig.pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY, usage);
}

VkCommandBuffer end(VkCommandBuffer buffer)
{
    MUST(vkEndCommandBuffer(buffer));
    return buffer;
}

VkSubmitInfo batch_of(const VkCommandBuffer *buffers, uint32_t count)
{
    return (VkSubmitInfo){VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = count,
                          .pCommandBuffers = buffers};
}

VkResult await_fence(void)
{
    const VkResult result = vkWaitForFences(rig.device, 1, &rig.fence, true, UINT64_MAX);
    return result < 0 ? result : vkResetFences(rig.device, 1, &rig.fence);
}

VkResult try_batches(const VkSubmitInfo *batches, uint32_t count)
{
    const VkResult result = vkQueueSubmit(rig.queue, count, batches, rig.fence);
    return result < 0 ? result : await_fence();
}

void run_all(const VkCommandBuffer *buffers, uint32_t count)
{
    const VkSubmitInfo batch = batch_of(buffers, count);
    MUST(try_batches(&batch, 1));
}

void run(VkCommandBuffer buffer)
{
    run_all(&buffer, 1);
}
