/* A library opened with RTLD_DEEPBIND looks in the C library before the preloaded ones. So when a
 * program first asks for that, the C library's symbol table is made to point at the hooks. */
#include "deep_binding.h"

#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

#include "hooks.h"

static const char *const names[] = {
    "malloc", "calloc",  "realloc", "free",   "posix_memalign", "aligned_alloc", "memalign",
    "valloc", "pvalloc", "mmap",    "mmap64", "munmap",         "mremap",        "mprotect",
};

enum { NAME_COUNT = sizeof names / sizeof *names };

static _Atomic(void *) originals[NAME_COUNT];

static size_t index_of(const char *name)
{
    size_t i = 0;
    while (i < NAME_COUNT && strcmp(names[i], name) != 0)
        i++;
    return i;
}

void *redirected_original(const char *name)
{
    const size_t i = index_of(name);
    return i < NAME_COUNT ? originals[i] : NULL;
}

static void *dynamic_entry(const struct link_map *module, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = module->l_ld;
    while (entry->d_tag != tag)
        entry++;
    return (void *)entry->d_un.d_ptr;
}

static int first_segment_protection(const char *start)
{
    const ElfW(Phdr) *segment = (const void *)(start + ((const ElfW(Ehdr) *)start)->e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    return PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static void redirect(void)
{
    const struct link_map *module = module_of(&hooks);
    void *ours = UNRECORDED(dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD));
    struct dl_find_object libc;
    _dl_find_object((void *)hooks.malloc, &libc);
    const uintptr_t bias = libc.dlfo_link_map->l_addr;
    /* The linker puts the symbols in the first segment, straight before their names. */
    ElfW(Sym) *symbol = dynamic_entry(libc.dlfo_link_map, DT_SYMTAB);
    const char *text = dynamic_entry(libc.dlfo_link_map, DT_STRTAB);
    const size_t size = (size_t)(text - (const char *)libc.dlfo_map_start);
    const int protection = first_segment_protection(libc.dlfo_map_start);
    if (!ours || mprotect(libc.dlfo_map_start, size, protection | PROT_WRITE) != 0)
        return;
    for (; (const char *)(symbol + 1) <= text; symbol++) {
        const size_t i = index_of(text + symbol->st_name);
        /* Skip a function that another library interposes after the hook. */
        if (i < NAME_COUNT && find_next(names[i]) == (void *)(bias + symbol->st_value)) {
            originals[i] = (void *)(bias + symbol->st_value);
            symbol->st_value = (uintptr_t)find_shared(ours, names[i]) - bias;
        }
    }
    mprotect(libc.dlfo_map_start, size, protection);
}

/* It ends in a tail call, since the loader searches by the RUNPATH of whoever called. */
EXPORT void *dlopen(const char *file, int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const __auto_type next = NEXT(dlopen);
    if (flags & RTLD_DEEPBIND && hooks.heap && hooks.libc_allocates)
        pthread_once(&once, redirect);
    return next(file, flags);
}
