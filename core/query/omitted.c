/* What `top` and `limit` have cut from a query, so that no table is cut in silence. */
#include "query/omitted.h"

#include "query/verbs.h"

/* The rows, the column that ranks them, and their size. */
enum { MAX_TOTALS = 3 };

typedef struct cut {
    yprof_query *whole;         /* the rows before the first cut; NULL if there is no cut */
    size_t ranked_by;           /* a column of those */
    const yprof_query *earlier; /* what was cut before they became a literal */
} cut;

static cut find_cut(const yprof_query *query)
{
    cut found = {.ranked_by = NO_COLUMN};
    for (;; query = query->input) {
        size_t column = NO_COLUMN;
        size_t max_rows = SIZE_MAX;
        const bool is_slice = query_is_slice(query);
        if (!is_slice && !query_is_view(query) && !query_is_ranking(query, &column, &max_rows))
            break;
        if (is_slice || max_rows != SIZE_MAX) {
            found.whole = query->input;
            found.ranked_by = column;
        }
    }
    found.earlier = query->input ? NULL : query->other;
    return found;
}

bool query_may_omit(const yprof_query *query)
{
    const cut found = find_cut(query);
    return found.whole || found.earlier;
}

void query_set_omitted(yprof_query *literal, yprof_query *omitted)
{
    literal->other = query_retain(omitted);
}

static bool adds_up(const yprof_query *query, size_t column)
{
    return column < query->columns.count && !query->columns.items[column].key &&
           column_of(query, column)->type == YPROF_INT &&
           column_of(query, column)->flags & YPROF_AMOUNT &&
           strcmp(column_of(query, column)->name, "rows") != 0;
}

static size_t size_column(const yprof_query *query)
{
    static const char *const usual[] = {"bytes", "duration"};
    if (adds_up(query, query_find(query, "delta")))
        return query_find(query, "delta");
    YPROF_EACH (shown, &query->shown)
        if (is_weight(column_of(query, *shown)) && adds_up(query, *shown))
            return *shown;
    for (size_t i = 0; i < YPROF_COUNT(usual); i++)
        if (adds_up(query, query_find(query, usual[i])))
            return query_find(query, usual[i]);
    return NO_COLUMN;
}

static size_t choose_totals(const cut *found, aggregate *totals)
{
    const size_t size = size_column(found->whole);
    const size_t columns[] = {found->ranked_by, size == found->ranked_by ? NO_COLUMN : size};
    size_t count = 0;
    totals[count++] = (aggregate){"rows", AGGREGATE_COUNT, NO_COLUMN};
    for (size_t i = 0; i < YPROF_COUNT(columns); i++)
        if (adds_up(found->whole, columns[i]))
            totals[count++] =
                (aggregate){column_of(found->whole, columns[i])->name, AGGREGATE_SUM, columns[i]};
    return count;
}

static bool add_up(yprof_query *query, const aggregate *totals, size_t count, yprof_cell *cells,
                   yprof_error *error)
{
    const grouping_request request = {
        .aggregates = totals, .aggregate_count = count, .lenient = true};
    yprof_query *all = query_group(query, &request, error);
    const result *row = all ? query_result(all, NO_COLUMN, error) : NULL;
    for (size_t i = 0; row && i < count; i++)
        cells[i] = row->columns[i][0];
    query_release(all);
    return row != NULL;
}

static yprof_cell cell_named(const yprof_query *literal, const char *name)
{
    const size_t column = query_find_typed(literal, name, YPROF_INT);
    return column == NO_COLUMN ? YPROF_NIL : literal->computed->columns[column][0];
}

/* `whole` less `kept`, plus `earlier`. Nil if one of them is not known. */
static yprof_cell difference(yprof_cell whole, yprof_cell kept, yprof_cell earlier)
{
    if (whole == YPROF_NIL || earlier == YPROF_NIL)
        return YPROF_NIL;
    return (yprof_cell)((uint64_t)whole - (kept == YPROF_NIL ? 0 : (uint64_t)kept) +
                        (uint64_t)earlier);
}

bool query_omitted(yprof_query *query, yprof_query **omitted, yprof_error *error)
{
    const cut found = find_cut(query);
    *omitted = NULL;
    if (!found.whole) {
        *omitted = found.earlier ? query_retain((yprof_query *)found.earlier) : NULL;
        return true;
    }
    aggregate totals[MAX_TOTALS];
    yprof_cell whole[MAX_TOTALS];
    yprof_cell kept[MAX_TOTALS];
    const size_t count = choose_totals(&found, totals);
    if (!add_up(found.whole, totals, count, whole, error) ||
        !add_up(query, totals, count, kept, error))
        return false;
    if (whole[0] == kept[0] && !found.earlier)
        return true;

    yprof_column columns[MAX_TOTALS] = {{"rows", YPROF_INT, YPROF_UNIT_COUNT}};
    for (size_t i = 1; i < count; i++)
        columns[i] = *column_of(found.whole, totals[i].column);
    *omitted = query_literal(query->data, columns, count, 1);
    for (size_t i = 0; i < count; i++)
        (*omitted)->computed->columns[i][0] = difference(
            whole[i], kept[i], found.earlier ? cell_named(found.earlier, columns[i].name) : 0);
    return true;
}
