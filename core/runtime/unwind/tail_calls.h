/* What the host needs to restore the frames that tail calls remove, on x86-64. */
#ifndef CORE_RUNTIME_UNWIND_TAIL_CALLS_H
#define CORE_RUNTIME_UNWIND_TAIL_CALLS_H

#include "runtime/unwind/module_notes.h"

enum { CALL_OPCODE = 0xe8, CALL_SIZE = 5, STUB_SIZE = 11 };

/* The note for a frame in `module` of the stack outside `caller`. */
call_note calls_describe(const struct dl_find_object *module, uintptr_t pc, const void *caller,
                         note_buffer *buffer);

/* The slot that an entry of a linkage table jumps through; 0 for other code. */
uintptr_t calls_stub_slot(uintptr_t address);

#endif
