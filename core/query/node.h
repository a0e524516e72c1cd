/* A query is a chain of nodes. A cursor pulls batches through it, and a column of a batch is
 * decoded or computed only when something asks for it. */
#ifndef CORE_QUERY_NODE_H
#define CORE_QUERY_NODE_H

#include "query/dataset.h"

#define NO_COLUMN SIZE_MAX

enum { MAX_SOURCES = 4 };

typedef uint16_t row_index;
_Static_assert(CHUNK_ROWS <= UINT16_MAX, "a row_index must reach every row of a chunk");

/* One batch of the columns that another is derived from. */
typedef struct derivation {
    dataset *data;
    const yprof_cell *from[MAX_SOURCES];
    size_t rows;
    size_t variant;
    bool scattered; /* one of several batches that are not in time order */
} derivation;

/* Runs on any thread, so it holds trace_lock to use the names or the caches of the dataset. */
typedef bool derive_fn(const derivation *batch, yprof_cell *cells, yprof_error *error);

typedef struct query_column {
    yprof_column is;
    bool internal;   /* users cannot name it */
    bool key;        /* of a group */
    bool on_request; /* too costly to compute along with the others */
    bool missing;    /* its table lacks it, and it is nil in every row */

    /* If set, the node does not supply it: it follows from other columns of the same row. */
    derive_fn *derive;
    size_t variant;
    size_t from[MAX_SOURCES];
    size_t from_count;
} query_column;

/* Rows held in memory. A column that has not been computed is NULL. */
typedef struct result {
    size_t rows;
    yprof_cell **columns;
} result;

/* Rows are wanted only where a column lies in a range, and likewise for the next limit. */
typedef struct limit {
    size_t column;
    cell_range range;
    const struct limit *next;
} limit;

/* What the reader of a cursor needs. Every node passes it on to its input. */
typedef struct read_mode {
    bool ordered;
    const limit *limits;        /* a hint */
    const yprof_query *reader;  /* a hint: its shown columns will all be read */
    const stored_table *totals; /* read in place of a heap's rows: see plan_read_mode */
    const size_t *only_chunk;   /* of a table that is read without order */
    struct heap_chunk *chunk;   /* the only one of a heap to read, which other cursors may share */
} read_mode;

/* A node either streams, with `step` and `fetch`, or has `compute`. The rest is optional. */
typedef struct query_kind {
    size_t state_size; /* for each cursor, zeroed */
    /* What it needs of its input, if that is not just what its reader needs. */
    read_mode (*needs)(yprof_cursor *cursor);
    /* Sets cursor->rows, to 0 at the end. cursor->input is open if the query has an input. */
    bool (*step)(yprof_cursor *cursor, yprof_error *error);
    const yprof_cell *(*fetch)(yprof_cursor *cursor, size_t column, yprof_error *error);
    /* As cursor_pick. */
    bool (*pick)(yprof_cursor *cursor, size_t column, const row_index *rows, size_t count,
                 yprof_cell *cells, yprof_error *error);
    /* Narrows `range` to bounds on the batch's cells that are not nil. */
    bool (*bounds)(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error);
    void (*stop)(yprof_cursor *cursor);
    /* Fills in the rows and at least the wanted columns. Each call gives the same rows. */
    bool (*compute)(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error);
    /* Frees what the query's `details` point to. */
    void (*release)(void *details);
} query_kind;

struct yprof_query {
    size_t references;
    const query_kind *kind;
    void *details;
    dataset *data;
    yprof_query *input;
    yprof_query *other; /* the second operand of `during` and `diff`; what a literal omits */

    const char *table;
    const yprof_table_info *roles; /* of that table, if a source declared it */
    const stored_heap *heap; /* if rows are blocks: the first columns are then heap_column's */
    bool reordered;          /* no longer in time order */
    YPROF_ARRAY(query_column) columns;
    YPROF_ARRAY(size_t) shown;
    result *computed; /* kept for the next reader */
};

typedef struct cursor_slot {
    const yprof_cell *cells; /* NULL until asked for in this batch */
    yprof_cell *buffer;
    bool asked_for; /* since a parallel scan last cleared it */
} cursor_slot;

struct yprof_cursor {
    yprof_query *query;
    read_mode mode;
    yprof_cursor *input;
    void *state;
    size_t steps; /* batches so far */
    size_t rows;
    cursor_slot *slots;

    yprof_batch batch; /* for cursor_next */
    yprof_column *batch_columns;
    const yprof_cell **batch_cells;
};

/* ---- Building a node ---- */

/* With no columns yet, and `details_size` zeroed bytes of details. */
yprof_query *query_new(const query_kind *kind, dataset *data, size_t details_size);
/* Reads `input`, and has columns of its own. */
yprof_query *query_from(const query_kind *kind, yprof_query *input, size_t details_size);
/* Has some of the rows of `input`, with the same columns. */
yprof_query *query_like(const query_kind *kind, yprof_query *input, size_t details_size);
/* The same rows, to show other columns or add derived ones. */
yprof_query *query_view(yprof_query *input);
bool query_is_view(const yprof_query *query);
/* Releases `old` and returns `next`, for chains of verbs. */
yprof_query *query_replace(yprof_query *old, yprof_query *next);

/* These return the new column's index. */
size_t query_add(yprof_query *query, query_column column, bool shown);
size_t query_add_plain(yprof_query *query, const char *name, yprof_type type, yprof_unit unit);
/* Adds what follows from a stack or thread column, under the names that are still free. */
void query_expand(yprof_query *query, size_t column, bool shown);
bool is_call_path(const query_column *column);
/* Shows a column that is computed on request, now that a verb has named it. */
void query_request(yprof_query *query, size_t column);

/* ---- Finding columns ---- */

/* NO_COLUMN if there is none. */
size_t query_find(const yprof_query *query, const char *name);
size_t query_find_type(const yprof_query *query, yprof_type type);
/* NO_COLUMN also if a plugin gave that name to something else. */
size_t query_find_recorded(const yprof_query *query, const char *name); /* unless `missing` */
size_t query_find_typed(const yprof_query *query, const char *name, yprof_type type);
/* As query_find, with an error that lists the valid names. */
bool query_column_named(const yprof_query *query, const char *name, size_t *column,
                        yprof_error *error);
bool query_needs_number(const yprof_query *query, size_t column, yprof_error *error);
/* The weight of a table's stacks, or `bytes`, or else the first other amount, or `count`. */
bool query_default_amount(const yprof_query *query, size_t *column, yprof_error *error);
/* Fails unless the rows are blocks, and in time order if `ordered`. */
bool query_needs_blocks(const yprof_query *query, bool ordered, yprof_error *error);
/* Whether the rows come from a table in this role. */
bool query_has_role(const yprof_query *query, yprof_table_role role);
/* Appends to a list of valid names: "a, b, c". */
void list_name(yprof_error *list, const char *name);

static inline const yprof_column *column_of(const yprof_query *query, size_t column)
{
    return &query->columns.items[column].is;
}

/* Whether a table's stacks are weighed by this column, or by the one that it sums. */
static inline bool is_weight(const yprof_column *column)
{
    return column->flags & YPROF_VALUE && column->flags & YPROF_AMOUNT;
}

/* ---- Reading ---- */

yprof_cursor *cursor_start(const yprof_query *query, read_mode mode);
bool cursor_step(yprof_cursor *cursor, yprof_error *error);
/* As cursor_next, but a batch of at most `skipped` rows gets no cells. */
const yprof_batch *cursor_skip(yprof_cursor *cursor, uint64_t skipped, yprof_error *error);
/* Lives until the next step. */
const yprof_cell *cursor_cells(yprof_cursor *cursor, size_t column, yprof_error *error);
/* Some rows of the batch, in rising order, into `cells`, which has space for a whole batch. A few
 * rows' strings cost less this way than the whole column's. */
bool cursor_pick(yprof_cursor *cursor, size_t column, const row_index *rows, size_t count,
                 yprof_cell *cells, yprof_error *error);
/* As `pick`, for a node that has none. */
bool pick_from_all(yprof_cursor *cursor, size_t column, const row_index *rows, size_t count,
                   yprof_cell *cells, yprof_error *error);
/* Several columns at once; NO_COLUMN gives NULL. */
bool cursor_gather(yprof_cursor *cursor, const size_t *columns, size_t count,
                   const yprof_cell **cells, yprof_error *error);
bool cursor_bounds(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error);
/* How many blocks each row stands for; NULL if each stands for one. */
bool cursor_weights(yprof_cursor *cursor, const yprof_cell **weights, yprof_error *error);
/* For `fetch`: a buffer for a batch of one column, as it is or filled with one value. */
yprof_cell *cursor_buffer(yprof_cursor *cursor, size_t column);
const yprof_cell *cursor_constant(yprof_cursor *cursor, size_t column, yprof_cell value);
/* For nodes that keep their input's columns. */
bool input_bounds(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error);

typedef bool batch_visitor(void *context, yprof_cursor *cursor, yprof_error *error);
/* Visits every batch, in order and one at a time, but perhaps on other threads. A visitor of a
 * heap's blocks holds trace_lock to use strings, tables or the caches of the dataset. */
bool query_scan(const yprof_query *query, read_mode mode, batch_visitor *visit, void *context,
                yprof_error *error);
/* The rows of a node that has `compute`. A `column` other than NO_COLUMN is among them. */
const result *query_result(const yprof_query *query, size_t column, yprof_error *error);
/* Keeps freshly computed columns with the query, or frees them if `ok` is false. Returns `ok`. */
bool query_keep_result(const yprof_query *query, result fresh, bool ok, yprof_error *error);
/* Which columns to compute: `column`, and the usual ones the first time. The caller frees it. */
bool *query_wanted_columns(const yprof_query *query, size_t column);
/* Counts memory that queries keep, so that a garbage collector can see it. Returns this thread's
 * total so far. */
size_t query_count_memory(size_t bytes);
/* Fails once query_interrupt is set. */
bool query_check_interrupt(yprof_error *error);

/* Not zeroed. */
static inline yprof_cell *new_cells(size_t count)
{
    return yprof_reallocate(NULL, count, sizeof(yprof_cell));
}

static inline void free_each(void *const *arrays, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(arrays[i]);
}

/* Maps the bits of a float to an integer of the same order, and back. Nil stays nil. */
static inline yprof_cell float_order(yprof_cell cell)
{
    return cell < 0 && cell != YPROF_NIL ? -(cell & INT64_MAX) : cell;
}

static inline yprof_cell float_from_order(yprof_cell order)
{
    return order < 0 && order != YPROF_NIL ? -order | INT64_MIN : order;
}

static inline bool ranges_meet(cell_range a, cell_range b)
{
    return YPROF_MAX(a.min, b.min) <= YPROF_MIN(a.max, b.max);
}

static inline void range_widen(cell_range *range, yprof_cell min, yprof_cell max)
{
    *range = (cell_range){YPROF_MIN(range->min, min), YPROF_MAX(range->max, max)};
}

static inline uint64_t range_width(cell_range range)
{
    return (uint64_t)range.max - (uint64_t)range.min;
}

/* For items that are usually in order already, where qsort would still copy them all. */
static inline void sort_if_needed(void *items, size_t count, size_t size,
                                  int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        if (compare((char *)items + (i - 1) * size, (char *)items + i * size) > 0) {
            qsort(items, count, size, compare);
            return;
        }
    }
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
