/* Reads the chunks of streams and tables. */
#include "trace/read/reader_state.h"

bool damaged(yprof_error *error, const char *what)
{
    return yprof_fail(error, "the store is damaged: %s", what);
}

uint64_t rows_in(const trace *self, uint64_t stream)
{
    const struct trace_reader *reader = self->reader;
    return stream < reader->stream_rows.count ? (uint64_t)reader->stream_rows.items[stream] : 0;
}

bool find_column(const trace *self, yprof_key key, size_t rows, size_t column, packed_column *found,
                 yprof_error *error)
{
    yprof_chunk chunk = {.key = key};
    if (!self->reader->source.calls->get(self->reader->snapshot, &chunk, error))
        return yprof_blame(error, "the store is damaged");
    return (codec_find(&chunk, column, found) && (rows == 0 || found->rows == rows)) ||
           damaged(error, "a chunk is malformed");
}

bool decode_column(const trace *self, const packed_column *column, yprof_cell *cells,
                   yprof_error *error)
{
    return codec_decode(self->reader->codec, column, cells) ||
           damaged(error, "a column is malformed");
}

bool check_ids(const packed_column *column, size_t count, bool or_nil, yprof_error *error)
{
    const cell_range range = column->range;
    const bool in_range = range.min > range.max || (range.min >= 0 && below(range.max, count));
    return (in_range && (or_nil || !column->has_nil)) || damaged(error, "an id names nothing");
}

bool read_rows(const trace *self, uint64_t stream, size_t width, row_fn *take, void *context,
               yprof_error *error)
{
    const uint64_t total = rows_in(self, stream);
    yprof_cell *cells = yprof_reallocate(NULL, chunk_rows(total, 0) * width, sizeof *cells);
    bool ok = true;
    for (size_t chunk = 0; ok && chunk < chunk_count(total); chunk++) {
        const size_t rows = chunk_rows(total, chunk);
        packed_column packed;
        for (size_t column = 0; ok && column < width; column++)
            ok = find_column(self, (yprof_key){stream, chunk}, rows, column, &packed, error) &&
                 decode_column(self, &packed, cells + column * rows, error);
        for (size_t row = 0; ok && row < rows; row++) {
            yprof_cell whole[WIDTH(heap_row)]; /* the widest */
            for (size_t column = 0; column < width; column++)
                whole[column] = cells[column * rows + row];
            ok = take(context, whole) || damaged(error, "its records contradict each other");
        }
    }
    free(cells);
    return ok;
}

static bool find_table_column(const stored_table *table, size_t chunk, size_t column,
                              packed_column *found, yprof_error *error)
{
    const trace *owner = table->owner;
    if (!find_column(owner, (yprof_key){table->stream, chunk}, chunk_rows(table->rows, chunk),
                     column, found, error))
        return false;
    switch (table->columns.items[column].type) {
    case YPROF_BOOL:
        return check_ids(found, 2, true, error);
    case YPROF_STRING:
        return check_ids(found, owner->names->strings.entries.count, true, error);
    case YPROF_STACK:
        return check_ids(found, owner->names->nodes.count, true, error);
    case YPROF_THREAD:
        return check_ids(found, owner->threads.count, true, error);
    default:
        return true;
    }
}

bool table_read(const stored_table *table, size_t chunk, size_t column, yprof_cell *cells,
                yprof_error *error)
{
    packed_column packed;
    return find_table_column(table, chunk, column, &packed, error) &&
           decode_column(table->owner, &packed, cells, error);
}

bool table_range(const stored_table *table, size_t chunk, size_t column, cell_range *range,
                 yprof_error *error)
{
    packed_column packed;
    if (!find_table_column(table, chunk, column, &packed, error))
        return false;
    *range = packed.range;
    return true;
}
