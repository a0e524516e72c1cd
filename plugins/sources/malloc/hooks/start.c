/* Starts the hooks at the first call, which may come before any constructor has run. */
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>

#include "../settings.h"
#include "deep_binding.h"
#include "hooks.h"
#include "operators.h"
#include "sampler.h"

THREAD_LOCAL const void *last_block;
THREAD_LOCAL bool finding_next;

/* What dlsym allocates while it looks for the allocator. It is never reused, so it stays zeroed. */
static _Alignas(16) char early_memory[16384];

/* Volatile, since dlsym is declared never to call back. */
static volatile size_t early_used;
static volatile bool finding_allocator;

static struct {
    __typeof__(&realloc) realloc;
    __typeof__(&free) free;
} allocator;

static bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early_memory < sizeof early_memory;
}

static void *bootstrap_malloc(size_t size)
{
    if (!finding_allocator) {
        hooks_start();
        return hooks.malloc(size);
    }
    if (size >= sizeof early_memory - early_used)
        return NULL;
    void *block = early_memory + early_used;
    early_used += (size | 15) + 1;
    return block;
}

static void *bootstrap_calloc(size_t count, size_t size)
{
    if (finding_allocator)
        return bootstrap_malloc(count * size);
    hooks_start();
    return hooks.calloc(count, size);
}

static void *bootstrap_realloc(void *block, size_t size)
{
    hooks_start();
    if (block && !is_early(block))
        return allocator.realloc(block, size);
    void *moved = hooks.malloc(size);
    if (block && moved) {
        const size_t max = (size_t)(early_memory + sizeof early_memory - (char *)block);
        memmove(moved, block, size < max ? size : max);
    }
    return moved;
}

static void bootstrap_free(void *block)
{
    hooks_start();
    if (block && !is_early(block))
        allocator.free(block);
}

hook_state hooks = {bootstrap_malloc, bootstrap_calloc, bootstrap_realloc, bootstrap_free};

const void *module_of(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

void *find_shared(void *scope, const char *name)
{
    void *found = UNRECORDED(dlsym(scope, name));
    if (scope == RTLD_NEXT && module_of(found) == module_of(&hooks))
        return redirected_original(name);
    /* The program must not find our failure in dlerror, and a look-up that succeeds clears it.
     * dlerror itself takes the locale's lock, which the hook's caller may hold. */
    if (!found)
        UNRECORDED(dlsym(RTLD_DEFAULT, YPROF_RUNTIME_SYMBOL));
    return found;
}

/* The library stays loaded, since its function is remembered. */
static void *find_private(const char *name)
{
    const struct link_map *ours = module_of(&hooks);
    for (const struct link_map *module = ours->l_next; module; module = module->l_next) {
        void *library = dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD);
        void *found = library ? find_shared(library, name) : NULL;
        if (found)
            return found;
        if (library)
            dlclose(library);
    }
    return NULL;
}

void *find_next(const char *name)
{
    const int error = errno;
    hooks_start();
    const bool outer = finding_next;
    finding_next = true;
    void *found = find_shared(RTLD_NEXT, name) ?: UNRECORDED(find_private(name));
    finding_next = outer;
    errno = error;
    return found;
}

static void find_allocator(void)
{
    finding_allocator = true;
    const __auto_type next_malloc = (__typeof__(&malloc))dlsym(RTLD_NEXT, "malloc");
    const __auto_type next_calloc = (__typeof__(&calloc))dlsym(RTLD_NEXT, "calloc");
    allocator.realloc = (__typeof__(&realloc))dlsym(RTLD_NEXT, "realloc");
    allocator.free = (__typeof__(&free))dlsym(RTLD_NEXT, "free");
    finding_allocator = false;

    hooks.malloc = next_malloc;
    hooks.calloc = next_calloc;
    if (!early_used) {
        hooks.realloc = allocator.realloc;
        hooks.free = allocator.free;
    }
    hooks.allocator = module_of(next_malloc);
    hooks.libc_allocates = hooks.allocator == module_of(gnu_get_libc_version());
}

/* The linker marks the ends of the section. */
extern next_slot __start_next_slots[] __attribute__((visibility("hidden")));
extern next_slot __stop_next_slots[] __attribute__((visibility("hidden")));

/* Before anything is recorded, since recording calls some of the hooks itself. */
static void fill_next_slots(void)
{
    for (next_slot *slot = __start_next_slots; slot < __stop_next_slots; slot++) {
        const bool other_allocator =
            strncmp(slot->name, "mi_", 3) == 0 || strncmp(slot->name, "tc_", 3) == 0;
        /* A look-up that fails is slow, and every process would make a hundred. */
        if (!slot->definition && !(other_allocator && hooks.libc_allocates))
            slot->definition = find_shared(RTLD_NEXT, slot->name);
    }
}

static void read_settings(void)
{
    const char *sample = hooks.runtime.setting(SETTING_SAMPLE);
    if (sample)
        sampler_start(strtoull(sample, NULL, 10), hooks.runtime.setting(SETTING_SEED));
    hooks.heap = hooks.runtime.heap(HEAP_MALLOC, 0);
    if (hooks.runtime.setting(SETTING_MMAP))
        hooks.mmap_heap = hooks.runtime.heap(HEAP_MMAP, YPROF_HEAP_RANGES);
}

/* Defined by the sanitizers that replace the allocator. They also replace most of the C library,
 * which does not work yet when their first allocation starts the hooks. */
__attribute__((weak)) size_t __sanitizer_get_allocated_size(const void *block);

/* No thread can start without an allocation, so there is only one. */
void hooks_start(void)
{
    if (hooks.started)
        return;
    hooks.started = true;
    const int error = errno;
    yprof_own_depth++;
    find_allocator();
    hooks.runtime = *yprof_runtime_find();
    if (!__sanitizer_get_allocated_size) {
        operators_start();
        fill_next_slots();
        read_settings();
    }
    yprof_own_depth--;
    errno = error;
}

/* AddressSanitizer would end the program, on finding a library ahead of its own. */
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* An executable that defines malloc comes before every library. It may still pass its calls on. */
static bool calls_reach_hooks(void)
{
    const __auto_type program_malloc = (__typeof__(&malloc))dlsym(RTLD_DEFAULT, "malloc");
    if (module_of(program_malloc) == module_of(&hooks))
        return true;
    last_block = NULL;
    sampler_restart();
    void *block = UNRECORDED(program_malloc(1));
    const bool reached = last_block;
    free(block);
    return reached;
}

__attribute__((constructor)) static void start_program(void)
{
    hooks_start();
    if (hooks.sample)
        sampler_follow_forks();
    if (__sanitizer_get_allocated_size)
        hooks.runtime.refuse("is built with a sanitizer, which replaces the allocator");
    else if (hooks.heap && !calls_reach_hooks())
        hooks.runtime.refuse("has an allocator linked in, whose malloc cannot be hooked; link the "
                             "allocator as a shared library");
}
