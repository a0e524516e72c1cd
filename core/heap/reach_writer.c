#include "heap/reach_writer.h"

#include "heap/heap_state.h"
#include "heap/sorted_leaves.h"

enum { MAX_CHAINS = 16, CHAIN_ENDS = 6 /* the links that are kept at each end of a chain */ };

/* The blocks that have one verdict. */
typedef struct tally {
    amount sum;
    verdict verdict;
    size_t first_id;
    uint32_t holder;
    uint32_t deferred;        /* an index + 1 of the heap's `deferred_verdicts`, or 0 */
    yprof_cell stored_holder; /* 0 until a mark needs it */
} tally;

typedef struct holder_state {
    uint32_t name, kind, module, root; /* strings of the recorder's names */
    uint64_t bytes;
    const tally *heaviest;
} holder_state;

struct reach_writer {
    yprof_heap *heap;
    reach_snapshot snapshot;
    image_blocks *image;
    const fork_link *heir;
    YPROF_ARRAY(holder_state) holders;
    YPROF_ARRAY(tally) tallies;
    yprof_map tally_of; /* an index + 1 */
    size_t targets[MAX_CHAINS];
    uint32_t target_holders[MAX_CHAINS];
};

/* The recorder's tables of these names, declared on first use. NULL if a source took the name. */
static yprof_table *list_table(recorder *owner, yprof_table **table, const char *name,
                               const yprof_column *columns, size_t count)
{
    const yprof_table_info info = {sizeof info, name, columns, count, YPROF_TABLE_LIST};
    yprof_error error;
    if (!*table && !(*table = recorder_declare(owner, &info, &error)))
        recorder_incomplete(owner, error.text, 0);
    return *table;
}

static yprof_cell text_or_nil(uint32_t string)
{
    return string ? string : YPROF_NIL;
}

reach_writer *reach_writer_open(yprof_heap *heap, const reach_snapshot *snapshot)
{
    reach_writer *self = YPROF_NEW(reach_writer, 1);
    self->heap = heap;
    self->snapshot = *snapshot;
    self->image = heap_blocks_of(heap, snapshot->thread);
    self->heir = self->image && snapshot->exiting ? inheritance_next_heir(self->image) : NULL;
    return self;
}

uint32_t reach_writer_add_holder(reach_writer *self, holder_kind kind, const char *name,
                                 const char *module)
{
    static const char *const kind_names[] = {"shared", "global", "stack", "tls", "mapping"};
    yprof_names *names = self->heap->recorder->names;
    const char *slash = module ? strrchr(module, '/') : NULL;
    YPROF_PUSH(&self->holders,
               {names_intern(names, kind == HOLDER_SHARED ? "(shared)" : name),
                names_intern(names, kind_names[kind]),
                names_intern(names, slash ? slash + 1 : module), names_intern(names, name)});
    return (uint32_t)self->holders.count - 1;
}

static void mark_block(reach_writer *self, tally *group, const live_block *block)
{
    recorder *owner = self->heap->recorder;
    if (group->verdict.holder && !group->stored_holder)
        group->stored_holder = recorder_text(owner, group->verdict.holder);
    if (recorder_reserve(owner, ROW_COST(mark_row)))
        STREAM_ADD(self->heap->writer.parts[PART_REACH], mark_row, (yprof_cell)block->row,
                   group->verdict.reach, group->stored_holder);
}

static void add_tally(reach_writer *self, const sorted_block *block, size_t id, block_reach reach,
                      uint32_t cause, bool deferred)
{
    tally added = {.verdict = {self->snapshot.index, self->snapshot.thread, block->stack, reach},
                   .first_id = id};
    if (reach == REACH_REACHABLE) {
        const holder_state *holder = &self->holders.items[cause];
        added.holder = cause;
        added.verdict.holder = holder->name;
        added.verdict.holder_kind = holder->kind;
        added.verdict.module = holder->module;
        added.verdict.root = holder->root;
    } else {
        added.verdict.leak = cause;
    }
    if (deferred) {
        YPROF_PUSH(&self->heap->deferred_verdicts, added.verdict);
        added.deferred = (uint32_t)self->heap->deferred_verdicts.count;
    }
    YPROF_PUSH(&self->tallies, added);
}

void reach_writer_add_block(reach_writer *self, const sorted_block *block, size_t id,
                            block_reach reach, uint32_t cause)
{
    /* Such a block passes to the child, which may still have a pointer to it. */
    const bool deferred = self->heir && is_shared(&block->block, self->heir->rows);
    const uint64_t key = (uint64_t)block->stack << 32 | cause << 3 | reach << 1 | deferred;
    uint64_t *slot = yprof_map_slot(&self->tally_of, key);
    if (!*slot) {
        add_tally(self, block, id, reach, cause, deferred);
        *slot = self->tallies.count;
    }
    tally *group = &self->tallies.items[*slot - 1];
    add_amount(&group->sum, amount_of(&block->block));
    if (deferred) {
        *yprof_map_slot(&self->image->family.unjudged, block->address) = group->deferred;
        return;
    }
    if (self->image && self->image->family.unjudged.count)
        yprof_map_remove(&self->image->family.unjudged, block->address);
    mark_block(self, group, &block->block);
}

static void weigh_holders(reach_writer *self)
{
    YPROF_EACH (each, &self->tallies) {
        if (each->verdict.reach != REACH_REACHABLE)
            continue;
        holder_state *holder = &self->holders.items[each->holder];
        holder->bytes += each->sum.bytes;
        if (!holder->heaviest || each->sum.bytes > holder->heaviest->sum.bytes)
            holder->heaviest = each;
    }
}

const size_t *reach_writer_targets(reach_writer *self, size_t *count)
{
    weigh_holders(self);
    for (*count = 0; *count < MAX_CHAINS; ++*count) {
        holder_state *largest = NULL;
        YPROF_EACH (each, &self->holders)
            if (each->heaviest && (!largest || each->bytes > largest->bytes))
                largest = each;
        if (!largest)
            break;
        self->targets[*count] = largest->heaviest->first_id;
        self->target_holders[*count] = largest->heaviest->holder;
        largest->heaviest = NULL;
    }
    return self->targets;
}

void reach_writer_add_chain(reach_writer *self, size_t target, const chain_link *links,
                            size_t count)
{
    static const yprof_column columns[] = {
        {"snapshot"},
        {"thread", YPROF_THREAD},
        {"holder", YPROF_STRING},
        {"holder_module", YPROF_STRING},
        {"root", YPROF_STRING},
        {"position"},
        {"offset"},
        {"address", YPROF_INT, YPROF_UNIT_ADDRESS},
        {"bytes", YPROF_INT, YPROF_UNIT_BYTES},
        {"stack", YPROF_STACK},
    };
    recorder *owner = self->heap->recorder;
    yprof_table *table =
        list_table(owner, &self->heap->tables.chains, "chains", columns, YPROF_COUNT(columns));
    const holder_state *holder = &self->holders.items[self->target_holders[target]];
    for (size_t i = 0; table && i < count; i++) {
        if (i == CHAIN_ENDS)
            i = YPROF_MAX(i, count - CHAIN_ENDS);
        const yprof_cell row[YPROF_COUNT(columns)] = {self->snapshot.index,
                                                      self->snapshot.thread,
                                                      holder->name,
                                                      text_or_nil(holder->module),
                                                      holder->root,
                                                      (yprof_cell)i + 1,
                                                      (yprof_cell)links[i].offset,
                                                      (yprof_cell)links[i].address,
                                                      (yprof_cell)links[i].bytes,
                                                      links[i].stack};
        table_append(table, row, 1);
    }
}

void reach_writer_add_suppressions(reach_writer *self, const char *text)
{
    static const yprof_column columns[] = {
        {"snapshot"}, {"thread", YPROF_THREAD}, {"text", YPROF_STRING}};
    recorder *owner = self->heap->recorder;
    yprof_table *table = list_table(owner, &self->heap->tables.suppressions, "suppressions",
                                    columns, YPROF_COUNT(columns));
    const yprof_cell row[] = {self->snapshot.index, self->snapshot.thread,
                              names_intern(owner->names, text)};
    if (table)
        table_append(table, row, 1);
}

static void save_totals(reach_writer *self)
{
    static const yprof_column columns[] = {
        {"snapshot"},
        {"thread", YPROF_THREAD},
        {"reach", YPROF_STRING},
        {"holder", YPROF_STRING},
        {"holder_kind", YPROF_STRING},
        {"holder_module", YPROF_STRING},
        {"root", YPROF_STRING},
        {"leak"},
        {"stack", YPROF_STACK},
        {"count", YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT},
        {"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
    };
    recorder *owner = self->heap->recorder;
    yprof_table *table =
        list_table(owner, &self->heap->tables.reach, "reach", columns, YPROF_COUNT(columns));
    if (!table)
        return;
    YPROF_ARRAY(yprof_cell) cells = {0};
    YPROF_EACH (each, &self->tallies) {
        const verdict *said = &each->verdict;
        const yprof_cell row[YPROF_COUNT(columns)] = {
            said->snapshot,
            said->thread,
            names_intern(owner->names, reach_name(said->reach)),
            text_or_nil(said->holder),
            text_or_nil(said->holder_kind),
            text_or_nil(said->module),
            text_or_nil(said->root),
            said->reach == REACH_REACHABLE ? YPROF_NIL : said->leak,
            said->stack,
            (yprof_cell)each->sum.count,
            (yprof_cell)each->sum.bytes};
        if (!each->deferred)
            YPROF_EXTEND(&cells, row, YPROF_COUNT(row));
    }
    table_append(table, cells.items, cells.count / YPROF_COUNT(columns));
    YPROF_RELEASE(&cells);
}

void reach_writer_close(reach_writer *self)
{
    save_totals(self);
    if (!recorder_is_full(self->heap->recorder))
        self->heap->writer.state.flags |= YPROF_HEAP_SCANNED;
    YPROF_RELEASE(&self->holders);
    YPROF_RELEASE(&self->tallies);
    yprof_map_release(&self->tally_of);
    free(self);
}

static void judge_leftover(void *context, uint64_t key, const live_block *block)
{
    reach_writer *self = context;
    const uint64_t deferred = yprof_map_get(&self->image->family.unjudged, key);
    const verdict *said = deferred ? &self->heap->deferred_verdicts.items[deferred - 1] : NULL;
    /* The heir may have another block at that address by now. */
    if (!said || said->stack != context_of(&self->heap->contexts, block->context).stack)
        return;
    uint64_t *slot = yprof_map_slot(&self->tally_of, deferred);
    if (!*slot) {
        YPROF_PUSH(&self->tallies, {.verdict = *said});
        *slot = self->tallies.count;
    }
    tally *group = &self->tallies.items[*slot - 1];
    add_amount(&group->sum, amount_of(block));
    mark_block(self, group, block);
}

/* An heir that is killed may have used the blocks to the last, so those stay without a reach. */
void heap_judge_leftovers(yprof_heap *heap, image_blocks *ended)
{
    const recorder *owner = heap->recorder;
    const yprof_cell ending =
        owner->images.items[recorder_thread_image(owner, ended->thread)].ending;
    if (!ended->family.unjudged.count || (ending != IMAGE_EXITED && ending != IMAGE_EXECED))
        return;
    reach_writer *self = YPROF_NEW(reach_writer, 1);
    *self = (reach_writer){heap, .image = ended};
    live_visit_sorted(&ended->live, judge_leftover, self);
    reach_writer_close(self);
}
