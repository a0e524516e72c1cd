#include "client.h"

static bool parse(const yprof_record *record, message *into)
{
    yprof_message_tail tail;
    if (record->size < sizeof tail)
        return false;
    const char *text = record->data;
    const size_t body = record->size - sizeof tail;
    memcpy(&tail, text + body, sizeof tail);
    if (tail.values > body / sizeof(int64_t))
        return false;
    const char *end = text + body - tail.values * sizeof(int64_t);
    if (end > text && end[-1])
        return false;

    into->record = record;
    into->kind = tail.kind;
    for (size_t i = 0; i < YPROF_MESSAGE_VALUES; i++) {
        into->values[i] = YPROF_NIL;
        if (i < tail.values)
            memcpy(&into->values[i], end + i * sizeof(int64_t), sizeof(int64_t));
    }
    for (size_t i = 0; i < YPROF_MESSAGE_TEXTS; i++) {
        into->texts[i] = text < end ? text : "";
        if (text < end)
            text += strlen(text) + 1;
    }
    return true;
}

/* A timeline keeps its label even if that is "", since its samples refer to it by that. */
static yprof_cell label_cell(const yprof_host *host, const char *label)
{
    return host->string(host, label, strlen(label));
}

static bool handle_message(client_source *self, client_image *image, const message *received)
{
    const char *const *texts = received->texts;
    const int64_t *values = received->values;
    const int64_t time = received->record->time;
    const uint32_t thread = received->record->thread;
    switch (received->kind) {
    case YPROF_MESSAGE_SPAN_BEGIN:
        span_begin(self, image, received);
        return true;
    case YPROF_MESSAGE_SPAN_END:
        span_end(self, image, received);
        return true;
    case YPROF_MESSAGE_MARK:
        append_rows(self, TABLE_MARKS,
                    &(mark_row){++self->marks_made, label_cell(self->host, texts[0]), time, thread},
                    1);
        return true;
    case YPROF_MESSAGE_TIMELINE:
        append_rows(self, TABLE_TIMELINES,
                    &(timeline_row){label_cell(self->host, texts[0]), text_cell(self, texts[1]),
                                    time, thread},
                    1);
        return true;
    case YPROF_MESSAGE_SAMPLE:
        append_rows(self, TABLE_SAMPLES,
                    &(sample_row){label_cell(self->host, texts[4]), time, text_cell(self, texts[0]),
                                  text_cell(self, texts[1]), text_cell(self, texts[2]), values[0],
                                  values[1], values[2], values[3], text_cell(self, texts[3]),
                                  thread},
                    1);
        return true;
    case YPROF_MESSAGE_POOL_ALLOCATE ... YPROF_MESSAGE_POOL_RELEASE:
        return pools_handle(self, image, received);
    case YPROF_MESSAGE_FRAME_BEGIN ... YPROF_MESSAGE_BATCH:
        return frames_handle(self, image, received);
    default:
        return false;
    }
}

static bool check(const client_source *self, yprof_error *error)
{
    return !self->failed || yprof_fail(error, "%s", self->failure.text);
}

static bool receive(void *state, const yprof_record *record, yprof_error *error)
{
    client_source *self = state;
    if (record->image >= self->images.count)
        YPROF_RESIZE(&self->images, (size_t)record->image + 1);
    message received;
    if (!parse(record, &received) ||
        !handle_message(self, &self->images.items[record->image], &received))
        self->host->incomplete(
            self->host,
            "the program sent a client record that is damaged, or from a newer yprof/client.h", 1);
    return check(self, error);
}

static void release_image(client_image *image)
{
    frames_release(image);
    spans_release(image);
    pools_release(image);
}

/* What is still open lasts until now. */
static void finish_image(client_source *self, client_image *image, int64_t time)
{
    frames_end_all(self, image, time);
    spans_end_all(self, image, time);
    release_image(image);
}

static bool client_image_ended(void *state, const yprof_image *image, yprof_error *error)
{
    client_source *self = state;
    if (image->id < self->images.count)
        finish_image(self, &self->images.items[image->id], image->time);
    return check(self, error);
}

static bool client_stop(void *state, yprof_error *error)
{
    client_source *self = state;
    const int64_t now = self->host->now(self->host);
    YPROF_EACH (image, &self->images)
        finish_image(self, image, now);
    return check(self, error);
}

static bool client_open(void *state, const yprof_host *host, yprof_error *error)
{
    (void)error;
    ((client_source *)state)->host = host;
    return true;
}

static bool client_start(void *state, yprof_error *error)
{
    (void)error;
    const yprof_host *host = ((client_source *)state)->host;
    host->listen(host, YPROF_CLIENT_CHANNEL, receive);
    return true;
}

static void client_close(void *state)
{
    client_source *self = state;
    YPROF_EACH (image, &self->images)
        release_image(image);
    YPROF_RELEASE(&self->images);
    YPROF_RELEASE(&self->frame_columns);
    yprof_interner_release(&self->column_names);
    yprof_map_release(&self->attribute_columns);
}

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "client",
    .summary = "Frames, memory timelines, spans, marks and pools from yprof/client.h",
    .state_size = sizeof(client_source),
    .open = client_open,
    .close = client_close,
    .source = &(const yprof_source){.size = sizeof(yprof_source),
                                    .start = client_start,
                                    .image_ended = client_image_ended,
                                    .stop = client_stop,
                                    .tables = (const char *const[]){"frames", "passes", "batches",
                                                                    "timelines", "samples", "spans",
                                                                    "marks", NULL},
                                    .heaps = (const char *const[]){"*", NULL},
                                    .requirement = "use its API in the program"},
};
