/* What a store holds, as docs/store.md describes it. Any change here needs a new version. */
#ifndef CORE_TRACE_FORMAT_H
#define CORE_TRACE_FORMAT_H

#include "trace/store.h"

/* read/upgrade.c has all that differs in older versions. */
enum { FORMAT_VERSION = 3 };

/* The root lists every stream in one chunk, which bounds their number. */
enum { MAX_HEAPS = 2000, MAX_TABLES = 2000, MAX_COLUMNS = 1000 };

/* No store is long enough to hold more. */
#define MAX_ROWS (INT64_C(1) << 46)

/* A stream is a table whose chunks have the indices 0, 1, 2, ... In those that describe things that
 * change, a later row about a thing replaces the earlier. Text is ids of STREAM_STRINGS. */
enum {
    STREAM_ROOT,
    STREAM_STRINGS, /* NUL-terminated text from id 1 on, eight bytes a cell, padded with NULs */
    STREAM_LOCATIONS,
    STREAM_SYMBOLS,
    STREAM_NODES,
    STREAM_WRAPPERS, /* the session's rules for sites */
    STREAM_IMAGES,
    STREAM_THREADS,
    STREAM_REASONS,
    STREAM_COLUMNS,
    STREAM_HEAPS, /* only in format 1 */
    STREAM_ROLES,
    STREAM_JOURNAL, /* see piece_row; the root counts its chunks */
    FIXED_STREAMS,  /* tables and heaps take the following ones */
};

/* Chunks of STREAM_ROOT. The version is a bare little-endian uint32_t in every format. */
enum { CHUNK_VERSION, CHUNK_ROOT };

/* The columns of the root. The first is root_cells, then the number of rows in each stream. The
 * second is a heap_row for each heap, then zeros. */
enum { ROOT_ROWS, ROOT_HEAPS, ROOT_COLUMNS };

/* The streams of a table, from its first. Its string cells are ids of its own strings. */
enum { TABLE_ROWS, TABLE_STRINGS, TABLE_PARTS };

/* A heap has its curve at these resolutions: steps of 1 ms, 100 ms and 10 s. */
enum { CURVE_LEVELS = 3, CURVE_STEP = 1000000, CURVE_FACTOR = 100 };

static inline int64_t curve_step(size_t level)
{
    int64_t step = CURVE_STEP;
    while (level-- > 0)
        step *= CURVE_FACTOR;
    return step;
}

/* The streams of a heap, from its first. */
enum {
    PART_ALLOCS,
    PART_CONTEXTS,
    PART_RUNS,
    PART_FREES, /* a chunk for each row of PART_RUNS, of any length */
    PART_ENDS,
    PART_CURVE,
    PART_TOTALS,                     /* one for each totals_key and totals_kind */
    PART_FREE_LOG = PART_TOTALS + 6, /* from row `first_logged` on, the frees that are in no run */
    PART_COARSE_CURVES,              /* from level 1; complete only if the heap has totals */
    PART_REACH = PART_COARSE_CURVES + CURVE_LEVELS - 1,
    HEAP_PARTS,
};

static inline size_t curve_part(size_t level)
{
    return level == 0 ? PART_CURVE : PART_COARSE_CURVES + level - 1;
}

typedef enum totals_key { TOTALS_BY_STACK, TOTALS_BY_THREAD, TOTALS_KEYS } totals_key;
typedef enum totals_kind { TOTALS_ALL, TOTALS_AT_PEAK, TOTALS_LEAKED, TOTALS_KINDS } totals_kind;

typedef enum image_ending {
    IMAGE_RUNNING, /* or recording stopped first: its blocks are live, not leaked */
    IMAGE_EXITED,  /* with the status, if known */
    IMAGE_KILLED,  /* the status is 128 + the signal */
    IMAGE_EXECED,
    IMAGE_VANISHED, /* it ended, and nothing tells how */
} image_ending;

#define WIDTH(row_type) (sizeof(row_type) / sizeof(yprof_cell))
#define COLUMN(row_type, field) (offsetof(row_type, field) / sizeof(yprof_cell))

/* The bits of root_cells.state. */
enum { TRACE_FINISHED = 1, TRACE_FULL = 2, TRACE_LACKS_NAMES = 4, TRACE_NAMING_CUT = 8 };

typedef struct root_cells {
    yprof_cell command, started, duration, state, lost_events;
} root_cells;

/* A chunk of the journal is a directory, after its size as a little-endian uint32_t, and then the
 * pieces that it lists. A piece is consecutive rows of one chunk of a stream. Both are encoded as
 * chunks are; a piece has its stream and its first row for a key. */
typedef struct piece_row {
    yprof_cell stream, first_row, rows, size;
} piece_row;

/* Older stores lack the last two. */
typedef struct location_row {
    yprof_cell module, address, build_id, flags;
} location_row;

/* Depth 0, the innermost frame, starts a location's description. */
typedef struct symbol_row {
    yprof_cell location, depth, function, file, line;
} symbol_row;

/* From stack 1 on. The parent is `back` stacks earlier. */
typedef struct node_row {
    yprof_cell back, location;
} node_row;

typedef struct image_row {
    yprof_cell image, pid, parent, command, time, end, ending, status;
} image_row;

typedef struct thread_row {
    yprof_cell thread, image, tid, name;
} thread_row;

typedef struct text_row {
    yprof_cell text;
} text_row;

/* Chunks written before a column was declared lack it. */
typedef struct column_row {
    yprof_cell stream, table, name, type, unit, flags;
} column_row;

/* As in yprof_table_info, for the tables that were declared with any of these. Unset text is 0. */
typedef struct role_row {
    yprof_cell table, role, scope, track, row_name, preferred_origin;
} role_row;

typedef struct heap_row {
    yprof_cell stream, name, flags, sample, events, peak_bytes, peak_event, peak_time, has_totals;
    yprof_cell first_logged;
} heap_row;

_Static_assert(WIDTH(heap_row) <= HEAP_PARTS, "the root has a cell for each stream");

typedef struct alloc_row {
    yprof_cell event, time, bytes, address, thread, weight, context;
} alloc_row;

typedef struct context_row {
    yprof_cell stack, type, carried;
    yprof_cell imported; /* the index of a context in an imported file, + 1 */
} context_row;

/* A run holds frees, in order, of blocks from one chunk of allocations. */
typedef struct run_row {
    yprof_cell alloc_chunk, frees, last_event, last_time;
} run_row;

typedef struct free_row {
    yprof_cell row, event, time; /* in a run, the row within its chunk */
} free_row;

/* The end of an image that leaked. */
typedef struct end_row {
    yprof_cell image, event, time;
} end_row;

/* What a snapshot said of a live block; a later row about it replaces the earlier. `reach` is a
 * block_reach, and `holder` is text, or 0. */
typedef struct mark_row {
    yprof_cell row, reach, holder;
} mark_row;

/* A commit ends the current row, so a step may have several. */
typedef struct curve_row {
    yprof_cell time, highest, last;
} curve_row;

/* `key` is the stack or the thread; totals by thread have no `type`. */
typedef struct totals_row {
    yprof_cell count, bytes, carried, key, type;
} totals_row;

#endif
