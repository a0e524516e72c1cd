/* The program's anonymous mappings. The C library bypasses these hooks for its own memory. */
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "marks.h"
#include "process_lock.h"
#include "reservations.h"

/* Held during mremap. The range that such a call gives up is known only afterwards, so whoever gets
 * that range next must wait until that is recorded. */
static process_lock remapping;

/* Odd, so that it is no block's address. */
static uintptr_t file_mark(const void *start)
{
    return (uintptr_t)start | 1;
}

/* An allocator maps memory while it starts, and starting the hooks then would allocate from it. It
 * is in a library after ours, or in the executable. */
static bool is_starting_allocator(const void *module)
{
    return module == module_of(find_shared(RTLD_NEXT, "malloc")) ||
           module == module_of(find_shared(RTLD_DEFAULT, "malloc"));
}

static bool called_by_program(const void *return_address)
{
    if (yprof_own_depth || (!hooks.started && is_starting_allocator(module_of(return_address))))
        return false;
    hooks_start();
    return hooks.mmap_heap &&
           (hooks.libc_allocates || module_of(return_address) != hooks.allocator);
}

static page_range pages_of(const void *start, size_t length)
{
    const size_t page = (size_t)getpagesize();
    return (page_range){(uintptr_t)start, (uintptr_t)start + (length + page - 1) / page * page};
}

/* Returns whether any of it was reserved, as does report_unmapped. */
static bool unreserve(page_range pages)
{
    bool any = false;
    while (reservations_take(pages).end)
        any = true;
    return any;
}

static bool report_unmapped(const void *start, size_t length)
{
    const page_range pages = pages_of(start, length);
    hooks.runtime.range_freed(hooks.mmap_heap, pages.start, pages.end - pages.start);
    return unreserve(pages);
}

INLINE void report_mapped(const void *start, size_t length, bool reserved)
{
    if (!reserved || !reservations_add(pages_of(start, length)))
        hooks.runtime.allocated(hooks.mmap_heap, (uintptr_t)start, length, YPROF_CALLER);
}

/* As NEXT, but it does not start the hooks. */
#define NEXT_SHARED(function) NEXT_FROM(find_shared(RTLD_NEXT, #function), function)

EXPORT void *mmap(void *hint, size_t length, int protection, int flags, int file, off_t offset)
{
    void *start = NEXT_SHARED(mmap)(hint, length, protection, flags, file, offset);
    if (start == MAP_FAILED || !called_by_program(__builtin_return_address(0)))
        return start;
    lock_wait_until_free(&remapping);
    unmark(file_mark(start));
    if (flags & MAP_FIXED)
        report_unmapped(start, length);
    else
        unreserve(pages_of(start, length)); /* it may have been unmapped without a hook */
    if (flags & MAP_ANONYMOUS)
        report_mapped(start, length, protection == PROT_NONE);
    else
        mark(file_mark(start));
    return start;
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t length)
{
    const uintptr_t address = (uintptr_t)start;
    const bool valid = length && address % (uintptr_t)getpagesize() == 0 && length < ~address;
    if (valid && called_by_program(__builtin_return_address(0))) {
        unmark(file_mark(start));
        report_unmapped(start, length);
    }
    return NEXT_SHARED(munmap)(start, length);
}

EXPORT void *mremap(void *old, size_t old_length, size_t length, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!called_by_program(__builtin_return_address(0)))
        return NEXT_SHARED(mremap)(old, old_length, length, flags, wanted);

    lock_take(&remapping);
    void *start = UNRECORDED(NEXT_SHARED(mremap)(old, old_length, length, flags, wanted));
    if (start != MAP_FAILED) {
        const bool reserved = !(flags & MREMAP_DONTUNMAP) && report_unmapped(old, old_length);
        if (flags & MREMAP_FIXED)
            report_unmapped(start, length);
        if (unmark(file_mark(old)))
            mark(file_mark(start));
        else
            report_mapped(start, length, reserved);
    }
    lock_release(&remapping);
    return start;
}

/* Returns the result. */
INLINE int report_protected(int result, const void *start, size_t length, int protection)
{
    if (result != 0 || protection == PROT_NONE || yprof_own_depth)
        return result;
    for (page_range piece; (piece = reservations_take(pages_of(start, length))).end;)
        report_mapped((const void *)piece.start, piece.end - piece.start, false);
    return result;
}

EXPORT int mprotect(void *start, size_t length, int protection)
{
    const int result = NEXT_SHARED(mprotect)(start, length, protection);
    return report_protected(result, start, length, protection);
}

EXPORT int pkey_mprotect(void *start, size_t length, int protection, int key)
{
    const int result = NEXT_SHARED(pkey_mprotect)(start, length, protection, key);
    return report_protected(result, start, length, protection);
}
