#include "image.h"

#include <math.h>

#define SECOND INT64_C(1000000000)

/* How long to wait for a first present before each submission counts as a frame. */
#define TIMEOUT_WITHOUT_EXTENSION SECOND
#define TIMEOUT_WITHOUT_SWAPCHAIN (10 * SECOND)
#define TIMEOUT_WITH_SWAPCHAIN INT64_MAX

typedef struct message {
    message_head head;
    const char *data;
    size_t size;
    int64_t time;
    uint32_t thread;
} message;

gpu_image *image_new(const frame_tables *tables, frame_end ends)
{
    gpu_image *self = YPROF_NEW(gpu_image, 1);
    self->host = tables->host;
    self->frames = (frame_sorter){.tables = tables,
                                  .ends = ends,
                                  .forced = ends != END_UNDECIDED,
                                  .present_timeout = TIMEOUT_WITHOUT_EXTENSION,
                                  .start = YPROF_NIL};
    return self;
}

static gpu_queue *queue_of(gpu_image *self, uint64_t key)
{
    uint64_t *slot = yprof_map_slot(&self->queues, key);
    if (!*slot) {
        gpu_queue *added = YPROF_NEW(gpu_queue, 1);
        added->clock.time = YPROF_NIL;
        *slot = (uintptr_t)added;
    }
    return (gpu_queue *)(uintptr_t)*slot;
}

static void free_queue(uint64_t address)
{
    gpu_queue *queue = (gpu_queue *)(uintptr_t)address;
    if (!queue)
        return;
    labels_release(&queue->labels);
    labels_release(&queue->buffer_labels);
    YPROF_RELEASE(&queue->steps);
    free(queue);
}

static void handle_steps(gpu_queue *queue, const message *part)
{
    if (queue->steps.count == 0)
        queue->steps_time = part->time;
    YPROF_EXTEND(&queue->steps, part->data, part->size);
}

static uint32_t queue_name(const gpu_image *self, uint64_t key, const submit_details *details)
{
    char plain[40];
    snprintf(plain, sizeof plain, "queue %u.%u", details->family, details->index);
    const char *name = object_name(&self->objects, key);
    name = name ? name : plain;
    return self->host->string(self->host, name, strlen(name));
}

static void await_ticks(gpu_image *self, submission *made, const submit_details *details)
{
    made->lost = true;
    if (!isnormal(details->period) || details->period < 0 || details->valid_bits == 0 ||
        details->monotonic < 0 || yprof_map_get(&self->waiting, details->serial))
        return;
    made->clock =
        (gpu_clock){details->period, clock_mask(details->valid_bits), details->ticks,
                    details->monotonic ? self->host->from_monotonic(self->host, details->monotonic)
                                       : YPROF_NIL};
    made->lost = false;
    made->waiting = true;
    made->references++;
    *yprof_map_slot(&self->waiting, details->serial) = (uintptr_t)made;
}

static bool handle_submission(gpu_image *self, const message *received)
{
    if (received->size != sizeof(submit_details))
        return false;
    const submit_details *details = (const submit_details *)received->data;
    gpu_queue *queue = queue_of(self, received->head.key);
    submission *made = YPROF_NEW(submission, 1);
    *made = (submission){.references = 1,
                         .queue = received->head.key,
                         .time = queue->steps.count ? queue->steps_time : received->time,
                         .thread = received->thread,
                         .view = queue_name(self, received->head.key, details),
                         .serialized = details->serialized};
    if (details->serial)
        await_ticks(self, made, details);
    if (details->command_buffers)
        frames_start(&self->frames, made->time);
    const bool valid = decode_steps(self, queue, made, received->time);
    queue->steps.count = 0;
    if (details->command_buffers)
        frames_event(&self->frames, (frame_event){END_AT_SUBMIT, received->time, received->thread});
    submission_release(made);
    return valid;
}

static bool handle_ticks(gpu_image *self, const message *part)
{
    submission *made = (submission *)(uintptr_t)yprof_map_get(&self->waiting, part->head.key);
    if (!made)
        return true;
    if (part->size % sizeof(int64_t) != 0)
        return false;
    YPROF_EXTEND(&made->times, part->data, part->size / sizeof(int64_t));
    if (!part->head.last)
        return true;

    gpu_queue *queue = queue_of(self, made->queue);
    if (made->clock.time == YPROF_NIL) {
        made->clock.ticks = queue->clock.ticks;
        made->clock.time = queue->clock.time;
    }
    clock_convert(&made->clock, made->times.items, made->times.count, made->time, part->time);
    queue->clock = made->clock;
    made->waiting = false;
    made->lost = made->times.count == 0;
    yprof_map_remove(&self->waiting, part->head.key);
    submission_release(made);
    return true;
}

static bool handle_message(gpu_image *self, const message *received)
{
    const uint64_t key = received->head.key;
    frame_sorter *frames = &self->frames;
    switch (received->head.type) {
    case MESSAGE_ATTACHED:
        return true;
    case MESSAGE_CAN_PRESENT:
        frames->present_timeout = YPROF_MAX(frames->present_timeout, TIMEOUT_WITHOUT_SWAPCHAIN);
        return true;
    case MESSAGE_SWAPCHAIN:
        frames->present_timeout = TIMEOUT_WITH_SWAPCHAIN;
        return true;
    case MESSAGE_DEVICE_LOST:
        self->host->incomplete(self->host,
                               "a Vulkan device was lost, so its last GPU times are missing", 0);
        return true;
    case MESSAGE_NO_MEMORY:
        self->host->incomplete(self->host,
                               "the Vulkan layer ran out of memory, so passes may be missing", 0);
        return true;
    case MESSAGE_NAME:
        object_set_name(&self->objects, key, received->data, received->size);
        return true;
    case MESSAGE_PARENT:
        if (received->size == sizeof(uint64_t))
            object_set_parent(&self->objects, key, *(const uint64_t *)received->data);
        return received->size == sizeof(uint64_t);
    case MESSAGE_DESTROYED:
        object_forget(&self->objects, key);
        free_queue(yprof_map_remove(&self->queues, key));
        return true;
    case MESSAGE_LABEL_BEGIN:
        label_push(&queue_of(self, key)->labels, received->data, received->size);
        return true;
    case MESSAGE_LABEL_END:
        label_pop(&queue_of(self, key)->labels);
        return true;
    case MESSAGE_STEPS:
        handle_steps(queue_of(self, key), received);
        return true;
    case MESSAGE_SUBMITTED:
        return handle_submission(self, received);
    case MESSAGE_REFUSED:
        queue_of(self, key)->steps.count = 0;
        return true;
    case MESSAGE_TICKS:
        return handle_ticks(self, received);
    case MESSAGE_PRESENTED:
        frames_event(frames, (frame_event){END_AT_PRESENT, received->time, received->thread});
        return true;
    case MESSAGE_BOUNDARY:
        frames_event(frames,
                     (frame_event){END_AT_BOUNDARY, received->time, received->thread, {true, key}});
        return true;
    default:
        return false;
    }
}

bool image_handle_record(gpu_image *self, const yprof_record *record)
{
    if (record->size < sizeof(message_head))
        return false;
    const message_head *head = record->data;
    const message received = {*head, (const char *)(head + 1), record->size - sizeof *head,
                              record->time, record->thread};
    const bool valid = handle_message(self, &received);
    frames_flush(&self->frames, record->time);
    return valid;
}

void image_free(gpu_image *self)
{
    frames_release(&self->frames);
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->waiting, each));)
        submission_release((submission *)(uintptr_t)each->value);
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->queues, each));)
        free_queue(each->value);
    yprof_map_release(&self->waiting);
    yprof_map_release(&self->queues);
    object_names_release(&self->objects);
    yprof_interner_release(&self->plain_names);
    free(self);
}
