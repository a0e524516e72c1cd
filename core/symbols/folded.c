#include "symbols/folded.h"

bool linker_can_fold(Elf *elf)
{
    if (!elf)
        return false;
    if (section_named(elf, ".note.gnu.gold-version"))
        return true;
    const Elf_Data *tools = elf_getdata(section_named(elf, ".comment"), NULL);
    return tools && tools->d_buf &&
           (memmem(tools->d_buf, tools->d_size, "LLD ", strlen("LLD ")) ||
            memmem(tools->d_buf, tools->d_size, "mold ", strlen("mold ")));
}

/* C++ and Rust have no aliases but the variants of a constructor, which read the same, and
 * destructors that only call their base's. Nothing in a symbol tells an alias in C, so there it
 * takes a linker that folds, or names that are all private, as GCC leaves them when it folds. */
static bool is_own_function(const function_symbol *function, const char *name, debug_info *debug,
                            bool by_linker, bool all_local)
{
    if (is_mangled(function->name))
        return by_linker || !strstr(name, "::~");
    if (by_linker && debug && !all_local)
        return debug_info_defines(debug, name);
    const bool like_an_alias = *name == '_' || function->is_weak || strchr(function->name, '@');
    return !like_an_alias && (by_linker || all_local);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* The names are interned. */
static void sort_and_merge(name_list *names)
{
    if (names->count < 2)
        return;
    qsort((void *)names->items, names->count, sizeof *names->items, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < names->count; i++)
        if (names->items[i] != names->items[kept - 1])
            names->items[kept++] = names->items[i];
    names->count = kept;
}

name_list folded_functions(symbol_table *symbols, debug_info *debug, bool by_linker,
                           uint64_t address, yprof_interner *texts)
{
    name_list names = {0};
    symbol_list all = symbol_table_all(symbols, address);
    bool all_local = true;
    YPROF_EACH (function, &all)
        all_local &= function->is_local;
    for (size_t i = 0; all.count > 1 && i < all.count; i++) {
        text_buffer text = {0};
        demangle(all.items[i].name, &text);
        const char *name = text_intern(&text, texts);
        if (*name && is_own_function(&all.items[i], name, debug, by_linker, all_local))
            YPROF_PUSH(&names, name);
    }
    YPROF_RELEASE(&all);
    sort_and_merge(&names);
    return names;
}

const char *folded_name(const name_list *all, yprof_interner *texts)
{
    enum { MAX_SHOWN = 60 };
    const char *name = all->items[0];
    const char *other = all->items[1];
    const size_t others = all->count - 1;
    char *marked = others == 1 && strlen(other) <= MAX_SHOWN
                       ? yprof_format("%s [or %s]", name, other)
                       : yprof_format("%s [or %zu other%s]", name, others, others > 1 ? "s" : "");
    text_buffer text = {0};
    text_append(&text, marked);
    free(marked);
    return text_intern(&text, texts);
}
