/* The frame profiler and its ring of recent frames, which a HUD can read. One thread at a time.
 * A NULL profiler is switched off and empty. */
#ifndef YPROF_CLIENT_FRAME_HISTORY_H
#define YPROF_CLIENT_FRAME_HISTORY_H

#include <yprof/client/link.h>

/* In place of a time in microseconds. */
#define YPROF_UNMEASURED (-1.0)

enum { YPROF_MAX_FRAMES = 1 << 24 /* in a ring */ };

typedef struct yprof_pass {
    yprof_view view;
    yprof_pass_kind kind;
    uint32_t id;
    uint32_t chained; /* the profiler's own */
    const char *label, *source, *symbol;
    double wall_us, gpu_us;
    int64_t bytes;
} yprof_pass;

typedef struct yprof_pass_batch {
    yprof_view view;
    size_t first, passes;
    double wall_us, gpu_us;
    int64_t bytes;
} yprof_pass_batch;

typedef struct yprof_attribute {
    const char *name;
    yprof_type type; /* YPROF_INT, YPROF_FLOAT or YPROF_STRING: which of the rest is set */
    int64_t integer;
    double number;
    const char *text;
} yprof_attribute;

/* What was not set is 0 or "". */
typedef struct yprof_frame_record {
    uint64_t number; /* how many frames the profiler recorded before this one */
    double wall_us;
    double gpu_us; /* the sum of the passes, or YPROF_UNMEASURED */
    uint32_t width, height, max_bounces;
    uint64_t scene_revision, flags, shapes, lights;
    uint64_t pipeline[YPROF_VIEW_COUNT];
    bool batched[YPROF_VIEW_COUNT];
    const char *effects[YPROF_VIEW_COUNT];
    yprof_pass *passes;
    yprof_pass_batch *batches;
    yprof_attribute *attributes;
    size_t pass_count, batch_count, attribute_count;
} yprof_frame_record;

typedef struct yprof__slot {
    yprof_frame_record frame;
    char *memory; /* the frame's lists and texts */
    size_t size;
} yprof__slot;

enum { YPROF__CHAINS = 128, YPROF__BACKLOG = 64 };

/* Use the functions, not the fields. */
typedef struct yprof_frame_profiler {
    bool recording, in_frame, in_batch;
    const char *const *pass_names;
    size_t pass_name_count;

    yprof__slot *ring;
    size_t capacity, count, oldest;
    uint64_t recorded, kept;

    /* A HUD asks in every frame, so its answers are brought up to date, not worked out anew. Frames
     * are known here by how many were kept before them. */
    uint64_t slowest, compared_until, sorted_until;
    double *times; /* in ascending order */
    size_t time_count;
    double displaced[YPROF__BACKLOG]; /* the times that the latest frames pushed out of the ring */

    /* The open frame has room for every limit, in pages that most programs never touch. */
    yprof_frame_record frame;
    size_t text_size;
    uint16_t chains[YPROF__CHAINS]; /* the last pass + 1, by a hash of view and id */
    yprof_attribute attributes[YPROF_MAX_ATTRIBUTES];
    yprof_pass passes[YPROF_MAX_PASSES];
    yprof_pass_batch batches[YPROF_MAX_BATCHES];
    char text[YPROF_MAX_FRAME_TEXT + YPROF_MESSAGE_MAX]; /* starts with "" */
} yprof_frame_profiler;

/* A profiler that is recording, and keeps this many frames. NULL for none or too many, or without
 * memory. */
static inline yprof_frame_profiler *yprof_frames_create(size_t capacity)
{
    if (capacity == 0 || capacity > YPROF_MAX_FRAMES)
        return NULL;
    yprof__begin_own();
    yprof_frame_profiler *self = (yprof_frame_profiler *)calloc(
        1, sizeof *self + capacity * (sizeof *self->ring + sizeof *self->times));
    yprof__end_own();
    if (self) {
        self->recording = true;
        self->capacity = capacity;
        self->ring = (yprof__slot *)(void *)(self + 1);
        self->times = (double *)(void *)(self->ring + capacity);
    }
    return self;
}

static inline void yprof_frames_destroy(yprof_frame_profiler *self)
{
    if (!self)
        return;
    const int64_t values[] = {yprof__address(self), YPROF_NIL};
    if (self->in_frame)
        yprof__send_values(YPROF_MESSAGE_FRAME_END, values, 2);
    for (size_t i = 0; i < self->capacity; i++)
        free(self->ring[i].memory);
    free(self);
}

/* Takes effect at the next frame, so that none is recorded in part. */
static inline void yprof_frames_set_recording(yprof_frame_profiler *self, bool recording)
{
    if (self)
        self->recording = recording;
}

static inline bool yprof_frames_recording(const yprof_frame_profiler *self)
{
    return self && self->recording;
}

/* Empties the ring. The trace keeps all. */
static inline void yprof_frames_clear(yprof_frame_profiler *self)
{
    if (self) {
        self->count = self->time_count = 0;
        self->sorted_until = self->kept;
    }
}

static inline size_t yprof_frames_count(const yprof_frame_profiler *self)
{
    return self ? self->count : 0;
}

static inline yprof__slot *yprof__slot_at(const yprof_frame_profiler *self, size_t index)
{
    const size_t at = self->oldest + index;
    return &self->ring[at < self->capacity ? at : at - self->capacity];
}

/* From 0, oldest first; NULL past the end. The frame lives until it leaves the ring. */
static inline const yprof_frame_record *yprof_frames_at(const yprof_frame_profiler *self,
                                                        size_t index)
{
    return index < yprof_frames_count(self) ? &yprof__slot_at(self, index)->frame : NULL;
}

static inline const yprof_frame_record *yprof_frames_latest(const yprof_frame_profiler *self)
{
    return yprof_frames_at(self, yprof_frames_count(self) - 1);
}

/* Points a text of the open frame at its copy. */
YPROF__INLINE void yprof__follow(const char **text, const char *from, const char *to)
{
    *text = to + (*text - from);
}

/* Copies the open frame into the ring, in place of the oldest. False without memory. */
YPROF__OUTLINE bool yprof__keep_frame(yprof_frame_profiler *self)
{
    const yprof_frame_record *open = &self->frame;
    const size_t batches_at = open->pass_count * sizeof *open->passes;
    const size_t attributes_at = batches_at + open->batch_count * sizeof *open->batches;
    const size_t text_at = attributes_at + open->attribute_count * sizeof *open->attributes;
    const size_t size = text_at + self->text_size;
    yprof__slot *slot = yprof__slot_at(self, self->count);
    if (size > slot->size) {
        void *grown = yprof__reallocate(slot->memory, size + size / 2);
        if (!grown)
            return false;
        slot->memory = (char *)grown;
        slot->size = size + size / 2;
    }
    self->displaced[self->kept++ % YPROF__BACKLOG] =
        self->count < self->capacity ? YPROF_UNMEASURED : slot->frame.wall_us;
    if (self->count < self->capacity)
        self->count++;
    else if (++self->oldest == self->capacity)
        self->oldest = 0;

    yprof_frame_record *kept = &slot->frame;
    const char *text = (const char *)memcpy(slot->memory + text_at, self->text, self->text_size);
    *kept = *open;
    kept->passes = (yprof_pass *)memcpy(slot->memory, self->passes, batches_at);
    kept->batches = (yprof_pass_batch *)memcpy(slot->memory + batches_at, self->batches,
                                               attributes_at - batches_at);
    kept->attributes = (yprof_attribute *)memcpy(slot->memory + attributes_at, self->attributes,
                                                 text_at - attributes_at);
    for (size_t i = 0; i < YPROF_VIEW_COUNT; i++)
        yprof__follow(&kept->effects[i], self->text, text);
    for (size_t i = 0; i < kept->pass_count; i++) {
        yprof__follow(&kept->passes[i].label, self->text, text);
        yprof__follow(&kept->passes[i].source, self->text, text);
        yprof__follow(&kept->passes[i].symbol, self->text, text);
    }
    for (size_t i = 0; i < kept->attribute_count; i++) {
        yprof__follow(&kept->attributes[i].name, self->text, text);
        yprof__follow(&kept->attributes[i].text, self->text, text);
    }
    return true;
}

#endif
