/* Creation and destruction of a device. */
#include <unistd.h>

#include "extensions.h"
#include "readback.h"

/* How long the layer's last copies may take, once the program is done with the device. */
#define TIMEOUT_AT_DESTRUCTION 5000000000U
#define TIMEOUT_AT_EXIT 1000000000U

static struct {
    pthread_mutex_t lock;
    YPROF_ARRAY(device *) devices;
    uint64_t made;
    pid_t process;
} all = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* For programs that never destroy their device. They may exit from a signal handler, with any of
 * our locks held. */
static void collect_at_exit(void)
{
    if (pthread_mutex_trylock(&all.lock) != 0)
        return;
    OWN_MEMORY;
    for (size_t i = 0; i < all.devices.count && all.process == getpid(); i++) {
        device *each = all.devices.items[i];
        if (pthread_mutex_trylock(&each->lock) == 0) {
            readbacks_finish(each, TIMEOUT_AT_EXIT);
            pthread_mutex_unlock(&each->lock);
        }
    }
    all.devices.count = 0;
    pthread_mutex_unlock(&all.lock);
}

static void add_device(device *self)
{
    pthread_mutex_lock(&all.lock);
    if (all.process != getpid())
        all.devices.count = 0; /* those of a parent are of no use after a fork */
    all.process = getpid();
    /* Registered after the driver was loaded, it runs before the driver's destructors. */
    if (all.devices.count == 0)
        atexit(collect_at_exit);
    self->id = ++all.made;
    if (TRY_RESERVE(&all.devices, 1))
        YPROF_PUSH(&all.devices, self);
    pthread_mutex_unlock(&all.lock);
}

static void remove_device(const device *self)
{
    pthread_mutex_lock(&all.lock);
    YPROF_EACH (each, &all.devices)
        if (*each == self)
            *each = all.devices.items[--all.devices.count];
    pthread_mutex_unlock(&all.lock);
}

/* Only graphics and compute queues can reset and copy queries, and in a group of several devices
 * each would write the same query. */
static void read_queue_families(device *self, const instance *owner, VkPhysicalDevice physical,
                                const VkDeviceCreateInfo *info)
{
    const VkDeviceGroupDeviceCreateInfo *group =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
    uint32_t count = 0;
    owner->next.GetPhysicalDeviceQueueFamilyProperties(physical, &count, NULL);
    VkQueueFamilyProperties *families = TRY_NEW(VkQueueFamilyProperties, count);
    if (families && TRY_RESERVE(&self->valid_bits, count)) {
        owner->next.GetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
        YPROF_RESIZE(&self->valid_bits, count);
    }
    for (uint32_t i = 0; i < self->valid_bits.count && (!group || group->physicalDeviceCount <= 1);
         i++)
        if (families[i].queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT))
            self->valid_bits.items[i] = families[i].timestampValidBits;
    free(families);
}

static void read_properties(device *self, const instance *owner, VkPhysicalDevice physical,
                            const VkDeviceCreateInfo *info)
{
    VkPhysicalDeviceProperties properties;
    owner->next.GetPhysicalDeviceProperties(physical, &properties);
    owner->next.GetPhysicalDeviceMemoryProperties(physical, &self->memory);
    read_queue_families(self, owner, physical, info);
    self->is_timed = owner->is_timed;
    self->period = properties.limits.timestampPeriod;
    self->serialized = setting_is(SETTING_SERIALIZE, "auto")
                           ? properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU
                           : setting_is(SETTING_SERIALIZE, "always");
    self->has_names = owner->has_debug_utils || ENABLES(info, VK_EXT_DEBUG_MARKER_EXTENSION_NAME);
    if (self->is_timed && ENABLES(info, VK_KHR_SWAPCHAIN_EXTENSION_NAME))
        send_message(MESSAGE_CAN_PRESENT, 0, NULL, 0);
}

static VkLayerDeviceCreateInfo *find_loader_link(const VkDeviceCreateInfo *info,
                                                 VkLayerFunction function)
{
    const uint32_t type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    VkLayerDeviceCreateInfo *link = find_in_chain(info->pNext, type);
    while (link && link->function != function)
        link = find_in_chain(link->pNext, type);
    return link;
}

static void load_calls(device *self, const instance *owner, VkDevice handle,
                       PFN_vkGetDeviceProcAddr find, const char *calibration)
{
    *self = (device){.handle = handle, .find = find, .lock = PTHREAD_MUTEX_INITIALIZER};
#define LOAD(name) self->next.name = (PFN_vk##name)find(handle, "vk" #name);
    DEVICE_CALLS(LOAD)
#define LOAD_IF_MISSING(name)                                                                      \
    if (!self->next.name)                                                                          \
        self->next.name = (PFN_vk##name)owner->find(owner->handle, "vk" #name);
    DEBUG_UTILS_CALLS(LOAD_IF_MISSING)
    if (calibration)
        self->calibrate = strcmp(calibration, CALIBRATION_KHR) == 0
                              ? self->next.GetCalibratedTimestampsKHR
                              : self->next.GetCalibratedTimestampsEXT;
}

VkResult hook_CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                           const VkAllocationCallbacks *allocator, VkDevice *handle)
{
    const instance *owner = instance_of(physical);
    VkLayerDeviceCreateInfo *link = find_loader_link(info, VK_LAYER_LINK_INFO);
    const VkLayerDeviceCreateInfo *callback = find_loader_link(info, VK_LOADER_DATA_CALLBACK);
    if (!link || !callback)
        return VK_ERROR_INITIALIZATION_FAILED;
    const VkLayerDeviceLink below = *link->u.pLayerInfo;
    link->u.pLayerInfo = below.pNext;

    device_extensions extensions = choose_extensions(owner, physical, info);
    VkDeviceCreateInfo changed = *info;
    changed.ppEnabledExtensionNames = extensions.names.items;
    changed.enabledExtensionCount = (uint32_t)extensions.names.count;
    const PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)below.pfnNextGetInstanceProcAddr(owner->handle, "vkCreateDevice");
    device *self = extensions.names.items ? registry_add(NULL, sizeof *self) : NULL;
    const VkResult result =
        self ? create(physical, &changed, allocator, handle) : VK_ERROR_OUT_OF_HOST_MEMORY;

    OWN_MEMORY;
    YPROF_RELEASE(&extensions.names);
    if (result != VK_SUCCESS) {
        registry_remove(self);
        return result;
    }
    load_calls(self, owner, *handle, below.pfnNextGetDeviceProcAddr, extensions.calibration);
    self->set_loader_data = callback->u.pfnSetDeviceLoaderData;
    self->calibration_is_ours = extensions.calibration && !ENABLES(info, CALIBRATION_KHR) &&
                                !ENABLES(info, VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME);
    read_properties(self, owner, physical, info);
    add_device(self);
    registry_set_key(self, dispatch_key(*handle));
    return VK_SUCCESS;
}

static void release(device *self)
{
    OWN_MEMORY;
    remove_device(self);
    readbacks_finish(self, TIMEOUT_AT_DESTRUCTION);
    YPROF_EACH (each, &self->queues)
        queue_free(*each);
    command_pools_free(self);
    query_blocks_free(self);
    YPROF_RELEASE(&self->queues);
    YPROF_RELEASE(&self->valid_bits);
    registry_remove(dispatch_key(self->handle));
}

static void hook_DestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    device *self = device_of(handle);
    const PFN_vkDestroyDevice destroy = self->next.DestroyDevice;
    release(self);
    destroy(handle, allocator);
}

VkResult device_check(device *self, VkResult result)
{
    if (result == VK_ERROR_DEVICE_LOST && !atomic_exchange(&self->lost, true))
        send_message(MESSAGE_DEVICE_LOST, 0, NULL, 0);
    return result;
}

const hook device_hooks[] = {HOOK(DestroyDevice), {0}};
