/* `tree`: the rows of a call tree. */
#include "query/call_tree.h"
#include "query/row_list.h"
#include "query/verbs.h"

typedef struct tree_details {
    tree_shape shape;
    weight_columns columns;
} tree_details;

static yprof_cell add_branch_row(row_list *rows, const call_tree *tree, const branch *shown,
                                 yprof_cell parent)
{
    yprof_cell row[ROW_LIST_WIDTH] = {parent, [TREE_VALUE] = shown->total.value, shown->total.value,
                                      shown->total.old};
    for (uint32_t i = 0; i < shown->child_count; i++)
        row[TREE_SELF] -= tree->branches.items[shown->first_child + i].total.value;
    call_tree_describe(tree, shown, row);
    return row_list_add(rows, row);
}

static void add_hidden_row(row_list *rows, const call_tree *tree, const branch *parent,
                           yprof_cell parent_row)
{
    weight rest = {0};
    for (uint32_t i = 0; i < parent->child_count; i++) {
        const branch *child = &tree->branches.items[parent->first_child + i];
        if (!child->rank)
            weight_add(&rest, child->total);
    }
    row_list_add(rows,
                 (yprof_cell[]){parent_row, names_intern(tree->data->names, "(smaller)"), YPROF_NIL,
                                YPROF_NIL, YPROF_NIL, rest.value, rest.value, rest.old});
}

static void list_rows(row_list *rows, const call_tree *tree)
{
    yprof_cell *row_of = YPROF_NEW(yprof_cell, tree->branches.count);
    for (size_t i = 1; i < tree->branches.count; i++) {
        const branch *each = &tree->branches.items[i];
        if (each->rank)
            row_of[i] = add_branch_row(rows, tree, each, row_of[each->parent]);
    }
    for (size_t i = 0; i < tree->branches.count; i++)
        if (tree->branches.items[i].hidden_children > 0)
            add_hidden_row(rows, tree, &tree->branches.items[i], row_of[i]);
    free(row_of);
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    (void)wanted;
    const tree_details *details = query->details;
    stack_weights weights = {0};
    call_tree tree = {query->data, details->shape};
    const bool ok = stack_weights_read(&weights, query->input, details->columns, error) &&
                    call_tree_grow(&tree, &weights, error);
    row_list list = {0};
    list_rows(&list, &tree);
    row_list_finish(&list, query->columns.count, rows);
    call_tree_release(&tree);
    stack_weights_release(&weights);
    return ok;
}

yprof_query *query_tree(yprof_query *input, size_t column, bool inverted, size_t max_rows,
                        yprof_error *error)
{
    static const query_kind tree_kind = {.compute = compute};
    tree_details details = {{inverted, .max_rows = max_rows}};
    if (!weight_columns_find(input, column, &details.columns, error))
        return NULL;
    yprof_query *query = query_from(&tree_kind, input, sizeof details);
    *(tree_details *)query->details = details;
    yprof_column columns[TREE_OLD + 1];
    call_tree_columns(weight_unit(input, column), columns);
    for (size_t i = 0; i < (size_t)TREE_OLD + (details.columns.old != NO_COLUMN); i++)
        query_add(query, (query_column){columns[i]}, true);
    return query;
}
