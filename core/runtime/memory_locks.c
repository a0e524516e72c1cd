/* mlockall, for the program's own memory alone. The kernel would count ours against the limit,
 * which is usually 8 MiB, and fill all its pages. */
#include "runtime/memory_locks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/own_memory.h"
#include "runtime/preloads.h"
#include "runtime/unwind/loaded_modules.h"
#include "runtime/writer_pool.h"

INTERPOSE(mlockall)
INTERPOSE(munlockall)

static bool is_own_page(const process_image *image, uintptr_t page)
{
    struct dl_find_object module;
    if (_dl_find_object(pointer_to(page), &module) == 0)
        return preloads_any_ours(module.dlfo_link_map->l_name);
    for (uint64_t i = 0; i < own_memory_ranges.count; i++)
        if (page - own_memory_ranges.slots[i].start < own_memory_ranges.slots[i].size)
            return true;
    return image && writer_pool_holds(image, page);
}

/* False if the limit is reached. Like mlockall, it passes over pages that cannot be filled. */
static bool lock_range(uintptr_t start, uintptr_t end, int flags)
{
    if (start == end)
        return true;
    if (mlock2(pointer_to(start), end - start, MLOCK_ONFAULT) != 0)
        return false;
    if (!(flags & MCL_ONFAULT))
        mlock(pointer_to(start), end - start);
    return true;
}

/* The kernel joins the zeroed data of a library with anonymous memory beside it, so a mapping can
 * be partly ours. Ours lie at its ends, or are all of it. */
static void trim_own_pages(const process_image *image, const char *line, uintptr_t *start,
                           uintptr_t *end)
{
    if (strstr(line, "/memfd:" SHARED_FILE_NAME " "))
        *start = *end;
    const uintptr_t page = (uintptr_t)getpagesize();
    while (*start < *end && is_own_page(image, *start))
        *start += page;
    while (*start < *end && is_own_page(image, *end - page))
        *end -= page;
}

static bool lock_mapping(const process_image *image, const char *line, int flags)
{
    char *rest = NULL;
    uintptr_t start = strtoul(line, &rest, 16);
    uintptr_t end = strtoul(rest + 1, NULL, 16);
    if (strstr(line, " [vsyscall]"))
        return true;
    trim_own_pages(image, line, &start, &end);
    return lock_range(start, end, flags);
}

static int lock_all(int flags)
{
    const int result = NEXT(mlockall)(flags);
    if (result == 0)
        mappings_are_locked = flags & MCL_FUTURE;
    return result;
}

/* Returns 0, or the error. */
static int lock_listed(FILE *maps, int flags)
{
    if (!(flags & MCL_FUTURE) && mappings_are_locked)
        munlockall();
    if (flags & MCL_FUTURE && lock_all(flags & ~MCL_CURRENT) != 0)
        return errno;
    const process_image *image = image_current();
    char *line = NULL;
    int error = 0;
    for (size_t size = 0; !error && getline(&line, &size, maps) > 0;)
        error = lock_mapping(image, line, flags) ? 0 : errno;
    free(line);
    if (error)
        munlockall();
    return error;
}

/* The kernel refuses to discard a page that is locked. */
static bool new_mappings_are_locked(void)
{
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return errno == EAGAIN;
    const bool locked = madvise(page, 1, MADV_DONTNEED) != 0;
    munmap(page, 1);
    return locked;
}

static void unlock_if_ours(const process_image *image, const char *line)
{
    char *rest = NULL;
    const uintptr_t start = strtoul(line, &rest, 16);
    const uintptr_t end = strtoul(rest + 1, NULL, 16);
    uintptr_t first = start;
    uintptr_t last = end;
    trim_own_pages(image, line, &first, &last);
    munlock(pointer_to(start), first - start);
    munlock(pointer_to(last), end - last);
}

void unlock_own_memory(void)
{
    mappings_are_locked = sandbox_allows(CALLS_UNLOCK) && new_mappings_are_locked();
    FILE *maps = mappings_are_locked ? fopen("/proc/self/maps", "rce") : NULL;
    if (!maps)
        return;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, maps) > 0;)
        unlock_if_ours(image_current(), line);
    free(line);
    fclose(maps);
}

EXPORT int mlockall(int flags)
{
    if ((flags & ~(MCL_FUTURE | MCL_ONFAULT)) != MCL_CURRENT ||
        !sandbox_allows(CALLS_USUAL | CALLS_UNLOCK))
        return lock_all(flags);
    critical_section saved;
    critical_section_enter(&saved);
    FILE *maps = fopen("/proc/self/maps", "rce");
    const bool locked = maps && lock_listed(maps, flags) == 0;
    if (maps)
        fclose(maps);
    critical_section_leave(&saved);
    /* After a failure, the kernel's own answer is the right one. */
    return locked ? 0 : lock_all(flags);
}

EXPORT int munlockall(void)
{
    mappings_are_locked = false;
    return NEXT(munlockall)();
}
