/* Tables: numbers to the right, text to the left, and a stack last, on as many lines as it needs.
 */
#include "sections.h"
#include "shorten.h"
#include "stack.h"

/* Widths come from this many rows at a time, so that a table of any length streams. */
enum { BUFFERED_ROWS = 4096, STACK_WIDTH = 44, BELOW_INDENT = 9 };
enum { MIN_TEXT_WIDTH = 8, USEFUL_TEXT_WIDTH = 11 };

typedef struct field {
    yprof_column column;
    size_t source;
    size_t line_source;   /* for `file`: the `line` that is shown with it, or 0 */
    int width;            /* 0 while no row has anything to show */
    int needed;           /* by its widest text among the buffered rows */
    bool below;           /* it is a sentence with no space beside the others */
    text_list texts;      /* of those rows, if any is cut */
    yprof_outline stacks; /* of those rows */
} field;

typedef struct table {
    page *page;
    yprof_rows *rows;
    size_t row_size;
    YPROF_ARRAY(field) fields;
    YPROF_ARRAY(yprof_cell) buffered;
    yprof_buffer text;
    yprof_buffer shared; /* "view: main, origin: layer", in place of those columns */
} table;

void print_none(page *self)
{
    page_move(self, INDENT);
    page_put(self, DIM, "none");
    page_end_line(self);
}

static bool is_named(const yprof_column *column, const char *name)
{
    return strcmp(column->name, name) == 0;
}

static bool is_text(const field *each)
{
    return each->column.type == YPROF_STRING || each->column.type == YPROF_STACK;
}

static void choose_fields(table *self)
{
    const yprof_column *columns = self->rows->batch->columns;
    for (size_t i = 0; i < self->row_size; i++) {
        if (columns[i].type == YPROF_STACK)
            continue;
        YPROF_PUSH(&self->fields, {.column = columns[i], .source = i});
        if (!self->page->exact && i + 1 < self->row_size && columns[i].type == YPROF_STRING &&
            is_named(&columns[i], "file") && is_named(&columns[i + 1], "line"))
            YPROF_LAST(&self->fields).line_source = ++i;
    }
    for (size_t i = 0; i < self->row_size; i++)
        if (columns[i].type == YPROF_STACK)
            YPROF_PUSH(&self->fields, {.column = columns[i], .source = i});
}

static void append_number(table *self, const yprof_column *column, yprof_cell cell)
{
    const bool measure = column->unit == YPROF_UNIT_BYTES || column->unit == YPROF_UNIT_DURATION;
    const bool change = is_named(column, "delta") || is_named(column, "change");
    if (cell == YPROF_NIL && (self->page->exact || !measure)) {
        yprof_append(&self->text, "-");
        return;
    }
    yprof_append(&self->text, change && cell > 0 ? "+" : "");
    yprof_append(&self->text, page_label(self->page, cell, column).text);
}

/* Plain text, valid until the next call. */
static const char *cell_text(table *self, const field *each, const yprof_cell *row)
{
    self->text.count = 0;
    if (each->column.type != YPROF_STRING) {
        append_number(self, &each->column, row[each->source]);
        return yprof_buffer_text(&self->text);
    }
    const char *text = self->page->host->text(self->rows->batch->names, row[each->source]);
    yprof_append_plain(&self->text, each->line_source ? basename(text) : text, "");
    if (each->line_source && *text && row[each->line_source] > 0) {
        yprof_append(&self->text, ":");
        yprof_append(&self->text, yprof_label_int(row[each->line_source], YPROF_UNIT_NONE).text);
    }
    return yprof_buffer_text(&self->text);
}

static const char *heading(table *self, const field *each)
{
    self->text.count = 0;
    yprof_append_plain(&self->text, each->column.name, "");
    YPROF_EACH (letter, &self->text)
        if (*letter == '_' && !self->page->exact)
            *letter = ' ';
    return yprof_buffer_text(&self->text);
}

static void measure(table *self, field *each)
{
    int width = each->column.type == YPROF_STACK ? STACK_WIDTH : (int)self->page->exact;
    for (size_t at = 0; at < self->buffered.count; at += self->row_size) {
        const int needed = text_width(cell_text(self, each, self->buffered.items + at));
        width = YPROF_MAX(width, needed);
    }
    each->needed = width;
    const int min = width ? text_width(heading(self, each)) : 0;
    each->width = YPROF_MAX(each->width, YPROF_MAX(width, min));
}

/* Whether it has names from the program, which say most at their end. */
static bool is_function(const field *each)
{
    static const char *const names[] = {"site",   "function", "symbol",  "type",
                                        "caller", "holder",   "nearest", "call"};
    for (size_t i = 0; i < YPROF_COUNT(names); i++)
        if (is_named(&each->column, names[i]))
            return true;
    return false;
}

/* The line's width, if no text is wider than `max`, and no function's name than twice that. */
static int width_within(table *self, int max, bool apply)
{
    int total = INDENT - GAP;
    YPROF_EACH (each, &self->fields) {
        const int limit = is_function(each) || each->column.type == YPROF_STACK ? 2 * max : max;
        const int width = is_text(each) ? YPROF_MIN(each->width, limit) : each->width;
        total += width ? width + GAP : 0;
        each->width = apply ? width : each->width;
    }
    return total;
}

static int widest_text(table *self)
{
    int max = self->page->width;
    while (max > MIN_TEXT_WIDTH && width_within(self, max, false) > self->page->width)
        max--;
    return max;
}

static bool cuts_a_label(table *self)
{
    YPROF_EACH (each, &self->fields)
        if (is_text(each) && is_named(&each->column, "label"))
            return each->width > widest_text(self);
    return false;
}

/* A text that is the same in all rows is said once, after them. */
static void take_out_shared(table *self)
{
    const yprof_cell *first = self->buffered.items;
    YPROF_EACH (each, &self->fields) {
        bool same = each->column.type == YPROF_STRING && each->width > 0 && !each->line_source;
        for (size_t at = 0; same && at < self->buffered.count; at += self->row_size)
            same = first[at + each->source] == first[each->source];
        if (!same)
            continue;
        yprof_append(&self->shared, self->shared.count ? ", " : "");
        yprof_append(&self->shared, heading(self, each));
        yprof_append(&self->shared, ": ");
        yprof_append(&self->shared, cell_text(self, each, first));
        each->width = 0;
    }
}

/* Names that are cut this short say too little, and say more than where they lie. */
static void drop_modules(table *self)
{
    YPROF_EACH (each, &self->fields)
        if (is_text(each) && is_named(&each->column, "module") &&
            widest_text(self) < USEFUL_TEXT_WIDTH)
            each->width = 0;
}

static void fit(table *self)
{
    if (width_within(self, UNLIMITED, false) <= self->page->width)
        return;
    field *last = &YPROF_LAST(&self->fields);
    last->below = last->column.type == YPROF_STRING && is_named(&last->column, "cause");
    last->width = last->below ? 0 : last->width;
    if (self->rows->seen > 1 && self->rows->seen < BUFFERED_ROWS && cuts_a_label(self))
        take_out_shared(self);
    drop_modules(self);
    width_within(self, widest_text(self), true);
}

static void collect_texts(table *self, field *each)
{
    text_list_release(&each->texts);
    if (each->column.type != YPROF_STRING || each->needed <= each->width)
        return;
    for (size_t at = 0; at < self->buffered.count; at += self->row_size)
        YPROF_PUSH(&each->texts, yprof_copy(cell_text(self, each, self->buffered.items + at)));
    text_list_sort(&each->texts);
}

static void collect_stacks(table *self, field *each)
{
    yprof_outline_release(&each->stacks);
    each->stacks = page_outline(self->page);
    if (each->column.type != YPROF_STACK)
        return;
    for (size_t at = 0; at < self->buffered.count; at += self->row_size)
        yprof_outline_add(&each->stacks, self->rows, self->buffered.items[at + each->source]);
}

/* A row, or with NULL the headings. */
static void print_row(table *self, const yprof_cell *row)
{
    page *out = self->page;
    int start = INDENT;
    YPROF_EACH (each, &self->fields) {
        if (each->width == 0)
            continue;
        page_move(out, start);
        start += each->width + GAP;
        const char *text = row ? cell_text(self, each, row) : heading(self, each);
        if (!is_text(each))
            page_put_right(out, row ? PLAIN : DIM, text, each->width);
        else if (row && each->column.type == YPROF_STACK)
            print_stack(out, self->rows, row[each->source], &each->stacks);
        else if (row && is_function(each))
            put_function(out, text, each->width);
        else if (row)
            put_distinct(out, each->line_source ? DIM : PLAIN, text, each->width, &each->texts);
        else
            put_truncated(out, DIM, text, each->width);
    }
    if (out->column)
        page_end_line(out);
}

static void print_below(table *self, const field *each, const yprof_cell *row)
{
    const char *text = each->below && each->width == 0 ? cell_text(self, each, row) : "";
    if (*text) {
        page_move(self->page, BELOW_INDENT);
        page_paragraph(self->page, DIM, text, self->page->width);
    }
}

static bool buffer_rows(table *self)
{
    self->buffered.count = 0;
    for (size_t count = 0; count < BUFFERED_ROWS && yprof_rows_next(self->rows); count++)
        for (size_t column = 0; column < self->row_size; column++)
            YPROF_PUSH(&self->buffered, yprof_rows_at(self->rows, column));
    return self->buffered.count > 0 && !self->rows->failed;
}

void print_table(page *self, yprof_rows *rows)
{
    table grid = {.page = self, .rows = rows, .row_size = rows->batch->column_count};
    choose_fields(&grid);
    while (!ferror(self->out) && buffer_rows(&grid)) {
        YPROF_EACH (each, &grid.fields)
            measure(&grid, each);
        fit(&grid);
        YPROF_EACH (each, &grid.fields) {
            collect_texts(&grid, each);
            collect_stacks(&grid, each);
        }
        if (rows->seen <= BUFFERED_ROWS)
            print_row(&grid, NULL);
        for (size_t at = 0; at < grid.buffered.count; at += grid.row_size) {
            print_row(&grid, grid.buffered.items + at);
            YPROF_EACH (each, &grid.fields)
                print_below(&grid, each, grid.buffered.items + at);
        }
    }
    if (grid.shared.count > 0) {
        page_move(self, INDENT);
        page_put(self, DIM, "In each row, ");
        page_paragraph(self, DIM, yprof_buffer_text(&grid.shared), self->width);
    }
    if (rows->seen == 0 && !rows->failed)
        print_none(self);
    YPROF_EACH (each, &grid.fields) {
        text_list_release(&each->texts);
        yprof_outline_release(&each->stacks);
    }
    YPROF_RELEASE(&grid.fields);
    YPROF_RELEASE(&grid.buffered);
    YPROF_RELEASE(&grid.text);
    YPROF_RELEASE(&grid.shared);
}
