/* Loads streams of strings, as far as they are needed. */
#include <endian.h>

#include "trace/read/reader_state.h"

/* Past either, it is cheaper to load every string than to go on picking some. */
enum { MAX_REWINDS = 32, MAX_PICKED = 65536 };

/* Appends the next chunk to what is left of the text. */
static bool read_chunk(const trace *self, uint64_t stream, string_cursor *cursor,
                       yprof_error *error)
{
    const size_t rows = chunk_rows(rows_in(self, stream), cursor->chunks);
    yprof_cell *cells = yprof_reallocate(NULL, rows, sizeof *cells);
    stored_column found;
    const bool ok =
        find_column(self, (yprof_key){stream, cursor->chunks}, rows, 0, &found, error) &&
        decode_column(self, &found, cells, error);
    if (ok) {
        for (size_t row = 0; row < rows; row++)
            cells[row] = (yprof_cell)htole64((uint64_t)cells[row]);
        cursor->text.count -= cursor->at;
        if (cursor->at > 0)
            memmove(cursor->text.items, cursor->text.items + cursor->at, cursor->text.count);
        cursor->at = 0;
        YPROF_EXTEND(&cursor->text, (const char *)cells, rows * sizeof *cells);
        cursor->chunks++;
    }
    free(cells);
    return ok;
}

/* Sets `text`, to NULL at the end of the stream. It lives until the next call. */
static bool next_string(const trace *self, uint64_t stream, string_cursor *cursor,
                        const char **text, yprof_error *error)
{
    for (*text = NULL; !*text;) {
        const size_t left = cursor->text.count - cursor->at;
        const char *start = left ? cursor->text.items + cursor->at : NULL;
        const char *nul = left ? memchr(start, 0, left) : NULL;
        if (nul) {
            cursor->at += (size_t)(nul - start) + 1;
            *text = nul > start ? start : NULL;
        } else if (cursor->chunks == chunk_count(rows_in(self, stream))) {
            return true;
        } else if (!read_chunk(self, stream, cursor, error)) {
            return false;
        }
    }
    cursor->last++;
    return true;
}

bool strings_load(const trace *self, string_loader *loader, uint64_t wanted, yprof_error *error)
{
    if (loader->ids.count == 0)
        YPROF_PUSH(&loader->ids, 0);
    for (const char *text = ""; text && loader->ids.count <= wanted;) {
        if (!next_string(self, loader->stream, &loader->loading, &text, error))
            return false;
        if (text)
            YPROF_PUSH(&loader->ids, names_intern(self->names, text));
    }
    return true;
}

bool strings_translate(const trace *self, string_loader *loader, yprof_cell highest,
                       yprof_cell *cells, size_t count, yprof_error *error)
{
    if (!strings_load(self, loader, (uint64_t)highest, error))
        return false;
    if (!below(highest, loader->ids.count))
        return damaged(self, error, "an id names nothing");
    const uint32_t *ids = loader->ids.items;
    for (size_t i = 0; i < count; i++)
        cells[i] = cells[i] == YPROF_NIL ? YPROF_NIL : ids[cells[i]];
    return true;
}

static bool skim_to(const trace *self, string_loader *loader, uint64_t wanted, yprof_error *error)
{
    string_cursor *cursor = &loader->skimming;
    if (cursor->last >= wanted) {
        YPROF_RELEASE(&cursor->text);
        *cursor = (string_cursor){0};
        loader->rewinds++;
    }
    const char *text = "";
    while (text && cursor->last < wanted)
        if (!next_string(self, loader->stream, cursor, &text, error))
            return false;
    if (!text)
        return damaged(self, error, "an id names nothing");
    *yprof_map_slot(&loader->picked, wanted) = names_intern(self->names, text);
    return true;
}

static int compare_ids(const void *left, const void *right)
{
    const yprof_cell a = *(const yprof_cell *)left;
    const yprof_cell b = *(const yprof_cell *)right;
    return (a > b) - (a < b);
}

bool strings_pick(const trace *self, string_loader *loader, yprof_cell *cells, size_t count,
                  yprof_error *error)
{
    yprof_cell highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = YPROF_MAX(highest, cells[i]);
    if (below(highest, loader->ids.count) || chunk_count(rows_in(self, loader->stream)) <= 1 ||
        loader->rewinds > MAX_REWINDS || loader->picked.count > MAX_PICKED)
        return strings_translate(self, loader, highest, cells, count, error);

    YPROF_ARRAY(yprof_cell) wanted = {0};
    YPROF_EXTEND(&wanted, cells, count);
    if (count > 0)
        qsort(wanted.items, count, sizeof *cells, compare_ids);
    bool ok = true;
    YPROF_EACH (id, &wanted)
        if (ok && *id > 0 && !yprof_map_get(&loader->picked, (uint64_t)*id))
            ok = skim_to(self, loader, (uint64_t)*id, error);
    YPROF_RELEASE(&wanted);
    for (size_t i = 0; ok && i < count; i++)
        if (cells[i] > 0)
            cells[i] = (yprof_cell)yprof_map_get(&loader->picked, (uint64_t)cells[i]);
    return ok;
}

void strings_release(string_loader *loader)
{
    YPROF_RELEASE(&loader->loading.text);
    YPROF_RELEASE(&loader->ids);
    YPROF_RELEASE(&loader->skimming.text);
    yprof_map_release(&loader->picked);
}
