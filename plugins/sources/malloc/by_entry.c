/* Which functions are an allocator's, and the hook that each gets. */
#include <unistd.h>

#include "hooks/blocks.h"
#include "hooks/mappings.h"
#include "hooks/signal_stack.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HOOKS(array) .hooks = (array), .count = COUNT(array)
#define HOOK(name, function, ...)                                                                  \
    {                                                                                              \
        name, (void (*)(void))(function), __VA_ARGS__                                              \
    }

/* An allocator's inner functions, which a compiler may have inlined, copied or left too short. */
#define INNER (YPROF_HOOK_OPTIONAL | YPROF_HOOK_LOCAL | YPROF_HOOK_CLONES)

/* clang-format off */

static const yprof_hook libc_calls[] = {
    HOOK("malloc", hook_libc_malloc), HOOK("calloc", hook_libc_calloc), HOOK("free", hook_libc_free),
};

#define STANDARD_CALLS                                                                             \
    HOOK("malloc", hook_allocate_1), HOOK("free", hook_free),                                      \
    HOOK("calloc", hook_allocate_array_1), HOOK("realloc", hook_resize_2),                         \
    HOOK("reallocarray", hook_resize_array_2), HOOK("posix_memalign", hook_posix_memalign),        \
    HOOK("aligned_alloc", hook_allocate_2), HOOK("memalign", hook_allocate_2),                     \
    HOOK("valloc", hook_allocate_1), HOOK("pvalloc", hook_allocate_1), HOOK("cfree", hook_free),   \
    HOOK("free_sized", hook_free), HOOK("free_aligned_sized", hook_free)

static const yprof_hook standard_calls[] = {STANDARD_CALLS};

/* The names by which wrappers reach the C library. An allocator that replaces it may have them. */
static const yprof_hook libc_aliases[] = {
    HOOK("malloc", hook_allocate_1), HOOK("free", hook_free), HOOK("calloc", hook_allocate_array_1),
    HOOK("realloc", hook_resize_2), HOOK("memalign", hook_allocate_2), HOOK("cfree", hook_free),
    HOOK("valloc", hook_allocate_1), HOOK("pvalloc", hook_allocate_1),
};

/* The C++ library's other operators lead to these two and to free, or else to the program's own.
 * Those are not hooked: what they take from malloc is recorded there. */
static const yprof_hook library_operators[] = {
    HOOK("_Znwm", hook_library_new), HOOK("_ZnwmSt11align_val_t", hook_allocate_1),
};

static const yprof_hook new_failures[] = {
    HOOK("_ZSt15get_new_handlerv", hook_new_failed),
    HOOK("_ZSt15set_new_handlerPFvvE", hook_new_failed),
    HOOK("__cxa_allocate_exception", hook_new_failed),
};

/* An allocator's own operators, which need not call its other functions. */
#define OPERATOR(new_or_delete, rest, function)                                                    \
    HOOK("_Z" new_or_delete rest, function), HOOK("_Z" new_or_delete##_ARRAY rest, function)
#define NEW "nwm"
#define NEW_ARRAY "nam"
#define DELETE "dlPv"
#define DELETE_ARRAY "daPv"

static const yprof_hook allocator_operators[] = {
    OPERATOR(NEW, "", hook_allocate_1),
    OPERATOR(NEW, "RKSt9nothrow_t", hook_allocate_1),
    OPERATOR(NEW, "St11align_val_t", hook_allocate_1),
    OPERATOR(NEW, "St11align_val_tRKSt9nothrow_t", hook_allocate_1),
    OPERATOR(DELETE, "", hook_free),
    OPERATOR(DELETE, "m", hook_free),
    OPERATOR(DELETE, "RKSt9nothrow_t", hook_free),
    OPERATOR(DELETE, "St11align_val_t", hook_free),
    OPERATOR(DELETE, "mSt11align_val_t", hook_free),
    OPERATOR(DELETE, "St11align_val_tRKSt9nothrow_t", hook_free),
};

static const yprof_hook jemalloc_calls[] = {
    STANDARD_CALLS,
    HOOK("mallocx", hook_allocate_1), HOOK("rallocx", hook_resize_2), HOOK("xallocx", hook_xallocx),
    HOOK("dallocx", hook_free), HOOK("sdallocx", hook_free),
};

static const yprof_hook inner_functions[] = {
    HOOK("malloc_init_hard", hook_internal), HOOK("je_pages_map", hook_internal),
    HOOK("je_pages_commit", hook_internal), HOOK("je_malloc_default", hook_slow_path),
    HOOK("_Z20TCMalloc_SystemAllocmPmm", hook_internal),
    HOOK("_mi_malloc_generic", hook_slow_path), HOOK("mi_process_init", hook_internal),
    HOOK("mi_process_load", hook_internal), HOOK("mi_thread_init", hook_internal),
    HOOK("mi_reserve_os_memory_ex", hook_internal), HOOK("mi_heap_new", hook_internal),
    HOOK("mi_heap_new_ex", hook_internal), HOOK("mi_heap_new_in_arena", hook_internal),
    HOOK("mi_heap_theap", hook_internal),
};

static const yprof_hook tcmalloc_calls[] = {
    STANDARD_CALLS,
    HOOK("malloc_skip_new_handler", hook_allocate_1),
    HOOK("new", hook_allocate_1), HOOK("newarray", hook_allocate_1),
    HOOK("new_nothrow", hook_allocate_1), HOOK("newarray_nothrow", hook_allocate_1),
    HOOK("new_aligned", hook_allocate_1), HOOK("newarray_aligned", hook_allocate_1),
    HOOK("new_aligned_nothrow", hook_allocate_1), HOOK("newarray_aligned_nothrow", hook_allocate_1),
    HOOK("delete", hook_free), HOOK("deletearray", hook_free),
    HOOK("delete_sized", hook_free), HOOK("deletearray_sized", hook_free),
    HOOK("delete_nothrow", hook_free), HOOK("deletearray_nothrow", hook_free),
    HOOK("delete_aligned", hook_free), HOOK("deletearray_aligned", hook_free),
    HOOK("delete_sized_aligned", hook_free), HOOK("deletearray_sized_aligned", hook_free),
    HOOK("delete_aligned_nothrow", hook_free), HOOK("deletearray_aligned_nothrow", hook_free),
};

/* Most of mimalloc's have forms that take one of its heaps first, and forms with an alignment. */
#define WITH_HEAPS(name, plain, with_heap)                                                         \
    HOOK(name, plain), HOOK("heap_" name, with_heap), HOOK("theap_" name, with_heap)
#define WITH_ALIGNMENTS(name, plain, with_heap)                                                    \
    WITH_HEAPS(name, plain, with_heap), WITH_HEAPS(name "_aligned", plain, with_heap),             \
    WITH_HEAPS(name "_aligned_at", plain, with_heap)

static const yprof_hook mimalloc_calls[] = {
    STANDARD_CALLS,
    WITH_ALIGNMENTS("malloc", hook_allocate_1, hook_allocate_2),
    WITH_ALIGNMENTS("zalloc", hook_allocate_1, hook_allocate_2),
    WITH_ALIGNMENTS("calloc", hook_allocate_array_1, hook_allocate_array_2),
    WITH_ALIGNMENTS("realloc", hook_resize_2, hook_resize_3),
    WITH_ALIGNMENTS("rezalloc", hook_resize_2, hook_resize_3),
    WITH_ALIGNMENTS("recalloc", hook_resize_array_2, hook_resize_array_3),
    WITH_HEAPS("malloc_small", hook_allocate_1, hook_allocate_2),
    WITH_HEAPS("zalloc_small", hook_allocate_1, hook_allocate_2),
    WITH_HEAPS("mallocn", hook_allocate_array_1, hook_allocate_array_2),
    WITH_HEAPS("reallocn", hook_resize_array_2, hook_resize_array_3),
    WITH_HEAPS("reallocf", hook_resize_or_free_2, hook_resize_or_free_3),
    WITH_HEAPS("strdup", hook_copy_text, hook_copy_text),
    WITH_HEAPS("strndup", hook_copy_text, hook_copy_text),
    WITH_HEAPS("realpath", hook_realpath_2, hook_realpath_3),
    HOOK("mbsdup", hook_copy_text), HOOK("wcsdup", hook_copy_wide_text),
    HOOK("umalloc", hook_allocate_1), HOOK("umalloc_aligned", hook_allocate_1),
    HOOK("umalloc_small", hook_allocate_1), HOOK("uzalloc_aligned", hook_allocate_1),
    HOOK("uzalloc_small", hook_allocate_1), HOOK("ucalloc", hook_allocate_array_1),
    HOOK("urealloc", hook_resize_2), HOOK("reallocarr", hook_reallocarr),
    HOOK("aligned_recalloc", hook_resize_array_2),
    HOOK("aligned_offset_recalloc", hook_resize_array_2),
    HOOK("new", hook_allocate_1), HOOK("new_nothrow", hook_allocate_1),
    HOOK("new_aligned", hook_allocate_1), HOOK("new_aligned_nothrow", hook_allocate_1),
    HOOK("new_n", hook_allocate_array_1), HOOK("heap_alloc_new", hook_allocate_2),
    HOOK("heap_alloc_new_n", hook_allocate_array_2),
    HOOK("new_realloc", hook_resize_2), HOOK("new_reallocn", hook_resize_array_2),
    HOOK("free_size", hook_free), HOOK("free_aligned", hook_free), HOOK("free_small", hook_free),
    HOOK("free_size_aligned", hook_free), HOOK("ufree", hook_free),
    HOOK("heap_destroy", hook_heap_destroy, .companion = "heap_visit_blocks"),
};

/* Where mimalloc replaces malloc, it replaces these too. */
static const yprof_hook mimalloc_overrides[] = {
    HOOK("strdup", hook_copy_text), HOOK("strndup", hook_copy_text),
    HOOK("realpath", hook_realpath_2), HOOK("reallocf", hook_resize_or_free_2),
    HOOK("reallocarr", hook_reallocarr), HOOK("vfree", hook_free),
    HOOK("_aligned_malloc", hook_allocate_2),
};

static const yprof_hook mapping_calls[] = {
    HOOK("mmap", hook_mmap), HOOK("mmap64", hook_mmap), HOOK("munmap", hook_munmap),
    HOOK("mremap", hook_mremap), HOOK("mprotect", hook_mprotect),
    HOOK("pkey_mprotect", hook_mprotect), HOOK("shmat", hook_shmat), HOOK("shmdt", hook_shmdt),
    HOOK("brk", hook_brk), HOOK("sbrk", hook_sbrk),
};

static const yprof_hook signal_calls[] = {HOOK("sigaltstack", hook_sigaltstack)};

static const yprof_hook raw_calls[] = {HOOK("syscall", hook_syscall)};

/* clang-format on */

#define LIBC "libc.so."
#define JEMALLOC_SIGNATURE "malloc|mallocx free|sdallocx"
#define MIMALLOC_SIGNATURE "_mi_malloc_generic|mi_malloc|mi_malloc_aligned mi_free"

/* The groups up to FIRST_OTHER_GROUP fit only modules that do nothing but what an allocator or the
 * C library does. */
enum { FIRST_OTHER_GROUP = 3 };

static const yprof_hook_group allocator_groups[] = {
    {"glibc's allocator", HOOKS(libc_calls), .sonames = LIBC},
    {"an allocator", .signature = "malloc free", .sonames = "lib"},
    {"an allocator", .prefixes = "mi_ je_ tc_", .signature = "malloc free",
     .sonames = "libmimalloc libjemalloc libtcmalloc"},

    {"jemalloc", HOOKS(jemalloc_calls), YPROF_HOOK_LOCAL, "je_ _rjem_", JEMALLOC_SIGNATURE,
     .evidence = "<jemalloc>: Malformed conf string"},
    {"jemalloc", HOOKS(jemalloc_calls), YPROF_HOOK_LOCAL,
     .signature = JEMALLOC_SIGNATURE " mallocx|malloc_init_hard"},
    {"tcmalloc", HOOKS(tcmalloc_calls), YPROF_HOOK_LOCAL, "tc_", "malloc free malloc_size|new",
     .evidence = "tcmalloc.pageheap_unmapped_bytes"},
    {"mimalloc", HOOKS(mimalloc_calls), YPROF_HOOK_LOCAL, "mi_",
     "malloc|malloc_aligned|heap_malloc|zalloc free", .evidence = "mimalloc: warning: "},
    {"mimalloc", HOOKS(standard_calls), YPROF_HOOK_LOCAL,
     .signature = MIMALLOC_SIGNATURE " malloc free"},
    {"mimalloc", HOOKS(mimalloc_overrides), YPROF_HOOK_LOCAL,
     .signature = MIMALLOC_SIGNATURE " malloc free"},
    /* CPython carries one that it seldom uses, and then for its objects, like its usual pools. */
    {"mimalloc", .signature = "PyMem_RawMalloc"},
    {"an allocator", HOOKS(standard_calls), .signature = "malloc free"},
    {"an allocator", HOOKS(standard_calls), YPROF_HOOK_LOCAL,
     .signature = "malloc calloc realloc free memalign|posix_memalign|aligned_alloc"},
    {"an allocator", HOOKS(libc_aliases), .prefixes = "__libc_", .signature = "malloc free"},
    {"an allocator", HOOKS(allocator_operators), YPROF_HOOK_LOCAL,
     .signature = "malloc free mallocx|malloc_init_hard|tc_malloc|mi_free"},
    {"an allocator", HOOKS(inner_functions), INNER, "- _rjem_"},
    {"the C++ library", HOOKS(library_operators), .sonames = "libstdc++.so libc++.so libc++abi.so"},
    {"the C++ library", HOOKS(new_failures), YPROF_HOOK_OPTIONAL | YPROF_HOOK_LOCAL},
    {"the C library's signals", HOOKS(signal_calls), YPROF_HOOK_OPTIONAL, .sonames = LIBC},
};

/* tcmalloc has its own mmap, for the whole program. */
static const yprof_hook_group mapping_groups[] = {
    {"mmap", HOOKS(mapping_calls), .sonames = LIBC},
    {"mmap", HOOKS(raw_calls), .sonames = LIBC},
    {"mmap", HOOKS(mapping_calls), YPROF_HOOK_OPTIONAL},
};

static const yprof_hook_set allocators = {sizeof allocators, allocator_groups,
                                          COUNT(allocator_groups)};
static const yprof_hook_set mappings = {sizeof mappings, mapping_groups, COUNT(mapping_groups)};

bool is_allocators_code(const void *address)
{
    return hooks.runtime.is_hooked_module(&allocators, (1 << FIRST_OTHER_GROUP) - 1, address);
}

static bool constructed;

void yprof_start_hooks(const yprof_runtime *runtime)
{
    hooks.started_late = constructed;
    if (!hooks_start(runtime))
        return;
    /* The C library's constructor sets the environment. Only one library can come before it. */
    if (!constructed && environ)
        runtime->heap_incomplete(
            "has a library that is linked with -z initfirst, so what constructors "
            "allocated before yprof's is missing");
    runtime->hook(&allocators);
    if (hooks.mmap_heap)
        runtime->hook(&mappings);
}

extern const yprof_runtime yprof_runtime_1;

/* It runs before every other. With a sanitizer, the runtime's own constructor starts the hooks. */
__attribute__((constructor)) static void start_first(void)
{
    if (!has_sanitizer())
        yprof_runtime_1.start_hooks();
    constructed = true;
}
