#include "clock.h"

#include <yprof/support/memory.h>

#include "wire.h"

/* About 30 years. It keeps arithmetic on bad readings from overflowing. */
#define MAX_NANOSECONDS 1e18

uint64_t clock_mask(uint32_t valid_bits)
{
    return valid_bits < 64 ? ((uint64_t)1 << valid_bits) - 1 : UINT64_MAX;
}

static int64_t bounded(double number)
{
    return (int64_t)YPROF_MAX(-MAX_NANOSECONDS, YPROF_MIN(number, MAX_NANOSECONDS));
}

/* The counter wraps. A reading may be a little before the other, so a difference in the last
 * sixteenth of the range is negative. */
static int64_t time_between(const gpu_clock *self, uint64_t from, uint64_t to)
{
    const uint64_t ticks = (to - from) & self->mask;
    const bool backwards = ticks > self->mask - self->mask / 16;
    return bounded(self->period * (backwards ? -(double)(self->mask - ticks + 1) : (double)ticks));
}

/* Counts from the submission, not from the known moment, which may be many wraps ago. */
static int64_t time_of(const gpu_clock *self, uint64_t ticks, int64_t submitted)
{
    if (self->time == YPROF_NIL)
        return submitted;
    const int64_t elapsed = bounded(((double)submitted - (double)self->time) / self->period);
    return submitted + time_between(self, self->ticks + (uint64_t)elapsed, ticks);
}

void clock_convert(gpu_clock *self, int64_t *readings, size_t count, int64_t submitted,
                   int64_t read)
{
    uint64_t first = NO_TICKS;
    int64_t span = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t ticks = (uint64_t)readings[i];
        first = first == NO_TICKS ? ticks : first;
        readings[i] = ticks == NO_TICKS ? YPROF_NIL : time_between(self, first, ticks);
        span = YPROF_MAX(span, readings[i]);
    }
    if (first == NO_TICKS)
        return;
    const int64_t estimate = time_of(self, first, submitted);
    self->time = YPROF_MAX(submitted, YPROF_MIN(estimate, read - span));
    self->ticks = first;
    for (size_t i = 0; i < count; i++)
        if (readings[i] != YPROF_NIL)
            readings[i] += self->time;
}
