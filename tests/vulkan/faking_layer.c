/* A layer below ours that makes lavapipe act like other devices. $FAKE holds any of:
 *
 *   wrap           a 36-bit counter of 2.5 ns that is about to wrap; prints each true pass time
 *   uncalibrated   no calibrated timestamps
 *   no_bits        0 valid bits            transfer_only   a family that can only transfer
 *   no_queries     query pools fail        two_queues      a second queue
 *   lost           the third wait for a fence loses the device
 *   model          the pipelined GPU of gpu_model.c, with its commands
 *   slow           making a compute pipeline sleeps for 30 ms
 *   refuse=N       the Nth submission fails for lack of memory
 *
 * It also aborts at what validation misses: a command between suspended rendering and its
 * resumption. It serves one device on one thread. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu_model.h"

#define PERIOD 2.5
#define MASK (((uint64_t)1 << 36) - 1)
#define NEXT(name) ((PFN_vk##name)find_in_device(the_device, "vk" #name))
#define NEXT_PHYSICAL(name) ((PFN_vk##name)find_in_instance(the_instance, "vk" #name))

enum { MOST_BUFFERS = 64 };

typedef struct commands {
    VkCommandBuffer handle;
    char events[256]; /* a: an action, s: rendering is suspended, r: it resumes */
    VkDeviceSize copy_offset;
    uint32_t copy_count;
    bool suspends;
} commands;

static PFN_vkGetInstanceProcAddr find_in_instance;
static PFN_vkGetDeviceProcAddr find_in_device;
static PFN_vkGetPhysicalDeviceProperties get_properties;
static PFN_vkGetPhysicalDeviceQueueFamilyProperties get_families;
static PFN_vkEnumerateDeviceExtensionProperties list_extensions;
static VkInstance the_instance;
static VkDevice the_device;
static VkQueue real_queue;
static void *second_queue; /* the loader's data, which is all that a queue needs */
static commands buffers[MOST_BUFFERS];
static char *last_mapping;
static VkDeviceSize last_mapping_size;
static bool lost;

static const char *fakes(const char *what)
{
    const char *list = getenv("FAKE");
    return list ? strstr(list, what) : NULL;
}

static void forbid(bool happened, const char *what)
{
    if (happened) {
        fprintf(stderr, "faking layer: %s\n", what);
        abort();
    }
}

static commands *commands_of(VkCommandBuffer handle)
{
    commands *each = buffers;
    while (each->handle && each->handle != handle)
        forbid(++each == buffers + MOST_BUFFERS, "too many command buffers");
    each->handle = handle;
    return each;
}

static void note(commands *buffer, const char *events)
{
    const size_t length = strlen(buffer->events);
    snprintf(buffer->events + length, sizeof buffer->events - length, "%s", events);
    forbid(strstr(buffer->events, "sa"), "a command stands between suspension and resumption");
}

static uint64_t fake_ticks(uint64_t nanoseconds)
{
    static uint64_t first;
    first = first ? first : nanoseconds;
    return (MASK - 100 + (uint64_t)((double)(nanoseconds - first) / PERIOD)) & MASK;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *its)
{
    get_properties(physical, its);
    if (fakes("wrap"))
        its->limits.timestampPeriod = PERIOD;
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t *count,
                                                   VkQueueFamilyProperties *family)
{
    get_families(physical, count, family);
    if (family && fakes("wrap"))
        family->timestampValidBits = 36;
    if (family && fakes("no_bits"))
        family->timestampValidBits = 0;
    if (family && fakes("transfer_only"))
        family->queueFlags = VK_QUEUE_TRANSFER_BIT;
    if (family && fakes("two_queues"))
        family->queueCount = 2;
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *list)
{
    const VkResult result = list_extensions(physical, layer, count, list);
    for (uint32_t i = 0; list && i < *count && fakes("uncalibrated"); i++)
        if (strstr(list[i].extensionName, "calibrated_timestamps"))
            list[i].extensionName[0] = 'X';
    return result;
}

static VkResult GetCalibratedTimestampsEXT(VkDevice device, uint32_t count,
                                           const VkCalibratedTimestampInfoEXT *clocks,
                                           uint64_t *readings, uint64_t *deviation)
{
    const VkResult result =
        NEXT(GetCalibratedTimestampsEXT)(device, count, clocks, readings, deviation);
    for (uint32_t i = 0; i < count && fakes("wrap"); i++)
        if (clocks[i].timeDomain == VK_TIME_DOMAIN_DEVICE_EXT)
            readings[i] = fake_ticks(readings[i]);
    return result;
}

static void GetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue *queue)
{
    NEXT(GetDeviceQueue)(device, family, 0, &real_queue);
    *queue = index ? (VkQueue)&second_queue : real_queue;
}

static VkResult CreateQueryPool(VkDevice device, const VkQueryPoolCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkQueryPool *pool)
{
    return fakes("no_queries") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                               : NEXT(CreateQueryPool)(device, info, allocator, pool);
}

static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *infos,
                                       const VkAllocationCallbacks *allocator, VkPipeline *made)
{
    if (fakes("slow"))
        usleep(30000);
    return NEXT(CreateComputePipelines)(device, cache, count, infos, allocator, made);
}

/* The timing layer maps its memory after the program has. */
static VkResult MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                          VkDeviceSize size, VkFlags flags, void **mapped)
{
    const VkResult result = NEXT(MapMemory)(device, memory, offset, size, flags, mapped);
    last_mapping = *mapped;
    last_mapping_size = size;
    return result;
}

static VkResult BeginCommandBuffer(VkCommandBuffer buffer, const VkCommandBufferBeginInfo *info)
{
    *commands_of(buffer) = (commands){buffer};
    return NEXT(BeginCommandBuffer)(buffer, info);
}

static void CmdBeginRendering(VkCommandBuffer buffer, const VkRenderingInfo *info)
{
    note(commands_of(buffer), info->flags & VK_RENDERING_RESUMING_BIT ? "r" : "a");
    commands_of(buffer)->suspends = info->flags & VK_RENDERING_SUSPENDING_BIT;
    NEXT(CmdBeginRendering)(buffer, info);
}

static void CmdEndRendering(VkCommandBuffer buffer)
{
    note(commands_of(buffer), commands_of(buffer)->suspends ? "s" : "");
    NEXT(CmdEndRendering)(buffer);
}

static void CmdExecuteCommands(VkCommandBuffer buffer, uint32_t count, const VkCommandBuffer *list)
{
    for (uint32_t i = 0; i < count; i++)
        note(commands_of(buffer), commands_of(list[i])->events);
    NEXT(CmdExecuteCommands)(buffer, count, list);
}

static void note_query_command(VkCommandBuffer buffer)
{
    forbid(fakes("no_bits") || fakes("transfer_only"), "this queue family cannot run queries");
    note(commands_of(buffer), "a");
}

static void CmdResetQueryPool(VkCommandBuffer buffer, VkQueryPool pool, uint32_t first, uint32_t n)
{
    note_query_command(buffer);
    NEXT(CmdResetQueryPool)(buffer, pool, first, n);
}

static void CmdWriteTimestamp(VkCommandBuffer buffer, VkPipelineStageFlagBits stage,
                              VkQueryPool pool, uint32_t query)
{
    note_query_command(buffer);
    NEXT(CmdWriteTimestamp)(buffer, stage, pool, query);
}

static void CmdCopyQueryPoolResults(VkCommandBuffer buffer, VkQueryPool pool, uint32_t first,
                                    uint32_t count, VkBuffer to, VkDeviceSize offset,
                                    VkDeviceSize stride, VkQueryResultFlags flags)
{
    note_query_command(buffer);
    commands_of(buffer)->copy_offset = offset;
    commands_of(buffer)->copy_count = count;
    NEXT(CmdCopyQueryPoolResults)(buffer, pool, first, count, to, offset, stride, flags);
}

static void rewrite_ticks(const commands *copier)
{
    NEXT(QueueWaitIdle)(real_queue);
    uint64_t *ticks = (uint64_t *)(last_mapping + copier->copy_offset);
    for (uint32_t i = 0; i < copier->copy_count; i += 2) {
        printf("true %" PRIu64 "\n", ticks[i + 1] - ticks[i]);
        ticks[i] = fake_ticks(ticks[i]);
        ticks[i + 1] = fake_ticks(ticks[i + 1]);
    }
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches,
                            VkFence fence)
{
    (void)queue;
    static long submissions;
    const char *refusal = fakes("refuse=");
    if (refusal && ++submissions == strtol(refusal + strlen("refuse="), NULL, 10))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    if (lost)
        return VK_ERROR_DEVICE_LOST;
    const commands *last = NULL;
    for (const VkSubmitInfo *batch = batches; batch < batches + count; batch++) {
        commands all = {0};
        for (uint32_t i = 0; i < batch->commandBufferCount; i++) {
            last = commands_of(batch->pCommandBuffers[i]);
            note(&all, last->events);
        }
    }
    const VkResult result = NEXT(QueueSubmit)(real_queue, count, batches, fence);
    if (last && last->copy_count && fakes("wrap"))
        rewrite_ticks(last);
    return result;
}

/* The worst that is allowed: mapped memory holds plausible rubbish, and fences read as signalled.
 */
static VkResult WaitForFences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all,
                              uint64_t timeout)
{
    static int waits;
    if (!fakes("lost") || ++waits < 3)
        return NEXT(WaitForFences)(device, count, fences, all, timeout);
    NEXT(QueueWaitIdle)(real_queue);
    for (size_t i = 0; i < last_mapping_size / sizeof(uint64_t); i++)
        ((uint64_t *)last_mapping)[i] = i * 1000;
    lost = true;
    return VK_ERROR_DEVICE_LOST;
}

static void *find_link(const void *chain, VkStructureType type)
{
    const VkLayerDeviceCreateInfo *link = chain; /* that of an instance starts alike */
    while (link->sType != type || link->function != VK_LAYER_LINK_INFO)
        link = link->pNext;
    return (void *)link;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link =
        find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    find_in_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    const VkResult result = NEXT_PHYSICAL(CreateInstance)(info, allocator, instance);
    the_instance = *instance;
    get_properties = NEXT_PHYSICAL(GetPhysicalDeviceProperties);
    get_families = NEXT_PHYSICAL(GetPhysicalDeviceQueueFamilyProperties);
    list_extensions = NEXT_PHYSICAL(EnumerateDeviceExtensionProperties);
    return result;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *device)
{
    VkLayerDeviceCreateInfo *link =
        find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    find_in_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        forbid(strstr(info->ppEnabledExtensionNames[i], "frame_boundary"), "no such extension");
    VkDeviceQueueCreateInfo one_queue = *info->pQueueCreateInfos;
    VkDeviceCreateInfo changed = *info;
    one_queue.queueCount = 1;
    changed.pQueueCreateInfos = &one_queue;
    const VkResult result = NEXT_PHYSICAL(CreateDevice)(physical, &changed, allocator, device);
    the_device = *device;
    model_update = NEXT(CmdUpdateBuffer);
    return result;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name);
static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name);

static PFN_vkVoidFunction find_ours(const char *name)
{
#define OURS(function)                                                                             \
    if (strcmp(name, "vk" #function) == 0)                                                         \
        return (PFN_vkVoidFunction)function;
    /* clang-format off */
    OURS(GetInstanceProcAddr) OURS(GetDeviceProcAddr) OURS(CreateInstance) OURS(CreateDevice)
    OURS(GetPhysicalDeviceProperties) OURS(GetPhysicalDeviceQueueFamilyProperties)
    OURS(EnumerateDeviceExtensionProperties) OURS(GetCalibratedTimestampsEXT) OURS(GetDeviceQueue)
    OURS(CreateQueryPool) OURS(MapMemory) OURS(BeginCommandBuffer) OURS(CmdBeginRendering)
    OURS(CmdEndRendering) OURS(CmdExecuteCommands) OURS(CmdResetQueryPool) OURS(CmdWriteTimestamp)
    OURS(CmdCopyQueryPoolResults) OURS(QueueSubmit) OURS(WaitForFences)
    OURS(CreateComputePipelines)
    return NULL;
    /* clang-format on */
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name)
{
    if (fakes("model") && model_find(name))
        return model_find(name);
    const PFN_vkVoidFunction theirs = find_in_device(device, name);
    return theirs && find_ours(name) ? find_ours(name) : theirs;
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name)
{
    return find_ours(name) ? find_ours(name) : find_in_instance(instance, name);
}

__attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface)
{
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
