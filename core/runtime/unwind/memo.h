/* A thread's frequent stacks, each known to the host by a small number.
 *
 * Which word a walk reads next depends only on those that it has read. So the stacks form a tree
 * of guards, innermost first, and one that is found there needs no walk. The tree's branches are
 * runs of guards. Where a guard fails, it and the word that was found lead to the next run. */
#ifndef CORE_RUNTIME_UNWIND_MEMO_H
#define CORE_RUNTIME_UNWIND_MEMO_H

#include <stdbool.h>
#include <stdint.h>

enum { MEMO_BUCKET_BITS = 14, MEMO_WORDS = 1 << 16 };

/* A word of a run has a value above 16 bits of something else. A run is:
 * - its key's `from`, above the position of the next run in its bucket; and its key's `value`
 * - guards: each word's value, above its distance in words from YPROF_CALLER
 * - the stack's number, as a guard on the return address, which always fails; and a checksum */
enum { MEMO_VALUE_SHIFT = 16, MEMO_FIRST_GUARD = 2, MEMO_RETURN_ADDRESS = 1 };

/* YPROF_CALLER and its return address, or the position of a failed guard and the word found. */
typedef struct memo_key {
    uintptr_t from, value;
} memo_key;

/* Zeroed, it is empty. */
typedef struct stack_memo {
    uint32_t unloads; /* module_unloads when it was emptied */
    bool active, was_active;
    uint32_t hits, misses; /* since it last became active or inactive, or stayed so */
    uint32_t stacks, used;
    memo_key missing; /* where the last search ended */
    uint16_t buckets[1 << MEMO_BUCKET_BITS];
    uint8_t seen[1 << MEMO_BUCKET_BITS]; /* more bits of the hash of each bucket's last miss */
    uint64_t words[MEMO_WORDS];
} stack_memo;

static inline uint64_t memo_hash(memo_key key)
{
    return (key.value + (key.from << 24)) * 0x9e3779b97f4a7c15U;
}

static inline uint32_t memo_bucket(memo_key key)
{
    return (uint32_t)(memo_hash(key) >> (64 - MEMO_BUCKET_BITS));
}

/* The word with the number of the stack outside `caller`, or NULL. A guard is read only once those
 * before it have held, since only then is it known to lie on the stack. */
static inline const uint64_t *memo_find(stack_memo *self, const void *caller)
{
    const uintptr_t *stack = caller;
    memo_key key = {(uintptr_t)caller, stack[MEMO_RETURN_ADDRESS]};
    for (uint16_t at = self->buckets[memo_bucket(key)]; at;) {
        const uint64_t *run = &self->words[at];
        if (__builtin_expect(run[0] >> MEMO_VALUE_SHIFT != key.from || run[1] != key.value, 0)) {
            at = (uint16_t)run[0];
            continue;
        }
        const uint64_t *guard = &run[MEMO_FIRST_GUARD];
#pragma GCC unroll 4
        while (stack[(uint16_t)*guard] == *guard >> MEMO_VALUE_SHIFT)
            guard++;
        if ((uint16_t)*guard == MEMO_RETURN_ADDRESS) {
            self->hits++;
            return guard;
        }
        key = (memo_key){(uintptr_t)(guard - self->words), stack[(uint16_t)*guard]};
        at = self->buckets[memo_bucket(key)];
    }
    self->missing = key;
    return NULL;
}

static inline uint32_t memo_number(const uint64_t *found)
{
    return (uint32_t)(*found >> MEMO_VALUE_SHIFT);
}

struct unwinder;

/* After a walk from `caller`, which followed a search if the memo is active. Returns the number
 * that the stack has from now on, or 0 if it is not remembered. */
uint32_t memo_add(struct unwinder *owner, const void *caller);

/* Whether the stack that was just walked is the one that memo_find found. */
bool memo_agrees(const struct unwinder *owner, const uint64_t *found);

void memo_clear(stack_memo *self);

#endif
