#include <yprof/support/export.h>

yprof_blocks yprof_export_blocks(const yprof_export *self)
{
    if (!self->weight)
        return YPROF_BLOCKS_ALL;
    if (strcmp(self->weight, "peak") == 0)
        return YPROF_BLOCKS_PEAK;
    return strcmp(self->weight, "leaked") == 0 ? YPROF_BLOCKS_LEAKED : YPROF_BLOCKS_ALLOCATED;
}

yprof_rows yprof_export_stacks(const yprof_export *self, yprof_blocks blocks, yprof_error *error)
{
    static const char *const by_stack[] = {"stack", NULL};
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

void yprof_export_caveats(const yprof_export *self, yprof_buffer *line)
{
    const yprof_heap_info *heap = yprof_export_heap(self);
    if (heap && heap->sample) {
        yprof_append(line, "heap figures are estimated from one sample in ");
        yprof_append(line, yprof_label_int(heap->sample, YPROF_UNIT_BYTES).text);
    }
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
