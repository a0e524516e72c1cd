/* The messages from the layer to the source. The layer sends raw events; names, nesting, clocks and
 * frames are worked out in the host. */
#ifndef VULKAN_WIRE_H
#define VULKAN_WIRE_H

#include <stddef.h>
#include <stdint.h>

#define CHANNEL "vulkan"
#define HEAP_VULKAN "vulkan"
#define SETTING_FRAMES "vulkan.frames"
#define SETTING_SERIALIZE "vulkan.serialize"

/* A timestamp that was written but cannot be trusted. */
#define NO_TICKS UINT64_MAX

enum { MAX_TEXT = 255 };

/* Each says what its key is, and what follows the head. */
typedef enum message_type {
    MESSAGE_ATTACHED,
    MESSAGE_CAN_PRESENT, /* a device has the swapchain extension */
    MESSAGE_SWAPCHAIN,
    MESSAGE_DEVICE_LOST,
    MESSAGE_NAME,        /* an object; its name, which may be empty */
    MESSAGE_PARENT,      /* an object; the key of one whose name is used if it has none */
    MESSAGE_DESTROYED,   /* an object */
    MESSAGE_LABEL_BEGIN, /* a queue; the text */
    MESSAGE_LABEL_END,   /* a queue */
    MESSAGE_STEPS,       /* a queue; the steps of a submission that is about to be made */
    MESSAGE_SUBMITTED,   /* a queue; a `submit_details`: its steps will run */
    MESSAGE_REFUSED,     /* a queue: its steps will not run */
    MESSAGE_TICKS,       /* a serial number; a reading for each stamped step, or none at all */
    MESSAGE_PRESENTED,
    MESSAGE_BOUNDARY, /* the program's id of a frame that ends outside a submission */
    MESSAGE_NO_MEMORY,
    MESSAGE_WAITED, /* the nanoseconds that a call has just taken; see `wait_message` */
} message_type;

/* Steps and ticks may come in several parts, cut anywhere. */
typedef struct message_head {
    uint32_t type;
    uint32_t last;
    uint64_t key;
} message_head;

/* It comes with the caller's stack, and only where the `waits` source does not run. */
typedef struct wait_message {
    message_head head;
    char call[48];
    char kind[16];
} wait_message;

typedef struct submit_details {
    uint64_t serial; /* 0 if no ticks will follow */
    /* One moment on the device's clock and on CLOCK_MONOTONIC; the latter is 0 if unknown. */
    uint64_t ticks;
    int64_t monotonic;
    float period;
    uint32_t valid_bits;
    uint32_t family;
    uint32_t index;
    uint32_t command_buffers;
    uint32_t serialized;
} submit_details;

/* Name, kind, and what a pass is called when the program has named nothing. Where that is empty,
 * its step has the text. */
#define PASS_COMMANDS(X)                                                                           \
    X(RENDER_PASS, "render", "render pass")                                                        \
    X(RENDERING, "render", "rendering")                                                            \
    X(DISPATCH, "dispatch", "dispatch")                                                            \
    X(TRACE_RAYS, "dispatch", "trace rays")                                                        \
    X(BUILD, "dispatch", "build acceleration structures")                                          \
    X(COPY_BUFFER, "transfer", "copy buffer")                                                      \
    X(COPY_IMAGE, "transfer", "copy image")                                                        \
    X(UPLOAD, "transfer", "copy buffer to image")                                                  \
    X(DOWNLOAD, "transfer", "copy image to buffer")                                                \
    X(BLIT, "transfer", "blit image")                                                              \
    X(RESOLVE, "transfer", "resolve image")                                                        \
    X(CLEAR, "transfer", "clear image")                                                            \
    X(FILL, "transfer", "fill buffer")                                                             \
    X(UPDATE, "transfer", "update buffer")                                                         \
    X(SECONDARY, "secondary", "secondary buffer")                                                  \
    X(GENERATED, "dispatch", "generated commands")                                                 \
    X(OTHER_DISPATCH, "dispatch", "")                                                              \
    X(OTHER_TRANSFER, "transfer", "")                                                              \
    X(OTHER, "other", "")                                                                          \
    X(LAYOUT, "other", "change image layout")

#define COMMAND_CONSTANT(name, kind, text) COMMAND_##name,
typedef enum pass_command { PASS_COMMANDS(COMMAND_CONSTANT) COMMAND_COUNT } pass_command;

/* A step is one event in a command buffer that matters for timing. */
typedef enum step_type {
    STEP_PASS_BEGIN,
    STEP_PASS_END,
    STEP_INNER_PASS,  /* one that is timed only as part of the open pass */
    STEP_LABEL_BEGIN, /* with text */
    STEP_LABEL_END,
    STEP_BATCH,        /* one that belongs to no frame in particular */
    STEP_BATCH_OF,     /* one of the frame with the id `objects[0]` */
    STEP_BATCH_ENDING, /* the same, and the last of it to run */
    STEP_PIPELINE,     /* the graphics pipeline or fragment shader `objects[0]` is bound */
} step_type;

typedef struct step {
    uint8_t type;
    uint8_t command;
    uint8_t stamped;
    uint8_t text_size; /* the text follows, padded to 8 bytes */
    uint16_t colors;   /* the attachments of a dynamic rendering instance */
    uint16_t depth;
    /* Where the pass may get its name, best first; the first also tells unnamed passes apart. */
    uint64_t objects[2];
    int64_t bytes; /* 0 if unknown */
} step;

static inline size_t step_size(const step *self)
{
    return sizeof *self + ((self->text_size + 7U) & ~7U);
}

#endif
