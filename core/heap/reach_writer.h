/* Stores what a snapshot found out about the live blocks of one image: the reach and holder of
 * each, their totals by stack, and some chains of pointers. The recorder's thread.
 *
 * Call reach_writer_open, add the holders and blocks, then the chains that reach_writer_targets
 * asks for, then reach_writer_close. No heap event may be applied in between. */
#ifndef CORE_HEAP_REACH_WRITER_H
#define CORE_HEAP_REACH_WRITER_H

#include "heap/sorted_blocks.h"
#include "trace/reach.h"
#include "trace/write/recorder.h"

typedef struct reach_writer reach_writer;

typedef struct reach_snapshot {
    int64_t index, time; /* as in the table `snapshots` */
    uint32_t thread;     /* any of the image */
    bool exiting;        /* the image ends with it */
} reach_snapshot;

typedef enum holder_kind {
    HOLDER_SHARED, /* several roots */
    HOLDER_GLOBAL,
    HOLDER_STACK, /* with the thread's registers */
    HOLDER_TLS,
    HOLDER_MAPPING,
} holder_kind;

/* One pointer of a chain, and the block that it leads to. */
typedef struct chain_link {
    uint64_t offset;  /* of the pointer: in the root for the first link, else in the block before */
    uint64_t address; /* of the block */
    uint64_t bytes;
    uint32_t stack;
} chain_link;

/* Only for a snapshot whose reach was measured, even if it has no blocks. */
reach_writer *reach_writer_open(yprof_heap *heap, const reach_snapshot *snapshot);
void reach_writer_close(reach_writer *self);

/* Returns the holder's number. `name` is what people read, and pairs holders between snapshots:
 * "g_cache", "libfoo.so+0x4040", "stack of main". `module` is a path, or NULL. Both are copied.
 * A holder without blocks is not stored. HOLDER_SHARED is stored as "(shared)", and stands for the
 * shared blocks that are nearest to the root of this name. */
uint32_t reach_writer_add_holder(reach_writer *self, holder_kind kind, const char *name,
                                 const char *module);

/* Adds a block of the image's own live set, so none that only its parent's has. Neighbours in the
 * address space should follow each other. `cause` is a reachable block's holder, and for any other
 * the stack of the directly lost block that it is, or hangs from. `id` is the caller's own, for
 * reach_writer_targets. */
void reach_writer_add_block(reach_writer *self, const sorted_block *block, size_t id,
                            block_reach reach, uint32_t cause);

/* After the last block: the ids of the few blocks that chains should lead to. For each of the
 * largest holders, that is a block from its heaviest stack. */
const size_t *reach_writer_targets(reach_writer *self, size_t *count);
/* The chain to the target at this position, from its root on. The middle of a long chain is left
 * out here. */
void reach_writer_add_chain(reach_writer *self, size_t target, const chain_link *links,
                            size_t count);

/* What the program's __lsan_default_suppressions returns, as it is. */
void reach_writer_add_suppressions(reach_writer *self, const char *text);

#endif
