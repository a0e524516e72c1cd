#include "runtime/unwind/libgcc.h"

static unwind_mode chosen_mode;

void unwind_start(unwind_mode mode, unwind_note_fn *note)
{
    chosen_mode = mode;
    unwind_send_note = note;
    modules_start();
    libgcc_start();
}

size_t unwinder_size(void)
{
    return sizeof(unwinder);
}

void unwinder_reset(unwinder *self)
{
    self->depth = 0;
    self->interrupted = NULL;
    memset(self->readable_pages, 0, sizeof self->readable_pages);
}

__attribute__((noinline)) static unwind_delta capture_slowly(unwinder *self, const void *caller)
{
    /* The loader allocates before it maps a library, whoever unloaded the one before. */
    if (range_holds(loader_code, caller_pc(caller)))
        modules_detect_unloads();
#ifdef __x86_64__
    if (chosen_mode != UNWIND_SLOW) {
        const unwind_delta delta = walk_capture(self, caller);
        if (chosen_mode == UNWIND_CHECK)
            walk_compare(self, caller);
        return delta;
    }
#endif
    const unwind_delta delta = libgcc_capture(self, caller);
    self->depth = 0; /* it leaves no frames for a walk to meet */
    return delta;
}

unwind_delta unwind_capture(unwinder *self, const void *caller)
{
#ifdef __x86_64__
    if (chosen_mode == UNWIND_FAST && !range_holds(loader_code, caller_pc(caller)))
        return walk_capture(self, caller);
#endif
    return capture_slowly(self, caller);
}
