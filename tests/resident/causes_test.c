/* The report `resident` on snapshots of programs with known causes. */
#include "resident/cases.h"

#define JEMALLOC "LD_PRELOAD=\"$LD_PRELOAD:libjemalloc.so.2\""
#define TCMALLOC "LD_PRELOAD=\"$LD_PRELOAD:libtcmalloc_minimal.so.4\""
#define MIMALLOC "LD_PRELOAD=\"$LD_PRELOAD:libmimalloc.so.2\""

static int64_t cause(json_t *found, const char *name)
{
    json_t *causes = json_at(found, "tables.causes");
    for (size_t i = 0; i < json_array_size(causes); i++)
        if (strcmp(json_text_at(json_array_get(causes, i), "cause"), name) == 0)
            return json_int_at(json_array_get(causes, i), "bytes");
    cr_assert_fail("no cause is called %s", name);
    return 0;
}

static const char *headline(json_t *found)
{
    return json_text_at(found, "text.0");
}

/* The report of t.yprof, whose causes must add up to the whole. */
static json_t *explain(const char *flags)
{
    json_t *found = report("resident", flags);
    json_t *causes = json_at(found, "tables.causes");
    int64_t sum = 0;
    for (size_t i = 0; i < json_array_size(causes); i++)
        sum += json_int_at(json_array_get(causes, i), "bytes");
    assert_int(sum, json_int_at(found, "values.resident_bytes"));
    cr_assert(json_is_integer(json_at(found, "values.snapshot")), "%s", headline(found));
    return found;
}

static json_t *explain_case(const char *variables, const char *arguments)
{
    record_case(variables, "", arguments);
    return explain("");
}

#define assert_lacks(text, part) cr_assert_null(strstr(text, part), "%s", text)

Test(causes, name_the_site_that_pins_with_every_allocator)
{
    const char *const allocators[] = {"", JEMALLOC, TCMALLOC, MIMALLOC};
    for (size_t i = 0; i < sizeof allocators / sizeof *allocators; i++) {
        json_t *found = explain_case(allocators[i], "pinned");
        assert_contains(headline(found), "keeper pins");
        assert_lacks(headline(found), "malloc_trim");
        json_t *site = json_at(found, "tables.sites.0");
        cr_assert_str_eq(json_text_at(site, "site"), "keeper");
        assert_int(json_int_at(site, "bytes"), 8192 * 1000);
        assert_int(json_int_at(site, "resident"), 8192 * 1000);
        assert_mib(json_int_at(site, "pinned"), 20, 26);
        assert_int(shell_int("yprof query t.yprof 'trace.resident_sites:sum(\"pinned\")'"),
                   cause(found, "pinned free space"));
    }
}

Test(causes, add_up_to_what_the_kernel_counts)
{
    json_t *found = explain_case("", "churn");
    assert_mib(cause(found, "yprof"), 0.4, 12);
    found = explain_case("", "kept");
    const int64_t sampled =
        shell_int("yprof query t.yprof 'trace.counters:where{name = \"resident\"}:latest().value'");
    assert_mib(json_int_at(found, "values.resident_bytes") - cause(found, "yprof") - sampled, -2,
               2);
}

Test(causes, tell_resident_from_requested_bytes)
{
    json_t *found = explain_case("", "live");
    assert_contains(headline(found), "is live blocks");
    cr_assert_str_eq(json_text_at(found, "tables.sites.0.site"), "scratch");
    cr_assert_str_eq(json_text_at(found, "tables.sites.1.site"), "untouched");
    assert_int(json_int_at(found, "tables.sites.1.bytes"), 128 * MIB);
    assert_mib(json_int_at(found, "tables.sites.1.resident"), 0, 4);
}

Test(causes, take_no_headers_for_fragmentation)
{
    assert_contains(headline(explain_case("", "tiny")), "headers and rounding of small blocks");
}

Test(causes, outside_the_heap_are_not_the_allocators)
{
    const char *const allocators[] = {"", JEMALLOC};
    for (size_t i = 0; i < sizeof allocators / sizeof *allocators; i++) {
        json_t *found = explain_case(allocators[i], "mapped");
        assert_mib(cause(found, "mappings"), 32, 33);
        assert_contains(headline(found), "from mapped");
        assert_int(json_int_at(found, "tables.mappings.0.bytes"), 64 * MIB);
        assert_mib(cause(explain_case(allocators[i], "globals"), "globals"), 32, 36);
        assert_mib(cause(explain_case(allocators[i], "stacks"), "stacks"), 32, 66);
    }
}

/* The remedy is named, and with it most of the memory goes. */
static void assert_remedy_works(const char *variables, const char *arguments, const char *remedy,
                                const char *new_variables, const char *new_arguments)
{
    json_t *before = explain_case(variables, arguments);
    assert_contains(headline(before), remedy);
    assert_mib(cause(before, "kept by the allocator"), 26, 44);
    assert_mib(cause(explain_case(new_variables, new_arguments), "kept by the allocator"), 0, 14);
}

Test(remedies, work_with_glibc)
{
    assert_remedy_works("", "kept", "malloc_trim", "", "kept release");
    assert_remedy_works("", "in_turn", "MALLOC_ARENA_MAX=1", "MALLOC_ARENA_MAX=1", "in_turn");
    assert_remedy_works("", "arena_top", "MALLOC_TRIM_THRESHOLD_=131072",
                        "MALLOC_TRIM_THRESHOLD_=131072", "arena_top");
}

Test(remedies, work_with_other_allocators)
{
    assert_remedy_works(JEMALLOC, "kept", "dirty_decay_ms:0",
                        JEMALLOC " MALLOC_CONF=dirty_decay_ms:0", "kept");
    assert_remedy_works(TCMALLOC, "kept", "ReleaseFreeMemory", TCMALLOC, "kept release");
    assert_remedy_works(MIMALLOC, "kept", "mi_collect", MIMALLOC, "kept release");
}

Test(remedies, are_not_named_where_they_would_not_help)
{
    assert_lacks(headline(explain_case("", "kept")), "MALLOC_ARENA_MAX");
    assert_lacks(headline(explain_case("", "at_once")), "MALLOC_ARENA_MAX");
    json_t *trimmed = explain_case("", "arena_top release");
    assert_mib(cause(trimmed, "kept by the allocator"), 26, 44);
    assert_lacks(headline(trimmed), "malloc_trim");
}

Test(causes, of_a_forked_worker_include_its_parents_blocks)
{
    json_t *found = explain_case("", "workers");
    assert_mib(cause(found, "live blocks"), 35, 36);
    assert_mib(cause(found, "kept by the allocator"), 0, 3);
    assert_contains(json_text_at(found, "text.1"), "shared with other processes");
    assert_int(json_array_size(json_at(found, "tables.processes")), 5);
}

Test(snapshots, leave_pages_shared)
{
    shell_ok("mkfifo input; (" AWAIT "await grep -q ready output && "
             "yprof snapshot t.yprof >&2 && yprof snapshot t.yprof >&2) > input 2> log & "
             "yprof record -q -o t.yprof -- " CASES " sharers wait < input > output && wait $!");
    const char *asked = "trace.resident_causes:where{snapshot = {max = 4}}";
    assert_int(shell_int("yprof query t.yprof '%s:count()'", asked), 4);
    assert_mib(shell_int("yprof query t.yprof '%s:min(\"shared\")'", asked), 30, 34);
}

Test(snapshots, the_exit_replaces_one_that_was_asked_for_only_if_much_larger)
{
    const char *const modes[] = {"wait", "late"};
    for (int i = 0; i < 2; i++) {
        shell_ok("rm -f input output; mkfifo input; (" AWAIT "await grep -q ready output && "
                 "yprof snapshot t.yprof >&2) > input 2> log & "
                 "yprof record -q -f -o t.yprof -- " CASES " pinned %s < input > output && wait $!",
                 modes[i]);
        json_t *found = explain("");
        assert_int(json_int_at(found, "values.snapshot"), i + 1);
        assert_contains(headline(found), "keeper pins");
    }
}

Test(causes, under_sampling_leave_the_free_space_whole)
{
    record_case("", "--sample 16KiB", "pinned");
    json_t *found = explain("");
    assert_mib(cause(found, "live blocks"), 5, 11);
    assert_mib(cause(found, "free space in the heap"), 21, 30);
    cr_assert(json_is_null(json_at(found, "tables.sites.0.pinned")));
    assert_contains(json_text_at(found, "text.1"), "cannot tell pinned pages from free ones");
}

Test(causes, add_up_with_huge_pages)
{
    json_t *found = explain_case("GLIBC_TUNABLES=glibc.malloc.hugetlb=1", "pinned");
    assert_contains(headline(found), "keeper pins");
    const int64_t huge = shell_int("yprof query t.yprof 'trace.resident_causes:max(\"huge\")'");
    if (huge > 8 * MIB) /* the kernel may have none to give */
        assert_contains(json_text_at(found, "text.1"), "transparent huge pages");
}

Test(causes, without_a_snapshot_come_from_the_trace)
{
    record_case("", "--no-snapshots", "pinned linger");
    json_t *found = report("resident", "");
    assert_contains(json_text_at(found, "text.1"), "snapshots were turned off");
    assert_mib(json_int_at(found, "values.resident_bytes"), 32, 38);
}

Test(peak, of_a_run_shorter_than_the_interval_is_exact)
{
    record_case("", "--set proc.interval=1h", "spike");
    assert_mib(json_int_at(report("summary", ""), "values.peak_resident_bytes"), 30, 38);
    assert_contains(json_text_at(explain(""), "text.1"), "--set at=peak");
}

Test(overview, names_the_cause)
{
    record_case("", "", "pinned linger");
    assert_contains(shell_ok("yprof report t.yprof"), "keeper pins");
}

Test(redis, gets_the_pinning_site_named_after_most_keys_are_deleted)
{
    require_command("redis-server");
    write_file("drive.sh", AWAIT "ask() { redis-cli -s redis.sock \"$@\"; }\n"
                                 "trap 'ask shutdown nosave' EXIT\n"
                                 "await ask ping || exit\n"
                                 "ask eval \"for i = 1, 100000 do "
                                 "redis.call('set', 'key:' .. i, string.rep('x', 400)) end\" 0\n"
                                 "ask eval \"for i = 1, 100000 do "
                                 "if i % 10 ~= 0 then redis.call('del', 'key:' .. i) end end\" 0\n"
                                 "yprof snapshot t.yprof || exit\n"
                                 "ask config set activedefrag yes > defragmenting\n");
    shell_ok("bash drive.sh > log 2>&1 & yprof record -q -o t.yprof -- redis-server --port 0 "
             "--unixsocket redis.sock --save '' > redis.log && wait $!");
    json_t *found = explain("");
    cr_assert_str_eq(json_text_at(found, "values.cause"), "pinned free space");
    json_t *site = json_at(found, "tables.sites.0");
    assert_contains(json_text_at(site, "site"), "sds");
    assert_contains(headline(found), json_text_at(site, "site"));
    assert_mib(json_int_at(site, "pinned"), 20, 50);
    assert_mib(json_int_at(site, "bytes"), 3.8, 6);
    const bool can_defragment = strncmp(read_file("defragmenting"), "OK", 2) == 0;
    assert_contains(headline(found), can_defragment ? "activedefrag yes" : "restarting it");
}
