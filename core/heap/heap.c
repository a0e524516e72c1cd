#include "heap/heap_state.h"

void heap_tap(yprof_heap *heap, int table, uint64_t key, const live_block *block)
{
    YPROF_PUSH(&heap->tapped[table],
               {heap->books.time,
                has(heap, YPROF_HEAP_NO_SIZES) ? YPROF_NIL : (yprof_cell)block->bytes,
                has(heap, YPROF_HEAP_NO_ADDRESSES) ? YPROF_NIL : (yprof_cell)key,
                context_of(&heap->books, block->context).stack, block->owner / 2, block->weight});
}

void heap_send_tapped(yprof_heap *heap)
{
    static const char *const tables[TAPPED_TABLES] = {"allocs", "frees"};
    static const yprof_column columns[WIDTH(tapped_row)] = {
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
        {"address", YPROF_INT, YPROF_UNIT_ADDRESS},
        {"stack", YPROF_STACK},
        {"thread", YPROF_THREAD},
        {"weight", YPROF_INT, YPROF_UNIT_COUNT},
    };
    recorder *owner = heap->recorder;
    for (int table = 0; table < TAPPED_TABLES; table++) {
        recorder_send(owner, owner->tap_heaps,
                      (yprof_batch){.table = tables[table],
                                    .heap = names_text(owner->names, heap->books.state.name),
                                    .columns = columns,
                                    .column_count = YPROF_COUNT(columns),
                                    .rows = heap->tapped[table].count},
                      (const yprof_cell *)heap->tapped[table].items);
        heap->tapped[table].count = 0;
    }
}

void heap_visit_totals(recorder *self, yprof_totals_fn *visit, void *context)
{
    YPROF_EACH (heap, &self->heaps) {
        const ledger *books = &(*heap)->books;
        for (uint32_t id = 0; id < books->contexts.count; id++) {
            const context_row row = context_of(books, id);
            const tally *totals = &books->tallies[TOTALS_BY_STACK].items[id];
            const amount allocated = row.carried ? (amount){0} : totals->of[TOTALS_ALL];
            visit(context, self->names,
                  &(yprof_totals){names_text(self->names, books->state.name), (uint32_t)row.stack,
                                  (uint32_t)row.type, (int64_t)allocated[COUNT],
                                  (int64_t)allocated[BYTES], (int64_t)totals->live[COUNT],
                                  (int64_t)totals->live[BYTES], books->state.sample});
        }
    }
}

static int64_t heap_save(yprof_heap *heap, bool with_totals)
{
    if (!heap->refused)
        ledger_save(&heap->books, heap->recorder->streams.items[STREAM_HEAPS], with_totals);
    return heap->books.time;
}

static uint64_t heap_held_cells(const yprof_heap *heap, bool with_totals)
{
    const uint64_t totals = with_totals ? heap->books.contexts.count * TOTALS_KINDS : 0;
    return heap->books.held_deaths * WIDTH(death_row) + totals * WIDTH(totals_row);
}

static void heap_free(yprof_heap *heap)
{
    YPROF_EACH (image, &heap->images) {
        if (*image) {
            live_clear(&(*image)->live, NULL, NULL);
            YPROF_RELEASE(&(*image)->held);
        }
        free(*image);
    }
    YPROF_RELEASE(&heap->images);
    YPROF_RELEASE(&heap->by_thread);
    for (int table = 0; table < TAPPED_TABLES; table++)
        YPROF_RELEASE(&heap->tapped[table]);
    ledger_close(&heap->books);
    free(heap);
}

yprof_heap *heap_declare(recorder *owner, const yprof_heap_info *info)
{
    static const heap_calls calls = {heap_end_image, heap_save, heap_held_cells, heap_free};
    owner->heap_calls = &calls;
    const uint32_t name = names_intern(owner->names, info->name);
    YPROF_EACH (known, &owner->heaps)
        if ((*known)->books.state.name == name || (*known)->refused)
            return *known;
    yprof_heap *heap = YPROF_NEW(yprof_heap, 1);
    heap->recorder = owner;
    heap->refused = owner->heaps.count == MOST_HEAPS;
    if (!heap->refused)
        ledger_open(&heap->books, owner, info);
    YPROF_PUSH(&owner->heaps, heap);
    return heap;
}
