/* What a dataset holds, and the tables that it offers. */
#ifndef CORE_QUERY_DATASET_H
#define CORE_QUERY_DATASET_H

#include "query/call_paths.h"
#include "query/interval_index.h"
#include "query/query.h"
#include "query/sites.h"

typedef YPROF_ARRAY(yprof_cell) cell_array;

typedef struct frame_start {
    yprof_cell time, duration; /* a coarse clock gives several frames one time */
} frame_start;

typedef YPROF_ARRAY(frame_start) frame_starts;

/* The frames without an `index`, in order within each image. */
typedef struct frame_numbering {
    bool loaded;
    yprof_map images; /* an index of `starts`, + 1 */
    YPROF_ARRAY(frame_starts) starts;
} frame_numbering;

/* The time that the passes of a replaced origin took in each frame of the preferred one. */
typedef struct gpu_times {
    bool loaded;
    yprof_map images; /* those with such passes that were `submitted` */
    yprof_map pages;  /* by image and index: the end of a run of frames in `times` */
    cell_array times;
} gpu_times;

/* What is needed to make one table of the frames from several origins. */
typedef struct frame_origins {
    bool loaded;
    yprof_cell preferred;     /* the origin that takes precedence, or nil */
    yprof_cell only_replaced; /* the origin that it replaces, or nil for all */
    yprof_map marking_images; /* those with frames of the preferred origin */
    interval_index marked_frames;
    gpu_times gpu;
    bool has_unnumbered;
    frame_numbering numbering;
} frame_origins;

void frame_origins_release(frame_origins *self);

struct dataset {
    size_t references;
    trace *source; /* NULL if it only holds the names of a table made in Lua */
    yprof_names *names;
    void (*closed)(void *context);
    void *context;
    source_hint_fn *source_hint; /* may be NULL */

    site_cache sites;
    call_paths paths;
    frame_origins origins;
    interval_index frames, spans;
};

/* Call sites_prepare first. */
static inline const site *stack_site(dataset *self, uint32_t stack)
{
    const uint32_t known = self->sites.by_stack[stack];
    return &self->sites.all.items[known ? known : sites_find(self, stack)];
}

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
