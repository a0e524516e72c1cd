#include "runtime/own_memory.h"

#include <errno.h>

#include "runtime/sandbox.h"

enum { SPARE_SHARE = 64 };

atomic_bool mappings_are_locked;
own_ranges own_memory_ranges;

void *memory_list(void *memory, size_t size)
{
    for (uint64_t i = 0; memory && i < MAX_OWN_RANGES; i++) {
        own_range *slot = &own_memory_ranges.slots[i];
        if (slot->start ||
            !atomic_compare_exchange_strong(&slot->start, &(uint64_t){0}, (uintptr_t)memory))
            continue;
        slot->size = size;
        uint64_t count = own_memory_ranges.count;
        while (count <= i &&
               !atomic_compare_exchange_weak(&own_memory_ranges.count, &count, i + 1)) {
        }
        break;
    }
    return memory;
}

void memory_unmap(void *memory, size_t size)
{
    for (uint64_t i = 0; i < own_memory_ranges.count; i++) {
        own_range *slot = &own_memory_ranges.slots[i];
        if (slot->start == (uintptr_t)memory) {
            slot->size = 0;
            slot->start = 0;
        }
    }
    munmap(memory, size);
}

void *memory_map(size_t size, int protection, int flags, int file, uint64_t offset)
{
    if (!sandbox_allows(CALLS_MEMORY))
        return NULL;
    /* A mapping that was unlocked stays so as it grows. */
    const size_t first_size = mappings_are_locked && sandbox_allows(CALLS_UNLOCK) ? 1 : size;
    void *first = mmap(NULL, first_size, protection, flags, file, (off_t)offset);
    if (first == MAP_FAILED || first_size == size)
        return first == MAP_FAILED ? NULL : first;
    munlock(first, first_size);
    void *whole = mremap(first, first_size, size, MREMAP_MAYMOVE);
    if (whole != MAP_FAILED)
        return whole;
    munmap(first, first_size);
    return NULL;
}

void *memory_wiped_on_fork(size_t size)
{
    void *memory = memory_map(size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (!memory || madvise(memory, size, MADV_WIPEONFORK) == 0)
        return memory_list(memory, size);
    munmap(memory, size);
    return NULL;
}

bool memory_can_spare(size_t size)
{
    struct rlimit limit;
    return sandbox_allows(CALLS_MEMORY) && getrlimit(RLIMIT_AS, &limit) == 0 &&
           size <= limit.rlim_cur / SPARE_SHARE;
}

void *memory_for_library(size_t size)
{
    static _Atomic size_t total;
    void *memory = memory_can_spare(total + size)
                       ? memory_map(size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                       : NULL;
    if (!memory)
        return NULL;
    madvise(memory, size, MADV_NOHUGEPAGE);
    total += size;
    return memory_list(memory, size);
}

/* The kernel copies in a signal mask before it looks at what to do with it, so an invalid request
 * tests an address and changes nothing. Sandboxes allow this call, unlike process_vm_readv. */
bool memory_is_readable(uintptr_t address)
{
    const int error = errno;
    const bool readable =
        syscall(SYS_rt_sigprocmask, -1L, address, NULL, sizeof address) != 0 && errno != EFAULT;
    errno = error;
    return readable;
}

bool argument_is_readable(const void *pointer)
{
    return pointer && (!sandbox_allows(CALLS_SIGNAL_MASK) ||
                       memory_is_readable((uintptr_t)pointer & -sizeof pointer));
}
