/* The names and labels that the program gives. */
#include "recording.h"

/* ---- Names ---- */

#define NAMING_OBJECTS(X)                                                                          \
    X(RenderPass, RENDER_PASS)                                                                     \
    X(Framebuffer, FRAMEBUFFER)                                                                    \
    X(Pipeline, PIPELINE)                                                                          \
    X(ShaderEXT, SHADER_EXT)                                                                       \
    X(ImageView, IMAGE_VIEW)                                                                       \
    X(Image, IMAGE)                                                                                \
    X(Buffer, BUFFER)

static bool can_name_pass(VkObjectType type)
{
#define OR_IS(name, constant) || type == VK_OBJECT_TYPE_##constant
    return type == VK_OBJECT_TYPE_QUEUE ||
           type == VK_OBJECT_TYPE_COMMAND_BUFFER NAMING_OBJECTS(OR_IS);
}

static VkResult hook_SetDebugUtilsObjectNameEXT(VkDevice handle,
                                                const VkDebugUtilsObjectNameInfoEXT *info)
{
    const device *owner = device_of(handle);
    if (can_name_pass(info->objectType))
        send_text(MESSAGE_NAME, object_key(owner, info->objectType, info->objectHandle),
                  info->pObjectName);
    return owner->next.SetDebugUtilsObjectNameEXT(handle, info);
}

static VkResult hook_DebugMarkerSetObjectNameEXT(VkDevice handle,
                                                 const VkDebugMarkerObjectNameInfoEXT *info)
{
    const device *owner = device_of(handle);
    const VkObjectType type = (VkObjectType)info->objectType; /* they agree on the core types */
    if (can_name_pass(type))
        send_text(MESSAGE_NAME, object_key(owner, type, info->object), info->pObjectName);
    return owner->next.DebugMarkerSetObjectNameEXT(handle, info);
}

static void send_parent(uint64_t child, uint64_t parent)
{
    send_message(MESSAGE_PARENT, child, &parent, sizeof parent);
}

static VkResult hook_CreateImageView(VkDevice handle, const VkImageViewCreateInfo *info,
                                     const VkAllocationCallbacks *allocator, VkImageView *made)
{
    const device *owner = device_of(handle);
    const VkResult result = owner->next.CreateImageView(handle, info, allocator, made);
    if (result == VK_SUCCESS && owner->has_names)
        send_parent(OBJECT_KEY(owner, IMAGE_VIEW, *made), OBJECT_KEY(owner, IMAGE, info->image));
    return result;
}

static VkResult hook_CreateFramebuffer(VkDevice handle, const VkFramebufferCreateInfo *info,
                                       const VkAllocationCallbacks *allocator, VkFramebuffer *made)
{
    const device *owner = device_of(handle);
    const VkResult result = owner->next.CreateFramebuffer(handle, info, allocator, made);
    if (result == VK_SUCCESS && owner->has_names && info->attachmentCount &&
        !(info->flags & VK_FRAMEBUFFER_CREATE_IMAGELESS_BIT))
        send_parent(OBJECT_KEY(owner, FRAMEBUFFER, *made),
                    OBJECT_KEY(owner, IMAGE_VIEW, info->pAttachments[0]));
    return result;
}

/* A later object may get the same handle, and must not get the name with it. */
#define DESTROY_HOOK(name, type)                                                                   \
    static void hook_Destroy##name(VkDevice handle, Vk##name object,                               \
                                   const VkAllocationCallbacks *allocator)                         \
    {                                                                                              \
        const device *owner = device_of(handle);                                                   \
        if (object && owner->has_names)                                                            \
            send_message(MESSAGE_DESTROYED, OBJECT_KEY(owner, type, object), NULL, 0);             \
        owner->next.Destroy##name(handle, object, allocator);                                      \
    }

NAMING_OBJECTS(DESTROY_HOOK)

/* ---- Labels. They need no timestamp, so they may be anywhere. ---- */

static const device_calls *add_label(VkCommandBuffer buffer, step_type type, const char *text)
{
    recording *self = recording_of(buffer);
    recording_add(self, (step){type}, text);
    return &self->device->next;
}

static void hook_CmdBeginDebugUtilsLabelEXT(VkCommandBuffer buffer,
                                            const VkDebugUtilsLabelEXT *label)
{
    add_label(buffer, STEP_LABEL_BEGIN, label->pLabelName)
        ->CmdBeginDebugUtilsLabelEXT(buffer, label);
}

static void hook_CmdEndDebugUtilsLabelEXT(VkCommandBuffer buffer)
{
    add_label(buffer, STEP_LABEL_END, NULL)->CmdEndDebugUtilsLabelEXT(buffer);
}

static void hook_CmdDebugMarkerBeginEXT(VkCommandBuffer buffer,
                                        const VkDebugMarkerMarkerInfoEXT *marker)
{
    add_label(buffer, STEP_LABEL_BEGIN, marker->pMarkerName)
        ->CmdDebugMarkerBeginEXT(buffer, marker);
}

static void hook_CmdDebugMarkerEndEXT(VkCommandBuffer buffer)
{
    add_label(buffer, STEP_LABEL_END, NULL)->CmdDebugMarkerEndEXT(buffer);
}

static void hook_QueueBeginDebugUtilsLabelEXT(VkQueue handle, const VkDebugUtilsLabelEXT *label)
{
    const device *owner = device_of(handle);
    send_text(MESSAGE_LABEL_BEGIN, OBJECT_KEY(owner, QUEUE, handle), label->pLabelName);
    owner->next.QueueBeginDebugUtilsLabelEXT(handle, label);
}

static void hook_QueueEndDebugUtilsLabelEXT(VkQueue handle)
{
    const device *owner = device_of(handle);
    send_message(MESSAGE_LABEL_END, OBJECT_KEY(owner, QUEUE, handle), NULL, 0);
    owner->next.QueueEndDebugUtilsLabelEXT(handle);
}

#define LIST_DESTROY_HOOK(name, type) HOOK(Destroy##name),

const hook object_hooks[] = {
    NAMING_OBJECTS(LIST_DESTROY_HOOK) HOOK(SetDebugUtilsObjectNameEXT),
    HOOK(DebugMarkerSetObjectNameEXT),
    HOOK(CreateImageView),
    HOOK(CreateFramebuffer),
    HOOK(CmdBeginDebugUtilsLabelEXT),
    HOOK(CmdEndDebugUtilsLabelEXT),
    HOOK(CmdDebugMarkerBeginEXT),
    HOOK(CmdDebugMarkerEndEXT),
    HOOK(QueueBeginDebugUtilsLabelEXT),
    HOOK(QueueEndDebugUtilsLabelEXT),
    {0},
};
