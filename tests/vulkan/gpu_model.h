#ifndef TESTS_VULKAN_GPU_MODEL_H
#define TESTS_VULKAN_GPU_MODEL_H

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

/* The model's function of this name, or NULL. It writes its timestamps with `update`. */
PFN_vkVoidFunction model_find(const char *name);
extern PFN_vkCmdUpdateBuffer model_update;

#endif
