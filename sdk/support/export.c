#include <yprof/support/export.h>

bool yprof_export_has_table(const yprof_export *self)
{
    return self->table && *self->table && strcmp(self->table, "allocs") != 0;
}

bool yprof_export_open(yprof_export *self, const yprof_host *host, const char *fallback,
                       yprof_error *error)
{
    static const char *const weights[] = {"allocations", "bytes", "peak", "leaked", "lost"};
    self->host = host;
    if (yprof_export_has_table(self))
        return !self->heap || yprof_fail(error, "name either a table or a heap");
    if (!self->weight)
        self->weight = fallback;
    for (size_t i = 0; i < YPROF_COUNT(weights); i++)
        if (strcmp(self->weight, weights[i]) == 0)
            return true;
    return yprof_fail(error,
                      "unknown weight \"%s\"; valid names: allocations, bytes, peak, leaked, lost",
                      self->weight);
}

static bool find_weight(const yprof_batch *groups, const char *name, size_t *weight,
                        yprof_error *error)
{
    yprof_buffer valid = {0};
    *weight = 0;
    for (size_t i = 1; i < groups->column_count; i++) {
        if (groups->columns[i].type != YPROF_INT)
            continue;
        if (strcmp(groups->columns[i].name, name) == 0)
            *weight = i;
        yprof_append(&valid, valid.count ? ", " : "");
        yprof_append_plain(&valid, groups->columns[i].name, "");
    }
    if (!*weight)
        yprof_fail(error, "the table \"%s\" has no amount \"%s\" in whole numbers (there are: %s)",
                   groups->table, name, yprof_buffer_text(&valid));
    YPROF_RELEASE(&valid);
    return *weight != 0;
}

yprof_rows yprof_export_table_stacks(const yprof_export *self, size_t *weight, yprof_error *error)
{
    const yprof_host *host = self->host;
    const yprof_table_info *table = host->describe(host, self->table);
    const yprof_column *stack = table ? yprof_stack_column(table) : NULL;
    yprof_selection selection = {
        .size = sizeof selection, .table = self->table, .process = self->process};
    if (!stack) {
        /* If there is no such table, `select` says which source records it. */
        if (host->select(host, &selection, error))
            yprof_fail(error, "the table \"%s\" has no stacks", self->table);
        return yprof_rows_open(host, NULL, error);
    }
    const yprof_column *own = yprof_flagged_column(table, YPROF_VALUE);
    const char *usual = own && own->flags & YPROF_AMOUNT ? own->name : "count";
    selection.group = (const char *const[]){stack->name, NULL};
    yprof_rows rows = yprof_rows_select(host, selection, error);
    if (rows.failed || find_weight(rows.batch, self->weight ? self->weight : usual, weight, error))
        return rows;
    yprof_rows_close(&rows);
    return yprof_rows_open(host, NULL, error);
}

yprof_blocks yprof_export_blocks(const yprof_export *self)
{
    if (!self->weight)
        return YPROF_BLOCKS_ALL;
    if (strcmp(self->weight, "peak") == 0)
        return YPROF_BLOCKS_PEAK;
    if (strcmp(self->weight, "lost") == 0)
        return YPROF_BLOCKS_LOST;
    return strcmp(self->weight, "leaked") == 0 ? YPROF_BLOCKS_LEAKED : YPROF_BLOCKS_ALLOCATED;
}

/* Fails if the trace has no heap, but has a table that the user may have meant. */
static bool check_heap(const yprof_host *host, yprof_error *error)
{
    const yprof_trace_info *info = host->info(host);
    yprof_buffer choices = {0};
    for (const char *const *name = info->tables; info->heap_count == 0 && *name; name++) {
        const yprof_table_info *table = host->describe(host, *name);
        if (table && yprof_stack_column(table)) {
            yprof_append(&choices, choices.count ? " or --table " : "--table ");
            yprof_append_plain(&choices, *name, "");
        }
    }
    const bool usable = choices.count == 0 || yprof_fail(error, "this trace has no heap; use %s",
                                                         yprof_buffer_text(&choices));
    YPROF_RELEASE(&choices);
    return usable;
}

yprof_rows yprof_export_stacks(const yprof_export *self, yprof_blocks blocks, yprof_error *error)
{
    static const char *const by_stack[] = {"stack", NULL};
    if (!check_heap(self->host, error))
        return yprof_rows_open(self->host, NULL, error);
    const yprof_selection selection = {.table = "allocs",
                                       .heap = self->heap,
                                       .process = self->process,
                                       .blocks = blocks,
                                       .group = by_stack};
    return yprof_rows_select(self->host, selection, error);
}

const yprof_heap_info *yprof_export_heap(const yprof_export *self)
{
    const yprof_trace_info *info = self->host->info(self->host);
    for (size_t i = 0; i < info->heap_count; i++)
        if (!self->heap || !*self->heap || strcmp(self->heap, info->heaps[i].name) == 0)
            return &info->heaps[i];
    return NULL;
}

/* An image that ends in exec is never scanned, and a request may be followed by a better try. */
static void mention_unscanned(const yprof_export *self, yprof_buffer *line)
{
    yprof_error error;
    yprof_rows rows = yprof_rows_select(
        self->host, (yprof_selection){.table = "snapshots", .process = self->process}, &error);
    while (yprof_rows_next(&rows)) {
        const char *reason = yprof_rows_text(&rows, "reason");
        const char *why = yprof_rows_text(&rows, "no_reach");
        if (*why && strcmp(reason, "exec") != 0 && strcmp(reason, "request") != 0) {
            yprof_append(line, line->count ? "; " : "");
            yprof_append(line, "lost bytes were not measured at the end of every process: ");
            yprof_append_plain(line, why, "");
            break;
        }
    }
    yprof_rows_close(&rows);
}

void yprof_export_caveats(const yprof_export *self, yprof_buffer *line)
{
    const yprof_heap_info *heap = yprof_export_heap(self);
    if (heap && heap->sample && !yprof_export_has_table(self)) {
        yprof_append(line, "heap figures are estimated from one sample in ");
        yprof_append(line, yprof_label_int(heap->sample, YPROF_UNIT_BYTES).text);
    }
    if (!yprof_export_has_table(self) && yprof_export_blocks(self) == YPROF_BLOCKS_LOST)
        mention_unscanned(self, line);
    const yprof_trace_info *info = self->host->info(self->host);
    if (info->complete)
        return;
    yprof_append(line, line->count ? "; the trace is incomplete" : "the trace is incomplete");
    for (const char *const *reason = info->reasons; *reason; reason++) {
        yprof_append(line, reason == info->reasons ? ": " : "; ");
        yprof_append_plain(line, *reason, "");
    }
}

void yprof_export_warn(const yprof_export *self)
{
    yprof_buffer line = {0};
    yprof_export_caveats(self, &line);
    if (line.count)
        self->host->warn(self->host, yprof_buffer_text(&line));
    YPROF_RELEASE(&line);
}
