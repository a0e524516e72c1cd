#include "heap/reach_writer.h"

#include "heap/heap_state.h"

enum { MAX_CHAINS = 16, CHAIN_ENDS = 6 /* the links that are kept at each end of a chain */ };

/* The blocks of one context that have one reach and holder. */
typedef struct tally {
    amount sum;
    size_t first_id;
    uint32_t context, holder;
    block_reach reach;
} tally;

typedef struct holder_state {
    uint32_t name, module; /* strings of the recorder's names */
    holder_kind kind;
    yprof_cell stored_name; /* 0 until it has a block */
    uint64_t bytes;
    const tally *heaviest;
} holder_state;

struct reach_writer {
    yprof_heap *heap;
    reach_snapshot snapshot;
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
    self->heir = snapshot->exiting ? inheritance_next_heir(heap, snapshot->thread) : NULL;
    reach_writer_add_holder(self, HOLDER_SHARED, "(shared)", NULL);
    return self;
}

uint32_t reach_writer_add_holder(reach_writer *self, holder_kind kind, const char *name,
                                 const char *module)
{
    yprof_names *names = self->heap->recorder->names;
    const char *slash = module ? strrchr(module, '/') : NULL;
    YPROF_PUSH(&self->holders,
               {names_intern(names, name), names_intern(names, slash ? slash + 1 : module), kind});
    return (uint32_t)self->holders.count - 1;
}

static void mark_block(reach_writer *self, uint64_t row, block_reach reach, holder_state *holder)
{
    recorder *owner = self->heap->recorder;
    if (holder && !holder->stored_name)
        holder->stored_name = recorder_text(owner, holder->name);
    if (recorder_reserve(owner, ROW_COST(mark_row)))
        STREAM_ADD(self->heap->writer.parts[PART_REACH], mark_row, (yprof_cell)row, reach,
                   holder ? holder->stored_name : 0);
}

void reach_writer_add_block(reach_writer *self, const live_block *block, size_t id,
                            block_reach reach, uint32_t holder)
{
    /* Such a block passes to the child, whose own snapshot judges it. */
    if (self->heir && is_shared(block, self->heir->rows))
        return;
    const bool held = reach == REACH_REACHABLE;
    mark_block(self, block->row, reach, held ? &self->holders.items[holder] : NULL);
    const uint64_t key = (uint64_t)block->context << 32 | (held ? holder + REACH_KINDS : reach);
    uint64_t *slot = yprof_map_slot(&self->tally_of, key);
    if (!*slot) {
        YPROF_PUSH(&self->tallies, {{0}, id, block->context, holder, reach});
        *slot = self->tallies.count;
    }
    self->tallies.items[*slot - 1].sum += amount_of(block);
}

static void weigh_holders(reach_writer *self)
{
    YPROF_EACH (each, &self->tallies) {
        if (each->reach != REACH_REACHABLE)
            continue;
        holder_state *holder = &self->holders.items[each->holder];
        holder->bytes += each->sum[BYTES];
        if (!holder->heaviest || each->sum[BYTES] > holder->heaviest->sum[BYTES])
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

void reach_writer_add_chain(reach_writer *self, size_t target, const char *root,
                            const chain_link *links, size_t count)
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
    const uint32_t root_name = root ? names_intern(owner->names, root) : holder->name;
    for (size_t i = 0; table && i < count; i++) {
        if (i == CHAIN_ENDS)
            i = YPROF_MAX(i, count - CHAIN_ENDS);
        const yprof_cell row[YPROF_COUNT(columns)] = {self->snapshot.index,
                                                      self->snapshot.thread,
                                                      holder->name,
                                                      text_or_nil(holder->module),
                                                      root_name,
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
    static const char *const kind_names[] = {"shared", "global", "stack", "tls", "mapping"};
    static const yprof_column columns[] = {
        {"snapshot"},
        {"thread", YPROF_THREAD},
        {"reach", YPROF_STRING},
        {"holder", YPROF_STRING},
        {"holder_kind", YPROF_STRING},
        {"holder_module", YPROF_STRING},
        {"stack", YPROF_STACK},
        {"count", YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT},
        {"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
    };
    recorder *owner = self->heap->recorder;
    yprof_table *table =
        list_table(owner, &self->heap->tables.reach, "reach", columns, YPROF_COUNT(columns));
    if (!table)
        return;
    yprof_cell reaches[REACH_KINDS];
    yprof_cell kinds[YPROF_COUNT(kind_names)];
    for (block_reach reach = 0; reach < REACH_KINDS; reach++)
        reaches[reach] = names_intern(owner->names, reach_name(reach));
    for (size_t kind = 0; kind < YPROF_COUNT(kinds); kind++)
        kinds[kind] = names_intern(owner->names, kind_names[kind]);
    YPROF_ARRAY(yprof_cell) cells = {0};
    YPROF_EACH (each, &self->tallies) {
        const holder_state *holder =
            each->reach == REACH_REACHABLE ? &self->holders.items[each->holder] : NULL;
        const yprof_cell row[YPROF_COUNT(columns)] = {
            self->snapshot.index,
            self->snapshot.thread,
            reaches[each->reach],
            holder ? holder->name : YPROF_NIL,
            holder ? kinds[holder->kind] : YPROF_NIL,
            holder ? text_or_nil(holder->module) : YPROF_NIL,
            context_of(&self->heap->writer, each->context).stack,
            (yprof_cell)each->sum[COUNT],
            (yprof_cell)each->sum[BYTES]};
        YPROF_EXTEND(&cells, row, YPROF_COUNT(row));
    }
    table_append(table, cells.items, self->tallies.count);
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
