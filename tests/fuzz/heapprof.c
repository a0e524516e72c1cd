/* Imports any bytes as a heap-prof file, whole and as a window, into a host that keeps nothing. */
#include <sys/mman.h>
#include <unistd.h>
#include <yprof/plugin.h>
#include <yprof/support/memory.h>

extern const yprof_plugin yprof_entry;

/* A table is its number of columns, so that the sanitizer sees every cell read. */
static yprof_table *table(const yprof_host *host, const char *name, const yprof_column *columns,
                          size_t column_count, yprof_error *error)
{
    (void)host, (void)name, (void)columns, (void)error;
    return (yprof_table *)column_count;
}

static void append(yprof_table *columns, const yprof_cell *cells, size_t rows)
{
    for (size_t i = 0; i < rows * (size_t)columns; i++)
        (void)((const volatile yprof_cell *)cells)[i];
}

static uint32_t string(const yprof_host *host, const char *text, size_t length)
{
    (void)host;
    return length ? (unsigned char)text[length - 1] : 0;
}

static uint32_t stack(const yprof_host *host, uint32_t caller, const yprof_frame *frame)
{
    return caller + string(host, frame->function, strlen(frame->function));
}

static yprof_heap *heap(const yprof_host *host, const yprof_heap_info *info)
{
    (void)host, (void)info;
    return NULL;
}

static void heap_events(yprof_heap *into, const yprof_heap_event *events, size_t count)
{
    (void)into;
    for (size_t i = 1; i < count; i++)
        if (events[i].time < events[i - 1].time)
            abort();
}

static uint32_t begin_process(const yprof_host *host, const char *command, int64_t time)
{
    (void)host, (void)command, (void)time;
    return 0;
}

static void end_process(const yprof_host *host, uint32_t thread, int64_t time, bool exited)
{
    (void)host, (void)thread, (void)time, (void)exited;
}

static void incomplete(const yprof_host *host, const char *reason, int64_t lost_events)
{
    (void)host, (void)reason, (void)lost_events;
}

static void import(const char *path, int64_t from, int64_t to)
{
    static const yprof_host host = {.table = table,
                                    .append = append,
                                    .string = string,
                                    .stack = stack,
                                    .heap = heap,
                                    .heap_events = heap_events,
                                    .begin_process = begin_process,
                                    .end_process = end_process,
                                    .incomplete = incomplete};
    char *state = yprof_zeroed(1, yprof_entry.state_size);
    memcpy(state + yprof_entry.options[0].offset, (const void *)&path, sizeof path);
    memcpy(state + yprof_entry.options[1].offset, &from, sizeof from);
    memcpy(state + yprof_entry.options[2].offset, &to, sizeof to);
    yprof_error error = {""};
    yprof_progress progress = {0, 1};
    bool ok = yprof_entry.open(state, &host, &error) && yprof_entry.source->start(state, &error);
    while (ok && progress.done < progress.total)
        ok = yprof_entry.source->read(state, &progress, &error);
    if (!ok && !*error.text)
        abort();
    yprof_entry.close(state);
    free(state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int fd = memfd_create("heapprof", 0);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    char *path = yprof_format("/proc/self/fd/%d", fd);
    import(path, YPROF_NIL, YPROF_NIL);
    import(path, 2000000, 9000000);
    free(path);
    close(fd);
    return 0;
}
