/* The functions of the next layer or the driver. One that the program has not enabled is NULL. */
#ifndef VULKAN_LAYER_CALLS_H
#define VULKAN_LAYER_CALLS_H

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

/* What is newer than the oldest headers that we build with. */
#ifndef VK_EXT_fragment_density_map_offset
typedef struct VkRenderingEndInfoEXT VkRenderingEndInfoEXT;
typedef void(VKAPI_PTR *PFN_vkCmdEndRendering2EXT)(VkCommandBuffer, const VkRenderingEndInfoEXT *);
#endif
#ifndef VK_KHR_maintenance10
typedef PFN_vkCmdEndRendering2EXT PFN_vkCmdEndRendering2KHR;
#endif
#ifndef VK_EXT_shader_object
VK_DEFINE_NON_DISPATCHABLE_HANDLE(VkShaderEXT)
#define VK_OBJECT_TYPE_SHADER_EXT ((VkObjectType)1000482000)
typedef struct VkShaderCreateInfoEXT VkShaderCreateInfoEXT;
typedef VkResult(VKAPI_PTR *PFN_vkCreateShadersEXT)(VkDevice, uint32_t,
                                                    const VkShaderCreateInfoEXT *,
                                                    const VkAllocationCallbacks *, VkShaderEXT *);
typedef void(VKAPI_PTR *PFN_vkDestroyShaderEXT)(VkDevice, VkShaderEXT,
                                                const VkAllocationCallbacks *);
typedef void(VKAPI_PTR *PFN_vkCmdBindShadersEXT)(VkCommandBuffer, uint32_t,
                                                 const VkShaderStageFlagBits *,
                                                 const VkShaderEXT *);
#endif
#ifndef VK_EXT_device_generated_commands
/* Its first members. */
typedef struct VkGeneratedCommandsInfoEXT {
    VkStructureType sType;
    const void *pNext;
    VkShaderStageFlags shaderStages;
    uint64_t indirectExecutionSet;
} VkGeneratedCommandsInfoEXT;
typedef void(VKAPI_PTR *PFN_vkCmdExecuteGeneratedCommandsEXT)(VkCommandBuffer, VkBool32,
                                                              const VkGeneratedCommandsInfoEXT *);
#endif
#ifndef VK_KHR_pipeline_binary
typedef struct VkPipelineBinaryCreateInfoKHR VkPipelineBinaryCreateInfoKHR;
typedef struct VkPipelineBinaryHandlesInfoKHR VkPipelineBinaryHandlesInfoKHR;
typedef VkResult(VKAPI_PTR *PFN_vkCreatePipelineBinariesKHR)(VkDevice,
                                                             const VkPipelineBinaryCreateInfoKHR *,
                                                             const VkAllocationCallbacks *,
                                                             VkPipelineBinaryHandlesInfoKHR *);
#endif
#ifndef VK_KHR_present_wait2
typedef struct VkPresentWait2InfoKHR VkPresentWait2InfoKHR;
typedef VkResult(VKAPI_PTR *PFN_vkWaitForPresent2KHR)(VkDevice, VkSwapchainKHR,
                                                      const VkPresentWait2InfoKHR *);
#endif
#ifndef VK_KHR_calibrated_timestamps
typedef PFN_vkGetCalibratedTimestampsEXT PFN_vkGetCalibratedTimestampsKHR;
typedef PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT
    PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR;
#endif

/* clang-format off */
#define INSTANCE_CALLS(X)                                                                          \
    X(DestroyInstance) X(EnumerateDeviceExtensionProperties)                                       \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceMemoryProperties)                            \
    X(GetPhysicalDeviceQueueFamilyProperties)                                                      \
    X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceFeatures2KHR)                                 \
    X(GetPhysicalDeviceCalibrateableTimeDomainsEXT) X(GetPhysicalDeviceCalibrateableTimeDomainsKHR)

#define DEVICE_CALLS(X)                                                                            \
    X(DestroyDevice) X(GetDeviceQueue) X(GetDeviceQueue2) X(CreateSwapchainKHR)                    \
    X(GetCalibratedTimestampsEXT) X(GetCalibratedTimestampsKHR)                                    \
    X(QueueSubmit) X(QueueSubmit2) X(QueueSubmit2KHR) X(QueuePresentKHR) X(QueueBindSparse)        \
    X(QueueWaitIdle) X(DeviceWaitIdle) X(WaitSemaphores) X(WaitSemaphoresKHR)                      \
    X(AcquireNextImageKHR) X(AcquireNextImage2KHR) X(WaitForPresentKHR) X(WaitForPresent2KHR)      \
    X(CreateShaderModule) X(CreateShadersEXT) X(CreatePipelineBinariesKHR)                         \
    X(CreateGraphicsPipelines) X(CreateComputePipelines) X(DeferredOperationJoinKHR)               \
    X(CreateRayTracingPipelinesKHR) X(CreateRayTracingPipelinesNV) X(GetQueryPoolResults)          \
    X(CreateFence) X(DestroyFence) X(ResetFences) X(GetFenceStatus) X(WaitForFences)               \
    X(AllocateMemory) X(FreeMemory) X(MapMemory)                                                   \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory)            \
    X(CreateImageView) X(DestroyImageView) X(CreateFramebuffer) X(DestroyFramebuffer)              \
    X(DestroyImage) X(DestroyRenderPass) X(DestroyPipeline) X(DestroyShaderEXT)                    \
    X(CreateQueryPool) X(DestroyQueryPool)                                                         \
    X(CreateCommandPool) X(DestroyCommandPool) X(ResetCommandPool)                                 \
    X(AllocateCommandBuffers) X(FreeCommandBuffers)                                                \
    X(BeginCommandBuffer) X(EndCommandBuffer) X(ResetCommandBuffer)                                \
    X(CmdResetQueryPool) X(CmdWriteTimestamp) X(CmdCopyQueryPoolResults) X(CmdPipelineBarrier)     \
    X(CmdPipelineBarrier2) X(CmdPipelineBarrier2KHR) X(CmdBindPipeline) X(CmdBindShadersEXT)       \
    X(CmdExecuteCommands) X(CmdExecuteGeneratedCommandsEXT)                                        \
    X(CmdBeginRenderPass) X(CmdBeginRenderPass2) X(CmdBeginRenderPass2KHR)                         \
    X(CmdEndRenderPass) X(CmdEndRenderPass2) X(CmdEndRenderPass2KHR)                               \
    X(CmdBeginRendering) X(CmdBeginRenderingKHR)                                                   \
    X(CmdEndRendering) X(CmdEndRenderingKHR) X(CmdEndRendering2EXT) X(CmdEndRendering2KHR)         \
    X(CmdCopyBuffer) X(CmdCopyBuffer2) X(CmdCopyBuffer2KHR)                                        \
    X(CmdCopyImage) X(CmdCopyImage2) X(CmdCopyImage2KHR)                                           \
    X(CmdCopyBufferToImage) X(CmdCopyBufferToImage2) X(CmdCopyBufferToImage2KHR)                   \
    X(CmdCopyImageToBuffer) X(CmdCopyImageToBuffer2) X(CmdCopyImageToBuffer2KHR)                   \
    X(CmdBlitImage) X(CmdBlitImage2) X(CmdBlitImage2KHR)                                           \
    X(CmdResolveImage) X(CmdResolveImage2) X(CmdResolveImage2KHR)                                  \
    X(CmdClearColorImage) X(CmdClearDepthStencilImage) X(CmdFillBuffer) X(CmdUpdateBuffer)         \
    X(DebugMarkerSetObjectNameEXT) X(CmdDebugMarkerBeginEXT) X(CmdDebugMarkerEndEXT)               \
    DEBUG_UTILS_CALLS(X)

/* These belong to an extension of the instance, and some loaders offer them only through that. */
#define DEBUG_UTILS_CALLS(X)                                                                       \
    X(SetDebugUtilsObjectNameEXT) X(CmdBeginDebugUtilsLabelEXT) X(CmdEndDebugUtilsLabelEXT)        \
    X(QueueBeginDebugUtilsLabelEXT) X(QueueEndDebugUtilsLabelEXT)
/* clang-format on */

#define DECLARE_CALL(name) PFN_vk##name name;

typedef struct instance_calls {
    INSTANCE_CALLS(DECLARE_CALL)
} instance_calls;

typedef struct device_calls {
    DEVICE_CALLS(DECLARE_CALL)
} device_calls;

/* One of ours, which stands in for the function of this name. A list ends at one with no name. */
typedef struct hook {
    const char *name;
    PFN_vkVoidFunction function;
} hook;

/* The conditional checks the function's type against the header's. */
#define HOOK(name)                                                                                 \
    {                                                                                              \
        "vk" #name, (PFN_vkVoidFunction)(1 ? hook_##name : (PFN_vk##name)0)                        \
    }

/* For a list of rows that start with the name. */
#define LIST_HOOK(name, ...) HOOK(name),

/* Takes the parentheses off a list of parameters or arguments that was passed to a macro. */
#define UNPARENTHESIZE(...) __VA_ARGS__

#endif
