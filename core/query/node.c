#include "query/node.h"

yprof_query *query_new(const query_kind *kind, dataset *data, size_t details_size)
{
    yprof_query *query = YPROF_NEW(yprof_query, 1);
    *query = (yprof_query){.references = 1,
                           .kind = kind,
                           .details = yprof_zeroed(1, details_size),
                           .data = dataset_retain(data),
                           .table = "",
                           .computed = YPROF_NEW(result, 1)};
    return query;
}

yprof_query *query_from(const query_kind *kind, yprof_query *input, size_t details_size)
{
    yprof_query *query = query_new(kind, input->data, details_size);
    query->input = query_retain(input);
    query->table = input->table;
    query->roles = input->roles;
    return query;
}

yprof_query *query_like(const query_kind *kind, yprof_query *input, size_t details_size)
{
    yprof_query *query = query_from(kind, input, details_size);
    query->heap = input->heap;
    query->reordered = input->reordered;
    YPROF_EXTEND(&query->columns, input->columns.items, input->columns.count);
    YPROF_EXTEND(&query->shown, input->shown.items, input->shown.count);
    return query;
}

yprof_query *query_retain(yprof_query *query)
{
    query->references++;
    return query;
}

void query_release(yprof_query *query)
{
    while (query && --query->references == 0) {
        yprof_query *input = query->input;
        if (query->kind->release)
            query->kind->release(query->details);
        free(query->details);
        for (size_t i = 0; query->computed->columns && i < query->columns.count; i++)
            free(query->computed->columns[i]);
        free(query->computed->columns);
        free(query->computed);
        YPROF_RELEASE(&query->columns);
        YPROF_RELEASE(&query->shown);
        query_release(query->other);
        dataset_release(query->data);
        free(query);
        query = input;
    }
}

yprof_query *query_replace(yprof_query *old, yprof_query *next)
{
    query_release(old);
    return next;
}

size_t query_add(yprof_query *query, query_column column, bool shown)
{
    yprof_names *names = query->data->names;
    column.is.name = names_text(names, names_intern(names, column.is.name));
    if (shown)
        YPROF_PUSH(&query->shown, query->columns.count);
    YPROF_PUSH(&query->columns, column);
    return query->columns.count - 1;
}

size_t query_add_plain(yprof_query *query, const char *name, yprof_type type, yprof_unit unit)
{
    return query_add(query, (query_column){.is = {name, type, unit}}, true);
}

void query_request(yprof_query *query, size_t column)
{
    if (!query->columns.items[column].on_request)
        return;
    YPROF_EACH (shown, &query->shown)
        if (*shown == column)
            return;
    YPROF_PUSH(&query->shown, column);
}

size_t query_find(const yprof_query *query, const char *name)
{
    YPROF_EACH (column, &query->columns)
        if (!column->internal && strcmp(column->is.name, name) == 0)
            return (size_t)(column - query->columns.items);
    return NO_COLUMN;
}

size_t query_find_type(const yprof_query *query, yprof_type type)
{
    YPROF_EACH (column, &query->columns)
        if (column->is.type == type)
            return (size_t)(column - query->columns.items);
    return NO_COLUMN;
}

size_t query_find_typed(const yprof_query *query, const char *name, yprof_type type)
{
    const size_t column = query_find(query, name);
    return column != NO_COLUMN && column_of(query, column)->type == type ? column : NO_COLUMN;
}

size_t query_find_recorded(const yprof_query *query, const char *name)
{
    const size_t column = query_find(query, name);
    return column != NO_COLUMN && query->columns.items[column].missing ? NO_COLUMN : column;
}

bool query_has_role(const yprof_query *query, yprof_table_role role)
{
    return query->roles && query->roles->role == role;
}

void list_name(yprof_error *list, const char *name)
{
    const size_t used = strlen(list->text);
    snprintf(list->text + used, sizeof list->text - used, "%s%s", used ? ", " : "", name);
}

bool query_column_named(const yprof_query *query, const char *name, size_t *column,
                        yprof_error *error)
{
    *column = query_find(query, name);
    if (*column != NO_COLUMN)
        return true;
    yprof_error valid = {""};
    YPROF_EACH (each, &query->columns)
        if (!each->internal)
            list_name(&valid, each->is.name);
    return yprof_fail(error, "no column \"%s\" (there are: %s)", name, valid.text);
}

static bool is_number(const yprof_column *column)
{
    return column->type == YPROF_INT || column->type == YPROF_FLOAT || column->type == YPROF_BOOL;
}

bool query_needs_number(const yprof_query *query, size_t column, yprof_error *error)
{
    if (is_number(column_of(query, column)))
        return true;
    yprof_error valid = {""};
    YPROF_EACH (each, &query->columns)
        if (!each->internal && is_number(&each->is))
            list_name(&valid, each->is.name);
    return yprof_fail(error, "column \"%s\" is not a number (these are: %s)",
                      column_of(query, column)->name, valid.text);
}

bool query_default_amount(const yprof_query *query, size_t *column, yprof_error *error)
{
    const size_t count = query_find(query, "count");
    *column = query_find(query, "bytes");
    YPROF_EACH (shown, &query->shown)
        if (is_weight(column_of(query, *shown)))
            *column = *shown;
    if (*column != NO_COLUMN && query->columns.items[*column].key)
        *column = NO_COLUMN;
    YPROF_EACH (shown, &query->shown)
        if (*column == NO_COLUMN && *shown != count &&
            column_of(query, *shown)->flags & YPROF_AMOUNT)
            *column = *shown;
    if (*column == NO_COLUMN)
        *column = count;
    return *column != NO_COLUMN || yprof_fail(error, "name a column: this query has no amounts");
}

bool query_needs_blocks(const yprof_query *query, bool ordered, yprof_error *error)
{
    if (!query->heap)
        return yprof_fail(error, "what is live needs the blocks of a heap, such as trace.allocs, "
                                 "or a table of intervals, ungrouped");
    if (ordered && query->reordered)
        return yprof_fail(error, "a peak needs blocks in time order, so not after top or sort");
    return true;
}
