/* A process at one instant, as the passes of a snapshot see it. Nothing here changes once they
 * have it, and it points into none of the recorder's state, so any thread may read it. */
#ifndef CORE_SNAPSHOT_STOPPED_PROCESS_H
#define CORE_SNAPSHOT_STOPPED_PROCESS_H

#include <sys/types.h>

#include "heap/sorted_blocks.h"

typedef struct memory_range {
    uint64_t start, end;
} memory_range;

typedef YPROF_ARRAY(memory_range) memory_ranges;

/* A line of /proc/PID/maps. */
typedef struct process_mapping {
    uint64_t start, end;
    uint64_t offset, device, inode; /* the inode is 0 for private anonymous memory */
    bool readable, writable, executable, shared;
    const char *name; /* a path, "[heap]", "[stack]" and so on, or "" */
} process_mapping;

enum {
    PAGES_RESIDENT = 1, /* they count in RSS, which the kernel's zero page does not */
    PAGES_SWAPPED = 2,
    PAGES_FILE = 4,      /* of a file or of shared memory, and not a private copy */
    PAGES_EXCLUSIVE = 8, /* no other process maps them */
};

/* Neighbouring pages of one mapping that have the same flags, and are resident or swapped. */
typedef struct page_run {
    uint64_t start, end;
    uint32_t flags;
    uint32_t mapping; /* its index */
} page_run;

typedef struct process_thread {
    pid_t tid;       /* as the host sees it */
    uint32_t thread; /* in the trace; the image's first if this one has recorded nothing */
    char name[16];
    /* What lies below is dead. It is lowered over the red zone where that may be in use. For a
     * thread that is ending the process, the frames of `exit` and of yprof lie below it. */
    uint64_t stack_pointer;
    uint64_t thread_pointer;
    YPROF_ARRAY(uint64_t) registers; /* the general and the vector ones, in no order */
    /* Further roots: where a realloc that the thread is inside may have the block's contents. */
    memory_ranges moving;
} process_thread;

/* The live blocks of a heap whose keys are addresses. */
typedef struct process_heap {
    yprof_heap *heap; /* only to be used on the recorder's thread */
    char *name;
    uint32_t flags; /* YPROF_HEAP_GENERAL is malloc's; YPROF_HEAP_RANGES are mappings */
    int64_t sample; /* the sampling interval, or 0 */
    sorted_blocks blocks;
} process_heap;

/* Why the process has blocks that its heaps do not list. */
typedef enum unknown_blocks {
    UNKNOWN_NONE,
    UNKNOWN_SAMPLED,
    UNKNOWN_ATTACHED,   /* those from before the recording */
    UNKNOWN_INHERITED,  /* a forked child's, where its parent's are not known */
    UNKNOWN_UNRECORDED, /* events were lost, or it calls an allocator past the hooks */
} unknown_blocks;

typedef struct stopped_process {
    uint32_t index; /* the snapshot's, in the table `snapshots`; set only for storing */
    int64_t time;
    bool exiting;
    pid_t pid;
    pid_t reader;           /* a thread that lives, for /proc; the first one may have ended */
    uint32_t image, thread; /* in the trace; the thread is the image's first */
    uint64_t page_size;
    uint64_t allocator_memory; /* its address */

    /* All sorted by address, and without overlaps. */
    YPROF_ARRAY(process_mapping) mappings;
    YPROF_ARRAY(page_run) pages; /* from before any memory was read, which may bring pages in */
    memory_ranges own;           /* yprof's: rings, libraries with their data, stubs, tables */

    YPROF_ARRAY(process_thread) threads;
    YPROF_ARRAY(process_heap) heaps;
    unknown_blocks unknown;

    sorted_blocks moving_blocks;
    char *mapping_names;
} stopped_process;

/* The heap with YPROF_HEAP_GENERAL, or NULL. */
const process_heap *process_default_heap(const stopped_process *self);

/* The mapping that has this address, or NULL. */
const process_mapping *process_mapping_at(const stopped_process *self, uint64_t address);
/* The index of the first run that ends after this address; `pages.count` if there is none. */
size_t process_pages_from(const stopped_process *self, uint64_t address);

/* Where the kernel began the first thread's stack, below the arguments; 0 if that is not known. */
uint64_t process_stack_start(const stopped_process *self);

/* These two work only while the process is stopped. What cannot be read is zeroed, and makes them
 * return false. The second packs the ranges one after the other, a thousand to a system call. */
bool process_read(const stopped_process *self, uint64_t address, void *to, size_t size);
bool process_read_ranges(const stopped_process *self, const memory_range *ranges, size_t count,
                         void *to);

/* Sorts them, and joins those that touch. */
void memory_ranges_merge(memory_ranges *ranges);

#endif
