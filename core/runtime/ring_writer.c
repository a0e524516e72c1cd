#include "runtime/ring_writer.h"

#include <errno.h>
#include <unwind.h>

#include "runtime/unwind/loaded_modules.h"

enum {
    WAKEUPS_PER_LAP = 8,
    /* How many rings a new thread tries before it makes one, so that many threads start quickly. */
    MAX_RINGS_TRIED = 64,
};

__thread thread_state this_thread;

pid_t thread_id(pthread_t thread)
{
    /* A thread's CPU clock id encodes its tid, and nothing else gives another thread's. */
    clockid_t clock = 0;
    return pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : 0;
}

static ring_writer *take_from_ended_thread(process_image *image)
{
    for (uint32_t tried = 0; tried < image->rings.count && tried < MAX_RINGS_TRIED; tried++) {
        ring_writer *candidate = image->writers = image->writers->next;
        if (pthread_mutex_trylock(&candidate->owner) == EOWNERDEAD) {
            pthread_mutex_consistent(&candidate->owner);
            unwinder_reset(candidate->unwinder);
            return candidate;
        }
    }
    return NULL;
}

static ring_writer *make_writer(process_image *image)
{
    ring_writer *self = memory_wiped_on_fork(sizeof *self);
    if (!self)
        return NULL;
    uint32_t words = 0;
    self->unwinder = unwinder_new();
    self->ring = self->unwinder ? ring_chain_extend(&image->rings, session, &words) : NULL;
    if (!self->ring) {
        if (self->unwinder)
            unwinder_free(self->unwinder);
        munmap(self, sizeof *self);
        return NULL;
    }
    madvise(self->ring, ring_stride(words) + SHARED_UNIT, MADV_DONTFORK);
    madvise(self->ring, ring_stride(words) + SHARED_UNIT, MADV_DONTDUMP);
    self->mask = words - 1;
    self->limit = words / WAKEUPS_PER_LAP;
    self->counter_trusted = session->counter_trusted;
    self->image = image;
    lock_new_robust_mutex(&self->owner, PTHREAD_PROCESS_PRIVATE);

    ring_writer *last = image->writers ? image->writers : self;
    self->next = last->next;
    last->next = image->writers = self;
    image->shared->rings = image->rings.count;
    return self;
}

static ring_writer *writer_open(process_image *image, uint32_t depth)
{
    critical_section saved;
    critical_section_enter(&saved);
    pthread_mutex_lock(&image->lock);
    ring_writer *self = take_from_ended_thread(image);
    if (!self)
        self = make_writer(image);
    pthread_mutex_unlock(&image->lock);
    critical_section_leave(&saved);
    if (!self) {
        image->shared->lost_events++;
        return NULL;
    }
    self->error = &errno;
    self->outer_depth = depth;
    this_thread.writers[depth] = self;
    const pid_t tid = thread_id(pthread_self());
    return writer_put_data(self, RECORD_THREAD, (uint64_t)tid, NULL, 0, NULL) ? self : NULL;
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
    ring_writer *self = this_thread.writers[depth];
    if (!self || !self->ring)
        self = writer_open(image, depth);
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

static bool wait_for_space(ring_writer *self, uint32_t words)
{
    static const struct timespec timeout = {.tv_nsec = 50000000};
    shared_ring *ring = self->ring;
    while (image_still_recorded(self->image)) {
        const uint32_t tail = ring->tail;
        const uint32_t space = free_words(self, tail);
        if (!session->host_busy)
            futex_wake(&session->wakeup);
        if (space >= words) {
            const uint32_t until_wakeup = words + (self->mask + 1) / WAKEUPS_PER_LAP;
            self->limit = self->head + (space < until_wakeup ? space : until_wakeup);
            return true;
        }
        ring->writer_waits = true;
        futex_wait(&ring->tail, tail, &timeout);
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
    enum { MAX_WAIT = 200000000 };
    /* Short, since a host that is just going to sleep misses the wake-up. */
    static const struct timespec timeout = {.tv_nsec = 1000000};
    shared_ring *ring = self->ring;
    const uint64_t deadline = monotonic_now() + MAX_WAIT;
    for (uint32_t tail = ring->tail;
         tail != self->head && image_still_recorded(self->image) && monotonic_now() < deadline;
         tail = ring->tail) {
        ring->writer_waits = true;
        futex_wake(&session->wakeup);
        futex_wait(&ring->tail, tail, &timeout);
    }
}

bool writer_put_data(ring_writer *self, record_kind kind, uint64_t number, const void *data,
                     size_t size, const void *caller)
{
    const unwind_delta stack = caller ? writer_capture(self, caller) : (unwind_delta){0};
    const size_t stack_at = DATA_START + words_for(size);
    const record_header header = {kind, 0, (uint16_t)(stack_at + stack.added), stack.kept};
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

void writer_abandon_record(void)
{
    for (uint32_t depth = 0; depth < this_thread.depth; depth++) {
        ring_writer *self = this_thread.writers[depth];
        if (self && self->ring) {
            unwinder_reset(self->unwinder);
            self->head = self->limit = self->ring->head;
        }
    }
    set_depth(0);
}
