/* What the client API sends to the `client` source. Programs carry this inside them, so a kind may
 * gain values and texts at its end but never changes.
 *
 * A message is its texts, each ending in NUL, then its 64-bit values, then a tail. With the texts
 * first, a call can copy them once to where it keeps them, and send from there. */
#ifndef YPROF_CLIENT_MESSAGES_H
#define YPROF_CLIENT_MESSAGES_H

#include <yprof/model.h>

#define YPROF_CLIENT_CHANNEL "client"

enum {
    YPROF_MAX_TEXT = 2047, /* bytes in any one text */

    /* In one frame. */
    YPROF_MAX_PASSES = 4096,
    YPROF_MAX_BATCHES = 1024,
    YPROF_MAX_ATTRIBUTES = 64,
    YPROF_MAX_FRAME_TEXT = 1 << 19,

    YPROF_MESSAGE_TEXTS = 5,
    YPROF_MESSAGE_VALUES = 8,
    YPROF_MESSAGE_END = (YPROF_MESSAGE_VALUES + 1) * 8, /* the most bytes after the texts */
    YPROF_MESSAGE_MAX = YPROF_MESSAGE_TEXTS * (YPROF_MAX_TEXT + 1) + YPROF_MESSAGE_END,
};

typedef enum yprof_view { YPROF_VIEW_SCENE, YPROF_VIEW_GAME, YPROF_VIEW_COUNT } yprof_view;

typedef enum yprof_pass_kind {
    YPROF_PASS_BUILTIN, /* known by its id */
    YPROF_PASS_CUSTOM,
    YPROF_PASS_CPU,
} yprof_pass_kind;

/* Values; texts. Times are nanoseconds, and YPROF_NIL is not measured. */
typedef enum yprof_message_kind {
    YPROF_MESSAGE_SPAN_BEGIN = 1, /* ; name */
    YPROF_MESSAGE_SPAN_END,
    YPROF_MESSAGE_MARK,     /* ; name */
    YPROF_MESSAGE_TIMELINE, /* ; label, note */
    YPROF_MESSAGE_SAMPLE,   /* bytes, peak, delta, reused; label, stage, device, note, timeline */

    /* The first value tells the pool from others. */
    YPROF_MESSAGE_POOL_ALLOCATE, /* address, bytes; the pool's name. With a stack */
    YPROF_MESSAGE_POOL_FREE,     /* address */
    YPROF_MESSAGE_POOL_RELEASE,

    /* The first value tells the frame profiler from others. */
    YPROF_MESSAGE_FRAME_BEGIN, /* width, height, max_bounces, scene_revision */
    YPROF_MESSAGE_FRAME_END,   /* wall time, or nil if the frame is abandoned */
    YPROF_MESSAGE_CONTEXT,     /* flags, shapes, lights */
    YPROF_MESSAGE_PIPELINES,   /* the scene's mask, the game's mask */
    YPROF_MESSAGE_BATCHED,     /* view, 0 or 1 */
    YPROF_MESSAGE_EFFECTS,     /* view; effects */
    YPROF_MESSAGE_ATTRIBUTE,   /* a yprof_type, its cell; name, text */
    YPROF_MESSAGE_PASS,        /* index, view, kind, id, wall, GPU, bytes; label, source, symbol */
    YPROF_MESSAGE_BATCH,       /* view, first, passes, wall, GPU, bytes */
} yprof_message_kind;

typedef struct yprof_message_tail {
    uint32_t kind;
    uint32_t values; /* how many */
} yprof_message_tail;

#endif
