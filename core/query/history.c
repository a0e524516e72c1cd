/* `history`: two call trees, and their weights by when each row began and ended. A first scan finds
 * the stacks that matter at any moment, which shape the trees. A second fills the cells. Whenever
 * those are too many, the trees or the moments are halved, so every figure stays exact. */
#include <math.h>

#include "query/call_tree.h"
#include "query/stack_verbs.h"
#include "query/verbs.h"

enum {
    TREE_ROWS = 3000,
    MAX_SITES = 1000,
    MAX_CELLS = 160000,
    ROWS_PER_MOMENT = 8,
    DIRECTIONS = 2,
    RECENT_BITS = 11
};

/* A stack's importance is a sum of shares, in units of this. */
#define WHOLE 1e15

typedef struct cell_key {
    tree_place place;
    uint16_t first, ended; /* steps: the index of the first moment at or after that time */
    uint8_t inverted, carried;
} cell_key;

typedef struct cell {
    cell_key key;
    int64_t count, value;
} cell;

typedef YPROF_ARRAY(cell) cell_list;

typedef struct direction {
    call_tree tree;
    uint32_t *by_rank;  /* branches */
    uint32_t roots;     /* the first ranks, which are always kept */
    tree_place *folded; /* by place: where it lies among the rows that are kept */
} direction;

typedef struct entry {
    uint32_t stack;
    uint16_t first, ended;
    bool carried, is_used;
    int64_t count, value;
} entry;

typedef struct history {
    yprof_query *input;
    weight_columns columns;
    size_t time;
    YPROF_ARRAY(moment) moments;

    double *live_shares; /* by step: a byte's mean share of the moments before it */
    double value_share, count_share;
    stack_weights importance;

    direction directions[DIRECTIONS];
    size_t kept_rows; /* of each tree, after its roots */
    cell_list cells;
    yprof_map indexes; /* by key, + 1 */
    entry *recent;     /* by hash: sums of this batch that are not in the cells yet */
} history;

/* `guess` is usually right. */
static inline uint16_t step_of(const history *self, int64_t time, size_t guess)
{
    const moment *moments = self->moments.items;
    size_t low = 0;
    size_t high = self->moments.count;
    if ((guess == 0 || moments[guess - 1].time < time) &&
        (guess == high || time <= moments[guess].time))
        return (uint16_t)guess;
    if (moments[high - 1].time < time)
        return (uint16_t)high;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (moments[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint16_t)low;
}

typedef void entry_visitor(history *self, const entry *next);

__attribute__((always_inline)) static inline bool
visit_entries(history *self, yprof_cursor *cursor, entry_visitor *visit, yprof_error *error)
{
    enum { STACK, VALUE, TIME, ENDED, CARRIED };
    const bool blocks = self->input->heap;
    const size_t columns[] = {self->columns.stack, self->columns.value, self->time,
                              blocks ? HEAP_ENDED : NO_COLUMN, blocks ? HEAP_CARRIED : NO_COLUMN};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    const yprof_cell *weights = NULL;
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error) ||
        !cursor_weights(cursor, &weights, error))
        return false;
    entry next = {0};
    for (size_t i = 0; i < cursor->rows; i++) {
        if (cells[TIME][i] == YPROF_NIL)
            continue;
        next.stack = (uint32_t)or_zero(cells[STACK][i]);
        next.ended = next.first = step_of(self, cells[TIME][i], next.first);
        if (blocks) {
            const yprof_cell ended = cells[ENDED][i];
            next.ended = step_of(self, ended == YPROF_NIL ? INT64_MAX : ended, next.first);
            next.carried = cells[CARRIED][i];
        }
        next.count = weights ? weights[i] : 1;
        next.value = (cells[VALUE] ? or_zero(cells[VALUE][i]) : 1) * next.count;
        visit(self, &next);
    }
    return true;
}

/* ---- The shape of the trees ---- */

static void weigh_entry(history *self, const entry *next)
{
    const double live = fabs(self->live_shares[next->ended] - self->live_shares[next->first]);
    const double share = fabs((double)next->value) * (live + self->value_share) +
                         (double)next->count * self->count_share;
    self->importance.values[next->stack] += 1 + (int64_t)(WHOLE * YPROF_MIN(share, 1));
}

static bool weigh_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    history *self = context;
    stack_weights_grow(&self->importance, self->input->data->names, false);
    return visit_entries(self, cursor, weigh_entry, error);
}

static double share_of(yprof_cell total)
{
    return or_zero(total) > 0 ? 1 / (double)total : 0;
}

/* What is live, the weight and the count each decide a third. */
static bool weigh_stacks(history *self, yprof_error *error)
{
    const size_t column = self->columns.value;
    const aggregate sums[] = {{"count", AGGREGATE_COUNT, NO_COLUMN},
                              {"value", AGGREGATE_SUM, column}};
    const grouping_request request = {.aggregates = sums, 1 + (column != NO_COLUMN)};
    yprof_query *all = query_group(self->input, &request, error);
    const result *totals = all ? query_result(all, NO_COLUMN, error) : NULL;
    if (totals) {
        self->count_share = share_of(totals->columns[0][0]);
        self->value_share = share_of(totals->columns[request.aggregate_count - 1][0]);
    }
    query_release(all);
    const size_t steps = self->moments.count;
    self->live_shares = YPROF_NEW(double, steps + 1);
    for (size_t i = 0; i < steps; i++)
        self->live_shares[i + 1] =
            self->live_shares[i] + share_of(self->moments.items[i].height) / (double)steps;
    const bool ok = totals && query_scan(self->input, (read_mode){0}, weigh_batch, self, error);
    stack_weights_grow(&self->importance, self->input->data->names, false);
    return ok;
}

static bool grow_direction(history *self, direction *grown, tree_shape shape, yprof_error *error)
{
    call_tree *tree = &grown->tree;
    *tree = (call_tree){self->input->data, shape, YPROF_NEW(tree_place, self->importance.count)};
    const bool ok = call_tree_grow(tree, &self->importance, error);
    grown->roots = (uint32_t)YPROF_MIN(tree->branches.items[0].child_count, shape.extra_roots);
    grown->by_rank = YPROF_NEW(uint32_t, tree->shown + 1);
    grown->folded = YPROF_NEW(tree_place, 2 * ((size_t)tree->shown + 1));
    for (uint32_t i = 1; i < tree->branches.count; i++)
        if (tree->branches.items[i].rank)
            grown->by_rank[tree->branches.items[i].rank] = i;
    return ok;
}

static uint32_t parent_rank(const direction *self, uint32_t rank)
{
    const branch *branches = self->tree.branches.items;
    return branches[branches[self->by_rank[rank]].parent].rank;
}

static uint32_t kept_ranks(const history *self, const direction *of)
{
    return (uint32_t)YPROF_MIN(of->tree.shown, of->roots + self->kept_rows);
}

static void fold_trees(history *self)
{
    for (direction *each = self->directions; each < self->directions + DIRECTIONS; each++) {
        const uint32_t kept = kept_ranks(self, each);
        for (uint32_t place = 0; place < 2 * (each->tree.shown + 1); place++)
            each->folded[place] =
                (tree_place)(place / 2 <= kept
                                 ? place
                                 : each->folded[2 * parent_rank(each, place / 2) + 1]);
    }
}

/* ---- The cells ---- */

static inline void add_cell(history *self, cell added)
{
    uint64_t key = 0;
    added.key.place = self->directions[added.key.inverted].folded[added.key.place];
    memcpy(&key, &added.key, sizeof key);
    uint64_t *index = yprof_map_slot(&self->indexes, key);
    if (*index) {
        self->cells.items[*index - 1].count += added.count;
        self->cells.items[*index - 1].value += added.value;
    } else {
        YPROF_PUSH(&self->cells, added);
        *index = self->cells.count;
    }
}

/* Keeps the higher of each two moments, and the last. Fills in the new step of each old one. */
static void halve_moments(history *self, uint16_t *steps)
{
    moment *moments = self->moments.items;
    const size_t count = self->moments.count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const bool first_higher =
            (i | 1) < count && moments[i & ~1U].height > moments[i | 1].height;
        steps[i] = (uint16_t)kept;
        if (i + 1 == count || first_higher == (i % 2 == 0))
            moments[kept++] = moments[i];
    }
    steps[count] = (uint16_t)kept;
    self->moments.count = kept;
}

static void coarsen(history *self)
{
    uint16_t steps[MAX_MOMENTS + 1];
    for (size_t i = 0; i <= MAX_MOMENTS; i++)
        steps[i] = (uint16_t)i;
    if (self->kept_rows > ROWS_PER_MOMENT * self->moments.count)
        self->kept_rows /= 2;
    else
        halve_moments(self, steps);
    fold_trees(self);
    cell_list finer = self->cells;
    self->cells = (cell_list){0};
    yprof_map_release(&self->indexes);
    YPROF_EACH (each, &finer) {
        each->key.first = steps[each->key.first];
        each->key.ended = steps[each->key.ended];
        add_cell(self, *each);
    }
    YPROF_RELEASE(&finer);
}

static void move_to_cells(history *self, entry *sum)
{
    for (size_t inverted = 0; sum->is_used && inverted < DIRECTIONS; inverted++) {
        const cell_key key = {self->directions[inverted].tree.places[sum->stack], sum->first,
                              sum->ended, (uint8_t)inverted, sum->carried};
        add_cell(self, (cell){key, sum->count, sum->value});
    }
    sum->is_used = false;
}

/* Most rows repeat the stack and the steps of a recent one, and then no cell is looked up. */
static inline void add_entry(history *self, const entry *next)
{
    const uint64_t hash = (next->stack + ((uint64_t)next->ended << 32)) * 0x9e3779b97f4a7c15U;
    entry *sum = &self->recent[hash >> (64 - RECENT_BITS)];
    if (!sum->is_used || sum->stack != next->stack || sum->first != next->first ||
        sum->ended != next->ended || sum->carried != next->carried) {
        move_to_cells(self, sum);
        *sum = (entry){next->stack, next->first, next->ended, next->carried, .is_used = true};
    }
    sum->count += next->count;
    sum->value += next->value;
}

static bool add_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    history *self = context;
    const bool ok = visit_entries(self, cursor, add_entry, error);
    for (size_t i = 0; i < 1 << RECENT_BITS; i++)
        move_to_cells(self, &self->recent[i]);
    while (self->cells.count > MAX_CELLS)
        coarsen(self);
    return ok;
}

/* ---- The result ---- */

static yprof_query *list_tree(const history *self, bool inverted, yprof_unit unit)
{
    const direction *listed = &self->directions[inverted];
    const uint32_t rows = kept_ranks(self, listed);
    yprof_column columns[TREE_OLD + 1];
    call_tree_columns(unit, columns);
    yprof_query *query = query_literal(self->input->data, columns, TREE_OLD, rows);
    yprof_cell **cells = query->computed->columns;
    YPROF_EACH (each, &self->cells)
        if (each->key.inverted == inverted && each->key.place > 1)
            cells[TREE_SELF][each->key.place / 2 - 1] += each->value;
    for (uint32_t rank = rows; rank > 0; rank--) {
        yprof_cell row[TREE_OLD] = {parent_rank(listed, rank)};
        call_tree_describe(&listed->tree, &listed->tree.branches.items[listed->by_rank[rank]], row);
        for (size_t column = 0; column < TREE_VALUE; column++)
            cells[column][rank - 1] = row[column];
        cells[TREE_VALUE][rank - 1] += cells[TREE_SELF][rank - 1];
        if (row[TREE_PARENT])
            cells[TREE_VALUE][row[TREE_PARENT] - 1] += cells[TREE_VALUE][rank - 1];
    }
    return query;
}

static yprof_query *list_moments(const history *self)
{
    static const yprof_column time = {"time", YPROF_INT, YPROF_UNIT_TIME};
    yprof_query *query = query_literal(self->input->data, &time, 1, self->moments.count);
    for (size_t i = 0; i < self->moments.count; i++)
        query->computed->columns[0][i] = self->moments.items[i].time;
    return query;
}

static uint64_t order_of(const cell *each)
{
    const cell_key key = each->key;
    return (uint64_t)key.inverted << 56 | (uint64_t)key.carried << 48 | (uint64_t)key.place << 32 |
           (uint64_t)key.first << 16 | key.ended;
}

static int in_order(const void *left, const void *right)
{
    return COMPARE(order_of(left), order_of(right));
}

static yprof_query *list_cells(history *self, yprof_unit unit)
{
    const yprof_column columns[] = {{"inverted", YPROF_BOOL},
                                    {"row"},
                                    {"smaller", YPROF_BOOL},
                                    {"carried", YPROF_BOOL},
                                    {"first"},
                                    {"ended"},
                                    {"count", YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT},
                                    {"value", YPROF_INT, unit, YPROF_AMOUNT}};
    sort_if_needed(self->cells.items, self->cells.count, sizeof(cell), in_order);
    yprof_query *query =
        query_literal(self->input->data, columns, YPROF_COUNT(columns), self->cells.count);
    for (size_t i = 0; i < self->cells.count; i++) {
        const cell *each = &self->cells.items[i];
        const yprof_cell row[] = {each->key.inverted, each->key.place / 2, each->key.place % 2,
                                  each->key.carried,  each->key.first + 1, each->key.ended + 1,
                                  each->count,        each->value};
        for (size_t column = 0; column < YPROF_COUNT(row); column++)
            query->computed->columns[column][i] = row[column];
    }
    return query;
}

static bool check_request(history *self, const history_request *request, yprof_error *error)
{
    if (request->moment_count == 0 || request->moment_count > MAX_MOMENTS)
        return yprof_fail(error, "a history has from 1 to %d moments", MAX_MOMENTS);
    for (size_t i = 1; i < request->moment_count; i++)
        if (request->moments[i].time <= request->moments[i - 1].time)
            return yprof_fail(error, "each moment must be later than the one before");
    return weight_columns_find(self->input, request->column, &self->columns, error) &&
           query_column_named(self->input, "time", &self->time, error) &&
           (column_of(self->input, self->time)->type == YPROF_INT ||
            yprof_fail(error, "column \"time\" must hold whole nanoseconds"));
}

static bool fill(history *self, bool running, yprof_error *error)
{
    /* The inverted tree comes first, since the other sums the weights up. */
    const tree_shape inverted = {true, running, .by_line = true, TREE_ROWS, MAX_SITES};
    const bool ok =
        weigh_stacks(self, error) && grow_direction(self, &self->directions[1], inverted, error) &&
        grow_direction(self, &self->directions[0], (tree_shape){.max_rows = TREE_ROWS}, error);
    stack_weights_release(&self->importance);
    if (!ok)
        return false;
    fold_trees(self);
    self->recent = YPROF_NEW(entry, 1 << RECENT_BITS);
    return query_scan(self->input, (read_mode){0}, add_batch, self, error);
}

bool query_history(yprof_query *input, const history_request *request,
                   yprof_query *parts[HISTORY_PARTS], yprof_error *error)
{
    history self = {input, .kept_rows = TREE_ROWS};
    if (!check_request(&self, request, error))
        return false;
    YPROF_EXTEND(&self.moments, request->moments, request->moment_count);
    const bool ok = fill(&self, request->running, error);
    if (ok) {
        const yprof_unit unit = weight_unit(input, request->column);
        parts[HISTORY_TREE] = list_tree(&self, false, unit);
        parts[HISTORY_INVERTED] = list_tree(&self, true, unit);
        parts[HISTORY_MOMENTS] = list_moments(&self);
        parts[HISTORY_CELLS] = list_cells(&self, unit);
    }
    for (direction *each = self.directions; each < self.directions + DIRECTIONS; each++) {
        void *arrays[] = {each->tree.places, each->by_rank, each->folded};
        free_each(arrays, YPROF_COUNT(arrays));
        call_tree_release(&each->tree);
    }
    free(self.live_shares);
    YPROF_RELEASE(&self.moments);
    YPROF_RELEASE(&self.cells);
    yprof_map_release(&self.indexes);
    free(self.recent);
    return ok;
}
