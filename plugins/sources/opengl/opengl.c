/* The `opengl` source. It holds each frame back until its GPU time has arrived. */
#include <yprof/plugin.h>
#include <yprof/support/array.h>
#include <yprof/support/map.h>
#include <yprof/waits.h>

#include "wire.h"

#define ORIGIN "opengl"

/* A context that draws no more keeps its last results to itself. */
enum { MAX_DELAY = 2000000000, FLUSH_INTERVAL = 250000000 };

typedef struct frame {
    int64_t start, end;
    uint32_t thread;
    uint64_t awaited; /* the serial number of its GPU time, until that comes */
    int64_t submitted, gpu_start, gpu_time;
} frame;

typedef struct gl_image {
    int64_t start; /* of the next frame; YPROF_NIL before the first context */
    int64_t written;
    YPROF_ARRAY(frame) held;
} gl_image;

typedef struct opengl_source {
    bool gpu_time;
    bool optional;
    const yprof_host *host;
    yprof_table *frames, *passes, *waits;
    yprof_map images;
    bool swapped;
} opengl_source;

static gl_image *image_at(uint64_t address)
{
    return (gl_image *)(uintptr_t)address;
}

static uint32_t string_of(const yprof_host *host, const char *text)
{
    return host->string(host, text, strlen(text));
}

/* Its pass says when the GPU was busy, and gives a frame that the program marks its GPU time. */
static void write_frame(const opengl_source *self, const frame *written, int64_t index)
{
    const yprof_host *host = self->host;
    const uint32_t origin = string_of(host, ORIGIN);
    if (written->gpu_time != YPROF_NIL) {
        const yprof_cell pass[] = {index,
                                   1,
                                   string_of(host, "OpenGL"),
                                   string_of(host, "render"),
                                   origin,
                                   written->gpu_start,
                                   written->gpu_time,
                                   written->gpu_time,
                                   written->thread,
                                   written->submitted};
        host->append(self->passes, pass, 1);
    }
    const yprof_cell row[] = {
        index,  written->start, written->end - written->start, written->gpu_time,
        origin, written->thread};
    host->append(self->frames, row, 1);
}

/* Gives up on the GPU time of those that ended before `deadline`. */
static void write_frames(const opengl_source *self, gl_image *image, int64_t deadline)
{
    frame *held = image->held.items;
    size_t done = 0;
    while (done < image->held.count && (!held[done].awaited || held[done].end < deadline))
        write_frame(self, &held[done++], ++image->written);
    image->held.count -= done;
    if (done)
        memmove(held, held + done, image->held.count * sizeof *held);
}

static bool is_time(int64_t nanoseconds)
{
    return nanoseconds >= 0 && nanoseconds < INT64_MAX / 4;
}

static void add_gpu_time(const yprof_host *host, gl_image *image, const message *result,
                         int64_t now)
{
    for (size_t i = image->held.count; i-- > 0;) {
        frame *each = &image->held.items[i];
        if (each->awaited != result->gpu.serial)
            continue;
        each->awaited = 0;
        if (!result->gpu.duration || !is_time(result->gpu.duration) ||
            !is_time(result->gpu.submitted) || !is_time(result->gpu.end))
            return;
        const int64_t submitted = host->from_monotonic(host, result->gpu.submitted);
        each->submitted = YPROF_MIN(YPROF_MAX(submitted, each->start), each->end);
        const int64_t end = host->from_monotonic(host, result->gpu.end);
        each->gpu_time = result->gpu.duration;
        each->gpu_start =
            YPROF_MAX(YPROF_MIN(YPROF_MAX(end, each->submitted), now) - each->gpu_time, 0);
        return;
    }
}

static bool add_wait(opengl_source *self, const yprof_record *record, yprof_error *error)
{
    message sent = *(const message *)record->data;
    sent.wait.call[sizeof sent.wait.call - 1] = sent.wait.kind[sizeof sent.wait.kind - 1] = '\0';
    const int64_t duration = YPROF_MIN(YPROF_MAX(sent.wait.duration, 0), record->time);
    self->waits = self->waits ?: yprof_waits_declare(self->host, error);
    const yprof_wait wait = {.time = record->time - duration,
                             .duration = duration,
                             .call = sent.wait.call,
                             .kind = sent.wait.kind,
                             .cpu_time = YPROF_NIL,
                             .stack = record->stack,
                             .thread = record->thread};
    if (self->waits)
        yprof_waits_append(self->host, self->waits, &wait);
    return self->waits;
}

static bool handle_record(void *state, const yprof_record *record, yprof_error *error)
{
    opengl_source *self = state;
    const message *sent = record->data;
    uint64_t *slot = yprof_map_slot(&self->images, record->image);
    if (!*slot) {
        *slot = (uintptr_t)YPROF_NEW(gl_image, 1);
        image_at(*slot)->start = YPROF_NIL;
    }
    gl_image *image = image_at(*slot);
    switch (record->size == sizeof *sent ? sent->type : 0) {
    case MESSAGE_CONTEXT:
        image->start = image->start == YPROF_NIL ? record->time : image->start;
        return true;
    case MESSAGE_SWAP:
        if (image->start != YPROF_NIL)
            YPROF_PUSH(&image->held, {image->start, record->time, record->thread, sent->swap.serial,
                                      .gpu_time = YPROF_NIL});
        image->start = record->time;
        self->swapped = true;
        return true;
    case MESSAGE_GPU_TIME:
        add_gpu_time(self->host, image, sent, record->time);
        return true;
    case MESSAGE_WAIT:
        return add_wait(self, record, error);
    default:
        self->host->incomplete(self->host, "the program damaged a record of its OpenGL calls", 1);
        return true;
    }
}

static void write_all(const opengl_source *self, int64_t deadline)
{
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->images, each));)
        write_frames(self, image_at(each->value), deadline);
}

static bool flush(void *state, yprof_error *error)
{
    (void)error;
    const opengl_source *self = state;
    write_all(self, self->host->now(self->host) - MAX_DELAY);
    return true;
}

static void image_free(gl_image *image)
{
    YPROF_RELEASE(&image->held);
    free(image);
}

static bool image_ended(void *state, const yprof_image *ended, yprof_error *error)
{
    (void)error;
    opengl_source *self = state;
    gl_image *image = image_at(yprof_map_remove(&self->images, ended->id));
    if (image) {
        write_frames(self, image, INT64_MAX);
        image_free(image);
    }
    return true;
}

static bool stop(void *state, yprof_error *error)
{
    (void)error;
    const opengl_source *self = state;
    write_all(self, INT64_MAX);
    if (!self->swapped && !self->optional)
        self->host->warn(self->host, "no frames: the program swapped no buffers with GLX or EGL");
    return true;
}

static bool declare_tables(opengl_source *self, yprof_error *error)
{
    static const yprof_column frames[] = {
        {"index", YPROF_INT},
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"gpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"origin", YPROF_STRING},
        {"thread", YPROF_THREAD},
    };
    static const yprof_column passes[] = {
        {"frame", YPROF_INT},
        {"id", YPROF_INT},
        {"label", YPROF_STRING},
        {"kind", YPROF_STRING},
        {"origin", YPROF_STRING},
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"gpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"thread", YPROF_THREAD},
        {"submitted", YPROF_INT, YPROF_UNIT_TIME},
    };
    static const yprof_table_info frames_info = {sizeof frames_info, "frames", frames,
                                                 YPROF_COUNT(frames), YPROF_TABLE_FRAMES};
    static const yprof_table_info passes_info = {sizeof passes_info, "passes", passes,
                                                 YPROF_COUNT(passes), YPROF_TABLE_PASSES};
    self->frames = self->host->declare(self->host, &frames_info, error);
    self->passes = self->frames ? self->host->declare(self->host, &passes_info, error) : NULL;
    return self->passes;
}

static bool start(void *state, yprof_error *error)
{
    opengl_source *self = state;
    const yprof_host *host = self->host;
    if (!host->can_hook(host))
        return self->optional || yprof_fail(error, "this processor or kernel allows no hooks");
    if (self->gpu_time)
        host->share(host, SETTING_GPU_TIME, "true");
    host->preload(host, host->beside(host, "libyprof_opengl.so"));
    host->listen(host, CHANNEL, handle_record);
    host->every(host, FLUSH_INTERVAL, flush);
    return declare_tables(self, error);
}

static bool open_source(void *state, const yprof_host *host, yprof_error *error)
{
    (void)error;
    ((opengl_source *)state)->host = host;
    return true;
}

static void close_source(void *state)
{
    opengl_source *self = state;
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->images, each));)
        image_free(image_at(each->value));
    yprof_map_release(&self->images);
}

static const yprof_option options[] = {
    {"gpu_time", YPROF_OPT_BOOL, "true", offsetof(opengl_source, gpu_time),
     "time each frame on the GPU; without it, no OpenGL call is added"},
    {"optional", YPROF_OPT_BOOL, "false", offsetof(opengl_source, optional),
     "say nothing if the program does not use OpenGL"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "opengl",
    .summary = "Frames of an unmodified OpenGL program, with their GPU time",
    .state_size = sizeof(opengl_source),
    .options = options,
    .open = open_source,
    .close = close_source,
    .source = &(const yprof_source){.size = sizeof(yprof_source),
                                    .start = start,
                                    .image_ended = image_ended,
                                    .stop = stop,
                                    .tables = (const char *const[]){"frames", "passes", NULL}},
};
