/* Keeps the rings' memory near what the work needs. A few busy first rings are large. When another
 * wants to be, or all rings together pass the budget, the quiet ones give their pages back. */
#include "rings/rings_state.h"

enum {
    MAX_LARGE_RINGS = 4,
    BUDGET_WORDS = 2 * LARGE_RING_WORDS,
    MIN_TRIMMED_WORDS = 2 * RESERVE_WORDS,
    /* A ring is busy if it takes RING_WORDS in this many nanoseconds, and quiet if it takes none.
     */
    WINDOW = 100000000,
};

static void give_back(const ring_reader *reader, size_t from_word, size_t to_word)
{
    const uintptr_t page = (uintptr_t)getpagesize();
    char *from = (char *)&reader->ring->words[from_word];
    char *to = (char *)&reader->ring->words[to_word];
    from += -(uintptr_t)from % page;
    to -= (uintptr_t)to % page;
    if (from < to)
        madvise(from, (size_t)(to - from), MADV_REMOVE);
}

/* Frees all pages but those of unread records, and those that the writer has reserved. */
static void trim(ring_budget *self, ring_reader *reader)
{
    shared_ring *ring = reader->ring;
    ring->grant = GRANT_NONE;
    const size_t kept = ring->limit - reader->tail;
    const size_t size = ring->is_large ? reader->capacity : RING_WORDS;
    const size_t start = reader->tail % size;
    if (start + kept <= size) {
        give_back(reader, 0, start);
        give_back(reader, start + kept, reader->capacity + MAX_RECORD_WORDS);
    } else if (kept <= size) {
        give_back(reader, start + kept - size, start);
    }
    ring->grant = GRANT_SMALL;
    self->large_rings -= reader->use.granted;
    self->resident_words -= reader->use.resident_words;
    reader->use.granted = false;
    reader->use.resident_words = 0;
}

void ring_budget_count(ring_budget *self, ring_reader *reader, int64_t time)
{
    ring_use *use = &reader->use;
    const uint32_t taken = reader->tail - use->tail;
    if (!taken)
        return;
    use->tail = reader->tail;
    use->active_at = time;
    if (use->resident_words <= reader->mask) {
        use->resident_words += taken;
        self->resident_words += taken;
    }
    if (time - use->window_start > WINDOW) {
        use->window_start = time;
        use->window_words = 0;
    }
    use->window_words += taken;
    if (use->window_words < RING_WORDS / 2)
        return;
    use->busy_at = time;
    if (use->granted || reader->capacity == RING_WORDS)
        return;
    if (self->large_rings == MAX_LARGE_RINGS) {
        self->contended = true;
        return;
    }
    self->large_rings++;
    use->granted = true;
    reader->ring->grant = GRANT_LARGE;
}

bool ring_budget_exceeded(ring_budget *self, int64_t time)
{
    /* A program with one busy thread keeps its pages, however long it pauses. */
    if (time < self->next_trim || (!self->contended && self->resident_words <= BUDGET_WORDS))
        return false;
    self->next_trim = time + WINDOW / 4;
    self->contended = false;
    return true;
}

void ring_budget_trim(ring_budget *self, ring_reader *reader, int64_t time)
{
    const ring_use *use = &reader->use;
    const int64_t needed_at = use->granted ? use->busy_at : use->active_at;
    if ((use->granted || use->resident_words > MIN_TRIMMED_WORDS) && time - needed_at > WINDOW)
        trim(self, reader);
}

void ring_budget_remove(ring_budget *self, const ring_reader *reader)
{
    self->large_rings -= reader->use.granted;
    self->resident_words -= reader->use.resident_words;
}

int64_t ring_set_resident_bytes(const ring_set *self)
{
    int64_t bytes = 0;
    YPROF_EACH (each, &self->readers) {
        const ring_reader *reader = *each;
        const uint32_t uncounted = reader->ring->head - reader->use.tail;
        const int64_t size = reader->ring->is_large ? reader->capacity : RING_WORDS;
        const int64_t written = (int64_t)reader->use.resident_words + uncounted;
        bytes += YPROF_MIN(written, size) * (int64_t)sizeof(uint64_t) + getpagesize();
    }
    return bytes;
}
