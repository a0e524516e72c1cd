/* One heap as it is recorded: its live blocks and its writer. */
#ifndef CORE_HEAP_HEAP_STATE_H
#define CORE_HEAP_HEAP_STATE_H

#include "heap/heap.h"
#include "heap/heap_writer.h"
#include "heap/sorted_blocks.h"
#include "trace/reach.h"

/* A block in the middle of realloc. */
typedef struct moving_block {
    uint32_t thread, scope;
    uint64_t key;
    live_block block;
} moving_block;

typedef struct fork_link {
    uint64_t number;
    uint64_t rows;              /* the child has the blocks before this row */
    struct image_blocks *child; /* NULL until it has joined */
} fork_link;

/* What one snapshot says of some blocks of one stack: a row of the table `reach`, less its sums. */
typedef struct verdict {
    int64_t snapshot;
    uint32_t thread, stack;
    block_reach reach;
    uint32_t leak;                              /* of unreachable blocks */
    uint32_t holder, holder_kind, module, root; /* of the others; strings of the recorder's names */
} verdict;

/* In image_family.freed, for a key without a range. */
enum { FREED_KEY = 1 };

/* The images that share blocks with one, for as long as those are not settled. */
typedef struct image_family {
    struct image_blocks *parent;
    yprof_map freed; /* what it has freed of the parent's: a key to the bytes of its range + 1 */
    YPROF_ARRAY(fork_link) forks;
    bool exiting;

    /* What it has from ancestors that have ended, apart from the blocks that passed to it. */
    sorted_blocks inherited;
    bool disinherited; /* there were too many of those to keep */

    /* The blocks that an exiting image left for its heir to judge, until a snapshot has: a key to
     * an index + 1 of the heap's `deferred_verdicts`. */
    yprof_map unjudged;
} image_family;

typedef struct image_blocks {
    bool ended;
    uint32_t thread; /* the first with an event */
    int64_t end_time;
    byte_level level;
    uint64_t prepared_for; /* the heap's `batches` when `live` was last prepared for one */
    image_family family;
    live_set live;
    YPROF_ARRAY(moving_block) moving;
} image_blocks;

typedef struct sink_row {
    yprof_cell time, bytes, address, stack, thread, weight;
} sink_row;

enum { SINK_ALLOCS, SINK_FREES, SINK_TABLES };

struct yprof_heap {
    recorder *recorder;
    uint32_t flags;
    int64_t time;  /* of the latest event */
    uint64_t rows; /* the number of blocks so far */
    uint64_t batches;
    context_index contexts;
    change_batch changes;           /* empty between calls of heap_apply */
    struct heap_pipeline *pipeline; /* while it is the caller of heap_apply */
    bool refused;                   /* declared beyond MAX_HEAPS */
    bool indexed;                   /* blocks may have ranges or scopes */
    bool follows_forks;
    bool leaking;                                  /* some block of the ending image is left */
    YPROF_ARRAY(image_blocks *) images, by_thread; /* NULL until their first event */
    YPROF_ARRAY(sink_row) sink_rows[SINK_TABLES];
    struct {
        yprof_table *reach, *chains, *suppressions;
    } tables; /* of snapshots; NULL until they are needed */
    YPROF_ARRAY(verdict) deferred_verdicts;
    heap_writer writer; /* last, since another thread may be changing it */
};

static inline bool has_flag(const yprof_heap *heap, uint32_t flag)
{
    return heap->flags & flag;
}

/* NULL if the thread has had no event yet, or its image has ended. */
static inline image_blocks *running_image(const yprof_heap *heap, uint32_t thread)
{
    image_blocks *image = thread < heap->by_thread.count ? heap->by_thread.items[thread] : NULL;
    return image && !image->ended ? image : NULL;
}

static inline bool has_inherited(const image_blocks *image)
{
    return image->family.parent || image->family.inherited.count;
}

/* Whether a child that was forked at this row has the block too. */
static inline bool is_shared(const live_block *block, uint64_t rows)
{
    return block->row < rows || block->owner & 1;
}

/* Empties `changes`. The second also waits until the writer has them. */
void heap_pass_changes_on(yprof_heap *heap);
void heap_write_changes(yprof_heap *heap);

/* For this many more changes, at most PREFETCH_BATCH. */
static inline void heap_make_space(yprof_heap *heap, size_t count)
{
    if (change_count(&heap->changes) + count > heap->changes.capacity)
        heap_pass_changes_on(heap);
}

/* The context's number, which it gets if it is new. Ids that name nothing count as 0. */
uint32_t heap_add_context(yprof_heap *heap, uint32_t stack, uint32_t type, bool carried,
                          uint32_t id);

void heap_end_image(yprof_heap *heap, uint32_t image, int64_t time);

/* The blocks of the thread's image; NULL if that is not running. */
image_blocks *heap_blocks_of(yprof_heap *heap, uint32_t thread);
/* Ends the blocks that an ended image has in common with its heir: those from before `rows`, and
 * the carried ones. Those that the heir has not freed go on as its own. */
void heap_pass_blocks(yprof_heap *heap, image_blocks *ended, image_blocks *heir, uint64_t rows);
/* Before the child's parent is settled: copies what snapshots will need to know of its blocks. */
void heap_keep_inherited(const yprof_heap *heap, image_blocks *child, bool is_heir);
void heap_leak_blocks(yprof_heap *heap, image_blocks *ended);
/* Stores the deferred verdicts on the blocks that an ended image is left with. */
void heap_judge_leftovers(yprof_heap *heap, image_blocks *ended);

/* The fork whose child would go on with the image's blocks, if that ended now. */
const fork_link *inheritance_next_heir(const image_blocks *image);
/* The child must have a parent. */
fork_link *inheritance_link(const image_blocks *child);
/* A child frees a key, or with `bytes` a range, that is not its own. */
void inheritance_note_free(image_blocks *child, uint64_t key, uint64_t bytes);

/* Keeps an allocation or a free for the batch sinks, until heap_send_rows. */
void heap_queue_row(yprof_heap *heap, int table, uint64_t key, const live_block *block);
void heap_send_rows(yprof_heap *heap);

#endif
