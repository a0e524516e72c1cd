/* Each thread's end of its ring. Writing takes no lock and makes no system call, except to wake the
 * host a few times a lap and to wait when the ring is full. */
#ifndef CORE_RUNTIME_RING_WRITER_H
#define CORE_RUNTIME_RING_WRITER_H

#include <sys/single_threaded.h>

#include "runtime/unwind/unwind.h"
#include "runtime/waiting.h"

/* A fork zeroes it. */
typedef struct ring_writer {
    shared_ring *ring; /* NULL once nothing reads it */
    uint32_t head;
    uint32_t limit; /* how far the head can go before the tail must be read again */
    uint32_t mask;
    uint32_t outer_depth;
    bool counter_trusted;
    bool borrowed;       /* threads share it, each for one record at a time */
    atomic_bool retired; /* its session is over */
    unwinder *unwinder;
    int *error; /* the thread's errno */

    uint32_t woken_at; /* the head, when it last woke the host */
    uint32_t borrower; /* the last one */
    process_image *image;
    shared_ring *chained_ring; /* to unmap; NULL for the first ring */
    struct ring_writer *next;
    pthread_mutex_t owner; /* robust: it tells when the thread has run its very last instruction */
} ring_writer;

typedef struct thread_state {
    ring_writer *writers[WRITERS_PER_THREAD];
    uint32_t depth; /* how many records are under way */

    pid_t borrows_in;  /* the image in which it got no writer of its own */
    uint32_t borrower; /* its number there */
    uint32_t last_borrowed;
} thread_state;

extern __thread thread_state this_thread __attribute__((tls_model("initial-exec")));

ring_writer *writer_enter_slowly(const void *caller);
bool writer_reserve(ring_writer *self, uint32_t words);
void writer_give_back(ring_writer *self);

static inline void set_depth(uint32_t depth)
{
    atomic_signal_fence(memory_order_seq_cst);
    this_thread.depth = depth;
    atomic_signal_fence(memory_order_seq_cst);
}

/* NULL if the call is not to be recorded; else end with writer_leave. `caller` may be NULL. */
static inline ring_writer *writer_enter(const void *caller)
{
    ring_writer *self = this_thread.writers[0];
    if (__builtin_expect(this_thread.depth || !self || !self->ring || self->retired, false))
        return writer_enter_slowly(caller);
    set_depth(1);
    return self;
}

static inline void writer_leave(ring_writer *self)
{
    const uint32_t depth = self->outer_depth;
    if (__builtin_expect(self->borrowed, false))
        writer_give_back(self);
    set_depth(depth);
}

enum { PREFETCH_WORDS = 128 };

/* Starts a record, and returns its words, or NULL if nothing records any more. */
static inline uint64_t *writer_begin(ring_writer *self, record_header header)
{
    if (__builtin_expect(self->limit - self->head < header.words, false) &&
        !writer_reserve(self, header.words))
        return NULL;
    uint64_t *words = &self->ring->words[self->head & self->mask];
    /* The host's core read these lines last, and a store would wait to get each one back. */
    __builtin_prefetch(words + PREFETCH_WORDS, true);
    words[0] = header_pack(header);
    words[1] = __builtin_expect(self->counter_trusted, true)
                   ? ticks_now(true, !__libc_single_threaded)
                   : next_stamp(self->image);
    return words;
}

static inline void writer_publish(ring_writer *self, record_header header)
{
    self->head += header.words;
    atomic_store_explicit(&self->ring->head, self->head, memory_order_release);
}

static inline unwind_delta writer_capture(ring_writer *self, const void *caller)
{
    const int error = *self->error;
    const unwind_delta stack = unwind_capture(self->unwinder, caller);
    *self->error = error;
    return stack;
}

/* A data record: a number and some bytes, with a stack unless `caller` is NULL. */
bool writer_put_data(ring_writer *self, record_kind kind, uint64_t number, const void *data,
                     size_t size, const void *caller);

/* The same with a stack that this writer's unwinder has just taken. */
bool writer_put_stacked(ring_writer *self, record_kind kind, uint64_t number, const void *data,
                        size_t size, unwind_delta stack);

/* Returns once the host has read all that this thread has written, or after a fifth of a second. */
void writer_wait_for_host(ring_writer *self);

/* As writer_put_data, from outside the runtime. */
bool send_data_record(record_kind kind, uint64_t number, const void *data, size_t size,
                      const void *caller);

/* Drops a record that was begun and will never be published. */
void writer_forget_record(ring_writer *self);

/* For a thread that jumps out of a signal handler, and so perhaps out of a record. */
void writer_abandon_record(void);

pid_t thread_id(pthread_t thread);

#endif
