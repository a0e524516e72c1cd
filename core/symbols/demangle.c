#include "symbols/demangle.h"

#include <pthread.h>
#include <setjmp.h>

/* Or libiberty declares a basename that clashes with libc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

const char *text_intern(text_buffer *text, yprof_interner *texts)
{
    const uint32_t id = yprof_intern(texts, text->items, text->count);
    YPROF_RELEASE(text);
    return texts->entries.items[id].bytes;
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

/* Back references let a short name stand for a text of any size. */
enum { MAX_TEXT = 16 << 20 };
/* libiberty keeps a name's parts on the stack, and recurses for each. */
enum { FITS_ANY_STACK = 1024, STACK_PER_CHARACTER = 1024 };

typedef struct demangling {
    const char *name;
    text_buffer plain; /* stays empty if the name is not understood */
    jmp_buf too_long;
} demangling;

static void append_piece(const char *piece, size_t length, void *context)
{
    demangling *self = context;
    if (self->plain.count > MAX_TEXT)
        longjmp(self->too_long, 1);
    YPROF_EXTEND(&self->plain, piece, length);
}

static void *run_demanglers(void *context)
{
    demangling *self = context;
    if (setjmp(self->too_long) == 0) {
        /* Rust first, as its older names are also valid C++ ones. */
        if (rust_demangle_callback(self->name, DMGL_NO_OPTS, append_piece, self))
            return NULL;
        self->plain.count = 0;
        if (cplus_demangle_v3_callback(self->name, DMGL_NO_RECURSE_LIMIT, append_piece, self))
            return NULL;
    }
    self->plain.count = 0;
    return NULL;
}

static void run_on_own_stack(demangling *self)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, strlen(self->name) * STACK_PER_CHARACTER);
    if (pthread_create(&thread, &attributes, run_demanglers, self) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

void demangle(const char *symbol_name, text_buffer *text)
{
    char *name = yprof_copy(symbol_name);
    cut_suffixes(name);
    demangling work = {name};
    if (is_mangled(name) && strlen(name) > FITS_ANY_STACK)
        run_on_own_stack(&work);
    else if (is_mangled(name))
        run_demanglers(&work);
    if (work.plain.count) {
        YPROF_PUSH(&work.plain, '\0');
        append_undecorated(text, work.plain.items);
    } else {
        text_append(text, name);
    }
    YPROF_RELEASE(&work.plain);
    free(name);
}
