/* A source with an injected library: the table `descriptors` has a row for each descriptor that the
 * program opened, with its stack. Its weight, `unclosed`, counts those that it never closed.
 *
 *     yprof record -o run.yprof --source malloc,./descriptors.so -- PROGRAM
 *     yprof report stacks run.yprof
 *
 * It sees only the calls that libdescriptors.c hooks, and not those inside libc, as of fopen. */
#include <yprof/plugin.h>
#include <yprof/support/array.h>

#include "descriptors.h"

enum { TIME, DURATION, FD, NAME, UNCLOSED, STACK, THREAD, COLUMNS };

typedef struct open_descriptor {
    uint32_t image;
    yprof_cell row[COLUMNS];
} open_descriptor;

typedef struct descriptors {
    const yprof_host *host;
    yprof_table *table;
    YPROF_ARRAY(open_descriptor) open;
} descriptors;

/* A row is appended once its end is known. */
static void finish(descriptors *self, size_t index, int64_t time, bool unclosed)
{
    yprof_cell *row = self->open.items[index].row;
    row[DURATION] = time - row[TIME];
    row[UNCLOSED] = unclosed;
    self->host->append(self->table, row, 1);
    self->open.items[index] = self->open.items[--self->open.count];
}

static bool on_record(void *state, const yprof_record *record, yprof_error *error)
{
    descriptors *self = state;
    const descriptor_event *event = record->data;
    const size_t header = offsetof(descriptor_event, name);
    if (record->size < header || record->size > sizeof *event)
        return yprof_fail(error, "the program sent a record of %zu bytes", record->size);
    /* A number that is opened again was closed, even if no hook saw that. */
    for (size_t i = self->open.count; i-- > 0;) {
        if (self->open.items[i].image == record->image &&
            self->open.items[i].row[FD] == event->fd) {
            finish(self, i, record->time, false);
            break;
        }
    }
    if (event->opened) {
        const uint32_t name = self->host->string(self->host, event->name, record->size - header);
        const open_descriptor opened = {
            record->image, {record->time, 0, event->fd, name, 0, record->stack, record->thread}};
        YPROF_PUSH(&self->open, opened);
    }
    return true;
}

static bool image_ended(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    descriptors *self = state;
    for (size_t i = self->open.count; i-- > 0;)
        if (self->open.items[i].image == image->id)
            finish(self, i, image->time, true);
    return true;
}

static bool stop(void *state, yprof_error *error)
{
    (void)error;
    descriptors *self = state;
    while (self->open.count > 0)
        finish(self, 0, self->host->now(self->host), true);
    return true;
}

static bool start(void *state, yprof_error *error)
{
    static const yprof_column columns[COLUMNS] = {
        [TIME] = {"time", YPROF_INT, YPROF_UNIT_TIME, 0},
        [DURATION] = {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        [FD] = {"fd", YPROF_INT, YPROF_UNIT_NONE, 0},
        [NAME] = {"name", YPROF_STRING, YPROF_UNIT_NONE, YPROF_LABEL},
        [UNCLOSED] = {"unclosed", YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT | YPROF_VALUE},
        [STACK] = {"stack", YPROF_STACK, YPROF_UNIT_NONE, 0},
        [THREAD] = {"thread", YPROF_THREAD, YPROF_UNIT_NONE, 0},
    };
    static const yprof_table_info info = {.size = sizeof info,
                                          .name = "descriptors",
                                          .columns = columns,
                                          .column_count = COLUMNS,
                                          .role = YPROF_TABLE_INTERVALS,
                                          .track = "Descriptors"};
    descriptors *self = state;
    const yprof_host *host = self->host;
    host->preload(host, host->beside(host, "libdescriptors.so"));
    host->listen(host, DESCRIPTORS_CHANNEL, on_record);
    self->table = host->declare(host, &info, error);
    return self->table != NULL;
}

static bool open_source(void *state, const yprof_host *host, yprof_error *error)
{
    ((descriptors *)state)->host = host;
    return host->size > offsetof(yprof_host, declare) || yprof_fail(error, "needs a newer yprof");
}

static void close_source(void *state)
{
    YPROF_RELEASE(&((descriptors *)state)->open);
}

static const char *const tables[] = {"descriptors", NULL};

static const yprof_source source = {.size = sizeof source,
                                    .start = start,
                                    .image_ended = image_ended,
                                    .stop = stop,
                                    .tables = tables};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "descriptors",
    .summary = "Descriptors that a program opens, with their stacks",
    .state_size = sizeof(descriptors),
    .open = open_source,
    .close = close_source,
    .source = &source,
};
