#include "snapshot/reach/marks.h"

enum { PREFETCH_DISTANCE = 8 };

void marks_open(marks *self, graph *pointers, holders *roots)
{
    *self = (marks){pointers, roots, YPROF_NEW(block_mark, pointers->target->index.count)};
}

void marks_close(marks *self)
{
    YPROF_RELEASE(&self->queue);
    YPROF_RELEASE(&self->doubtful);
}

/* ---- What is reachable ---- */

/* A block is queued at most twice: when it gets a holder, and when it becomes shared. */
static inline void meet(marks *self, block_mark arriving, edge to)
{
    block_mark *mark = &self->of[to.block];
    const bool is_certain = !to.doubtful || self->rank == RANK_DOUBTFUL;
    arriving.offset = to.offset;
    arriving.rank = (uint8_t)self->rank;
    if (mark->state != REACHED && is_certain) {
        arriving.state = REACHED;
        *mark = arriving;
        self->reached++;
        YPROF_PUSH(&self->queue, to.block);
    } else if (mark->state == UNREACHED) {
        arriving.state = DOUBTFUL;
        *mark = arriving;
        YPROF_PUSH(&self->doubtful, to.block);
    } else if (is_certain && mark->holder != arriving.holder && mark->holder != SHARED_HOLDER &&
               mark->rank == self->rank && self->rank < RANK_OTHER &&
               !holders_join(self->holders, mark->holder, arriving.holder)) {
        mark->holder = SHARED_HOLDER;
        YPROF_PUSH(&self->queue, to.block);
    }
}

void marks_add_root(marks *self, uint32_t holder_number, edge to)
{
    meet(self, (block_mark){holder_number, .holder = holder_number, .from_root = true}, to);
}

static inline void follow(void *context, uint32_t from, edge to)
{
    marks *self = context;
    meet(self, (block_mark){from, .holder = self->of[from].holder}, to);
}

/* Breadth first, which keeps the chains short, and tells ahead which memory is needed. */
void marks_spread(marks *self)
{
    const graph *pointers = self->graph;
    for (size_t i = 0; i < self->queue.count; i++) {
        if (i + (size_t)2 * PREFETCH_DISTANCE < self->queue.count) {
            const uint32_t *ahead = &self->queue.items[i + PREFETCH_DISTANCE];
            __builtin_prefetch(&pointers->lists[ahead[PREFETCH_DISTANCE]]);
            if (pointers->lists[*ahead].count)
                __builtin_prefetch(&pointers->edges.items[pointers->lists[*ahead].first]);
        }
        graph_visit(self->graph, self->queue.items[i], follow, self);
    }
    self->queue.count = 0;
}

static void follow_doubtful(marks *self)
{
    self->rank = RANK_DOUBTFUL;
    YPROF_EACH (block, &self->doubtful) {
        block_mark arriving = self->of[*block];
        if (!arriving.from_root)
            arriving.holder = self->of[arriving.parent].holder;
        meet(self, arriving, (edge){*block, .offset = arriving.offset});
    }
    marks_spread(self);
}

/* ---- What is lost ---- */

static inline void visit_unreached(void *context, uint32_t from, edge to)
{
    (void)from;
    marks *self = context;
    if (self->of[to.block].state == UNREACHED) {
        self->of[to.block].state = VISITED;
        YPROF_PUSH(&self->queue, to.block);
    }
}

static inline void visit_indirect(void *context, uint32_t from, edge to)
{
    (void)from;
    marks *self = context;
    if (self->of[to.block].state == VISITED) {
        self->of[to.block].state = INDIRECT;
        YPROF_PUSH(&self->queue, to.block);
    }
}

__attribute__((always_inline)) static inline void walk_from(marks *self, uint32_t block,
                                                            mark_state state, edge_fn *visit)
{
    self->of[block].state = (uint8_t)state;
    graph_visit(self->graph, block, visit, self);
    while (self->queue.count)
        graph_visit(self->graph, self->queue.items[--self->queue.count], visit, self);
}

/* No walk leads to where a later one starts. So in reverse order, a start that has not been
 * reached has nothing that leads to it, except its own cycle. */
static void find_lost(marks *self)
{
    YPROF_ARRAY(uint32_t) starts = {0};
    for (uint32_t block = 0; block < self->graph->target->index.count; block++) {
        if (self->of[block].state == UNREACHED) {
            YPROF_PUSH(&starts, block);
            walk_from(self, block, VISITED, visit_unreached);
        }
    }
    for (size_t i = starts.count; i--;)
        if (self->of[starts.items[i]].state == VISITED)
            walk_from(self, starts.items[i], LOST, visit_indirect);
    YPROF_RELEASE(&starts);
}

void marks_finish(marks *self)
{
    follow_doubtful(self);
    if (self->reached < self->graph->target->index.count)
        find_lost(self);
}
