/* Decides whether the totals kept at record time can answer a query in place of a scan. */
#include "query/scan.h"

enum { BY_STACK = 1 << TOTALS_BY_STACK, BY_THREAD = 1 << TOTALS_BY_THREAD };

/* The totals that can supply a column. */
static unsigned suppliers(const yprof_query *query, size_t index, bool only_leaked)
{
    const query_column *column = &query->columns.items[index];
    if (column->derive && column->from_count == 1)
        index = column->from[0];
    if (index == HEAP_STACK || index == HEAP_TYPE)
        return BY_STACK;
    if (index == HEAP_THREAD)
        return BY_THREAD;
    if (index == HEAP_CARRIED || (index == HEAP_LEAKED && only_leaked))
        return BY_STACK | BY_THREAD;
    return 0;
}

read_mode plan_read_mode(const yprof_query *query, const size_t *keys, size_t key_count)
{
    filter_needs needs = {0};
    YPROF_EXTEND(&needs.columns, keys, key_count);
    const yprof_query *base = query;
    while (query_is_view(base) || filter_add_needs(base, &needs))
        base = base->input;

    const bool possible = is_whole_heap(base) && !(needs.at_peak && needs.only_leaked);
    unsigned usable = possible ? BY_STACK | BY_THREAD : 0;
    YPROF_EACH (column, &needs.columns)
        usable &= suppliers(query, *column, needs.only_leaked);
    YPROF_RELEASE(&needs.columns);
    if (!usable)
        return (read_mode){0};

    totals_kind kind = needs.at_peak ? TOTALS_AT_PEAK : TOTALS_ALL;
    if (needs.only_leaked)
        kind = TOTALS_LEAKED;
    const totals_key key = usable & BY_THREAD ? TOTALS_BY_THREAD : TOTALS_BY_STACK;
    return (read_mode){.totals = base->heap->totals[key][kind]};
}
