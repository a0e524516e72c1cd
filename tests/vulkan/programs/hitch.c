/* A small renderer that knows nothing of yprof. In frame 42 it loads a chunk of the world, and its
 * shadow pass has far more to draw. */
#define VK_USE_PLATFORM_XCB_KHR
#include "rig.h"

enum { FRAMES = 100, SLOW_FRAME = 42, CHUNK_BYTES = 40 << 20, MOST_IMAGES = 8 };

typedef struct window {
    xcb_connection_t *connection;
    VkSurfaceKHR surface;
    VkSwapchainKHR swapchain;
    VkImage images[MOST_IMAGES];
} window;

static window open_window(void)
{
    window self = {xcb_connect(NULL, NULL)};
    if (xcb_connection_has_error(self.connection))
        must(VK_ERROR_INITIALIZATION_FAILED, "opening the display");
    const xcb_screen_t *screen = xcb_setup_roots_iterator(xcb_get_setup(self.connection)).data;
    const VkXcbSurfaceCreateInfoKHR surface = {VK_STRUCTURE_TYPE_XCB_SURFACE_CREATE_INFO_KHR, NULL,
                                               0, self.connection,
                                               xcb_generate_id(self.connection)};
    xcb_create_window(self.connection, XCB_COPY_FROM_PARENT, surface.window, screen->root, 0, 0,
                      SIDE, SIDE, 0, XCB_WINDOW_CLASS_INPUT_OUTPUT, screen->root_visual, 0, NULL);
    xcb_map_window(self.connection, surface.window);
    MUST(vkCreateXcbSurfaceKHR(rig.instance, &surface, NULL, &self.surface));

    VkSurfaceCapabilitiesKHR limits;
    MUST(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(rig.physical, self.surface, &limits));
    const VkSwapchainCreateInfoKHR info = {VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
                                           .surface = self.surface,
                                           .minImageCount = limits.minImageCount,
                                           .imageFormat = VK_FORMAT_B8G8R8A8_UNORM,
                                           .imageExtent = limits.currentExtent,
                                           .imageArrayLayers = 1,
                                           .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT,
                                           .preTransform = limits.currentTransform,
                                           .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
                                           .presentMode = VK_PRESENT_MODE_FIFO_KHR};
    MUST(vkCreateSwapchainKHR(rig.device, &info, NULL, &self.swapchain));
    MUST(
        vkGetSwapchainImagesKHR(rig.device, self.swapchain, &(uint32_t){MOST_IMAGES}, self.images));
    return self;
}

static void close_window(const window *self)
{
    MUST(vkDeviceWaitIdle(rig.device));
    vkDestroySwapchainKHR(rig.device, self->swapchain, NULL);
    vkDestroySurfaceKHR(rig.instance, self->surface, NULL);
    xcb_disconnect(self->connection);
}

static char *volatile world;

__attribute__((noinline)) static void load_chunk(void)
{
    world = malloc(CHUNK_BYTES);
    memset(world, 1, CHUNK_BYTES / 8);
}

static void labelled(VkCommandBuffer buffer, const char *text,
                     void (*pass)(VkCommandBuffer, uint32_t), uint32_t cost)
{
    label(buffer, text);
    pass(buffer, cost);
    end_label(buffer);
    barrier(buffer);
}

static void render(VkImage target, uint32_t shadow_casters)
{
    const VkImageSubresourceLayers layer = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    const VkImageBlit whole = {layer, {{0}, {SIDE, SIDE, 1}}, layer, {{0}, {SIDE, SIDE, 1}}};
    VkCommandBuffer buffer = begin_primary(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    labelled(buffer, "cull", dispatch, 4);
    labelled(buffer, "shadows", render_pass, shadow_casters);
    labelled(buffer, "lighting", render_pass, 12);
    change_layout(buffer, target, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    vkCmdBlitImage(buffer, rig.image, VK_IMAGE_LAYOUT_GENERAL, target, VK_IMAGE_LAYOUT_GENERAL, 1,
                   &whole, VK_FILTER_NEAREST);
    change_layout(buffer, target, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
    run(end(buffer));
    vkFreeCommandBuffers(rig.device, rig.pool, 1, &buffer);
}

int main(void)
{
    rig_open((rig_options){.window = true});
    const window screen = open_window();
    for (int frame = 1; frame <= FRAMES; frame++) {
        uint32_t image = 0;
        MUST(vkAcquireNextImageKHR(rig.device, screen.swapchain, UINT64_MAX, VK_NULL_HANDLE,
                                   rig.fence, &image));
        MUST(await_fence());
        if (frame == SLOW_FRAME)
            load_chunk();
        render(screen.images[image], frame == SLOW_FRAME ? 1500 : 6);
        const VkPresentInfoKHR present = {VK_STRUCTURE_TYPE_PRESENT_INFO_KHR, .swapchainCount = 1,
                                          .pSwapchains = &screen.swapchain,
                                          .pImageIndices = &image};
        MUST(vkQueuePresentKHR(rig.queue, &present));
    }
    free(world);
    close_window(&screen);
    rig_close();
    return 0;
}
