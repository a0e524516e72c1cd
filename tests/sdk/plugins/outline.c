/* An interactive report sink that prints the first cell of each section, and an exporter that
 * prints the leaked bytes. Neither closes its cursors. */
#include "common.h"

typedef struct outline {
    const yprof_host *host;
    const char *mark;
} outline;

static bool print_first(const outline *self, const char *key, const yprof_query *query, FILE *to,
                        yprof_error *error)
{
    yprof_cursor *cursor = self->host->read(self->host, query, error);
    const yprof_batch *batch = cursor ? self->host->next(cursor, error) : NULL;
    if (batch && batch->rows)
        fprintf(to, "%s%s=%lld\n", self->mark, key, (long long)batch->cells[0][0]);
    return batch;
}

static bool render(void *state, const yprof_report *const *reports, size_t count,
                   const yprof_output *output, yprof_error *error)
{
    for (size_t i = 0; i < reports[count - 1]->section_count; i++) {
        const yprof_section *section = reports[count - 1]->sections[i];
        if (section->rows &&
            !print_first(state, section->key, section->rows, output->stream, error))
            return false;
    }
    return true;
}

static bool write_leaked(void *state, const yprof_output *output, yprof_error *error)
{
    const outline *self = state;
    const yprof_selection leaked = {sizeof leaked, "allocs", .blocks = YPROF_BLOCKS_LEAKED,
                                    .columns = (const char *[]){"bytes", NULL}};
    const yprof_query *query = self->host->select(self->host, &leaked, error);
    const char *heap = self->host->info(self->host)->heaps[0].name;
    return query && print_first(self, heap, query, output->stream, error);
}

static const yprof_option options[] = {{"mark", YPROF_OPT_TEXT, "", offsetof(outline, mark)}, {0}};
static const yprof_report_sink sink = {sizeof sink, YPROF_INTERACTIVE, render};
static const yprof_exporter exporter = {sizeof exporter, write_leaked};

ENTRY("outline", outline, .options = options, .open = keep_host, .report_sink = &sink,
      .exporter = &exporter);
