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

enum { YPROF__CHAINS = 128 };

/* Use the functions, not the fields. */
typedef struct yprof_frame_profiler {
    bool recording, in_frame, in_batch, sorted;
    const char *const *pass_names;
    size_t pass_name_count;

    yprof__slot *ring;
    double *times; /* in ascending order, if `sorted` */
    size_t capacity, count, oldest;
    uint64_t recorded;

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
    if (self)
        self->count = 0;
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

/* The index of the slowest frame, the oldest of equals; -1 if the ring is empty. */
static inline ptrdiff_t yprof_frames_slowest(const yprof_frame_profiler *self)
{
    ptrdiff_t slowest = -1;
    double longest = YPROF_UNMEASURED;
    for (size_t i = 0; i < yprof_frames_count(self); i++) {
        const double wall_us = yprof__slot_at(self, i)->frame.wall_us;
        if (wall_us > longest) {
            longest = wall_us;
            slowest = (ptrdiff_t)i;
        }
    }
    return slowest;
}

static inline int yprof__compare_times(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The frame time, in microseconds, at a percentile from 0 to 100, by nearest rank. YPROF_UNMEASURED
 * if the ring is empty or the percentile is none. The first call after a frame sorts the times. */
static inline double yprof_frames_percentile(yprof_frame_profiler *self, double percent)
{
    const size_t count = yprof_frames_count(self);
    if (count == 0 || !(percent >= 0 && percent <= 100))
        return YPROF_UNMEASURED;
    if (!self->sorted) {
        for (size_t i = 0; i < count; i++)
            self->times[i] = yprof__slot_at(self, i)->frame.wall_us;
        yprof__begin_own();
        qsort(self->times, count, sizeof *self->times, yprof__compare_times);
        yprof__end_own();
        self->sorted = true;
    }
    /* In millionths of a percent, so that 99.9% of 1,000 frames is exactly 999. */
    const uint64_t whole = 100000000;
    const uint64_t parts = (uint64_t)(percent * 2e6 + 1) / 2;
    const uint64_t rank = (parts * count + whole - 1) / whole;
    return self->times[rank ? rank - 1 : 0];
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
    if (self->count < self->capacity)
        self->count++;
    else if (++self->oldest == self->capacity)
        self->oldest = 0;
    self->sorted = false;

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
