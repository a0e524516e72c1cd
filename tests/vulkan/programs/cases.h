#ifndef TESTS_VULKAN_CASES_H
#define TESTS_VULKAN_CASES_H

#include "rig.h"

/* A list ends at one with no name. */
typedef struct test_case {
    const char *name;
    void (*run)(void);
    rig_options options;
} test_case;

extern const test_case model_cases[], naming_cases[], queue_cases[];

#define NAME(type, handle, text) set_name(VK_OBJECT_TYPE_##type, (uint64_t)(handle), text)
void set_name(VkObjectType type, uint64_t handle, const char *text);

/* A finished buffer with one dispatch under this label. */
VkCommandBuffer labelled_dispatch(const char *text, VkCommandBufferUsageFlags usage);

#endif
