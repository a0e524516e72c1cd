/* The memory that the program maps for itself: not files, and not what its allocator or the C
 * library maps. The runtime learns what the allocator maps, for snapshots. */
#include "mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "../settings.h"
#include "regions.h"

/* Guards the regions. It is held during mremap, since the range that this gives up is known only
 * afterwards, and whoever gets that range next must wait until that is recorded. */
static yprof_lock lock;

enum { SBRK = -1 }; /* stands for a system call's number */

/* A call under way, through its own function or through `syscall`. */
typedef struct mapping_call {
    void (*original)(void);
    bool raw;
    long number;
    word argument[6];
    const void *caller;
} mapping_call;

static word make_call(const mapping_call *call)
{
    typedef word raw_fn(long number, word a, word b, word c, word d, word e, word f);
    const word *at = call->argument;
    const void *interrupted = yprof_outer_call;
    yprof_outer_call = call->caller;
    const word result =
        call->raw
            ? ((raw_fn *)call->original)(call->number, at[0], at[1], at[2], at[3], at[4], at[5])
            : ((any_fn *)call->original)(at[0], at[1], at[2], at[3], at[4], at[5]);
    yprof_outer_call = interrupted;
    return result;
}

/* Returns errno, for `end_update`. */
static int begin_update(void)
{
    const int error = errno;
    hooks.runtime.lock(&lock);
    return error;
}

static void end_update(int error)
{
    hooks.runtime.unlock(&lock);
    errno = error;
}

/* ---- Between begin_update and end_update ---- */

static page_range pages_of(word start, size_t length)
{
    const size_t page = (size_t)getpagesize();
    return (page_range){start, start + (length + page - 1) / page * page};
}

/* Few programs have shared memory, and the others' traces get no heap for it. */
static uint32_t heap_of(region memory)
{
    return memory.shared ? hooks.runtime.heap(HEAP_SHARED, YPROF_HEAP_RANGES) : hooks.mmap_heap;
}

/* The first region within the span that lies after this one. */
static region next_region(region after, page_range within)
{
    return regions_first((page_range){after.pages.end, within.end});
}

/* The runtime drops what it takes for the profiler's own, if a handler interrupted a record. */
#define AS_PROGRAM(call) (yprof_own_depth--, (call), yprof_own_depth++)

static void report_closed(region part)
{
    const uint32_t heap = heap_of(part);
    AS_PROGRAM(
        hooks.runtime.range_freed(heap, part.pages.start, part.pages.end - part.pages.start));
}

static void forget(page_range pages)
{
    for (region part = regions_first(pages); part.pages.end; part = next_region(part, pages))
        if (!part.closed)
            report_closed(part);
    regions_remove(pages);
    hooks.runtime.allocator_unmapped(pages.start, pages.end - pages.start);
}

static void remember(region added, size_t length, const void *caller)
{
    const uint32_t heap = heap_of(added);
    if (!regions_add(added))
        hooks.runtime.heap_incomplete("has more mappings than there is memory to keep track of");
    else if (!added.closed)
        AS_PROGRAM(hooks.runtime.allocated(heap, added.pages.start, length, caller));
}

/* False for a file on a disk, or a device. Only files that live in memory can have seals. */
static bool is_memory(int flags, int file, bool *shared)
{
    struct stat status;
    if (flags & MAP_ANONYMOUS)
        return true;
    if (!hooks.runtime.may_examine_files() || fstat(file, &status) != 0)
        return false;
    if (S_ISCHR(status.st_mode))
        return status.st_rdev == makedev(1, 5); /* /dev/zero */
    *shared = flags & MAP_SHARED && fcntl(file, F_GET_SEALS) >= 0;
    return *shared;
}

/* ---- The calls ---- */

static word record_mmap(const mapping_call *call)
{
    const word start = make_call(call);
    if (start == (word)MAP_FAILED)
        return start;
    const int error = begin_update();
    const size_t length = call->argument[1];
    region added = {pages_of(start, length), .closed = (int)call->argument[2] == PROT_NONE};
    forget(added.pages);
    if (is_memory((int)call->argument[3], (int)call->argument[4], &added.shared))
        remember(added, length, call->caller);
    end_update(error);
    return start;
}

static word record_munmap(const mapping_call *call)
{
    const word start = call->argument[0];
    const size_t length = call->argument[1];
    if (length && start % (word)getpagesize() == 0 && length < ~start) {
        const int error = begin_update();
        forget(pages_of(start, length));
        end_update(error);
    }
    return make_call(call);
}

static word record_mremap(const mapping_call *call)
{
    const word old = call->argument[0];
    const size_t length = call->argument[2];
    errno = begin_update();
    const word interrupted = yprof_moving_block;
    yprof_moving_block = old;
    const word start = make_call(call);
    const int error = errno;
    if (start != (word)MAP_FAILED) {
        region moved = regions_first(pages_of(old, 1));
        const bool known = moved.pages.end;
        if (!(call->argument[3] & MREMAP_DONTUNMAP))
            forget(pages_of(old, call->argument[1]));
        moved.pages = pages_of(start, length);
        forget(moved.pages);
        if (known)
            remember(moved, length, call->caller);
    }
    yprof_moving_block = interrupted;
    end_update(error);
    return start;
}

static word record_mprotect(const mapping_call *call)
{
    const word result = make_call(call);
    if ((int)result != 0)
        return result;
    const int error = begin_update();
    const page_range pages = pages_of(call->argument[0], call->argument[1]);
    const bool closed = (int)call->argument[2] == PROT_NONE;
    for (region part = regions_first(pages); part.pages.end; part = next_region(part, pages)) {
        if (part.closed != closed) {
            forget(part.pages);
            part.closed = closed;
            remember(part, part.pages.end - part.pages.start, call->caller);
        }
    }
    end_update(error);
    return result;
}

static word record_shmat(const mapping_call *call)
{
    const word start = make_call(call);
    if (start == (word)-1)
        return start;
    const int error = begin_update();
    struct shmid_ds segment;
    if (!hooks.runtime.may_examine_segments()) {
        hooks.runtime.heap_incomplete("has shared memory whose size its seccomp filter hides");
    } else if (shmctl((int)call->argument[0], IPC_STAT, &segment) == 0) {
        const region added = {pages_of(start, segment.shm_segsz), .shared = true};
        forget(added.pages);
        remember(added, segment.shm_segsz, call->caller);
    }
    end_update(error);
    return start;
}

static word record_shmdt(const mapping_call *call)
{
    errno = begin_update();
    const word result = make_call(call);
    const int error = errno;
    const region segment = regions_first((page_range){call->argument[0], UINTPTR_MAX});
    if ((int)result == 0 && segment.shared && segment.pages.start == call->argument[0])
        forget(segment.pages);
    end_update(error);
    return result;
}

/* For brk and sbrk. The break need not lie at a page's edge, so these are no regions. */
static word record_break(const mapping_call *call)
{
    errno = begin_update();
    const word before = (word)sbrk(0);
    const word result = make_call(call);
    const int error = errno;
    const word after = (word)sbrk(0);
    /* The allocator may have moved the break meanwhile, in another thread. */
    const bool relative = call->number != SYS_brk;
    const word start = relative ? result : before;
    const word end = relative ? result + call->argument[0] : after;
    if (start != (word)-1 && end > start)
        AS_PROGRAM(hooks.runtime.allocated(hooks.mmap_heap, start, end - start, call->caller));
    else if (start != (word)-1 && end < start)
        AS_PROGRAM(hooks.runtime.range_freed(hooks.mmap_heap, end, start - end));
    end_update(error);
    return result;
}

/* The C library maps threads' stacks from the same code, and those are not the allocator's. */
static word follow_allocator(long number, PARAMETERS)
{
    if (number == SYS_munmap || number == SYS_mremap)
        hooks.runtime.allocator_unmapped(a, pages_of(a, b).end - a);
    const word result = call_original(ARGUMENTS);
    if (result == (word)MAP_FAILED)
        return result;
    if (number == SYS_mmap && (d & (MAP_ANONYMOUS | MAP_STACK)) == MAP_ANONYMOUS)
        hooks.runtime.allocator_mapped(result, pages_of(0, b).end);
    else if (number == SYS_mremap)
        hooks.runtime.allocator_mapped(result, pages_of(0, c).end);
    else if (number == SBRK && (intptr_t)a > 0)
        hooks.runtime.allocator_mapped(result, a);
    else if (number == SBRK && a)
        hooks.runtime.allocator_unmapped(result + a, -a);
    return result;
}

/* ---- The hooks ---- */

typedef enum caller_kind { BY_PROGRAM, BY_ALLOCATOR, BY_OTHER } caller_kind;

INLINE caller_kind who_calls(void)
{
    if (!hooks.mmap_heap)
        return BY_OTHER;
    if (yprof_own_depth ? yprof_outer_call != NULL
                        : is_nested() || is_allocators_code(__builtin_return_address(0)))
        return hooks.sample ? BY_OTHER : BY_ALLOCATOR;
    return !yprof_own_depth && hooks.runtime.recording() ? BY_PROGRAM : BY_OTHER;
}

#define DEFINE_HOOK(name, number, record)                                                          \
    word name(PARAMETERS)                                                                          \
    {                                                                                              \
        const caller_kind caller = who_calls();                                                    \
        if (caller == BY_OTHER)                                                                    \
            return call_original(ARGUMENTS);                                                       \
        if (caller == BY_ALLOCATOR)                                                                \
            return follow_allocator(number, ARGUMENTS);                                            \
        return record(&(mapping_call){yprof_definition_of(hooked)->original,                       \
                                      false,                                                       \
                                      number,                                                      \
                                      {a, b, c, d, e, f},                                          \
                                      YPROF_CALLER});                                              \
    }

DEFINE_HOOK(hook_mmap, SYS_mmap, record_mmap)
DEFINE_HOOK(hook_munmap, SYS_munmap, record_munmap)
DEFINE_HOOK(hook_mremap, SYS_mremap, record_mremap)
DEFINE_HOOK(hook_mprotect, SYS_mprotect, record_mprotect)
DEFINE_HOOK(hook_shmat, SYS_shmat, record_shmat)
DEFINE_HOOK(hook_shmdt, SYS_shmdt, record_shmdt)
DEFINE_HOOK(hook_brk, SYS_brk, record_break)
DEFINE_HOOK(hook_sbrk, SBRK, record_break)

typedef word record_fn(const mapping_call *call);

INLINE record_fn *recorder_of(long number)
{
    switch (number) {
    case SYS_mmap:
        return record_mmap;
    case SYS_munmap:
        return record_munmap;
    case SYS_mremap:
        return record_mremap;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return record_mprotect;
    case SYS_shmat:
        return record_shmat;
    case SYS_shmdt:
        return record_shmdt;
    default:
        return NULL;
    }
}

/* The call's seventh word lies on the stack, if it was passed at all. Passing it on as a parameter
 * would write it back, over what may be a variable that another thread is changing. So these two
 * leave it where it is. */
__attribute__((noinline)) static word record_syscall(PARAMETERS)
{
    if (who_calls() != BY_PROGRAM)
        return call_original(ARGUMENTS);
    const word seventh = ((const word *)YPROF_CALLER)[2];
    return recorder_of((long)a)(&(mapping_call){yprof_definition_of(hooked)->original,
                                                true,
                                                (long)a,
                                                {b, c, d, e, f, seventh},
                                                YPROF_CALLER});
}

word hook_syscall(PARAMETERS)
{
    return recorder_of((long)a) ? record_syscall(ARGUMENTS) : call_original(ARGUMENTS);
}
