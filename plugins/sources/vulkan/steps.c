/* Turns the steps of one submission into passes. This waits for the submission because labels and
 * suspended rendering instances can span command buffers. */
#include "image.h"

typedef struct step_decoder {
    gpu_image *image;
    gpu_queue *queue;
    submission *submission;
    int64_t now;
    uint32_t stamps;
    const step *batch;
    yprof_buffer scratch;

    /* The graphics pipelines that were bound since the last render pass. */
    uint64_t pipeline;
    bool several_pipelines;

    /* The open pass. */
    const step *begun;
    uint32_t begin_stamp;
    yprof_buffer path;
    const step *inner_pass;
    size_t inner_passes;
    label_stack inner_labels; /* the outermost ones that began in it */
    size_t inner_depth;
} step_decoder;

static uint32_t next_stamp(step_decoder *self, const step *taken)
{
    return taken->stamped ? self->stamps++ : NO_STAMP;
}

static frame_tag tag_of(const step *batch)
{
    return batch && batch->type != STEP_BATCH ? (frame_tag){true, batch->objects[0]}
                                              : (frame_tag){0};
}

static const char *name_of_objects(const step_decoder *self, const step *begun)
{
    const char *name = object_name(&self->image->objects, begun->objects[0]);
    return name ? name : object_name(&self->image->objects, begun->objects[1]);
}

static const char *plain_name_of(step_decoder *self, const step *begun)
{
    yprof_interner *names = &self->image->plain_names;
    self->scratch.count = 0;
    append_plain_name(&self->image->objects, begun, &self->scratch);
    const uint32_t id = yprof_intern(names, self->scratch.items, self->scratch.count);
    return names->entries.items[id].bytes;
}

static void bind_pipeline(step_decoder *self, uint64_t key)
{
    self->several_pipelines |= self->pipeline && self->pipeline != key;
    self->pipeline = key;
}

/* The pipelines of a scene change from frame to frame, so only a single one identifies a pass. */
static uint64_t take_pipeline(step_decoder *self, const step *what)
{
    switch (what->command) {
    case COMMAND_DISPATCH:
    case COMMAND_TRACE_RAYS:
    case COMMAND_GENERATED:
        return what->objects[0];
    case COMMAND_RENDER_PASS:
    case COMMAND_RENDERING:
    case COMMAND_SECONDARY: {
        const bool single = !self->several_pipelines && what->command != COMMAND_SECONDARY;
        const uint64_t key = single ? self->pipeline : 0;
        self->pipeline = 0;
        self->several_pipelines = false;
        return key;
    }
    default:
        return 0;
    }
}

static yprof_cell pipeline_name_of(step_decoder *self, uint64_t key)
{
    if (!key)
        return YPROF_NIL;
    const yprof_host *host = self->image->host;
    self->scratch.count = 0;
    append_pipeline_name(&self->image->objects, key, &self->scratch);
    return host->string(host, self->scratch.items, self->scratch.count);
}

static void end_pass(step_decoder *self, uint32_t end_stamp)
{
    if (!self->begun)
        return;
    /* A secondary that was timed as a whole is named after its pass, if it has only one. */
    const bool use_inner = self->begun->command == COMMAND_SECONDARY && self->inner_passes == 1;
    const step *what = use_inner ? self->inner_pass : self->begun;
    const char *plain_name = plain_name_of(self, what);
    path_add(&self->path, self->inner_labels.count == 1 ? self->inner_labels.texts[0]
                                                        : name_of_objects(self, what));
    const bool named = self->path.count > 0;
    if (!named || what->command == COMMAND_LAYOUT) /* it is not the pass that the labels name */
        path_add(&self->path, plain_name);
    const yprof_host *host = self->image->host;
    const uint64_t pipeline = take_pipeline(self, what);
    frames_add_pass(&self->image->frames,
                    (pass){.submission = self->submission,
                           .begin = self->begin_stamp,
                           .end = end_stamp,
                           .label = host->string(host, self->path.items, self->path.count),
                           .plain_name = plain_name,
                           .pipeline = pipeline,
                           .pipeline_name = pipeline_name_of(self, pipeline),
                           .named = named,
                           .command = what->command,
                           .tag = tag_of(self->batch),
                           .bytes = what->bytes});
    labels_release(&self->inner_labels);
    self->begun = NULL;
}

static void begin_pass(step_decoder *self, const step *begun)
{
    end_pass(self, NO_STAMP);
    self->begun = begun;
    self->begin_stamp = next_stamp(self, begun);
    self->inner_passes = self->inner_depth = self->path.count = 0;
    path_add_labels(&self->path, &self->queue->labels);
    path_add_labels(&self->path, &self->queue->buffer_labels);
}

static void begin_label(step_decoder *self, const step *label)
{
    const char *text = (const char *)(label + 1);
    label_push(&self->queue->buffer_labels, text, label->text_size);
    if (self->begun && self->inner_depth++ == 0 && self->inner_labels.count < 2)
        label_push(&self->inner_labels, text, label->text_size);
}

static void end_batch(step_decoder *self)
{
    end_pass(self, NO_STAMP);
    if (self->batch && self->batch->type == STEP_BATCH_ENDING)
        frames_event(&self->image->frames,
                     (frame_event){END_AT_BOUNDARY, self->now, self->submission->thread,
                                   tag_of(self->batch), self->submission->queue});
}

static bool decode_step(step_decoder *self, const step *next)
{
    switch (next->type) {
    case STEP_PASS_BEGIN:
        begin_pass(self, next);
        return true;
    case STEP_PASS_END:
        end_pass(self, next_stamp(self, next));
        return true;
    case STEP_INNER_PASS:
        self->inner_pass = next;
        self->inner_passes++;
        return true;
    case STEP_PIPELINE:
        bind_pipeline(self, next->objects[0]);
        return true;
    case STEP_LABEL_BEGIN:
        begin_label(self, next);
        return true;
    case STEP_LABEL_END:
        label_pop(&self->queue->buffer_labels);
        self->inner_depth -= self->inner_depth > 0;
        return true;
    case STEP_BATCH:
    case STEP_BATCH_OF:
    case STEP_BATCH_ENDING:
        end_batch(self);
        self->batch = next;
        return true;
    default:
        return false;
    }
}

bool decode_steps(gpu_image *image, gpu_queue *queue, submission *made, int64_t now)
{
    step_decoder self = {image, queue, made, now};
    const yprof_buffer *steps = &queue->steps;
    size_t at = 0;
    while (steps->count - at >= sizeof(step)) {
        const step *next = (const step *)(steps->items + at);
        if (step_size(next) > steps->count - at || next->command >= COMMAND_COUNT ||
            !decode_step(&self, next))
            break;
        at += step_size(next);
    }
    end_batch(&self);
    YPROF_RELEASE(&self.path);
    YPROF_RELEASE(&self.scratch);
    return at == steps->count;
}
