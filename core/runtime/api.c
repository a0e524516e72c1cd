/* The functions of yprof/runtime.h. */
#include <stdlib.h>

#include "runtime/allocator_memory.h"
#include "runtime/hooks/hooks.h"
#include "runtime/own_memory.h"
#include "runtime/process_lock.h"
#include "runtime/ring_writer.h"

EXPORT __thread unsigned yprof_own_depth;
EXPORT __thread const void *yprof_outer_call;
EXPORT __thread uintptr_t yprof_moving_block;

/* AddressSanitizer would end the program, on finding a library ahead of its own. */
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

static const char *setting(const char *key)
{
    image_current();
    return image_setting("", key);
}

/* The bits above a channel's number tell its session, since a later one numbers them anew. */
enum { CHANNEL_BITS = 16 };

static uint32_t channel(const char *name)
{
    image_current();
    const char *number = image_setting(SETTING_CHANNEL, name);
    return number ? (uint32_t)strtoul(number, NULL, 10) | attachments << CHANNEL_BITS : 0;
}

/* 0 for a channel of another session. */
static uint32_t channel_number(uint32_t to)
{
    const uint32_t number = to ^ attachments << CHANNEL_BITS;
    return number >> CHANNEL_BITS ? 0 : number;
}

static bool send_message(uint32_t to, const void *data, size_t size, const void *caller)
{
    const uint32_t number = channel_number(to);
    return number && send_data_record(caller ? RECORD_MESSAGE_STACKED : RECORD_MESSAGE, number,
                                      data, size, caller);
}

static yprof_interrupted interrupted(const void *context)
{
    if (image_is_attaching() && image_has_host())
        return YPROF_BEFORE_SESSION;
    if (this_thread.depth || yprof_own_depth || unwind_interrupted_profiler(context))
        return YPROF_IN_PROFILER;
    process_image *image = image_current();
    return image && image_still_recorded(image) ? YPROF_IN_PROGRAM : YPROF_AFTER_SESSION;
}

static bool send_interrupted(uint32_t to, const void *data, size_t size, const void *context)
{
    const uint32_t number = channel_number(to);
    ring_writer *self = number && size <= YPROF_RECORD_MAX ? writer_enter(NULL) : NULL;
    if (!self)
        return false;
    const int error = *self->error;
    const unwind_delta stack = unwind_interrupted(self->unwinder, context);
    *self->error = error;
    const bool sent = writer_put_stacked(self, RECORD_MESSAGE_STACKED, number, data, size, stack);
    writer_leave(self);
    return sent;
}

/* `extra` is the third word, which every kind but RECORD_ALLOCATED has. */
__attribute__((always_inline)) static inline void write_allocation(record_kind kind, uint32_t heap,
                                                                   uint64_t key, uint64_t bytes,
                                                                   uint64_t extra,
                                                                   const void *caller)
{
    ring_writer *self = heap ? writer_enter(caller) : NULL;
    if (!self)
        return;
    const unwind_delta stack = caller ? writer_capture(self, caller) : (unwind_delta){0};
    if (!caller)
        unwinder_reset(self->unwinder);
    const uint32_t stack_at = RECORD_START + (kind == RECORD_ALLOCATED ? 2 : 3);
    const record_header header = {kind, (uint8_t)heap, (uint16_t)(stack_at + stack.added),
                                  stack.detail};
    uint64_t *words = writer_begin(self, header);
    if (words) {
        words[RECORD_START] = key;
        words[RECORD_START + 1] = bytes;
        if (kind != RECORD_ALLOCATED)
            words[RECORD_START + 2] = extra;
        for (uint32_t i = 0; i < stack.added; i++)
            words[stack_at + i] = stack.frames[i];
        writer_publish(self, header);
    }
    writer_leave(self);
}

static void allocated(uint32_t heap, uint64_t key, uint64_t bytes, const void *caller)
{
    write_allocation(RECORD_ALLOCATED, heap, key, bytes, 0, caller);
}

static void sampled(uint32_t heap, uint64_t key, uint64_t bytes, uint32_t weight,
                    const void *caller)
{
    write_allocation(RECORD_SAMPLED, heap, key, bytes, weight, caller);
}

static void reallocated(uint32_t heap, uint64_t old_key, bool announced, uint64_t key,
                        uint64_t bytes, const void *caller)
{
    write_allocation(announced ? RECORD_MOVED : RECORD_REPLACED, heap, key, bytes, old_key, caller);
}

__attribute__((always_inline)) static inline void write_free(uint32_t heap, yprof_heap_verb verb,
                                                             uint64_t key, uint64_t bytes)
{
    ring_writer *self = heap ? writer_enter(NULL) : NULL;
    if (!self)
        return;
    const bool range = verb == YPROF_RANGE_FREED;
    const record_header header = {range ? RECORD_RANGE_FREED : RECORD_KEY, (uint8_t)heap,
                                  RECORD_START + (range ? 2 : 1), verb};
    uint64_t *words = writer_begin(self, header);
    if (words) {
        words[RECORD_START] = key;
        if (range)
            words[RECORD_START + 1] = bytes;
        writer_publish(self, header);
    }
    writer_leave(self);
}

static void freed(uint32_t heap, uint64_t key)
{
    write_free(heap, YPROF_FREED, key, 0);
}

static void range_freed(uint32_t heap, uint64_t start, uint64_t bytes)
{
    write_free(heap, YPROF_RANGE_FREED, start, bytes);
}

static void all_freed(uint32_t heap)
{
    write_free(heap, YPROF_ALL_FREED, 0, 0);
}

static void move(uint32_t heap, uint64_t key, yprof_heap_verb step)
{
    write_free(heap, step, key, 0);
}

static void begin_own(void)
{
    yprof_own_depth++;
}

static void end_own(void)
{
    if (yprof_own_depth) /* a longjmp clears it */
        yprof_own_depth--;
}

static void refuse(const char *cause)
{
    const process_image *image = image_current();
    if (send_data_record(RECORD_REFUSED, 0, cause, strlen(cause), NULL) && image->shared->first)
        _exit(STATUS_NOT_RECORDED);
}

static void incomplete(const char *cause)
{
    send_data_record(RECORD_INCOMPLETE, 0, cause, strlen(cause), NULL);
}

static void heap_incomplete(const char *cause)
{
    send_data_record(RECORD_INCOMPLETE, true, cause, strlen(cause), NULL);
}

static bool recording(void)
{
    return image_current();
}

static bool may_examine_files(void)
{
    return sandbox_allows(CALLS_FILES);
}

static bool may_examine_segments(void)
{
    return sandbox_allows(CALLS_SEGMENTS);
}

static bool may_read_usage(void)
{
    return sandbox_allows(CALLS_USAGE);
}

EXPORT const yprof_runtime yprof_runtime_1 = {
    .size = sizeof(yprof_runtime),
    .setting = setting,
    .channel = channel,
    .send = send_message,
    .heap = image_heap,
    .allocated = allocated,
    .freed = freed,
    .range_freed = range_freed,
    .all_freed = all_freed,
    .begin_own = begin_own,
    .end_own = end_own,
    .sampled = sampled,
    .move = move,
    .reallocated = reallocated,
    .refuse = refuse,
    .incomplete = incomplete,
    .heap_incomplete = heap_incomplete,
    .recording = recording,
    .hook = hooks_add,
    .start_hooks = hooks_start,
    .is_hooked_module = hooks_cover,
    .is_nested = unwind_reaches,
    .lock = process_lock_take,
    .unlock = process_lock_release,
    .may_examine_files = may_examine_files,
    .may_examine_segments = may_examine_segments,
    .may_read_usage = may_read_usage,
    .ticks = allowed_ticks,
    .interrupted = interrupted,
    .send_interrupted = send_interrupted,
    .time_stalled = thread_time_waited,
    .begin_sampling = sandbox_begin_sampling,
    .map = memory_for_library,
    .allocator_mapped = allocator_mapped,
    .allocator_unmapped = allocator_unmapped,
    .own_allocated = own_allocated,
    .own_freed = own_freed,
};
