#include "silence.h"

enum { CLOCKS_PER_POLL = 32 };

static void read_clock(watched_image *image)
{
    struct timespec now;
    if (clock_gettime(image->clock, &now) != 0)
        return;
    const int64_t used = now.tv_sec * 1000000000 + now.tv_nsec;
    image->heard_at = image->heard_at < 0 ? used : image->heard_at;
    image->silent = used - image->heard_at;
}

void silence_add(silence_watch *self, const yprof_image *image)
{
    watched_image added = {image->id, .heard_at = -1};
    if (clock_getcpuclockid((pid_t)image->pid, &added.clock) != 0)
        return;
    read_clock(&added);
    YPROF_PUSH(&self->images, added);
    *yprof_map_slot(&self->positions, image->id) = self->images.count;
}

void silence_break(silence_watch *self, uint32_t image)
{
    const size_t position = yprof_map_get(&self->positions, image);
    if (position) {
        self->images.items[position - 1].heard_at = -1;
        self->images.items[position - 1].silent = 0;
    }
}

void silence_poll(silence_watch *self)
{
    for (size_t i = 0; i < YPROF_MIN(self->images.count, (size_t)CLOCKS_PER_POLL); i++)
        read_clock(&self->images.items[self->turn++ % self->images.count]);
}

int64_t silence_remove(silence_watch *self, uint32_t image)
{
    const size_t position = yprof_map_remove(&self->positions, image);
    if (!position)
        return 0;
    watched_image *place = &self->images.items[position - 1];
    const int64_t silent = place->silent;
    *place = self->images.items[--self->images.count];
    if (place->id != image)
        *yprof_map_slot(&self->positions, place->id) = position;
    return silent;
}

void silence_release(silence_watch *self)
{
    YPROF_RELEASE(&self->images);
    yprof_map_release(&self->positions);
}
