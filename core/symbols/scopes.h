/* What DWARF's tree does not give directly: the function at an address, and what encloses it. */
#ifndef CORE_SYMBOLS_SCOPES_H
#define CORE_SYMBOLS_SCOPES_H

#include "symbols/demangle.h"
#include "symbols/ranges.h"

#include <elfutils/libdw.h>

typedef struct nested_die {
    Dwarf_Die die;
    size_t parent;  /* its index + 1, or 0 */
    size_t lambdas; /* among its children, so far */
} nested_die;

/* A zeroed one is empty. */
typedef struct scopes {
    YPROF_ARRAY(nested_die) all;
    yprof_map parents; /* an entry without a linkage name, to its parent as in nested_die */
    yprof_map lambdas; /* a lambda's type to its number in its scope, from 1 */
    YPROF_ARRAY(range_index) functions; /* for each unit read, indices into `all` */
    yprof_map units;                    /* a unit to its index + 1 in `functions` */
    YPROF_ARRAY(range_index) blocks;    /* for each scope entered, indices into `all` */
    yprof_map entered;                  /* a function or a block to its index + 1 in `blocks` */
} scopes;

void scopes_release(scopes *self);

/* False if the entry covers no code. */
bool add_die_ranges(range_index *index, Dwarf_Die *die, size_t value);

bool scopes_function_at(scopes *self, Dwarf_Die *unit, uint64_t address, Dwarf_Die *function);

/* Moves from a function or a block to the block or inlined call in it that covers the address. */
bool scopes_enter(scopes *self, Dwarf_Die *scope, uint64_t address);

bool scopes_same_function(const Dwarf_Die *one, const Dwarf_Die *other);

/* Appends the name of a function, inlined or not, as `demangle` would give it. */
void scopes_name(scopes *self, Dwarf_Die *function, text_buffer *text);

#endif
