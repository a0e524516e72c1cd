/* One table as CSV (RFC 4180, with LF): a stored table, or what a query or a report gives. */
#include <yprof/support/export.h>
#include <yprof/support/folded.h>

enum { FLUSH_SIZE = 1 << 16 };

/* Neighbouring rows repeat many of their cells. */
typedef struct latest_field {
    yprof_cell cell;
    yprof_buffer text;
} latest_field;

typedef struct writer {
    yprof_buffer pending;
    yprof_buffer plain;
    yprof_folder folder;
    latest_field *fields; /* by column */
} writer;

/* A spreadsheet would run text that starts like a formula; an apostrophe keeps it text. One that
 * splits at semicolons or tabs misses the quotes, and starts a cell after each, and on each line.
 */
static void append_field(yprof_buffer *line, const char *text)
{
    const bool quoted = !*text || strpbrk(text, ",;\"\t\n");
    yprof_append(line, quoted ? "\"" : "");
    for (bool starts_cell = true; *text;) {
        const char first = text[strspn(text, " \"")];
        if (starts_cell && first && strchr("=+-@", first))
            yprof_append(line, "'");
        const size_t length = strcspn(text, "\";\t\n");
        YPROF_EXTEND(line, text, length + (text[length] != '\0'));
        yprof_append(line, text[length] == '"' ? "\"" : "");
        starts_cell = text[length] != '"';
        text += length + (text[length] != '\0');
    }
    yprof_append(line, quoted ? "\"" : "");
}

static void append_text(writer *self, yprof_buffer *line, const char *text)
{
    self->plain.count = 0;
    yprof_append_plain(&self->plain, text, "\n\t");
    append_field(line, yprof_buffer_text(&self->plain));
}

static void format_cell(writer *self, const yprof_rows *rows, const yprof_column *column,
                        latest_field *field)
{
    field->text.count = 0;
    if (field->cell == YPROF_NIL)
        return;
    if (column->type == YPROF_STRING) {
        append_text(self, &field->text, rows->host->text(rows->batch->names, field->cell));
    } else if (column->type == YPROF_STACK) {
        yprof_fold_stack(&self->folder, rows->host, rows->batch->names, field->cell);
        append_field(&field->text, yprof_buffer_text(&self->folder.text));
    } else {
        yprof_append(&field->text, yprof_label_exact(field->cell, column).text);
    }
}

static void end_field(writer *self, const yprof_rows *rows, size_t column)
{
    YPROF_PUSH(&self->pending, column + 1 < rows->batch->column_count ? ',' : '\n');
}

static void append_row(writer *self, const yprof_rows *rows)
{
    for (size_t column = 0; column < rows->batch->column_count; column++) {
        latest_field *field = &self->fields[column];
        if (field->cell != yprof_rows_at(rows, column)) {
            field->cell = yprof_rows_at(rows, column);
            format_cell(self, rows, &rows->batch->columns[column], field);
        }
        YPROF_EXTEND(&self->pending, field->text.items, field->text.count);
        end_field(self, rows, column);
    }
}

static bool flush(writer *self, FILE *out)
{
    fwrite(yprof_buffer_text(&self->pending), 1, self->pending.count, out);
    self->pending.count = 0;
    return !ferror(out);
}

static bool write_rows(yprof_rows rows, bool header, FILE *out)
{
    const size_t columns = rows.batch->column_count;
    writer self = {.fields = YPROF_NEW(latest_field, columns)};
    for (size_t column = 0; column < columns; column++) {
        self.fields[column].cell = YPROF_NIL;
        if (header) {
            append_text(&self, &self.pending, rows.batch->columns[column].name);
            end_field(&self, &rows, column);
        }
    }
    while ((self.pending.count < FLUSH_SIZE || flush(&self, out)) && yprof_rows_next(&rows))
        append_row(&self, &rows);
    flush(&self, out);
    for (size_t column = 0; column < columns; column++)
        YPROF_RELEASE(&self.fields[column].text);
    free(self.fields);
    YPROF_RELEASE(&self.pending);
    YPROF_RELEASE(&self.plain);
    yprof_folder_release(&self.folder);
    return yprof_rows_close(&rows);
}

static bool export_table(void *state, const yprof_output *output, yprof_error *error)
{
    const yprof_export *self = state;
    const yprof_selection selection = {.table = self->table ? self->table : "allocs",
                                       .heap = self->heap,
                                       .process = self->process,
                                       .blocks = yprof_export_blocks(self)};
    if (!write_rows(yprof_rows_select(self->host, selection, error), true, output->stream))
        return false;
    yprof_export_warn(self);
    return true;
}

/* The table that the option names, or else the first. */
static const yprof_section *choose_table(const yprof_export *self,
                                         const yprof_report *const *reports, size_t count,
                                         yprof_error *error)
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

/* CSV has no place for a remark. */
static bool warn_of_cut(const yprof_host *host, const yprof_section *section, yprof_error *error)
{
    yprof_buffer text = {0};
    yprof_append(&text, "the report cut this table; not shown: ");
    const bool read = yprof_append_omitted(&text, host, section, error);
    if (read)
        host->warn(host, yprof_buffer_text(&text));
    YPROF_RELEASE(&text);
    return read;
}

static bool render(void *state, const yprof_report *const *reports, size_t count,
                   const yprof_output *output, yprof_error *error)
{
    const yprof_export *self = state;
    const yprof_section *section = yprof_query_answer(reports, count);
    if (!section || !section->rows)
        section = choose_table(self, reports, count, error);
    if (section && section->omitted && !warn_of_cut(self->host, section, error))
        return false;
    return section && write_rows(yprof_rows_open(self->host, section->rows, error),
                                 section->kind != YPROF_SECTION_VALUE, output->stream);
}

static const yprof_option options[] = {
    {"table", YPROF_OPT_TEXT, NULL, offsetof(yprof_export, table),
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
    .state_size = sizeof(yprof_export),
    .options = options,
    .open = yprof_keep_host,
    .report_sink = &(const yprof_report_sink){.size = sizeof(yprof_report_sink), .render = render},
    .exporter = &(const yprof_exporter){.size = sizeof(yprof_exporter), .write = export_table},
};
