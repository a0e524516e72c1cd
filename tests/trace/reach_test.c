/* What snapshots say of blocks, from the writer to the heap's columns and the tables. */
#include "heap/heap.h"
#include "heap/inheritance.h"
#include "heap/reach_writer.h"
#include "support/random.h"
#include "trace/fixture.h"

static yprof_cell cells[CHUNK_ROWS];

/* Each has 16 bytes, and its row for a key. */
static yprof_heap *allocate(fixture *test, uint64_t first, uint64_t count)
{
    yprof_heap *heap = heap_declare(test->recorder, &(yprof_heap_info){"malloc"});
    for (uint64_t row = first; row < first + count; row++)
        heap_apply(heap, &(yprof_heap_event){1, row, 16, YPROF_ALLOCATED}, 1);
    return heap;
}

static void add(reach_writer *writer, uint64_t row, block_reach reach, uint32_t holder)
{
    reach_writer_add_block(writer, &(sorted_block){row, {row, 16, .weight = 1}}, row, reach,
                           holder);
}

static const char *text_at(fixture *test, uint64_t row, heap_column column)
{
    const stored_heap *heap = &test->trace->heaps.items[0];
    cell_range range;
    cr_assert(heap_read(heap, row / CHUNK_ROWS, column, cells, &test->error) &&
                  heap_range(heap, row / CHUNK_ROWS, column, &range, &test->error),
              "%s", test->error.text);
    const yprof_cell cell = cells[row % CHUNK_ROWS];
    cr_assert(cell == YPROF_NIL || (cell >= range.min && cell <= range.max));
    return cell == YPROF_NIL ? "nil" : names_text(test->trace->names, cell);
}

/* The cells of a short table's column. */
static const yprof_cell *column_of(fixture *test, const char *table_name, const char *name)
{
    const stored_table *table = trace_table(test->trace, table_name);
    size_t column = 0;
    while (strcmp(table->columns.items[column].name, name) != 0)
        column++;
    cr_assert(table_read(table, 0, column, cells, &test->error), "%s", test->error.text);
    return cells;
}

Test(reach, a_block_keeps_what_its_last_snapshot_said)
{
    enum { BLOCKS = CHUNK_ROWS + 100, SNAPSHOTS = 4 };
    fixture test = fixture_open();
    yprof_heap *heap = allocate(&test, 0, BLOCKS + 1);
    fixture_read(&test, false);
    cr_assert_not(test.trace->heaps.items[0].info.flags & YPROF_HEAP_SCANNED);
    cr_assert_str_eq(text_at(&test, 5, HEAP_REACH), "nil");

    for (int index = 1; index <= SNAPSHOTS; index++) {
        reach_writer *writer = reach_writer_open(heap, &(reach_snapshot){index});
        const uint32_t holder =
            reach_writer_add_holder(writer, HOLDER_GLOBAL, index == 1 ? "old" : "new", NULL);
        for (uint64_t row = BLOCKS; row-- > (index > 1);)
            add(writer, row, row == 7 && index == SNAPSHOTS ? REACH_LOST : REACH_REACHABLE, holder);
        reach_writer_close(writer);
    }
    fixture_read(&test, true);
    cr_assert(test.trace->heaps.items[0].info.flags & YPROF_HEAP_SCANNED);
    cr_assert_str_eq(text_at(&test, 0, HEAP_HOLDER), "old");
    cr_assert_str_eq(text_at(&test, 1, HEAP_HOLDER), "new");
    cr_assert_str_eq(text_at(&test, 7, HEAP_REACH), "lost");
    cr_assert_str_eq(text_at(&test, 7, HEAP_HOLDER), "nil");
    cr_assert_str_eq(text_at(&test, BLOCKS - 1, HEAP_REACH), "reachable");
    cr_assert_str_eq(text_at(&test, BLOCKS, HEAP_REACH), "nil");
    assert_int(trace_table(test.trace, "reach")->rows, SNAPSHOTS + 1);
    assert_int(column_of(&test, "reach", "bytes")[0], BLOCKS * 16LL);
    fixture_close(&test);
}

Test(reach, chains_lead_to_the_largest_holders_and_lose_their_middle)
{
    fixture test = fixture_open();
    reach_writer *writer = reach_writer_open(allocate(&test, 0, 4), &(reach_snapshot){1});
    const uint32_t small = reach_writer_add_holder(writer, HOLDER_TLS, "small", NULL);
    const uint32_t large = reach_writer_add_holder(writer, HOLDER_GLOBAL, "large", "/bin/app");
    reach_writer_add_holder(writer, HOLDER_GLOBAL, "idle", NULL);
    add(writer, 0, REACH_REACHABLE, small);
    add(writer, 1, REACH_INDIRECT, small);
    add(writer, 2, REACH_REACHABLE, large);
    add(writer, 3, REACH_REACHABLE, large);
    size_t count = 0;
    const size_t *targets = reach_writer_targets(writer, &count);
    cr_assert(count == 2 && targets[0] == 2 && targets[1] == 0);
    static const chain_link links[1000];
    reach_writer_add_chain(writer, 0, links, YPROF_COUNT(links));
    reach_writer_add_chain(writer, 1, links, 7);
    reach_writer_close(writer);

    fixture_read(&test, true);
    assert_int(trace_table(test.trace, "chains")->rows, 12 + 7);
    const yprof_cell *positions = column_of(&test, "chains", "position");
    cr_assert(positions[5] == 6 && positions[6] == 995 && positions[11] == 1000);
    cr_assert_str_eq(names_text(test.trace->names, column_of(&test, "chains", "holder_module")[0]),
                     "app");
    fixture_close(&test);
}

/* A parent forks, and then exits having lost block 0 from before that and block 1 from after. */
static uint32_t exit_before_child(fixture *test)
{
    yprof_heap *heap = allocate(test, 0, 1);
    heap_follow_forks(heap);
    heap_begin_fork(test->recorder, 0, 1);
    const uint32_t child = recorder_begin_image(test->recorder, 11, 10, "child", 1);
    heap_finish_fork(test->recorder, 0, 1, recorder_add_thread(test->recorder, child, 11));
    allocate(test, 1, 1);
    heap_begin_exit(test->recorder, 0);
    reach_writer *writer = reach_writer_open(heap, &(reach_snapshot){1, .exiting = true});
    add(writer, 0, REACH_LOST, 0);
    add(writer, 1, REACH_LOST, 0);
    reach_writer_close(writer);
    return child;
}

Test(reach, a_parents_verdict_stands_if_its_heir_ends_in_order_without_one)
{
    enum { PASSED_ROW = 2 };
    const struct {
        image_ending ending;
        bool child_is_first, stands;
    } cases[] = {{IMAGE_RUNNING},
                 {IMAGE_KILLED},
                 {IMAGE_EXECED, false, true},
                 {IMAGE_EXECED, true, true},
                 {IMAGE_EXITED, true, true}};
    for (size_t i = 0; i < YPROF_COUNT(cases); i++) {
        fixture test = fixture_open();
        const uint32_t child = exit_before_child(&test);
        if (!cases[i].child_is_first)
            recorder_end_image(test.recorder, 0, 2, IMAGE_EXITED, 0);
        recorder_end_image(test.recorder, child, 3, cases[i].ending, 0);
        if (cases[i].child_is_first)
            recorder_end_image(test.recorder, 0, 4, IMAGE_EXITED, 0);
        fixture_read(&test, true);
        cr_assert_str_eq(text_at(&test, 0, HEAP_REACH), "nil");
        cr_assert_str_eq(text_at(&test, 1, HEAP_REACH), "lost");
        cr_assert_str_eq(text_at(&test, PASSED_ROW, HEAP_REACH), cases[i].stands ? "lost" : "nil");
        assert_int(trace_table(test.trace, "reach")->rows, 1 + cases[i].stands);
        assert_int(column_of(&test, "reach", "count")[cases[i].stands], 1);
        fixture_close(&test);
    }
}

Test(reach, a_store_that_fills_up_stays_whole)
{
    enum { BLOCKS = 5000 };
    fixture test = fixture_open_with((memory_store_options){.limit = 1 << 20});
    yprof_heap *heap = allocate(&test, 0, BLOCKS);
    uint64_t seed = 1;
    for (int index = 1; recorder_check(test.recorder) == RECORDER_OK; index++) {
        reach_writer *writer = reach_writer_open(heap, &(reach_snapshot){index});
        for (int i = 0; i < BLOCKS; i++)
            add(writer, random_below(&seed, BLOCKS), REACH_LOST, 0);
        reach_writer_close(writer);
    }
    assert_int(recorder_check(test.recorder), RECORDER_FULL);
    fixture_read(&test, true);
    cr_assert_str_eq(text_at(&test, 1, HEAP_REACH), "lost");
    fixture_close(&test);
}
