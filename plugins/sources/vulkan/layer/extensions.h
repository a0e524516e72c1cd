/* The one extension that the layer enables for itself, and the one that it can offer. */
#ifndef VULKAN_LAYER_EXTENSIONS_H
#define VULKAN_LAYER_EXTENSIONS_H

#include "layer.h"

#define ENABLES(info, name)                                                                        \
    names_include((info)->ppEnabledExtensionNames, (info)->enabledExtensionCount, name)

typedef struct device_extensions {
    YPROF_ARRAY(const char *) names;
    const char *calibration; /* the extension among them that calibrates timestamps, or NULL */
} device_extensions;

/* The first members of VkFrameBoundaryEXT, which older headers lack. */
typedef struct frame_boundary {
    VkStructureType sType;
    const void *pNext;
    VkFlags flags;
    uint64_t frameID;
} frame_boundary;

enum { STRUCTURE_FRAME_BOUNDARY = 1000375001, BOUNDARY_FRAME_END = 1 };

#define CALIBRATION_KHR "VK_KHR_calibrated_timestamps"

bool names_include(const char *const *names, size_t count, const char *name);
/* What the device is really made with. Release the names, which are NULL without memory. */
device_extensions choose_extensions(const instance *owner, VkPhysicalDevice physical,
                                    const VkDeviceCreateInfo *info);
/* Only on request, since a program may act differently where it finds the extension. */
bool offers_boundaries(void);

#endif
