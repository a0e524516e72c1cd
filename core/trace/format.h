/* What a store holds, as docs/store.md describes it. Any change here needs a new version. */
#ifndef CORE_TRACE_FORMAT_H
#define CORE_TRACE_FORMAT_H

#include "trace/store.h"

/* read/upgrade.c has all that differs in older versions. */
enum { FORMAT_VERSION = 2 };

/* The root lists every stream in one chunk, which bounds their number. */
enum { MAX_HEAPS = 2000, MAX_TABLES = 2000, MAX_COLUMNS = 1000 };

/* A stream is a table whose chunks have the indices 0, 1, 2, ... In those that describe things that
 * change, a later row about a thing replaces the earlier. Text is string ids. */
enum {
    STREAM_ROOT,
    STREAM_STRINGS, /* NUL-terminated text from id 1 on, eight bytes a cell, padded with NULs */
    STREAM_LOCATIONS,
    STREAM_SYMBOLS,
    STREAM_NODES,
    STREAM_WRAPPERS, /* patterns that the session named */
    STREAM_IMAGES,
    STREAM_THREADS,
    STREAM_REASONS,
    STREAM_COLUMNS,
    STREAM_HEAPS,
    STREAM_ROLES,
    FIXED_STREAMS, /* tables and heaps take the following ones */
};

/* Chunks of STREAM_ROOT. The version is a bare little-endian uint32_t in every format. */
enum { CHUNK_VERSION, CHUNK_ROOT };

/* The streams of a heap, from its first. */
enum {
    PART_ALLOCS,
    PART_CONTEXTS,
    PART_RUNS,
    PART_FREES, /* a chunk for each row of PART_RUNS, of any length */
    PART_ENDS,
    PART_CURVE,
    PART_TOTALS, /* one for each totals_key and totals_kind */
    HEAP_PARTS = PART_TOTALS + 6,
};

typedef enum totals_key { TOTALS_BY_STACK, TOTALS_BY_THREAD, TOTALS_KEYS } totals_key;
typedef enum totals_kind { TOTALS_ALL, TOTALS_AT_PEAK, TOTALS_LEAKED, TOTALS_KINDS } totals_kind;

/* The width of a step of a heap's curve. */
enum { CURVE_STEP = 1000000 };

typedef enum image_ending {
    IMAGE_RUNNING, /* or recording stopped first: its blocks are live, not leaked */
    IMAGE_EXITED,  /* with the status, if known */
    IMAGE_KILLED,  /* the status is 128 + the signal */
    IMAGE_EXECED,
    IMAGE_VANISHED, /* it ended, and nothing tells how */
} image_ending;

#define WIDTH(row_type) (sizeof(row_type) / sizeof(yprof_cell))
#define COLUMN(row_type, field) (offsetof(row_type, field) / sizeof(yprof_cell))

/* One column, continued by the number of rows in each stream. */
typedef struct root_cells {
    yprof_cell command, started, duration, finished, lost_events;
} root_cells;

typedef struct location_row {
    yprof_cell module, address;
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
} heap_row;

typedef struct alloc_row {
    yprof_cell event, time, bytes, address, thread, weight, context;
} alloc_row;

typedef struct context_row {
    yprof_cell stack, type, carried;
} context_row;

/* A run holds frees, in order, of blocks from one chunk of allocations. */
typedef struct run_row {
    yprof_cell alloc_chunk, frees, last_event, last_time;
} run_row;

typedef struct free_row {
    yprof_cell row, event, time; /* the row within its chunk */
} free_row;

/* The end of an image that leaked. */
typedef struct end_row {
    yprof_cell image, event, time;
} end_row;

typedef struct curve_row {
    yprof_cell time, highest, last;
} curve_row;

/* `key` is the stack or the thread; totals by thread have no `type`. */
typedef struct totals_row {
    yprof_cell count, bytes, carried, key, type;
} totals_row;

#endif
