/* Unwinding through libgcc: the portable path, and unusual frames of the fast one.
 *
 * Once a program has registered unwind data, libgcc takes a lock for every frame, and calls malloc
 * while it holds it. So it must not be asked about a stack whose inner frames are its own. */
#ifndef CORE_RUNTIME_UNWIND_LIBGCC_H
#define CORE_RUNTIME_UNWIND_LIBGCC_H

#include "runtime/unwind/state.h"

#include <unwind.h>

typedef struct libgcc_frame {
    uintptr_t sp, pc;
    bool interrupted;
    const void *caller; /* as given to libgcc_walk */
    struct _Unwind_Context *context;
} libgcc_frame;

/* False ends the walk. */
typedef bool libgcc_visit_fn(void *context, const libgcc_frame *frame);

void libgcc_start(void);

/* Whether the program brings a libunwind, whose functions are then called in place of libgcc's. */
bool libgcc_is_replaced(void);

/* Whether a frame at this address may hold libgcc's lock. */
bool libgcc_may_be_locked(uintptr_t pc);

/* Visits the frames outside `caller`, innermost first. False if libgcc cannot be asked. */
bool libgcc_walk(const void *caller, libgcc_visit_fn *visit, void *context);

/* The function description that the program registered for this address, or NULL. */
const void *libgcc_registered(uintptr_t address);

/* The whole stack, on any processor. */
unwind_delta libgcc_capture(unwinder *self, const void *caller);

#endif
