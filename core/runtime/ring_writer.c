#include "runtime/ring_writer.h"

#include <errno.h>
#include <unwind.h>

#include "runtime/thread_counter.h"
#include "runtime/unwind/loaded_modules.h"
#include "runtime/writer_pool.h"

enum { WAKEUPS_PER_LAP = 8 };

__thread thread_state this_thread;

pid_t thread_id(pthread_t thread)
{
    /* A thread's CPU clock id encodes its tid, and nothing else gives another thread's. */
    clockid_t clock = 0;
    return pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : 0;
}

/* Inside a record, a call comes from the unwinder, from libgcc on its behalf, or from a handler. */
static bool is_our_own(const void *caller)
{
    if (yprof_own_depth || !caller)
        return yprof_own_depth;
    const address_range module = modules_range(((const uintptr_t *)caller)[1]);
    return range_holds(module, (uintptr_t)is_our_own) ||
           range_holds(module, (uintptr_t)_Unwind_Backtrace);
}

ring_writer *writer_enter_slowly(const void *caller)
{
    const uint32_t depth = this_thread.depth;
    process_image *image = depth && is_our_own(caller) ? NULL : image_current();
    if (!image)
        return NULL;
    if (depth == WRITERS_PER_THREAD) {
        image->shared->lost_events++;
        return NULL;
    }
    set_depth(depth + 1);
    stop_counter_if_thread_lacks_it(image);
    ring_writer *self = this_thread.writers[depth];
    const bool retired = self && self->retired;
    if (retired)
        writer_give_back(self);
    if (!self || retired || !self->ring)
        self = writer_pool_take(image, depth);
    if (!self)
        set_depth(depth);
    return self;
}

/* How many words are free. The tail may hold anything, if the program has written over it. */
static uint32_t free_words(const ring_writer *self, uint32_t tail)
{
    const uint32_t used = self->head - tail;
    return used > self->mask ? 0 : self->mask + 1 - used;
}

/* Takes the size that the host grants. False if that has to wait until the ring is empty. */
static bool resize(ring_writer *self, ring_grant grant, uint32_t tail)
{
    const bool large = grant == GRANT_LARGE && writer_map_large_ring(self);
    const uint32_t mask = (large ? LARGE_RING_WORDS : RING_WORDS) - 1;
    if (mask != self->mask && tail == self->head) {
        self->mask = mask;
        self->ring->is_large = large;
    }
    return mask == self->mask;
}

static bool try_reserve(ring_writer *self, uint32_t words, uint32_t tail)
{
    const ring_grant grant = self->ring->grant;
    if (grant == GRANT_NONE || !resize(self, grant, tail) || free_words(self, tail) < words)
        return false;
    const uint32_t spare = free_words(self, tail) - words;
    const uint32_t limit = self->head + words + (spare < RESERVE_WORDS ? spare : RESERVE_WORDS);
    /* Either the host sees this limit before it frees pages, or the second look sees the host. */
    self->ring->limit = limit;
    if (self->ring->grant != grant)
        return false;
    self->limit = limit;
    return true;
}

static bool wait_for_space(ring_writer *self, uint32_t words)
{
    enum { RETRY_AFTER = 50000000 };
    host_silence silence = {0};
    while (image_still_recorded(self->image)) {
        const uint32_t tail = self->ring->tail;
        const bool reserved = try_reserve(self, words, tail);
        if (!reserved)
            self->ring->writer_waits = true;
        if (!reserved || self->head - self->woken_at > self->mask / WAKEUPS_PER_LAP) {
            self->woken_at = self->head;
            if (!session->host_busy)
                wake_host();
        }
        if (reserved)
            return true;
        host_silence_add(&silence, self->image,
                         wait_for_change(&self->ring->tail, tail, RETRY_AFTER));
    }
    self->ring = NULL;
    self->limit = self->head;
    return false;
}

bool writer_reserve(ring_writer *self, uint32_t words)
{
    const int error = errno;
    const bool reserved = self->ring && wait_for_space(self, words);
    errno = error;
    return reserved;
}

void writer_wait_for_host(ring_writer *self)
{
    /* A step is short, since a host that is just going to sleep misses the wake-up. */
    enum { MAX_WAIT = 200000000, STEP = 1000000 };
    shared_ring *ring = self->ring;
    uint64_t waited = 0;
    for (uint32_t tail = ring->tail;
         tail != self->head && image_still_recorded(self->image) && waited < MAX_WAIT;
         tail = ring->tail) {
        ring->writer_waits = true;
        wake_host();
        waited += wait_for_change(&ring->tail, tail, STEP);
    }
    if (waited >= MAX_WAIT)
        check_host_progress(self->image);
}

bool writer_put_stacked(ring_writer *self, record_kind kind, uint64_t number, const void *data,
                        size_t size, unwind_delta stack)
{
    const size_t stack_at = DATA_START + words_for(size);
    const record_header header = {kind, 0, (uint16_t)(stack_at + stack.added), stack.detail};
    uint64_t *words = writer_begin(self, header);
    if (!words)
        return false;
    words[RECORD_START] = number;
    words[RECORD_START + 1] = size;
    if (size)
        memcpy(&words[DATA_START], data, size);
    if (stack.added)
        memcpy(&words[stack_at], stack.frames, stack.added * sizeof *words);
    writer_publish(self, header);
    return true;
}

bool writer_put_data(ring_writer *self, record_kind kind, uint64_t number, const void *data,
                     size_t size, const void *caller)
{
    const unwind_delta stack = caller ? writer_capture(self, caller) : (unwind_delta){0};
    return writer_put_stacked(self, kind, number, data, size, stack);
}

bool send_data_record(record_kind kind, uint64_t number, const void *data, size_t size,
                      const void *caller)
{
    ring_writer *self = size <= YPROF_RECORD_MAX ? writer_enter(caller) : NULL;
    if (!self)
        return false;
    const bool sent = writer_put_data(self, kind, number, data, size, caller);
    writer_leave(self);
    return sent;
}

void writer_forget_record(ring_writer *self)
{
    if (self->ring) {
        unwinder_forget(self->unwinder);
        self->head = self->limit = self->ring->head;
    }
}

void writer_abandon_record(void)
{
    for (uint32_t depth = 0; depth < this_thread.depth; depth++) {
        ring_writer *self = this_thread.writers[depth];
        if (self)
            writer_forget_record(self);
        if (self && self->borrowed)
            writer_give_back(self);
    }
    set_depth(0);
}
