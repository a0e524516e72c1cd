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

void unwinder_forget(unwinder *self)
{
    unwinder_reset(self);
    memo_clear(&self->memo);
}

/* `found` is from memo_find, which only a check does not trust. */
__attribute__((noinline)) static unwind_delta capture_anew(unwinder *self, const void *caller,
                                                           const uint64_t *found)
{
    /* The loader allocates before it maps a library, whoever unloaded the one before. */
    const bool from_loader = range_holds(loader_code, caller_pc(caller));
    if (from_loader)
        modules_detect_unloads();
#ifdef __x86_64__
    if (chosen_mode != UNWIND_SLOW) {
        unwind_delta delta = walk_capture(self, caller);
        if (chosen_mode == UNWIND_CHECK)
            walk_compare(self, caller, found);
        if (!found && !from_loader)
            delta.detail = stack_detail(delta.detail, memo_add(self, caller));
        return delta;
    }
#endif
    (void)found;
    const unwind_delta delta = libgcc_capture(self, caller);
    self->depth = 0; /* it leaves no frames for a walk to meet */
    return delta;
}

unwind_delta unwind_capture(unwinder *self, const void *caller)
{
    stack_memo *memo = &self->memo;
    const uint64_t *found =
        memo->active && memo->unloads == module_unloads ? memo_find(memo, caller) : NULL;
    if (found && chosen_mode == UNWIND_FAST)
        return (unwind_delta){stack_detail(STACK_BY_NUMBER, memo_number(found))};
    return capture_anew(self, caller, found);
}
