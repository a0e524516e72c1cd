/* The blocks that a snapshot gets, with those that a forked child has inherited. */
#include "heap/inheritance.h"
#include "heap/sorted_blocks.h"
#include "trace/fixture.h"

enum { PARENT = 0 };

static yprof_heap *open_heap(const fixture *test, uint32_t flags)
{
    yprof_heap *heap = heap_declare(test->recorder, &(yprof_heap_info){"heap", flags});
    heap_follow_forks(heap);
    return heap;
}

static void apply(yprof_heap *heap, uint32_t thread, yprof_heap_verb verb, uint64_t key,
                  uint64_t bytes)
{
    heap_apply(heap, &(yprof_heap_event){1, key, bytes, verb, .thread = thread}, 1);
}

/* Returns the child's thread, which has the number of its image. */
static uint32_t fork_from(const fixture *test, uint32_t parent)
{
    const uint32_t image = recorder_begin_image(test->recorder, 11, 10, "child", 0);
    const uint32_t child = recorder_add_thread(test->recorder, image, 11);
    heap_begin_fork(test->recorder, parent, image);
    heap_finish_fork(test->recorder, parent, image, child);
    return child;
}

static void end(const fixture *test, uint32_t image)
{
    recorder_end_image(test->recorder, image, 1, IMAGE_EXITED, 0);
}

/* As "ADDRESS+BYTES", with a star if it is inherited; and a question mark for unknown ones. */
static void assert_blocks(yprof_heap *heap, uint32_t thread, const char *expected)
{
    sorted_blocks blocks = {0};
    char text[256] = "";
    const bool whole = heap_sort_blocks(heap, thread, &blocks);
    YPROF_EACH (each, &blocks)
        snprintf(strchr(text, '\0'), 32, "%d+%d%s ", (int)each->address, (int)each->block.bytes,
                 is_inherited(each) ? "*" : "");
    snprintf(strchr(text, '\0'), 2, "%s", whole ? "" : "?");
    YPROF_RELEASE(&blocks);
    cr_assert_str_eq(text, expected, "\"%s\" is not \"%s\"", text, expected);
}

Test(sorted_blocks, are_in_order_whatever_their_alignment)
{
    enum { BLOCKS = 150000 /* enough to be copied in parts */, STEP = 7919 };
    fixture test = fixture_open();
    yprof_heap *heap = open_heap(&test, 0);
    for (uint64_t i = 0; i < BLOCKS; i++)
        apply(heap, PARENT, YPROF_ALLOCATED, i * STEP % BLOCKS * 12, 8);
    sorted_blocks blocks = {0};
    cr_assert(heap_sort_blocks(heap, PARENT, &blocks));
    assert_int(blocks.count, BLOCKS);
    for (size_t i = 0; i < BLOCKS; i++)
        if (blocks.items[i].address != i * 12)
            cr_assert_fail("block %zu is out of place", i);
    YPROF_RELEASE(&blocks);
    fixture_close(&test);
}

Test(sorted_blocks, each_child_has_those_of_its_own_fork)
{
    fixture test = fixture_open();
    yprof_heap *heap = open_heap(&test, 0);
    for (uint64_t key = 100; key <= 400; key += 100)
        apply(heap, PARENT, YPROF_ALLOCATED, key, 10);
    const uint32_t first = fork_from(&test, PARENT);
    apply(heap, PARENT, YPROF_FREED, 100, 0);
    apply(heap, PARENT, YPROF_ALLOCATED, 96, 50);
    const uint32_t second = fork_from(&test, PARENT);
    apply(heap, PARENT, YPROF_FREED, 96, 0);
    apply(heap, PARENT, YPROF_FREED, 200, 0);
    apply(heap, first, YPROF_FREED, 300, 0);
    apply(heap, first, YPROF_FREED, 400, 0);
    apply(heap, first, YPROF_ALLOCATED, 400, 5);
    assert_blocks(heap, PARENT, "300+10 400+10 ");
    assert_blocks(heap, first, "100+10* 200+10* 400+5 ");
    assert_blocks(heap, second, "96+50* 200+10* 300+10* 400+10* ");
    end(&test, second);
    assert_blocks(heap, first, "100+10* 200+10* 400+5 ");
    fixture_close(&test);
}

Test(sorted_blocks, outlast_the_parent)
{
    fixture test = fixture_open();
    yprof_heap *heap = open_heap(&test, 0);
    apply(heap, PARENT, YPROF_ALLOCATED, 100, 10);
    const uint32_t first = fork_from(&test, PARENT);
    const uint32_t last = fork_from(&test, PARENT);
    const uint32_t grandchild = fork_from(&test, last);
    end(&test, PARENT);
    assert_blocks(heap, first, "100+10* ");
    assert_blocks(heap, last, "100+10 ");
    apply(heap, last, YPROF_FREED, 100, 0);
    assert_blocks(heap, grandchild, "100+10* ");
    fixture_close(&test);
}

Test(sorted_blocks, are_not_copied_for_every_child_of_a_large_parent)
{
    fixture test = fixture_open();
    yprof_heap *heap = open_heap(&test, 0);
    for (uint64_t i = 0; i < 1 << 20; i++)
        apply(heap, PARENT, YPROF_ALLOCATED, i * 16, 16);
    fork_from(&test, PARENT);
    const uint32_t second = fork_from(&test, PARENT);
    fork_from(&test, PARENT);
    end(&test, PARENT);
    assert_blocks(heap, second, "?");
    fixture_close(&test);
}

Test(sorted_blocks, an_heir_lacks_none_that_its_parent_had_freed)
{
    fixture test = fixture_open();
    yprof_heap *heap = open_heap(&test, 0);
    apply(heap, PARENT, YPROF_ALLOCATED, 100, 10);
    apply(heap, PARENT, YPROF_ALLOCATED, 200, 10);
    const uint32_t child = fork_from(&test, PARENT);
    const uint32_t grandchild = fork_from(&test, child);
    apply(heap, PARENT, YPROF_FREED, 100, 0);
    apply(heap, child, YPROF_FREED, 200, 0);
    end(&test, PARENT);
    assert_blocks(heap, child, "100+10* ");
    assert_blocks(heap, grandchild, "100+10* 200+10* ");
    end(&test, child);
    assert_blocks(heap, grandchild, "100+10* 200+10* ");
    fixture_close(&test);
}

Test(sorted_blocks, inherited_ranges_are_cut)
{
    fixture test = fixture_open();
    yprof_heap *heap = open_heap(&test, YPROF_HEAP_RANGES);
    apply(heap, PARENT, YPROF_ALLOCATED, 1000, 1000);
    const uint32_t child = fork_from(&test, PARENT);
    apply(heap, child, YPROF_RANGE_FREED, 1000, 100);
    apply(heap, child, YPROF_ALLOCATED, 1500, 100);
    assert_blocks(heap, child, "1100+400* 1500+100 1600+400* ");
    apply(heap, PARENT, YPROF_RANGE_FREED, 1000, 1000);
    assert_blocks(heap, child, "1100+400* 1500+100 1600+400* ");
    fixture_close(&test);
}
