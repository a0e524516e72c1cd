#include "trace/read/chunks.h"

#include <endian.h>
#include <pthread.h>
#include <yprof/support/array.h>

#include "trace/format.h"

/* A query reads several columns of a chunk in a row, so each stream keeps its latest chunk. */
enum { CACHE_SLOTS = 16 };

typedef struct piece {
    piece_row entry;
    uint64_t journal_chunk;
    size_t offset;
} piece;

/* Consecutive rows of a chunk: those stored under its own key, or a piece. */
typedef struct chunk_part {
    size_t offset, size; /* within `bytes` */
    size_t first_row;
    size_t min_rows;
} chunk_part;

typedef struct cached_chunk {
    bool valid;
    yprof_key key;
    YPROF_ARRAY(uint8_t) bytes;
    YPROF_ARRAY(chunk_part) parts;
} cached_chunk;

struct chunk_reader {
    store source;
    void *snapshot;
    codec *codec;
    YPROF_ARRAY(piece) pieces; /* by stream, then by first row */
    cached_chunk cache[CACHE_SLOTS];

    chunk_reader *first;  /* of those that share the snapshot and the pieces; it owns them */
    pthread_mutex_t lock; /* the first's is held while the snapshot's bytes are used */
};

/* Always false. */
static bool name_store(store source, yprof_error *error)
{
    return source.name && !strstr(error->text, source.name) &&
           yprof_blame(error, "%s", source.name);
}

bool chunks_damaged(const chunk_reader *self, yprof_error *error, const char *what)
{
    return self->source.name
               ? yprof_fail(error, "%s: the store is damaged: %s", self->source.name, what)
               : yprof_fail(error, "the store is damaged: %s", what);
}

chunk_reader *chunks_open(store source, yprof_error *error)
{
    void *snapshot = source.calls->snapshot(source.self, error);
    if (!snapshot) {
        name_store(source, error);
        return NULL;
    }
    chunk_reader *self = YPROF_NEW(chunk_reader, 1);
    *self = (chunk_reader){source, snapshot, codec_new(), .first = self,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

chunk_reader *chunks_share(chunk_reader *self)
{
    chunk_reader *copy = YPROF_NEW(chunk_reader, 1);
    *copy = (chunk_reader){self->source, self->snapshot, codec_new(), self->pieces,
                           .first = self->first};
    return copy;
}

void chunks_close(chunk_reader *self)
{
    if (self == self->first) {
        self->source.calls->release(self->snapshot);
        YPROF_RELEASE(&self->pieces);
    }
    codec_free(self->codec);
    for (size_t slot = 0; slot < CACHE_SLOTS; slot++) {
        YPROF_RELEASE(&self->cache[slot].bytes);
        YPROF_RELEASE(&self->cache[slot].parts);
    }
    free(self);
}

/* The plugin knows the cause of its errors, so they are passed on as they are. */
static bool get(const chunk_reader *self, yprof_chunk *chunk, yprof_error *error)
{
    return self->source.calls->get(self->snapshot, chunk, error) || name_store(self->source, error);
}

static cached_chunk *empty_slot(chunk_reader *self, yprof_key key)
{
    cached_chunk *slot = &self->cache[key.stream % CACHE_SLOTS];
    slot->valid = false;
    slot->key = key;
    slot->bytes.count = slot->parts.count = 0;
    return slot;
}

static yprof_chunk bytes_of(const cached_chunk *slot, const chunk_part *part)
{
    return (yprof_chunk){slot->key, slot->bytes.items + part->offset, part->size};
}

/* Copies the bytes of `stored` that `part` names. */
static bool copy_part(const chunk_reader *self, cached_chunk *slot, const yprof_chunk *stored,
                      chunk_part part, yprof_error *error)
{
    if (part.size == 0 || part.offset > stored->size || part.size > stored->size - part.offset)
        return chunks_damaged(self, error, "a chunk is cut short");
    YPROF_EXTEND(&slot->bytes, (const uint8_t *)stored->data + part.offset, part.size);
    part.offset = slot->bytes.count - part.size;
    YPROF_PUSH(&slot->parts, part);
    return true;
}

static bool verify_last_part(const chunk_reader *self, const cached_chunk *slot, yprof_key key,
                             yprof_error *error)
{
    const chunk_part *part = &YPROF_LAST(&slot->parts);
    return codec_verify(&(yprof_chunk){key, slot->bytes.items + part->offset, part->size}) ||
           chunks_damaged(self, error, "a chunk fails its checksum");
}

static bool add_own_part(const chunk_reader *self, cached_chunk *slot, size_t min_rows,
                         yprof_error *error)
{
    yprof_chunk stored = {.key = slot->key};
    pthread_mutex_lock(&self->first->lock);
    const bool ok =
        get(self, &stored, error) &&
        copy_part(self, slot, &stored, (chunk_part){0, stored.size, 0, min_rows}, error);
    pthread_mutex_unlock(&self->first->lock);
    return ok && verify_last_part(self, slot, slot->key, error);
}

static bool add_piece(const chunk_reader *self, cached_chunk *slot, const piece *added,
                      yprof_error *error)
{
    const piece_row *entry = &added->entry;
    const chunk_part part = {added->offset, (size_t)entry->size,
                             (size_t)entry->first_row % CHUNK_ROWS, (size_t)entry->rows};
    const yprof_key key = {(uint64_t)entry->stream, (uint64_t)entry->first_row};
    yprof_chunk stored = {.key = {STREAM_JOURNAL, added->journal_chunk}};
    pthread_mutex_lock(&self->first->lock);
    const bool ok = get(self, &stored, error) && copy_part(self, slot, &stored, part, error);
    pthread_mutex_unlock(&self->first->lock);
    return ok && verify_last_part(self, slot, key, error);
}

/* How many pieces come before this row of this stream. */
static size_t pieces_before(const chunk_reader *self, uint64_t stream, uint64_t row)
{
    size_t low = 0;
    for (size_t high = self->pieces.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const piece_row *entry = &self->pieces.items[middle].entry;
        if ((uint64_t)entry->stream < stream ||
            ((uint64_t)entry->stream == stream && (uint64_t)entry->first_row < row))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A stored row never changes, so any copy of it will do. The pieces that lead without a gap to the
 * chunk's end give its last rows, and the chunk under its own key gives the others. */
static const cached_chunk *fetch(chunk_reader *self, yprof_key key, size_t rows, yprof_error *error)
{
    cached_chunk *slot = &self->cache[key.stream % CACHE_SLOTS];
    if (slot->valid && slot->key.stream == key.stream && slot->key.index == key.index)
        return slot;
    slot = empty_slot(self, key);

    const uint64_t start = key.index * CHUNK_ROWS;
    uint64_t covered = start + rows; /* from here on */
    const size_t end = pieces_before(self, key.stream, covered);
    size_t first = end;
    for (; first > 0; first--) {
        const piece_row *entry = &self->pieces.items[first - 1].entry;
        if ((uint64_t)entry->stream != key.stream || (uint64_t)entry->first_row < start ||
            (uint64_t)(entry->first_row + entry->rows) != covered)
            break;
        covered = (uint64_t)entry->first_row;
    }
    bool ok = (first < end && covered == start) || add_own_part(self, slot, covered - start, error);
    for (size_t i = first; ok && i < end; i++)
        ok = add_piece(self, slot, &self->pieces.items[i], error);
    slot->valid = ok;
    return ok ? slot : NULL;
}

static bool find_in(const chunk_reader *self, const cached_chunk *chunk, size_t rows, size_t column,
                    stored_column *found, yprof_error *error)
{
    *found = (stored_column){.range = {1, 0}, .chunk = chunk, .index = column};
    YPROF_EACH (part, &chunk->parts) {
        const yprof_chunk bytes = bytes_of(chunk, part);
        packed_column packed;
        if (!codec_find(&bytes, column, &packed) || packed.rows < part->min_rows ||
            (rows > 0 && part->first_row + packed.rows > rows))
            return chunks_damaged(self, error, "a chunk is malformed");
        found->rows = part->first_row + packed.rows;
        found->has_nil |= packed.has_nil;
        if (found->range.min > found->range.max)
            found->range = packed.range;
        else if (packed.range.min <= packed.range.max)
            found->range = (cell_range){YPROF_MIN(found->range.min, packed.range.min),
                                        YPROF_MAX(found->range.max, packed.range.max)};
    }
    return rows == 0 || found->rows == rows || chunks_damaged(self, error, "a chunk is malformed");
}

bool chunks_find(chunk_reader *self, yprof_key key, size_t rows, size_t column,
                 stored_column *found, yprof_error *error)
{
    const cached_chunk *chunk = fetch(self, key, rows, error);
    return chunk && find_in(self, chunk, rows, column, found, error);
}

bool chunks_decode(chunk_reader *self, const stored_column *column, yprof_cell *cells,
                   yprof_error *error)
{
    YPROF_EACH (part, &column->chunk->parts) {
        const yprof_chunk bytes = bytes_of(column->chunk, part);
        packed_column packed;
        if (!codec_find(&bytes, column->index, &packed) ||
            !codec_decode(self->codec, &packed, cells + part->first_row))
            return chunks_damaged(self, error, "a column is malformed");
    }
    return true;
}

bool chunks_version(chunk_reader *self, uint32_t *version, yprof_error *error)
{
    const cached_chunk *chunk = fetch(self, (yprof_key){STREAM_ROOT, CHUNK_VERSION}, 0, error);
    if (!chunk)
        return false;
    const yprof_chunk bytes = bytes_of(chunk, chunk->parts.items);
    return codec_version(&bytes, version) || chunks_damaged(self, error, "it has no version");
}

/* ---- The journal ---- */

static bool is_piece(const piece_row *entry)
{
    return entry->stream >= 0 && entry->first_row >= 0 && entry->first_row < MAX_ROWS &&
           entry->rows > 0 && entry->rows <= CHUNK_ROWS - entry->first_row % CHUNK_ROWS;
}

/* `cells` has space for a chunk of piece_row. */
static bool load_directory(chunk_reader *self, uint64_t index, yprof_cell *cells,
                           yprof_error *error)
{
    yprof_chunk stored = {.key = {STREAM_JOURNAL, index}};
    uint32_t size = 0;
    if (!get(self, &stored, error))
        return false;
    if (stored.size >= sizeof size)
        memcpy(&size, stored.data, sizeof size);
    const chunk_part part = {sizeof size, le32toh(size)};
    cached_chunk *slot = empty_slot(self, stored.key);
    if (!copy_part(self, slot, &stored, part, error) ||
        !verify_last_part(self, slot, stored.key, error))
        return false;

    stored_column found;
    for (size_t column = 0; column < WIDTH(piece_row); column++)
        if (!find_in(self, slot, 0, column, &found, error) ||
            !chunks_decode(self, &found, cells + column * found.rows, error))
            return false;
    const size_t rows = found.rows;
    size_t offset = part.offset + part.size;
    for (const yprof_cell *cell = cells; cell < cells + rows; cell++) {
        const piece_row entry = {cell[0], cell[rows], cell[2 * rows], cell[3 * rows]};
        if (!is_piece(&entry))
            return chunks_damaged(self, error, "its journal is malformed");
        YPROF_PUSH(&self->pieces, {entry, index, offset});
        offset += (size_t)entry.size;
    }
    return true;
}

static int compare_pieces(const void *left, const void *right)
{
    const piece_row *a = &((const piece *)left)->entry;
    const piece_row *b = &((const piece *)right)->entry;
    if (a->stream != b->stream)
        return a->stream < b->stream ? -1 : 1;
    return (a->first_row > b->first_row) - (a->first_row < b->first_row);
}

bool chunks_load_journal(chunk_reader *self, uint64_t count, yprof_error *error)
{
    yprof_cell *cells = yprof_reallocate(NULL, CHUNK_ROWS, sizeof(piece_row));
    bool ok = true;
    for (uint64_t index = 0; ok && index < count; index++)
        ok = load_directory(self, index, cells, error);
    free(cells);
    if (self->pieces.count > 1)
        qsort(self->pieces.items, self->pieces.count, sizeof(piece), compare_pieces);
    return ok;
}
