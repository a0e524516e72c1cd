/* The state of the layer, which runs inside the program.
 *
 * Recording a pass adds timestamps to the program's command buffer, and steps to a list that the
 * layer keeps for it. A submission sends those lists, and is followed by one of the layer's own,
 * which copies the timestamps to fresh memory and signals the layer's fence. Later calls poll that
 * fence. */
#ifndef VULKAN_LAYER_LAYER_H
#define VULKAN_LAYER_LAYER_H

#include <pthread.h>
#include <stdatomic.h>
#include <yprof/runtime.h>

#include "../wire.h"
#include "calls.h"
#include "try_alloc.h"

typedef struct query_block query_block;
typedef struct readback readback;
typedef struct queue queue;
typedef YPROF_ARRAY(char) byte_array;

enum { MAX_NAMED_COMMANDS = 128 };

typedef struct instance {
    VkInstance handle;
    PFN_vkGetInstanceProcAddr find;
    instance_calls next;
    uint32_t version;
    bool has_properties2;
    bool has_debug_utils;
    bool is_timed; /* otherwise only its memory is recorded, if anything */
} instance;

typedef struct device {
    VkDevice handle;
    uint64_t id;
    PFN_vkGetDeviceProcAddr find;
    PFN_vkSetDeviceLoaderData set_loader_data;
    device_calls next;
    PFN_vkVoidFunction named_commands[MAX_NAMED_COMMANDS]; /* more of them, by forwarder */
    VkPhysicalDeviceMemoryProperties memory;
    YPROF_ARRAY(uint32_t) valid_bits; /* by queue family; 0 where we cannot time */
    float period;
    bool serialized;
    bool has_names;
    bool is_timed;                              /* as its instance is */
    PFN_vkGetCalibratedTimestampsEXT calibrate; /* or NULL */
    bool calibration_is_ours;
    atomic_bool lost;

    /* Guards the rest, and the queues' readbacks. Never held while a call of the program's runs. */
    pthread_mutex_t lock;
    uint64_t ticks;
    int64_t monotonic;
    YPROF_ARRAY(queue *) queues;
    yprof_map command_pools;
    YPROF_ARRAY(query_block *) slabs;
    YPROF_ARRAY(query_block *) spare_blocks;
} device;

/* ---- host.c ---- */

/* NULL if no yprof records Vulkan here. The layer then intercepts nothing. */
extern const yprof_runtime *runtime;

void host_attach(void);
void waits_attach(void); /* waits.c */
int64_t monotonic_now(void);
bool setting_is(const char *key, const char *value);
void send_message(message_type type, uint64_t key, const void *data, size_t size);
void send_with_stack(const void *message, size_t size, const void *caller);
void send_text(message_type type, uint64_t key, const char *text);
/* Writes what is sent of a name, which may be NULL, and returns its size. */
size_t fit_text(char fitted[MAX_TEXT], const char *text);

/* To the end of the enclosing block, what the thread allocates stays out of the figures. */
#define OWN_MEMORY __attribute__((cleanup(own_end), unused)) const bool own_scope = own_begin()
bool own_begin(void);
void own_end(const bool *scope);

/* ---- registry.c: our state, by the address that Vulkan knows it by ---- */

/* Zeroed state, under this key or for now under its own address. NULL without memory. */
void *registry_add(const void *key, size_t size);
/* Gives a key to state that was added without one. It cannot fail, so it may follow the driver's
 * call. */
void registry_set_key(void *state, const void *key);
/* Frees the state too. */
void registry_remove(const void *key);
void *registry_find(const void *key);

/* An instance shares it with its physical devices, a device with its queues and buffers. */
static inline const void *dispatch_key(const void *handle)
{
    return *(const void *const *)handle;
}

static inline instance *instance_of(const void *handle)
{
    return registry_find(dispatch_key(handle));
}

static inline device *device_of(const void *handle)
{
    return registry_find(dispatch_key(handle));
}

/* ---- Shared by the hooks ---- */

extern const hook device_hooks[], queue_hooks[], submit_hooks[], buffer_hooks[], pass_hooks[],
    command_hooks[], pipeline_hooks[], object_hooks[], memory_hooks[], wait_hooks[],
    boundary_hooks[];

/* For a function without a hook: a forwarder if it is a command that does work, else `theirs`. */
PFN_vkVoidFunction intercept_by_name(device *owner, const char *name, PFN_vkVoidFunction theirs);
VkResult hook_CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                           const VkAllocationCallbacks *allocator, VkDevice *handle);
/* Reports the loss of the device, and passes the result on. */
VkResult device_check(device *self, VkResult result);

static inline uint32_t valid_bits_of(const device *self, uint32_t family)
{
    return family < self->valid_bits.count ? self->valid_bits.items[family] : 0;
}

/* What the host knows an object by: handles are unique only within a device and a type. */
static inline uint64_t object_key(const device *owner, VkObjectType type, uint64_t handle)
{
    return handle ? handle ^ yprof_hash(owner->id << 32 | (uint32_t)type) : 0;
}

#define OBJECT_KEY(owner, type, handle) object_key(owner, VK_OBJECT_TYPE_##type, (uint64_t)(handle))

static inline void *find_in_chain(const void *chain, uint32_t type)
{
    const VkBaseInStructure *link = chain;
    while (link && (uint32_t)link->sType != type)
        link = link->pNext;
    return (void *)link;
}

#endif
