/* What is lost and who holds the rest, in the reports, the queries and the exports. */
#include "reports/scripted.h"

static void record(const char *flags, const char *mode)
{
    shell("yprof record -q --force -o t.yprof %s -- $PROGRAMS/leaker %s", flags, mode);
}

static json_t *report(const char *name, const char *settings)
{
    return shell_json("yprof report %s t.yprof %s --format json", name, settings);
}

static int gate(const char *limit)
{
    return shell("yprof report budget t.yprof --set %s", limit).status;
}

static void assert_row(json_t *row, const char *site, int64_t count, int64_t bytes)
{
    cr_assert_str_eq(json_text_at(row, "site"), site);
    assert_int(json_int_at(row, "count"), count);
    assert_int(json_int_at(row, "bytes"), bytes);
}

Test(lost, ten_blocks_among_the_kept_ones_of_their_stack_come_first)
{
    record("", "mixed");
    json_t *leaks = report("leaks", "");
    assert_contains(json_text_at(leaks, "text.0"), "Lost 3.29 KiB in 14 blocks");
    assert_int(json_int_at(leaks, "values.lost_bytes"), 3364);
    assert_int(json_int_at(leaks, "values.lost_blocks"), 14);
    assert_int(json_int_at(leaks, "values.reachable_bytes"), 307000);
    assert_int(json_int_at(leaks, "values.leaked_bytes"), 310364);
    assert_row(json_at(leaks, "tables.lost.0"), "open_connection", 10, 3000);
    assert_int(json_int_at(leaks, "tables.lost.0.direct"), 3000);
    assert_row(json_at(leaks, "tables.lost.1"), "add_leaf", 3, 300);
    assert_int(json_int_at(leaks, "tables.lost.1.indirect"), 300);
    cr_assert_str_eq(json_text_at(leaks, "tables.lost_stacks.0.stack.1.name"), "accept_all");
    assert_row(json_at(leaks, "tables.not_freed.0"), "open_connection", 990, 297000);
    assert_row(json_at(leaks, "tables.sites.0"), "open_connection", 1000, 300000);

    json_t *summary = report("summary", "");
    assert_contains(json_text_at(summary, "text.0"),
                    "Lost 3.29 KiB in 14 blocks, with another 300 KiB in 1,041 blocks not freed");
    assert_int(json_int_at(summary, "values.lost_bytes"), 3364);
    assert_row(json_at(summary, "tables.lost.0"), "open_connection", 10, 3000);
    cr_assert_null(strstr(shell_ok("yprof report t.yprof"), "The table"));
}

Test(lost, blocks_have_their_reach_and_holder_in_queries_and_exports)
{
    record("", "mixed");
    const char *query = "yprof query t.yprof 'trace.allocs:where{%s}:sum(\"bytes\")'";
    assert_int(shell_int(query, "reach=\"lost\""), 3064);
    assert_int(shell_int(query, "reach=\"indirect\""), 300);
    assert_int(shell_int(query, "holder=\"history\""), 2000);
    assert_int(shell_int("yprof export folded t.yprof --weight lost | "
                         "awk '{sum += $NF} END {print sum}'"),
               3364);
    assert_int(shell_int("yprof export csv t.yprof --weight lost | wc -l"), 15);
    shell_ok("yprof export pprof t.yprof --weight lost -o t.pb.gz");
}

static void assert_not_measured(const char *reason)
{
    const char *const names[] = {"summary", "leaks", "holders"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *text = shell_ok("yprof report %s t.yprof", names[i]);
        assert_contains(text, "were not measured: ");
        assert_contains(text, reason);
        cr_assert(!strcasestr(text, "no leaks") && !strcasestr(text, "nothing is lost"), "%s",
                  text);
        cr_assert(json_is_null(json_at(report(names[i], ""), "values.reachable_bytes")));
    }
    cr_assert(json_is_null(json_at(report("leaks", ""), "values.lost_bytes")));
    assert_int(shell_int("yprof query t.yprof 'trace.allocs:where{reach = {}}:count()'"), 0);
    assert_contains(shell("yprof export folded t.yprof --weight lost").err, "not measured");
}

Test(lost, not_measured_comes_with_its_reason)
{
    record("", "crash");
    assert_not_measured("SIGKILL");
    assert_int(json_int_at(report("leaks", ""), "values.leaked_bytes"), 310364);
    record("--sample 4KiB", "mixed");
    assert_not_measured("sampled");
    record("--no-snapshots", "nothing");
    assert_not_measured("turned off");
    shell_ok("rm t.yprof");
    play_trace("t", "process|app\nheap|malloc\nalloc|1|16|8|1|main\nfree|2|16\nexit|3\n");
    assert_not_measured("no snapshots");
}

Test(lost, a_clean_run_has_no_leaks)
{
    record("", "nothing");
    cr_assert_str_eq(json_text_at(report("leaks", ""), "text.0"), "No leaks.");
    assert_int(json_int_at(report("summary", ""), "values.lost_bytes"), 0);
    assert_contains(shell_ok("yprof report holders t.yprof"), "Reachable at exit: nothing.");
}

Test(lost, a_tree_names_the_processes_that_had_no_snapshot)
{
    shell_ok("yprof record -q -o t.yprof -- sh -c "
             "'$PROGRAMS/leaker $0; $PROGRAMS/leaker $1; $PROGRAMS/leaker $2' crash mixed nothing");
    json_t *leaks = report("leaks", "--set process=/leaker");
    assert_int(json_int_at(leaks, "values.lost_bytes"), 3364);
    assert_int(json_int_at(leaks, "values.unscanned_processes"), 1);
    const char *text = shell_ok("yprof report leaks t.yprof");
    assert_contains(text, "not measured in leaker crash: it was killed by SIGKILL");
    cr_assert_null(strstr(text, "still reachable"), "%s", text);
    assert_contains(shell("yprof export folded t.yprof --weight lost").err, "SIGKILL");
    assert_int(json_int_at(report("leaks", "--set 'process=leaker nothing'"), "values.lost_bytes"),
               0);
}

Test(lost, a_child_that_outlives_its_parent_neither_hides_nor_doubles_it)
{
    const char *const modes[] = {"launch", "daemon"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        record("", modes[i]);
        json_t *leaks = report("leaks", "");
        assert_int(json_int_at(leaks, "values.lost_bytes"), 3364);
        assert_int(json_int_at(leaks, "values.reachable_bytes"), 307000);
        assert_int(shell_int("yprof export csv t.yprof --weight lost | wc -l"), 15);
        cr_assert_str_eq(json_text_at(report("holders", ""), "tables.chain.0.pointer"),
                         "connections");
    }
}

Test(lost, shared_blocks_are_divided_by_their_nearest_root)
{
    record("", "shared");
    json_t *holders = report("holders", "");
    assert_contains(json_text_at(holders, "text.0"),
                    "connections and other roots share 298 KiB in 991 blocks");
    cr_assert_str_eq(json_text_at(holders, "tables.holders.1.holder"), "(shared)");
    cr_assert_str_eq(json_text_at(holders, "tables.holders.1.nearest"), "history");
    assert_row(json_at(holders, "tables.holders.1"), "remember", 50, 2000);
    cr_assert_str_eq(json_text_at(holders, "tables.holders.2.holder"), "visitor");
    holders = report("holders", "--set holder=history");
    cr_assert_str_eq(json_text_at(holders, "tables.chain.0.pointer"), "history");
    assert_contains(json_text_at(report("holders", "--set from=1ns"), "text.0"),
                    "Several roots share 300 KiB");
}

Test(lost, suppressions_apply_to_it_and_to_what_hangs_from_it)
{
    record("", "mixed");
    write_file("old mac.supp", "# known\rleak:open_connection\r");
    json_t *leaks = report("leaks", "--set 'suppressions=old mac.supp'");
    assert_int(json_int_at(leaks, "values.lost_bytes"), 364);
    leaks = report("leaks", "--set 'suppress=open_connection,make_tree'");
    assert_int(json_int_at(leaks, "values.lost_bytes"), 0);
    leaks = report("leaks", "--set suppress=add_root");
    assert_int(json_int_at(leaks, "values.lost_bytes"), 3000);
    assert_contains(json_text_at(leaks, "text.1"), "still reachable: 300 KiB in 1,041 blocks");
    assert_int(json_int_at(leaks, "values.suppressed_bytes"), 364);
    assert_int(gate("leaked=0 --set suppress=add_root,accept_all,remember"), 0);
    leaks = report("leaks", "--set suppress=add_leaf");
    assert_int(json_int_at(leaks, "values.lost_bytes"), 3064);
    shell_ok("iconv -t UTF-16 'old mac.supp' > wide.supp");
    assert_contains(shell("yprof report leaks t.yprof --set suppressions=wide.supp").err, "UTF-8");
}

Test(lost, a_program_suppresses_its_own_leaks_and_no_others)
{
    record("", "known");
    json_t *leaks = report("leaks", "");
    assert_int(json_int_at(leaks, "values.lost_bytes"), 211);
    assert_int(json_int_at(leaks, "values.leaked_bytes"), 211);
    assert_int(json_int_at(leaks, "values.suppressed_bytes"), 7001);
    assert_int(json_array_size(json_at(leaks, "tables.suppressed")), 1);

    shell_ok("cc -O2 -pthread -D__lsan_default_suppressions=unused -o plain "
             "$SOURCE/tests/reports/leaker.c && rm t.yprof && "
             "yprof record -q -o t.yprof -- sh -c '$PROGRAMS/leaker known; ./plain known'");
    assert_int(json_int_at(report("leaks", ""), "values.lost_bytes"), 211 + 211 + 7001);
}

Test(set_apart, unjoined_threads_are_named)
{
    record("", "threads");
    json_t *leaks = report("leaks", "");
    assert_int(json_array_size(json_at(leaks, "tables.sites")), 1);
    cr_assert_str_eq(json_text_at(leaks, "tables.sites.0.site"), "forget_thread");
    assert_int(json_int_at(leaks, "values.leaked_blocks"), 200);
    assert_contains(shell_ok("yprof report t.yprof"), "200 threads were never joined");
    assert_int(gate("leaked=0"), 1);
    record("", "pool");
    assert_int(gate("leaked=0"), 0);
}

Test(set_apart, a_runaway_setenv_is_named_with_or_without_a_snapshot)
{
    const char *const flags[] = {"", "--no-snapshots"};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        record(flags[i], "setenv");
        json_t *leaks = report("leaks", "");
        cr_assert_str_eq(json_text_at(leaks, "tables.sites.0.site"), "set_status");
        cr_assert_geq(json_int_at(leaks, "values.leaked_bytes"), 20000LL * 190);
        cr_assert_null(strcasestr(shell_ok("yprof report t.yprof"), "no leaks"));
        assert_int(gate("leaked=0"), 1);
    }
}

Test(set_apart, each_process_has_its_own_allowance)
{
    shell_ok("for i in 1 2 3; do echo \"process|app\nheap|malloc\"; for key in 16 32; do "
             "echo \"alloc|$i|$key|400000|1|main|setenv@/lib/libc.so.6\"; done; echo \"exit|$i\"; "
             "done > steps");
    play_trace("t", read_file("steps"));
    assert_int(json_int_at(report("leaks", ""), "values.suppressed_bytes"), 2400000);
}

static void assert_passes_both_gates(const char *command)
{
    shell_ok("echo line | yprof record -q -o t.yprof -- %s", command);
    cr_assert_gt(json_int_at(report("leaks", ""), "values.suppressed_bytes"), 0);
    cr_assert_eq(gate("leaked=0"), 0, "%s", shell_ok("yprof report leaks t.yprof"));
    assert_int(gate("lost=0"), 0);
}

Test(set_apart, the_start_of_tcmalloc_fails_no_gate)
{
    shell_ok("cc -pthread -o linked $SOURCE/tests/reports/leaker.c -l:libtcmalloc_minimal.so.4");
    assert_passes_both_gates("./linked");
    cr_assert_null(strstr(shell_ok("yprof report leaks t.yprof"), "Lost"));
}

Test(set_apart, the_pool_of_openmp_fails_no_gate)
{
    write_file("loop.c", "int cells[1000];\nint main(void) {\n"
                         "#pragma omp parallel for num_threads(80)\n"
                         "for (int i = 0; i < 1000; i++) cells[i] = i;\n}\n");
    shell_ok("gcc -O2 -fopenmp loop.c -o loop");
    assert_passes_both_gates("./loop");
}

Test(set_apart, the_standard_input_of_rust_fails_no_gate)
{
    require_command("rustc");
    write_file("echo.rs",
               "fn main() { let mut line = String::new();\n"
               "std::io::stdin().read_line(&mut line).unwrap(); print!(\"{line}\"); }\n");
    shell_ok("rustc echo.rs");
    assert_passes_both_gates("./echo");
}

Test(holders, names_the_global_its_sites_and_a_chain)
{
    record("", "mixed");
    json_t *holders = report("holders", "");
    cr_assert_str_eq(json_text_at(holders, "text.0"),
                     "connections holds 298 KiB in 991 blocks, 97.4% of it from open_connection.");
    assert_int(json_int_at(holders, "values.reachable_bytes"), 307000);
    cr_assert_str_eq(json_text_at(holders, "tables.holders.1.holder"), "history");
    assert_row(json_at(holders, "tables.holders.1"), "remember", 50, 2000);
    assert_row(json_at(holders, "tables.sites.1"), "accept_all", 1, 8000);
    cr_assert_str_eq(json_text_at(holders, "tables.chain.0.pointer"), "connections");
    cr_assert_str_eq(json_text_at(holders, "tables.chain.1.site"), "open_connection");

    holders = report("holders", "--set holder=history");
    cr_assert_str_eq(json_text_at(holders, "text.0"),
                     "history holds 1.95 KiB in 50 blocks from remember.");
    cr_assert_str_eq(json_text_at(holders, "tables.chain.1.pointer"), "+0x8");
    assert_contains(json_text_at(holders, "tables.chain.6.pointer"), "more blocks");
    assert_contains(shell("yprof report holders t.yprof --set holder=nobody").err, "nobody");
    assert_contains(shell("yprof report holders t.yprof --set snapshot=9").err, "no snapshot 9");
}

Test(holders, a_running_service_is_checked_and_compared_between_snapshots)
{
    shell_ok(AWAIT "mkfifo in; yprof record -q -o t.yprof -- $PROGRAMS/leaker serve < in > out &\n"
                   "exec 3> in; served() { test $(wc -l < out) = $1; }\n"
                   "echo >&3; await served 1; yprof report leaks t.yprof > before\n"
                   "yprof snapshot t.yprof; printf '\\n\\n' >&3; await served 3\n"
                   "yprof snapshot t.yprof\n"
                   "for name in leaks holders; do\n"
                   "  yprof report $name t.yprof > $name; done; exec 3>&-; wait");
    assert_contains(read_file("before"), "not measured: there is no snapshot yet");
    assert_contains(read_file("leaks"), "Lost 633 B in 3 blocks, 100.0% of it from lose_new.");
    assert_contains(read_file("leaks"), "by snapshot 2");
    assert_contains(read_file("holders"), "history grew most: by 3.91 KiB, mainly from remember");
    assert_contains(read_file("holders"), "lost bytes rose by 422 B");
    assert_int(json_int_at(report("holders", "--set snapshot=2"), "tables.growth.0.delta"), 4000);
    assert_contains(shell_ok("yprof report holders t.yprof --set since=2"), "no holder grew");
    assert_int(json_int_at(report("leaks", ""), "values.lost_bytes"), 633);
}
