/* For where entries cannot be patched: the C library's standard names lead to the same hooks. Only
 * callers that the loader binds to these are seen. */
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>

#include "hooks/blocks.h"
#include "hooks/mappings.h"
#include "hooks/signal_stack.h"

extern const yprof_runtime yprof_runtime_1;

#define NAMES(NAME)                                                                                \
    NAME(malloc, hook_allocate_1)                                                                  \
    NAME(calloc, hook_allocate_array_1)                                                            \
    NAME(realloc, hook_resize_2)                                                                   \
    NAME(reallocarray, hook_resize_array_2)                                                        \
    NAME(posix_memalign, hook_posix_memalign)                                                      \
    NAME(aligned_alloc, hook_allocate_2)                                                           \
    NAME(memalign, hook_allocate_2)                                                                \
    NAME(valloc, hook_allocate_1)                                                                  \
    NAME(pvalloc, hook_allocate_1)                                                                 \
    NAME(free, hook_free)                                                                          \
    NAME(mmap, hook_mmap)                                                                          \
    NAME(mmap64, hook_mmap)                                                                        \
    NAME(munmap, hook_munmap)                                                                      \
    NAME(mremap, hook_mremap)                                                                      \
    NAME(mprotect, hook_mprotect)                                                                  \
    NAME(shmat, hook_shmat)                                                                        \
    NAME(shmdt, hook_shmdt)                                                                        \
    NAME(sigaltstack, hook_sigaltstack)

#define DECLARE(name, hook) static yprof_definition next_##name;
NAMES(DECLARE)

static const void *module_of(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

bool is_allocators_code(const void *address)
{
    return module_of(address) == module_of((const void *)next_malloc.original);
}

static bool leads_here(const char *name)
{
    return module_of(dlsym(RTLD_DEFAULT, name)) == module_of(&hooks);
}

/* No allocator has a sigaltstack, so that leads elsewhere only if this library came late. */
static void check_allocator(void)
{
    const bool has_malloc = leads_here("malloc");
    if (!has_malloc && !leads_here("sigaltstack"))
        hooks.runtime.refuse("is already running, so it cannot be hooked by name; leave out "
                             "malloc.hooks=names, or start it under yprof");
    else if (!has_malloc)
        hooks.runtime.refuse(
            "has an allocator linked in, which cannot be hooked by name; leave out "
            "malloc.hooks=names, or build it without that allocator");
    else if (!is_allocators_code(gnu_get_libc_version()))
        hooks.runtime.heap_incomplete(
            "has an allocator whose own functions and operators cannot be "
            "hooked by name");
}

/* The first call may come before any constructor. No thread can start without an allocation, so
 * there is only one. */
static void start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    const int error = errno;
#define FIND(name, hook) next_##name.original = (void (*)(void))dlsym(RTLD_NEXT, #name);
    NAMES(FIND)
    yprof_own_depth++;
    if (!has_sanitizer())
        hooks_start(&yprof_runtime_1);
    yprof_own_depth--;
    errno = error;
}

__attribute__((constructor)) static void start_program(void)
{
    start();
    if (has_sanitizer())
        hooks_start(&yprof_runtime_1);
    else
        check_allocator();
}

INLINE word pass_on(hook_fn *hook, const yprof_definition *next, word a, word b, word c, word d,
                    word e, word f)
{
    /* gcc 16 crashes on moving a constant address into a floating-point register. */
    __asm__("" : "+r"(next));
    yprof_hooked hooked;
    __builtin_memcpy(&hooked, &next, sizeof hooked);
    return LIKELY(hooks.heap) ? hook(ARGUMENTS) : call_original(ARGUMENTS);
}

#define DEFINE(name, hook)                                                                         \
    EXPORT any_fn exported_##name __asm__(#name);                                                  \
    word exported_##name(word a, word b, word c, word d, word e, word f)                           \
    {                                                                                              \
        if (!LIKELY(hooks.heap))                                                                   \
            start();                                                                               \
        return next_##name.original ? pass_on(hook, &next_##name, a, b, c, d, e, f) : 0;           \
    }
NAMES(DEFINE)
