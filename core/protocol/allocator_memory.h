/* What a scan for pointers must know about the allocators, and no heap tells. The runtime keeps it
 * in its own data, which a fork inherits, and the host reads it from the stopped process. */
#ifndef CORE_PROTOCOL_ALLOCATOR_MEMORY_H
#define CORE_PROTOCOL_ALLOCATOR_MEMORY_H

#include <stdatomic.h>
#include <stdint.h>

enum { MAX_ALLOCATOR_MAPPINGS = 2048, OWN_BUCKETS = 1024, OWN_BUCKET_SLOTS = 16 };

/* It is vacant while `end` is 0. */
typedef struct range_slot {
    _Atomic uint64_t start, end;
} range_slot;

typedef struct allocator_memory {
    /* What the allocators have mapped. When the table is full, the rest is left out. */
    atomic_uint mapping_slots; /* how many were ever used */
    /* The live blocks from after begin_own, hashed by address. A library may link the program's
     * blocks through one that it made for a call of yprof's. */
    atomic_uint own_blocks_overflowed;
    _Atomic uint8_t own_block_counts[OWN_BUCKETS];

    range_slot mappings[MAX_ALLOCATOR_MAPPINGS];
    range_slot own_blocks[OWN_BUCKETS][OWN_BUCKET_SLOTS];
} allocator_memory;

#endif
