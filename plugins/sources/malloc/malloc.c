/* The `malloc` source. Its hooks record through the runtime, so the plugin only sets them up. */
#include <inttypes.h>
#include <yprof/plugin.h>

#include "settings.h"

/* A weight has 32 bits, and that of the smallest block is about the interval. */
#define MAX_SAMPLE ((int64_t)1 << 31)

typedef struct malloc_source {
    const yprof_host *host;
    int64_t sample;
    int64_t seed;
    bool mmap;
    const char *unwinder;
    const char *hooks;
} malloc_source;

static bool open_source(void *state, const yprof_host *host, yprof_error *error)
{
    malloc_source *self = state;
    self->host = host;
    if (self->sample == YPROF_NIL)
        self->sample = 0;
    if (self->sample < 0 || self->sample > MAX_SAMPLE)
        return yprof_fail(error, "sample must be between 0 (record everything) and 2GiB");
    return true;
}

static void share_number(const yprof_host *host, const char *key, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    host->share(host, key, text);
}

/* GLib before 2.76 carves small blocks out of slabs, unless it is told to call malloc for each. */
static void open_glib_slices(const yprof_host *host)
{
    if (!host->getenv(host, "G_SLICE"))
        host->setenv(host, "G_SLICE", "always-malloc");
}

static bool start(void *state, yprof_error *error)
{
    (void)error;
    const malloc_source *self = state;
    const yprof_host *host = self->host;
    host->heap(host, &(yprof_heap_info){.name = HEAP_MALLOC,
                                        .flags = YPROF_HEAP_DEFAULT | YPROF_HEAP_GENERAL,
                                        .sample = self->sample});
    host->share(host, SETTING_ON, "true");
    if (self->sample)
        share_number(host, SETTING_SAMPLE, self->sample);
    if (self->seed != YPROF_NIL)
        share_number(host, SETTING_SEED, self->seed);
    if (self->mmap) {
        host->heap(host, &(yprof_heap_info){.name = HEAP_MMAP, .flags = YPROF_HEAP_RANGES});
        host->share(host, SETTING_MMAP, "true");
    }
    host->share(host, "unwinder", self->unwinder);
    open_glib_slices(host);
    const bool by_entry = strcmp(self->hooks, "auto") == 0 && host->can_hook(host);
    host->preload(host,
                  host->beside(host, by_entry ? "libyprof_malloc.so" : "libyprof_malloc_names.so"));
    return true;
}

static const yprof_option options[] = {
    {"sample", YPROF_OPT_BYTES, NULL, offsetof(malloc_source, sample),
     "record about one allocation in this many bytes, and estimate the rest"},
    {"seed", YPROF_OPT_INT, NULL, offsetof(malloc_source, seed), "makes sampling repeatable"},
    {"mmap", YPROF_OPT_BOOL, "true", offsetof(malloc_source, mmap),
     "also record the program's mappings, as the heaps \"mmap\" and \"shared\""},
    {"unwinder", YPROF_OPT_TEXT, "fast", offsetof(malloc_source, unwinder),
     "how stacks are taken; check takes them both ways and stops at a difference",
     "fast|slow|check"},
    {"hooks", YPROF_OPT_TEXT, "auto", offsetof(malloc_source, hooks),
     "auto patches the allocator's functions where it can; names leaves all code as it is",
     "auto|names"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "malloc",
    .summary = "Every malloc, new and anonymous mmap of a program, with its stack",
    .state_size = sizeof(malloc_source),
    .options = options,
    .open = open_source,
    .source = &(const yprof_source){.size = sizeof(yprof_source),
                                    .start = start,
                                    .tables = (const char *const[]){"allocs", NULL},
                                    .heaps = (const char *const[]){HEAP_MALLOC, HEAP_MMAP, NULL}},
};
