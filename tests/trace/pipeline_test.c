#include "heap/pipeline.h"

#include <malloc.h>

#include "heap/heap.h"
#include "support/random.h"
#include "trace/fixture.h"

static size_t bytes_in_use(void)
{
    const struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

Test(pipeline, a_burst_leaves_no_large_batches_behind)
{
    enum { EVENTS = 1 << 18, BATCHES = 10 };
    fixture test = fixture_open();
    yprof_heap *heap = heap_declare(test.recorder, &(yprof_heap_info){.name = "blocks"});
    heap_pipeline *pipeline = heap_pipeline_start();
    const size_t before = bytes_in_use();
    for (int batch = 0; batch < BATCHES; batch++) {
        yprof_heap_event *events = heap_pipeline_batch(pipeline, EVENTS);
        for (size_t i = 0; i < EVENTS; i++)
            events[i] = (yprof_heap_event){.verb = YPROF_FREED};
        heap_pipeline_submit(pipeline, heap, EVENTS);
    }
    heap_pipeline_wait(pipeline);
    cr_assert_lt(bytes_in_use(), before + EVENTS * sizeof(yprof_heap_event));
    heap_pipeline_stop(pipeline);
    fixture_close(&test);
}

enum { MIXED_BATCHES = 200, MIXED_EVENTS = 3000 };

/* Mostly blocks that come and go, in ever more keys. Some batches mix two images, and those in the
 * middle have verbs that touch several slots. In the last ones, blocks have scopes. */
static void mix_events(yprof_heap_event *events, size_t batch, const uint32_t threads[2],
                       uint64_t *seed)
{
    static const uint32_t rare[] = {YPROF_ALREADY_LIVE, YPROF_MOVING,    YPROF_MOVED,
                                    YPROF_NOT_MOVED,    YPROF_ALL_FREED, YPROF_SCOPE_ALLOCATED};
    const size_t rare_count = batch < 100 ? 3 : batch < 150 ? 4 : batch < 190 ? 5 : 6;
    for (size_t i = 0; i < MIXED_EVENTS; i++) {
        const uint32_t verb =
            random_below(seed, 50) ? random_below(seed, 2) : rare[random_below(seed, rare_count)];
        events[i] = (yprof_heap_event){.time = (int64_t)(batch * MIXED_EVENTS + i) * 1000,
                                       .key = 16 * random_below(seed, 100 * (batch + 1)),
                                       .bytes = random_below(seed, 16),
                                       .verb = verb,
                                       .thread = threads[random_below(seed, 1 + batch % 2)],
                                       .scope = 1};
    }
}

static fixture record_mixed_events(bool pipelined)
{
    fixture test = fixture_open();
    const uint32_t image = recorder_begin_image(test.recorder, 2, YPROF_NIL, "other", 0);
    const uint32_t threads[] = {0, recorder_add_thread(test.recorder, image, 2)};
    yprof_heap *heap = heap_declare(test.recorder, &(yprof_heap_info){.name = "blocks"});
    heap_pipeline *pipeline = heap_pipeline_start();
    uint64_t seed = 1;
    for (size_t batch = 0; batch < MIXED_BATCHES; batch++) {
        yprof_heap_event *events = heap_pipeline_batch(pipeline, MIXED_EVENTS);
        mix_events(events, batch, threads, &seed);
        if (pipelined)
            heap_pipeline_submit(pipeline, heap, MIXED_EVENTS);
        else
            heap_apply(heap, events, MIXED_EVENTS);
    }
    heap_pipeline_wait(pipeline);
    heap_pipeline_stop(pipeline);
    return test;
}

Test(pipeline, every_verb_gives_what_it_gives_on_one_thread)
{
    static yprof_cell cells[2][CHUNK_ROWS];
    fixture tests[] = {record_mixed_events(false), record_mixed_events(true)};
    const stored_heap *heaps[2];
    for (size_t i = 0; i < 2; i++) {
        fixture_read(&tests[i], true);
        heaps[i] = trace_heap(tests[i].trace, "blocks");
    }
    cr_assert_gt(heaps[0]->rows, MIXED_BATCHES * MIXED_EVENTS / 3);
    assert_int(heaps[1]->rows, heaps[0]->rows);
    assert_int(heaps[1]->peak_bytes, heaps[0]->peak_bytes);
    for (size_t chunk = 0; chunk < chunk_count(heaps[0]->rows); chunk++) {
        for (heap_column column = 0; column <= HEAP_DIED; column++) {
            for (size_t i = 0; i < 2; i++)
                cr_assert(heap_read(heaps[i], chunk, column, cells[i], &tests[i].error));
            cr_assert_arr_eq(cells[0], cells[1], sizeof cells[0], "chunk %zu differs", chunk);
        }
    }
    fixture_close(&tests[0]);
    fixture_close(&tests[1]);
}

/* Each block is freed by the event after its own. */
static void check_full_store(bool append_only)
{
    enum { EVENTS = 1 << 12, BATCHES = 500 };
    fixture test = fixture_open_with((memory_store_options){append_only, 4 << 20});
    recorder_set_encoders(test.recorder, 8);
    yprof_heap *heap = heap_declare(test.recorder, &(yprof_heap_info){.name = "blocks"});
    heap_pipeline *pipeline = heap_pipeline_start();
    for (uint64_t batch = 0, seed = 1; batch < BATCHES; batch++) {
        yprof_heap_event *events = heap_pipeline_batch(pipeline, EVENTS);
        for (size_t i = 0; i < EVENTS; i += 2) {
            const uint64_t key = random_below(&seed, 1 << 20);
            events[i] = (yprof_heap_event){.key = key, .bytes = random_below(&seed, 1 << 30)};
            events[i + 1] = (yprof_heap_event){.key = key, .verb = YPROF_FREED};
        }
        heap_pipeline_submit(pipeline, heap, EVENTS);
    }
    heap_pipeline_wait(pipeline);
    heap_pipeline_stop(pipeline);
    assert_int(recorder_check(test.recorder), RECORDER_FULL);

    fixture_read(&test, true);
    const stored_heap *stored = trace_heap(test.trace, "blocks");
    cr_assert_gt(stored->rows, CHUNK_ROWS);
    static yprof_cell bytes[CHUNK_ROWS], died[CHUNK_ROWS];
    size_t wrong = 0;
    for (uint64_t row = 0, seed = 1; row < stored->rows; row++) {
        const size_t at = row % CHUNK_ROWS;
        if (at == 0)
            cr_assert(heap_read(stored, row / CHUNK_ROWS, HEAP_BYTES, bytes, &test.error) &&
                      heap_read(stored, row / CHUNK_ROWS, HEAP_DIED, died, &test.error));
        const int64_t freed_by = 2 * (int64_t)row + 2;
        random_below(&seed, 1 << 20);
        wrong += bytes[at] != (yprof_cell)random_below(&seed, 1 << 30) ||
                 died[at] != (freed_by <= stored->events ? freed_by : NEVER);
    }
    assert_int(wrong, 0);
    fixture_close(&test);
}

Test(pipeline, a_full_store_holds_the_first_events)
{
    check_full_store(false);
    check_full_store(true);
}
