#include "snapshot/reach/marks.h"

enum { PREFETCH_DISTANCE = 8, WIDE_SHARE = 128, MIN_WIDE = 1024 };

void marks_open(marks *self, graph *pointers, holders *roots)
{
    *self = (marks){pointers, roots, YPROF_NEW_TABLE(block_mark, pointers->target->index.count)};
}

void marks_close(marks *self)
{
    YPROF_RELEASE(&self->level);
    YPROF_RELEASE(&self->queue);
    YPROF_RELEASE(&self->doubtful);
}

/* ---- What is reachable ---- */

static inline block_mark mark_of(const marks *self, const arrival *arriving, mark_state state)
{
    return (block_mark){arriving->parent, arriving->to.offset, arriving->holder, state,
                        self->rank,       arriving->depth};
}

/* A block is queued at most twice: when it gets a holder, and when it becomes shared. */
__attribute__((always_inline)) static inline void meet(marks *self, const arrival *arriving)
{
    const edge to = arriving->to;
    block_mark *mark = &self->of[to.block];
    const bool is_certain = !to.doubtful || self->rank == RANK_DOUBTFUL;
    if (mark->state != REACHED && is_certain) {
        *mark = mark_of(self, arriving, REACHED);
        self->reached++;
        YPROF_PUSH(&self->queue, to.block);
    } else if (mark->state == UNREACHED) {
        *mark = mark_of(self, arriving, DOUBTFUL);
        YPROF_PUSH(&self->doubtful, to.block);
    } else if (is_certain && mark->holder != arriving->holder && mark->holder != SHARED_HOLDER &&
               mark->rank == self->rank && self->rank < RANK_OTHER &&
               !holders_join(self->holders, mark->holder, arriving->holder)) {
        mark->holder = SHARED_HOLDER;
        YPROF_PUSH(&self->queue, to.block);
    }
}

static void meet_arrivals(marks *self)
{
    for (size_t i = 0; i < self->arrival_count; i++)
        meet(self, &self->arrivals[i]);
    self->arrival_count = 0;
}

static inline void arrive(marks *self, arrival arriving)
{
    const edge to = arriving.to;
    __builtin_prefetch(&self->of[to.block], true);
    /* Along a list there is nothing else to do while both arrive. */
    if (self->level.count <= (size_t)2 * PREFETCH_DISTANCE)
        __builtin_prefetch(&self->graph->lists[to.block]);
    self->arrivals[self->arrival_count++] = arriving;
    if (self->arrival_count == MAX_ARRIVALS)
        meet_arrivals(self);
}

void marks_add_root(marks *self, uint32_t holder_number, edge to)
{
    arrive(self, (arrival){holder_number, holder_number, 0, to});
}

static inline void follow(void *context, uint32_t from, edge to)
{
    marks *self = context;
    const block_mark *source = &self->of[from];
    arrive(self, (arrival){from, source->holder, source->depth + (source->depth < MAX_DEPTH), to});
}

/* gcc drops a call to a function that does nothing but prefetch. */
__attribute__((always_inline)) static inline void prefetch_after(const marks *self, size_t position)
{
    const graph *pointers = self->graph;
    if (position + (size_t)2 * PREFETCH_DISTANCE >= self->level.count)
        return;
    const uint32_t *ahead = &self->level.items[position + PREFETCH_DISTANCE];
    __builtin_prefetch(&pointers->lists[ahead[PREFETCH_DISTANCE]]);
    __builtin_prefetch(&self->of[*ahead]);
    const edge_list list = pointers->lists[*ahead];
    if (!list.has_one && list.count && list.count != EDGES_NOT_KEPT)
        __builtin_prefetch(graph_edges(pointers, *ahead, list));
}

static void sort_level(marks *self)
{
    const size_t words = self->graph->target->index.count / 64 + 1;
    uint64_t *bits = YPROF_NEW(uint64_t, words);
    YPROF_EACH (block, &self->level)
        bits[*block / 64] |= (uint64_t)1 << *block % 64;
    self->level.count = 0;
    for (size_t i = 0; i < words; i++)
        for (uint64_t rest = bits[i]; rest; rest &= rest - 1)
            self->level.items[self->level.count++] =
                (uint32_t)(i * 64) + (uint32_t)__builtin_ctzll(rest);
    free(bits);
}

/* Breadth first, which keeps the chains short. A wide level is taken in the order of memory. */
void marks_spread(marks *self)
{
    const size_t wide = self->graph->target->index.count / WIDE_SHARE + MIN_WIDE;
    for (meet_arrivals(self); self->queue.count; meet_arrivals(self)) {
        const block_numbers done = self->level;
        self->level = self->queue;
        self->queue = done;
        self->queue.count = 0;
        if (self->level.count >= wide)
            sort_level(self);
        for (size_t i = 0; i < self->level.count; i++) {
            prefetch_after(self, i);
            graph_visit(self->graph, self->level.items[i], follow, self);
        }
    }
}

static void follow_doubtful(marks *self)
{
    self->rank = RANK_DOUBTFUL;
    YPROF_EACH (block, &self->doubtful) {
        const block_mark mark = self->of[*block];
        const uint32_t holder_number = mark.depth ? self->of[mark.parent].holder : mark.holder;
        meet(self,
             &(arrival){mark.parent, holder_number, mark.depth, {*block, .offset = mark.offset}});
    }
    marks_spread(self);
}

/* ---- What is lost ---- */

static inline void visit_unreached(void *context, uint32_t from, edge to)
{
    (void)from;
    marks *self = context;
    if (self->of[to.block].state == UNREACHED && !to.doubtful) {
        self->of[to.block].state = VISITED;
        YPROF_PUSH(&self->queue, to.block);
    }
}

static inline void visit_indirect(void *context, uint32_t from, edge to)
{
    marks *self = context;
    if (self->of[to.block].state == VISITED && !to.doubtful) {
        self->of[to.block].parent = self->of[from].parent;
        self->of[to.block].state = INDIRECT;
        YPROF_PUSH(&self->queue, to.block);
    }
}

__attribute__((always_inline)) static inline void walk_from(marks *self, uint32_t block,
                                                            mark_state state, edge_fn *visit)
{
    self->of[block].state = state;
    self->of[block].parent = block;
    graph_visit(self->graph, block, visit, self);
    while (self->queue.count)
        graph_visit(self->graph, self->queue.items[--self->queue.count], visit, self);
}

/* No walk leads to where a later one starts. So in reverse order, a start that has not been
 * reached has nothing that leads to it, except its own cycle. */
static void find_lost(marks *self)
{
    block_numbers starts = {0};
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
