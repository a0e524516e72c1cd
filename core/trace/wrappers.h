/* Which frames are passed over in the search for a stack's site. See docs/sites.md. */
#ifndef CORE_TRACE_WRAPPERS_H
#define CORE_TRACE_WRAPPERS_H

#include <yprof/error.h>

#include "trace/names.h"

typedef enum name_kind {
    NAME_PLAIN = 1,
    NAME_STANDARD,    /* a wrapper or a container of the language itself */
    NAME_KNOWN,       /* one of a well-known library or program */
    NAME_LIKE_MALLOC, /* these two are wrappers only if the trace agrees */
    NAME_LIKE_ALLOC,
} name_kind;

name_kind kind_of_name(const char *function);

/* Only * is special, since names contain [ and ?. Parameters may follow in the name. */
bool name_matches(const char *pattern, const char *name);
/* The list ends with NULL. */
bool name_matches_any(const char *const *patterns, const char *name);

/* What the heaps of a trace show of a function. */
typedef enum function_use { USE_UNKNOWN, USE_THIN, USE_WORKS } function_use;

typedef struct function_verdict {
    uint32_t unmarked;
    uint8_t name; /* a name_kind */
    uint8_t use;  /* a function_use */
    uint8_t rule; /* what the user's rules say */
} function_verdict;

/* A name may end in a mark, such as " [tail call]". Returns the string id of what precedes it. */
uint32_t names_unmarked(yprof_names *names, uint32_t function);

/* By string id; a marked name has that of its function. Good until the next call. */
function_verdict *names_verdict(yprof_names *names, uint32_t function);

/* Whether it is a wrapper by its name or its use, whatever the user's rules say. */
static inline bool wraps_by_default(const function_verdict *verdict)
{
    return verdict->name == NAME_STANDARD || verdict->name == NAME_KNOWN ||
           verdict->use == USE_THIN;
}

typedef enum frame_role {
    FRAME_SITE,
    FRAME_FOREIGN,    /* skipped only because it is not the user's own code */
    FRAME_EXPECTED,   /* a wrapper of the language, or one that the user named */
    FRAME_RECOGNISED, /* any other wrapper: reports mention these */
} frame_role;

/* Whether the user's rules say that it is no wrapper. */
bool names_is_kept(yprof_names *names, uint32_t function);

/* Call names_load_uses first. */
frame_role names_frame_role(yprof_names *names, uint32_t location_id, uint32_t depth);
/* Runs `load_uses`, once. It may move the symbols. */
void names_load_uses(yprof_names *names);

/* A rule is a wrapper's name without its parameters, where * matches anything, or one of these
 * marks and what follows it. A later rule overrides an earlier one. */
enum {
    RULE_KEEP = '!', /* a pattern of functions that are no wrappers */
    RULE_MODE = '=', /* own, own=PATTERN, lines or default */
};
void names_add_rule(yprof_names *names, const char *rule);
void names_clear_rules(yprof_names *names);
/* Whether it can follow RULE_MODE. */
bool check_site_mode(const char *mode, yprof_error *error);

/* The C and C++ runtimes and the loader, by path. */
bool is_system_module(const char *module);

/* Whether a location stands for a blocking call: see yprof/waits.h. */
bool names_is_wait(yprof_names *names, uint32_t location_id);
/* Whether this frame of a location is a standard library's, and so never the site of a wait. */
bool names_passes_wait_on(yprof_names *names, uint32_t location_id, uint32_t depth);

#endif
