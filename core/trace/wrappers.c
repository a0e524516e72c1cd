/* Which functions only pass an allocation or a wait on, and so are never its site. */
#include <yprof/waits.h>

#include "trace/names.h"

enum { UNDECIDED, SITE, WRAPPER };

/* clang-format off */
static const char *const known_wrappers[] = {
    /* C */
    "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign", "memalign",
    "valloc", "pvalloc", "mmap", "mmap64", "mremap", "strdup", "strndup", "wcsdup", "asprintf",
    "vasprintf", "__asprintf*", "__vasprintf*", "__strdup", "__strndup", "__libc_*alloc*",
    "fopen", "fopen64", "__fopen_internal", "fdopen", "getline", "getdelim", "realpath", "opendir",
    "opendir_tail", "__alloc_dir",
    "mallocx", "rallocx", "je_*alloc*", "tc_*alloc*", "tc_new*", "mi_*alloc*", "mi_new*",
    "zmalloc", "zcalloc", "zrealloc", "z*alloc_usable", "ztry*alloc",
    "xmalloc", "xcalloc", "xrealloc", "xreallocarray", "xzalloc", "xnmalloc", "xnrealloc",
    "x2realloc", "x2nrealloc", "xpalloc", "ximalloc", "xirealloc", "xstrdup", "xstrndup", "xmemdup",
    "g_malloc*", "g_realloc*", "g_try_malloc*", "g_try_realloc*", "g_strdup*", "g_strndup",
    "g_memdup*", "g_slice_alloc*", "CRYPTO_malloc", "CRYPTO_zalloc", "CRYPTO_realloc",
    "av_malloc*", "av_calloc", "av_realloc*", "yprof_pool_allocate", "vkAllocateMemory",
    /* C++ */
    "operator new*", "std::allocator<*", "std::allocator_traits<*", "std::__new_allocator<*",
    "__gnu_cxx::new_allocator<*", "__gnu_cxx::__alloc_traits<*", "std::__1::allocator<*",
    "std::__1::allocator_traits<*", "std::__1::__libcpp_allocate*",
    "std::__1::__libcpp_operator_new*", "std::__1::__allocate_at_least*",
    /* Their containers and owners, whose users are the ones to know about */
    "std::*vector<*", "std::_Vector_base<*", "std::*basic_string<*", "std::string::*",
    "std::*deque<*", "std::_Deque_base<*", "std::*list<*", "std::*_List_base<*", "std::_Rb_tree<*",
    "std::*map<*", "std::*set<*", "std::_Hashtable<*", "std::__detail::_Hashtable_alloc<*",
    "std::__detail::_Map_base<*", "std::__detail::_Insert*", "std::__detail::_AllocNode<*",
    "std::__1::__tree<*", "std::__1::__hash_table<*", "std::__1::__split_buffer<*",
    "std::*make_unique<*", "std::*make_shared<*", "std::*allocate_shared<*", "std::*shared_ptr<*",
    "std::__shared_count<*", "std::__allocate_guarded<*", "std::operator+<*", "std::pair<*",
    "std::_Construct<*", "std::*uninitialized_*", "std::__do_uninit_*", "std::function<*",
    "std::_Function_base::*", "std::*stringbuf<*", "std::*stringstream<*", "std::basic_streambuf<*",
    "std::__ostream_insert<*", "std::operator<<*",
    "llvm::SmallVector*", "llvm::allocate_buffer", "llvm::safe_*alloc",
    /* Rust */
    "alloc::*", "<alloc::*", "<* as core::alloc::global::GlobalAlloc>::*",
    "__rust_alloc*", "__rust_realloc", "__rdl_*", "__rg_*", "__rustc*::__r*",
    "std::sys::*alloc::*", "hashbrown::*", "<hashbrown::*", "std::collections::*",
    "<std::collections::*", "<core::*", "core::fmt::*", "core::iter::*", "core::ops::*",
    "core::option::*", "core::result::*", "<T as *", "<[*", "<&T as *", "<&mut alloc::*", "<str as *",
    "<char as *", "<u8 as *", "<u32 as *", "<u64 as *", "<usize as *", "<i32 as *", "<i64 as *",
    /* Interpreters and databases */
    "Perl_safesys*alloc", "PyMem_*alloc", "_PyMem_*alloc", "PyObject_*alloc", "_PyObject_*alloc",
    "sqlite3Malloc*", "sqlite3MemMalloc", "sqlite3MemRealloc", "sqlite3Realloc", "sqlite3DbMalloc*",
    "sqlite3DbRealloc*", "sqlite3_malloc*", "sqlite3_realloc*", "l_alloc", "luaM_*",
};
/* clang-format on */

/* Unlike fnmatch, this leaves [ and ? alone, which names contain. Parameters may follow. */
static bool matches(const char *pattern, const char *name)
{
    const char *star = NULL;
    const char *resume = NULL;
    while (*pattern || (*name && *name != '(')) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = name;
        } else if (*name && *pattern == *name) {
            pattern++;
            name++;
        } else if (star && *resume) {
            pattern = star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return true;
}

static bool is_listed(const yprof_names *names, const char *name)
{
    for (size_t i = 0; i < YPROF_COUNT(known_wrappers); i++)
        if (*known_wrappers[i] == *name && matches(known_wrappers[i], name))
            return true;
    YPROF_EACH (pattern, &names->wrapper_patterns)
        if (matches(*pattern, name))
            return true;
    return false;
}

bool names_is_wrapper(yprof_names *names, uint32_t function)
{
    if (function >= names->wrapper_verdicts.count)
        YPROF_RESIZE(&names->wrapper_verdicts, (size_t)function + 1);
    uint8_t *verdict = &names->wrapper_verdicts.items[function];
    if (*verdict == UNDECIDED)
        *verdict = is_listed(names, names_text(names, function)) ? WRAPPER : SITE;
    return *verdict == WRAPPER;
}

void names_add_wrapper(yprof_names *names, const char *pattern)
{
    YPROF_PUSH(&names->wrapper_patterns, yprof_copy(pattern));
    names->wrapper_verdicts.count = 0;
}

/* ---- Waits ---- */

static const char *module_of(yprof_names *names, uint32_t location_id)
{
    return names_text(names, names->locations.items[location_id].module);
}

bool names_is_wait(yprof_names *names, uint32_t location_id)
{
    return strcmp(module_of(names, location_id), YPROF_WAIT_MODULE) == 0;
}

static bool matches_any(const char *const *patterns, const char *name)
{
    while (*patterns && !matches(*patterns, name))
        patterns++;
    return *patterns;
}

bool names_passes_wait_on(yprof_names *names, uint32_t location_id, uint32_t depth)
{
    static const char *const modules[] = {YPROF_WAIT_MODULE, "*/libc.so.*", "*/libstdc++.so*",
                                          "*/libc++.so*",    "*libyprof_*", NULL};
    static const char *const functions[] = {"std::*",      "<std::*",     "core::*", "parking_lot*",
                                            "__gthread_*", "__glibcxx_*", NULL};
    /* The C library's headers wrap some of its functions. */
    static const char *const files[] = {"*/include/*bits/*.h", NULL};
    size_t count = 0;
    const symbol frame = names_symbols(names, location_id, &count)[depth];
    const char *function = names_text(names, frame.function);
    /* Without debug information, a thread's own function may show only as this one. */
    if (matches("std::thread::_State_impl<*", function))
        return false;
    return matches_any(modules, module_of(names, location_id)) ||
           matches_any(functions, function) || matches_any(files, names_text(names, frame.file));
}
