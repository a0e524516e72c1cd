#include "extensions.h"

#define BOUNDARY_EXTENSION "VK_EXT_frame_boundary"

enum { STRUCTURE_BOUNDARY_FEATURES = 1000375000, MAX_DOMAINS = 16 };

typedef struct boundary_features {
    VkStructureType sType;
    void *pNext;
    VkBool32 frameBoundary;
} boundary_features;

typedef YPROF_ARRAY(VkExtensionProperties) extension_list;

bool names_include(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

/* With capacity for one more. `items` is NULL on failure. */
static extension_list list_extensions(const instance *owner, VkPhysicalDevice physical)
{
    const PFN_vkEnumerateDeviceExtensionProperties enumerate =
        owner->next.EnumerateDeviceExtensionProperties;
    extension_list list = {0};
    uint32_t count = 0;
    if (enumerate(physical, NULL, &count, NULL) == VK_SUCCESS && TRY_RESERVE(&list, count + 1))
        list.count = enumerate(physical, NULL, &count, list.items) < 0 ? 0 : count;
    return list;
}

static bool has_extension(const extension_list *list, const char *name)
{
    YPROF_EACH (extension, list)
        if (strcmp(extension->extensionName, name) == 0)
            return true;
    return false;
}

static bool has_both_clocks(PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT list_domains,
                            VkPhysicalDevice physical)
{
    VkTimeDomainEXT domains[MAX_DOMAINS];
    uint32_t count = MAX_DOMAINS;
    if (!list_domains || list_domains(physical, &count, domains) < 0)
        return false;
    int found = 0;
    for (uint32_t i = 0; i < count; i++)
        found += domains[i] == VK_TIME_DOMAIN_DEVICE_EXT ||
                 domains[i] == VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT;
    return found == 2;
}

static const char *choose_calibration(const instance *owner, VkPhysicalDevice physical,
                                      const VkDeviceCreateInfo *info, const extension_list *offered)
{
    VkPhysicalDeviceProperties properties;
    owner->next.GetPhysicalDeviceProperties(physical, &properties);
    if (!owner->has_properties2 &&
        YPROF_MIN(owner->version, properties.apiVersion) < VK_API_VERSION_1_1)
        return NULL;
    const char *older = VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME;
    if (has_extension(offered, older) && !ENABLES(info, CALIBRATION_KHR))
        return has_both_clocks(owner->next.GetPhysicalDeviceCalibrateableTimeDomainsEXT, physical)
                   ? older
                   : NULL;
    const bool usable =
        has_extension(offered, CALIBRATION_KHR) &&
        has_both_clocks(owner->next.GetPhysicalDeviceCalibrateableTimeDomainsKHR, physical);
    return usable ? CALIBRATION_KHR : NULL;
}

device_extensions choose_extensions(const instance *owner, VkPhysicalDevice physical,
                                    const VkDeviceCreateInfo *info)
{
    OWN_MEMORY;
    device_extensions chosen = {0};
    if (!TRY_RESERVE(&chosen.names, info->enabledExtensionCount + 1))
        return chosen;
    extension_list offered = list_extensions(owner, physical);
    const bool boundaries_are_ours =
        offers_boundaries() && !has_extension(&offered, BOUNDARY_EXTENSION);
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++) {
        const char *name = info->ppEnabledExtensionNames[i];
        if (!boundaries_are_ours || strcmp(name, BOUNDARY_EXTENSION) != 0)
            YPROF_PUSH(&chosen.names, name);
    }
    chosen.calibration =
        owner->is_timed ? choose_calibration(owner, physical, info, &offered) : NULL;
    if (chosen.calibration && !ENABLES(info, chosen.calibration))
        YPROF_PUSH(&chosen.names, chosen.calibration);
    YPROF_RELEASE(&offered);
    return chosen;
}

/* ---- VK_EXT_frame_boundary. Its structures are passed on: drivers skip unknown ones. ---- */

bool offers_boundaries(void)
{
    return setting_is(SETTING_FRAMES, "boundary");
}

static VkResult hook_EnumerateDeviceExtensionProperties(VkPhysicalDevice physical,
                                                        const char *layer, uint32_t *count,
                                                        VkExtensionProperties *properties)
{
    const instance *owner = instance_of(physical);
    if (layer && *layer)
        return owner->next.EnumerateDeviceExtensionProperties(physical, layer, count, properties);
    OWN_MEMORY;
    extension_list all = list_extensions(owner, physical);
    if (!all.items)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    if (!has_extension(&all, BOUNDARY_EXTENSION))
        YPROF_PUSH(&all, {BOUNDARY_EXTENSION, 1});
    if (!properties || *count > all.count)
        *count = (uint32_t)all.count;
    for (uint32_t i = 0; properties && i < *count; i++)
        properties[i] = all.items[i];
    const VkResult result = *count < all.count ? VK_INCOMPLETE : VK_SUCCESS;
    YPROF_RELEASE(&all);
    return result;
}

#define FEATURES_HOOK(name)                                                                        \
    static void hook_##name(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *features)        \
    {                                                                                              \
        instance_of(physical)->next.name(physical, features);                                      \
        boundary_features *asked = find_in_chain(features->pNext, STRUCTURE_BOUNDARY_FEATURES);    \
        if (asked)                                                                                 \
            asked->frameBoundary = VK_TRUE;                                                        \
    }

FEATURES_HOOK(GetPhysicalDeviceFeatures2)
FEATURES_HOOK(GetPhysicalDeviceFeatures2KHR)

const hook boundary_hooks[] = {
    HOOK(EnumerateDeviceExtensionProperties),
    HOOK(GetPhysicalDeviceFeatures2),
    HOOK(GetPhysicalDeviceFeatures2KHR),
    {0},
};
