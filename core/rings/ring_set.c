/* One image's rings, from their mapping to their release. */
#include "protocol/futex.h"
#include "rings/rings_state.h"

ring_set *ring_set_new(const ring_set_setup *setup, resolver *symbols)
{
    ring_set *self = YPROF_NEW(ring_set, 1);
    self->setup = *setup;
    self->chain = ring_chain_start(setup->memory.image);
    address_space_open(&self->space, symbols, setup->image.pid);
    if (setup->ran_before)
        address_space_ran_before(&self->space);
    if (setup->forked_from)
        address_space_inherit(&self->space, &setup->forked_from->space);
    *yprof_map_slot(&self->threads, (uint32_t)setup->first_tid) = setup->image.thread + 1;
    return self;
}

void ring_set_free(ring_set *self, const shared_session *session, ring_budget *budget)
{
    if (!self->ended) /* or the process would keep the pages for as long as it runs */
        YPROF_EACH (reader, &self->readers)
            madvise((*reader)->ring, ring_stride((*reader)->mask + 1), MADV_REMOVE);
    munmap(self->setup.memory.first_ring, ring_stride(session->first_ring_words));
    YPROF_EACH (reader, &self->readers) {
        if (reader != self->readers.items)
            munmap((*reader)->ring, CHAINED_RING_MAPPING);
        ring_budget_remove(budget, *reader);
        YPROF_RELEASE(&(*reader)->stacks);
        YPROF_RELEASE(&(*reader)->generated);
        YPROF_RELEASE(&(*reader)->numbered_stacks);
        free(*reader);
    }
    YPROF_RELEASE(&self->readers);
    munmap(self->setup.memory.image, IMAGE_MAPPING);
    address_space_close(&self->space);
    yprof_map_release(&self->threads);
    free(self);
}

bool ring_set_add_reader(ring_set *self, const shared_session *session)
{
    const bool first = !self->readers.count;
    shared_ring *ring =
        first ? self->setup.memory.first_ring : ring_chain_extend(&self->chain, session);
    if (!ring)
        return false;
    ring_reader *reader = YPROF_NEW(ring_reader, 1);
    *reader = (ring_reader){self, ring, first ? session->first_ring_words : RING_WORDS,
                            RING_WORDS - 1, .thread = self->setup.image.thread};
    YPROF_RESIZE(&reader->stacks, 1);
    YPROF_RESIZE(&reader->numbered_stacks, 1);
    YPROF_PUSH(&self->readers, reader);
    return true;
}

void ring_set_end(ring_set *self, uint64_t ticks)
{
    self->ended = true;
    self->end_ticks = ticks;
}

bool ring_set_is_read(const ring_set *self)
{
    return !self->damaged && !self->setup.memory.image->gave_up;
}

bool ring_set_lost_events(const ring_set *self)
{
    return self->lost_events || !ring_set_is_read(self);
}

uint32_t ring_set_thread(const ring_set *self, int32_t tid)
{
    const uint64_t known = yprof_map_get(&self->threads, (uint32_t)tid);
    return known ? (uint32_t)(known - 1) : self->setup.image.thread;
}

void ring_release_space(const ring_reader *reader)
{
    shared_ring *ring = reader->ring;
    if (ring->tail != reader->tail)
        ring->tail = reader->tail;
    if (ring->writer_waits && atomic_exchange(&ring->writer_waits, false))
        futex_wake(&ring->tail);
}
