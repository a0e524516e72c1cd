/* The data model: a trace is named tables of typed columns on one clock, plus heaps. */
#ifndef YPROF_MODEL_H
#define YPROF_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Every value is one 64-bit cell; its column's type says how to read it. */
typedef int64_t yprof_cell;

/* Not measured. */
#define YPROF_NIL INT64_MIN

typedef enum yprof_type {
    YPROF_INT,
    YPROF_FLOAT,  /* the bits of a double: yprof_float_cell, yprof_cell_float */
    YPROF_BOOL,   /* 0 or 1 */
    YPROF_STRING, /* a string id */
    YPROF_STACK,  /* a stack id; 0 is the empty stack. Queries derive `site` and `module` from it */
    YPROF_THREAD, /* a thread id; queries see it as `thread`, `tid`, `pid` and `process` */
} yprof_type;

typedef enum yprof_unit {
    YPROF_UNIT_NONE, /* an index or an id, printed as it is */
    YPROF_UNIT_COUNT,
    YPROF_UNIT_BYTES,
    YPROF_UNIT_TIME,     /* nanoseconds from the start of the trace */
    YPROF_UNIT_DURATION, /* nanoseconds */
    YPROF_UNIT_ADDRESS,
    YPROF_UNIT_RATIO, /* 1 is 100% */
    YPROF_UNIT_BYTES_PER_SECOND,
} yprof_unit;

enum {
    YPROF_AMOUNT = 1, /* `group` sums this column */
    /* The table's own figure: what a row's stack weighs, in whole numbers, or a counter's level. */
    YPROF_VALUE = 2,
    YPROF_LABEL = 4, /* the string that names a row on a timeline, or tells counters apart */
};

typedef struct yprof_column {
    const char *name;
    yprof_type type;
    yprof_unit unit;
    uint32_t flags;
} yprof_column;

/* What a table's rows are. Queries, reports and exporters act on this. */
typedef enum yprof_table_role {
    YPROF_TABLE_AUTO,      /* it follows from the table's name and columns */
    YPROF_TABLE_LIST,      /* rows that have no place on a timeline */
    YPROF_TABLE_INSTANTS,  /* events at `time`; a `duration` is only a figure */
    YPROF_TABLE_INTERVALS, /* from `time`, for `duration` */
    YPROF_TABLE_COUNTER,   /* readings of the YPROF_VALUE column at `time` */
    /* Intervals that are only for the tables "frames", "passes" and "spans": */
    YPROF_TABLE_FRAMES, /* they give other rows their `frame` */
    YPROF_TABLE_PASSES, /* the work that a frame submitted */
    YPROF_TABLE_SPANS,  /* they nest on a thread, and give other rows their `span` */
} yprof_table_role;

/* Whose time a row covers: what `during` matches, and where a timeline draws it. */
typedef enum yprof_table_scope {
    YPROF_PER_PROCESS,
    YPROF_PER_THREAD,
} yprof_table_scope;

/* Fields from `role` on may be left zero. */
typedef struct yprof_table_info {
    size_t size; /* sizeof(yprof_table_info) */
    const char *name;
    const yprof_column *columns;
    size_t column_count;
    yprof_table_role role;
    yprof_table_scope scope;
    const char *track;    /* its title on a timeline; by default its name */
    const char *row_name; /* of a row there that has no label or stack; by default its name */
    /* For frames and passes: the `origin` of those that the program marks itself. In a process
     * image that has such frames, they take the place of all others. */
    const char *preferred_origin;
} yprof_table_info;

/* The strings and stacks that ids refer to. */
typedef struct yprof_names yprof_names;

/* Rows, a column at a time: cells[column][row]. */
typedef struct yprof_batch {
    const char *table;
    const char *heap; /* for a heap's rows, else NULL */
    yprof_names *names;
    const yprof_column *columns;
    size_t column_count;
    const yprof_cell *const *cells;
    size_t rows;
} yprof_batch;

/* Stacks form a tree: a stack is its caller's stack plus one code location. A parent's id is
 * always below its child's. */
typedef struct yprof_node {
    uint32_t parent;
    uint32_t location;
} yprof_node;

/* A location is one frame, or several where functions were inlined. Unknown text is "". */
typedef struct yprof_frame {
    const char *function; /* MODULE+0xOFFSET where there is no name */
    const char *file;
    const char *module; /* the path of the executable or library */
    uint64_t address;   /* within the module */
    uint32_t line;
    bool inlined; /* into the next frame outward */
    bool wrapper; /* an allocator or a wrapper of one, so never a site */
} yprof_frame;

enum {
    YPROF_HEAP_NO_ADDRESSES = 1, /* keys are not addresses: `address` and `reused` are nil */
    YPROF_HEAP_NO_SIZES = 2,     /* `bytes` is nil */
    YPROF_HEAP_COLLECTED = 4,    /* garbage collected: what remains is live at exit, not leaked */
    YPROF_HEAP_RANGES = 8,       /* takes YPROF_RANGE_FREED; a block replaces what it overlaps */
    YPROF_HEAP_DEFAULT = 256,    /* reports read it unless told otherwise; else the first heap */
    YPROF_HEAP_SCANNED = 512,    /* set by the host, once a snapshot has measured its `reach` */
    YPROF_HEAP_GENERAL = 1024,   /* all of the program's malloc: snapshots scan it for pointers */
    /* Read from a file. `offset` is a block's key, and `context` is its event's `scope` less 1. */
    YPROF_HEAP_IMPORTED = 2048,
};

typedef enum yprof_heap_verb {
    YPROF_ALLOCATED,    /* a block that is still live under this key is freed first */
    YPROF_FREED,        /* an unknown key, such as a block inherited through fork, is ignored */
    YPROF_RANGE_FREED,  /* [key, key + bytes); what is left of a block lives on as `carried` */
    YPROF_ALL_FREED,    /* every block of the thread's process image */
    YPROF_ALREADY_LIVE, /* a block from before the trace, `carried` into it */
    /* realloc beside other threads, which may take the key before the call returns: */
    YPROF_MOVING,    /* the block stays live, held by the thread, and gives up its key */
    YPROF_MOVED,     /* the held block is freed */
    YPROF_NOT_MOVED, /* the held block has its key again */
    /* Blocks that can be freed together, such as one arena's. Only these read `scope`: */
    YPROF_SCOPE_ALLOCATED, /* as YPROF_ALLOCATED, and the block joins the scope */
    YPROF_SCOPE_FREED,     /* as YPROF_FREED, but ignored if the block is not in the scope */
    YPROF_SCOPE_ALL_FREED, /* every block of the scope */
} yprof_heap_verb;

typedef struct yprof_heap_event {
    int64_t time; /* a time before the heap's latest event is raised to it */
    uint64_t key; /* unique among the live blocks of one heap in one process image */
    uint64_t bytes;
    uint32_t verb; /* yprof_heap_verb */
    uint32_t thread;
    uint32_t stack;
    uint32_t type;   /* a string id, or 0 for none */
    uint32_t weight; /* how many blocks this one stands for; 0 means 1 */
    uint32_t scope;  /* any number from 1; each process image has its own scopes in each heap */
} yprof_heap_event;

/* What one stack has done in one heap so far. */
typedef struct yprof_totals {
    const char *heap;
    uint32_t stack;
    uint32_t type;
    int64_t allocations;
    int64_t allocated_bytes;
    int64_t live_blocks;
    int64_t live_bytes;
    int64_t sample; /* as in yprof_heap_info: if not 0, these figures are estimates */
} yprof_totals;

static inline yprof_cell yprof_float_cell(double number)
{
    yprof_cell cell;
    memcpy(&cell, &number, sizeof cell);
    return cell == YPROF_NIL ? 0 : cell; /* negative zero has the bits of nil */
}

static inline double yprof_cell_float(yprof_cell cell)
{
    double number;
    memcpy(&number, &cell, sizeof number);
    return number;
}

/* The cells of the named column, or NULL if the batch has none. */
static inline const yprof_cell *yprof_batch_cells(const yprof_batch *batch, const char *name)
{
    for (size_t i = 0; i < batch->column_count; i++)
        if (strcmp(batch->columns[i].name, name) == 0)
            return batch->cells[i];
    return NULL;
}

/* The first column with this flag, or NULL. */
static inline const yprof_column *yprof_flagged_column(const yprof_table_info *table, uint32_t flag)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].flags & flag)
            return &table->columns[i];
    return NULL;
}

/* The first column of stacks, or NULL. */
static inline const yprof_column *yprof_stack_column(const yprof_table_info *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].type == YPROF_STACK)
            return &table->columns[i];
    return NULL;
}

/* The column that says when a row happened: `time`, or else the first of that unit. Or NULL. */
static inline const yprof_column *yprof_time_column(const yprof_table_info *table)
{
    const yprof_column *first = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        const yprof_column *column = &table->columns[i];
        if (column->type == YPROF_INT && strcmp(column->name, "time") == 0)
            return column;
        if (column->type == YPROF_INT && column->unit == YPROF_UNIT_TIME && !first)
            first = column;
    }
    return first;
}

#endif
