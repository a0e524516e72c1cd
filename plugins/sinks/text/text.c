/* Reports for a person at a terminal. */
#include <locale.h>

#include "sections.h"
#include "shorten.h"
#include "stack.h"

enum { FILE_WIDTH = 100, MIN_WIDTH = 40, SCREEN_WIDTH = 80 };
/* The line in which `yprof record` names the store, and the prompt. */
enum { LINES_AFTER = 2 };

typedef struct text_sink {
    const yprof_host *host;
    bool detail;
    int64_t depth;
    int64_t width;
    int64_t height;
    const char *color;
} text_sink;

typedef struct printer {
    page page;
    bool detail;
    int prose_width;
    int64_t height; /* that optional sections must keep a report under; 0 for any */
    bool *left_out; /* by section of the report */
    bool headline_printed;
    yprof_error *error;
} printer;

static const char *title_of(const yprof_section *section)
{
    return *section->title ? section->title : section->key;
}

/* From the present column to the end of the line. */
static bool print_value(printer *self, const yprof_section *section)
{
    page *out = &self->page;
    yprof_rows rows = yprof_rows_open(out->host, section->rows, self->error);
    yprof_outline outline = page_outline(out);
    if (yprof_rows_next(&rows)) {
        const yprof_column *column = &rows.batch->columns[0];
        const yprof_cell cell = yprof_rows_at(&rows, 0);
        if (cell == YPROF_NIL)
            page_paragraph(out, DIM, out->exact ? "nil" : "not measured", UNLIMITED);
        else if (column->type == YPROF_STACK)
            print_stack(out, &rows, cell, &outline);
        else if (column->type == YPROF_STRING)
            page_paragraph(out, PLAIN, out->host->text(rows.batch->names, cell), self->prose_width);
        else
            page_paragraph(out, PLAIN, page_label(out, cell, column).text, UNLIMITED);
    }
    yprof_outline_release(&outline);
    return yprof_rows_close(&rows);
}

static bool is_shown(const printer *self, const yprof_report *report, size_t index)
{
    return self->detail || !(report->sections[index]->detail || self->left_out[index]);
}

/* Values that follow each other line up: the widest title from here to the end of their run. */
static int title_width(printer *self, const yprof_report *report, size_t first)
{
    int widest = 0;
    for (size_t i = first; i < report->section_count; i++) {
        const yprof_section *section = report->sections[i];
        if (!is_shown(self, report, i))
            continue;
        if (section->kind != YPROF_SECTION_VALUE)
            break;
        const int width = text_width(page_plain(&self->page, title_of(section)));
        widest = YPROF_MAX(widest, width);
    }
    return YPROF_MIN(widest, self->page.width / 2);
}

static bool print_rows(printer *self, const yprof_section *section)
{
    page *out = &self->page;
    const bool tree = section->kind == YPROF_SECTION_FLAME;
    const yprof_query *query = tree && section->inverted ? section->inverted : section->rows;
    yprof_rows rows = yprof_rows_open(out->host, query, self->error);
    if (rows.failed)
        return yprof_rows_close(&rows);
    if (tree)
        print_tree(out, &rows, query == section->inverted);
    else if (section->kind == YPROF_SECTION_HISTOGRAM)
        print_histogram(out, &rows);
    else if (section->kind == YPROF_SECTION_SERIES)
        print_series(out, &rows, section->style, NULL);
    else
        print_table(out, &rows);
    return yprof_rows_close(&rows);
}

static bool is_line_of(const yprof_section *section, const char *group)
{
    return section->kind == YPROF_SECTION_SERIES && strcmp(section->style, "line") == 0 && *group &&
           strcmp(section->group, group) == 0;
}

/* Two lines of one group are drawn on one chart, if they can be: `drawn` tells. */
static bool print_pair(printer *self, const yprof_section *front, const yprof_section *back,
                       bool *drawn)
{
    if (!is_line_of(front, back->group) || !is_line_of(back, front->group))
        return true;
    page *out = &self->page;
    yprof_rows solid = yprof_rows_open(out->host, front->rows, self->error);
    yprof_rows shaded = yprof_rows_open(out->host, back->rows, self->error);
    *drawn = !solid.failed && !shaded.failed && series_share_a_chart(&solid, &shaded);
    if (*drawn) {
        char *title = yprof_format("%s █  %s ░", title_of(front), title_of(back));
        page_space(out);
        page_paragraph(out, BOLD, title, self->prose_width);
        free(title);
        print_series(out, &solid, front->style, &shaded);
    }
    const bool read = yprof_rows_close(&solid);
    return yprof_rows_close(&shaded) && read;
}

/* What was cut from a table follows its title. */
static bool print_title(printer *self, const yprof_section *section)
{
    yprof_buffer title = {0};
    yprof_append(&title, title_of(section));
    bool read = true;
    if (section->omitted) {
        yprof_append(&title, " (not shown: ");
        read = yprof_append_omitted(&title, self->page.host, section, self->error);
        yprof_append(&title, ")");
    }
    page_paragraph(&self->page, BOLD, yprof_buffer_text(&title), self->prose_width);
    YPROF_RELEASE(&title);
    return read;
}

static bool print_section(printer *self, const yprof_section *section, int titles)
{
    page *out = &self->page;
    switch (section->kind) {
    case YPROF_SECTION_TEXT:
        page_paragraph(out, self->headline_printed ? PLAIN : BOLD, section->text,
                       self->prose_width);
        self->headline_printed = true;
        return true;
    case YPROF_SECTION_CHECK:
        page_move(out, INDENT);
        page_put(out, section->ok ? GOOD : BAD, section->ok ? "passed" : "FAILED");
        page_move(out, out->column + GAP);
        page_paragraph(out, PLAIN, section->text, self->prose_width);
        return true;
    case YPROF_SECTION_VALUE:
        page_move(out, INDENT);
        put_truncated(out, DIM, title_of(section), titles);
        page_move(out, INDENT + titles + GAP);
        return print_value(self, section);
    default:
        page_space(out);
        return print_title(self, section) && print_rows(self, section);
    }
}

static void add_left_out(yprof_buffer *names, const char *name)
{
    yprof_append(names, names->count ? ", " : "Left out: ");
    yprof_append(names, name);
}

static void print_left_out(printer *self, const yprof_report *report)
{
    yprof_buffer names = {0};
    bool sentences = false;
    bool charts = false;
    for (size_t i = 0; i < report->section_count; i++) {
        const yprof_section *section = report->sections[i];
        if (!self->left_out[i])
            continue;
        if (section->kind == YPROF_SECTION_TEXT)
            sentences = true;
        else if (section->kind == YPROF_SECTION_SERIES)
            charts = true;
        else
            add_left_out(&names, title_of(section));
    }
    if (charts)
        add_left_out(&names, "chart");
    if (sentences)
        add_left_out(&names, "remarks");
    if (names.count) {
        yprof_append(&names, "; see --set text.height=0");
        page_paragraph(&self->page, DIM, yprof_buffer_text(&names), self->prose_width);
    }
    YPROF_RELEASE(&names);
}

static bool print_sections(printer *self, const yprof_report *report)
{
    const yprof_section *previous = NULL;
    int titles = 0;
    self->headline_printed = false;
    for (size_t i = 0; i < report->section_count; i++) {
        const yprof_section *section = report->sections[i];
        if (!is_shown(self, report, i))
            continue;
        if (!previous || previous->kind != section->kind) {
            page_space(&self->page);
            titles = title_width(self, report, i);
        }
        bool paired = false;
        if (i + 1 < report->section_count && is_shown(self, report, i + 1) &&
            !print_pair(self, section, report->sections[i + 1], &paired))
            return false;
        if (paired)
            i++;
        else if (!print_section(self, section, titles))
            return false;
        previous = section;
    }
    print_left_out(self, report);
    return true;
}

/* Judged at one width, so that a report says the same in a file and on any terminal. */
static bool fits(const printer *self, const yprof_report *report)
{
    char *text = NULL;
    size_t length = 0;
    printer trial = *self;
    trial.page = (page){.host = self->page.host,
                        .out = open_memstream(&text, &length),
                        .width = SCREEN_WIDTH,
                        .depth = self->page.depth,
                        .spaced = true};
    trial.prose_width = SCREEN_WIDTH;
    if (!trial.page.out)
        return true;
    print_sections(&trial, report); /* an error comes again when the report is printed */
    fclose(trial.page.out);
    int64_t lines = 0;
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    free(text);
    YPROF_RELEASE(&trial.page.scratch);
    return lines + LINES_AFTER <= self->height;
}

static void leave_out(printer *self, const yprof_report *report, size_t first, bool left_out)
{
    const yprof_section *section = report->sections[first];
    self->left_out[first] = left_out;
    if (first + 1 < report->section_count && is_line_of(section, section->group) &&
        is_line_of(report->sections[first + 1], section->group))
        self->left_out[first + 1] = left_out;
}

/* The optional section that has not been tried and is wanted most, or else the count. */
static size_t next_optional(const yprof_report *report, const bool *untried)
{
    size_t best = report->section_count;
    for (size_t i = report->section_count; i-- > 0;)
        if (untried[i] && (best == report->section_count ||
                           report->sections[i]->optional <= report->sections[best]->optional))
            best = i;
    return best;
}

/* Takes in the optional sections that fit, in the order of their worth. */
static void choose_sections(printer *self, const yprof_report *report)
{
    const size_t count = report->section_count;
    bool *untried = YPROF_NEW(bool, count + 1);
    for (size_t i = 0; i < count; i++)
        untried[i] = report->sections[i]->optional > 0 && !report->sections[i]->detail;
    if (next_optional(report, untried) < count && !fits(self, report)) {
        memcpy(self->left_out, untried, count);
        for (size_t next; (next = next_optional(report, untried)) < count; untried[next] = false) {
            leave_out(self, report, next, false);
            untried[next + 1] &= self->left_out[next + 1];
            leave_out(self, report, next, !fits(self, report));
        }
    }
    free(untried);
}

static bool print_report(printer *self, const yprof_report *report)
{
    self->left_out = YPROF_NEW(bool, report->section_count + 1);
    if (self->height > 0 && !self->detail)
        choose_sections(self, report);
    const bool printed = print_sections(self, report);
    free(self->left_out);
    return printed;
}

static bool print_reports(printer *self, const yprof_report *const *reports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (count > 1) {
            page_space(&self->page);
            page_put(&self->page, ACCENT, "── ");
            put_truncated(&self->page, ACCENT, reports[i]->name,
                          self->page.width - self->page.column);
            page_end_line(&self->page);
        }
        if (!print_report(self, reports[i]))
            return false;
    }
    return true;
}

/* What a query gives is data: nothing is rounded, cut or left out. */
static bool print_answer(printer *self, const yprof_section *answer)
{
    self->page.exact = true;
    self->page.width = self->prose_width = UNLIMITED;
    self->page.depth = UNLIMITED;
    self->headline_printed = true;
    if (answer->kind == YPROF_SECTION_TEXT)
        return print_section(self, answer, 0);
    return answer->kind == YPROF_SECTION_VALUE ? print_value(self, answer)
                                               : print_rows(self, answer);
}

static bool wants_colour(const text_sink *self, const yprof_output *output)
{
    if (strcmp(self->color, "auto") != 0)
        return strcmp(self->color, "always") == 0;
    const char *refused = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return output->terminal && !(refused && *refused) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static printer new_printer(const text_sink *self, const yprof_output *output, yprof_error *error)
{
    const int64_t given = self->width ? self->width : output->terminal ? output->width : 0;
    const int width = given > 0 ? (int)YPROF_MAX(YPROF_MIN(given, UNLIMITED), MIN_WIDTH) : 0;
    return (printer){.page = {.host = self->host,
                              .out = output->stream,
                              .width = width ? width : FILE_WIDTH,
                              .depth = self->depth > 0 ? (size_t)self->depth : UNLIMITED,
                              .colour = wants_colour(self, output),
                              .spaced = true},
                     .detail = self->detail,
                     .prose_width = width ? width : UNLIMITED,
                     .height = self->height,
                     .error = error};
}

static bool render(void *state, const yprof_report *const *reports, size_t count,
                   const yprof_output *output, yprof_error *error)
{
    /* The output is UTF-8 whatever the user's locale, and wcwidth must know that. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t earlier = uselocale(utf8);
    printer self = new_printer(state, output, error);
    const yprof_section *answer = yprof_query_answer(reports, count);
    const bool done = answer ? print_answer(&self, answer) : print_reports(&self, reports, count);
    YPROF_RELEASE(&self.page.scratch);
    uselocale(earlier);
    if (utf8)
        freelocale(utf8);
    return done;
}

static const yprof_option options[] = {
    {"detail", YPROF_OPT_BOOL, "false", offsetof(text_sink, detail),
     "also show what a report keeps for the curious"},
    {"depth", YPROF_OPT_INT, "4", offsetof(text_sink, depth),
     "frames of each stack, from its site outward; 0 for whole stacks"},
    {"width", YPROF_OPT_INT, "0", offsetof(text_sink, width),
     "columns to fill; 0 for the terminal's width, or 100 elsewhere"},
    {"height", YPROF_OPT_INT, "24", offsetof(text_sink, height),
     "lines of the screen that the overview of one process must fit; 0 for all of it"},
    {"color", YPROF_OPT_TEXT, "auto", offsetof(text_sink, color),
     "auto is on a terminal, unless NO_COLOR is set", "auto|always|never"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "text",
    .summary = "Reports as text, for a person",
    .state_size = sizeof(text_sink),
    .options = options,
    .open = yprof_keep_host,
    .report_sink = &(const yprof_report_sink){.size = sizeof(yprof_report_sink),
                                              .flags = YPROF_FOR_TERMINAL,
                                              .render = render},
};
