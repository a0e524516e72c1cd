/* Loads streams of strings, as far as they are needed. */
#include <endian.h>

#include "trace/read/reader_state.h"

/* Interns the strings that end in `text`, and keeps the start of the next. */
static void intern_text(yprof_names *names, string_loader *loader)
{
    char *text = loader->text.items;
    const char *end = text + loader->text.count;
    const char *start = text;
    for (const char *nul; (nul = memchr(start, 0, (size_t)(end - start))); start = nul + 1)
        if (nul > start)
            YPROF_PUSH(&loader->ids, names_string(names, start, (size_t)(nul - start)));
    loader->text.count = (size_t)(end - start);
    if (start > text)
        memmove(text, start, loader->text.count);
}

bool strings_load(const trace *self, string_loader *loader, uint64_t wanted, yprof_error *error)
{
    const uint64_t words = rows_in(self, loader->stream);
    if (loader->ids.count == 0)
        YPROF_PUSH(&loader->ids, 0);
    for (; loader->ids.count <= wanted && loader->chunks < chunk_count(words); loader->chunks++) {
        const size_t rows = chunk_rows(words, loader->chunks);
        yprof_cell *cells = yprof_reallocate(NULL, rows, sizeof *cells);
        stored_column found;
        const bool ok = find_column(self, (yprof_key){loader->stream, loader->chunks}, rows, 0,
                                    &found, error) &&
                        decode_column(self, &found, cells, error);
        if (ok) {
            for (size_t row = 0; row < rows; row++)
                cells[row] = (yprof_cell)htole64((uint64_t)cells[row]);
            YPROF_EXTEND(&loader->text, (const char *)cells, rows * sizeof *cells);
            intern_text(self->names, loader);
        }
        free(cells);
        if (!ok)
            return false;
    }
    return true;
}

void strings_release(string_loader *loader)
{
    YPROF_RELEASE(&loader->text);
    YPROF_RELEASE(&loader->ids);
}
