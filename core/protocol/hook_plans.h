/* How function entries get patched. The host reads a module's file and plans the patches for one
 * hook set. It keeps each plan in the session's memory, where later processes find it without
 * asking. The runtime builds a stub from each planned patch, and lists the stubs in a table. */
#ifndef CORE_PROTOCOL_HOOK_PLANS_H
#define CORE_PROTOCOL_HOOK_PLANS_H

#include <stdatomic.h>
#include <yprof/hooks.h>

#include "protocol/note.h"

/* ---- Requests ---- */

/* The number of a RECORD_HOOKS. */
enum {
    /* For each group: its title, prefixes, signature, sonames and evidence, then for each hook one
     * digit of flags with its name, and its companion; then an empty text. Every text ends in a
     * NUL. */
    HOOKS_SET = 1,
    HOOKS_MODULE, /* a plan_request */
};

/* The module's path follows, with a NUL. */
typedef struct plan_request {
    uint64_t set;             /* hash_bytes of a HOOKS_SET that was sent before */
    module_identity identity; /* with the stamp of what is at the path now, and any build id */
    uint64_t start;           /* of the module in memory; 0 if that is not known yet */
} plan_request;

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, size - at < sizeof word ? size - at : sizeof word);
        hash = (hash ^ word ^ size) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    return hash;
}

static inline uint64_t module_key(const module_identity *identity, const char *path)
{
    return hash_bytes(hash_bytes(0, identity, sizeof *identity), path, strlen(path));
}

/* `pid` is 0 unless the host had to take that process's word for what is in the module. Such a plan
 * must not reach another process, which may have more rights. */
static inline uint64_t plan_key(uint64_t set, uint64_t module, int32_t pid)
{
    return hash_bytes(hash_bytes(set, &module, sizeof module), &pid, sizeof pid);
}

/* ---- Plans ---- */

enum { JUMP_SIZE = 5, MAX_MOVED_CODE = 48, MAX_MOVED_STEPS = JUMP_SIZE + 1, MAX_PLAN = 1 << 15 };

/* The instructions that a jump at the entry overwrites, rewritten to run elsewhere and go back. */
typedef struct moved_code {
    uint8_t code[MAX_MOVED_CODE]; /* as if it lay at the entry */
    uint64_t distances;           /* a bit for each offset in it that holds a 32-bit distance */
    uint8_t replaced[JUMP_SIZE];  /* what the jump overwrites */
    /* A thread at the entry + from[i] is in the same state as one at the code + to[i]. */
    uint8_t steps, from[MAX_MOVED_STEPS], to[MAX_MOVED_STEPS];
} moved_code;

typedef struct planned_patch {
    uint64_t function, companion; /* addresses in the file; the second may be 0 */
    uint16_t group, hook;
    uint8_t skipped; /* the jump goes this far into it, after an endbr64 */
    moved_code moved;
} planned_patch;

/* After the patches comes a text with a NUL: what cannot be hooked, or nothing. */
typedef struct hook_plan {
    uint64_t key;
    uint32_t size;       /* with all that follows; a multiple of 8 */
    uint32_t count;      /* of patches */
    uint64_t start, end; /* the module's addresses in the file */
    uint64_t groups;     /* a bit for each one that is hooked */
    planned_patch patches[];
} hook_plan;

enum { PLAN_SLOTS = 2048, PLAN_WORDS = 1 << 15 };

/* Only the host writes it. When it is full, the host counts a generation and starts again; so a
 * reader copies a plan, and then checks that the generation is the same. */
typedef struct plan_store {
    atomic_uint generation;
    _Atomic uint16_t slots[PLAN_SLOTS]; /* by key, with linear probing: an index of `words`, or 0 */
    uint64_t words[PLAN_WORDS];
} plan_store;

/* The slot of the plan with this key, or else a vacant one. */
static inline size_t plan_slot(const plan_store *plans, uint64_t key)
{
    size_t slot = key % PLAN_SLOTS;
    for (uint16_t at; (at = plans->slots[slot]) && plans->words[at] != key;)
        slot = (slot + 1) % PLAN_SLOTS;
    return slot;
}

enum { MAX_PATCHES = 300, MAX_MISSED_TEXT = 512 };

_Static_assert(sizeof(hook_plan) + MAX_PATCHES * sizeof(planned_patch) + MAX_MISSED_TEXT <=
                   MAX_PLAN,
               "the largest plan fits");

/* ---- Stubs ---- */

/* Executable, and never changed once it is listed. Whether its patch is applied shows only in the
 * bytes at the entry, so either side may apply or remove it. */
typedef struct patch_stub {
    _Alignas(16) uint8_t enter[16]; /* passes the definition to the hook */
    yprof_definition definition;
    uint64_t definition_address, hook;
    uint64_t function, entry;
    uint8_t landing[8]; /* ends in an endbr64, since the moved code is called indirectly */
    moved_code moved;   /* `replaced` is the jump to an earlier stub, if this one leads to that */
    uint8_t jump[JUMP_SIZE];
} patch_stub;

/* The stubs of one hook set in one module. They stay until the module is unloaded. */
typedef struct stub_area {
    _Atomic uint64_t stubs; /* their address; 0 if the slot is vacant */
    uint32_t count;
    uint32_t set;    /* patches are applied in the order of their sets, and removed in reverse */
    uint64_t module; /* the address of its dynamic section */
    uint64_t module_start, module_end;
    uint64_t groups;
} stub_area;

/* The first set tells the runtime of modules that come and go. The runtime applies it itself, and
 * it is never removed, so that the table stays true between sessions. */
enum { MAX_STUB_AREAS = 512, LOADER_SET = 0 };

typedef struct stub_table {
    _Atomic uint64_t count; /* of slots that have ever been used */
    stub_area areas[MAX_STUB_AREAS];
} stub_table;

#endif
