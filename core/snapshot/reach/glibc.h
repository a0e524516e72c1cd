/* What glibc keeps where, on x86-64. Each structure is recognised by its contents, not by a
 * version. What is not recognised stays an ordinary root, which can only hide a leak. */
#ifndef CORE_SNAPSHOT_REACH_GLIBC_H
#define CORE_SNAPSHOT_REACH_GLIBC_H

#include "snapshot/reach/block_index.h"
#include "snapshot/stopped_process.h"

/* setjmp saves the stack pointer and one general register mangled: combined with a guard, then
 * rotated by as many bits as an address has unused. */
enum { MANGLING_ROTATION = 17 };

static inline uint64_t demangled(uint64_t word, uint64_t guard)
{
    return (word >> MANGLING_ROTATION | word << (64 - MANGLING_ROTATION)) ^ guard;
}

static inline bool looks_mangled(uint64_t word, uint64_t guard)
{
    return (word & ((1U << MANGLING_ROTATION) - 1)) == guard >> (64 - MANGLING_ROTATION);
}

uint64_t glibc_pointer_guard(const stopped_process *process);

/* Each is empty if it is not known. */
typedef struct thread_memory {
    memory_range descriptor; /* with the values of pthread keys, and the table of dynamic TLS */
    memory_range stack;      /* as it was allocated; that of the first thread is not known */
    bool is_cached;          /* it was joined or detached, and its stack is kept for reuse */
} thread_memory;

typedef YPROF_ARRAY(thread_memory) thread_memories;

thread_memory glibc_thread_memory(const stopped_process *process, uint64_t thread_pointer);

typedef struct thread_tls {
    memory_range fixed; /* the static TLS, and the descriptor after it */
    memory_range table; /* leads to the dynamic TLS; the first thread's is no block */
} thread_tls;

thread_tls glibc_thread_tls(const stopped_process *process, const thread_memory *thread);
/* The threads that have ended and are not joined, and those whose stacks are kept for reuse. */
thread_memories glibc_ended_threads(const stopped_process *process);

/* Whether a thread runs a signal handler or a context of makecontext on a stack that lies inside
 * its own. Live frames then lie below the stack pointer. `live` starts there. */
bool glibc_runs_on_inner_stack(const stopped_process *process, memory_range live);

/* The part of the C library's data that points at free chunks. Their headers overlap the last word
 * of the block before them. */
memory_range glibc_main_arena(const stopped_process *process, const block_index *index,
                              memory_range data);
/* Adds the heaps of all arenas. */
void glibc_add_heaps(const stopped_process *process, memory_ranges *heaps);

#endif
