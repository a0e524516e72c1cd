/* What commits cost: the journal, and the log of frees. */
#include "heap/heap.h"
#include "support/random.h"
#include "trace/fixture.h"

enum { MILLISECOND = 1000000 };

typedef struct cache {
    fixture test;
    yprof_heap *heap;
    uint64_t blocks;
    uint64_t seed;
    int64_t time;
} cache;

/* An allocation at a live key frees the block that was there. */
static void allocate(cache *self, uint64_t key, int64_t pause)
{
    self->time += pause + (int64_t)random_below(&self->seed, 200);
    heap_apply(self->heap,
               &(yprof_heap_event){self->time, key * 32, .bytes = 16, .verb = YPROF_ALLOCATED}, 1);
}

static cache cache_open(uint64_t blocks)
{
    cache self = {fixture_open(), .blocks = blocks};
    self.heap = heap_declare(self.test.recorder, &(yprof_heap_info){"malloc"});
    for (uint64_t key = 0; key < blocks; key++)
        allocate(&self, key, 0);
    recorder_commit(self.test.recorder, self.time, true);
    return self;
}

static void replace_and_commit(cache *self, int blocks, int commits)
{
    for (int commit = 0; commit < commits; commit++) {
        for (int i = 0; i < blocks; i++)
            allocate(self, random_below(&self->seed, self->blocks), i % 3 ? 0 : MILLISECOND);
        recorder_commit(self->test.recorder, self->time, true);
    }
}

TestSuite(journal, .timeout = 300);

Test(journal, a_small_commit_writes_two_small_chunks)
{
    enum { COMMITS = 1000 };
    cache self = cache_open(30000);
    const memory_store_counts *counts = memory_store_counted(self.test.memory);
    const memory_store_counts before = *counts;
    replace_and_commit(&self, 85, COMMITS);
    cr_assert_lt(counts->puts - before.puts, COMMITS * 21 / 10);
    cr_assert_lt(counts->bytes_put - before.bytes_put, COMMITS * 3000);
    cr_assert_lt(counts->chunks, 300);
    fixture_close(&self.test);
}

Test(journal, an_idle_trace_is_seldom_committed)
{
    cache self = cache_open(10);
    const memory_store_counts *counts = memory_store_counted(self.test.memory);
    const uint64_t before = counts->puts;
    for (int64_t half_seconds = 1; half_seconds <= 120; half_seconds++)
        recorder_commit_changes(self.test.recorder, self.time + half_seconds * 500 * MILLISECOND);
    allocate(&self, 0, 0);
    recorder_commit_changes(self.test.recorder, self.time);
    recorder_close(self.test.recorder);
    self.test.recorder = NULL;
    assert_int(counts->puts - before, 6 + 2);
    self.test.trace = trace_open(self.test.memory, &self.test.error);
    assert_int(self.test.trace->heaps.items[0].rows, 11);
    fixture_close(&self.test);
}

Test(journal, scattered_frees_become_few_runs_and_all_come_back)
{
    enum { BLOCKS = 1000000, EACH_COMMIT = 1500, COMMITS = 500, REPLACED = EACH_COMMIT * COMMITS };
    cache self = cache_open(BLOCKS);
    const memory_store_counts *counts = memory_store_counted(self.test.memory);
    const uint64_t before = counts->size;
    replace_and_commit(&self, EACH_COMMIT, COMMITS);
    cr_assert_lt(counts->chunks, 400);
    cr_assert_lt(counts->size - before, UINT64_C(7) * 2 * REPLACED);

    /* A block is freed by the event before the allocation that takes its address. */
    fixture_read(&self.test, false);
    static yprof_cell cells[3][CHUNK_ROWS];
    const stored_heap *heap = &self.test.trace->heaps.items[0];
    yprof_cell *freed_at = YPROF_NEW(yprof_cell, BLOCKS);
    size_t wrong = 0;
    for (size_t chunk = 0; chunk < chunk_count(heap->rows); chunk++) {
        cr_assert(heap_read(heap, chunk, HEAP_ADDRESS, cells[0], &self.test.error) &&
                  heap_read(heap, chunk, HEAP_BORN, cells[1], &self.test.error) &&
                  heap_read(heap, chunk, HEAP_DIED, cells[2], &self.test.error));
        for (size_t row = 0; row < chunk_rows(heap->rows, chunk); row++) {
            yprof_cell *previous = &freed_at[cells[0][row] / 32];
            wrong += *previous && *previous != cells[1][row] - 1;
            *previous = cells[2][row];
        }
    }
    for (size_t key = 0; key < BLOCKS; key++)
        wrong += freed_at[key] != NEVER;
    assert_int(heap->rows, BLOCKS + REPLACED);
    assert_int(wrong, 0);
    free(freed_at);
    fixture_close(&self.test);
}

Test(journal, rows_and_strings_of_a_table_come_back_after_any_commit)
{
    static yprof_cell cells[CHUNK_ROWS];
    fixture test = fixture_open();
    yprof_table *table = recorder_table(test.recorder, "events",
                                        &(yprof_column){"name", YPROF_STRING}, 1, &test.error);
    uint64_t seed = 1;
    char text[32];
    size_t rows = 0;
    for (int commit = 1; commit <= 600; commit++) {
        /* One commit falls on the very end of a chunk. */
        const size_t end = commit == 300 ? CHUNK_ROWS : rows + random_below(&seed, 200);
        for (; rows < end; rows++) {
            snprintf(text, sizeof text, "row %zu", rows);
            table_append(table, &(yprof_cell){names_intern(recorder_names(test.recorder), text)},
                         1);
        }
        recorder_commit(test.recorder, 0, false);
        if (commit % 50 != 0)
            continue;
        fixture_read(&test, commit == 600);
        const stored_table *stored = trace_table(test.trace, "events");
        assert_int(stored->rows, rows);
        size_t wrong = 0;
        for (size_t row = 0; row < rows; row++) {
            if (row % CHUNK_ROWS == 0)
                cr_assert(table_read(stored, row / CHUNK_ROWS, 0, cells, &test.error));
            snprintf(text, sizeof text, "row %zu", row);
            wrong += strcmp(names_text(test.trace->names, cells[row % CHUNK_ROWS]), text) != 0;
        }
        assert_int(wrong, 0);
    }
    fixture_close(&test);
}
