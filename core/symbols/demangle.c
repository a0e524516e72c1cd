#include "symbols/demangle.h"

/* Or libiberty declares a basename that clashes with libc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

const char *text_intern(text_buffer *text, yprof_interner *texts)
{
    const uint32_t id = yprof_intern(texts, text->items, text->count);
    YPROF_RELEASE(text);
    return texts->entries.items[id].bytes;
}

static void append_piece(const char *piece, size_t length, void *text)
{
    YPROF_EXTEND((text_buffer *)text, piece, length);
}

/* Go and Rust have dots inside names, so only known suffixes count. */
static bool is_clone_suffix(const char *suffix)
{
    static const char *const kinds[] = {"cold",       "part", "isra",   "constprop",  "lto_priv",
                                        "localalias", "llvm", "__uniq", "specialized"};
    const size_t length = strcspn(suffix, ".");
    for (size_t i = 0; i < YPROF_COUNT(kinds); i++)
        if (strlen(kinds[i]) == length && strncmp(suffix, kinds[i], length) == 0)
            return true;
    return false;
}

static void cut_suffixes(char *name)
{
    name[strcspn(name, "@")] = '\0';
    for (char *dot = name; (dot = strchr(dot, '.')); dot++) {
        if (dot > name && dot[-1] != '.' && is_clone_suffix(dot + 1)) {
            *dot = '\0';
            return;
        }
    }
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Where the parameters of an enclosing function end, as in "f(int) const::local"; or NULL. */
static const char *skip_parameters(const char *opening)
{
    int depth = 0;
    const char *at = opening;
    do
        depth += (*at == '(') - (*at == ')');
    while (*++at && depth > 0);
    if (starts_with(at, " const"))
        at += strlen(" const");
    return starts_with(at, "::") && !starts_with(opening, "(anonymous namespace)") ? at : NULL;
}

static const char *skip_decoration(const char *at)
{
    if (*at == '(')
        return skip_parameters(at);
    const char *closing = starts_with(at, "[abi:") ? strchr(at, ']') : NULL;
    return closing ? closing + 1 : NULL;
}

static void append_undecorated(text_buffer *text, const char *name)
{
    while (*name) {
        const char *after = skip_decoration(name);
        if (after)
            name = after;
        else
            YPROF_PUSH(text, *name++);
    }
}

void demangle(const char *symbol_name, text_buffer *text)
{
    /* Rust first, as its older names are also valid C++ ones. */
    static int (*const demanglers[])(const char *, int, demangle_callbackref,
                                     void *) = {rust_demangle_callback, cplus_demangle_v3_callback};
    char *name = yprof_copy(symbol_name);
    cut_suffixes(name);
    text_buffer plain = {0};
    for (size_t i = 0; i < YPROF_COUNT(demanglers) && is_mangled(name) && !plain.count; i++)
        if (!demanglers[i](name, DMGL_NO_OPTS, append_piece, &plain))
            plain.count = 0;
    if (plain.count) {
        YPROF_PUSH(&plain, '\0');
        append_undecorated(text, plain.items);
    } else {
        text_append(text, name);
    }
    YPROF_RELEASE(&plain);
    free(name);
}
