/* The layer's side of the loader interface: instances, and the look-up of functions. */
#include "extensions.h"

static PFN_vkVoidFunction hook_GetInstanceProcAddr(VkInstance handle, const char *name);
static PFN_vkVoidFunction hook_GetDeviceProcAddr(VkDevice handle, const char *name);

/* Zink runs OpenGL on Vulkan. Where the swaps are recorded, its presents would count each frame a
 * second time. */
static bool is_recorded_as_opengl(const VkApplicationInfo *application)
{
    return application && application->pEngineName &&
           strcmp(application->pEngineName, "mesa zink") == 0 && runtime->channel("opengl");
}

static VkResult hook_CreateInstance(const VkInstanceCreateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkInstance *handle)
{
    const uint32_t type = VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO;
    VkLayerInstanceCreateInfo *link = find_in_chain(info->pNext, type);
    while (link && link->function != VK_LAYER_LINK_INFO)
        link = find_in_chain(link->pNext, type);
    if (!link)
        return VK_ERROR_INITIALIZATION_FAILED;
    const PFN_vkGetInstanceProcAddr find = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    instance *self = registry_add(NULL, sizeof *self);
    if (!self)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    const VkResult result =
        ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(info, allocator, handle);
    if (result != VK_SUCCESS) {
        registry_remove(self);
        return result;
    }

    OWN_MEMORY;
    *self = (instance){
        .handle = *handle,
        .find = find,
        .version = info->pApplicationInfo ? info->pApplicationInfo->apiVersion : 0,
        .has_properties2 = ENABLES(info, VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME),
        .is_timed = runtime && !is_recorded_as_opengl(info->pApplicationInfo),
        .has_debug_utils = ENABLES(info, VK_EXT_DEBUG_UTILS_EXTENSION_NAME),
    };
#define LOAD(name) self->next.name = (PFN_vk##name)find(*handle, "vk" #name);
    INSTANCE_CALLS(LOAD)
    registry_set_key(self, dispatch_key(*handle));
    return VK_SUCCESS;
}

static void hook_DestroyInstance(VkInstance handle, const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    const PFN_vkDestroyInstance destroy = instance_of(handle)->next.DestroyInstance;
    registry_remove(dispatch_key(handle));
    destroy(handle, allocator);
}

/* These link the chain of layers, so they are needed even where nothing records. */
static const hook chain_hooks[] = {
    HOOK(GetInstanceProcAddr), HOOK(CreateInstance), HOOK(DestroyInstance),
    HOOK(GetDeviceProcAddr),   HOOK(CreateDevice),   {0},
};

static PFN_vkVoidFunction find_hook(const hook *hooks, const char *name)
{
    while (hooks->name && strcmp(hooks->name, name) != 0)
        hooks++;
    return hooks->function;
}

/* Ours in place of `theirs`, if that exists and we have one. */
static PFN_vkVoidFunction intercept(const char *name, PFN_vkVoidFunction theirs, bool is_timed)
{
    static const hook *const lists[] = {queue_hooks,   submit_hooks,   buffer_hooks, pass_hooks,
                                        command_hooks, pipeline_hooks, object_hooks, wait_hooks};
    PFN_vkVoidFunction ours = find_hook(device_hooks, name);
    if (runtime && !ours)
        ours = find_hook(memory_hooks, name);
    for (size_t i = 0; is_timed && !ours && i < YPROF_COUNT(lists); i++)
        ours = find_hook(lists[i], name);
    return ours && theirs ? ours : theirs;
}

static PFN_vkVoidFunction hook_GetInstanceProcAddr(VkInstance handle, const char *name)
{
    PFN_vkVoidFunction ours = find_hook(chain_hooks, name);
    const instance *self = handle && !ours ? instance_of(handle) : NULL;
    if (!self)
        return ours;
    const PFN_vkVoidFunction theirs = self->find(handle, name);
    ours = theirs && offers_boundaries() ? find_hook(boundary_hooks, name) : NULL;
    return ours ? ours : intercept(name, theirs, self->is_timed);
}

static PFN_vkVoidFunction hook_GetDeviceProcAddr(VkDevice handle, const char *name)
{
    static const char calibration[] = "vkGetCalibratedTimestamps";
    if (strcmp(name, "vkGetDeviceProcAddr") == 0)
        return (PFN_vkVoidFunction)hook_GetDeviceProcAddr;
    device *self = device_of(handle);
    if (self->calibration_is_ours && strncmp(name, calibration, strlen(calibration)) == 0)
        return NULL;
    const PFN_vkVoidFunction theirs = self->find(handle, name);
    const PFN_vkVoidFunction ours = intercept(name, theirs, self->is_timed);
    return self->is_timed && theirs && ours == theirs ? intercept_by_name(self, name, theirs)
                                                      : ours;
}

__attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface)
{
    enum { OUR_VERSION = 2 };
    if (interface->loaderLayerInterfaceVersion < OUR_VERSION)
        return VK_ERROR_INITIALIZATION_FAILED;
    host_attach();
    interface->loaderLayerInterfaceVersion = OUR_VERSION;
    interface->pfnGetInstanceProcAddr = hook_GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = hook_GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
