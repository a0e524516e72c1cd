/* The modules that the host has been told of. Takes no lock, so it is safe across fork. */
#ifndef CORE_RUNTIME_UNWIND_LOADED_MODULES_H
#define CORE_RUNTIME_UNWIND_LOADED_MODULES_H

#include "runtime/unwind/module_notes.h"

#include <stdatomic.h>

typedef struct address_range {
    uintptr_t start, size;
} address_range;

static inline bool range_holds(address_range range, uintptr_t address)
{
    return address - range.start < range.size;
}

/* Changes whenever all that is cached about addresses becomes invalid. */
UNWIND_SHARED _Atomic uint32_t module_unloads;
UNWIND_SHARED address_range loader_code;

void modules_start(void);

/* The addresses of the module that holds this one; empty if none does. */
address_range modules_range(uintptr_t address);

/* Whether the address lies in one of the profiler's libraries. */
bool modules_is_profilers(uintptr_t address);

/* Finds the module around an address on this thread's stack, and makes sure that the host knows it.
 */
module_kind modules_find(uintptr_t address, struct dl_find_object *found, note_buffer *buffer);

/* Looks for modules that are gone. */
void modules_detect_unloads(void);

#endif
