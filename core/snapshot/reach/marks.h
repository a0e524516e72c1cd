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

typedef struct block_mark {
    /* The pointer that first led here lies in this block or, with `from_root`, this holder. */
    uint32_t parent, offset;
    uint32_t holder;
    uint8_t state, rank;
    bool from_root;
} block_mark;

typedef struct marks {
    graph *graph;
    holders *holders;
    block_mark *of; /* by block */
    size_t reached;
    root_rank rank;
    YPROF_ARRAY(uint32_t) queue, doubtful;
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
