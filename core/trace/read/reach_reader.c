#include "trace/read/reach_reader.h"

#include "trace/reach.h"
#include "trace/read/reader_state.h"

typedef struct mark {
    uint32_t holder;
    uint16_t row; /* within its chunk */
    uint8_t reach;
} mark;

/* A later mark of a row replaces the earlier. */
typedef YPROF_ARRAY(mark) chunk_marks;

struct reach_reader {
    const trace *owner;
    uint64_t rows;
    chunk_marks *chunks;
    yprof_cell reach_names[REACH_KINDS];
};

/* Keeps memory from growing with the number of snapshots. */
static void drop_replaced(chunk_marks *marks)
{
    bool seen[CHUNK_ROWS] = {false};
    size_t first = marks->count;
    for (size_t i = marks->count; i-- > 0;) {
        const mark each = marks->items[i];
        if (!seen[each.row])
            marks->items[--first] = each;
        seen[each.row] = true;
    }
    marks->count -= first;
    memmove(marks->items, marks->items + first, marks->count * sizeof(mark));
}

static bool take_mark(void *context, const void *cells)
{
    reach_reader *self = context;
    const mark_row *row = cells;
    if (!below(row->row, self->rows) || !below(row->reach, REACH_KINDS) ||
        !below(row->holder, self->owner->names->strings.entries.count))
        return false;
    chunk_marks *marks = &self->chunks[row->row / CHUNK_ROWS];
    if (marks->count == (size_t)2 * CHUNK_ROWS)
        drop_replaced(marks);
    YPROF_PUSH(marks,
               {(uint32_t)row->holder, (uint16_t)(row->row % CHUNK_ROWS), (uint8_t)row->reach});
    return true;
}

reach_reader *reach_reader_load(const trace *owner, uint64_t stream, uint64_t heap_rows,
                                yprof_error *error)
{
    reach_reader *self = YPROF_NEW(reach_reader, 1);
    *self = (reach_reader){owner, heap_rows, YPROF_NEW(chunk_marks, chunk_count(heap_rows))};
    for (block_reach reach = 0; reach < REACH_KINDS; reach++)
        self->reach_names[reach] = names_intern(owner->names, reach_name(reach));
    if (read_rows(owner, stream, WIDTH(mark_row), take_mark, self, error))
        return self;
    reach_reader_free(self);
    return NULL;
}

void reach_reader_free(reach_reader *self)
{
    if (!self)
        return;
    for (size_t chunk = 0; chunk < chunk_count(self->rows); chunk++)
        YPROF_RELEASE(&self->chunks[chunk]);
    free(self->chunks);
    free(self);
}

static yprof_cell cell_of(const reach_reader *self, const mark *each, heap_column column)
{
    if (column == HEAP_REACH)
        return self->reach_names[each->reach];
    return each->holder ? each->holder : YPROF_NIL;
}

void reach_reader_read(const reach_reader *self, size_t chunk, heap_column column,
                       yprof_cell *cells)
{
    for (size_t row = 0, rows = chunk_rows(self->rows, chunk); row < rows; row++)
        cells[row] = YPROF_NIL;
    YPROF_EACH (each, &self->chunks[chunk])
        cells[each->row] = cell_of(self, each, column);
}

cell_range reach_reader_range(const reach_reader *self, size_t chunk, heap_column column)
{
    cell_range range = {INT64_MAX, 0};
    YPROF_EACH (each, &self->chunks[chunk]) {
        const yprof_cell cell = cell_of(self, each, column);
        if (cell != YPROF_NIL)
            range = (cell_range){YPROF_MIN(range.min, cell), YPROF_MAX(range.max, cell)};
    }
    return range.min <= range.max ? range : (cell_range){1, 0};
}
