#include <endian.h>

#include "trace/write/recorder_state.h"

enum { WORD = sizeof(yprof_cell) };

/* Fills up the last word unless it is saved already. Returns how many bytes it took. */
static size_t fill_last_word(dictionary *self, const char *text, size_t size)
{
    stream *words = self->words;
    const size_t taken = words->saved < words->rows ? YPROF_MIN(size, self->padding) : 0;
    if (taken > 0) {
        yprof_cell *last = &words->open.cells[words->open.count - 1];
        uint64_t word = htole64((uint64_t)*last);
        memcpy((char *)&word + WORD - self->padding, text, taken);
        *last = (yprof_cell)le64toh(word);
        self->padding -= taken;
    }
    return taken;
}

yprof_cell dictionary_add(dictionary *self, uint32_t string)
{
    recorder *owner = self->words->owner;
    const yprof_interned text = owner->names->strings.entries.items[string];
    const size_t size = text.size + 1;
    if (!recorder_reserve(owner, (size / WORD + 1) * CELL_COST))
        return YPROF_NIL;
    for (size_t at = fill_last_word(self, text.bytes, size); at < size; at += WORD) {
        const size_t used = YPROF_MIN(WORD, size - at);
        uint64_t word = 0;
        memcpy(&word, text.bytes + at, used);
        STREAM_ADD(self->words, yprof_cell, (yprof_cell)le64toh(word));
        self->padding = WORD - used;
    }
    const uint64_t id = self->stored_ids.count + 1;
    *yprof_map_slot(&self->stored_ids, string) = id;
    return (yprof_cell)id;
}
