/* What a process's perf map says lies at each address. A later line replaces what it overlaps. */
#ifndef CORE_SYMBOLS_PERF_MAP_H
#define CORE_SYMBOLS_PERF_MAP_H

#include <yprof/support/array.h>

#include "symbols/perf_map_file.h"

typedef struct map_entry {
    uint64_t start, end;
    uint64_t line;        /* how many lines were read before its own */
    uint64_t replaced_in; /* the last round in which this code took the place of other; or 0 */
    uint32_t location;    /* the user's, plus one; 0 until it is used */
    bool has_own_location;
    char name[];
} map_entry;

/* Code that was used, and that a line has since given another name. */
typedef struct replaced_code {
    uint32_t location;
    bool has_own_location;
} replaced_code;

typedef struct perf_map {
    perf_map_file file;
    void *tree;
    uint64_t lines;
    uint64_t round;                      /* the user counts them, from 1 */
    YPROF_ARRAY(replaced_code) replaced; /* the user empties it */
} perf_map;

/* As perf_map_file_open. */
void perf_map_open(perf_map *self, int64_t pid, uint64_t since);
void perf_map_close(perf_map *self);

/* Takes the new lines. Entries move. */
void perf_map_read(perf_map *self);

/* Or NULL. */
map_entry *perf_map_find(const perf_map *self, uint64_t address);

#endif
