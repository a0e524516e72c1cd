/* A series of any length as a bounded list of points. Time is cut into steps, and each step keeps
 * its highest point, so no peak and no slow frame is lost. */
#include <inttypes.h>
#include <math.h>

#include "data.h"

enum { MAX_LINES = 12, OTHER_LINE = MAX_LINES + 1 };

typedef struct point {
    yprof_cell time;
    double value;
    yprof_cell name; /* a string, or nil */
    yprof_cell link; /* the row's id, such as a frame's number, or nil */
} point;

typedef YPROF_ARRAY(point) point_list;

/* Points that are found again by a key. */
typedef struct point_set {
    point_list list;
    yprof_map indices; /* + 1 */
} point_set;

typedef struct series {
    page_data *data;
    const yprof_query *query;
    bool stacked, marks;
    /* Column indices, or -1. */
    ptrdiff_t time, value, name, link;

    uint64_t total;
    yprof_cell first, last;
    uint64_t step;     /* 0 if every point is kept */
    point_set peaks;   /* by name */
    yprof_map lines;   /* by name: from 1, for the names that are drawn */
    point_set moments; /* by step: when the stack is highest */
    point run;         /* the sum of the latest rows of one time */
    point_set kept;
} series;

typedef void visitor(series *self, const point *next);

/* The point under this key, which is a copy of `fresh` if the key is new. */
static point *point_at(point_set *set, uint64_t key, point fresh)
{
    uint64_t *index = yprof_map_slot(&set->indices, key);
    if (!*index) {
        YPROF_PUSH(&set->list, fresh);
        *index = set->list.count;
    }
    return &set->list.items[*index - 1];
}

static void keep_highest(point_set *set, uint64_t key, const point *next)
{
    point *highest = point_at(set, key, *next);
    if (next->value > highest->value)
        *highest = *next;
}

static void release_points(point_set *set)
{
    YPROF_RELEASE(&set->list);
    yprof_map_release(&set->indices);
}

/* The value is the first number with a unit, or else the first number; the link, another id. */
static void find_columns(series *self, const yprof_batch *batch)
{
    ptrdiff_t id = -1;
    for (ptrdiff_t i = (ptrdiff_t)batch->column_count - 1; i >= 0; i--) {
        const yprof_column *column = &batch->columns[i];
        const bool number = column->type == YPROF_INT || column->type == YPROF_FLOAT;
        if (number && strcmp(column->name, "time") == 0)
            self->time = i;
        else if (column->type == YPROF_STRING && strcmp(column->name, "name") == 0)
            self->name = i;
        else if (column->type == YPROF_INT && column->unit == YPROF_UNIT_NONE)
            id = i;
        else if (number)
            self->value = i;
    }
    const bool valued = self->value >= 0 || self->marks;
    self->link = valued ? id : -1;
    self->value = self->marks ? -1 : valued ? self->value : id;
}

static yprof_cell cell_at(const yprof_rows *rows, ptrdiff_t column)
{
    return column < 0 ? YPROF_NIL : yprof_rows_at(rows, (size_t)column);
}

static double number_at(const yprof_rows *rows, ptrdiff_t column)
{
    const yprof_cell cell = cell_at(rows, column);
    if (cell == YPROF_NIL)
        return NAN;
    return rows->batch->columns[column].type == YPROF_FLOAT ? yprof_cell_float(cell) : (double)cell;
}

static bool visit_points(series *self, visitor *visit)
{
    yprof_rows rows = yprof_rows_open(self->data->host, self->query, self->data->error);
    while (yprof_rows_next(&rows)) {
        const double time = number_at(&rows, self->time);
        const double value = self->marks ? 0 : number_at(&rows, self->value);
        if (fabs(time) < 0x1p62 && isfinite(value))
            visit(self, &(point){(yprof_cell)time, value, cell_at(&rows, self->name),
                                 cell_at(&rows, self->link)});
    }
    return yprof_rows_close(&rows);
}

static void measure_point(series *self, const point *next)
{
    self->total++;
    self->first = YPROF_MIN(self->first, next->time);
    self->last = YPROF_MAX(self->last, next->time);
    keep_highest(&self->peaks, self->marks ? 0 : (uint64_t)next->name, next);
}

static int highest_first(const void *left, const void *right)
{
    const point *a = left;
    const point *b = right;
    return a->value != b->value ? (a->value < b->value) - (a->value > b->value)
                                : (a->name > b->name) - (a->name < b->name);
}

static void plan(series *self)
{
    point_list *peaks = &self->peaks.list;
    if (peaks->count > MAX_LINES)
        qsort(peaks->items, peaks->count, sizeof(point), highest_first);
    for (size_t i = 0; i < YPROF_MIN(peaks->count, MAX_LINES); i++)
        *yprof_map_slot(&self->lines, (uint64_t)peaks->items[i].name) = i + 1;
    const uint64_t lines = YPROF_MAX(YPROF_MIN(peaks->count, OTHER_LINE), 1);
    const uint64_t steps = YPROF_MAX(self->data->max_points / lines, 1);
    if (self->total > self->data->max_points)
        self->step = (uint64_t)(self->last - self->first) / steps + 1;
}

static uint64_t step_of(const series *self, const point *next)
{
    return (uint64_t)(next->time - self->first) / YPROF_MAX(self->step, 1);
}

static void keep_point(series *self, const point *next)
{
    const uint64_t line = self->marks ? 1 : yprof_map_get(&self->lines, (uint64_t)next->name);
    if (line && self->step)
        keep_highest(&self->kept, step_of(self, next) * OTHER_LINE + line, next);
    else if (line)
        YPROF_PUSH(&self->kept.list, *next);
}

static void find_moment(series *self, const point *next)
{
    if (self->run.time != next->time)
        self->run = (point){next->time};
    self->run.value += next->value;
    keep_highest(&self->moments, step_of(self, next), &self->run);
}

/* A stack keeps all its parts at one moment of each step, so that they still add up. */
static void keep_part(series *self, const point *next)
{
    const uint64_t moment = yprof_map_get(&self->moments.indices, step_of(self, next));
    if (!moment || self->moments.list.items[moment - 1].time != next->time)
        return;
    const uint64_t line = yprof_map_get(&self->lines, (uint64_t)next->name);
    const point empty = {next->time, 0, next->name, YPROF_NIL};
    point_at(&self->kept, moment * OTHER_LINE + line, empty)->value += next->value;
}

static uint32_t name_of(series *self, yprof_names *names, const point *each)
{
    if (self->stacked && !yprof_map_get(&self->lines, (uint64_t)each->name))
        return data_name(self->data, "other");
    const yprof_host *host = self->data->host;
    return data_name(self->data, each->name == YPROF_NIL ? "" : host->text(names, each->name));
}

static void write_points(series *self, const yprof_rows *rows)
{
    FILE *out = self->data->out;
    const yprof_column *columns = rows->batch->columns;
    fprintf(out, ",\"unit\":\"%s\"", self->value < 0 ? "id" : data_unit(columns[self->value].unit));
    data_text(self->data, "link", self->link < 0 ? "" : columns[self->link].name);
    fputs(",\"points\":[", out);
    YPROF_EACH (each, &self->kept.list) {
        const yprof_label value =
            yprof_label_exact(yprof_float_cell(fmax(fmin(each->value, 1e300), -1e300)),
                              &(yprof_column){.type = YPROF_FLOAT});
        fprintf(out, "%s[%" PRId64 ",%s,%u,", each == self->kept.list.items ? "" : ",", each->time,
                value.text, name_of(self, rows->batch->names, each));
        data_cell(self->data, rows, &(yprof_column){.type = YPROF_INT}, each->link);
        fputc(']', out);
    }
    fprintf(out, "],\"total\":%" PRIu64 ",\"step\":%" PRIu64 ",\"hidden\":%zu", self->total,
            self->step, self->peaks.list.count - self->lines.count);
}

bool data_series(page_data *data, const yprof_section *section)
{
    series self = {.data = data,
                   .query = section->rows,
                   .stacked = strcmp(section->style, "stack") == 0,
                   .marks = strcmp(section->style, "marks") == 0,
                   .time = -1,
                   .value = -1,
                   .name = -1,
                   .first = INT64_MAX,
                   .last = INT64_MIN,
                   .run = {YPROF_NIL}};
    yprof_rows rows = yprof_rows_open(data->host, section->rows, data->error);
    find_columns(&self, rows.batch);
    bool ok = !rows.failed && visit_points(&self, measure_point);
    plan(&self);
    if (self.stacked)
        ok = ok && visit_points(&self, find_moment) && visit_points(&self, keep_part);
    else
        ok = ok && visit_points(&self, keep_point);
    if (ok)
        write_points(&self, &rows);
    release_points(&self.peaks);
    release_points(&self.moments);
    release_points(&self.kept);
    yprof_map_release(&self.lines);
    return yprof_rows_close(&rows) && ok;
}
