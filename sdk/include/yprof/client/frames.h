/* Recording a frame. Texts are copied, and NULL is "". A call returns false, and changes nothing,
 * if it is out of order, past a limit, or given a view or time that is none. */
#ifndef YPROF_CLIENT_FRAMES_H
#define YPROF_CLIENT_FRAMES_H

#include <yprof/client/frame_history.h>

YPROF__INLINE bool yprof__in_frame(const yprof_frame_profiler *self)
{
    return self && self->in_frame;
}

YPROF__INLINE bool yprof__in_view(const yprof_frame_profiler *self, yprof_view view)
{
    return yprof__in_frame(self) && (unsigned)view < YPROF_VIEW_COUNT;
}

/* The bound, 11 days, keeps a frame's sums within 64 bits of nanoseconds. NaN fails it too. */
YPROF__INLINE bool yprof__is_time(double microseconds)
{
    return microseconds <= 1e12;
}

YPROF__INLINE int64_t yprof__nanoseconds(double microseconds)
{
    return microseconds < 0 ? YPROF_NIL : (int64_t)(microseconds * 2000 + 1) >> 1;
}

YPROF__INLINE void yprof__add_time(double *sum, double microseconds)
{
    if (microseconds >= 0)
        *sum = *sum < 0 ? microseconds : *sum + microseconds;
}

/* Where the open frame's next text goes. */
YPROF__INLINE char *yprof__text_end(yprof_frame_profiler *self)
{
    return self->text + self->text_size;
}

/* Keeps the texts up to `end`, if they fit. */
YPROF__INLINE bool yprof__keep_text(yprof_frame_profiler *self, const char *end)
{
    if (!end || end - self->text > YPROF_MAX_FRAME_TEXT)
        return false;
    self->text_size = (size_t)(end - self->text);
    return true;
}

/* Labels for passes, by id. These are not copied: the list must outlive the profiler. */
static inline void yprof_frames_name_passes(yprof_frame_profiler *self, const char *const *names,
                                            size_t count)
{
    if (self) {
        self->pass_names = names;
        self->pass_name_count = count;
    }
}

static inline bool yprof_frames_begin(yprof_frame_profiler *self, uint32_t width, uint32_t height,
                                      uint32_t max_bounces, uint64_t scene_revision)
{
    if (!yprof_frames_recording(self) || self->in_frame)
        return false;
    const char *empty = self->text;
    const yprof_frame_record frame = {self->recorded++,
                                      0,
                                      YPROF_UNMEASURED,
                                      width,
                                      height,
                                      max_bounces,
                                      scene_revision,
                                      0,
                                      0,
                                      0,
                                      {0, 0},
                                      {false, false},
                                      {empty, empty},
                                      NULL,
                                      NULL,
                                      NULL,
                                      0,
                                      0,
                                      0};
    self->frame = frame;
    self->text_size = 1;
    self->in_frame = true;
    self->in_batch = false;
    memset(self->chains, 0, sizeof self->chains);
    const int64_t values[] = {yprof__address(self), width, height, max_bounces,
                              (int64_t)scene_revision};
    yprof__send_values(YPROF_MESSAGE_FRAME_BEGIN, values, 5);
    return true;
}

static inline bool yprof_frames_end(yprof_frame_profiler *self, double wall_us)
{
    if (!yprof__in_frame(self) || wall_us < 0 || !yprof__is_time(wall_us))
        return false;
    const int64_t values[] = {yprof__address(self), yprof__nanoseconds(wall_us)};
    yprof__send_values(YPROF_MESSAGE_FRAME_END, values, 2);
    self->in_frame = false;
    self->frame.wall_us = wall_us;
    for (size_t i = 0; i < self->frame.pass_count; i++)
        yprof__add_time(&self->frame.gpu_us, self->passes[i].gpu_us);
    return yprof__keep_frame(self);
}

/* ---- What the frame shows ---- */

static inline bool yprof_frames_set_context(yprof_frame_profiler *self, uint64_t flags,
                                            uint64_t shapes, uint64_t lights)
{
    if (!yprof__in_frame(self))
        return false;
    self->frame.flags = flags;
    self->frame.shapes = shapes;
    self->frame.lights = lights;
    const int64_t values[] = {yprof__address(self), (int64_t)flags, (int64_t)shapes,
                              (int64_t)lights};
    yprof__send_values(YPROF_MESSAGE_CONTEXT, values, 4);
    return true;
}

static inline bool yprof_frames_set_pipelines(yprof_frame_profiler *self, uint64_t scene_mask,
                                              uint64_t game_mask)
{
    if (!yprof__in_frame(self))
        return false;
    self->frame.pipeline[YPROF_VIEW_SCENE] = scene_mask;
    self->frame.pipeline[YPROF_VIEW_GAME] = game_mask;
    const int64_t values[] = {yprof__address(self), (int64_t)scene_mask, (int64_t)game_mask};
    yprof__send_values(YPROF_MESSAGE_PIPELINES, values, 3);
    return true;
}

/* One mask for both views. */
static inline bool yprof_frames_set_pipeline(yprof_frame_profiler *self, uint64_t mask)
{
    return yprof_frames_set_pipelines(self, mask, mask);
}

static inline bool yprof_frames_set_batched(yprof_frame_profiler *self, yprof_view view,
                                            bool batched)
{
    if (!yprof__in_view(self, view))
        return false;
    self->frame.batched[view] = batched;
    const int64_t values[] = {yprof__address(self), view, batched};
    yprof__send_values(YPROF_MESSAGE_BATCHED, values, 3);
    return true;
}

YPROF__INLINE bool yprof_frames_set_effects(yprof_frame_profiler *self, yprof_view view,
                                            const char *effects)
{
    if (!yprof__in_view(self, view))
        return false;
    char *start = yprof__text_end(self);
    char *end = yprof__put(start, effects);
    if (!yprof__keep_text(self, end))
        return false;
    self->frame.effects[view] = start;
    const int64_t values[] = {yprof__address(self), view};
    yprof__send(start, end, YPROF_MESSAGE_EFFECTS, values, 2, NULL);
    return true;
}

YPROF__INLINE bool yprof__set_attribute(yprof_frame_profiler *self, const char *name,
                                        yprof_type type, int64_t integer, double number,
                                        const char *text)
{
    if (!yprof__in_frame(self) || !name || !*name)
        return false;
    const size_t count = self->frame.attribute_count;
    size_t index = 0;
    while (index < count && (*self->attributes[index].name != *name ||
                             strcmp(self->attributes[index].name, name) != 0))
        index++;
    char *start = yprof__text_end(self);
    char *value = yprof__put(start, name);
    char *end = yprof__put(value, text);
    const bool same_texts = index < count && !text;
    if (!end || index == YPROF_MAX_ATTRIBUTES || !(same_texts || yprof__keep_text(self, end)))
        return false;
    const yprof_attribute attribute = {index < count ? self->attributes[index].name : start, type,
                                       integer, number, text ? value : self->text};
    self->attributes[index] = attribute;
    self->frame.attribute_count += index == count;
    const int64_t values[] = {yprof__address(self), type,
                              type == YPROF_FLOAT ? yprof_float_cell(number) : integer};
    yprof__send(start, end, YPROF_MESSAGE_ATTRIBUTE, values, 3, NULL);
    return true;
}

/* Any further attribute, which becomes a column of `frames`. It replaces one of the same name. */
YPROF__INLINE bool yprof_frames_set_integer(yprof_frame_profiler *self, const char *name,
                                            int64_t value)
{
    return yprof__set_attribute(self, name, YPROF_INT, value, 0, NULL);
}

YPROF__INLINE bool yprof_frames_set_number(yprof_frame_profiler *self, const char *name,
                                           double value)
{
    return yprof__set_attribute(self, name, YPROF_FLOAT, 0, value, NULL);
}

YPROF__INLINE bool yprof_frames_set_text(yprof_frame_profiler *self, const char *name,
                                         const char *value)
{
    return yprof__set_attribute(self, name, YPROF_STRING, 0, 0, value);
}

/* ---- Passes: each ends at the call that records it. Either time may be YPROF_UNMEASURED ---- */

/* Puts the pass, whose texts are still the caller's, at an index up to the count. */
YPROF__INLINE bool yprof__put_pass(yprof_frame_profiler *self, size_t index, yprof_pass pass)
{
    const bool added = index == self->frame.pass_count;
    char *label = yprof__text_end(self);
    char *source = yprof__put(label, pass.label);
    char *symbol = yprof__put(source, pass.source);
    char *end = yprof__put(symbol, pass.symbol);
    /* Below 2^50, the bytes of a frame's passes add up within 64 bits. */
    if (!end || index == YPROF_MAX_PASSES || !yprof__is_time(pass.wall_us) ||
        !yprof__is_time(pass.gpu_us) || (uint64_t)pass.bytes >> 50 ||
        (added && !yprof__keep_text(self, end)))
        return false;
    yprof_pass *kept = &self->passes[index];
    if (added) {
        *kept = pass;
        kept->label = label;
        kept->source = source;
        kept->symbol = symbol;
        self->frame.pass_count++;
    }
    kept->wall_us = pass.wall_us;
    kept->gpu_us = pass.gpu_us;
    kept->bytes = pass.bytes;
    const int64_t values[] = {yprof__address(self),
                              (int64_t)index,
                              pass.view,
                              pass.kind,
                              pass.id,
                              yprof__nanoseconds(pass.wall_us),
                              yprof__nanoseconds(pass.gpu_us),
                              pass.bytes};
    yprof__send(label, end, YPROF_MESSAGE_PASS, values, 8, NULL);
    return true;
}

YPROF__OUTLINE bool yprof__builtin_pass(yprof_frame_profiler *self, bool replace, yprof_view view,
                                        uint32_t id, double wall_us, double gpu_us, int64_t bytes)
{
    uint16_t *chain = &self->chains[(id * YPROF_VIEW_COUNT + (uint32_t)view) * 0x9e3779b1U >> 25];
    uint32_t earlier = replace ? *chain : 0;
    while (earlier &&
           (self->passes[earlier - 1].id != id || self->passes[earlier - 1].view != view))
        earlier = self->passes[earlier - 1].chained;
    const char *label = id < self->pass_name_count ? self->pass_names[id] : NULL;
    const yprof_pass pass = {
        view, YPROF_PASS_BUILTIN, id, *chain, label, NULL, NULL, wall_us, gpu_us, bytes};
    if (!yprof__put_pass(self, earlier ? earlier - 1 : self->frame.pass_count, pass))
        return false;
    if (!earlier)
        *chain = (uint16_t)self->frame.pass_count;
    return true;
}

/* Replaces the frame's latest record of this view and id, in its place, if there is one. */
static inline bool yprof_frames_record_pass(yprof_frame_profiler *self, yprof_view view,
                                            uint32_t id, double wall_us, double gpu_us,
                                            int64_t bytes)
{
    return yprof__in_view(self, view) &&
           yprof__builtin_pass(self, true, view, id, wall_us, gpu_us, bytes);
}

/* Keeps repeats, as do the calls below. */
static inline bool yprof_frames_append_pass(yprof_frame_profiler *self, yprof_view view,
                                            uint32_t id, double wall_us, double gpu_us,
                                            int64_t bytes)
{
    return yprof__in_view(self, view) &&
           yprof__builtin_pass(self, false, view, id, wall_us, gpu_us, bytes);
}

/* A pass with no id, and the source file and symbol that define it. */
YPROF__INLINE bool yprof_frames_custom_pass(yprof_frame_profiler *self, yprof_view view,
                                            const char *label, const char *source,
                                            const char *symbol, double wall_us, double gpu_us,
                                            int64_t bytes)
{
    const yprof_pass pass = {view,   YPROF_PASS_CUSTOM, 0,      0,    label, source,
                             symbol, wall_us,           gpu_us, bytes};
    return yprof__in_view(self, view) && yprof__put_pass(self, self->frame.pass_count, pass);
}

/* Work on the CPU alone, with the source file and symbol that define it. */
YPROF__INLINE bool yprof_frames_custom_cpu_pass(yprof_frame_profiler *self, yprof_view view,
                                                const char *label, const char *source,
                                                const char *symbol, double wall_us, int64_t bytes)
{
    const yprof_pass pass = {view,    YPROF_PASS_CPU,   0,    0, label, source, symbol,
                             wall_us, YPROF_UNMEASURED, bytes};
    return yprof__in_view(self, view) && yprof__put_pass(self, self->frame.pass_count, pass);
}

YPROF__INLINE bool yprof_frames_cpu_pass(yprof_frame_profiler *self, yprof_view view,
                                         const char *label, double wall_us)
{
    return yprof_frames_custom_cpu_pass(self, view, label, NULL, NULL, wall_us, 0);
}

/* ---- Batches ---- */

/* How many passes the open frame has: the index of the next. */
static inline size_t yprof_frames_pass_count(const yprof_frame_profiler *self)
{
    return yprof__in_frame(self) ? self->frame.pass_count : 0;
}

/* Batches do not nest. One that is still open at the frame's end is dropped. */
static inline bool yprof_frames_begin_batch(yprof_frame_profiler *self)
{
    if (!yprof__in_frame(self) || self->in_batch || self->frame.batch_count == YPROF_MAX_BATCHES)
        return false;
    self->in_batch = true;
    return true;
}

/* Totals this view's passes from index `first` on, as they are now. */
static inline bool yprof_frames_complete_batch(yprof_frame_profiler *self, size_t first,
                                               yprof_view view)
{
    if (!yprof__in_view(self, view) || !self->in_batch || first > self->frame.pass_count)
        return false;
    yprof_pass_batch batch = {view, first, 0, YPROF_UNMEASURED, YPROF_UNMEASURED, 0};
    for (size_t i = first; i < self->frame.pass_count; i++) {
        if (self->passes[i].view != view)
            continue;
        batch.passes++;
        batch.bytes += self->passes[i].bytes;
        yprof__add_time(&batch.wall_us, self->passes[i].wall_us);
        yprof__add_time(&batch.gpu_us, self->passes[i].gpu_us);
    }
    self->batches[self->frame.batch_count++] = batch;
    self->in_batch = false;
    const int64_t values[] = {yprof__address(self),
                              view,
                              (int64_t)first,
                              (int64_t)batch.passes,
                              yprof__nanoseconds(batch.wall_us),
                              yprof__nanoseconds(batch.gpu_us),
                              batch.bytes};
    yprof__send_values(YPROF_MESSAGE_BATCH, values, 7);
    return true;
}

#endif
