/* Reads one snapshot of a stored trace. One thread at a time, but see heap_share. Every id that
 * comes out of it has been checked, so it can index the arrays here and in yprof_names. */
#ifndef CORE_TRACE_READ_TRACE_H
#define CORE_TRACE_READ_TRACE_H

#include "trace/codec.h"
#include "trace/format.h"
#include "trace/names.h"

typedef struct trace trace;

/* In events of a heap: later than all. */
#define NEVER INT64_MAX

typedef struct stored_table {
    trace *owner;
    const char *name;
    YPROF_ARRAY(yprof_column) columns;
    uint64_t rows; /* in the order appended, which need not be that of `time` */
    uint64_t stream;
    /* Its own strings, which join the trace's names when a column of them is read. Or NULL. */
    struct string_loader *strings;

    role_row declared;
    yprof_table_info info; /* with every role filled in */
    /* In format 1, the only origin that gives way to the preferred one. Otherwise NULL: all do. */
    const char *only_replaced_origin;
} stored_table;

typedef struct trace_image {
    yprof_cell pid, parent, status;
    int64_t time, end; /* the end of the trace, if it was still running */
    uint32_t command;
    image_ending ending;
} trace_image;

typedef struct trace_thread {
    yprof_cell tid;
    uint32_t image;
    uint32_t name; /* never empty */
} trace_thread;

/* A heap has a row for each block, in order of allocation. Its allocations and frees are numbered
 * 1, 2, ... in the order that they happened, and times never fall as the numbers rise. The end of
 * an image is one event, the end of all that it leaked. */
typedef enum heap_column {
    HEAP_BORN, /* an event */
    HEAP_TIME,
    HEAP_BYTES, /* of one block; the row stands for `weight` of them */
    HEAP_ADDRESS,
    HEAP_THREAD,
    HEAP_WEIGHT,
    HEAP_STACK,
    HEAP_TYPE,
    HEAP_CARRIED,  /* already live, or the rest of a split block: live, but not an allocation */
    HEAP_IMPORTED, /* as context_row.imported */
    HEAP_DIED,     /* the event that freed or leaked it, or NEVER */
    HEAP_ENDED,    /* the time of that event, or nil */
    HEAP_LEAKED,
    HEAP_REACH, /* text, from the last snapshot that it was live in; nil without one */
    HEAP_HOLDER,
    HEAP_KEY, /* the stored address, even where it is none */
    HEAP_COLUMNS,
} heap_column;

typedef struct stored_heap {
    yprof_heap_info info;
    uint64_t rows;
    int64_t events;
    int64_t peak_bytes, peak_event, peak_time; /* 0 if nothing was ever live */

    /* Weighted sums that equal a scan of the rows; NULL unless recording finished. Their columns
     * are `count`, `bytes` and `carried`, then `stack` and `type`, or `thread`. No count is 0. */
    const stored_table *totals[TOTALS_KEYS][TOTALS_KINDS];
    /* Live bytes, one or more rows for each step that has events: `time` (its start), `highest`
     * (after any of its events) and `last`. By level, as for curve_step; all but the first are NULL
     * without totals. Format 1 has one level. */
    const stored_table *curves[CURVE_LEVELS];
    size_t curve_levels;

    struct heap_reader *reader;
    struct heap_scratch *scratch;
} stored_heap;

struct trace {
    yprof_trace_info info;
    bool finished;    /* false while it is being written, or if its host died */
    int64_t start;    /* 0, or where the window of an import begins */
    const char *path; /* of the store, or NULL */
    yprof_names *names;
    size_t stored_strings; /* the first strings of `names` */
    uint32_t format;       /* the version of the stored format */
    bool has_build_ids;
    bool lacks_names;                   /* that its recording could have found */
    YPROF_ARRAY(stored_table *) tables; /* those that sources declared */
    YPROF_ARRAY(stored_heap) heaps;     /* the default heap first */
    YPROF_ARRAY(trace_image) images;
    YPROF_ARRAY(trace_thread) threads;

    struct trace_reader *reader;
};

/* The store outlives the trace. Refuses a newer format. A chunk is verified when it is used, so any
 * read may find damage. Errors name the store. */
trace *trace_open(store source, yprof_error *error);
void trace_close(trace *self);

/* NULL if there is none. Frames, passes and spans need the program's part, so without rows they
 * count as not recorded. */
const stored_table *trace_table(const trace *self, const char *name);
const stored_table *trace_table_in_role(const trace *self, yprof_table_role role);
const stored_heap *trace_heap(const trace *self, const char *name);

static inline size_t chunk_count(uint64_t rows)
{
    return (rows + CHUNK_ROWS - 1) / CHUNK_ROWS;
}

static inline size_t chunk_rows(uint64_t rows, size_t chunk)
{
    return YPROF_MIN(rows - chunk * CHUNK_ROWS, CHUNK_ROWS);
}

/* These decode one column of one chunk into `cells`, which has space for chunk_rows. */
bool table_read(const stored_table *table, size_t chunk, size_t column, yprof_cell *cells,
                yprof_error *error);
/* The same for some rows, in rising order, into the first cells. It loads only their strings. */
bool table_pick(const stored_table *table, size_t chunk, size_t column, const uint16_t *rows,
                size_t count, yprof_cell *cells, yprof_error *error);
bool heap_read(const stored_heap *heap, size_t chunk, heap_column column, yprof_cell *cells,
               yprof_error *error);

/* The same heap with scratch space of its own, which one more thread can read without a lock. While
 * it does, hold the lock to use the trace's names, its tables or its own heaps; all else in the
 * trace never changes. The lock nests, and takes NULL for no trace. */
stored_heap *heap_share(const stored_heap *heap);
void heap_unshare(stored_heap *shared);
void trace_lock(const trace *self);
void trace_unlock(const trace *self);

/* Bounds on a column of a chunk, without decoding it. They may be wider than the cells, but the
 * minimum of HEAP_BORN and HEAP_TIME is exact. */
bool table_range(const stored_table *table, size_t chunk, size_t column, cell_range *range,
                 yprof_error *error);
bool heap_range(const stored_heap *heap, size_t chunk, heap_column column, cell_range *range,
                yprof_error *error);

#endif
