#include "heap/heap.h"
#include "support/random.h"
#include "trace/fixture.h"

enum { MODEL_COLUMNS = HEAP_LEAKED + 1 };

typedef struct block {
    yprof_cell cells[MODEL_COLUMNS];
} block;

typedef YPROF_ARRAY(block) block_list;

static block_list read_blocks(fixture *test)
{
    static yprof_cell cells[CHUNK_ROWS];
    const stored_heap *heap = &test->trace->heaps.items[0];
    block_list blocks = {0};
    YPROF_RESIZE(&blocks, heap->rows);
    for (size_t chunk = 0; chunk < chunk_count(heap->rows); chunk++) {
        for (heap_column column = 0; column < (int)MODEL_COLUMNS; column++) {
            cell_range range;
            cr_assert(heap_read(heap, chunk, column, cells, &test->error) &&
                          heap_range(heap, chunk, column, &range, &test->error),
                      "%s", test->error.text);
            size_t outside = 0;
            for (size_t row = 0; row < chunk_rows(heap->rows, chunk); row++) {
                const yprof_cell cell = cells[row];
                blocks.items[chunk * CHUNK_ROWS + row].cells[column] = cell;
                outside += cell != YPROF_NIL && (cell < range.min || cell > range.max);
            }
            assert_int(outside, 0);
        }
    }
    return blocks;
}

static int64_t column_sum(fixture *test, const stored_table *table, size_t column)
{
    static yprof_cell cells[CHUNK_ROWS];
    int64_t sum = 0;
    for (size_t chunk = 0; chunk < chunk_count(table->rows); chunk++) {
        cr_assert(table_read(table, chunk, column, cells, &test->error), "%s", test->error.text);
        for (size_t row = 0; row < chunk_rows(table->rows, chunk); row++)
            sum += cells[row];
    }
    return sum;
}

/* The plainest pairing: an array of keys. */
enum { KEYS = 60000, IMAGES = 2, STACKS = 50 };

typedef struct model {
    block_list blocks;
    size_t live[IMAGES][KEYS]; /* a row + 1 */
    int64_t events, live_bytes, peak_bytes, peak_event;
} model;

static void model_end(model *self, size_t *live, int64_t time, bool leaked)
{
    if (!*live)
        return;
    yprof_cell *cells = self->blocks.items[*live - 1].cells;
    cells[HEAP_DIED] = leaked ? self->events : ++self->events;
    cells[HEAP_ENDED] = time;
    cells[HEAP_LEAKED] = leaked;
    self->live_bytes -= cells[HEAP_BYTES] * cells[HEAP_WEIGHT];
    *live = 0;
}

static void model_apply(model *self, size_t slot, const yprof_heap_event *event)
{
    size_t *live = &self->live[event->thread][slot];
    model_end(self, live, event->time, false);
    if (event->verb == YPROF_FREED)
        return;
    YPROF_PUSH(&self->blocks, {{[HEAP_BORN] = ++self->events,
                                [HEAP_TIME] = event->time,
                                [HEAP_BYTES] = (yprof_cell)event->bytes,
                                [HEAP_ADDRESS] = (yprof_cell)event->key,
                                [HEAP_THREAD] = event->thread,
                                [HEAP_WEIGHT] = event->weight,
                                [HEAP_STACK] = event->stack,
                                [HEAP_TYPE] = YPROF_NIL,
                                [HEAP_CARRIED] = event->verb == YPROF_ALREADY_LIVE,
                                [HEAP_DIED] = NEVER,
                                [HEAP_ENDED] = YPROF_NIL}});
    *live = self->blocks.count;
    self->live_bytes += (int64_t)(event->bytes * event->weight);
    if (self->live_bytes > self->peak_bytes) {
        self->peak_bytes = self->live_bytes;
        self->peak_event = self->events;
    }
}

static void assert_blocks_equal(fixture *test, const model *expected)
{
    block_list blocks = read_blocks(test);
    assert_int(blocks.count, expected->blocks.count);
    cr_assert(memcmp(blocks.items, expected->blocks.items, blocks.count * sizeof(block)) == 0);
    assert_int(test->trace->heaps.items[0].peak_bytes, expected->peak_bytes);
    assert_int(test->trace->heaps.items[0].peak_event, expected->peak_event);
    YPROF_RELEASE(&blocks);
}

static void assert_totals_equal(fixture *test, const model *expected)
{
    int64_t bytes[TOTALS_KINDS] = {0};
    YPROF_EACH (each, &expected->blocks) {
        const int64_t weighed = each->cells[HEAP_BYTES] * each->cells[HEAP_WEIGHT];
        bytes[TOTALS_ALL] += weighed;
        bytes[TOTALS_LEAKED] += each->cells[HEAP_LEAKED] ? weighed : 0;
    }
    bytes[TOTALS_AT_PEAK] = expected->peak_bytes;
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        for (totals_kind kind = 0; kind < TOTALS_KINDS; kind++)
            assert_int(column_sum(test, test->trace->heaps.items[0].totals[key][kind], 1),
                       bytes[kind]);
}

/* It commits every `period` events, and reads the trace now and then. */
static void assert_random_events_equal_the_model(memory_store_options options, int period)
{
    static model expected;
    fixture test = fixture_open_with(options);
    recorder_add_thread(test.recorder, recorder_begin_image(test.recorder, 11, 10, "child", 0), 11);
    yprof_names *names = recorder_names(test.recorder);
    for (uint32_t stack = 1; stack < STACKS; stack++)
        names_child(names, stack / 2, names_add_location(names, "module", stack));
    yprof_heap *heap = heap_declare(test.recorder, &(yprof_heap_info){.name = "malloc"});

    uint64_t seed = 3;
    int64_t time = 0;
    YPROF_ARRAY(yprof_heap_event) batch = {0};
    for (int round = 1; round <= 400000; round++) {
        /* Keys are 1, 8 and 4096 apart, and move on, so that leaves empty and are swept. */
        const size_t slot = (round / 8 + random_below(&seed, 3000)) % KEYS;
        const uint64_t key = slot % 3 == 0 ? slot : slot % 3 == 1 ? slot * 8 + KEYS : slot << 22;
        const uint64_t dice = random_below(&seed, 100);
        time += dice % 4 == 0 ? 1000 : 0;
        const yprof_heap_event event = {.time = time,
                                        .key = key,
                                        .bytes = random_below(&seed, 500),
                                        .verb = dice < 55   ? YPROF_FREED
                                                : dice < 98 ? YPROF_ALLOCATED
                                                            : YPROF_ALREADY_LIVE,
                                        .thread = round % 1000 < 500
                                                      ? (uint32_t)round / 1000 % IMAGES
                                                      : (uint32_t)random_below(&seed, IMAGES),
                                        .stack = (uint32_t)random_below(&seed, STACKS),
                                        .weight = 1 + (dice % 10 == 0)};
        YPROF_PUSH(&batch, event);
        if (round % period == 0 || round % 10000 == 0 || random_below(&seed, 200) == 0) {
            heap_apply(heap, batch.items, batch.count);
            batch.count = 0;
        }
        model_apply(&expected, slot, &event);
        if (round % period == 0)
            recorder_commit(test.recorder, time, false);
        if (round % 130000 == 0) {
            fixture_read(&test, false);
            cr_assert(!test.trace->info.complete);
            assert_blocks_equal(&test, &expected);
        }
    }
    YPROF_RELEASE(&batch);
    recorder_end_image(test.recorder, 1, time, IMAGE_EXITED, 0);
    expected.events++;
    for (size_t slot = 0; slot < KEYS; slot++)
        model_end(&expected, &expected.live[1][slot], time, true);

    fixture_read(&test, true);
    cr_assert(test.trace->info.complete);
    assert_blocks_equal(&test, &expected);
    assert_totals_equal(&test, &expected);
    fixture_close(&test);
}

Test(heap, random_events_equal_a_naive_model_at_every_commit)
{
    assert_random_events_equal_the_model((memory_store_options){0}, INT32_MAX);
}

Test(heap, random_events_equal_the_model_through_the_journal_and_the_log_of_frees)
{
    assert_random_events_equal_the_model((memory_store_options){0}, 97);
}

Test(heap, random_events_equal_the_model_in_a_store_that_cannot_remove)
{
    assert_random_events_equal_the_model((memory_store_options){.append_only = true}, 4001);
}

/* Describes each block as ADDRESS+BYTES, with c if it is carried and x if it has died. */
static void assert_outcome(uint32_t flags, const yprof_heap_event *events, size_t count,
                           const char *expected)
{
    fixture test = fixture_open();
    recorder_add_thread(test.recorder, 0, 12);
    heap_apply(heap_declare(test.recorder, &(yprof_heap_info){"heap", flags}), events, count);
    fixture_read(&test, true);
    block_list blocks = read_blocks(&test);
    char text[200] = "";
    YPROF_EACH (each, &blocks)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%d+%d%s%s ",
                 (int)each->cells[HEAP_ADDRESS], (int)each->cells[HEAP_BYTES],
                 each->cells[HEAP_CARRIED] ? "c" : "", each->cells[HEAP_DIED] == NEVER ? "" : "x");
    cr_assert_str_eq(text, expected);
    YPROF_RELEASE(&blocks);
    fixture_close(&test);
}

Test(heap, freeing_a_range_splits_blocks)
{
    const yprof_heap_event events[] = {
        {.verb = YPROF_ALLOCATED, .key = 100, .bytes = 100},
        {.verb = YPROF_RANGE_FREED, .key = 120, .bytes = 30},
        {.verb = YPROF_ALLOCATED, .key = 190, .bytes = 50},
        {.verb = YPROF_RANGE_FREED, .key = 0, .bytes = 125},
    };
    assert_outcome(YPROF_HEAP_RANGES, events, YPROF_COUNT(events),
                   "100+100x 100+20cx 150+50cx 150+40c 190+50 ");
}

Test(heap, another_thread_may_take_the_address_of_a_moving_block)
{
    const yprof_heap_event events[] = {
        {.verb = YPROF_ALLOCATED, .key = 16, .bytes = 1},
        {.verb = YPROF_MOVING, .key = 16},
        {.verb = YPROF_ALLOCATED, .key = 16, .bytes = 2, .thread = 1},
        {.verb = YPROF_MOVED},
        {.verb = YPROF_ALLOCATED, .key = 32, .bytes = 3},
        {.verb = YPROF_MOVING, .key = 32},
        {.verb = YPROF_NOT_MOVED},
        {.verb = YPROF_FREED, .key = 32},
    };
    assert_outcome(0, events, YPROF_COUNT(events), "16+1x 16+2 32+3x ");
}

Test(heap, releasing_all_leaves_the_heap_usable)
{
    const yprof_heap_event events[] = {
        {.verb = YPROF_ALLOCATED, .key = 1, .bytes = 1},
        {.verb = YPROF_ALLOCATED, .key = 2, .bytes = 2},
        {.verb = YPROF_ALL_FREED},
        {.verb = YPROF_FREED, .key = 2},
        {.verb = YPROF_ALLOCATED, .key = 1, .bytes = 3},
    };
    assert_outcome(0, events, YPROF_COUNT(events), "1+1x 2+2x 1+3 ");
}

Test(heap, a_scope_frees_only_its_own_blocks)
{
    const yprof_heap_event events[] = {
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 1, .bytes = 1, .scope = 1},
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 2, .bytes = 2, .scope = 1},
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 3, .bytes = 3, .scope = 1, .thread = 1},
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 4, .bytes = 4, .scope = 2},
        {.verb = YPROF_SCOPE_FREED, .key = 2, .scope = 1},
        {.verb = YPROF_SCOPE_FREED, .key = 4, .scope = 1},
        {.verb = YPROF_ALLOCATED, .key = 5, .bytes = 5, .scope = 1}, /* `scope` is not read */
        {.verb = YPROF_SCOPE_ALL_FREED, .scope = 1},
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 1, .bytes = 6, .scope = 1},
    };
    assert_outcome(0, events, YPROF_COUNT(events), "1+1x 2+2x 3+3x 4+4 5+5 1+6 ");
}

Test(heap, a_block_leaves_its_scope_however_it_is_freed)
{
    const yprof_heap_event events[] = {
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 1, .bytes = 1, .scope = 1},
        {.verb = YPROF_ALL_FREED},
        {.verb = YPROF_ALLOCATED, .key = 1, .bytes = 2},
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 2, .bytes = 3, .scope = 1},
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 3, .bytes = 4, .scope = 1},
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 2, .bytes = 5, .scope = 2},
        {.verb = YPROF_FREED, .key = 3},
        {.verb = YPROF_ALLOCATED, .key = 3, .bytes = 6},
        {.verb = YPROF_SCOPE_ALL_FREED, .scope = 1},
    };
    assert_outcome(0, events, YPROF_COUNT(events), "1+1x 1+2 2+3x 3+4x 2+5 3+6 ");
}

Test(heap, split_and_unmoved_blocks_keep_their_scope)
{
    const yprof_heap_event events[] = {
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 100, .bytes = 100, .scope = 1},
        {.verb = YPROF_SCOPE_ALLOCATED, .key = 120, .bytes = 30, .scope = 2},
        {.verb = YPROF_MOVING, .key = 150},
        {.verb = YPROF_NOT_MOVED},
        {.verb = YPROF_SCOPE_ALL_FREED, .scope = 1},
    };
    assert_outcome(YPROF_HEAP_RANGES, events, YPROF_COUNT(events),
                   "100+100x 100+20cx 150+50cx 120+30 ");
}
