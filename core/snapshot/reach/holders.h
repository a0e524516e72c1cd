/* The roots that hold blocks, and their names. */
#ifndef CORE_SNAPSHOT_REACH_HOLDERS_H
#define CORE_SNAPSHOT_REACH_HOLDERS_H

#include "heap/reach_writer.h"
#include "snapshot/reach/modules.h"

enum { HOLDER_BITS = 24, SHARED_HOLDER = 0 };

typedef struct holder {
    holder_kind kind;
    uint32_t group;     /* a holder that it has become part of, or its own number */
    memory_range range; /* of a global */

    /* One of these names it. */
    const loaded_module *module;
    const char *symbol; /* with `module`; NULL where no symbol covers it */
    const process_thread *thread;
    uint32_t location; /* + 1, of the code that made the mappings */
    const char *text;

    /* Numbers in the store + 1, once it has them: for what it holds alone, and what it shares. */
    uint32_t stored[2];
} holder;

typedef struct holders {
    YPROF_ARRAY(holder) all; /* the first is SHARED_HOLDER */
    yprof_map known;         /* the keys of holders_keyed */
    uint32_t run_start;      /* the first of the latest pointers without a symbol that lie close */
} holders;

/* Once the numbers have run out, the last holder stands for all later ones. */
uint32_t holders_add(holders *self, holder added);
/* Adds it only if the key is new. A key is the address of what names the holder. */
uint32_t holders_keyed(holders *self, uint64_t key, holder added);
/* The variable that has this pointer. Ask in the order of addresses. */
uint32_t holders_global_at(holders *self, const loaded_module *module, uint64_t address);
void holders_release(holders *self);

/* The holder that stands for this one. */
uint32_t holders_group(holders *self, uint32_t number);
/* For two holders that lead to one block: whether they are one. Without symbols, that is how the
 * fields of one variable are told from separate variables. */
bool holders_join(holders *self, uint32_t a, uint32_t b);

/* To be freed. The recorder's thread. */
char *holder_name(const holder *self, const stopped_process *process, yprof_names *names);

#endif
