#include "runtime/waiting.h"

#include <errno.h>

#include "runtime/thread_counter.h"

#define TIMEOUT_NANOSECONDS (HOST_TIMEOUT * UINT64_C(1000000000))

enum { SPINS = 4096, SPIN_NANOSECONDS = 20 };

static __thread uint64_t time_waited __attribute__((tls_model("initial-exec")));

static bool has_clock(void)
{
    return session && thread_has_counter() &&
           sandbox_allows(session->counter_trusted ? CALLS_COUNTER : CALLS_COUNTER | CALLS_CLOCK);
}

uint64_t allowed_ticks(void)
{
    return has_clock() ? ticks_now(session->counter_trusted, false) : 0;
}

/* Returns an estimate of the time, for when there is no clock. */
static uint64_t sleep_or_spin(const atomic_uint *word, uint32_t value, uint64_t limit)
{
    if (sandbox_allows(CALLS_FUTEX)) {
        errno = 0;
        futex_wait(word, value, &(struct timespec){.tv_nsec = (long)limit});
        return errno == ETIMEDOUT ? limit : 0;
    }
    uint64_t spins = 0;
    for (; spins < SPINS && *word == value; spins++) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    return spins * SPIN_NANOSECONDS;
}

uint64_t wait_for_change(const atomic_uint *word, uint32_t value, uint64_t limit)
{
    const int error = errno;
    const uint64_t start = has_clock() ? monotonic_now() : 0;
    uint64_t waited = sleep_or_spin(word, value, limit);
    if (start && has_clock())
        waited = monotonic_now() - start;
    errno = error;
    waited = waited < limit ? waited : limit;
    time_waited += waited;
    return waited;
}

uint64_t thread_time_waited(void)
{
    return time_waited;
}

void wake_host(void)
{
    if (sandbox_allows(CALLS_FUTEX))
        futex_wake(&session->wakeup);
}

bool host_silence_count(host_silence *self, uint64_t waited)
{
    const uint32_t progress = session->progress;
    *self = (host_silence){progress, progress == self->progress ? self->length + waited : 0};
    return self->length >= TIMEOUT_NANOSECONDS;
}

void host_silence_add(host_silence *self, process_image *image, uint64_t waited)
{
    if (host_silence_count(self, waited))
        image_give_up(image);
}

void check_host_progress(process_image *image)
{
    enum { STEP = 10000000, GRACE = 1000000000 };
    static atomic_uint last_progress;
    static _Atomic uint64_t seen_at;
    if (!has_clock())
        return;
    const uint32_t progress = session->progress;
    const uint64_t now = monotonic_now();
    if (atomic_exchange(&last_progress, progress) != progress || !seen_at)
        seen_at = now;
    if ((int64_t)(now - seen_at) < (int64_t)TIMEOUT_NANOSECONDS)
        return;
    /* Both may have been stopped, and this one continued first. */
    host_silence silence = {progress, TIMEOUT_NANOSECONDS - GRACE};
    while (silence.progress == progress && image_still_recorded(image))
        host_silence_add(&silence, image, wait_for_change(&session->progress, progress, STEP));
}

uint64_t next_stamp(process_image *image)
{
    const bool readable = !session->counter_trusted && has_clock();
    const uint64_t now = readable ? monotonic_now() : session->drained_ticks;
    uint64_t last = image->shared->last_stamp;
    uint64_t stamp = 0;
    do
        stamp = now > last ? now : last + 1;
    while (!atomic_compare_exchange_weak(&image->shared->last_stamp, &last, stamp));
    return stamp;
}
