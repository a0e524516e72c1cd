#include "heap/heap_state.h"

/* A batch of this many stays in the first cache on its way to the writer. */
enum { CACHED_CHANGES = 256 };

void heap_queue_row(yprof_heap *heap, int table, uint64_t key, const live_block *block)
{
    YPROF_PUSH(
        &heap->sink_rows[table],
        {heap->time, has_flag(heap, YPROF_HEAP_NO_SIZES) ? YPROF_NIL : (yprof_cell)block->bytes,
         has_flag(heap, YPROF_HEAP_NO_ADDRESSES) ? YPROF_NIL : (yprof_cell)key,
         context_of(&heap->contexts, block->context).stack, block->owner / 2, block->weight});
}

void heap_send_rows(yprof_heap *heap)
{
    static const char *const tables[SINK_TABLES] = {"allocs", "frees"};
    static const yprof_column columns[WIDTH(sink_row)] = {
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
        {"address", YPROF_INT, YPROF_UNIT_ADDRESS},
        {"stack", YPROF_STACK},
        {"thread", YPROF_THREAD},
        {"weight", YPROF_INT, YPROF_UNIT_COUNT},
    };
    recorder *owner = heap->recorder;
    if (!owner->heap_sink)
        return;
    for (int table = 0; table < SINK_TABLES; table++) {
        recorder_send(owner, owner->heap_sink,
                      (yprof_batch){.table = tables[table],
                                    .heap = names_text(owner->names, heap->writer.state.name),
                                    .columns = columns,
                                    .column_count = YPROF_COUNT(columns),
                                    .rows = heap->sink_rows[table].count},
                      (const yprof_cell *)heap->sink_rows[table].items);
        heap->sink_rows[table].count = 0;
    }
}

void heap_visit_totals(recorder *self, yprof_totals_fn *visit, void *context)
{
    YPROF_EACH (heap, &self->heaps) {
        const heap_writer *written = &(*heap)->writer;
        for (uint32_t id = 0; id < written->totals[TOTALS_BY_STACK].count; id++) {
            const context_row row = context_of(&(*heap)->contexts, id);
            const running_totals *totals = &written->totals[TOTALS_BY_STACK].items[id];
            const amount allocated = row.carried ? (amount){0} : totals->allocated;
            const amount live = live_in(totals);
            visit(context, self->names,
                  &(yprof_totals){names_text(self->names, written->state.name), (uint32_t)row.stack,
                                  (uint32_t)row.type, (int64_t)allocated.count,
                                  (int64_t)allocated.bytes, (int64_t)live.count,
                                  (int64_t)live.bytes, written->state.sample});
        }
    }
}

static int64_t heap_save(yprof_heap *heap)
{
    if (!heap->refused)
        heap_writer_save(&heap->writer);
    return heap->writer.time;
}

static void heap_save_totals(yprof_heap *heap)
{
    if (!heap->refused)
        heap_writer_save_totals(&heap->writer, &heap->contexts);
}

static uint64_t heap_held_cost(const yprof_heap *heap)
{
    return heap->writer.buffered_frees * FREE_COST;
}

static uint64_t heap_totals_cost(const yprof_heap *heap)
{
    const size_t keys =
        heap->writer.totals[TOTALS_BY_STACK].count + heap->writer.totals[TOTALS_BY_THREAD].count;
    return keys * TOTALS_KINDS * ROW_COST(totals_row) + CURVES_COST;
}

static void heap_destroy(yprof_heap *heap)
{
    YPROF_EACH (image, &heap->images) {
        if (*image) {
            live_clear(&(*image)->live, NULL, NULL, false);
            YPROF_RELEASE(&(*image)->moving);
            YPROF_RELEASE(&(*image)->family.forks);
            YPROF_RELEASE(&(*image)->family.inherited);
            yprof_map_release(&(*image)->family.freed);
            yprof_map_release(&(*image)->family.unjudged);
        }
        free(*image);
    }
    YPROF_RELEASE(&heap->images);
    YPROF_RELEASE(&heap->by_thread);
    YPROF_RELEASE(&heap->deferred_verdicts);
    for (int table = 0; table < SINK_TABLES; table++)
        YPROF_RELEASE(&heap->sink_rows[table]);
    contexts_release(&heap->contexts);
    change_batch_release(&heap->changes);
    heap_writer_close(&heap->writer);
    free(heap);
}

yprof_heap *heap_declare(recorder *owner, const yprof_heap_info *info)
{
    static const heap_calls calls = {heap_end_image, heap_save,        heap_save_totals,
                                     heap_held_cost, heap_totals_cost, heap_destroy};
    owner->heap_calls = &calls;
    const uint32_t name = names_intern(owner->names, info->name);
    YPROF_EACH (known, &owner->heaps)
        if ((*known)->writer.state.name == name || (*known)->refused)
            return *known;
    yprof_heap *heap = YPROF_NEW(yprof_heap, 1);
    heap->recorder = owner;
    heap->flags = info->flags;
    heap->changes = change_batch_new(CACHED_CHANGES);
    heap->indexed = info->flags & YPROF_HEAP_RANGES;
    heap->refused = owner->heaps.count == MAX_HEAPS;
    if (!heap->refused)
        heap_writer_open(&heap->writer, owner, info);
    YPROF_PUSH(&owner->heaps, heap);
    return heap;
}
