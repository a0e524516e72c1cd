/* Stacks that start at any instruction: those of the code that a signal has interrupted. */
#include "runtime/hooks/stubs.h"
#include "runtime/unwind/step.h"

#ifdef __x86_64__

#include <ucontext.h>

bool unwind_interrupted_profiler(const void *context)
{
    return modules_is_profilers(
        (uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]);
}

/* A hook's frame lies between a function and its caller. The host's stack then differs from ours
 * from that frame inward, so the next one must not keep more. */
static unwind_delta drop_profilers_frames(unwinder *self, unwind_delta delta)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < delta.added; i++) {
        if (modules_is_profilers(self->added[i] - 1))
            self->depth = delta.detail + delta.added - i - 1;
        else
            self->added[count++] = self->added[i];
    }
    delta.added = count;
    return delta;
}

unwind_delta unwind_interrupted(unwinder *self, const void *context)
{
    const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;
    const registers at = {(uintptr_t)saved[REG_RSP],
                          stubs_original_pc((uintptr_t)saved[REG_RIP]) + 1,
                          (uintptr_t)saved[REG_RBP]};
    if (!may_be_code(at.pc)) {
        self->depth = 0;
        return (unwind_delta){0};
    }
    self->interrupted = context;
    const unwind_delta delta = walk_from(self, at);
    self->interrupted = NULL;
    return drop_profilers_frames(self, delta);
}

#else

bool unwind_interrupted_profiler(const void *context)
{
    (void)context;
    return false;
}

unwind_delta unwind_interrupted(unwinder *self, const void *context)
{
    (void)self, (void)context;
    return (unwind_delta){0};
}

#endif
