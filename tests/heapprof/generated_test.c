/* What the format allows and no recording has. */
#include "forge.h"
#include "support/stored.h"

#define GIB ((uint64_t)1 << 30)

static void import(const char *flags)
{
    shell_ok("yprof import -q --force -o t.yprof %s t.heapprof", flags);
}

Test(heapprof, objects_have_types_and_stacks)
{
    forge_begin();
    forge_allocation(1, TWIN);
    forge_allocation(2, OTHER_TWIN);
    forge_end();
    import("");
    assert_rows(
        "trace.allocs:select(\"time\", \"bytes\", \"type\", \"site\", \"address\", \"reused\")",
        "1000000,100,Twin,A:Make (),,\n2000000,200,Twin (2),(no stack),,\n");
    assert_contains(shell_ok("yprof query t.yprof 'tostring(trace.allocs:at(1).stack)'"),
                    "A:Make () < A:Main ()");
    assert_rows("trace.types", "0,Small,48\n1,Huge,\n2,Twin,100\n3,Twin (2),200\n");
    assert_contains(shell_ok("yprof report gc t.yprof"), "0 collections freed");
}

Test(heapprof, a_file_may_have_no_records)
{
    forge_begin();
    forge_end();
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
    forge_begin();
    for (uint32_t i = 0; i < 5; i++) {
        forge_resize(i, (i + 1) * GIB + 8);
        made[i] = forge_allocation(i, HUGE);
    }
    forge_checkpoint(4);
    forge_collection(9, &made[1], 1);
    forge_end();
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

/* Two live objects have the same stored offset, and the older dies first. */
Test(heapprof, files_pass_4_gib)
{
    forge_begin();
    const object older = forge_allocation(1, SMALL);
    const object between = forge_allocation(1, TWIN);
    forge_fill(2, older.offset + LAP_BYTES);
    const object newer = forge_allocation(3, SMALL);
    forge_checkpoint(3);
    forge_collection(5, &older, 1);
    const object last = forge_allocation(6, OTHER_TWIN);
    forge_collection(7, (object[]){last, newer}, 2);
    forge_collection(8, &between, 1);
    forge_end();

    import("");
    assert_rows("trace.allocs:sort(\"freed\"):select(\"time\", \"bytes\", \"freed\")",
                "1000000,24,5000000\n3000000,24,7000000\n6000000,200,7000000\n"
                "1000000,100,8000000\n");
    import("--from 3ms");
    assert_rows("trace.allocs:sort(\"freed\"):select(\"carried\", \"bytes\", \"freed\")",
                "true,24,5000000\nfalse,24,7000000\nfalse,200,7000000\ntrue,100,8000000\n");
    cr_assert(stored_int("trace.gcs:at(1).offset") > (int64_t)LAP_BYTES);
    import("--from 6ms --to 7ms");
    assert_rows("trace.gcs:select(\"index\", \"before\", \"after\")", "2,324,100\n");
}

static void note_freed(void *offset, heapprof_record allocation, uint32_t context)
{
    (void)context;
    *(uint64_t *)offset = allocation.offset;
}

/* No later allocation tells in which lap of the offsets the object lies. */
Test(heapprof, an_object_may_be_freed_4_gib_after_the_last_allocation)
{
    forge_begin();
    const object only = forge_allocation(1, SMALL);
    forge_fill(2, LAP_BYTES + 4096);
    forge_collection(3, &only, 1);
    forge_end();
    uint64_t offset = 0;
    read_whole(&(heapprof_visitor){&offset, .freed = note_freed});
    assert_int(offset, only.offset);
}

Test(heapprof, time_may_step_back)
{
    forge_begin();
    const object first = forge_allocation(10, SMALL);
    const object second = forge_allocation(20, TWIN);
    forge_resize(18, 4096);
    forge_collection(17, (object[]){second, first}, 2);
    forge_allocation(21, SMALL);
    forge_end();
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
    forge_begin();
    for (size_t i = 0; i < 4; i++) {
        made[i] = forge_allocation(1, SMALL);
        forge_collection(1, NULL, 0);
    }
    forge_collection(1, (object[]){forge_allocation(1, SMALL), made[3], made[2], made[0]}, 4);
    forge_end();
    import("");
    assert_rows("trace.survivals:group(\"freed\", \"collections\"):select(\"freed\", "
                "\"collections\", \"objects\")",
                "false,4,1\ntrue,0,1\ntrue,1,1\ntrue,2,1\ntrue,4,1\n");
    json_t *row = json_at(stored_report("gc"), "tables.survival.0");
    static const char *const fates[] = {"none", "one", "two", "more", "live"};
    for (size_t i = 0; i < YPROF_COUNT(fates); i++)
        assert_int(json_int_at(row, fates[i]), 1);
}

Test(heapprof, a_file_may_be_cut_anywhere)
{
    forge_begin();
    object made[CONTEXTS];
    for (uint32_t i = 0; i < CONTEXTS; i++)
        made[CONTEXTS - 1 - i] = forge_allocation(i, i);
    forge_resize(4, 4096);
    forge_checkpoint(4);
    const uint64_t freed_list = forge_offset() + 12;
    forge_collection(5, made, CONTEXTS);
    for (uint64_t size = forge_end() + 30; size >= HEADER_BYTES; size -= size % 4 ? 2 : 6) {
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
