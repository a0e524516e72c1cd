#include "runtime/unwind/rules.h"
#include "runtime/unwind/state.h"

enum {
    MAX_DEPTH = 512,
    MAX_RUN = MEMO_FIRST_GUARD + MAX_DEPTH * MAX_GUARDS_PER_FRAME + 2,
    /* A thread with fewer stacks than this to take does not touch the memo's pages. */
    FIRST_WALKS = 256,
    /* A search that fails is wasted. So where most do, the memo rests. */
    TRIAL_MISSES = 1 << 13,
    RESTING_WALKS = 1 << 16,
};

void memo_clear(stack_memo *self)
{
    self->unloads = atomic_load_explicit(&module_unloads, memory_order_acquire);
    /* Not by `used`: a signal handler may have jumped out of `remember` before it was set. */
    if (self->was_active)
        memset(self->buckets, 0, sizeof self->buckets);
    self->stacks = self->used = 0;
}

static void adapt(stack_memo *self)
{
    const uint32_t rest = self->was_active ? RESTING_WALKS : FIRST_WALKS;
    if (++self->misses < (self->active ? TRIAL_MISSES : rest))
        return;
    self->was_active = true;
    self->active = !self->active || self->hits >= self->misses;
    self->hits = self->misses = 0;
}

/* Many stacks never come again, so each is remembered at its second miss. */
static bool was_seen(stack_memo *self, memo_key key)
{
    uint8_t *seen = &self->seen[memo_bucket(key)];
    const uint8_t tag = (uint8_t)(memo_hash(key) >> 32);
    const bool again = *seen == tag;
    *seen = again ? ~tag : tag;
    return again;
}

typedef struct run_writer {
    uintptr_t caller;
    uintptr_t after; /* the address of the guard that the run follows; 0 once that is passed */
    uint64_t *next;
    bool fits;
} run_writer;

static void add_guard(run_writer *run, uintptr_t address, uintptr_t value)
{
    const uintptr_t distance = (address - run->caller) / WORD;
    run->fits &= distance <= UINT16_MAX && distance != MEMO_RETURN_ADDRESS &&
                 value <= UINTPTR_MAX >> MEMO_VALUE_SHIFT;
    if (!run->after)
        *run->next++ = value << MEMO_VALUE_SHIFT | distance;
    else if (address == run->after)
        run->after = 0;
}

/* Unlike the walk's own guards, a saved bp comes only where a frame is addressed through it. False
 * if a step depends on more than the stack. */
static bool add_guards(run_writer *run, const unwinder *owner)
{
    uintptr_t bp_slot = run->caller;
    for (const stack_frame *frame = &owner->stack[owner->depth]; frame > &owner->stack[1];
         frame--) {
        const registers *outer = &frame[-1].at;
        const rule_kind kind = rule_kind_of(frame->rule);
        if (frame->rule & RULE_GENERATED || kind < RULE_FROM_SP || kind > RULE_REALIGNED)
            return false;
        if (kind != RULE_FROM_SP)
            add_guard(run, bp_slot, frame->at.bp);
        if (kind == RULE_REALIGNED) {
            add_guard(run, frame->at.bp - rule_offset(frame->rule), outer->sp);
            bp_slot = frame->at.bp;
        } else if (rule_bp_distance(frame->rule)) {
            bp_slot = outer->sp - WORD - rule_bp_distance(frame->rule);
        }
        add_guard(run, outer->sp - WORD, outer->pc);
    }
    const stack_frame *outermost = &owner->stack[1];
    return run->fits && !run->after && outermost->at.pc != FRAME_TRUNCATED &&
           (outermost->rule & (RULE_KIND_MASK | RULE_GENERATED)) == RULE_OUTERMOST;
}

static uint64_t checksum(const unwinder *owner)
{
    uint64_t sum = 0;
    for (uint32_t i = 1; i <= owner->depth; i++)
        sum = sum * 31 + owner->stack[i].at.pc;
    return sum;
}

static uint32_t remember(unwinder *owner, uintptr_t caller)
{
    stack_memo *self = &owner->memo;
    const memo_key key = self->missing;
    uint64_t *start = &self->words[self->used + 1];
    run_writer run = {caller, 0, &start[MEMO_FIRST_GUARD],
                      key.from <= UINTPTR_MAX >> MEMO_VALUE_SHIFT};
    if (key.from != caller)
        run.after = caller + (uintptr_t)WORD * (uint16_t)self->words[key.from];
    if (!add_guards(&run, owner))
        return 0;
    *run.next++ = (uint64_t)++self->stacks << MEMO_VALUE_SHIFT | MEMO_RETURN_ADDRESS;
    *run.next = checksum(owner);
    uint16_t *bucket = &self->buckets[memo_bucket(key)];
    start[0] = key.from << MEMO_VALUE_SHIFT | *bucket;
    start[1] = key.value;
    *bucket = (uint16_t)(start - self->words);
    self->used = (uint32_t)(run.next - self->words);
    return self->stacks;
}

uint32_t memo_add(unwinder *owner, const void *caller)
{
    stack_memo *self = &owner->memo;
    const bool searched = self->active;
    adapt(self);
    if (!searched)
        return 0;
    if (self->unloads != module_unloads || self->used >= MEMO_WORDS - MAX_RUN) {
        memo_clear(self);
        return 0;
    }
    return owner->depth <= MAX_DEPTH && was_seen(self, self->missing)
               ? remember(owner, (uintptr_t)caller)
               : 0;
}

bool memo_agrees(const unwinder *owner, const uint64_t *found)
{
    return found[1] == checksum(owner);
}
