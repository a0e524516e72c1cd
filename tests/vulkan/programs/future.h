/* Commands that lavapipe 22 lacks, some of which no Vulkan has. The GPU model offers them. */
#ifndef TESTS_VULKAN_FUTURE_H
#define TESTS_VULKAN_FUTURE_H

#include <vulkan/vulkan_core.h>

enum { SHADER_OBJECT = 1000482000 };

/* The start of VkGeneratedCommandsInfoEXT, with the cost in place of its layout. */
typedef struct generated_commands {
    VkStructureType type;
    const void *next;
    VkShaderStageFlags stages;
    uint64_t execution_set;
    uint64_t milliseconds;
} generated_commands;

typedef void execute_generated(VkCommandBuffer, VkBool32, const generated_commands *);
typedef void bind_shaders(VkCommandBuffer, uint32_t, const VkShaderStageFlagBits *,
                          const uint64_t *);
/* It takes this many milliseconds. */
typedef void plain_command(VkCommandBuffer, uint32_t);
/* It takes the sum of its arguments, most of which no register holds. */
typedef void wide_command(VkCommandBuffer, uint32_t, float, uint64_t, uint32_t, uint64_t, uint32_t,
                          uint64_t, uint32_t, float, uint64_t, uint32_t, uint64_t, uint32_t,
                          uint64_t, uint32_t, uint64_t, uint32_t);

#endif
