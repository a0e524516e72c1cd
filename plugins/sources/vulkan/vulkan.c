/* The `vulkan` source: puts the layer into the program, and listens to it. */
#include <yprof/plugin.h>
#include <yprof/waits.h>

#include "image.h"

#define MANIFESTS "vulkan/implicit_layer.d"

enum { FLUSH_INTERVAL = 250000000 };

typedef struct vulkan_source {
    const char *frames;
    const char *serialize;
    bool optional;
    const yprof_host *host;
    frame_tables tables;
    yprof_table *waits;
    yprof_map images;
    bool attached;
    bool submitted;
    bool ended_frames;
} vulkan_source;

static gpu_image *image_at(uint64_t address)
{
    return (gpu_image *)(uintptr_t)address;
}

static frame_end chosen_end(const vulkan_source *self)
{
    static const char *const names[] = {
        [END_AT_SUBMIT] = "submit", [END_AT_PRESENT] = "present", [END_AT_BOUNDARY] = "boundary"};
    frame_end end = END_AT_BOUNDARY;
    while (end != END_UNDECIDED && strcmp(names[end], self->frames) != 0)
        end--;
    return end;
}

static bool is_wait(const yprof_record *record)
{
    const wait_message *message = record->data;
    return record->size == sizeof *message && message->head.type == MESSAGE_WAITED &&
           memchr(message->call, 0, sizeof message->call) &&
           memchr(message->kind, 0, sizeof message->kind);
}

static bool add_wait(vulkan_source *self, const yprof_record *record, yprof_error *error)
{
    if (!self->waits && !(self->waits = yprof_waits_declare(self->host, error)))
        return false;
    const wait_message *message = record->data;
    const int64_t duration = (int64_t)YPROF_MIN(message->head.key, (uint64_t)record->time);
    const yprof_wait wait = {.time = record->time - duration,
                             .duration = duration,
                             .call = message->call,
                             .kind = message->kind,
                             .cpu_time = YPROF_NIL,
                             .stack = record->stack,
                             .thread = record->thread};
    yprof_waits_append(self->host, self->waits, &wait);
    return true;
}

static bool handle_record(void *state, const yprof_record *record, yprof_error *error)
{
    vulkan_source *self = state;
    const yprof_host *host = self->host;
    /* Not sooner: where the layer never ran, a report must not find a heap that is empty. */
    if (!self->attached)
        host->heap(host, &(yprof_heap_info){HEAP_VULKAN, YPROF_HEAP_NO_ADDRESSES});
    self->attached = true;
    if (is_wait(record))
        return add_wait(self, record, error);
    uint64_t *image = yprof_map_slot(&self->images, record->image);
    if (!*image)
        *image = (uintptr_t)image_new(&self->tables, chosen_end(self));
    if (!image_handle_record(image_at(*image), record))
        host->incomplete(host, "the program damaged a record of the Vulkan layer", 1);
    return true;
}

static bool flush_all(void *state, yprof_error *error)
{
    (void)error;
    const vulkan_source *self = state;
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->images, each));)
        frames_flush(&image_at(each->value)->frames, self->host->now(self->host));
    return true;
}

static void prepend(const yprof_host *host, const char *variable, const char *folder,
                    const char *rest)
{
    char *list = yprof_format("%s:%s", folder, rest);
    host->setenv(host, variable, list);
    free(list);
}

/* As an implicit layer it needs no change to the user's own choice of layers, and lies above them,
 * so that validation sees what it adds. */
static bool inject(const yprof_host *host, yprof_error *error)
{
    const char *manifests = host->beside(host, MANIFESTS);
    if (strchr(manifests, ':'))
        return yprof_fail(error, "the Vulkan loader cannot search %s: its name has a colon",
                          manifests);
    char *folder = yprof_format("%.*s", (int)(strlen(manifests) - sizeof MANIFESTS), manifests);
    const char *shared = host->getenv(host, "XDG_DATA_DIRS");
    prepend(host, "XDG_DATA_DIRS", folder,
            shared && *shared ? shared : "/usr/local/share:/usr/share");
    free(folder);
    /* Newer loaders look nowhere else if this is set. */
    const char *only = host->getenv(host, "VK_IMPLICIT_LAYER_PATH");
    if (only)
        prepend(host, "VK_IMPLICIT_LAYER_PATH", manifests, only);
    return true;
}

static bool open_source(void *state, const yprof_host *host, yprof_error *error)
{
    (void)error;
    ((vulkan_source *)state)->host = host;
    return true;
}

static bool start(void *state, yprof_error *error)
{
    vulkan_source *self = state;
    const yprof_host *host = self->host;
    host->share(host, SETTING_FRAMES, self->frames);
    host->share(host, SETTING_SERIALIZE, self->serialize);
    host->listen(host, CHANNEL, handle_record);
    host->every(host, FLUSH_INTERVAL, flush_all);
    return declare_tables(&self->tables, host, error) && inject(host, error);
}

static void finish_image(vulkan_source *self, gpu_image *image)
{
    frames_finish(&image->frames);
    self->submitted |= image->frames.start != YPROF_NIL;
    self->ended_frames |= image->frames.count > 0;
}

static bool image_ended(void *state, const yprof_image *ended, yprof_error *error)
{
    (void)error;
    vulkan_source *self = state;
    gpu_image *image = image_at(yprof_map_remove(&self->images, ended->id));
    if (image) {
        finish_image(self, image);
        image_free(image);
    }
    return true;
}

static bool stop(void *state, yprof_error *error)
{
    (void)error;
    vulkan_source *self = state;
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->images, each));)
        finish_image(self, image_at(each->value));
    if (self->submitted && !self->ended_frames && chosen_end(self) != END_UNDECIDED) {
        char *text = yprof_format(
            "the program submitted work, but no %s ended a frame; try --set vulkan.frames=auto",
            self->frames);
        self->host->warn(self->host, text);
        free(text);
    }
    if (!self->attached && !self->optional)
        self->host->warn(self->host,
                         "the layer was never loaded: the program made no Vulkan instance, or it "
                         "dropped XDG_DATA_DIRS, has raised privileges or turned layers off");
    return true;
}

static void close_source(void *state)
{
    vulkan_source *self = state;
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->images, each));)
        image_free(image_at(each->value));
    yprof_map_release(&self->images);
}

static const yprof_option options[] = {
    {"frames", YPROF_OPT_TEXT, "auto", offsetof(vulkan_source, frames),
     "what ends a frame; auto is each present, or each submit in a program that never presents",
     "auto|present|submit|boundary"},
    {"serialize", YPROF_OPT_TEXT, "auto", offsetof(vulkan_source, serialize),
     "keep passes from overlapping, so that each has all its own time; auto does on CPU devices",
     "auto|always|never"},
    {"optional", YPROF_OPT_BOOL, "false", offsetof(vulkan_source, optional),
     "do not warn if the program uses no Vulkan; --frames sets it"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "vulkan",
    .summary = "Frames, GPU time of each pass and device memory of an unmodified Vulkan program",
    .state_size = sizeof(vulkan_source),
    .options = options,
    .open = open_source,
    .close = close_source,
    .source = &(const yprof_source){.size = sizeof(yprof_source),
                                    .start = start,
                                    .image_ended = image_ended,
                                    .stop = stop,
                                    .tables = (const char *const[]){"frames", "passes", NULL},
                                    .heaps = (const char *const[]){HEAP_VULKAN, NULL}},
};
