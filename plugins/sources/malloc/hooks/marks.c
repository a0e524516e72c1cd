#include "marks.h"

#include <sys/mman.h>

enum { SLOTS = 7, OVERFLOWED = 1 << SLOTS };

_Atomic uint8_t mark_summaries[MARK_BUCKETS];

/* Slot by slot, so that the pages of the later ones stay untouched. */
static _Atomic uintptr_t (*slots)[MARK_BUCKETS];

bool marks_start(void)
{
    static yprof_lock lock;
    hooks.runtime.lock(&lock);
    slots = hooks.runtime.map(SLOTS * sizeof *slots);
    hooks.runtime.unlock(&lock);
    if (!slots) /* sampling cannot do without, however little the program can spare */
        slots = mmap(NULL, SLOTS * sizeof *slots, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return slots != MAP_FAILED;
}

void mark(uintptr_t address)
{
    const size_t bucket = mark_bucket(address);
    unsigned slot = 0;
    for (; slot < SLOTS; slot++) {
        uintptr_t vacant = 0;
        if (atomic_compare_exchange_strong(&slots[slot][bucket], &vacant, address))
            break;
    }
    mark_summaries[bucket] |= (uint8_t)(1U << slot);
}

bool unmark(uintptr_t address)
{
    const size_t bucket = mark_bucket(address);
    const unsigned summary = mark_summaries[bucket];
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        if (summary >> slot & 1 && slots[slot][bucket] == address) {
            mark_summaries[bucket] &= (uint8_t) ~(1U << slot);
            slots[slot][bucket] = 0;
            return true;
        }
    }
    return summary & OVERFLOWED;
}
