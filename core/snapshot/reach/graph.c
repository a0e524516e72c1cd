#include "snapshot/reach/graph.h"

#include "base/parallel.h"
#include "snapshot/reach/range_sets.h"

/* A block keeps its edges if it has few, or while all blocks together have few. */
enum { FEW_EDGES = 16, MEAN_EDGES = 8, SPARE_EDGES = 1 << 21, MAX_EDGES = EDGES_NOT_KEPT - 1 };

enum { RECENT_EDGES = 1024 };

/* A part has at least this many written bytes, which take about a millisecond. */
enum { MIN_PART_BYTES = 2 << 20, MAX_PARTS = 256 };

/* No allocator's size classes lie further apart than a quarter, or 32 bytes for small blocks. */
static uint64_t usable_end(const graph *self, uint32_t block)
{
    const block_index *index = &self->target->index;
    const sorted_block *each = &index->blocks[block];
    const uint64_t requested_end = each->address + each->block.bytes;
    const memory_range *around = self->usable ? ranges_at(self->usable, each->address) : NULL;
    if (!around || around->end < requested_end)
        return requested_end;
    const uint64_t end = YPROF_MIN(requested_end + each->block.bytes / 4 + 32, around->end);
    return block + 1 < index->count ? YPROF_MIN(end, each[1].address) : end;
}

static void add_block(const graph *self, scanner *reader, uint32_t block)
{
    const sorted_block *each = &self->target->index.blocks[block];
    scanner_add(reader, block, (memory_range){each->address, usable_end(self, block)},
                each->address + each->block.bytes);
}

static edge edge_of(const graph *self, const found_pointer *pointer)
{
    const uint64_t start = self->target->index.blocks[pointer->source].address;
    return (edge){pointer->block, pointer->doubtful, clamped_offset(pointer->at - start)};
}

typedef struct part_reader {
    graph *graph;
    edges edges;
    size_t other_edges;            /* those of the other parts, not long ago */
    uint64_t recent[RECENT_EDGES]; /* by the low bits of their blocks */
} part_reader;

/* An arena of small objects points into the same few blocks again and again. Only the first such
 * pointer counts, or the first that is not doubtful. */
static bool repeats_edge(part_reader *self, const found_pointer *pointer)
{
    const uint64_t pair = (uint64_t)(pointer->source + 1) << 32 | (uint64_t)pointer->block << 1;
    uint64_t *recent = &self->recent[pointer->block % RECENT_EDGES];
    if (*recent - pair <= pointer->doubtful)
        return true;
    *recent = pair | pointer->doubtful;
    return false;
}

static void keep_edge(part_reader *self, edge_list *list, edge added)
{
    if (!list->has_one && !list->count) {
        if (!added.doubtful) {
            /* Stored whole: setting its bit fields one by one stalls. */
            memcpy(list, &(edge_list){true, added.block, added.offset}, sizeof *list);
            return;
        }
        list->first = (uint32_t)self->edges.count;
    } else if (list->has_one) {
        YPROF_PUSH(&self->edges, {list->count, .offset = list->first});
        *list = (edge_list){false, 1, (uint32_t)self->edges.count - 1};
    } else if (list->count == EDGES_NOT_KEPT) {
        return;
    }
    const size_t budget = (size_t)self->graph->target->index.count * MEAN_EDGES + SPARE_EDGES;
    if (self->other_edges + self->edges.count >=
        (list->count < FEW_EDGES ? MAX_EDGES : YPROF_MIN(budget, MAX_EDGES))) {
        self->edges.count = list->first;
        list->count = EDGES_NOT_KEPT;
    } else {
        YPROF_PUSH(&self->edges, added);
        list->count++;
    }
}

static void keep_edges(void *context, const found_pointer *pointers, size_t count)
{
    part_reader *self = context;
    graph *whole = self->graph;
    const size_t before = self->edges.count;
    self->other_edges = whole->edge_count - before;
    for (const found_pointer *each = pointers; each < pointers + count; each++)
        if (each->block != each->source && !repeats_edge(self, each))
            keep_edge(self, &whole->lists[each->source], edge_of(whole, each));
    if (self->edges.count != before)
        whole->edge_count += self->edges.count - before;
}

static void read_part(void *context, size_t part)
{
    graph *self = context;
    part_reader found = {self};
    scanner *reader = part ? scanner_new(self->target) : self->scanner;
    scanner_begin(reader, keep_edges, &found);
    const size_t end = YPROF_MIN((part + 1) << self->part_bits, self->target->index.count);
    for (size_t block = part << self->part_bits; block < end; block++)
        add_block(self, reader, (uint32_t)block);
    scanner_finish(reader);
    scanner_begin(reader, NULL, NULL);
    if (part)
        scanner_free(reader);
    self->parts[part] = found.edges;
}

static void cut_into_parts(graph *self)
{
    uint64_t written = 0;
    YPROF_EACH (range, &self->target->written)
        written += range->end - range->start;
    const size_t wanted = YPROF_MIN(written / MIN_PART_BYTES + 1, MAX_PARTS);
    const size_t last_block = self->target->index.count - 1;
    while (last_block >> self->part_bits >= wanted)
        self->part_bits++;
    self->part_count = (last_block >> self->part_bits) + 1;
    self->parts = YPROF_NEW(edges, self->part_count);
}

void graph_build(graph *self, scanned_process *target, const memory_ranges *usable)
{
    *self = (graph){target, usable, scanner_new(target),
                    YPROF_NEW_TABLE(edge_list, target->index.count)};
    cut_into_parts(self);
    parallel_for(self->part_count, read_part, self);
}

void graph_release(graph *self)
{
    scanner_free(self->scanner);
    free(self->lists);
    for (size_t part = 0; part < self->part_count; part++)
        YPROF_RELEASE(&self->parts[part]);
    free(self->parts);
}

typedef struct visitor {
    const graph *graph;
    edge_fn *visit;
    void *context;
} visitor;

static void visit_edges(void *context, const found_pointer *pointers, size_t count)
{
    const visitor *self = context;
    for (const found_pointer *each = pointers; each < pointers + count; each++)
        if (each->block != each->source)
            self->visit(self->context, each->source, edge_of(self->graph, each));
}

void graph_visit_by_reading(graph *self, uint32_t block, edge_fn *visit, void *context)
{
    visitor each = {self, visit, context};
    scanner_begin(self->scanner, visit_edges, &each);
    add_block(self, self->scanner, block);
    scanner_finish(self->scanner);
    scanner_begin(self->scanner, NULL, NULL);
}
