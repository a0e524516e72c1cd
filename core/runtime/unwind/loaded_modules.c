#include "runtime/unwind/loaded_modules.h"

#include "runtime/unwind/file_frames.h"
#include "runtime/unwind/rules.h"

#include <errno.h>

/* Past this many modules all still works, but the others are described again and again. */
enum { MAX_MODULES = 4096 };
enum { VACANT = 0, CLAIMED = 1 };

typedef struct known_module {
    _Atomic uintptr_t start; /* or VACANT or CLAIMED */
    _Atomic uintptr_t end;
    _Atomic uint32_t described_in; /* the value of `image` then */
    _Atomic module_kind kind;
} known_module;

_Atomic uint32_t module_unloads;
address_range loader_code;

static known_module known[MAX_MODULES];
static _Atomic size_t known_count;
static uint32_t image; /* counts forks */
static _Atomic bool met_generated_code;

static void invalidate_caches(void)
{
    rules_clear();
    module_unloads++;
}

address_range modules_range(uintptr_t address)
{
    struct dl_find_object found;
    if (_dl_find_object(pointer_to(address), &found) != 0)
        return (address_range){0};
    const uintptr_t start = (uintptr_t)found.dlfo_map_start;
    return (address_range){start, (uintptr_t)found.dlfo_map_end - start};
}

#define OWN_PREFIX "libyprof_"

/* By its soname, since a library may be opened through a descriptor. */
bool modules_is_profilers(uintptr_t address)
{
    struct dl_find_object module;
    if (_dl_find_object(pointer_to(address), &module) != 0)
        return false;
    const struct link_map *map = module.dlfo_link_map;
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SONAME) {
            const char *names = dynamic_table(map, DT_STRTAB);
            return strncmp(names + entry->d_un.d_val, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
        }
    }
    return false;
}

void modules_start(void)
{
    image++;
    met_generated_code = false;
    loader_code = modules_range(_r_debug.r_ldbase);
    invalidate_caches();
}

void modules_detect_unloads(void)
{
    for (known_module *module = known; module < known + known_count; module++) {
        uintptr_t start = module->start;
        if (start <= CLAIMED)
            continue;
        const address_range now = modules_range(start);
        if (now.start == start && now.start + now.size == module->end)
            continue;
        /* In this order, so that no thread finds the table clean and the caches stale. */
        invalidate_caches();
        file_frames_drop(start);
        atomic_compare_exchange_strong(&module->start, &start, VACANT);
    }
}

static known_module *find_known(uintptr_t start, uintptr_t end)
{
    for (known_module *module = known; module < known + known_count; module++)
        if (module->start == start && module->end == end)
            return module;
    return NULL;
}

static void add_known(uintptr_t start, uintptr_t end, module_kind kind)
{
    for (size_t i = 0; i < MAX_MODULES; i++) {
        uintptr_t vacant = VACANT;
        if (known[i].start != VACANT ||
            !atomic_compare_exchange_strong(&known[i].start, &vacant, CLAIMED))
            continue;
        known[i].end = end;
        known[i].kind = kind;
        known[i].described_in = image;
        known[i].start = start;
        size_t count = known_count;
        while (count <= i && !atomic_compare_exchange_weak(&known_count, &count, i + 1)) {
        }
        return;
    }
}

static void note_generated_code(void)
{
    if (met_generated_code)
        return;
    unwind_send_note(&(uint64_t){NOTE_GENERATED}, sizeof(uint64_t), true);
    met_generated_code = true;
}

bool unwind_met_generated_code(void)
{
    return met_generated_code;
}

/* Threads that race here each send the note, which the host takes once. */
module_kind modules_find(uintptr_t address, struct dl_find_object *found, note_buffer *buffer)
{
    if (_dl_find_object(pointer_to(address), found) != 0) {
        note_generated_code();
        return MODULE_NONE;
    }
    const uintptr_t start = (uintptr_t)found->dlfo_map_start;
    const uintptr_t end = (uintptr_t)found->dlfo_map_end;
    known_module *module = find_known(start, end);
    if (!module) {
        modules_detect_unloads();
        const module_kind kind = describe_module(found, false, buffer);
        add_known(start, end, kind);
        return kind;
    }
    if (module->described_in != image) {
        describe_module(found, true, buffer);
        module->described_in = image;
    }
    return module->kind;
}

/* Captures detect every unload when the loader next allocates. This is for sessions that do not
 * capture every allocation. */
__attribute__((visibility("default"))) int dlclose(void *handle)
{
    int (*const next)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "dlclose");
    const int result = next(handle);
    const int saved_errno = errno;
    modules_detect_unloads();
    errno = saved_errno;
    return result;
}
