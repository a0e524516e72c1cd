/* What a dataset holds, and the tables that it offers. */
#ifndef CORE_QUERY_DATASET_H
#define CORE_QUERY_DATASET_H

#include "query/intervals.h"
#include "query/query.h"

/* The innermost frame of a location that is no wrapper. Unknown parts are nil. */
typedef struct site {
    yprof_cell function, file, line, module;
    uint32_t depth; /* among the location's frames */
    bool known;
    bool wrapper; /* all its frames are, and this is the outermost */
} site;

typedef struct frame_start {
    yprof_cell image, time, duration; /* a coarse clock gives several frames one time */
} frame_start;

/* What is needed to make one table of the frames from several origins. */
typedef struct frame_origins {
    bool loaded;
    yprof_cell preferred;     /* the origin that takes precedence, or nil */
    yprof_cell only_replaced; /* the origin that it replaces, or nil for all */
    yprof_map marking_images; /* those with frames of the preferred origin */
    intervals marked_frames;
    yprof_map timed_images;              /* those with `submitted` passes of another origin */
    yprof_map gpu_times;                 /* one more than the time, by image and frame */
    YPROF_ARRAY(frame_start) unnumbered; /* the frames without an `index`, in order */
} frame_origins;

struct dataset {
    size_t references;
    trace *source; /* NULL if it only holds the names of a table made in Lua */
    yprof_names *names;
    void (*closed)(void *context);
    void *context;
    source_hint_fn *source_hint; /* may be NULL */

    YPROF_ARRAY(site) sites; /* by location + 1; the first is that of the empty stack */
    uint32_t *stack_sites;   /* by stack: an index of `sites`, or 0 until it is asked for */
    size_t stack_site_count;

    frame_origins origins;
    intervals frames, spans;
};

/* Adds a pattern as names_add_wrapper does. Results that are already computed keep their sites. */
void dataset_add_wrapper(dataset *self, const char *pattern);

/* Any frame of a location, in the form of a site. */
site describe_frame(yprof_names *names, uint32_t location_id, uint32_t depth);

/* Grows the caches to hold every stack and location so far. Call it before `stack_site`. */
void sites_prepare(dataset *self);
uint32_t sites_find(dataset *self, uint32_t stack);

static inline const site *stack_site(dataset *self, uint32_t stack)
{
    const uint32_t known = self->stack_sites[stack];
    return &self->sites.items[known ? known : sites_find(self, stack)];
}

/* The stack that ends at the location of this stack's site. */
uint32_t stack_at_site(dataset *self, uint32_t stack);

bool dataset_has(const dataset *self, const char *table);
/* Whether any installed source records a table of that name. Slow: it is for error messages. */
bool dataset_knows(const dataset *self, const char *table);
/* The name of each table that it has, from 0; then NULL. */
const char *dataset_table_name(const dataset *self, size_t index);
/* If it was not recorded, the error names the source to add. */
yprof_query *dataset_table(dataset *self, const char *name, yprof_error *error);
/* NULL names the default heap. */
yprof_query *dataset_heap(dataset *self, const char *name, yprof_error *error);

#endif
