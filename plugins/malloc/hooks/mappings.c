/* The program's anonymous mappings. The C library maps its own memory past these hooks. */
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "marks.h"

/* The pid of this process while one of its threads is in mremap. The range that such a call gives
 * up is known only afterwards, so whoever gets that range next must wait for its turn. */
static _Atomic pid_t remapping;

static void await_remapping(void)
{
    while (remapping && remapping == getpid())
        sched_yield();
}

static void begin_remapping(void)
{
    const pid_t pid = getpid();
    while (atomic_exchange(&remapping, pid) == pid)
        sched_yield();
}

/* Odd, so that it is no block's address. */
static uintptr_t file_mark(const void *start)
{
    return (uintptr_t)start | 1;
}

static bool is_programs(const void *return_address)
{
    if (yprof_own_depth || (!hooks.started && module_of(return_address) ==
                                                  module_of(find_shared(RTLD_NEXT, "malloc"))))
        return false;
    hooks_start();
    return hooks.mmap_heap &&
           (hooks.libc_allocates || module_of(return_address) != hooks.allocator);
}

static void note_unmapped(const void *start, size_t length)
{
    const size_t page = (size_t)getpagesize();
    hooks.runtime.range_freed(hooks.mmap_heap, (uintptr_t)start, (length + page - 1) / page * page);
}

/* Allocators map memory while they start, when starting the hooks could deadlock in them. */
#define NEXT_SHARED(function)                                                                      \
    ({                                                                                             \
        static _Atomic(void *) next_definition;                                                    \
        if (!next_definition)                                                                      \
            next_definition = find_shared(RTLD_NEXT, #function);                                   \
        (__typeof__(&(function)))next_definition;                                                  \
    })

EXPORT void *mmap(void *hint, size_t length, int protection, int flags, int file, off_t offset)
{
    void *start = NEXT_SHARED(mmap)(hint, length, protection, flags, file, offset);
    if (start == MAP_FAILED || !is_programs(__builtin_return_address(0)))
        return start;
    await_remapping();
    unmark(file_mark(start));
    if (flags & MAP_FIXED)
        note_unmapped(start, length);
    if (flags & MAP_ANONYMOUS)
        hooks.runtime.allocated(hooks.mmap_heap, (uintptr_t)start, length, YPROF_CALLER);
    else
        mark(file_mark(start));
    return start;
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t length)
{
    const uintptr_t address = (uintptr_t)start;
    const bool valid = length && address % (uintptr_t)getpagesize() == 0 && length < ~address;
    if (valid && is_programs(__builtin_return_address(0))) {
        unmark(file_mark(start));
        note_unmapped(start, length);
    }
    return NEXT_SHARED(munmap)(start, length);
}

EXPORT void *mremap(void *old, size_t old_length, size_t length, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!is_programs(__builtin_return_address(0)))
        return NEXT_SHARED(mremap)(old, old_length, length, flags, wanted);

    yprof_own_depth++; /* a signal handler must not wait for this thread */
    begin_remapping();
    void *start = NEXT_SHARED(mremap)(old, old_length, length, flags, wanted);
    if (start != MAP_FAILED) {
        if (!(flags & MREMAP_DONTUNMAP))
            note_unmapped(old, old_length);
        if (flags & MREMAP_FIXED)
            note_unmapped(start, length);
        if (unmark(file_mark(old)))
            mark(file_mark(start));
        else
            hooks.runtime.allocated(hooks.mmap_heap, (uintptr_t)start, length, YPROF_CALLER);
    }
    remapping = 0;
    yprof_own_depth--;
    return start;
}
