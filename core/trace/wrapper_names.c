/* What its name alone says of a function. */
#include <ctype.h>

#include "trace/wrappers.h"

/* clang-format off */
static const char *const standard[] = {
    /* C, and the allocators that replace its own */
    "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign", "memalign",
    "valloc", "pvalloc", "mmap", "mmap64", "mremap", "strdup", "strndup", "wcsdup", "asprintf",
    "vasprintf", "__asprintf*", "__vasprintf*", "__strdup", "__strndup", "__libc_*alloc*",
    "fopen", "fopen64", "__fopen_internal", "fdopen", "getline", "getdelim", "realpath", "opendir",
    "opendir_tail", "__alloc_dir",
    "mallocx", "rallocx", "je_*alloc*", "tc_*alloc*", "tc_new*", "mi_*alloc*", "mi_new*",
    "yprof_pool_allocate", "vkAllocateMemory",
    /* C++ */
    "operator new*", "std::allocator<*", "std::allocator_traits<*", "std::__new_allocator<*",
    "__gnu_cxx::new_allocator<*", "__gnu_cxx::__alloc_traits<*", "std::__1::allocator<*",
    "std::__1::allocator_traits<*", "std::__1::__libcpp_allocate*",
    "std::__1::__libcpp_operator_new*", "std::__1::__allocate_at_least*",
    /* Their containers and owners, whose users are the ones to know about */
    "std::*vector<*", "std::_Vector_base<*", "std::*basic_string<*", "std::string::*",
    "std::*deque<*", "std::_Deque_base<*", "std::*list<*", "std::*_List_base<*", "std::_Rb_tree<*",
    "std::*map<*", "std::*set<*", "std::_Hashtable<*", "std::__detail::*", "std::*basic_regex<*",
    "std::*regex_traits<*", "std::*regex_search<*", "std::*regex_match<*", "std::*regex_replace<*",
    "std::__1::__tree<*", "std::__1::__hash_table<*", "std::__1::__split_buffer<*",
    "std::*make_unique<*", "std::*make_shared<*", "std::*allocate_shared<*", "std::*shared_ptr<*",
    "std::__shared_count<*", "std::__allocate_guarded<*", "std::operator+<*", "std::pair<*",
    "std::_Construct<*", "std::*uninitialized_*", "std::__do_uninit_*", "std::function<*",
    "std::_Function_base::*", "std::*stringbuf<*", "std::*stringstream<*", "std::basic_streambuf<*",
    "std::__ostream_insert<*", "std::operator<<*",
    /* Rust */
    "alloc::*", "<alloc::*", "<* as core::alloc::global::GlobalAlloc>::*",
    "__rust_alloc*", "__rust_realloc", "__rdl_*", "__rg_*", "__rustc*::__r*",
    "std::sys::*alloc::*", "hashbrown::*", "<hashbrown::*", "std::collections::*",
    "<std::collections::*", "<core::*", "core::fmt::*", "core::iter::*", "core::ops::*",
    "core::option::*", "core::result::*", "<T as *", "<[*", "<&T as *", "<&mut alloc::*", "<str as *",
    "<char as *", "<u8 as *", "<u32 as *", "<u64 as *", "<usize as *", "<i32 as *", "<i64 as *",
    "<* as alloc::*", "core::slice::*", "core::str::*", "core::array::*", "core::clone::*",
    "<std::ffi::*", "std::ffi::*", "<std::path::*", "std::path::Path*", "std::sys*::os_str::*",
    "<std::sys*::os_str::*", "<str>::*", "<&str as *", "<<alloc::*", "std::fs::read*",
    "std::io::buffered::*", "<std::io::buffered::*", "std::io::default_read_to_*", NULL,
};

static const char *const known[] = {
    /* gnulib, libiberty, obstacks, OpenSSL, FFmpeg, LLVM */
    "xmalloc", "xcalloc", "xrealloc", "xreallocarray", "xzalloc", "xnmalloc", "xnrealloc",
    "x2realloc", "x2nrealloc", "xpalloc", "ximalloc", "xirealloc", "xstrdup", "xstrndup", "xmemdup",
    "_obstack_*", "obstack_*printf", "__obstack_*", "call_chunkfun",
    "CRYPTO_malloc", "CRYPTO_zalloc", "CRYPTO_realloc", "CRYPTO_str*dup", "CRYPTO_memdup",
    "CRYPTO_clear_realloc", "av_malloc*", "av_calloc", "av_realloc*",
    "llvm::SmallVector*", "llvm::allocate_buffer", "llvm::safe_*alloc",
    /* GLib */
    "g_malloc*", "g_realloc*", "g_try_malloc*", "g_try_realloc*", "g_aligned_alloc*", "g_memdup*",
    "g_slice_*", "g_strdup*", "g_strndup", "g_strnfill", "g_strconcat", "g_strjoin*", "g_strsplit*",
    "g_vasprintf", "g_string_*", "g_array_*", "g_ptr_array_*", "g_byte_array_*", "g_bytes_new*",
    "g_hash_table_*", "g_list_*", "g_slist_*", "g_queue_*", "g_tree_*", "g_sequence_*",
    /* Qt */
    "QArrayData::*", "QTypedArrayData<*", "QArrayDataPointer<*", "QtPrivate::Q*ArrayOps<*",
    "QString::*", "QByteArray::*", "QStringBuilder<*", "QStringList::*", "QListData::*", "QList<*",
    "QVector<*", "QVarLengthArray<*", "QVLABase<*", "QQueue<*", "QStack<*", "QHashData::*",
    "QHashPrivate::*", "QHash<*", "QMultiHash<*", "QSet<*", "QMapDataBase::*", "QMapData<*",
    "QMapNode<*", "QMap<*", "QMultiMap<*", "QSharedPointer<*", "qMallocAligned", "qReallocAligned",
    "QStringView::*", "QUtf8::*", "QLocal8Bit::*", "QtPrivate::convertTo*",
    "QtPrivate::QStringList_*", "QtPrivate::QByteArrayList_*", "QListSpecialMethods*",
    /* Redis */
    "zmalloc", "zcalloc", "zrealloc", "zstrdup", "z*alloc_usable*", "ztry*alloc",
    /* PostgreSQL's memory contexts */
    "palloc", "palloc0", "palloc_extended", "palloc_aligned", "repalloc*", "pstrdup", "pnstrdup",
    "psprintf", "MemoryContextAlloc*", "MemoryContextStrdup", "AllocSetAlloc*", "AllocSetRealloc",
    "AllocSetContextCreate*", "GenerationAlloc*", "GenerationRealloc", "GenerationContextCreate",
    "SlabAlloc*", "SlabContextCreate", "BumpAlloc*", "BumpContextCreate",
    /* Interpreters, virtual machines and SQLite */
    "Perl_safesys*alloc", "PyMem_*alloc", "_PyMem_*alloc", "PyObject_*alloc", "_PyObject_*alloc",
    "sqlite3Malloc*", "sqlite3MemMalloc", "sqlite3MemRealloc", "sqlite3Realloc", "sqlite3DbMalloc*",
    "sqlite3DbRealloc*", "sqlite3_malloc*", "sqlite3_realloc*", "l_alloc", "luaM_*",
    "v8::internal::*Alloc*WithRetry", "v8::internal::Malloced::*", "v8::internal::Zone::*",
    "v8::internal::AccountingAllocator::*", "node::*ArrayBufferAllocator::*llocate*",
    "AllocateHeap", "ReallocateHeap", "JLI_Mem*lloc", "JLI_StringDup", NULL,
};

/* In any class or namespace. */
static const char *const known_members[] = {"malloc", "calloc", "operator new*", NULL};

/* How names end, in lower case, once the modifiers are taken off. */
static const char *const malloc_endings[] = {
    "malloc", "calloc", "realloc", "zalloc", "memalign", "strdup", "strndup", "memdup", NULL};
static const char *const alloc_endings[] = {"alloc", "allocate", NULL};
static const char *const other_endings[] = {
    "dealloc", "deallocate", "prealloc", "preallocate", NULL};
static const char *const modifiers[] = {
    "_", "0", "2", "_n", "aligned", "array", "bytes", "checked", "debug", "extended", "impl",
    "internal", "memory", "nofail", "or_abort", "or_die", "ordie", "raw", "safe", "tagged",
    "usable", "wrapper", "zero", "zeroed", NULL};
/* clang-format on */

bool name_matches(const char *pattern, const char *name)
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

bool name_matches_any(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++)
        if ((**patterns == *name || **patterns == '*') && name_matches(*patterns, name))
            return true;
    return false;
}

/* What follows the last :: that is outside template arguments and before the parameters. */
static const char *without_scope(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)";
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (*at == '(' && depth == 0 && strncmp(at, anonymous, strlen(anonymous)) != 0)
            break;
        depth += (*at == '<') - (*at == '>');
        if (depth == 0 && at[0] == ':' && at[1] == ':')
            start = at + 2;
    }
    return start;
}

/* The length of the first of `endings` that the text ends with, or 0. */
static size_t ending_length(const char *const *endings, const char *text, size_t length)
{
    for (; *endings; endings++) {
        const size_t size = strlen(*endings);
        if (size <= length && strncasecmp(text + length - size, *endings, size) == 0)
            return size;
    }
    return 0;
}

name_kind kind_of_name(const char *function)
{
    if (name_matches_any(standard, function))
        return NAME_STANDARD;
    const char *name = without_scope(function);
    if (name_matches_any(known, function) || name_matches_any(known_members, name))
        return NAME_KNOWN;
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    for (size_t modifier; (modifier = ending_length(modifiers, name, length)) > 0;)
        length -= modifier;
    if (ending_length(other_endings, name, length))
        return NAME_PLAIN;
    if (ending_length(malloc_endings, name, length))
        return NAME_LIKE_MALLOC;
    return ending_length(alloc_endings, name, length) ? NAME_LIKE_ALLOC : NAME_PLAIN;
}
