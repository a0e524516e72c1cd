/* The pointers between blocks. All blocks are read once, in the order of their addresses, since
 * following pointers through another process would take a system call for each. */
#ifndef CORE_SNAPSHOT_REACH_GRAPH_H
#define CORE_SNAPSHOT_REACH_GRAPH_H

#include <stdatomic.h>

#include "snapshot/reach/scanner.h"

typedef struct edge {
    uint32_t block : 31;
    uint32_t doubtful : 1;
    uint32_t offset; /* of the pointer in its own block; at most UINT32_MAX */
} edge;

/* A block's edges. A single one lies here, which halves the cache misses along a linked list. */
typedef struct edge_list {
    uint32_t has_one : 1;
    uint32_t count : 31; /* with `has_one`, the block that it leads to */
    uint32_t first;      /* in the edges of the block's part; with `has_one`, its offset */
} edge_list;

/* The count of a block that is read again whenever it is visited. That bounds the graph's size by
 * the number of blocks. */
enum { EDGES_NOT_KEPT = INT32_MAX };

typedef YPROF_ARRAY(edge) edges;

typedef struct graph {
    scanned_process *target;
    const memory_ranges *usable; /* where bytes past a block's requested size may be in use */
    scanner *scanner;            /* free for others to use, between visits */
    edge_list *lists;            /* by block */

    /* The blocks are cut into parts, which several threads read. */
    unsigned part_bits; /* the log of a part's size */
    size_t part_count;
    edges *parts;
    atomic_size_t edge_count; /* of all parts, while they are read */
} graph;

/* `usable` is NULL for a program that keeps to the requested sizes. */
void graph_build(graph *self, scanned_process *target, const memory_ranges *usable);
void graph_release(graph *self);

typedef void edge_fn(void *context, uint32_t from, edge to);

void graph_visit_by_reading(graph *self, uint32_t block, edge_fn *visit, void *context);

static inline const edge *graph_edges(const graph *self, uint32_t block, edge_list list)
{
    return &self->parts[block >> self->part_bits].items[list.first];
}

/* `visit` must not visit another block. */
__attribute__((always_inline)) static inline void graph_visit(graph *self, uint32_t block,
                                                              edge_fn *visit, void *context)
{
    const edge_list list = self->lists[block];
    if (list.has_one)
        visit(context, block, (edge){list.count, .offset = list.first});
    else if (list.count == EDGES_NOT_KEPT)
        graph_visit_by_reading(self, block, visit, context);
    else
        for (uint32_t i = 0; i < list.count; i++)
            visit(context, block, graph_edges(self, block, list)[i]);
}

static inline uint32_t clamped_offset(uint64_t offset)
{
    return (uint32_t)YPROF_MIN(offset, UINT32_MAX);
}

#endif
