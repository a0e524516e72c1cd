/* The site of each stack. See docs/sites.md. */
#ifndef CORE_QUERY_SITES_H
#define CORE_QUERY_SITES_H

#include "query/query.h"
#include "trace/wrappers.h"

/* What one stack allocated in one heap. */
typedef struct heap_stack {
    uint32_t stack;
    int64_t count, bytes;
} heap_stack;

/* The innermost frame of a location that is not skipped. Unknown parts are nil. */
typedef struct site {
    yprof_cell name; /* the function, with what tells it from other sites of that function's name */
    yprof_cell function, file, line, module;
    uint32_t depth; /* among the location's frames */
    bool known;
    bool skipped; /* all its frames are, and this is the outermost */
    bool is_wait;
    heap_stack example; /* the stack that allocates most here; its `stack` is 0 if none does */
    uint64_t allocations;
} site;

typedef YPROF_ARRAY(heap_stack) heap_stacks;
typedef YPROF_ARRAY(uint32_t) string_ids;

typedef struct site_cache {
    YPROF_ARRAY(site) all; /* that of the empty stack, then one for each location and search */
    uint32_t *by_stack;    /* an index of `all`, or 0 until it is asked for */
    size_t stack_count;
    YPROF_ARRAY(site) running;   /* by location */
    heap_stacks allocating;      /* large, so it is kept only until the sites have their names */
    struct namesakes *namesakes; /* NULL until the sites have their names */
    dataset *model;              /* see sites_match; or NULL */
} site_cache;

void sites_init(dataset *self);
void sites_release(dataset *self);

/* As names_add_rule. Results that are already computed keep their sites. */
void sites_add_rule(dataset *self, const char *rule);
/* Takes the rules, the wrappers and the names of sites from another trace, to compare the two. */
bool sites_match(dataset *self, dataset *model, yprof_error *error);

/* Any frame of a location, in the form of a site. */
site describe_frame(yprof_names *names, uint32_t location_id, uint32_t depth);

/* Grows the caches to hold every stack and location so far. The functions below need that. */
void sites_prepare(dataset *self);
uint32_t sites_find(dataset *self, uint32_t stack);
/* The stack that ends at the location of this stack's site. */
uint32_t stack_at_site(dataset *self, uint32_t stack);

/* Adds the names of the sites whose function is in a set of string ids to that set. */
void sites_add_names(dataset *self, yprof_map *strings);
/* The recognised wrappers that the sites of these names allocate through, the most used first. */
string_ids sites_skipped(dataset *self, const yprof_map *site_names);

/* ---- running.c ---- */

/* A frame of the stack's last location, under the name that its CPU time has. Good until the next
 * call. Needs sites_prepare. */
const site *stack_running(dataset *self, uint32_t stack);

/* ---- thin_wrappers.c ---- */

heap_stacks read_heap_stacks(const trace *source);
/* Sets the `use` of the functions that might be wrappers, unless it is set. */
void find_thin_wrappers(yprof_names *names, const heap_stacks *stacks);

/* ---- namesakes.c: functions of one name in different modules or files ---- */

typedef struct namesakes namesakes;

namesakes *namesakes_new(yprof_names *names);
void namesakes_free(namesakes *self);
void namesakes_add(namesakes *self, const site *found, uint32_t location_id, bool allocates);
/* After the last is added. `model` may be NULL. */
void namesakes_qualify(namesakes *self, const namesakes *model);
/* What tells this site from its namesakes, or "". */
const char *namesakes_qualifier(const namesakes *self, const site *found, uint32_t location_id);

#endif
