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
