#include "rings/widening.h"

#include <yprof/support/memory.h>

#include "protocol/shared_layout.h"

enum {
    /* For how long the host stays wide after it was last behind. */
    WIDE_TIME = 200000000,
    /* One busy thread of the program and a narrow host already fill this many. */
    NARROW_PROCESSORS = 2,
};

void backlog_add(backlog *self, uint32_t words, uint32_t ring_size)
{
    self->all += words;
    self->most = YPROF_MAX(self->most, words);
    self->half_full |= words >= ring_size / 2;
    self->nearly_full |= words >= ring_size - ring_size / 8;
}

bool backlog_is_spread(const backlog *self)
{
    return self->all - self->most > self->most / 16;
}

bool widening_update(widening *self, const backlog *waiting, int64_t time)
{
    const bool behind_several =
        waiting->half_full && waiting->all - waiting->most >= RING_WORDS / 4;
    /* Any pause of the host fills a ring once. Only a writer that keeps pace fills it again. */
    const bool behind_one = waiting->nearly_full && self->was_nearly_full;
    self->was_nearly_full = waiting->nearly_full;
    if ((behind_several && self->max_threads > 1) ||
        (behind_one && self->max_threads > NARROW_PROCESSORS))
        self->wide_until = time + WIDE_TIME;
    return time < self->wide_until;
}
