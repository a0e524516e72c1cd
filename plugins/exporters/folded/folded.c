/* Folded stacks, "outer;inner COUNT". Stacks that differ only in lines make one line. */
#include <yprof/support/export.h>
#include <yprof/support/folded.h>

typedef struct line {
    yprof_cell stack;
    int64_t weight;
} line;

typedef struct folding {
    yprof_names *names;
    yprof_folder folder;
    YPROF_ARRAY(line) lines;
    yprof_map line_of; /* by the hash of its text; the line + 1 */
} folding;

static void add_stack(folding *self, const yprof_rows *row, int64_t weight)
{
    if (weight == 0 || weight == YPROF_NIL)
        return;
    const yprof_cell stack = yprof_rows_at(row, 0);
    self->names = row->batch->names;
    yprof_fold_stack(&self->folder, row->host, self->names, stack);
    uint64_t *slot = yprof_map_slot(&self->line_of, self->folder.hash);
    if (!*slot) {
        YPROF_PUSH(&self->lines, {stack});
        *slot = self->lines.count;
    }
    int64_t *sum = &self->lines.items[*slot - 1].weight;
    if (__builtin_add_overflow(*sum, weight, sum))
        *sum = weight > 0 ? INT64_MAX : INT64_MIN;
}

static void write_line(folding *self, const yprof_host *host, const line *each, FILE *out)
{
    yprof_buffer *text = &self->folder.text;
    yprof_fold_stack(&self->folder, host, self->names, each->stack);
    fputs(text->count ? yprof_buffer_text(text) : "(no stack)", out);
    fprintf(out, " %lld\n", (long long)each->weight);
}

static bool fold_table(folding *self, const yprof_export *options, yprof_error *error)
{
    size_t weight = 0;
    yprof_rows rows = yprof_export_table_stacks(options, &weight, error);
    while (yprof_rows_next(&rows))
        add_stack(self, &rows, yprof_rows_at(&rows, weight));
    return yprof_rows_close(&rows);
}

static bool fold_heap(folding *self, const yprof_export *options, yprof_error *error)
{
    const char *amount = strcmp(options->weight, "allocations") == 0 ? "count" : "bytes";
    const yprof_heap_info *heap = yprof_export_heap(options);
    if (heap && heap->flags & YPROF_HEAP_NO_SIZES && strcmp(amount, "bytes") == 0)
        return yprof_fail(error, "bytes were not measured in this heap; use --weight allocations");
    yprof_rows rows = yprof_export_stacks(options, yprof_export_blocks(options), error);
    while (yprof_rows_next(&rows))
        add_stack(self, &rows, yprof_rows_cell(&rows, amount));
    return yprof_rows_close(&rows);
}

static bool write_folded(void *state, const yprof_output *output, yprof_error *error)
{
    const yprof_export *options = state;
    folding self = {0};
    const bool folded = yprof_export_has_table(options) ? fold_table(&self, options, error)
                                                        : fold_heap(&self, options, error);
    if (folded)
        yprof_export_warn(options);
    bool any_negative = false;
    for (size_t i = 0; folded && i < self.lines.count && !ferror(output->stream); i++) {
        const line *each = &self.lines.items[i];
        any_negative |= each->weight < 0;
        if (each->weight > 0)
            write_line(&self, options->host, each, output->stream);
    }
    if (any_negative)
        options->host->warn(options->host, "stacks that weigh less than 0 are left out");
    yprof_folder_release(&self.folder);
    yprof_map_release(&self.line_of);
    YPROF_RELEASE(&self.lines);
    return folded;
}

static bool open_folded(void *state, const yprof_host *host, yprof_error *error)
{
    return yprof_export_open(state, host, "allocations", error);
}

static const yprof_option options[] = {
    YPROF_TABLE_OPTIONS("allocations (default), bytes, peak, leaked, lost; or a table's amount"),
    YPROF_HEAP_OPTION,
    YPROF_PROCESS_OPTION,
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "folded",
    .summary = "Folded stacks, for flamegraph.pl and speedscope",
    .state_size = sizeof(yprof_export),
    .options = options,
    .open = open_folded,
    .exporter = &(const yprof_exporter){.size = sizeof(yprof_exporter), .write = write_folded},
};
