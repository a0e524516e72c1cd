/* What the format allows and no recording has. */
#include "support/stored.h"
#include "test_file.h"

#define GIB ((uint64_t)1 << 30)

static void import(const char *flags)
{
    shell_ok("yprof import -q --force -o t.yprof %s t.heapprof", flags);
}

Test(heapprof, objects_have_types_and_stacks)
{
    write_header();
    write_allocation(1, TWIN);
    write_allocation(2, OTHER_TWIN);
    write_tables();
    import("");
    assert_rows(
        "trace.allocs:select(\"time\", \"bytes\", \"type\", \"site\", \"address\", \"reused\")",
        "1000000,100,Twin,A:Make (),,\n2000000,200,Twin (2),(no stack),,\n");
    assert_contains(shell_ok("yprof query t.yprof 'tostring(trace.allocs:at(1).stack)'"),
                    "A:Make () < A:Main ()");
    assert_rows("trace.types", "0,Small,48\n1,Huge,\n2,Twin,100\n3,Twin (2),200\n");
    assert_contains(shell_ok("yprof report gc t.yprof"), "0 collections freed");
}

Test(heapprof, a_script_reaches_every_index_and_number)
{
    write_header();
    write_resize(1, 4096);
    const object first = write_allocation(1, TWIN);
    write_allocation(2, SMALL);
    write_checkpoint(3);
    write_allocation(5, OTHER_TWIN);
    write_collection(6, &first, 1);
    write_resize(7, 8192);
    write_tables();
    import("");
    assert_rows("trace.allocs:limit(2):select(\"context\", \"offset\")", "2,36\n0,44\n");
    assert_int(stored_int("trace.allocs:where{context = 3}:sum \"bytes\""), 200);
    assert_rows("trace.checkpoints:select \"event_number\"", "2\n");
    assert_rows("trace.backtraces", "0,0,1\n0,1,0\n");
    assert_rows("trace.methods", "0,A:Main ()\n1,A:Make ()\n");
    for (int window = 0; window < 2; window++) {
        import(window ? "--from 4ms" : "");
        assert_rows("trace.gcs:select \"event_number\"", "3\n");
        assert_rows("trace.counters:select \"event_number\"", "1\n4\n");
    }
    assert_rows("trace.allocs:where{carried = true}:select(\"context\", \"offset\")", "2,\n0,\n");
}

Test(heapprof, a_file_may_have_no_records)
{
    write_header();
    write_tables();
    import("");
    assert_int(stored_int("trace.allocs:count()"), 0);
    shell_ok(
        "for report in summary types gc timeline; do yprof report $report t.yprof || exit; done");
}

Test(heapprof, reports_say_what_another_trace_lacks)
{
    shell_ok("yprof record -q -o t.yprof -- sh -c :");
    assert_contains(shell("yprof report types t.yprof").err, "the malloc heap has no types");
    assert_contains(shell("yprof report gc t.yprof").err, "heapprof");
}

Test(heapprof, totals_pass_4_gib)
{
    object made[5];
    write_header();
    for (uint32_t i = 0; i < 5; i++) {
        write_resize(i, (i + 1) * GIB + 8);
        made[i] = write_allocation(i, HUGE);
    }
    write_checkpoint(4);
    write_collection(9, &made[1], 1);
    write_tables();
    for (int window = 0; window < 2; window++) {
        import(window ? "--from 7ms" : "");
        assert_int(stored_int("trace.allocs:peak().bytes"), 5 * GIB);
        assert_rows("trace.gcs:select(\"before\", \"after\", \"heap_size\")",
                    "5368709120,4294967296,5368709128\n");
        assert_int(json_int_at(stored_report("types"), "tables.types.0.peak"), 5 * GIB);
        if (!window)
            assert_rows("trace.checkpoint_types", "1,1,Huge,5368709120\n");
    }
}

/* Two live objects have the same stored offset, and the older is freed first. */
Test(heapprof, files_pass_4_gib)
{
    write_header();
    const object older = write_allocation(1, SMALL);
    const object between = write_allocation(1, TWIN);
    write_filler(2, older.offset + OFFSET_WRAP);
    const object newer = write_allocation(3, SMALL);
    write_checkpoint(3);
    write_collection(5, &older, 1);
    const object last = write_allocation(6, OTHER_TWIN);
    write_collection(7, (object[]){last, newer}, 2);
    write_collection(8, &between, 1);
    write_tables();

    import("");
    assert_rows("trace.allocs:sort(\"freed\"):select(\"time\", \"bytes\", \"freed\")",
                "1000000,24,5000000\n3000000,24,7000000\n6000000,200,7000000\n"
                "1000000,100,8000000\n");
    import("--from 3ms");
    assert_rows("trace.allocs:sort(\"freed\"):select(\"carried\", \"bytes\", \"freed\")",
                "true,24,5000000\nfalse,24,7000000\nfalse,200,7000000\ntrue,100,8000000\n");
    cr_assert(stored_int("trace.gcs:at(1).offset") > (int64_t)OFFSET_WRAP);
    import("--from 6ms --to 7ms");
    assert_rows("trace.gcs:select(\"index\", \"before\", \"after\")", "2,324,100\n");
}

static void note_freed(void *offset, heapprof_record allocation, uint32_t context)
{
    (void)context;
    *(uint64_t *)offset = allocation.offset;
}

/* No later allocation tells how often the offsets had wrapped before the object. */
Test(heapprof, an_object_may_be_freed_4_gib_after_the_last_allocation)
{
    write_header();
    const object only = write_allocation(1, SMALL);
    write_filler(2, OFFSET_WRAP + 4096);
    write_collection(3, &only, 1);
    write_tables();
    uint64_t offset = 0;
    read_whole(&(heapprof_visitor){&offset, .freed = note_freed});
    assert_int(offset, only.offset);
}

Test(heapprof, time_may_step_back)
{
    write_header();
    const object first = write_allocation(10, SMALL);
    const object second = write_allocation(20, TWIN);
    write_resize(18, 4096);
    write_collection(17, (object[]){second, first}, 2);
    write_allocation(21, SMALL);
    write_tables();
    import("");
    assert_rows("trace.allocs:select(\"lifetime\")", "10000000\n0\n\n");
    static const char *const windows[] = {"", "--from 18ms", "--from 19.5ms --to 20ms"};
    for (size_t i = 0; i < YPROF_COUNT(windows); i++) {
        import(windows[i]);
        assert_rows("trace.gcs:select(\"time\", \"before\", \"after\")", "20000000,124,0\n");
        assert_int(stored_int("trace.allocs:peak().bytes"), 124);
    }
    import("--to 19ms");
    assert_int(stored_int("trace.gcs:count()"), 0);
}

Test(heapprof, survival_follows_file_order_within_a_millisecond)
{
    object made[4];
    write_header();
    for (size_t i = 0; i < 4; i++) {
        made[i] = write_allocation(1, SMALL);
        write_collection(1, NULL, 0);
    }
    write_collection(1, (object[]){write_allocation(1, SMALL), made[3], made[2], made[0]}, 4);
    write_tables();
    import("");
    assert_rows("trace.survivals:group(\"freed\", \"collections\"):select(\"freed\", "
                "\"collections\", \"objects\")",
                "false,4,1\ntrue,0,1\ntrue,1,1\ntrue,2,1\ntrue,4,1\n");
    json_t *row = json_at(stored_report("gc"), "tables.survival.0");
    static const char *const columns[] = {"none", "one", "two", "more", "live"};
    for (size_t i = 0; i < YPROF_COUNT(columns); i++)
        assert_int(json_int_at(row, columns[i]), 1);
}

Test(heapprof, gc_takes_the_collections_of_a_stretch)
{
    write_header();
    for (uint32_t time = 1; time <= 4; time++) {
        write_resize(time, time * 4096);
        write_collection(time, (object[]){write_allocation(time, TWIN)}, 1);
    }
    write_tables();
    import("");
    json_t *gc = stored_report("gc --set from=2ms --set to=3ms");
    assert_int(json_int_at(gc, "values.collections"), 2);
    assert_int(json_int_at(gc, "values.freed_bytes"), 200);
    assert_int(json_int_at(gc, "values.heap_size_bytes"), 12288);
}

Test(heapprof, a_file_may_be_cut_anywhere)
{
    write_header();
    object made[CONTEXTS];
    for (uint32_t i = 0; i < CONTEXTS; i++)
        made[CONTEXTS - 1 - i] = write_allocation(i, i);
    write_resize(4, 4096);
    write_checkpoint(4);
    const uint64_t freed_list = write_offset() + 12;
    write_collection(5, made, CONTEXTS);
    for (uint64_t size = write_tables() + 30; size >= HEADER_BYTES; size -= size % 4 ? 2 : 6) {
        shell_ok("truncate -s %llu t.heapprof", (unsigned long long)size);
        import("");
        char expected[32];
        snprintf(expected, sizeof expected, "%d %d false\n",
                 (int)YPROF_MIN((size - HEADER_BYTES) / 8, CONTEXTS),
                 size < freed_list ? 0 : (int)YPROF_MIN((size - freed_list) / 16, CONTEXTS));
        cr_assert_str_eq(
            shell_ok("yprof query t.yprof '(\"%%d %%d %%s\"):format(trace.allocs:count(), "
                     "trace.allocs:count \"freed\", trace:info().complete)'"),
            expected);
    }
}
