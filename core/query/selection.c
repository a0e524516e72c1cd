/* A yprof_selection, as a chain of verbs. */
#include "query/verbs.h"
#include "trace/reach.h"

typedef yprof_query *selection_step(yprof_query *input, const yprof_selection *selection,
                                    yprof_error *error);

static bool is_process(const trace *source, const trace_image *image, const char *process)
{
    if (process[strspn(process, "0123456789")] == '\0')
        return image->pid == strtoll(process, NULL, 10);
    return strstr(names_text(source->names, image->command), process) != NULL;
}

static yprof_query *choose_process(yprof_query *input, const yprof_selection *selection,
                                   yprof_error *error)
{
    const trace *source = input->data->source;
    const bool by_image = query_find_recorded(input, "image") != NO_COLUMN;
    const size_t column = query_find_recorded(input, by_image ? "image" : "pid");
    if (!selection->process || !*selection->process)
        return query_retain(input);
    YPROF_ARRAY(yprof_cell) matches = {0};
    YPROF_ARRAY(yprof_cell) others = {0};
    YPROF_EACH (image, &source->images) {
        const yprof_cell id = by_image ? image - source->images.items + 1 : image->pid;
        if (is_process(source, image, selection->process))
            YPROF_PUSH(&matches, id);
        else
            YPROF_PUSH(&others, id);
    }
    /* A frame that names no thread belongs to every process. */
    const bool keep_nil = query_has_role(input, YPROF_TABLE_FRAMES);
    const condition listed = {column, CONDITION_ANY,
                              .values = keep_nil ? others.items : matches.items,
                              .value_count = keep_nil ? others.count : matches.count};
    yprof_query *query = NULL;
    if (matches.count == 0)
        yprof_fail(error, "no process has the pid or command \"%s\"", selection->process);
    else if (column == NO_COLUMN || matches.count == source->images.count)
        query = query_retain(input);
    else
        query = query_where(input, &listed, 1, keep_nil);
    YPROF_RELEASE(&others);
    YPROF_RELEASE(&matches);
    return query;
}

static bool any_running(const trace *source)
{
    YPROF_EACH (image, &source->images)
        if (image->ending == IMAGE_RUNNING)
            return true;
    return false;
}

static yprof_query *except_freed(yprof_query *blocks)
{
    const condition freed = {query_find(blocks, "freed"), .min = 0, .max = INT64_MAX};
    return query_where(blocks, &freed, 1, true);
}

static yprof_query *choose_lost(yprof_query *blocks, yprof_error *error)
{
    if (!(blocks->heap->info.flags & YPROF_HEAP_SCANNED)) {
        yprof_fail(error,
                   "lost bytes were not measured: no snapshot scanned the %s heap; the leaks "
                   "report says why",
                   blocks->heap->info.name);
        return NULL;
    }
    yprof_cell reaches[] = {names_intern(blocks->data->names, reach_name(REACH_LOST)),
                            names_intern(blocks->data->names, reach_name(REACH_INDIRECT))};
    const condition unreachable = {HEAP_REACH, CONDITION_ANY, .values = reaches,
                                   .value_count = YPROF_COUNT(reaches)};
    yprof_query *found = query_where(blocks, &unreachable, 1, false);
    return query_replace(found, except_freed(found));
}

static yprof_query *choose_blocks(yprof_query *input, const yprof_selection *selection,
                                  yprof_error *error)
{
    if (!input->heap || selection->blocks == YPROF_BLOCKS_ALL)
        return query_retain(input);
    if (selection->blocks == YPROF_BLOCKS_PEAK)
        return query_live_at_event(input, input->heap->peak_event, error);
    if (selection->blocks == YPROF_BLOCKS_UNFREED && any_running(input->data->source))
        return except_freed(input);
    if (selection->blocks == YPROF_BLOCKS_LOST)
        return choose_lost(input, error);
    if (selection->blocks != YPROF_BLOCKS_ALLOCATED)
        return query_where_equal(input, HEAP_LEAKED, true);
    return query_where_equal(input, HEAP_CARRIED, false);
}

static yprof_query *make_timeline(yprof_query *input, const yprof_selection *selection,
                                  yprof_error *error)
{
    return selection->timeline ? query_timeline(input, selection->timeline, NO_COLUMN, 0, error)
                               : query_retain(input);
}

/* The caller frees the indexes. */
static size_t *find_columns(const yprof_query *query, const char *const *names, size_t *count,
                            yprof_error *error)
{
    for (*count = 0; names[*count];)
        ++*count;
    size_t *columns = YPROF_NEW(size_t, *count);
    for (size_t i = 0; i < *count; i++) {
        if (!query_column_named(query, names[i], &columns[i], error)) {
            free(columns);
            return NULL;
        }
    }
    return columns;
}

static yprof_query *make_groups(yprof_query *input, const yprof_selection *selection,
                                yprof_error *error)
{
    if (!selection->group)
        return query_retain(input);
    grouping_request request = {.with_amounts = true};
    size_t *keys = find_columns(input, selection->group, &request.key_count, error);
    request.keys = keys;
    yprof_query *query = keys ? query_group(input, &request, error) : NULL;
    free(keys);
    return query;
}

static yprof_query *choose_columns(yprof_query *input, const yprof_selection *selection,
                                   yprof_error *error)
{
    if (!selection->columns)
        return query_retain(input);
    size_t count = 0;
    size_t *columns = find_columns(input, selection->columns, &count, error);
    yprof_query *query = columns ? query_columns(input, columns, count) : NULL;
    free(columns);
    return query;
}

yprof_query *query_select(dataset *data, const yprof_selection *selection, yprof_error *error)
{
    static selection_step *const steps[] = {choose_process, choose_blocks, make_timeline,
                                            make_groups, choose_columns};
    const char *heap = selection->heap && *selection->heap ? selection->heap : NULL;
    yprof_query *query = selection->table && strcmp(selection->table, "allocs") != 0
                             ? dataset_table(data, selection->table, error)
                             : dataset_heap(data, heap, error);
    for (size_t i = 0; query && i < YPROF_COUNT(steps); i++)
        query = query_replace(query, steps[i](query, selection, error));
    return query;
}
