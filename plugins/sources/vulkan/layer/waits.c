#include "waits.h"

#include <yprof/waits.h>

#include "readback.h"

/* That source times the call, and leaves out the locks and polls inside it. */
static const yprof_waits *waits_source;

void waits_attach(void)
{
    waits_source = yprof_waits_find();
    dlerror(); /* the program must not find ours */
}

timed_call wait_begin(const char *name, const char *kind, const void *caller)
{
    if (waits_source)
        waits_source->begin(name, kind, caller);
    return (timed_call){name, kind, caller, waits_source ? 0 : monotonic_now()};
}

void wait_end(const timed_call *self)
{
    if (waits_source) {
        waits_source->end(self->caller);
        return;
    }
    const int64_t duration = monotonic_now() - self->start;
    if (duration < YPROF_WAITS_THRESHOLD)
        return;
    wait_message message = {{MESSAGE_WAITED, true, (uint64_t)duration}};
    snprintf(message.call, sizeof message.call, "%s", self->name);
    snprintf(message.kind, sizeof message.kind, "%s", self->kind);
    send_with_stack(&message, sizeof message, self->caller);
}

/* A row is the call, its kind, what follows it, and its parameters and arguments. Our own fence may
 * read as signalled on a lost device, so every result is checked. */
/* clang-format off */
#define CREATING(X, name, type, made_type)                                                         \
    X(name, "compile", device_check,                                                               \
      (VkDevice handle, const type *info, const VkAllocationCallbacks *allocator, made_type made), \
      (handle, info, allocator, made))

#define CREATING_PIPELINES(X, name, type)                                                          \
    X(name, "compile", device_check,                                                               \
      (VkDevice handle, VkPipelineCache cache, uint32_t count, const type *infos,                  \
       const VkAllocationCallbacks *allocator, VkPipeline *made),                                  \
      (handle, cache, count, infos, allocator, made))

#define AWAITING_SEMAPHORES(X, name)                                                               \
    X(name, "gpu", device_check,                                                                   \
      (VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout), (handle, info, timeout))

#define WAITING_CALLS(X)                                                                           \
    CREATING(X, CreateShaderModule, VkShaderModuleCreateInfo, VkShaderModule *)                    \
    CREATING(X, CreatePipelineBinariesKHR, VkPipelineBinaryCreateInfoKHR,                          \
             VkPipelineBinaryHandlesInfoKHR *)                                                     \
    CREATING_PIPELINES(X, CreateGraphicsPipelines, VkGraphicsPipelineCreateInfo)                   \
    CREATING_PIPELINES(X, CreateComputePipelines, VkComputePipelineCreateInfo)                     \
    CREATING_PIPELINES(X, CreateRayTracingPipelinesNV, VkRayTracingPipelineCreateInfoNV)           \
    X(CreateRayTracingPipelinesKHR, "compile", device_check,                                       \
      (VkDevice handle, VkDeferredOperationKHR later, VkPipelineCache cache, uint32_t count,       \
       const VkRayTracingPipelineCreateInfoKHR *infos, const VkAllocationCallbacks *allocator,     \
       VkPipeline *made), (handle, later, cache, count, infos, allocator, made))                   \
    X(DeferredOperationJoinKHR, "compile", device_check,                                           \
      (VkDevice handle, VkDeferredOperationKHR operation), (handle, operation))                    \
    X(CreateShadersEXT, "compile", device_check,                                                   \
      (VkDevice handle, uint32_t count, const VkShaderCreateInfoEXT *infos,                        \
       const VkAllocationCallbacks *allocator, VkShaderEXT *made),                                 \
      (handle, count, infos, allocator, made))                                                     \
    X(AcquireNextImageKHR, "present", device_check,                                                \
      (VkDevice handle, VkSwapchainKHR swapchain, uint64_t timeout, VkSemaphore semaphore,         \
       VkFence fence, uint32_t *image), (handle, swapchain, timeout, semaphore, fence, image))     \
    X(AcquireNextImage2KHR, "present", device_check,                                               \
      (VkDevice handle, const VkAcquireNextImageInfoKHR *info, uint32_t *image),                   \
      (handle, info, image))                                                                       \
    X(WaitForPresentKHR, "present", device_check,                                                  \
      (VkDevice handle, VkSwapchainKHR swapchain, uint64_t id, uint64_t timeout),                  \
      (handle, swapchain, id, timeout))                                                            \
    X(WaitForPresent2KHR, "present", device_check,                                                 \
      (VkDevice handle, VkSwapchainKHR swapchain, const VkPresentWait2InfoKHR *info),              \
      (handle, swapchain, info))                                                                   \
    X(WaitForFences, "gpu", device_check,                                                          \
      (VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout),    \
      (handle, count, fences, all, timeout))                                                       \
    AWAITING_SEMAPHORES(X, WaitSemaphores)                                                         \
    AWAITING_SEMAPHORES(X, WaitSemaphoresKHR)                                                      \
    X(GetQueryPoolResults, "gpu", device_check,                                                    \
      (VkDevice handle, VkQueryPool pool, uint32_t first, uint32_t count, size_t size, void *data, \
       VkDeviceSize stride, VkQueryResultFlags flags),                                             \
      (handle, pool, first, count, size, data, stride, flags))                                     \
    X(QueueWaitIdle, "gpu", collect_after, (VkQueue handle), (handle))                             \
    X(DeviceWaitIdle, "gpu", collect_after, (VkDevice handle), (handle))
/* clang-format on */

#define DEFINE_HOOK(name, kind, then, parameters, arguments)                                       \
    static VkResult hook_##name parameters                                                         \
    {                                                                                              \
        device *owner = device_of(handle);                                                         \
        return then(owner, WAIT_FOR(owner, name, kind, arguments));                                \
    }

WAITING_CALLS(DEFINE_HOOK)

const hook wait_hooks[] = {WAITING_CALLS(LIST_HOOK){0}};
