/* Reports as GitHub-flavoured Markdown, for a pull request. */
#include <yprof/support/outline.h>

#include "inert.h"

typedef struct markdown_sink {
    const yprof_host *host;
    bool detail;
    int64_t depth;
} markdown_sink;

typedef struct writer {
    const markdown_sink *sink;
    FILE *out;
    yprof_error *error;
} writer;

/* Stacks are told apart among this many rows, so that a table of any length streams. */
enum { COMPARED_ROWS = 4096 };

static yprof_outline new_outline(const writer *self)
{
    return (yprof_outline){(size_t)YPROF_MAX(self->sink->depth, 0)};
}

static void write_frame(const writer *self, const yprof_stack_line *line)
{
    const yprof_frame *frame = line->frame;
    if (line->repeats > 1)
        fprintf(self->out, "%zu × ", line->repeats);
    write_cell(self->out, frame->function);
    if (!*frame->file || !frame->line)
        return;
    char *place = yprof_format("%s:%u", basename(frame->file), frame->line);
    fputc(' ', self->out);
    write_cell(self->out, place);
    free(place);
}

static void write_stack(const writer *self, const yprof_rows *rows, yprof_cell stack,
                        yprof_outline *outline)
{
    static const char *const joints[] = {[YPROF_LINE_CALLER] = " ← ",
                                         [YPROF_LINE_LATER] = " ← … ← ",
                                         [YPROF_LINE_WRAPPER] = ", via ",
                                         [YPROF_LINE_PATH] = ", in "};
    yprof_outline_find(outline, rows, stack);
    fputs(outline->lines.count ? "" : "(no stack)", self->out);
    YPROF_EACH (line, &outline->lines) {
        fputs(line > outline->lines.items ? joints[line->kind] : "", self->out);
        if (line->frame)
            write_frame(self, line);
        else
            write_cell(self->out, line->path);
        const bool is_last_caller =
            line->kind <= YPROF_LINE_LATER &&
            (line == &YPROF_LAST(&outline->lines) || line[1].kind > YPROF_LINE_LATER);
        fputs(is_last_caller && outline->goes_on ? " ← …" : "", self->out);
    }
}

static void write_value(const writer *self, const yprof_rows *rows, size_t index,
                        yprof_outline *outline)
{
    const yprof_column *column = &rows->batch->columns[index];
    const yprof_cell cell = yprof_rows_at(rows, index);
    if (cell == YPROF_NIL) {
        const bool measure =
            column->unit == YPROF_UNIT_BYTES || column->unit == YPROF_UNIT_DURATION;
        fputs(measure || rows->batch->column_count == 1 ? "not measured" : "", self->out);
    } else if (column->type == YPROF_STRING) {
        write_cell(self->out, rows->host->text(rows->batch->names, cell));
    } else if (column->type == YPROF_STACK) {
        write_stack(self, rows, cell, outline);
    } else if (column->type == YPROF_BOOL) {
        fputs(cell ? "yes" : "no", self->out);
    } else {
        const yprof_label label = column->type == YPROF_FLOAT
                                      ? yprof_label_float(yprof_cell_float(cell), column->unit)
                                      : yprof_label_int(cell, column->unit);
        fputs(cell > 0 && strcmp(column->name, "delta") == 0 ? "+" : "", self->out);
        write_cell(self->out, label.text);
    }
}

static void write_headings(const writer *self, const yprof_batch *batch)
{
    for (size_t i = 0; i < batch->column_count; i++) {
        fputs("| ", self->out);
        write_cell(self->out, batch->columns[i].name);
        fputc(' ', self->out);
    }
    fputs("|\n", self->out);
    for (size_t i = 0; i < batch->column_count; i++) {
        const yprof_type type = batch->columns[i].type;
        fputs(type == YPROF_INT || type == YPROF_FLOAT ? "|--:" : "|:--", self->out);
    }
    fputs("|\n", self->out);
}

/* Adds those of the first column of stacks. */
static bool add_stacks(const writer *self, const yprof_query *query, yprof_outline *outline)
{
    yprof_rows rows = yprof_rows_open(self->sink->host, query, self->error);
    size_t column = 0;
    while (column < rows.batch->column_count && rows.batch->columns[column].type != YPROF_STACK)
        column++;
    while (column < rows.batch->column_count && rows.seen < COMPARED_ROWS && yprof_rows_next(&rows))
        yprof_outline_add(outline, &rows, yprof_rows_at(&rows, column));
    return yprof_rows_close(&rows);
}

static bool write_rows(const writer *self, const yprof_query *query, yprof_outline *outline)
{
    yprof_rows rows = yprof_rows_open(self->sink->host, query, self->error);
    while (!ferror(self->out) && yprof_rows_next(&rows)) {
        if (rows.seen == 1)
            write_headings(self, rows.batch);
        for (size_t i = 0; i < rows.batch->column_count; i++) {
            fputs("| ", self->out);
            write_value(self, &rows, i, outline);
            fputc(' ', self->out);
        }
        fputs("|\n", self->out);
    }
    fputs(rows.seen ? "" : "None.\n", self->out);
    return yprof_rows_close(&rows);
}

static bool write_table(const writer *self, const yprof_query *query)
{
    yprof_outline outline = new_outline(self);
    const bool ok = add_stacks(self, query, &outline) && write_rows(self, query, &outline);
    yprof_outline_release(&outline);
    return ok;
}

static bool write_omitted(const writer *self, const yprof_section *section)
{
    yprof_buffer text = {0};
    yprof_append(&text, "Not shown: ");
    const bool read = yprof_append_omitted(&text, self->sink->host, section, self->error);
    yprof_append(&text, ".");
    fputc('\n', self->out);
    write_sentence(self->out, yprof_buffer_text(&text));
    fputc('\n', self->out);
    YPROF_RELEASE(&text);
    return read;
}

static const char *title_of(const yprof_section *section)
{
    return *section->title ? section->title : section->key;
}

static bool write_figure(const writer *self, const yprof_section *section)
{
    fputs("- ", self->out);
    write_sentence(self->out, title_of(section));
    fputs(": ", self->out);
    yprof_rows rows = yprof_rows_open(self->sink->host, section->rows, self->error);
    yprof_outline outline = new_outline(self);
    if (yprof_rows_next(&rows))
        write_value(self, &rows, 0, &outline);
    yprof_outline_release(&outline);
    fputc('\n', self->out);
    return yprof_rows_close(&rows);
}

static bool write_section(const writer *self, const yprof_section *section)
{
    if (section->kind == YPROF_SECTION_VALUE)
        return write_figure(self, section);
    if (section->kind == YPROF_SECTION_CHECK)
        fputs(section->ok ? "- ✅ passed: " : "- ❌ **FAILED**: ", self->out);
    if (section->kind == YPROF_SECTION_CHECK || section->kind == YPROF_SECTION_TEXT) {
        write_sentence(self->out, section->text);
        fputc('\n', self->out);
        return true;
    }
    fputs("#### ", self->out);
    write_sentence(self->out, title_of(section));
    fputs("\n\n", self->out);
    if (section->kind == YPROF_SECTION_SERIES || section->kind == YPROF_SECTION_FLAME) {
        fputs("The formats text and html draw this.\n", self->out);
        return true;
    }
    return write_table(self, section->rows) && (!section->omitted || write_omitted(self, section));
}

static bool write_report(const writer *self, const yprof_report *report)
{
    fputs("### yprof ", self->out);
    write_sentence(self->out, report->name);
    fputc('\n', self->out);
    yprof_section_kind previous = YPROF_SECTION_TEXT;
    for (size_t i = 0; i < report->section_count; i++) {
        const yprof_section *section = report->sections[i];
        if (section->detail && !self->sink->detail)
            continue;
        const bool is_item =
            section->kind == YPROF_SECTION_VALUE || section->kind == YPROF_SECTION_CHECK;
        fputs(is_item && section->kind == previous ? "" : "\n", self->out);
        if (!write_section(self, section))
            return false;
        previous = section->kind;
    }
    return true;
}

static bool render(void *state, const yprof_report *const *reports, size_t count,
                   const yprof_output *output, yprof_error *error)
{
    const writer self = {state, output->stream, error};
    const yprof_section *answer = yprof_query_answer(reports, count);
    if (answer && answer->rows)
        return write_table(&self, answer->rows);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "\n" : "", self.out);
        if (!write_report(&self, reports[i]))
            return false;
    }
    return true;
}

static const yprof_option options[] = {
    {"detail", YPROF_OPT_BOOL, "false", offsetof(markdown_sink, detail),
     "also show what a report keeps for the curious"},
    {"depth", YPROF_OPT_INT, "4", offsetof(markdown_sink, depth),
     "frames of each stack from its site, before those that tell it apart; 0 for whole stacks"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "markdown",
    .summary = "Reports as Markdown, for a pull request",
    .state_size = sizeof(markdown_sink),
    .options = options,
    .open = yprof_keep_host,
    .report_sink = &(const yprof_report_sink){.size = sizeof(yprof_report_sink), .render = render},
};
