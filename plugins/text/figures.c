/* Sections that are drawn: histograms as bars, series as charts, flames as trees. */
#include <math.h>
#include <yprof/support/intern.h>

#include "sections.h"
#include "shorten.h"

enum { LABEL = 10, BAR = 30, CHART_ROWS = 4, CHART_COLUMNS = 64, MOST_CHARTS = 8, EIGHTHS = 8 };

/* Trees leave out what is smaller than this share of the whole. */
#define LEAST_SHARE 0.02

static double number_at(const yprof_rows *rows, const yprof_column *column)
{
    const yprof_cell cell = yprof_rows_at(rows, (size_t)(column - rows->batch->columns));
    if (cell == YPROF_NIL)
        return NAN;
    return column->type == YPROF_FLOAT ? yprof_cell_float(cell) : (double)cell;
}

static yprof_unit unit_of(const yprof_rows *rows, const char *name)
{
    const yprof_column *column = yprof_rows_column(rows, name);
    return column ? column->unit : YPROF_UNIT_NONE;
}

/* How many of `steps` a share fills; anything above nothing shows. */
static int filled(double value, double whole, int steps)
{
    return value > 0 && value <= whole ? (int)fmax(1, round(value / whole * steps)) : 0;
}

/* ---- Histograms ---- */

typedef struct bucket {
    yprof_cell low, high, count, bytes;
} bucket;

static void put_bar(page *self, int eighths)
{
    static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    for (; eighths > 0; eighths -= EIGHTHS)
        page_put(self, ACCENT, parts[YPROF_MIN(eighths, EIGHTHS)]);
}

void print_histogram(page *self, yprof_rows *rows)
{
    const yprof_unit unit = unit_of(rows, "low");
    YPROF_ARRAY(bucket) buckets = {0};
    yprof_cell most = 0;
    while (yprof_rows_next(rows)) {
        YPROF_PUSH(&buckets, {yprof_rows_cell(rows, "low"), yprof_rows_cell(rows, "high"),
                              yprof_rows_cell(rows, "count"), yprof_rows_cell(rows, "bytes")});
        most = YPROF_MAX(most, YPROF_LAST(&buckets).count);
    }
    const int count_width = text_width(yprof_label_int(most, YPROF_UNIT_COUNT).text);
    YPROF_EACH (each, &buckets) {
        page_put_right(self, PLAIN, yprof_label_int(each->low, unit).text, INDENT + LABEL - 1);
        page_put(self, DIM, " to");
        page_put_right(self, PLAIN, yprof_label_int(each->high, unit).text, LABEL);
        page_put_right(self, PLAIN, yprof_label_int(each->count, YPROF_UNIT_COUNT).text,
                       GAP + count_width);
        if (each->bytes != YPROF_NIL)
            page_put_right(self, DIM, yprof_label_int(each->bytes, YPROF_UNIT_BYTES).text, LABEL);
        page_move(self, self->column + GAP);
        const int room = YPROF_MIN(BAR, self->width - self->column);
        put_bar(self, filled((double)each->count, (double)most, room * EIGHTHS));
        page_end_line(self);
    }
    if (buckets.count == 0)
        print_none(self);
    YPROF_RELEASE(&buckets);
}

/* ---- Series ---- */

typedef struct point {
    yprof_cell time;
    double value;
    uint32_t line;
} point;

typedef struct chart {
    YPROF_ARRAY(point) points; /* by time */
    yprof_interner names;      /* by line */
    yprof_unit unit;
    bool bars;
    int width;
} chart;

static const yprof_column *value_column(const yprof_rows *rows)
{
    for (size_t i = 0; i < rows->batch->column_count; i++) {
        const yprof_column *column = &rows->batch->columns[i];
        if ((column->type == YPROF_INT || column->type == YPROF_FLOAT) &&
            strcmp(column->name, "time") != 0)
            return column;
    }
    return NULL;
}

static int by_time(const void *left, const void *right)
{
    const point *a = left;
    const point *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

/* The parts of a stacked series are added up. */
static void read_points(chart *self, yprof_rows *rows, bool stacked)
{
    while (yprof_rows_next(rows)) {
        const char *name = stacked ? "" : yprof_rows_text(rows, "name");
        const point next = {yprof_rows_cell(rows, "time"), number_at(rows, value_column(rows)),
                            yprof_intern(&self->names, name, strlen(name))};
        if (next.time != YPROF_NIL && isfinite(next.value))
            YPROF_PUSH(&self->points, next);
    }
    if (self->points.count == 0)
        return;
    point *points = self->points.items;
    qsort(points, self->points.count, sizeof(point), by_time);
    size_t last = 0;
    for (size_t i = 1; i < self->points.count; i++)
        if (stacked && points[i].time == points[last].time)
            points[last].value += points[i].value;
        else
            points[++last] = points[i];
    self->points.count = last + 1;
}

/* Fills in the highest value in each column, and returns the highest of all. */
static double column_heights(const chart *self, uint32_t line, double *heights)
{
    const double start = (double)self->points.items[0].time;
    const double span = (double)YPROF_LAST(&self->points).time - start;
    double highest = 0;
    double latest = 0;
    int next = 0;
    YPROF_EACH (each, &self->points) {
        if (each->line != line)
            continue;
        const int at = (int)round(((double)each->time - start) / fmax(span, 1) * (self->width - 1));
        for (; next <= at; next++)
            heights[next] = next < at && !self->bars ? latest : 0;
        heights[at] = fmax(heights[at], each->value);
        highest = fmax(highest, each->value);
        latest = each->value;
    }
    return highest;
}

static void draw_line(page *out, const chart *self, uint32_t line, int height)
{
    static const char *const parts[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double heights[CHART_COLUMNS] = {0};
    const double highest = column_heights(self, line, heights);
    const yprof_label top = self->unit == YPROF_UNIT_COUNT && highest < 0x1p63
                                ? yprof_label_int((yprof_cell)highest, self->unit)
                                : yprof_label_float(highest, self->unit);
    for (int row = height - 1; row >= 0; row--) {
        page_put_right(out, DIM, row == height - 1 ? top.text : "", LABEL);
        page_put(out, DIM, row == height - 1 ? " ┤" : " │");
        for (int at = 0; at < self->width; at++) {
            const int level = filled(heights[at], highest, height * EIGHTHS) - row * EIGHTHS;
            if (level > 0)
                page_put(out, ACCENT, parts[YPROF_MIN(level, EIGHTHS)]);
            else
                page_move(out, out->column + 1);
        }
        page_end_line(out);
    }
}

static void draw_chart(page *out, const chart *self)
{
    const size_t lines = self->names.entries.count;
    for (uint32_t line = 0; line < lines && line < MOST_CHARTS; line++) {
        if (self->names.entries.items[line].size) {
            page_move(out, LABEL + 2);
            put_function(out, self->names.entries.items[line].bytes, out->width - out->column);
            page_end_line(out);
        }
        draw_line(out, self, line, lines > 1 ? CHART_ROWS / 2 : CHART_ROWS);
    }
    page_move(out, LABEL + 2);
    page_put(out, DIM, yprof_label_int(self->points.items[0].time, YPROF_UNIT_TIME).text);
    page_put_right(out, DIM, yprof_label_int(YPROF_LAST(&self->points).time, YPROF_UNIT_TIME).text,
                   LABEL + 2 + self->width - out->column);
    page_end_line(out);
    if (lines > MOST_CHARTS) {
        page_move(out, LABEL + 2);
        page_put(out, DIM, yprof_label_int((yprof_cell)lines - MOST_CHARTS, YPROF_UNIT_COUNT).text);
        page_put(out, DIM, " more not drawn");
        page_end_line(out);
    }
}

void print_series(page *self, yprof_rows *rows, const char *style)
{
    if (strcmp(style, "marks") == 0 || !value_column(rows)) {
        print_table(self, rows);
        return;
    }
    chart drawn = {.unit = value_column(rows)->unit,
                   .bars = strcmp(style, "bars") == 0,
                   .width = YPROF_MIN(CHART_COLUMNS, self->width - LABEL - 2)};
    read_points(&drawn, rows, strcmp(style, "stack") == 0);
    if (drawn.points.count)
        draw_chart(self, &drawn);
    else
        print_none(self);
    YPROF_RELEASE(&drawn.points);
    yprof_interner_release(&drawn.names);
}

/* ---- Flames ---- */

/* Branch 0 is the root; the others are the rows. Siblings are linked, largest first. */
typedef struct branch {
    yprof_frame frame;
    yprof_cell value;
    size_t parent, first_child, next;
    size_t depth;
} branch;

typedef YPROF_ARRAY(branch) tree;

static void read_tree(tree *self, yprof_rows *rows)
{
    YPROF_RESIZE(self, 1);
    while (yprof_rows_next(rows)) {
        const uint64_t parent = (uint64_t)yprof_rows_cell(rows, "parent");
        const yprof_cell line = yprof_rows_cell(rows, "line");
        const yprof_cell value = yprof_rows_cell(rows, "value");
        branch added = {.frame = {.function = yprof_rows_text(rows, "function"),
                                  .file = yprof_rows_text(rows, "file"),
                                  .module = yprof_rows_text(rows, "module"),
                                  .line = line > 0 ? (uint32_t)line : 0},
                        .value = YPROF_MAX(value, 0),
                        .parent = parent < self->count ? parent : 0};
        added.depth = self->items[added.parent].depth + 1;
        self->items[0].value += added.parent ? 0 : added.value;
        YPROF_PUSH(self, added);
    }
}

static void link_branches(tree *self, size_t depth, bool from_sites)
{
    branch *all = self->items;
    for (size_t at = 1; at < self->count; at++) {
        if (all[at].depth > depth || (double)all[at].value <= LEAST_SHARE * (double)all[0].value ||
            (from_sites && all[at].parent && is_main(&all[all[at].parent].frame)))
            continue;
        size_t *link = &all[all[at].parent].first_child;
        while (*link && all[*link].value >= all[at].value)
            link = &all[*link].next;
        all[at].next = *link;
        *link = at;
    }
}

static size_t next_branch(const branch *all, size_t at)
{
    if (all[at].first_child)
        return all[at].first_child;
    while (at && !all[at].next)
        at = all[at].parent;
    return all[at].next;
}

void print_tree(page *self, yprof_rows *rows, bool from_sites)
{
    const yprof_unit unit = unit_of(rows, "value");
    tree branches = {0};
    read_tree(&branches, rows);
    link_branches(&branches, self->depth, from_sites);
    const branch *all = branches.items;
    for (size_t at = next_branch(all, 0); at; at = next_branch(all, at)) {
        const double share = (double)all[at].value / (double)all[0].value;
        page_put_right(self, PLAIN, yprof_label_int(all[at].value, unit).text, INDENT + LABEL);
        page_put_right(self, DIM, yprof_label_float(share, YPROF_UNIT_RATIO).text, LABEL - GAP);
        const int indent = (int)all[at].depth * INDENT;
        page_move(self, self->column + YPROF_MIN(indent, self->width / 3));
        put_frame(self, &all[at].frame);
        page_end_line(self);
    }
    if (all[0].value == 0)
        print_none(self);
    YPROF_RELEASE(&branches);
}
