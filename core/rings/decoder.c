/* Turns records into heap events, messages and process events. */
#include "heap/heap.h"
#include "heap/inheritance.h"
#include "rings/heap_records.h"

enum {
    HEAP_FLAGS =
        YPROF_HEAP_NO_ADDRESSES | YPROF_HEAP_NO_SIZES | YPROF_HEAP_COLLECTED | YPROF_HEAP_RANGES,
};

static void start_batch(decoder *self, yprof_heap_event *events, size_t size)
{
    self->batch = self->next_event = events;
    self->batch_end = events + size - 1;
}

bool decoder_begin(decoder *self, bool parallel)
{
    if (parallel && !self->pipeline && !self->pipeline_refused) {
        self->pipeline = heap_pipeline_start();
        self->pipeline_refused = !self->pipeline;
    }
    if (parallel && self->pipeline)
        start_batch(self, heap_pipeline_batch(self->pipeline, SUBMITTED_EVENTS), SUBMITTED_EVENTS);
    else
        start_batch(self, self->own_events, BATCH_EVENTS);
    return self->batch != self->own_events;
}

/* Takes the recorder back from the pipeline. */
static void await_pipeline(decoder *self)
{
    if (self->submitted)
        heap_pipeline_wait(self->pipeline);
    self->submitted = false;
}

static void end_batch(decoder *self, bool submit)
{
    const size_t count = (size_t)(self->next_event - self->batch);
    if (!count)
        return;
    self->latest = YPROF_MAX(self->latest, self->next_event[-1].time);
    self->next_event = self->batch;
    if (!submit) {
        heap_apply(self->heap, self->batch, count);
        return;
    }
    self->submitted = true;
    heap_pipeline_submit(self->pipeline, self->heap, count);
    start_batch(self, heap_pipeline_batch(self->pipeline, SUBMITTED_EVENTS), SUBMITTED_EVENTS);
}

/* A short batch is not worth waking the pipeline for, but it must not overtake others. */
static void pass_batch_on(decoder *self)
{
    const bool full = self->next_event >= self->batch_end;
    end_batch(self, self->submitted || (full && self->batch != self->own_events));
}

yprof_heap_event *decoder_add_events(decoder *self, size_t count)
{
    const size_t held = (size_t)(self->next_event - self->batch);
    start_batch(self, heap_pipeline_batch(self->pipeline, held + count), SUBMITTED_EVENTS);
    self->next_event += held + count;
    return self->batch + held;
}

void decoder_pass_full_batch_on(decoder *self)
{
    if (self->next_event >= self->batch_end)
        pass_batch_on(self);
}

void decoder_flush(decoder *self)
{
    await_pipeline(self);
    end_batch(self, false);
}

int64_t decoder_sync(decoder *self, uint64_t ticks)
{
    decoder_flush(self);
    const tick_scale *scale = &self->scale;
    const int64_t time =
        scale->from.time + (int64_t)(elapsed_ticks(scale, ticks) * scale->time_per_tick);
    self->latest = YPROF_MAX(time, self->latest + 1);
    self->scale.earliest = self->latest + 1;
    return self->latest;
}

static yprof_heap *open_heap(decoder *self, ring_set *set, uint8_t id)
{
    shared_heap declared = set->setup.memory.image->heaps[id];
    declared.name[sizeof declared.name - 1] = '\0';
    if (id == 0 || !*declared.name)
        return NULL;
    await_pipeline(self);
    const yprof_heap_info info = {.name = declared.name, .flags = declared.flags & HEAP_FLAGS};
    set->heaps[id] = heap_declare(self->setup.recorder, &info);
    heap_follow_forks(set->heaps[id]);
    return set->heaps[id];
}

static inline uint32_t push_location(decoder *self, address_space *space, uint32_t stack,
                                     uint32_t location_id)
{
    return address_space_child(space, self->names, stack, location_id);
}

/* Notes the generated frames of a delta, and locates the kept ones anew if their names changed. */
__attribute__((noinline)) static void track_generated(decoder *self, ring_reader *reader,
                                                      record from, size_t start)
{
    address_space *space = &reader->set->space;
    const size_t kept = (uint16_t)from.header.detail;
    YPROF_RESIZE(&reader->generated, kept + 1);
    for (size_t at = from.header.words; at-- > start;) {
        const uint64_t frame = shared_word(&from.words[at]);
        YPROF_PUSH(&reader->generated, frame & FRAME_GENERATED ? frame : 0);
    }
    const uint64_t version = generated_code_version(space->generated);
    if (reader->generated_version == version)
        return;
    reader->generated_version = version;
    uint32_t *stacks = reader->stacks.items;
    for (size_t i = 1; i <= kept; i++) {
        const uint64_t frame = reader->generated.items[i];
        stacks[i] = push_location(self, space, stacks[i - 1],
                                  frame ? address_space_location(space, frame)
                                        : self->names->nodes.items[stacks[i]].location);
    }
}

/* Applies the stack delta in the record's words from `start` on. NO_STACK if it is malformed. */
static uint32_t decode_delta(decoder *self, ring_reader *reader, record from, size_t start)
{
    const size_t kept = (uint16_t)from.header.detail;
    const size_t depth = kept + from.header.words - start;
    if (UNLIKELY(from.header.words < start || kept >= reader->stacks.count ||
                 depth > UNWIND_MAX_FRAMES))
        return NO_STACK;
    YPROF_RESERVE(&reader->stacks, depth + 1);
    reader->stacks.count = depth + 1;
    address_space *space = &reader->set->space;
    if (UNLIKELY(space->generated))
        track_generated(self, reader, from, start);
    uint32_t *stack = &reader->stacks.items[kept];
    uint32_t id = *stack;
    for (size_t at = from.header.words; at-- > start;) {
        const uint32_t location_id = address_space_location(space, shared_word(&from.words[at]));
        *++stack = id = push_location(self, space, id, location_id);
    }
    return address_space_finish(space, id);
}

uint32_t decode_stack(decoder *self, ring_reader *reader, record from, size_t start)
{
    __auto_type numbered = &reader->numbered_stacks;
    const size_t number = from.header.detail >> STACK_NUMBER_SHIFT;
    if ((uint16_t)from.header.detail == STACK_BY_NUMBER)
        return numbered_stack(reader, from.header, start);
    if (self->submitted)
        recorder_lock_names(self->setup.recorder);
    const uint32_t stack = decode_delta(self, reader, from, start);
    if (self->submitted)
        recorder_unlock_names(self->setup.recorder);
    if (number > 0 && number < numbered->count)
        numbered->items[number] = stack;
    else if (number == numbered->count)
        YPROF_PUSH(numbered, stack);
    return stack;
}

static inline bool add_heap_events(decoder *self, ring_reader *reader, record from)
{
    const size_t start = stack_start(from.header);
    const uint32_t stack = start ? decode_stack(self, reader, from, start) : 0;
    yprof_heap *heap = reader->set->heaps[from.header.heap];
    if (UNLIKELY(heap != self->heap || !heap || self->next_event >= self->batch_end)) {
        pass_batch_on(self);
        self->heap = heap ? heap : open_heap(self, reader->set, from.header.heap);
    }
    yprof_heap_event *events = self->next_event;
    const size_t count = decode_heap_record(from, reader->thread, events);
    if (UNLIKELY(stack == NO_STACK || !self->heap || !count))
        return false;
    events[0].time = events[count - 1].time = event_time(&self->scale, from.ticks);
    events[count - 1].stack = stack;
    self->next_event += count;
    reader->last_heap = from.header.heap;
    return true;
}

/* A thread may get its name before it writes anything. */
static uint32_t thread_of(decoder *self, ring_set *set, uint32_t tid)
{
    uint64_t *known = yprof_map_slot(&set->threads, tid);
    if (!*known) {
        await_pipeline(self);
        *known = recorder_add_thread(self->setup.recorder, set->setup.image.id, tid) + 1;
    }
    return (uint32_t)(*known - 1);
}

static void change_thread(decoder *self, ring_reader *reader, uint32_t tid, bool last_ended)
{
    /* The kernel may give an ended thread's tid to another. */
    if (last_ended && yprof_map_get(&reader->set->threads, reader->tid) == reader->thread + 1U)
        yprof_map_remove(&reader->set->threads, reader->tid);
    reader->tid = tid;
    reader->thread = thread_of(self, reader->set, tid);
    YPROF_RESIZE(&reader->stacks, 1);
}

/* The runtime stands in front of some functions, such as waitpid, and so is their caller. */
static uint32_t without_runtime(yprof_names *names, uint32_t stack)
{
    for (; stack; stack = names->nodes.items[stack].parent) {
        const uint32_t location_id = names->nodes.items[stack].location;
        const char *module = names_text(names, names->locations.items[location_id].module);
        if (strcmp(basename(module), "libyprof_runtime.so") != 0)
            break;
    }
    return stack;
}

static bool decode_message(decoder *self, ring_reader *reader, record from, uint64_t channel,
                           size_t size)
{
    const yprof_image *image = &reader->set->setup.image;
    yprof_record message = {self->copy, size, 0, image->pid, image->id, reader->thread, 0};
    if (from.header.kind == RECORD_MESSAGE_STACKED)
        message.stack = decode_stack(self, reader, from, DATA_START + words_for(size));
    if (message.stack == NO_STACK)
        return false;
    message.stack = address_space_refinish(&reader->set->space, message.stack);
    message.stack = without_runtime(self->names, message.stack);
    message.time = decoder_sync(self, from.ticks);
    self->setup.message(self->setup.message_context, channel, &message);
    return true;
}

__attribute__((noinline)) static bool decode_data_record(decoder *self, ring_reader *reader,
                                                         record from)
{
    const uint64_t number = shared_word(&from.words[RECORD_START]);
    const uint64_t size = shared_word(&from.words[RECORD_START + 1]);
    if (size > YPROF_RECORD_MAX || DATA_START + words_for(size) > from.header.words)
        return false;
    char *data = memcpy(self->copy, &from.words[DATA_START], size);
    data[size] = '\0';

    ring_set *set = reader->set;
    if (from.header.kind == RECORD_THREAD || from.header.kind == RECORD_BORROWER) {
        change_thread(self, reader, (uint32_t)number, from.header.kind == RECORD_THREAD);
        return true;
    }
    await_pipeline(self);
    switch (from.header.kind) {
    case RECORD_MESSAGE:
    case RECORD_MESSAGE_STACKED:
        return decode_message(self, reader, from, number, size);
    case RECORD_CODE:
        return address_space_note(&set->space, data, size);
    case RECORD_THREAD_NAME:
        if (*data && number)
            recorder_name_thread(self->setup.recorder, thread_of(self, set, number), data);
        return true;
    case RECORD_EXITING:
        heap_begin_exit(self->setup.recorder, reader->thread);
        return true;
    case RECORD_SPAWNED:
    case RECORD_NOT_SPAWNED:
    case RECORD_LAUNCHER:
    case RECORD_REAPED:
    case RECORD_REFUSED:
    case RECORD_FORKING:
    case RECORD_INCOMPLETE:
    case RECORD_HOOKS:
    case RECORD_SNAPSHOT:
        decoder_flush(self);
        self->setup.process_event(
            self->setup.context, set->setup.owner,
            &(process_event){from.header.kind, (int32_t)number, from.ticks, data, size});
        return true;
    default:
        return false;
    }
}

bool decode_next(decoder *self, ring_reader *reader)
{
    record next;
    if (!read_record(reader, reader->tail, &next) ||
        !(is_heap_record(next.header) ? add_heap_events(self, reader, next)
                                      : decode_data_record(self, reader, next)))
        return false;
    reader->tail += next.header.words;
    return true;
}
