/* A series, as a small chart. */
#include <yprof/support/intern.h>

#include "figures.h"
#include "sections.h"
#include "shorten.h"

enum { CHART_ROWS = 4, CHART_COLUMNS = 64, MAX_CHARTS = 8 };

/* A backdrop that is this many times as high would flatten the series, and gets a row of its own.
 */
enum { BACKDROP_RATIO = 10 };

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
    yprof_cell start, end; /* of the axis, which takes in every point */
} chart;

static double number_at(const yprof_rows *rows, const yprof_column *column)
{
    const yprof_cell cell = yprof_rows_at(rows, (size_t)(column - rows->batch->columns));
    if (cell == YPROF_NIL)
        return NAN;
    return column->type == YPROF_FLOAT ? yprof_cell_float(cell) : (double)cell;
}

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
    self->start = points[0].time;
    self->end = points[last].time;
}

/* Fills in the highest value in each column, and returns the highest of all. */
static double column_heights(const chart *self, uint32_t line, double *heights)
{
    const double start = (double)self->start;
    const double span = (double)self->end - start;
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

/* `front` is drawn solid, and what `back` adds to it shaded. */
static void draw_rows(page *out, const chart *self, const double *front, const double *back,
                      double highest, int height)
{
    static const char *const parts[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const yprof_label top = self->unit == YPROF_UNIT_COUNT && highest < 0x1p63
                                ? yprof_label_int((yprof_cell)highest, self->unit)
                                : yprof_label_float(highest, self->unit);
    for (int row = height - 1; row >= 0; row--) {
        page_put_right(out, DIM, row == height - 1 ? top.text : "", LABEL);
        page_put(out, DIM, row == height - 1 ? " ┤" : " │");
        for (int at = 0; at < self->width; at++) {
            const int level = filled(front[at], highest, height * EIGHTHS) - row * EIGHTHS;
            if (level > 0)
                page_put(out, ACCENT, parts[YPROF_MIN(level, EIGHTHS)]);
            else if (filled(back[at], highest, height) > row)
                page_put(out, DIM, "░");
            else
                page_move(out, out->column + 1);
        }
        page_end_line(out);
    }
}

static void draw_line(page *out, const chart *self, const chart *backdrop, uint32_t line,
                      int height)
{
    static const double nothing[CHART_COLUMNS];
    double front[CHART_COLUMNS] = {0};
    double back[CHART_COLUMNS] = {0};
    const double highest = column_heights(self, line, front);
    const double behind = column_heights(backdrop, 0, back);
    if (behind <= highest * BACKDROP_RATIO) {
        draw_rows(out, self, front, back, fmax(highest, behind), height);
        return;
    }
    draw_rows(out, self, nothing, back, behind, 1);
    draw_rows(out, self, front, nothing, highest, height - 1);
}

static void draw_chart(page *out, const chart *self, const chart *backdrop)
{
    const size_t lines = self->names.entries.count;
    for (uint32_t line = 0; line < lines && line < MAX_CHARTS; line++) {
        if (self->names.entries.items[line].size) {
            page_move(out, LABEL + 2);
            put_function(out, self->names.entries.items[line].bytes, out->width - out->column);
            page_end_line(out);
        }
        draw_line(out, self, backdrop, line, lines > 1 ? CHART_ROWS / 2 : CHART_ROWS);
    }
    page_move(out, LABEL + 2);
    page_put(out, DIM, yprof_label_int(self->start, YPROF_UNIT_TIME).text);
    page_put_right(out, DIM, yprof_label_int(self->end, YPROF_UNIT_TIME).text,
                   LABEL + 2 + self->width - out->column);
    page_end_line(out);
    if (lines > MAX_CHARTS) {
        page_move(out, LABEL + 2);
        page_put(out, DIM, yprof_label_int((yprof_cell)lines - MAX_CHARTS, YPROF_UNIT_COUNT).text);
        page_put(out, DIM, " more not drawn");
        page_end_line(out);
    }
}

static void chart_release(chart *self)
{
    YPROF_RELEASE(&self->points);
    yprof_interner_release(&self->names);
}

void print_series(page *self, yprof_rows *rows, const char *style, yprof_rows *behind)
{
    if (strcmp(style, "marks") == 0 || !value_column(rows)) {
        print_table(self, rows);
        return;
    }
    chart drawn = {.unit = value_column(rows)->unit,
                   .bars = strcmp(style, "bars") == 0,
                   .width = YPROF_MIN(CHART_COLUMNS, self->width - LABEL - 2)};
    chart backdrop = drawn;
    read_points(&drawn, rows, strcmp(style, "stack") == 0);
    if (behind)
        read_points(&backdrop, behind, false);
    if (backdrop.points.count) {
        drawn.start = backdrop.start = YPROF_MIN(drawn.start, backdrop.start);
        drawn.end = backdrop.end = YPROF_MAX(drawn.end, backdrop.end);
    }
    if (drawn.points.count)
        draw_chart(self, &drawn, &backdrop);
    else
        print_none(self);
    chart_release(&drawn);
    chart_release(&backdrop);
}

bool series_share_a_chart(const yprof_rows *front, const yprof_rows *back)
{
    return front->batch->rows && value_column(front) && value_column(back) &&
           value_column(front)->unit == value_column(back)->unit &&
           !yprof_rows_column(front, "name") && !yprof_rows_column(back, "name");
}
