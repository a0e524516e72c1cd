#include "symbols/unwind_table.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdbool.h>
#include <string.h>

/* .eh_frame_hdr has these, the place of .eh_frame, a count, and then sorted pairs of a function and
 * its entry. Linkers write no other encodings. */
static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                       DW_EH_PE_datarel | DW_EH_PE_sdata4};

enum { COUNT_AT = 8, PAIRS_AT = 12, PAIR_SIZE = 8, FUNCTION_IN_ENTRY = 8, LENGTH_IN_ENTRY = 12 };

/* At a distance from the header; 0 outside the file. */
static int64_t word_at(const unwind_table *self, int64_t distance)
{
    const uint64_t offset = self->offset + (uint64_t)distance;
    int32_t word = 0;
    if (offset < self->file_size && self->file_size - offset >= sizeof word)
        memcpy(&word, self->file + offset, sizeof word);
    return word;
}

unwind_table unwind_table_of(Elf *elf)
{
    unwind_table table = {0};
    GElf_Phdr segment = {0};
    for (int i = 0; segment.p_type != PT_GNU_EH_FRAME; i++)
        if (!gelf_getphdr(elf, i, &segment))
            return table;
    table.file = (const uint8_t *)elf_rawfile(elf, &table.file_size);
    table.offset = segment.p_offset;
    table.address = segment.p_vaddr;
    const int32_t header = (int32_t)word_at(&table, 0);
    if (memcmp(&header, usual_header, sizeof header) == 0)
        table.count = (uint32_t)word_at(&table, COUNT_AT);
    return table;
}

static uint64_t find_function(const unwind_table *self, uint64_t address, uint64_t *size)
{
    const int64_t wanted = (int64_t)(address - self->address);
    int64_t after = 0;
    for (int64_t high = (int64_t)self->count; after < high;) {
        const int64_t middle = (after + high) / 2;
        if (word_at(self, PAIRS_AT + middle * PAIR_SIZE) <= wanted)
            after = middle + 1;
        else
            high = middle;
    }
    if (after == 0)
        return 0;
    const int64_t pair = PAIRS_AT + (after - 1) * PAIR_SIZE;
    const int64_t start = word_at(self, pair);
    const int64_t entry = word_at(self, pair + PAIR_SIZE / 2);
    /* If the entry repeats the start, it has the usual encoding, and its length follows. */
    const bool covers =
        entry + FUNCTION_IN_ENTRY + word_at(self, entry + FUNCTION_IN_ENTRY) == start &&
        (uint64_t)wanted - (uint64_t)start < (uint32_t)word_at(self, entry + LENGTH_IN_ENTRY);
    *size = (uint32_t)word_at(self, entry + LENGTH_IN_ENTRY);
    return covers ? self->address + (uint64_t)start : 0;
}

uint64_t unwind_table_function(const unwind_table *self, uint64_t address)
{
    return find_function(self, address, &(uint64_t){0});
}

uint64_t unwind_table_size(const unwind_table *self, uint64_t start)
{
    uint64_t size = 0;
    return find_function(self, start, &size) == start ? size : 0;
}

uint64_t unwind_table_start(const unwind_table *self, size_t index)
{
    return self->address + (uint64_t)word_at(self, PAIRS_AT + (int64_t)index * PAIR_SIZE);
}
