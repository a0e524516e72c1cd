/* Files, lines and inlined frames from DWARF. A unit is read when an address first falls in it. */
#ifndef CORE_SYMBOLS_DEBUG_INFO_H
#define CORE_SYMBOLS_DEBUG_INFO_H

#include "symbols/binary.h"
#include "symbols/demangle.h"

#include <elfutils/libdw.h>

typedef struct debug_info debug_info;

/* NULL if `dwarf`, which outlives the result, is NULL or describes no code. */
debug_info *debug_info_new(Dwarf *dwarf);
void debug_info_free(debug_info *self);

/* As binary_describe. */
void debug_info_describe(debug_info *self, uint64_t address, yprof_interner *texts,
                         frame_list *frames);

/* The function that the call ending at this address names, and where it is declared. Its name is
 * NULL if the DWARF does not tell. */
yprof_frame debug_info_callee(debug_info *self, uint64_t address, yprof_interner *texts);

/* Whether a function of this plain name was compiled to code of its own, as no alias is. */
bool debug_info_defines(debug_info *self, const char *name);
/* Whether code belongs to the unit of the function at `target`, but to none of its functions. */
bool debug_info_is_thunk(debug_info *self, uint64_t address, uint64_t target);

#endif
