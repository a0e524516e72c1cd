#include "runtime/hooks/hooks.h"

#include <gnu/lib-names.h>
#include <sys/auxv.h>

#include "runtime/hooks/plans.h"
#include "runtime/hooks/stubs.h"
#include "runtime/process_image.h"
#include "runtime/process_lock.h"
#include "runtime/unwind/loaded_modules.h"

enum { MAX_SETS = 16, MAX_MODULES = 4096, MAX_MESSAGE = 512 };

extern const yprof_runtime yprof_runtime_1;

typedef struct loaded_module {
    const struct link_map *map;
    const void *dynamic; /* identifies it, also once it is gone */
    uint64_t key;
    bool seen, pending;
} loaded_module;

static known_set sets[MAX_SETS];
static _Atomic uint32_t set_count;
static loaded_module modules[MAX_MODULES];
static size_t module_count;
static const struct r_debug_extended *namespaces;
static yprof_lock lock;

/* A filter may also be installed through the C library's handle, as Python's ctypes does it. */
static yprof_hook sandbox_hooks[2];
static const yprof_hook_set sandbox_set = {
    sizeof sandbox_set,
    &(const yprof_hook_group){"the C library", sandbox_hooks, 2, YPROF_HOOK_OPTIONAL},
    1,
};

/* ---- The modules ---- */

/* The program may have its own copy of _r_debug, which the loader does not keep up. */
static const struct r_debug_extended *find_namespaces(void)
{
    for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return pointer_to(entry->d_un.d_ptr);
    return (const struct r_debug_extended *)&_r_debug;
}

static const struct r_debug_extended *next_namespace(const struct r_debug_extended *space)
{
    return space->base.r_version >= 2 ? space->r_next : NULL;
}

/* dlsym would first run the constructors of what the library needs. */
static void *find_export(const struct link_map *map, const char *name)
{
    const uint32_t *table = dynamic_table(map, DT_GNU_HASH);
    const ElfW(Sym) *symbols = dynamic_table(map, DT_SYMTAB);
    const char *names = dynamic_table(map, DT_STRTAB);
    if (!table || !table[0])
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(uintptr_t) / sizeof(uint32_t));
    const uint32_t *chains = buckets + table[0] - table[1];
    for (uint32_t i = buckets[hash % table[0]]; i; i = chains[i] & 1 ? 0 : i + 1)
        if ((chains[i] ^ hash) >> 1 == 0 && strcmp(names + symbols[i].st_name, name) == 0)
            return pointer_to(map->l_addr + symbols[i].st_value);
    return NULL;
}

static __typeof__(&yprof_start_hooks) start_function_of(const struct link_map *map)
{
    return (__typeof__(&yprof_start_hooks))find_export(map, "yprof_start_hooks");
}

static bool is_hookable(const struct link_map *map)
{
    const bool is_vdso = map->l_addr && map->l_addr == getauxval(AT_SYSINFO_EHDR);
    return !is_vdso && map->l_ld != _DYNAMIC && !start_function_of(map);
}

/* The search starts where the last one ended, since the lists keep their order. False if there are
 * too many. */
static bool see_module(const struct link_map *map, size_t *next)
{
    for (size_t tried = 0; tried < module_count; tried++) {
        loaded_module *module = &modules[(*next)++ % module_count];
        if (module->dynamic == map->l_ld)
            return module->seen = true;
    }
    if (module_count == MAX_MODULES)
        return false;
    modules[module_count++] = (loaded_module){map, map->l_ld, .seen = true, .pending = true};
    return true;
}

/* False if there are too many. */
static bool update_modules(void)
{
    bool all = true;
    size_t next = 0;
    for (const struct r_debug_extended *space = namespaces; space; space = next_namespace(space))
        for (const struct link_map *map = space->base.r_map; map; map = map->l_next)
            all &= !map->l_ld || see_module(map, &next);
    size_t kept = 0;
    for (const loaded_module *module = modules; module < modules + module_count; module++) {
        if (module->seen) {
            modules[kept] = *module;
            modules[kept++].seen = false;
        } else {
            stubs_drop((uintptr_t)module->dynamic);
        }
    }
    module_count = kept;
    return all;
}

/* ---- Hooking them ---- */

static void report_failure(const struct link_map *map, const char *cause)
{
    static char text[MAX_MESSAGE];
    const char *name = *map->l_name ? basename(map->l_name) : "its executable";
    char *end = mempcpy(stpcpy(text, "has nothing hooked in "), name, strnlen(name, NAME_MAX));
    stpcpy(stpcpy(end, ": "), cause);
    yprof_runtime_1.heap_incomplete(text);
}

static bool is_for(uint32_t set, const loaded_module *module)
{
    if (sets[set].set == &sandbox_set)
        return module->pending && strcmp(basename(module->map->l_name), LIBC_SO) == 0;
    return module->pending && (set != LOADER_SET || module->map->l_addr == _r_debug.r_ldbase);
}

/* False if the host gives no plan. */
static bool hook_module(uint32_t set, loaded_module *module, bool apply)
{
    const hook_plan *plan = plans_get(&sets[set], module->map, &module->key);
    if (!plan) {
        report_failure(module->map, "yprof did not answer");
        return false;
    }
    const char *missed = (const char *)&plan->patches[plan->count];
    if (*missed)
        yprof_runtime_1.heap_incomplete(missed);
    const stub_job job = {module->map, sets[set].set, set, plan, apply || set == LOADER_SET};
    const char *failure = plan->groups ? stubs_build(&job) : NULL;
    if (failure)
        report_failure(module->map, failure);
    return true;
}

typedef enum hook_step { ASK_FOR_PLANS, BUILD_STUBS, APPLY_PATCHES } hook_step;

/* All requests go out before the first wait. */
static void hook_pending(hook_step last)
{
    loaded_module *const end = modules + module_count;
    for (uint32_t set = 0; set < set_count; set++)
        sets[set].sent = false;
    for (loaded_module *module = modules; module < end; module++) {
        module->pending = module->pending && is_hookable(module->map);
        if (module->pending && !sandbox_allows(CALLS_FILES | CALLS_MEMORY)) {
            report_failure(module->map, FORBIDDEN_BY_FILTER);
            module->pending = false;
        }
        if (module->pending)
            module->key = plans_module_key(module->map);
        for (uint32_t set = 0; set < set_count; set++)
            if (is_for(set, module))
                plans_ask(&sets[set], module->map, module->key);
    }
    bool answered = last != ASK_FOR_PLANS;
    for (uint32_t set = 0; set < set_count; set++)
        for (loaded_module *module = modules; answered && module < end; module++)
            answered = !is_for(set, module) || hook_module(set, module, last == APPLY_PATCHES);
    stubs_finish();
}

/* With `all`, those that were known are looked at again. */
static void hook_modules(bool all, hook_step last)
{
    if (!update_modules())
        yprof_runtime_1.heap_incomplete("has too many libraries for all to be hooked");
    for (size_t i = 0; i < module_count; i++)
        modules[i].pending |= all;
    if (image_current())
        hook_pending(last);
    for (size_t i = 0; i < module_count; i++)
        modules[i].pending = false;
}

/* The loader calls this function for debuggers to break on, with its lock held: when it starts to
 * change a namespace, and again when it has mapped or unmapped the modules. No code of a new one
 * has run by then, but for the resolvers of its indirect functions. */
static void on_loader_event(void)
{
    for (const struct r_debug_extended *space = namespaces; space; space = next_namespace(space))
        if (space->base.r_state != RT_CONSISTENT)
            return;
    process_lock_take(&lock);
    modules_detect_unloads(); /* after attaching, our dlclose is not called */
    hook_modules(false, APPLY_PATCHES);
    process_lock_release(&lock);
}

static const yprof_hook_set loader_set = {
    sizeof loader_set,
    &(const yprof_hook_group){"the loader", &(const yprof_hook){"_dl_debug_state", on_loader_event},
                              1},
    1,
};

/* ---- Starting ---- */

void hooks_add(const yprof_hook_set *set)
{
    if (!set_count)
        sets[set_count++] = plans_know_set(&loader_set);
    for (uint32_t i = 0; i < set_count; i++)
        if (sets[i].set == set)
            return;
    const known_set known = plans_know_set(set);
    if (!known.hash || set_count == MAX_SETS) {
        yprof_runtime_1.heap_incomplete("has more hooks than yprof can take");
        return;
    }
    sets[set_count] = known;
    set_count++;
}

static void start_libraries(hook_step last)
{
    process_lock_take(&lock);
    namespaces = find_namespaces();
    for (const struct link_map *map = namespaces->base.r_map; map; map = map->l_next)
        if (start_function_of(map))
            start_function_of(map)(&yprof_runtime_1);
    if (set_count && last == APPLY_PATCHES) { /* attaching hooks all the interposed functions */
        sandbox_hooks[0] = prctl_hook();
        sandbox_hooks[1] = syscall_hook();
        hooks_add(&sandbox_set);
    }
    if (set_count)
        hook_modules(true, last);
    process_lock_release(&lock);
}

__attribute__((constructor)) void hooks_start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    if (image_current())
        start_libraries(APPLY_PATCHES);
}

void hooks_prepare(bool only_ask)
{
    start_libraries(only_ask ? ASK_FOR_PLANS : BUILD_STUBS);
}

bool hooks_cover(const yprof_hook_set *set, uint32_t groups, const void *address)
{
    const uintptr_t at = (uintptr_t)address;
    for (const stub_area *area = stub_areas.areas; area < stub_areas.areas + stub_areas.count;
         area++)
        if (area->stubs && area->groups & groups && sets[area->set].set == set &&
            at >= area->module_start && at < area->module_end)
            return true;
    return false;
}
