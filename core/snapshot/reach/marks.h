/* Decides each block's reach and holder, from the pointers in the roots and the graph. */
#ifndef CORE_SNAPSHOT_REACH_MARKS_H
#define CORE_SNAPSHOT_REACH_MARKS_H

#include "snapshot/reach/graph.h"
#include "snapshot/reach/holders.h"

/* Roots are marked in this order, and share blocks only within a rank. So a cache is its global's,
 * even while a stack slot points into it. */
typedef enum root_rank {
    RANK_DATA,     /* globals, TLS and the program's mappings */
    RANK_STACK,    /* with the registers */
    RANK_OTHER,    /* all other memory, which is read only if blocks are left */
    RANK_DOUBTFUL, /* see found_pointer */
} root_rank;

typedef enum mark_state {
    UNREACHED,
    DOUBTFUL, /* a doubtful pointer leads here, which is followed last */
    REACHED,
    VISITED, /* unreachable, while those are told apart */
    INDIRECT,
    LOST,
} mark_state;

enum { MAX_DEPTH = 7 };

typedef struct block_mark {
    /* The pointer that first led here lies in this block or, at depth 0, this holder. For an
     * unreachable block, `parent` is the LOST one that it is, or hangs from. */
    uint32_t parent, offset;
    uint32_t holder : HOLDER_BITS;
    uint32_t state : 3;
    uint32_t rank : 2;
    uint32_t depth : 3; /* the blocks before it in its chain, up to MAX_DEPTH */
} block_mark;

/* A pointer whose block's mark is on its way from memory. */
typedef struct arrival {
    uint32_t parent, holder, depth; /* as in the mark */
    edge to;
} arrival;

enum { MAX_ARRIVALS = 64 };

typedef YPROF_ARRAY(uint32_t) block_numbers;

typedef struct marks {
    graph *graph;
    holders *holders;
    block_mark *of; /* by block */
    size_t reached;
    root_rank rank;
    block_numbers level, queue, doubtful;
    size_t arrival_count;
    arrival arrivals[MAX_ARRIVALS];
} marks;

void marks_open(marks *self, graph *pointers, holders *roots);
/* Leaves only `of`, for the caller to free. */
void marks_close(marks *self);

/* A pointer in a root of the current `rank`. */
void marks_add_root(marks *self, uint32_t holder_number, edge to);
/* Follows the pointers from what has been added. */
void marks_spread(marks *self);
/* After the last root: leaves every block REACHED, INDIRECT or LOST. */
void marks_finish(marks *self);

#endif
