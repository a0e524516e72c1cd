/* A hook set as the host has it, and which of its functions a module defines. */
#ifndef CORE_HOOKS_WANTED_H
#define CORE_HOOKS_WANTED_H

#include <yprof/support/intern.h>

#include "hooks/module_file.h"

typedef struct wanted_hook {
    const char *name, *companion;
    uint32_t flags;
} wanted_hook;

/* As yprof_hook_group, with empty texts for NULL. */
typedef struct wanted_group {
    const char *title, *prefixes, *signature, *sonames, *evidence;
    YPROF_ARRAY(wanted_hook) hooks;
} wanted_group;

typedef struct wanted_set {
    char *text;
    YPROF_ARRAY(wanted_group) groups;
    yprof_interner names; /* every one that matters, with its prefix */
    uint8_t
        starts[1 << 14]; /* by a hash of their first letters, to rule most symbols out quickly */
} wanted_set;

/* From a HOOKS_SET. */
wanted_set *wanted_set_new(const char *text, size_t size);
void wanted_set_free(wanted_set *self);

/* Part of a text. */
typedef struct text_span {
    const char *start;
    size_t length;
} text_span;

/* Takes the next word off a list. False at its end. */
bool next_word(text_span *list, const char *separators, text_span *found);
text_span whole_text(const char *text);
/* The same for a group's prefixes. */
bool next_prefix(text_span *list, text_span *found);
text_span prefixes_of(const wanted_group *group);

typedef struct found_function {
    module_function function;
    uint32_t name;
    bool is_clone;
} found_function;

typedef struct found_functions {
    const wanted_set *set;
    YPROF_ARRAY(found_function) all;
} found_functions;

/* A function_visit_fn for a found_functions. */
void found_functions_add(void *context, const char *name, const module_function *function);

/* The next definition of a name that these YPROF_HOOK_* flags admit; start with NULL. A static
 * function gives way to a hidden one, and that to a global one. */
const found_function *found_functions_next(const found_functions *self, text_span prefix,
                                           text_span name, uint32_t flags,
                                           const found_function *after);

#endif
