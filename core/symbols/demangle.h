/* A function's name as reports show it. */
#ifndef CORE_SYMBOLS_DEMANGLE_H
#define CORE_SYMBOLS_DEMANGLE_H

#include <yprof/support/intern.h>

typedef YPROF_ARRAY(char) text_buffer;

static inline bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static inline void text_append(text_buffer *text, const char *more)
{
    YPROF_EXTEND(text, more, strlen(more));
}

/* Moves the text into the interner, and returns it from there. */
const char *text_intern(text_buffer *text, yprof_interner *texts);

/* Appends a symbol's name: qualified, but without parameters, return type, ABI tags, symbol
 * version, Rust's hash, or the suffix of a compiler's clone. */
void demangle(const char *symbol_name, text_buffer *text);

#endif
