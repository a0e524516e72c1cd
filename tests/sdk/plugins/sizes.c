/* A source that reads a file: each line is the size of a block of the heap "sizes". */
#include <stdlib.h>
#include <unistd.h>

#include "common.h"

typedef struct sizes {
    const yprof_host *host;
    const char *path;
    int64_t pause;
    FILE *file;
    yprof_heap *heap;
    yprof_heap_event block;
} sizes;

static bool open_file(void *state, const yprof_host *host, yprof_error *error)
{
    sizes *self = state;
    self->host = host;
    self->file = fopen(self->path, "re");
    return self->file || yprof_fail(error, "cannot open %s", self->path);
}

static bool start(void *state, yprof_error *error)
{
    (void)error;
    sizes *self = state;
    const yprof_host *host = self->host;
    self->heap = host->heap(host, &(yprof_heap_info){"sizes", YPROF_HEAP_NO_ADDRESSES});
    self->block.thread = host->begin_process(host, self->path, 0);
    self->block.stack = host->stack(host, 0, &(yprof_frame){"listed", "", ""});
    return true;
}

static bool read_line(void *state, yprof_progress *progress, yprof_error *error)
{
    sizes *self = state;
    char line[32];
    usleep((useconds_t)(self->pause / 1000));
    *progress = (yprof_progress){.done = 1, .total = fgets(line, sizeof line, self->file) ? 2 : 1};
    if (progress->total == 1) {
        self->host->end_process(self->host, self->block.thread, self->block.time, true);
        return true;
    }
    self->block.key++;
    self->block.time += 1000;
    self->block.bytes = strtoull(line, NULL, 10);
    if (!self->block.bytes)
        return yprof_fail(error, "line %d is no size", (int)self->block.key);
    self->host->heap_events(self->heap, &self->block, 1);
    return true;
}

static void close_file(void *state)
{
    const sizes *self = state;
    if (self->file)
        fclose(self->file);
}

static const yprof_option options[] = {{"path", YPROF_OPT_TEXT, "", offsetof(sizes, path)},
                                       {"pause", YPROF_OPT_TIME, "0", offsetof(sizes, pause)},
                                       {0}};
static const yprof_source source = {sizeof source, .start = start, .read = read_line};

ENTRY("sizes", sizes, .options = options, .open = open_file, .close = close_file,
      .source = &source);
