/* The runtime's own memory, which must not use up the program's limits. */
#ifndef CORE_RUNTIME_OWN_MEMORY_H
#define CORE_RUNTIME_OWN_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/snapshot.h"

/* Whether the program has had all its future mappings locked. */
extern __attribute__((visibility("hidden"))) atomic_bool mappings_are_locked;

/* Snapshots tell the runtime's private memory from the program's by this list. Memory that is wiped
 * on fork, or is for a library, is listed already. Give listed memory back with memory_unmap. */
extern __attribute__((visibility("hidden"))) own_ranges own_memory_ranges;
void *memory_list(void *memory, size_t size);
void memory_unmap(void *memory, size_t size);

/* Zeroed memory that is never locked and that a fork zeroes again, or NULL. Call these in a
 * critical section. */
void *memory_wiped_on_fork(size_t size);
/* As mmap at any address, but never locked; NULL if it fails. */
void *memory_map(size_t size, int protection, int flags, int file, uint64_t offset);
/* As yprof_runtime.map. */
void *memory_for_library(size_t size);
/* Whether this much in all is a small enough part of the program's limit on address space. */
bool memory_can_spare(size_t size);

/* Tests an address without touching it. Only where the sandbox allows CALLS_SIGNAL_MASK. */
bool memory_is_readable(uintptr_t address);
/* For a pointer that the program gives to the kernel, which would answer EFAULT. */
bool argument_is_readable(const void *pointer);

#endif
