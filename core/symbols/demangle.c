#include "symbols/demangle.h"

/* Or libiberty declares a basename that clashes with libc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

const char *text_keep(text_buffer *text, yprof_interner *texts)
{
    const uint32_t id = yprof_intern(texts, text->items, text->count);
    YPROF_RELEASE(text);
    return texts->entries.items[id].bytes;
}

static void take_piece(const char *piece, size_t length, void *text)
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

static void remove_abi_tags(text_buffer *text, size_t from)
{
    static const char opening[] = "[abi:";
    char *end = text->items + text->count;
    char *tag = text->items + from;
    while ((tag = memmem(tag, (size_t)(end - tag), opening, strlen(opening)))) {
        const char *closing = memchr(tag, ']', (size_t)(end - tag));
        if (!closing)
            break;
        end = (char *)memmove(tag, closing + 1, (size_t)(end - closing - 1)) + (end - closing - 1);
    }
    text->count = (size_t)(end - text->items);
}

void demangle(const char *symbol_name, text_buffer *text)
{
    /* Rust first, as its older names are also valid C++ ones. */
    static int (*const demanglers[])(const char *, int, demangle_callbackref,
                                     void *) = {rust_demangle_callback, cplus_demangle_v3_callback};
    char *name = yprof_copy(symbol_name);
    cut_suffixes(name);
    const size_t start = text->count;
    for (size_t i = 0; i < YPROF_COUNT(demanglers) && text->count == start; i++)
        if (!is_mangled(name) || !demanglers[i](name, DMGL_NO_OPTS, take_piece, text))
            text->count = start;
    if (text->count == start)
        text_append(text, name);
    else
        remove_abi_tags(text, start);
    free(name);
}
