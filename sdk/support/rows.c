#include <yprof/support/rows.h>

static void read_batch(yprof_rows *rows)
{
    static const yprof_batch nothing = {.table = ""};
    const yprof_batch *batch = rows->cursor ? rows->host->next(rows->cursor, rows->error) : NULL;
    rows->failed = !batch;
    rows->batch = batch ? batch : &nothing;
    rows->at = 0;
}

yprof_rows yprof_rows_open(const yprof_host *host, const yprof_query *query, yprof_error *error)
{
    yprof_rows rows = {.host = host, .error = error};
    rows.cursor = query ? host->read(host, query, error) : NULL;
    read_batch(&rows);
    return rows;
}

yprof_rows yprof_rows_select(const yprof_host *host, yprof_selection selection, yprof_error *error)
{
    selection.size = sizeof selection;
    return yprof_rows_open(host, host->select(host, &selection, error), error);
}

bool yprof_rows_next(yprof_rows *rows)
{
    if (rows->seen > 0 && rows->batch->rows > 0 && ++rows->at == rows->batch->rows)
        read_batch(rows);
    rows->seen += rows->batch->rows > 0;
    return rows->batch->rows > 0;
}

bool yprof_rows_close(yprof_rows *rows)
{
    if (rows->cursor)
        rows->host->close(rows->host, rows->cursor);
    rows->cursor = NULL;
    return !rows->failed;
}

const yprof_column *yprof_rows_column(const yprof_rows *rows, const char *name)
{
    for (size_t i = 0; i < rows->batch->column_count; i++)
        if (strcmp(rows->batch->columns[i].name, name) == 0)
            return &rows->batch->columns[i];
    return NULL;
}

yprof_cell yprof_rows_cell(const yprof_rows *rows, const char *name)
{
    const yprof_cell *cells = yprof_batch_cells(rows->batch, name);
    return cells ? cells[rows->at] : YPROF_NIL;
}

const char *yprof_rows_text(const yprof_rows *rows, const char *name)
{
    const yprof_column *column = yprof_rows_column(rows, name);
    if (!column || column->type != YPROF_STRING)
        return "";
    const yprof_cell string = yprof_rows_at(rows, (size_t)(column - rows->batch->columns));
    return rows->host->text(rows->batch->names, string);
}

enum { MAX_DIGITS = 20 };

/* Exports print tens of millions of numbers, where snprintf would be most of their time. `to` has
 * space for MAX_DIGITS; returns how many it got. */
static inline size_t write_digits(char *to, uint64_t value, size_t min_digits)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    static const uint64_t powers[MAX_DIGITS] = {0,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
                                                1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                                1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    /* 1233 / 4096 is just under log10(2). */
    const size_t estimate = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 / 4096;
    const size_t count =
        YPROF_MAX(estimate + (value >= powers[estimate]), YPROF_MIN(min_digits, MAX_DIGITS));
    size_t left = count;
    for (; left >= 4; left -= 4, value /= 10000) {
        const uint32_t four = value % 10000;
        memcpy(to + left - 4, pairs + (size_t)(four / 100) * 2, 2);
        memcpy(to + left - 2, pairs + (size_t)(four % 100) * 2, 2);
    }
    for (; left >= 2; left -= 2, value /= 100)
        memcpy(to + left - 2, pairs + value % 100 * 2, 2);
    if (left)
        *to = (char)('0' + value);
    return count;
}

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

void yprof_append_digits(yprof_buffer *buffer, uint64_t value, size_t min_digits)
{
    YPROF_RESERVE(buffer, buffer->count + MAX_DIGITS);
    buffer->count += write_digits(buffer->items + buffer->count, value, min_digits);
}

void yprof_append_integer(yprof_buffer *buffer, int64_t value)
{
    if (value < 0)
        YPROF_PUSH(buffer, '-');
    yprof_append_digits(buffer, magnitude(value), 1);
}

static yprof_label decimal(int64_t value)
{
    yprof_label label = {"-"};
    write_digits(label.text + (value < 0), magnitude(value), 1);
    return label;
}

static yprof_label hexadecimal(uint64_t value)
{
    yprof_label label = {"0x"};
    size_t at = strlen(label.text);
    for (int shift = (63 - __builtin_clzll(value | 1)) / 4 * 4; shift >= 0; shift -= 4)
        label.text[at++] = "0123456789abcdef"[value >> shift & 15];
    return label;
}

yprof_label yprof_label_exact(yprof_cell cell, const yprof_column *column)
{
    if (column->type == YPROF_BOOL)
        return cell ? (yprof_label){"true"} : (yprof_label){"false"};
    if (column->type != YPROF_FLOAT)
        return column->unit == YPROF_UNIT_ADDRESS ? hexadecimal((uint64_t)cell) : decimal(cell);
    const double number = yprof_cell_float(cell);
    yprof_label label;
    snprintf(label.text, sizeof label.text, "%.15g", number);
    if (strtod(label.text, NULL) != number)
        snprintf(label.text, sizeof label.text, "%.17g", number);
    return label;
}

static void append_frames(const yprof_host *host, yprof_names *names, uint32_t location,
                          yprof_frames *frames)
{
    for (size_t capacity = 16;; capacity *= 2) {
        YPROF_RESERVE(frames, frames->count + capacity);
        const size_t added = host->frames(names, location, frames->items + frames->count, capacity);
        if (added < capacity) {
            frames->count += added;
            return;
        }
    }
}

void yprof_location_frames(const yprof_host *host, yprof_names *names, uint32_t location,
                           yprof_frames *frames)
{
    frames->count = 0;
    append_frames(host, names, location, frames);
}

void yprof_stack_frames(const yprof_host *host, yprof_names *names, yprof_cell stack,
                        yprof_frames *frames)
{
    frames->count = 0;
    const yprof_cell outside_runtime = host->skip_runtime(names, stack);
    while (stack != 0 && stack != YPROF_NIL) {
        if (stack == outside_runtime)
            YPROF_EACH (frame, frames)
                frame->wrapper = true;
        const yprof_node node = host->node(names, stack);
        append_frames(host, names, node.location, frames);
        stack = node.parent;
    }
}

static void append_amount(yprof_buffer *buffer, const yprof_column *column, yprof_cell cell)
{
    yprof_append(buffer, ", ");
    if (strcmp(column->name, "bytes") != 0 && strcmp(column->name, "duration") != 0) {
        const size_t start = buffer->count;
        yprof_append_plain(buffer, column->name, "");
        for (size_t at = start; at < buffer->count; at++)
            if (buffer->items[at] == '_')
                buffer->items[at] = ' ';
        yprof_append(buffer, cell > 0 && strcmp(column->name, "delta") == 0 ? " +" : " ");
    }
    yprof_append(buffer, yprof_label_int(cell, column->unit).text);
}

bool yprof_append_omitted(yprof_buffer *buffer, const yprof_host *host,
                          const yprof_section *section, yprof_error *error)
{
    yprof_rows rows = yprof_rows_open(host, section->omitted, error);
    if (yprof_rows_next(&rows)) {
        yprof_append(buffer, yprof_label_int(yprof_rows_at(&rows, 0), YPROF_UNIT_COUNT).text);
        yprof_append(buffer, yprof_rows_at(&rows, 0) == 1 ? " row" : " rows");
        for (size_t i = 1; i < rows.batch->column_count; i++)
            if (yprof_rows_at(&rows, i) != YPROF_NIL)
                append_amount(buffer, &rows.batch->columns[i], yprof_rows_at(&rows, i));
    }
    return yprof_rows_close(&rows);
}

const yprof_section *yprof_query_answer(const yprof_report *const *reports, size_t count)
{
    if (count != 1 || strcmp(reports[0]->name, "query") != 0 || reports[0]->section_count != 1)
        return NULL;
    const yprof_section *section = reports[0]->sections[0];
    return section->kind != YPROF_SECTION_CHECK && !*section->title ? section : NULL;
}

bool yprof_keep_host(void *self, const yprof_host *host, yprof_error *error)
{
    (void)error;
    *(const yprof_host **)self = host;
    return true;
}
