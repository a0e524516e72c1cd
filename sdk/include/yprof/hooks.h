/* Hooks on the definitions of functions, for a library that a source preloads. The runtime patches
 * each function's entry, so every caller reaches the hook however it is bound, and the program
 * finds no name that it would not find alone. A module that is opened later is patched before its
 * constructors run. Ask yprof_host.can_hook first. */
#ifndef YPROF_HOOKS_H
#define YPROF_HOOKS_H

#include <yprof/runtime.h>

/* One function that has been patched. It lives as long as its module. */
typedef struct yprof_definition {
    void (*original)(void);  /* does what the function did */
    void (*companion)(void); /* see yprof_hook; NULL if the module has none */
} yprof_definition;

/* A hook takes this first, and then the function's own parameters. It travels in a floating-point
 * register so that those stay where they are, and so none of them may be floating-point. */
typedef struct yprof_hooked {
    double bits;
} yprof_hooked;

static inline const yprof_definition *yprof_definition_of(yprof_hooked hooked)
{
    const yprof_definition *definition;
    __builtin_memcpy(&definition, &hooked, sizeof hooked);
    return definition;
}

enum {
    /* It may be left out where it cannot be patched. Otherwise the module's whole group is left
     * out, and the trace is incomplete. */
    YPROF_HOOK_OPTIONAL = 1,
    /* Also a definition that is hidden or static. Give the group a signature. */
    YPROF_HOOK_LOCAL = 2,
    /* Also the compiler's copies, such as NAME.constprop.0, whose parameters may differ. */
    YPROF_HOOK_CLONES = 4,
};

typedef struct yprof_hook {
    const char *name;
    void (*function)(void);
    uint32_t flags; /* YPROF_HOOK_* */
    /* Usually NULL. Otherwise only the definition that it points to is patched, and it then points
     * to the original; `function` may leave out its yprof_hooked parameter. */
    void **only;
    const char *companion; /* names another function of the same module for it to call; or NULL */
} yprof_hook;

/* Hooks that belong together, and the modules that get them. Lists are separated by spaces, and
 * any text may be NULL. */
typedef struct yprof_hook_group {
    const char *title; /* for messages, as in "jemalloc" */
    const yprof_hook *hooks;
    size_t count;
    uint32_t flags;       /* added to those of each hook */
    const char *prefixes; /* each is tried before every name; "-" stands for none */
    /* Functions that a module must all define, under one prefix. A|B stands for either. */
    const char *signature;
    const char *sonames; /* the module's soname must start with one of these */
    /* A module whose constants hold this text has these functions. If no group of this title fits
     * its symbols, the trace is incomplete. */
    const char *evidence;
} yprof_hook_group;

enum { YPROF_MAX_HOOK_GROUPS = 32 };

/* Where several of a set's names share an entry, the first hook gets it. Where several sets want a
 * function, the hook of the later one runs first, and its original is the earlier hook. */
struct yprof_hook_set {
    size_t size; /* sizeof(yprof_hook_set) */
    const yprof_hook_group *groups;
    size_t count;
};

/* A library defines and exports this, and calls yprof_runtime.hook from it. It runs once after each
 * exec, and again whenever yprof attaches; perhaps before any constructor, even the C library's.
 *
 * To see the calls of other libraries' constructors, link with `-z initfirst` and call
 * yprof_runtime.start_hooks from a constructor. */
__attribute__((visibility("default"))) void yprof_start_hooks(const yprof_runtime *runtime);

/* For hooks on functions that call each other: YPROF_CALLER of the outermost one that is under way
 * on this thread, or NULL. The hooks set it; a longjmp out of that call clears it. */
extern __thread const void *yprof_outer_call __attribute__((tls_model("initial-exec")));

/* The block that this thread is moving, as realloc does, until its new address has been recorded;
 * or 0. A snapshot that stops the thread meanwhile then looks for the block's contents. */
extern __thread uintptr_t yprof_moving_block __attribute__((tls_model("initial-exec")));

#endif
