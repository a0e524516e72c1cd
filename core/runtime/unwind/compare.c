/* Compares the fast path's stack with libgcc's. */
#include "runtime/hooks/stubs.h"
#include "runtime/unwind/libgcc.h"
#include "runtime/unwind/rules.h"

#ifdef __x86_64__

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct comparison {
    const unwinder *fast;
    uint32_t left; /* frames of the fast stack that libgcc has not reached */
    bool may_end_early;
} comparison;

__attribute__((noreturn)) static void fail(const char *text)
{
    syscall(SYS_write, STDERR_FILENO, text, strlen(text));
    abort();
}

__attribute__((noreturn, noinline)) static void differ(const comparison *self, uintptr_t slow)
{
    char text[160];
    snprintf(text, sizeof text,
             "yprof: the unwinders differ at frame %" PRIu32 " of %" PRIu32 ": fast 0x%" PRIxPTR
             ", slow 0x%" PRIxPTR "\n",
             self->fast->depth - self->left, self->fast->depth, self->fast->stack[self->left].at.pc,
             slow);
    fail(text);
}

static bool compare_frame(void *context, const libgcc_frame *slow)
{
    comparison *self = context;
    const stack_frame *fast = &self->fast->stack[self->left];
    if (self->left == 1 && self->fast->too_deep) {
        self->may_end_early = true;
        return false;
    }
    /* Moved instructions have no unwind data. */
    if (slow->interrupted && stubs_original_pc(slow->pc - 1) != slow->pc - 1) {
        self->may_end_early = true;
        return false;
    }
    if (fast->at.pc != slow->pc || fast->at.sp != slow->sp)
        differ(self, slow->pc);
    self->left--;
    /* libgcc stops where unwind data does. */
    self->may_end_early = rule_kind_of(fast->rule) == RULE_GUESSED;
    return !self->may_end_early;
}

static bool is_outside_index(const stack_frame *frame)
{
    return !(frame->rule & RULE_GENERATED) && !rules_indexed(frame->at.pc - 1);
}

/* libgcc ends at a frame that it finds no data for. LLVM's libunwind ends before that frame, and
 * before the outermost one. */
static bool had_to_end(const comparison *self)
{
    const stack_frame *next = &self->fast->stack[self->left];
    if (self->left < self->fast->depth && is_outside_index(next + 1))
        return true;
    const rule_kind kind = rule_kind_of(next->rule);
    return libgcc_is_replaced() &&
           (kind == RULE_OUTERMOST || kind == RULE_GUESSED || is_outside_index(next));
}

void walk_compare(const unwinder *self, const void *caller, const uint64_t *found)
{
    if (found && !memo_agrees(self, found))
        fail("yprof: the unwinders differ: the remembered stack is another one\n");
    comparison state = {self, self->depth};
    if (libgcc_walk(caller, compare_frame, &state) && state.left > 0 && !state.may_end_early &&
        !had_to_end(&state))
        differ(&state, 0);
}

#endif
