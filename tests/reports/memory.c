/* The memory reports, on traces and programs with known answers. */
#include "reports/scripted.h"

/* The peak is 3,500 bytes at 4 ms. `churn` uses one address three times. */
static const char known[] = "process|app --flag\nheap|malloc\n"
                            "alloc|1000000|0x1000|500|1|main|keep\n"
                            "alloc|2000000|0x2000|2000|1|main|first|buffer\n"
                            "free|3000000|0x2000\n"
                            "alloc|4000000|0x2000|3000|1|main|second|buffer\n"
                            "free|5000000|0x2000\n"
                            "alloc|6000000|0x9000|40|1|main|churn\nfree|6001000|0x9000\n"
                            "alloc|7000000|0x9000|40|1|main|churn\nfree|7001000|0x9000\n"
                            "alloc|8000000|0x9000|40|1|main|churn\nfree|8001000|0x9000\n"
                            "exit|9000000\n";

static json_t *report(const char *arguments)
{
    return shell_json("yprof report %s --format json", arguments);
}

Test(summary, gives_the_headline_figures)
{
    play_trace("t", known);
    json_t *values = json_at(report("summary t.yprof"), "values");
    assert_int(json_int_at(values, "allocations"), 6);
    assert_int(json_int_at(values, "frees"), 5);
    assert_int(json_int_at(values, "allocated_bytes"), 5620);
    assert_int(json_int_at(values, "peak_bytes"), 3500);
    assert_int(json_int_at(values, "peak_time_ns"), 4000000);
    assert_int(json_int_at(values, "leaked_blocks"), 1);
    assert_int(json_int_at(values, "leaked_bytes"), 500);
    assert_int(json_int_at(values, "lost_events"), 0);
    cr_assert(json_is_true(json_at(values, "complete")));
    cr_assert(json_is_false(json_at(values, "estimated")));
    assert_contains(shell_ok("yprof report t.yprof | sed -n 1p"), "3.42 KiB");
    cr_assert_leq(shell_int("yprof report t.yprof | wc -l"), 30);
}

Test(summary, says_how_the_program_ended)
{
    assert_contains(shell("yprof record -o a.yprof -- sh -c 'exit 3'").err, "exited with status 3");
    assert_contains(shell("yprof record -o b.yprof -- sh -c 'kill -TERM $$'").err,
                    "was killed by SIGTERM");
    assert_contains(shell("yprof record -o c.yprof -- sh -c 'exec sh -c \"exit 4\"'").err,
                    "exited with status 4");
}

Test(summary, breaks_down_by_process_and_thread)
{
    const outcome run = shell("yprof record -o t.yprof -- sh -c "
                              "'$PROGRAMS/server 400; $PROGRAMS/library_user; true'");
    assert_contains(run.err, "Busiest processes");
    assert_contains(run.err, "3 processes");
    /* The rows that are cut add up only by a column that the table shows. */
    json_t *cut = json_at(report("summary t.yprof --set top=1"), "omitted.process_peaks");
    cr_assert_gt(json_int_at(cut, "allocated"), 0);
    cr_assert_null(json_object_get(cut, "duration"));
    assert_contains(run.err, "that system libraries keep");
    assert_contains(shell_ok("yprof report t.yprof --set process=library_user"), "helper");
    json_t *server = report("summary t.yprof --set 'process=server 400' --set top=9");
    cr_assert_geq(json_int_at(server, "values.leaked_bytes"), 51200);
    const outcome nobody = shell("yprof report t.yprof --set process=nobody");
    assert_int(nobody.status, 2);
    assert_contains(nobody.err, "nobody");
}

Test(summary, explains_what_the_figures_leave_out)
{
    play_trace("t", "process|app\nheap|malloc|0|4096\nalloc|1000|16|64|64|main|small\n"
                    "heap|mmap|8\nalloc|2000|0x100000|50000000|1|main|arena\n"
                    "table|counters|name|time|value\nrow|resident|2000|60000000\n"
                    "incomplete|the disk was full\nstop|3000\n");
    const char *text = shell_ok("yprof report t.yprof");
    assert_contains(text, "estimated");
    assert_contains(text, "about 64 allocations");
    assert_contains(text, "still live");
    assert_contains(text, "The program recorded in app had not ended");
    assert_contains(text, "the disk was full; 3 events lost");
    assert_contains(text, "explains little of resident memory, which reached 57.2 MiB");
    assert_contains(text, "mmap heap peaked at 47.7 MiB");
    json_t *values = json_at(report("summary t.yprof"), "values");
    assert_int(json_int_at(values, "frees"), 0);
    assert_int(json_int_at(values, "leaked_bytes"), 0);
    cr_assert(json_is_false(json_at(values, "complete")));
    cr_assert(json_is_null(json_at(report("reuse t.yprof"), "values.reused_bytes")));
}

Test(summary, works_on_frames_without_a_heap)
{
    play_frames("t", 2, 30);
    assert_contains(shell_ok("yprof report t.yprof"), "100 frames: median 10.0 ms");
    cr_assert(json_is_null(json_at(report("summary t.yprof"), "values.peak_bytes")));
    assert_int(shell("yprof report peak t.yprof").status, 2);
}

Test(reports, say_live_at_exit_and_not_measured)
{
    play_trace("t", "process|app\nheap|managed|7\nalloc|1000|1|0|1|Main|Make\n"
                    "alloc|2000|2|0|1|Main|Make\nfree|3000|1\nexit|4000\n");
    const char *text = shell_ok("for name in summary peak leaks hotspots lifetimes reuse; do "
                                "yprof report $name t.yprof || exit; done");
    assert_contains(text, "1 block live at exit");
    assert_contains(text, "not measured");
    cr_assert_null(strcasestr(text, "leak"), "%s", text);
    cr_assert_null(strstr(text, " 0 B"), "%s", text);
    cr_assert(json_is_null(json_at(report("summary t.yprof"), "values.allocated_bytes")));
}

Test(reports, add_flames_and_series_for_a_page)
{
    require_plugin("html");
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/server 400");
    const char *page = shell_ok("yprof report t.yprof --format html");
    const char *const keys[] = {"peak_flame",   "bytes_flame",        "allocations_flame",
                                "leaked_flame", "Live bytes by site", "stopping"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        cr_assert(strstr(page, keys[i]), "%s", keys[i]);
    cr_assert(strstr(shell_ok("yprof diff t.yprof t.yprof --format html"), "peak_flame"));
    cr_assert_null(strstr(shell_ok("yprof report t.yprof --format json"), "flame"));
}

Test(reports, take_an_empty_heap)
{
    play_trace("t", "process|app\nheap|malloc\nexit|4000\n");
    shell_ok("for name in summary peak leaks hotspots lifetimes reuse growth; do "
             "yprof report $name t.yprof || exit; done");
    assert_contains(shell_ok("yprof report t.yprof"), "No allocation was made");
    assert_int(json_int_at(report("summary t.yprof"), "values.allocations"), 0);
    assert_int(json_int_at(report("leaks t.yprof"), "values.leaked_bytes"), 0);
}

Test(peak, names_who_holds_the_memory)
{
    play_trace("t", known);
    json_t *peak = report("peak t.yprof");
    assert_int(json_int_at(peak, "values.peak_blocks"), 2);
    cr_assert_str_eq(json_text_at(peak, "tables.sites.0.site"), "buffer");
    assert_int(json_int_at(peak, "tables.sites.0.bytes"), 3000);
    cr_assert_str_eq(json_text_at(peak, "tables.stacks.0.stack.1.name"), "second");
    cr_assert_str_eq(
        json_text_at(report("peak t.yprof --set wrappers=buf*"), "tables.sites.0.site"), "second");
}

Test(reports, join_two_calls_on_one_line)
{
    play_trace("t", "process|app\nheap|malloc\n"
                    "alloc|1000|0x1000|300|1|main|other\n"
                    "alloc|2000|0x2000|200|1|main@/bin/app@0x10|twice\n"
                    "alloc|3000|0x3000|200|1|main@/bin/app@0x20|twice\n"
                    "exit|4000\n");
    static const char *const reports[] = {"peak t.yprof", "leaks t.yprof", "hotspots t.yprof"};
    for (size_t i = 0; i < sizeof reports / sizeof *reports; i++) {
        json_t *stacks = json_at(report(reports[i]), "tables.stacks");
        assert_int(json_array_size(stacks), 2);
        cr_assert_str_eq(json_text_at(stacks, "0.stack.0.name"), "twice");
        assert_int(json_int_at(stacks, "0.bytes"), 400);
    }
}

Test(peak, charts_a_late_process_from_its_start)
{
    shell_ok("yprof record -q -o t.yprof -- sh -c 'sleep 1; $PROGRAMS/server $((200))'");
    json_t *live = json_at(report("peak t.yprof --set 'process=server 200'"), "tables.live");
    cr_assert_geq(json_array_size(live), 60);
    cr_assert_gt(json_int_at(live, "0.time"), 0);
}

Test(peak, of_one_process_is_its_own)
{
    play_trace("t", "heap|malloc\nprocess|large\nalloc|1000|16|9000|1|main|a\nexit|2000\n"
                    "process|small\nalloc|3000|16|70|1|main|b\nfree|3000|16\nexit|4000\n");
    json_t *peak = report("peak t.yprof --set process=small");
    assert_int(json_int_at(peak, "values.peak_bytes"), 70);
    assert_int(json_int_at(peak, "tables.sites.0.bytes"), 70);
}

Test(leaks, sets_apart_what_system_libraries_keep)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/library_user");
    json_t *leaks = report("leaks t.yprof");
    cr_assert_eq(json_int_at(leaks, "values.leaked_bytes"), 0, "%s",
                 shell_ok("yprof report leaks t.yprof --set text.depth=0"));
    const int64_t all = json_int_at(report("summary t.yprof"), "values.leaked_bytes");
    cr_assert_gt(all, 4096);
    assert_int(json_int_at(leaks, "values.suppressed_bytes"), all);
    assert_int(json_int_at(report("leaks t.yprof --set system=true"), "values.leaked_bytes"), all);
}

Test(leaks, counts_what_the_program_leaks_through_them)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/library_user leak");
    assert_int(json_int_at(report("leaks t.yprof"), "values.leaked_blocks"), 4);
    const char *text = shell_ok("yprof report leaks t.yprof --set stacks=4 --set text.depth=0");
    assert_contains(text, "leak_copy");
    assert_contains(text, "leak_file");
    assert_contains(text, "leak_string");
}

/* Plays the script with L1f for the nameless frame libc.so.6+0x1f. */
static void play_stripped_libc(const char *blocks)
{
    write_file("blocks", blocks);
    play_trace("t", shell_ok("echo 'process|app\nheap|malloc'; sed -E 's,L([0-9a-f]+),"
                             "libc.so.6+0x\\1@/lib/libc.so.6,g' blocks; echo 'exit|9'"));
}

Test(leaks, tells_caches_from_results_in_a_stripped_libc)
{
    play_stripped_libc("alloc|1|0x100|1|1|main|list_folder|L10|L20\n"
                       "alloc|2|0x200|20|1|main|show_time|L30|L40|L50\n"
                       "alloc|3|0x400|300|1|main|regcomp@/lib/libc.so.6|L60|L70\n");
    assert_int(json_int_at(report("leaks t.yprof"), "values.suppressed_bytes"), 20);
    assert_contains(shell_ok("yprof report leaks t.yprof"), "add --wrapper libc.so.6+0x70");
}

Test(leaks, knows_setenv_in_a_stripped_libc)
{
    play_stripped_libc("alloc|1|0x100|1|1|main|L41148\n"
                       "alloc|2|0x200|20|1|main|L412de|tsearch@/lib/libc.so.6\n"
                       "alloc|3|0x400|300|1|main|tsearch@/lib/libc.so.6\n"
                       "alloc|4|0x800|4000|1|main|L76000\n");
    assert_int(json_int_at(report("leaks t.yprof"), "values.leaked_bytes"), 4300);
}

Test(leaks, sets_apart_the_start_of_rust)
{
    play_trace("t", "process|app\nheap|malloc\n"
                    "alloc|1|0x100|1|1|main|std::rt::init|std::sys::pal::unix::init\n"
                    "alloc|2|0x200|20|1|main|app::main|std::env::args\nexit|9\n");
    assert_int(json_int_at(report("leaks t.yprof"), "values.leaked_bytes"), 20);
}

Test(hotspots, sees_through_containers)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/library_user leak");
    assert_int(shell_int("yprof query t.yprof 'trace.allocs:where{site=\"leak_string\"}:count()'"),
               2);
}

Test(leaks, reads_suppressions_as_people_save_them)
{
    play_trace("t", "process|app\nheap|malloc\nalloc|1|0x100|1|1|main|Font::load(int)\n"
                    "alloc|2|0x200|20|1|main|init_log|open\nalloc|3|0x300|300|1|main|reinit_log\n"
                    "exit|9\n");
    write_file("my leaks.supp", "\xef\xbb\xbf# known\r\n\r\n  leak:^init_*g$ \r\nleak:load(int)");
    json_t *leaks = report("leaks t.yprof --set 'suppressions=my leaks.supp'");
    assert_int(json_int_at(leaks, "values.leaked_bytes"), 300);
    assert_int(json_int_at(leaks, "values.suppressed_bytes"), 21);
    assert_int(json_int_at(report("leaks t.yprof --set suppress=app.c"), "values.leaked_bytes"), 0);

    assert_int(json_int_at(report("leaks t.yprof --set 'suppress=F?nt*,[F]*,^main*,main'"),
                           "tables.suppressed.2.bytes"),
               321);

    write_file("bad.supp", "leak:a\nrace:b\n");
    assert_contains(shell("yprof report leaks t.yprof --set suppressions=bad.supp").err,
                    "bad.supp:2");
    assert_int(shell("yprof report leaks t.yprof --set suppressions=missing").status, 2);
}

Test(leaks, refuses_a_missing_suppression_file_before_recording)
{
    write_file("s.lua", "local yp = require 'yprof'\n"
                        "return yp.session { run = { 'echo', 'started' },\n"
                        "  sources = { yp.source 'malloc' {} },\n"
                        "  reports = { yp.report 'leaks' { suppressions = { 'no.supp' } } } }\n");
    const outcome run = shell("yprof-host --config s.lua");
    assert_contains(run.err, "no.supp");
    cr_assert_str_empty(run.out);
}

Test(hotspots, ranks_by_calls_and_by_bytes)
{
    play_trace("t", known);
    json_t *tables = json_at(report("hotspots t.yprof"), "tables");
    cr_assert_str_eq(json_text_at(tables, "sites.0.site"), "churn");
    assert_int(json_int_at(tables, "sites.0.count"), 3);
    assert_int(json_int_at(tables, "sites_by_bytes.0.bytes"), 5000);
}

Test(lifetimes, finds_short_lived_blocks)
{
    play_trace("t", known);
    json_t *lifetimes = report("lifetimes t.yprof --set buckets=1");
    assert_int(json_int_at(lifetimes, "values.short_lived_blocks"), 3);
    cr_assert_str_eq(json_text_at(lifetimes, "tables.sites.0.site"), "churn");
    assert_int(json_int_at(lifetimes, "tables.sizes.0.count"), 6);
    assert_int(json_int_at(lifetimes, "tables.lifetimes.0.count"), 5);
    assert_int(
        json_int_at(report("lifetimes t.yprof --set short=1ms"), "values.short_lived_blocks"), 5);
}

Test(reuse, counts_reused_bytes_and_sizes_a_pool)
{
    play_trace("t", known);
    json_t *reuse = report("reuse t.yprof");
    assert_int(json_int_at(reuse, "values.allocated_bytes"), 5620);
    assert_int(json_int_at(reuse, "values.reused_bytes"), 2080);
    assert_int(json_int_at(reuse, "tables.sites.0.fresh"), 3000);
    assert_int(json_array_size(json_at(reuse, "tables.pools")), 1);
    cr_assert_str_eq(json_text_at(reuse, "tables.pools.0.site"), "churn");
    assert_int(json_int_at(reuse, "tables.pools.0.blocks"), 1);
    assert_int(json_int_at(reuse, "tables.pools.0.saved_calls"), 2);
}
