/* Where functions start, as a file's unwind data tells it even when the file is stripped. */
#ifndef CORE_SYMBOLS_UNWIND_TABLE_H
#define CORE_SYMBOLS_UNWIND_TABLE_H

#include <libelf.h>
#include <stdint.h>

/* Zeroed, it is empty. It points into the file. */
typedef struct unwind_table {
    const uint8_t *file;
    size_t file_size;
    uint64_t offset, address; /* of .eh_frame_hdr */
    size_t count;
} unwind_table;

unwind_table unwind_table_of(Elf *elf);

/* The start of the function that covers the address, or 0. */
uint64_t unwind_table_function(const unwind_table *self, uint64_t address);

/* The size of the function that starts there, or 0. */
uint64_t unwind_table_size(const unwind_table *self, uint64_t start);
/* Where each of the `count` functions starts, in rising order. */
uint64_t unwind_table_start(const unwind_table *self, size_t index);

#endif
