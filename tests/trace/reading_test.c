/* What opening a trace reads, and what happens if a chunk cannot be trusted. */
#include "heap/heap.h"
#include "support/random.h"
#include "trace/fixture.h"

static yprof_cell cells[CHUNK_ROWS];

/* One block each millisecond, each of which replaces a random one of a thousand. */
static fixture record_blocks(int64_t count)
{
    fixture test = fixture_open();
    test.memory.name = "a.yprof";
    yprof_heap *heap = heap_declare(test.recorder, &(yprof_heap_info){"malloc"});
    uint64_t seed = 1;
    for (int64_t i = 0; i < count; i++) {
        heap_apply(heap,
                   &(yprof_heap_event){i * CURVE_STEP, random_below(&seed, 1000),
                                       random_below(&seed, 5000), YPROF_ALLOCATED},
                   1);
        if (i % 500 == 499)
            recorder_commit(test.recorder, 0, false);
    }
    fixture_read(&test, true);
    return test;
}

Test(reading, opening_does_not_read_the_rows, .timeout = 300)
{
    fixture test = record_blocks(2000000);
    const memory_store_counts *counts = memory_store_counted(test.memory);
    cr_assert_gt(counts->size, 15000000);
    cr_assert_lt(counts->bytes_read, 1000000);
    fixture_close(&test);
}

Test(reading, a_chunk_is_read_once_for_its_range)
{
    enum { CHUNKS = 3 };
    fixture test = record_blocks(CHUNKS * (int64_t)CHUNK_ROWS);
    const stored_heap *heap = &test.trace->heaps.items[0];
    memory_store_counts *counts = memory_store_counted(test.memory);
    for (int round = 0; round < 2; round++) {
        counts->bytes_read = 0;
        for (int64_t chunk = 0; chunk < CHUNKS; chunk++) {
            cell_range times;
            cr_assert(heap_range(heap, (size_t)chunk, HEAP_TIME, &times, &test.error));
            cr_assert_eq(times.min, chunk * CHUNK_ROWS * CURVE_STEP);
            cr_assert_eq(times.max, ((chunk + 1) * CHUNK_ROWS - 1) * CURVE_STEP);
        }
        cr_assert_eq(counts->bytes_read > 0, round == 0);
    }
    fixture_close(&test);
}

typedef YPROF_ARRAY(curve_row) curve_rows;

/* One row for each step of this width. */
static curve_rows read_curve(fixture *test, const stored_table *curve, int64_t width)
{
    static yprof_cell columns[WIDTH(curve_row)][CHUNK_ROWS];
    curve_rows steps = {0};
    for (size_t chunk = 0; chunk < chunk_count(curve->rows); chunk++) {
        for (size_t column = 0; column < WIDTH(curve_row); column++)
            cr_assert(table_read(curve, chunk, column, columns[column], &test->error));
        for (size_t row = 0; row < chunk_rows(curve->rows, chunk); row++) {
            const int64_t start = columns[0][row] / width * width;
            if (steps.count == 0 || YPROF_LAST(&steps).time != start)
                YPROF_PUSH(&steps, {start});
            YPROF_LAST(&steps).highest = YPROF_MAX(YPROF_LAST(&steps).highest, columns[1][row]);
            YPROF_LAST(&steps).last = columns[2][row];
        }
    }
    return steps;
}

Test(reading, coarse_curves_sum_up_the_finest)
{
    fixture test = record_blocks(54321);
    const stored_heap *heap = &test.trace->heaps.items[0];
    for (size_t level = 1; level < CURVE_LEVELS; level++) {
        curve_rows fine = read_curve(&test, heap->curves[0], curve_step(level));
        curve_rows coarse = read_curve(&test, heap->curves[level], 1);
        assert_int(heap->curves[level]->rows, fine.count);
        cr_assert(fine.items && coarse.items &&
                  memcmp(fine.items, coarse.items, fine.count * sizeof(curve_row)) == 0);
        YPROF_RELEASE(&fine);
        YPROF_RELEASE(&coarse);
    }
    fixture_close(&test);
}

static bool read_all_blocks(fixture *test, uint64_t *sum)
{
    const stored_heap *heap = &test->trace->heaps.items[0];
    *sum = 0;
    for (size_t chunk = 0; chunk < chunk_count(heap->rows); chunk++) {
        for (heap_column column = 0; column <= HEAP_LEAKED; column++) {
            if (!heap_read(heap, chunk, column, cells, &test->error))
                return false;
            for (size_t row = 0; row < chunk_rows(heap->rows, chunk); row++)
                *sum = *sum * 3 + (uint64_t)cells[row];
        }
    }
    return true;
}

/* Flips a bit of the chunk after the trace was opened. True if that was noticed. */
static bool notices_flip(fixture *test, const yprof_chunk *chunk, uint64_t *seed, uint64_t right)
{
    trace_close(test->trace);
    test->trace = trace_open(test->memory, &test->error);
    uint8_t *byte = (uint8_t *)chunk->data + random_below(seed, chunk->size);
    const uint8_t bit = (uint8_t)(1 << random_below(seed, 8));
    *byte ^= bit;
    uint64_t sum = 0;
    const bool ok = read_all_blocks(test, &sum);
    *byte ^= bit;
    if (ok)
        assert_int(sum, right);
    else
        assert_contains(test->error.text,
                        "a.yprof: the store is damaged: a chunk fails its checksum");
    return !ok;
}

Test(reading, a_bit_that_flips_after_opening_never_gives_wrong_cells)
{
    fixture test = record_blocks(CHUNK_ROWS + 3000);
    uint64_t right = 0;
    uint64_t seed = 2;
    cr_assert(read_all_blocks(&test, &right));
    int in_journal = 0;
    for (uint64_t stream = 0; stream < FIXED_STREAMS + HEAP_PARTS; stream++) {
        yprof_chunk chunk = {{stream, 0}};
        for (; test.memory.calls->get(test.memory.self, &chunk, &test.error); chunk.key.index++) {
            const bool noticed = notices_flip(&test, &chunk, &seed, right);
            cr_assert(noticed || chunk.key.index > 0 || stream != FIXED_STREAMS + PART_ALLOCS);
            in_journal += noticed && stream == STREAM_JOURNAL;
        }
    }
    cr_assert_gt(in_journal, 0);
    fixture_close(&test);
}

Test(reading, an_error_of_the_store_is_passed_on_as_it_is)
{
    fixture test = record_blocks(10);
    memory_store_counted(test.memory)->read_error = "Too many open files";
    cr_assert(!heap_read(&test.trace->heaps.items[0], 0, HEAP_BYTES, cells, &test.error));
    cr_assert_str_eq(test.error.text, "a.yprof: Too many open files");
    cr_assert(!trace_open(test.memory, &test.error));
    cr_assert_str_eq(test.error.text, "a.yprof: Too many open files");
    fixture_close(&test);
}

Test(reading, the_strings_of_a_table_are_loaded_only_with_it)
{
    enum { SPANS = 100000 };
    static const yprof_column columns[] = {{"name", YPROF_STRING}, {"id"}};
    fixture test = fixture_open();
    yprof_names *written = recorder_names(test.recorder);
    yprof_table *spans = recorder_table(test.recorder, "requests", columns, 2, &test.error);
    for (yprof_cell id = 0; id < SPANS; id++) {
        char name[32];
        snprintf(name, sizeof name, "request %d", (int)id);
        table_append(spans, (yprof_cell[]){names_intern(written, name), id}, 1);
    }
    table_append(recorder_table(test.recorder, "others", columns, 2, &test.error),
                 (yprof_cell[]){names_intern(written, "request 7"), 0}, 1);
    fixture_read(&test, true);

    yprof_names *names = test.trace->names;
    const stored_table *stored = trace_table(test.trace, "requests");
    const uint32_t asked_for = names_intern(names, "request 5");
    cr_assert(table_read(stored, 0, 1, cells, &test.error));
    cr_assert(table_read(trace_table(test.trace, "others"), 0, 0, cells, &test.error));
    const yprof_cell shared = cells[0];
    cr_assert_lt(names->strings.entries.count, 20);

    /* A few rows cost only their own strings, in whatever order their chunks are read. */
    for (size_t chunk = SPANS / CHUNK_ROWS; chunk-- > 0;) {
        char name[32];
        snprintf(name, sizeof name, "request %zu", chunk * CHUNK_ROWS + 30000);
        cr_assert(table_pick(stored, chunk, 0, (uint16_t[]){7, 30000}, 2, cells, &test.error));
        cr_assert_str_eq(names_text(names, cells[1]), name);
    }
    assert_int(cells[0], shared);
    cr_assert_lt(names->strings.entries.count, 30);

    /* Equal text has one id, whenever it was loaded. */
    cr_assert(table_read(stored, 0, 0, cells, &test.error));
    assert_int(cells[5], asked_for);
    assert_int(cells[7], shared);
    cr_assert(table_read(stored, SPANS / CHUNK_ROWS, 0, cells, &test.error));
    cr_assert_str_eq(names_text(names, cells[(SPANS - 1) % CHUNK_ROWS]), "request 99999");
    fixture_close(&test);
}
