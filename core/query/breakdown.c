/* `breakdown`: the heaviest items of each key, such as the stacks of each site. */
#include "query/row_list.h"
#include "query/stack_verbs.h"
#include "query/stack_weights.h"
#include "query/verbs.h"

enum { KEY, ITEM, VALUE, TOTAL, ITEMS, BREAKDOWN_COLUMNS };
enum { MAX_ITEMS = 1000 };

typedef struct breakdown_details {
    size_t key, item, column;
    size_t max_items;
} breakdown_details;

typedef struct part {
    yprof_cell item, value;
} part;

typedef struct whole {
    yprof_cell key, total, items;
    YPROF_ARRAY(part) heaviest; /* in falling order */
} whole;

typedef struct breakdown {
    const breakdown_details *details;
    yprof_map indexes; /* by key, + 1 */
    YPROF_ARRAY(whole) wholes;
} breakdown;

static void add_part(breakdown *self, yprof_cell key, part added)
{
    if (key == YPROF_NIL || or_zero(added.value) == 0)
        return;
    uint64_t *index = yprof_map_slot(&self->indexes, (uint64_t)key);
    if (!*index) {
        YPROF_PUSH(&self->wholes, {key});
        *index = self->wholes.count;
    }
    whole *owner = &self->wholes.items[*index - 1];
    owner->total += added.value;
    owner->items++;
    if (owner->heaviest.count < self->details->max_items)
        YPROF_PUSH(&owner->heaviest, added);
    else if (added.value <= YPROF_LAST(&owner->heaviest).value)
        return;
    size_t at = owner->heaviest.count - 1;
    for (; at > 0 && owner->heaviest.items[at - 1].value < added.value; at--)
        owner->heaviest.items[at] = owner->heaviest.items[at - 1];
    owner->heaviest.items[at] = added;
}

/* For a key that follows from the stack, with that stack or its call path for an item. */
static bool add_stacks(breakdown *self, const yprof_query *input, yprof_error *error)
{
    const breakdown_details *details = self->details;
    const query_column *key = &input->columns.items[details->key];
    stack_weights weights = {0};
    bool ok = stack_weights_read(&weights, input,
                                 (weight_columns){key->from[0], details->column, NO_COLUMN}, error);
    if (ok && details->item != key->from[0])
        ok = stack_weights_join_paths(&weights, input->data, error);
    yprof_cell *stacks = new_cells(CHUNK_ROWS);
    yprof_cell *keys = new_cells(CHUNK_ROWS);
    for (size_t stack = 0; ok && stack < weights.count;) {
        derivation batch = {input->data, {stacks}, .variant = key->variant};
        for (; stack < weights.count && batch.rows < CHUNK_ROWS; stack++)
            if (weights.values[stack])
                stacks[batch.rows++] = (yprof_cell)stack;
        ok = key->derive(&batch, keys, error);
        for (size_t i = 0; ok && i < batch.rows; i++)
            add_part(self, keys[i], (part){stacks[i], weights.values[stacks[i]]});
    }
    free(stacks);
    free(keys);
    stack_weights_release(&weights);
    return ok;
}

static bool add_groups(breakdown *self, yprof_query *input, yprof_error *error)
{
    const breakdown_details *details = self->details;
    const size_t keys[] = {details->key, details->item};
    const aggregate sum = {"", details->column == NO_COLUMN ? AGGREGATE_COUNT : AGGREGATE_SUM,
                           details->column};
    yprof_query *groups = query_group(input, &(grouping_request){keys, 2, &sum, 1}, error);
    const result *rows = groups ? query_result(groups, NO_COLUMN, error) : NULL;
    for (size_t i = 0; rows && i < rows->rows; i++)
        add_part(self, rows->columns[KEY][i],
                 (part){rows->columns[ITEM][i], rows->columns[VALUE][i]});
    query_release(groups);
    return rows != NULL;
}

static int heaviest_first(const void *left, const void *right)
{
    const whole *a = left;
    const whole *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->key, b->key);
}

/* Every key's first item comes before any second, so a reader that stops early misses least. */
static void list_rows(breakdown *self, row_list *rows)
{
    sort_if_needed(self->wholes.items, self->wholes.count, sizeof(whole), heaviest_first);
    for (size_t rank = 0; rank < self->details->max_items; rank++) {
        YPROF_EACH (each, &self->wholes) {
            if (rank >= each->heaviest.count)
                continue;
            const part *listed = &each->heaviest.items[rank];
            row_list_add(rows, (yprof_cell[ROW_LIST_WIDTH]){each->key, listed->item, listed->value,
                                                            each->total, each->items});
        }
    }
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    (void)wanted;
    breakdown self = {query->details};
    const query_column *key = &query->input->columns.items[self.details->key];
    const query_column *item = &query->input->columns.items[self.details->item];
    const size_t stack = is_call_path(item) ? item->from[0] : self.details->item;
    const bool by_stack = item->is.type == YPROF_STACK && key->derive && key->from_count == 1 &&
                          key->from[0] == stack;
    const bool ok =
        by_stack ? add_stacks(&self, query->input, error) : add_groups(&self, query->input, error);
    row_list list = {0};
    list_rows(&self, &list);
    row_list_finish(&list, BREAKDOWN_COLUMNS, rows);
    YPROF_EACH (each, &self.wholes)
        YPROF_RELEASE(&each->heaviest);
    YPROF_RELEASE(&self.wholes);
    yprof_map_release(&self.indexes);
    return ok;
}

static bool check_request(const yprof_query *input, breakdown_details asked, yprof_error *error)
{
    if (asked.key == asked.item)
        return yprof_fail(error, "the key and the item must be two columns");
    if (asked.max_items == 0 || asked.max_items > MAX_ITEMS)
        return yprof_fail(error, "it lists from 1 to %d items of each key", MAX_ITEMS);
    return asked.column == NO_COLUMN || column_of(input, asked.column)->type != YPROF_FLOAT ||
           yprof_fail(error, "it needs whole numbers to weigh the items by");
}

yprof_query *query_breakdown(yprof_query *input, size_t key, size_t item, size_t column,
                             size_t max_items, yprof_error *error)
{
    static const query_kind breakdown_kind = {.compute = compute};
    const breakdown_details details = {key, item, column, max_items};
    if (!check_request(input, details, error))
        return NULL;
    yprof_query *query = query_from(&breakdown_kind, input, sizeof details);
    *(breakdown_details *)query->details = details;
    const yprof_column *named[] = {column_of(input, key), column_of(input, item)};
    for (size_t i = 0; i < YPROF_COUNT(named); i++)
        query_add_plain(query, named[i]->name, named[i]->type, named[i]->unit);
    query_add_plain(query, column == NO_COLUMN ? "count" : column_of(input, column)->name,
                    YPROF_INT, weight_unit(input, column));
    query_add_plain(query, "total", YPROF_INT, weight_unit(input, column));
    query_add_plain(query, "items", YPROF_INT, YPROF_UNIT_COUNT);
    return query;
}
