/* What the calls in a stack tell beyond its addresses: the frames that tail calls have removed, and
 * which of several folded functions was meant. */
#include "symbols/resolver_state.h"

/* In place of a location, after the innermost frame: it called an allocator, or something else. */
#define NO_INNER_FRAME UINT32_MAX
#define UNSEEN_INNER_FRAME (UINT32_MAX - 1)

/* A file that has been rewritten is closed, and tells nothing from then on. */
static bool end_reading(module *code)
{
    if (code_file_end(&code->file))
        return true;
    code_file_close(&code->file);
    jumps_release(&code->jumps);
    return false;
}

static bool may_be_folded(module *code, uint64_t function)
{
    if (code->file.prepared && (!code->file.may_fold || code->file.has_symbols))
        return code_file_may_be_folded(&code->file, function);
    code_file_begin(&code->file);
    const bool folded = code_file_may_be_folded(&code->file, function);
    return end_reading(code) && folded;
}

void module_add_call(resolver *self, module *code, const call_note *note, module *callee_code)
{
    const uint32_t location_id = module_location(self, code, note->frame - 1);
    call *known = &self->calls.items[location_id];
    known->callee_code = callee_code;
    known->function = note->function;
    known->callee = note->callee;
    known->kind = YPROF_MAX(known->kind, (uint8_t)note->how);
    known->may_be_folded = may_be_folded(code, note->function);
}

static call *call_at(const resolver *self, uint32_t location_id)
{
    return location_id < self->calls.count && self->calls.items[location_id].code
               ? &self->calls.items[location_id]
               : NULL;
}

static uint32_t innermost(const resolver *self, uint32_t stack)
{
    return stack ? self->names->nodes.items[stack].location : NO_INNER_FRAME;
}

/* Folded code gets a location for each call that leads to it, since each may name another. */
__attribute__((noinline)) static uint32_t as_called_by(resolver *self, uint32_t outer,
                                                       uint32_t inner)
{
    const call *from = call_at(self, outer);
    const call to = self->calls.items[inner];
    if (!from || from->code != to.code || !from->callee)
        return inner;
    uint64_t *known = yprof_map_slot(&self->by_caller, (uint64_t)outer << 32 | inner);
    if (!*known) {
        const location *all = self->names->locations.items;
        const code_place place = {all[inner].address, all[outer].address, all[inner].flags};
        const uint32_t copy = resolver_add_location(self, to.code, place);
        self->calls.items[copy] = to;
        *known = (uint64_t)copy + 1;
    }
    return (uint32_t)(*known - 1);
}

static uint32_t add_frame(resolver *self, uint32_t stack, uint32_t inner)
{
    if (inner < self->calls.count && self->calls.items[inner].may_be_folded)
        inner = as_called_by(self, innermost(self, stack), inner);
    return names_child(self->names, stack, inner);
}

static uint32_t add_mark(resolver *self, uint32_t stack, module *code)
{
    const location after = self->names->locations.items[innermost(self, stack)];
    return names_child(
        self->names, stack,
        resolver_locate(self, code, after.address,
                        LOCATION_TAIL_CALL | (after.flags & LOCATION_WHOLE_FUNCTION)));
}

static uint32_t add_chain(resolver *self, uint32_t stack, module *code, const jump_chain *chain)
{
    if (chain->unknown_before)
        stack = add_mark(self, stack, self->calls.items[innermost(self, stack)].code);
    for (uint32_t i = 0; i < chain->count; i++) {
        const uint32_t whole =
            resolver_locate(self, code, chain->functions[i], LOCATION_WHOLE_FUNCTION);
        self->calls.items[whole].may_be_folded = may_be_folded(code, chain->functions[i]);
        stack = add_frame(self, stack, whole);
    }
    return chain->unknown_after ? add_mark(self, stack, code) : stack;
}

static bool is_allocator(resolver *self, uint32_t location_id)
{
    call *at = call_at(self, location_id);
    if (at && at->is_allocator == NOT_ASKED) {
        code_file_begin(&at->code->file);
        const bool found = code_file_exports_allocator(
            &at->code->file, self->names->locations.items[location_id].address);
        at->is_allocator = end_reading(at->code) && found ? YES : NO;
    }
    return at && at->is_allocator == YES;
}

/* Where jumps in `code` must have led for `inner` to come next; 0 if that is not known. */
static uint64_t goal_in(resolver *self, const module *code, uint32_t inner)
{
    const call *to = call_at(self, inner);
    if (to && to->code == code)
        return to->function;
    return inner == NO_INNER_FRAME || is_allocator(self, inner) ? ANY_ALLOCATOR : ELSEWHERE;
}

/* From the callee or, without one, through a pointer. `known` is its place in a cache. */
static const jump_chain *find_chain(resolver *self, uint64_t *known, module *code, uint64_t callee,
                                    uint64_t goal)
{
    if (!*known) {
        const jump_chain least = {{callee}, callee != 0};
        jump_chain found = least;
        code_file_begin(&code->file);
        if (goal)
            found = callee ? jumps_from(&code->jumps, &code->file, callee, goal)
                           : jumps_through_pointer(&code->jumps, &code->file, goal);
        YPROF_PUSH(&self->chains, end_reading(code) ? found : least);
        *known = self->chains.count;
    }
    return &self->chains.items[*known - 1];
}

__attribute__((noinline)) static uint32_t after_direct_call(resolver *self, uint32_t stack,
                                                            uint32_t inner)
{
    const uint32_t outer = innermost(self, stack);
    const call from = self->calls.items[outer];
    const uint64_t goal = goal_in(self, from.callee_code, inner);
    uint64_t *known = yprof_map_slot(&self->direct_chains, (uint64_t)outer << 32 | inner);
    return add_chain(self, stack, from.callee_code,
                     find_chain(self, known, from.callee_code, from.callee, goal));
}

__attribute__((noinline)) static uint32_t after_pointer_call(resolver *self, uint32_t stack,
                                                             uint32_t inner)
{
    module *code = self->calls.items[innermost(self, stack)].code;
    const uint64_t goal = goal_in(self, code, inner);
    if (!goal || goal == ELSEWHERE)
        return stack;
    const jump_chain *chain =
        find_chain(self, yprof_map_slot(&code->pointer_chains, goal), code, 0, goal);
    if (goal != ANY_ALLOCATOR)
        self->calls.items[inner].is_pointer_target = !chain->count && !chain->unknown_before;
    return add_chain(self, stack, code, chain);
}

static inline uint32_t with_removed_frames(resolver *self, uint32_t stack, uint32_t inner)
{
    const call *from = call_at(self, innermost(self, stack));
    if (!from || (!from->callee && from->kind == CALL_OTHER))
        return stack;
    const call *to = call_at(self, inner);
    if (from->callee) {
        /* A sample may find a call to another module still in its linkage table. */
        const bool arrived =
            to && (to->code == from->callee_code ? to->function == from->callee || !to->function
                                                 : to->code == from->code);
        return arrived ? stack : after_direct_call(self, stack, inner);
    }
    const bool is_plain = to ? to->is_pointer_target && to->code == from->code
                             : inner != NO_INNER_FRAME || from->kind != CALL_POINTER_TO_HOOK;
    return is_plain ? stack : after_pointer_call(self, stack, inner);
}

uint32_t resolver_child(resolver *self, uint32_t stack, uint32_t inner)
{
    return add_frame(self, with_removed_frames(self, stack, inner), inner);
}

uint32_t resolver_finish(resolver *self, uint32_t stack)
{
    return with_removed_frames(self, stack, NO_INNER_FRAME);
}

uint32_t resolver_refinish(resolver *self, uint32_t stack)
{
    const location *all = self->names->locations.items;
    while (stack &&
           all[innermost(self, stack)].flags & (LOCATION_WHOLE_FUNCTION | LOCATION_TAIL_CALL))
        stack = self->names->nodes.items[stack].parent;
    return with_removed_frames(self, stack, UNSEEN_INNER_FRAME);
}
