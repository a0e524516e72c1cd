#include "trace/write/amend.h"

#include <endian.h>

#include "trace/codec.h"
#include "trace/format.h"
#include "trace/write/writer.h"

/* A store may hold all of a commit in memory. */
enum { BYTES_PER_COMMIT = 16 << 20 };

typedef struct copying {
    store from, to;
    size_t uncommitted;
    row_buffer root;
} copying;

static bool decode_root(const yprof_chunk *chunk, row_buffer *root)
{
    codec *decoder = codec_new();
    bool sound = codec_verify(chunk);
    for (size_t column = 0; sound && column < ROOT_COLUMNS; column++) {
        packed_column packed;
        sound = codec_find(chunk, column, &packed);
        if (sound && !root->cells)
            *root = (row_buffer){YPROF_NEW(yprof_cell, packed.rows * ROOT_COLUMNS), ROOT_COLUMNS,
                                 packed.rows, packed.rows};
        sound = sound && codec_decode(decoder, &packed, rows_column(root, column));
    }
    codec_free(decoder);
    return sound && root->count > WIDTH(root_cells) + STREAM_JOURNAL;
}

static bool copy_chunk(void *context, const yprof_chunk *chunk, yprof_error *error)
{
    copying *self = context;
    if (chunk->key.stream == STREAM_ROOT && chunk->key.index == CHUNK_VERSION)
        return true; /* the writer has put its own */
    if (chunk->key.stream == STREAM_ROOT && chunk->key.index == CHUNK_ROOT &&
        !decode_root(chunk, &self->root))
        return yprof_fail(error, "the store is damaged: its root is malformed");
    if (!self->to.calls->put(self->to.self, chunk, error))
        return false;
    self->uncommitted += chunk->size;
    if (self->uncommitted < BYTES_PER_COMMIT)
        return true;
    self->uncommitted = 0;
    return self->to.calls->commit(self->to.self, error);
}

static bool copy_store(void *context, yprof_error *error)
{
    copying *state = context;
    const store from = state->from;
    if (!from.calls->list)
        return yprof_fail(error, "its store plugin cannot list its chunks");
    void *snapshot = from.calls->snapshot(from.self, error);
    if (!snapshot)
        return false;
    const bool copied = from.calls->list(snapshot, copy_chunk, state, error);
    from.calls->release(snapshot);
    return copied && (state->root.cells || yprof_fail(error, "it holds no yprof trace"));
}

/* `counts` has the rows of each stream. A piece lies within one chunk. */
static void append(writer *target, yprof_cell *counts, uint64_t stream, const void *rows,
                   size_t width, size_t count)
{
    for (const yprof_cell *row = rows; count > 0;) {
        const uint64_t first = (uint64_t)counts[stream];
        row_buffer piece = {.width = width};
        for (; count > 0 && piece.count < CHUNK_ROWS - first % CHUNK_ROWS; count--, row += width)
            rows_add(&piece, row, width);
        counts[stream] += (yprof_cell)piece.count;
        writer_add_piece(target, (yprof_key){stream, first}, piece);
        writer_put_pieces(target, (yprof_key){STREAM_JOURNAL, (uint64_t)counts[STREAM_JOURNAL]++});
    }
}

static void append_strings(writer *target, yprof_cell *counts, const yprof_names *names,
                           size_t first)
{
    YPROF_ARRAY(char) text = {0};
    for (size_t id = first; id < names->strings.entries.count; id++) {
        const yprof_interned *string = &names->strings.entries.items[id];
        YPROF_EXTEND(&text, string->bytes, string->size + 1);
    }
    const size_t count = (text.count + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    YPROF_RESIZE(&text, count * sizeof(uint64_t));
    uint64_t *words = (uint64_t *)text.items;
    for (size_t i = 0; i < count; i++)
        words[i] = le64toh(words[i]);
    append(target, counts, STREAM_STRINGS, words, 1, count);
    YPROF_RELEASE(&text);
}

static void append_symbols(writer *target, yprof_cell *counts, const yprof_names *names)
{
    YPROF_ARRAY(symbol_row) rows = {0};
    YPROF_EACH (id, &names->described) {
        const location *entry = &names->locations.items[*id];
        for (uint32_t depth = 0; depth < entry->symbol_count; depth++) {
            const symbol *frame = &names->symbols.items[entry->first_symbol + depth];
            YPROF_PUSH(&rows, {*id, depth, frame->function, frame->file, frame->line});
        }
    }
    append(target, counts, STREAM_SYMBOLS, rows.items, WIDTH(symbol_row), rows.count);
    YPROF_RELEASE(&rows);
}

/* Takes the root's rows. */
static void add_names(writer *target, row_buffer root, const yprof_names *names,
                      size_t stored_strings)
{
    yprof_cell *cells = rows_column(&root, ROOT_ROWS);
    cells[COLUMN(root_cells, state)] &= ~(TRACE_LACKS_NAMES | TRACE_NAMING_CUT);
    append_strings(target, cells + WIDTH(root_cells), names, stored_strings);
    append_symbols(target, cells + WIDTH(root_cells), names);
    writer_put(target, (yprof_key){STREAM_ROOT, CHUNK_ROOT}, root);
    writer_commit(target);
}

bool amend_names(store from, store to, const yprof_names *names, size_t stored_strings,
                 yprof_error *error)
{
    copying state = {from, to};
    writer *target = writer_start(to);
    writer_call(target, copy_store, &state);
    writer_wait(target);
    if (writer_check(target).failure)
        free(state.root.cells);
    else
        add_names(target, state.root, names, stored_strings);
    writer_wait(target);
    const yprof_error *failure = writer_check(target).failure;
    if (failure)
        *error = *failure;
    writer_stop(target);
    return !failure;
}
