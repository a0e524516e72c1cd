/* The strings that one part of a trace uses, numbered from 1 in the order of first use. Each table
 * has its own, so that a reader loads them only with the table. */
#ifndef CORE_TRACE_WRITE_DICTIONARY_H
#define CORE_TRACE_WRITE_DICTIONARY_H

#include "trace/write/stream.h"

typedef struct dictionary {
    stream *words;
    yprof_map stored_ids; /* by id in the recorder's names */
    size_t padding;       /* unused bytes in the last word */
} dictionary;

yprof_cell dictionary_add(dictionary *self, uint32_t string);

/* The string's stored id, or nil if it is new and the store is full. It may commit. */
static inline yprof_cell dictionary_id(dictionary *self, uint32_t string)
{
    const uint64_t known = yprof_map_get(&self->stored_ids, string);
    return known || !string ? (yprof_cell)known : dictionary_add(self, string);
}

#endif
