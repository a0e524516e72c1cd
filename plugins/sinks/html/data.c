#include "data.h"

#include <inttypes.h>
#include <yprof/support/json.h>

enum {
    MAX_STACK_DEPTH = 200,
    /* A table of wide rows or deep stacks ends early, once it takes this many bytes for each
       allowed row. */
    ROW_BUDGET = 250,
    /* A breakdown has several short rows for each row or bar of its section. */
    BREAKDOWN_ROWS = 10,
    CELL_SIZE = 5,
};

/* JavaScript's numbers are exact up to here. */
#define MAX_SAFE_INTEGER ((int64_t)1 << 53)

typedef struct listed_frame {
    uint32_t function, file, line, module, inlined, wrapper;
} listed_frame;

uint32_t data_name(page_data *self, const char *name)
{
    return page_names_add(&self->names, name);
}

static uint64_t size_so_far(const page_data *self)
{
    return self->size + self->names.bytes;
}

const char *data_unit(yprof_unit unit)
{
    static const char *const names[] = {
        [YPROF_UNIT_NONE] = "id",           [YPROF_UNIT_COUNT] = "count",
        [YPROF_UNIT_BYTES] = "bytes",       [YPROF_UNIT_TIME] = "time",
        [YPROF_UNIT_DURATION] = "duration", [YPROF_UNIT_ADDRESS] = "address",
        [YPROF_UNIT_RATIO] = "ratio",       [YPROF_UNIT_BYTES_PER_SECOND] = "bytes_per_second",
    };
    return (size_t)unit < YPROF_COUNT(names) ? names[unit] : "id";
}

static const char *column_unit(const yprof_column *column)
{
    switch (column->type) {
    case YPROF_BOOL:
        return "boolean";
    case YPROF_STRING:
        return "text";
    case YPROF_STACK:
        return "stack";
    case YPROF_FLOAT:
        return column->unit == YPROF_UNIT_NONE ? "number" : data_unit(column->unit);
    default:
        return data_unit(column->unit);
    }
}

void data_text(page_data *self, const char *member, const char *text)
{
    self->text.count = 0;
    yprof_append_plain(&self->text, text, "\n");
    fprintf(self->out, ",\"%s\":", member);
    yprof_json_text(self->out, yprof_buffer_text(&self->text));
}

static uint32_t list_frame(page_data *self, const yprof_frame *frame)
{
    listed_frame listed = {
        .line = frame->line, .inlined = frame->inlined, .wrapper = frame->wrapper};
    listed.function = data_name(self, frame->function);
    listed.file = data_name(self, frame->file);
    listed.module = data_name(self, frame->module);
    const size_t earlier = self->frames.entries.count;
    const uint32_t index = yprof_intern(&self->frames, &listed, sizeof listed);
    self->size += index == earlier ? sizeof listed : 0;
    return index;
}

static void write_stack(page_data *self, yprof_names *names, yprof_cell stack)
{
    yprof_frames *frames = &self->stack;
    yprof_stack_frames(self->host, names, stack, frames);
    char rest[48];
    if (frames->count > MAX_STACK_DEPTH + 1) {
        snprintf(rest, sizeof rest, "(%zu more frames)", frames->count - MAX_STACK_DEPTH);
        frames->count = MAX_STACK_DEPTH;
        YPROF_PUSH(frames, {.function = rest, .file = "", .module = ""});
    }
    fputc('[', self->out);
    YPROF_EACH (frame, frames)
        fprintf(self->out, "%s%u", frame == frames->items ? "" : ",", list_frame(self, frame));
    fputc(']', self->out);
    self->size += frames->count * CELL_SIZE;
}

void data_cell(page_data *self, const yprof_rows *rows, const yprof_column *column, yprof_cell cell)
{
    const bool whole = column->type == YPROF_INT;
    if (cell == YPROF_NIL ||
        (column->type == YPROF_FLOAT && !__builtin_isfinite(yprof_cell_float(cell))))
        fputs("null", self->out);
    else if (column->type == YPROF_STRING)
        fprintf(self->out, "%u", data_name(self, self->host->text(rows->batch->names, cell)));
    else if (whole && (column->unit == YPROF_UNIT_ADDRESS || llabs(cell) > MAX_SAFE_INTEGER))
        yprof_json_text(self->out, yprof_label_exact(cell, column).text);
    else
        fputs(yprof_label_exact(cell, column).text, self->out);
}

static void write_row(page_data *self, const yprof_rows *rows)
{
    fputs(rows->seen > 1 ? ",\n[" : "\n[", self->out);
    for (size_t i = 0; i < rows->batch->column_count; i++) {
        const yprof_column *column = &rows->batch->columns[i];
        const yprof_cell cell = yprof_rows_at(rows, i);
        fputs(i ? "," : "", self->out);
        if (column->type == YPROF_STACK && cell != YPROF_NIL)
            write_stack(self, rows->batch->names, cell);
        else
            data_cell(self, rows, column, cell);
    }
    fputc(']', self->out);
    self->size += rows->batch->column_count * CELL_SIZE;
}

static bool has_room(const page_data *self, const yprof_rows *rows, row_limit limit, uint64_t start)
{
    const uint64_t rows_each = limit == BREAKDOWN_LIMIT ? BREAKDOWN_ROWS : 1;
    return limit == NO_LIMIT || ((rows->seen - 1) / rows_each < self->max_rows &&
                                 (size_so_far(self) - start) / ROW_BUDGET < self->max_rows);
}

/* Sums by column of what a table's cut leaves out. */
static void add_amounts(double *sums, const yprof_rows *rows)
{
    for (size_t i = 0; i < rows->batch->column_count; i++) {
        const yprof_column *column = &rows->batch->columns[i];
        const yprof_cell cell = yprof_rows_at(rows, i);
        if (column->flags & YPROF_AMOUNT && cell != YPROF_NIL)
            sums[i] += column->type == YPROF_FLOAT ? yprof_cell_float(cell) : (double)cell;
    }
}

static void write_amounts(page_data *self, const double *sums, size_t count)
{
    fputs(",\"unheld\":[", self->out);
    for (size_t i = 0; i < count; i++)
        fprintf(self->out, "%s%.0f", i ? "," : "", __builtin_isfinite(sums[i]) ? sums[i] : 0);
    fputc(']', self->out);
}

bool data_rows(page_data *self, const yprof_query *query, row_limit limit)
{
    yprof_rows rows = yprof_rows_open(self->host, query, self->error);
    fputs(",\"columns\":[", self->out);
    for (size_t i = 0; i < rows.batch->column_count; i++) {
        const yprof_column *column = &rows.batch->columns[i];
        fprintf(self->out, "%s{\"unit\":\"%s\",\"amount\":%d", i ? "," : "", column_unit(column),
                (column->flags & YPROF_AMOUNT) != 0);
        data_text(self, "name", column->name);
        fputc('}', self->out);
    }
    fputs("],\"rows\":[", self->out);
    const uint64_t start = size_so_far(self);
    const size_t columns = rows.batch->column_count;
    double *unheld = YPROF_NEW(double, columns);
    while (yprof_rows_next(&rows)) {
        if (has_room(self, &rows, limit, start))
            write_row(self, &rows);
        else
            add_amounts(unheld, &rows);
    }
    fprintf(self->out, "],\"total\":%" PRIu64, rows.seen);
    write_amounts(self, unheld, columns);
    free(unheld);
    return yprof_rows_close(&rows);
}

void data_lists(page_data *self)
{
    page_names_write(&self->names, self->out);
    fputs(",\n\"frames\":[", self->out);
    YPROF_EACH (entry, &self->frames.entries) {
        const listed_frame *frame = (const listed_frame *)entry->bytes;
        fprintf(self->out, "%s[%u,%u,%u,%u,%u,%u]",
                entry == self->frames.entries.items ? "" : ",\n", frame->function, frame->file,
                frame->line, frame->module, frame->inlined, frame->wrapper);
    }
    fputc(']', self->out);
}

void data_release(page_data *self)
{
    page_names_release(&self->names);
    yprof_interner_release(&self->frames);
    YPROF_RELEASE(&self->text);
    YPROF_RELEASE(&self->stack);
}
