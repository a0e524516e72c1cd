/* Reads the chunks of streams and tables. */
#include "trace/read/reader_state.h"

bool damaged(const trace *self, yprof_error *error, const char *what)
{
    return chunks_damaged(self->reader->chunks, error, what);
}

uint64_t rows_in(const trace *self, uint64_t stream)
{
    const struct trace_reader *reader = self->reader;
    return stream < reader->stream_rows.count ? (uint64_t)reader->stream_rows.items[stream] : 0;
}

bool find_column(const trace *self, yprof_key key, size_t rows, size_t column, stored_column *found,
                 yprof_error *error)
{
    return chunks_find(self->reader->chunks, key, rows, column, found, error);
}

bool decode_column(const trace *self, const stored_column *column, yprof_cell *cells,
                   yprof_error *error)
{
    return chunks_decode(self->reader->chunks, column, cells, error);
}

bool check_ids(const trace *self, const stored_column *column, size_t count, bool or_nil,
               yprof_error *error)
{
    const cell_range range = column->range;
    const bool in_range = range.min > range.max || (range.min >= 0 && below(range.max, count));
    return (in_range && (or_nil || !column->has_nil)) ||
           damaged(self, error, "an id names nothing");
}

bool read_rows(const trace *self, uint64_t stream, size_t width, row_fn *take, void *context,
               yprof_error *error)
{
    return read_rows_from(self, stream, 0, width, take, context, error);
}

bool read_rows_from(const trace *self, uint64_t stream, uint64_t first, size_t width, row_fn *take,
                    void *context, yprof_error *error)
{
    const uint64_t total = rows_in(self, stream);
    yprof_cell *cells = yprof_reallocate(NULL, chunk_rows(total, 0) * width, sizeof *cells);
    bool ok = true;
    for (size_t chunk = first / CHUNK_ROWS; ok && chunk < chunk_count(total); chunk++) {
        const size_t rows = chunk_rows(total, chunk);
        stored_column packed;
        for (size_t column = 0; ok && column < width; column++)
            ok = find_column(self, (yprof_key){stream, chunk}, rows, column, &packed, error) &&
                 decode_column(self, &packed, cells + column * rows, error);
        for (size_t row = chunk == first / CHUNK_ROWS ? first % CHUNK_ROWS : 0; ok && row < rows;
             row++) {
            yprof_cell whole[WIDTH(heap_row)]; /* the widest */
            for (size_t column = 0; column < width; column++)
                whole[column] = cells[column * rows + row];
            ok = take(context, whole) || damaged(self, error, "its records contradict each other");
        }
    }
    free(cells);
    return ok;
}

static bool find_table_column(const stored_table *table, size_t chunk, size_t column,
                              stored_column *found, yprof_error *error)
{
    const trace *owner = table->owner;
    if (!find_column(owner, (yprof_key){table->stream, chunk}, chunk_rows(table->rows, chunk),
                     column, found, error))
        return false;
    switch (table->columns.items[column].type) {
    case YPROF_BOOL:
        return check_ids(owner, found, 2, true, error);
    case YPROF_STRING:
        return check_ids(owner, found,
                         table->strings ? UINT32_MAX : owner->names->strings.entries.count, true,
                         error);
    case YPROF_STACK:
        return check_ids(owner, found, owner->names->nodes.count, true, error);
    case YPROF_THREAD:
        return check_ids(owner, found, owner->threads.count, true, error);
    default:
        return true;
    }
}

static bool has_own_strings(const stored_table *table, size_t column)
{
    return table->strings && table->columns.items[column].type == YPROF_STRING;
}

bool table_read(const stored_table *table, size_t chunk, size_t column, yprof_cell *cells,
                yprof_error *error)
{
    stored_column found;
    if (!find_table_column(table, chunk, column, &found, error) ||
        !decode_column(table->owner, &found, cells, error))
        return false;
    return !has_own_strings(table, column) || found.range.min > found.range.max ||
           strings_translate(table->owner, table->strings, found.range.max, cells, found.rows,
                             error);
}

bool table_pick(const stored_table *table, size_t chunk, size_t column, const uint16_t *rows,
                size_t count, yprof_cell *cells, yprof_error *error)
{
    stored_column found;
    if (!find_table_column(table, chunk, column, &found, error) ||
        !decode_column(table->owner, &found, cells, error))
        return false;
    for (size_t i = 0; i < count; i++)
        cells[i] = cells[rows[i]];
    return !has_own_strings(table, column) ||
           strings_pick(table->owner, table->strings, cells, count, error);
}

bool table_range(const stored_table *table, size_t chunk, size_t column, cell_range *range,
                 yprof_error *error)
{
    stored_column found;
    if (!find_table_column(table, chunk, column, &found, error))
        return false;
    *range = found.range;
    if (!has_own_strings(table, column) || range->min > range->max)
        return true;
    if (range->min < range->max) {
        *range = (cell_range){0, UINT32_MAX};
        return true;
    }
    if (!strings_pick(table->owner, table->strings, &range->min, 1, error))
        return false;
    range->max = range->min;
    return true;
}
