/* What a HUD shows of the frames in the ring. */
#ifndef YPROF_CLIENT_FRAME_STATISTICS_H
#define YPROF_CLIENT_FRAME_STATISTICS_H

#include <yprof/client/frame_history.h>

/* Of the frame that was kept after this many others, and is still in the ring. */
YPROF__INLINE double yprof__wall_us(const yprof_frame_profiler *self, uint64_t frame)
{
    return yprof__slot_at(self, self->count - (size_t)(self->kept - frame))->frame.wall_us;
}

/* The index of the slowest frame, the oldest of equals; -1 if the ring is empty. */
static inline ptrdiff_t yprof_frames_slowest(yprof_frame_profiler *self)
{
    if (yprof_frames_count(self) == 0)
        return -1;
    const uint64_t oldest = self->kept - self->count;
    if (self->slowest < oldest)
        self->slowest = self->compared_until = oldest;
    for (; self->compared_until < self->kept; self->compared_until++)
        if (yprof__wall_us(self, self->compared_until) > yprof__wall_us(self, self->slowest))
            self->slowest = self->compared_until;
    return (ptrdiff_t)(self->slowest - oldest);
}

/* How many of the sorted times, of which there is at least one, are below this one. */
YPROF__INLINE size_t yprof__times_below(const yprof_frame_profiler *self, double time)
{
    size_t below = 0;
    for (size_t left = self->time_count; left > 1; left -= left / 2)
        below += (size_t)(self->times[below + left / 2 - 1] < time) * (left / 2);
    return below + (size_t)(self->times[below] < time);
}

/* Sorts a time in, in place of the one that it displaced, if any. */
static inline void yprof__sort_in(yprof_frame_profiler *self, double time, double displaced)
{
    double *times = self->times;
    const size_t hole = displaced < 0 ? self->time_count : yprof__times_below(self, displaced);
    size_t place = self->time_count ? yprof__times_below(self, time) : 0;
    if (place > hole)
        memmove(times + hole, times + hole + 1, (--place - hole) * sizeof *times);
    else
        memmove(times + place + 1, times + place, (hole - place) * sizeof *times);
    times[place] = time;
    self->time_count += (size_t)(displaced < 0);
}

static inline int yprof__compare_times(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

YPROF__OUTLINE void yprof__sort_times(yprof_frame_profiler *self)
{
    const uint64_t added = self->kept - self->sorted_until;
    if (added <= YPROF__BACKLOG && added <= self->count) {
        for (uint64_t frame = self->sorted_until; frame < self->kept; frame++)
            yprof__sort_in(self, yprof__wall_us(self, frame),
                           self->displaced[frame % YPROF__BACKLOG]);
    } else {
        for (self->time_count = 0; self->time_count < self->count; self->time_count++)
            self->times[self->time_count] = yprof__slot_at(self, self->time_count)->frame.wall_us;
        yprof__begin_own();
        qsort(self->times, self->count, sizeof *self->times, yprof__compare_times);
        yprof__end_own();
    }
    self->sorted_until = self->kept;
}

/* The frame time, in microseconds, at a percentile from 0 to 100, by nearest rank. YPROF_UNMEASURED
 * if the ring is empty or the percentile is none. */
static inline double yprof_frames_percentile(yprof_frame_profiler *self, double percent)
{
    const size_t count = yprof_frames_count(self);
    if (count == 0 || !(percent >= 0 && percent <= 100))
        return YPROF_UNMEASURED;
    if (self->sorted_until != self->kept)
        yprof__sort_times(self);
    /* In millionths of a percent, so that 99.9% of 1,000 frames is exactly 999. */
    const uint64_t whole = 100000000;
    const uint64_t parts = (uint64_t)(percent * 2e6 + 1) / 2;
    const uint64_t rank = (parts * count + whole - 1) / whole;
    return self->times[rank ? rank - 1 : 0];
}

#endif
