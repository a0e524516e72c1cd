#ifndef TESTS_VULKAN_CASES_H
#define TESTS_VULKAN_CASES_H

#include "rig.h"

/* A list ends at one with no name. */
typedef struct test_case {
    const char *name;
    void (*run)(void);
    rig_options options;
} test_case;

extern const test_case naming_cases[], queue_cases[];

/* A finished buffer with one dispatch under this label. */
VkCommandBuffer labelled_dispatch(const char *text, VkCommandBufferUsageFlags usage);

#endif
