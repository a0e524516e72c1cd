/* One table as CSV (RFC 4180, with LF): a stored table, or what a query or a report gives. */
#include <yprof/support/export.h>

typedef struct csv_plugin {
    yprof_export export;
    const char *table;
} csv_plugin;

typedef struct writer {
    yprof_buffer line;
    yprof_buffer text;
    yprof_frames frames;
    /* Neighbouring rows often share their stack, the longest field by far. */
    yprof_cell stack;
    yprof_buffer stack_field;
} writer;

/* A spreadsheet would run text that starts like a formula; an apostrophe keeps it text. */
static void append_field(yprof_buffer *line, const char *text)
{
    const char first = text[strspn(text, " \t\n")];
    const bool formula = first && strchr("=+-@", first);
    const bool quoted = !*text || strpbrk(text, ",;\"\t\n");
    yprof_append(line, quoted ? "\"" : "");
    yprof_append(line, formula ? "'" : "");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        YPROF_EXTEND(line, text, (size_t)(quote - text));
        yprof_append(line, "\"\"");
    }
    yprof_append(line, text);
    yprof_append(line, quoted ? "\"" : "");
}

static void append_text(writer *self, const char *text)
{
    self->text.count = 0;
    yprof_append_plain(&self->text, text, "\n\t");
    append_field(&self->line, yprof_buffer_text(&self->text));
}

static void append_stack(writer *self, const yprof_rows *rows, yprof_cell stack)
{
    if (stack != self->stack) {
        yprof_stack_frames(rows->host, rows->batch->names, stack, &self->frames);
        self->text.count = 0;
        for (size_t i = self->frames.count; i-- > 0;) {
            yprof_append_folded(&self->text, self->frames.items[i].function);
            yprof_append(&self->text, i ? ";" : "");
        }
        self->stack = stack;
        self->stack_field.count = 0;
        append_field(&self->stack_field, yprof_buffer_text(&self->text));
    }
    YPROF_EXTEND(&self->line, self->stack_field.items, self->stack_field.count);
}

static void append_cell(writer *self, const yprof_rows *rows, size_t column)
{
    const yprof_column *about = &rows->batch->columns[column];
    const yprof_cell cell = yprof_rows_at(rows, column);
    if (cell == YPROF_NIL)
        return;
    if (about->type == YPROF_STRING)
        append_text(self, rows->host->text(rows->batch->names, cell));
    else if (about->type == YPROF_STACK)
        append_stack(self, rows, cell);
    else
        yprof_append(&self->line, yprof_label_exact(cell, about).text);
}

/* The current row, or the names of the columns before the first. */
static void write_line(writer *self, const yprof_rows *rows, FILE *out)
{
    self->line.count = 0;
    for (size_t column = 0; column < rows->batch->column_count; column++) {
        if (column)
            YPROF_PUSH(&self->line, ',');
        if (rows->seen)
            append_cell(self, rows, column);
        else
            append_text(self, rows->batch->columns[column].name);
    }
    YPROF_PUSH(&self->line, '\n');
    fwrite(self->line.items, 1, self->line.count, out);
}

static bool write_rows(yprof_rows rows, bool header, FILE *out)
{
    writer self = {.stack = YPROF_NIL};
    if (header && !rows.failed)
        write_line(&self, &rows, out);
    while (!ferror(out) && yprof_rows_next(&rows))
        write_line(&self, &rows, out);
    YPROF_RELEASE(&self.line);
    YPROF_RELEASE(&self.text);
    YPROF_RELEASE(&self.frames);
    YPROF_RELEASE(&self.stack_field);
    return yprof_rows_close(&rows);
}

static bool export_table(void *state, const yprof_output *output, yprof_error *error)
{
    const csv_plugin *self = state;
    const yprof_selection selection = {.table = self->table ? self->table : "allocs",
                                       .heap = self->export.heap,
                                       .process = self->export.process,
                                       .blocks = yprof_export_blocks(&self->export)};
    if (!write_rows(yprof_rows_select(self->export.host, selection, error), true, output->stream))
        return false;
    yprof_export_warn(&self->export);
    return true;
}

/* The table that the option names, or else the first. */
static const yprof_section *choose_table(const csv_plugin *self, const yprof_report *const *reports,
                                         size_t count, yprof_error *error)
{
    yprof_buffer keys = {0};
    const yprof_section *chosen = NULL;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < reports[i]->section_count && !chosen; k++) {
            const yprof_section *section = reports[i]->sections[k];
            if (!section->rows || section->kind == YPROF_SECTION_VALUE)
                continue;
            if (self->table ? strcmp(self->table, section->key) == 0
                            : section->kind == YPROF_SECTION_TABLE)
                chosen = section;
            yprof_append(&keys, keys.count ? ", " : "");
            yprof_append_plain(&keys, section->key, "");
        }
    if (!chosen)
        yprof_fail(error, "set csv.table to a table of the report, which has %s",
                   keys.count ? yprof_buffer_text(&keys) : "none");
    YPROF_RELEASE(&keys);
    return chosen;
}

static bool render(void *state, const yprof_report *const *reports, size_t count,
                   const yprof_output *output, yprof_error *error)
{
    const csv_plugin *self = state;
    const yprof_section *section = yprof_query_answer(reports, count);
    if (!section || !section->rows)
        section = choose_table(self, reports, count, error);
    return section && write_rows(yprof_rows_open(self->export.host, section->rows, error),
                                 section->kind != YPROF_SECTION_VALUE, output->stream);
}

static const yprof_option options[] = {
    {"table", YPROF_OPT_TEXT, NULL, offsetof(csv_plugin, table),
     "the table to write; by default allocs, or a report's first"},
    YPROF_WEIGHT_OPTION(NULL, "only the blocks that this weight counts"),
    YPROF_HEAP_OPTION,
    YPROF_PROCESS_OPTION,
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "csv",
    .summary = "Any table as CSV, for spreadsheets and databases",
    .state_size = sizeof(csv_plugin),
    .options = options,
    .open = yprof_keep_host,
    .report_sink = &(const yprof_report_sink){.size = sizeof(yprof_report_sink), .render = render},
    .exporter = &(const yprof_exporter){.size = sizeof(yprof_exporter), .write = export_table},
};
