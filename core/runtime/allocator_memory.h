/* Keeps the tables of protocol/allocator_memory.h, on any thread and without a lock. */
#ifndef CORE_RUNTIME_ALLOCATOR_MEMORY_H
#define CORE_RUNTIME_ALLOCATOR_MEMORY_H

#include "protocol/allocator_memory.h"

extern __attribute__((visibility("hidden"))) allocator_memory allocators;

/* As in yprof/runtime.h. */
void allocator_mapped(uint64_t start, uint64_t bytes);
void allocator_unmapped(uint64_t start, uint64_t bytes);
void own_allocated(uint64_t start, uint64_t bytes);
void own_freed(uint64_t start);

#endif
