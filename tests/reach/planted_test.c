/* The reach and holder of blocks that programs plant, as planted.h describes. */
#include <fnmatch.h>
#include <stdlib.h>

#include "support/shell.h"

TestSuite(planted, .timeout = 600);

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void record(const char *options, const char *command)
{
    shell_ok("yprof record -q -f -o t.yprof %s -- %s >planted", options, command);
}

/* Every planted block is as its line says, and no other is unreachable. */
static void check_planted_with(const char *options, const char *command, int blocks)
{
    record(options, command);
    const char *found =
        shell_ok("echo; yprof query t.yprof \"dofile[[$SOURCE/tests/reach/unfreed.lua]](trace)\"");
    const char *planted = read_file("planted");
    assert_int(count_of(planted, "\n"), blocks);
    char address[32], expected[512], actual[512];
    int number = 1;
    for (const char *line = planted; *line; line = strchr(line, '\n') + 1, number++) {
        cr_assert(sscanf(line, "%24s %511[^\n]", address, expected) == 2);
        char start[sizeof address + 2];
        snprintf(start, sizeof start, "\n%s ", address);
        const char *row = strstr(found, start);
        cr_assert(row && sscanf(row, "%*s %511[^\n]", actual) == 1, "block %d is missing", number);
        cr_expect(fnmatch(expected, actual, 0) == 0, "%s: block %d is \"%s\", not \"%s\"", command,
                  number, actual, expected);
    }
    assert_int(count_of(found, " lost nil"), count_of(planted, " lost nil"));
    assert_int(count_of(found, " indirect nil"), count_of(planted, " indirect nil"));
}

static void check_planted(const char *command, int blocks)
{
    check_planted_with("", command, blocks);
}

#define WITH(library) "env LD_PRELOAD=" library " "
#define JEMALLOC WITH("libjemalloc.so.2")
#define TCMALLOC WITH("libtcmalloc_minimal.so.4")
#define MIMALLOC WITH("libmimalloc.so")

enum { MEMORY_BLOCKS = 36, THREAD_BLOCKS = 17, SHAPE_BLOCKS = 138 };

Test(planted, pointers_in_any_memory_and_form_keep_their_blocks)
{
    check_planted("$PROGRAMS/memory_roots", MEMORY_BLOCKS);
    check_planted("$PROGRAMS/memory_roots_low", MEMORY_BLOCKS);
}

Test(planted, the_cpu_sampler_changes_no_reach)
{
    check_planted_with("--source malloc --source cpu", "$PROGRAMS/memory_roots", MEMORY_BLOCKS);
    check_planted_with("--source cpu --source malloc", "$PROGRAMS/memory_roots", MEMORY_BLOCKS);
}

Test(planted, other_allocators_stale_pointers_keep_nothing)
{
    check_planted(JEMALLOC "$PROGRAMS/memory_roots", MEMORY_BLOCKS);
    check_planted(TCMALLOC "$PROGRAMS/memory_roots", MEMORY_BLOCKS);
    check_planted(MIMALLOC "$PROGRAMS/memory_roots", MEMORY_BLOCKS);
}

Test(planted, a_program_that_asks_for_the_usable_size_may_use_it)
{
    check_planted("$PROGRAMS/memory_roots_slack", MEMORY_BLOCKS + 1);
    check_planted(JEMALLOC "$PROGRAMS/memory_roots_slack", MEMORY_BLOCKS + 1);
}

Test(planted, living_threads_keep_blocks_and_ended_ones_do_not)
{
    check_planted("$PROGRAMS/thread_roots", THREAD_BLOCKS);
    check_planted(JEMALLOC "$PROGRAMS/thread_roots", THREAD_BLOCKS);
}

Test(planted, of_an_ended_first_threads_stack_only_the_arguments_keep_blocks)
{
    check_planted("$PROGRAMS/first_thread", 2);
}

static int64_t count_where(const char *filter)
{
    return shell_int("yprof query t.yprof 'trace.allocs:where{%s}:count()'", filter);
}

Test(planted, a_large_heap_is_scanned_in_parts)
{
    enum { EACH = 50000 };
    record("", "$PROGRAMS/many_reached");
    assert_int(count_where("holder = [[g_list]]"), EACH);
    assert_int(count_where("holder = [[g_table]]"), 2 * EACH + 1);
    assert_int(count_where("reach = [[lost]]"), 2);
    assert_int(count_where("reach = [[indirect]]"), EACH - 1 + 2 * EACH);
}

Test(planted, holders_and_cycles)
{
    check_planted("$PROGRAMS/shapes", SHAPE_BLOCKS);
    json_t *report = shell_json("yprof report holders t.yprof --set holder=g_cache --format json");
    assert_int(json_array_size(json_at(report, "tables.chain")), 3);
    cr_assert_str_eq(json_text_at(report, "tables.chain.0.pointer"), "g_cache +0x8");
    cr_assert_str_eq(json_text_at(report, "tables.chain.1.pointer"), "+0x0");
    cr_assert_str_eq(json_text_at(report, "tables.chain.2.pointer"), "+0x10");
    assert_int(json_int_at(report, "tables.chain.2.bytes"), 70000);
}

Test(planted, without_symbols_a_list_and_an_array_are_one_holder_each)
{
    check_planted("$PROGRAMS/stripped_shapes", SHAPE_BLOCKS);
    json_t *report = shell_json("yprof report holders t.yprof --format json");
    assert_int(json_int_at(report, "tables.holders.1.count"), 21);
    assert_int(json_int_at(report, "tables.holders.2.count"), 100);
}

Test(planted, a_child_reaches_its_blocks_through_inherited_ones)
{
    check_planted("$PROGRAMS/shapes fork", 2);
}

Test(planted, without_hooks_on_mappings_only_glibcs_heaps_are_known)
{
    const char *lost = "yprof report leaks t.yprof --format json";
    record("--set malloc.mmap=false", "$PROGRAMS/thread_roots");
    assert_int(json_int_at(shell_json("%s", lost), "values.lost_blocks"), 2);
    record("--set malloc.hooks=names", "$PROGRAMS/shapes");
    assert_int(json_int_at(shell_json("%s", lost), "values.lost_blocks"), 9);

    record("--set malloc.mmap=false", JEMALLOC "$PROGRAMS/known_leaks");
    assert_contains(shell_ok("yprof report leaks t.yprof --format json"), "were not recorded");
    record("--set malloc.mmap=false", "$PROGRAMS/memory_roots");
    assert_contains(shell_ok("yprof report leaks t.yprof --format json"), "may call sbrk");
}

Test(planted, a_programs_own_suppressions_are_read)
{
    const char *const programs[] = {"$PROGRAMS/known_leaks", "$PROGRAMS/known_leaks_low",
                                    "$PROGRAMS/known_leaks_plain"};
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        record("", programs[i]);
        json_t *report = shell_json("yprof report leaks t.yprof --format json");
        assert_int(json_int_at(report, "values.suppressed_bytes"), 7001);
        assert_int(json_int_at(report, "values.lost_bytes"), 211);
    }
}

static void check_busy(const char *allocator, int threads)
{
    enum { SNAPSHOTS = 20 };
    shell_ok(AWAIT "rm -f started stop; "
                   "yprof record -q -f -o t.yprof -- %s $PROGRAMS/busy_mover %d & "
                   "await test -e started && for _ in $(seq %d); do yprof snapshot t.yprof; done; "
                   "touch stop; wait $!",
             allocator, threads, SNAPSHOTS);
    cr_assert_geq(shell_int("yprof query t.yprof 'trace:table[[reach]]:group[[snapshot]]:count()'"),
                  SNAPSHOTS);
    assert_int(shell_int("yprof query t.yprof "
                         "'trace:table[[reach]]:where{reach = [[lost]]}:count()'"),
               0);
}

Test(planted, a_thread_that_is_stopped_inside_the_allocator_loses_nothing)
{
    check_busy("", 0);
    check_busy("", 2);
    check_busy(JEMALLOC, 2);
}

Test(planted, without_symbols_mappings_have_the_name_of_their_site)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/stripped_mapper");
    const char *site = shell_ok("yprof query t.yprof 'trace:heap(\"mmap\"):latest().site'");
    assert_contains(site, "stripped_mapper+0x");
    assert_int(shell_int("yprof query t.yprof 'trace.allocs:where{holder = \"mappings by %.*s\"}"
                         ":count()'",
                         (int)strcspn(site, "\n"), site),
               2);
}
