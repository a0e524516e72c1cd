#include <yprof/support/memory.h>

#include "host/host.h"

#define COUNT "'trace.allocs:count()'"

/* Plugins are then at p/NAME.so. */
static void link_plugins(void)
{
    shell_ok("ln -s \"$PROGRAMS/plugins\" p");
}

TestSuite(roles, .init = link_plugins);

static outcome run_session(const char *fields, const char *program)
{
    char *text = yprof_format(PRELUDE "return yp.session {\n%s }", fields);
    write_file("s.lua", text);
    free(text);
    return shell("yprof-host --config s.lua -- %s", program);
}

static void assert_greetings(const char *store, const char *expected)
{
    const char *texts =
        "local t = {} for row in trace.greetings:each() do t[#t + 1] = row.text end "
        "table.sort(t) return table.concat(t, \" \")";
    cr_assert_str_eq(shell_ok("yprof query %s '%s'", store, texts), expected);
}

/* Keeps the program running until the store has every row but that of its end. */
static void record_greetings(const char *host, const char *store)
{
    shell_ok(AWAIT "rm -f gate; %s -- " BLOCKS " 1 gate & "
                   "await yprof query %s 'assert(trace.greetings:at(4)).text'; seen=$?; touch "
                   "gate; wait $! && exit $seen",
             host, store);
}

Test(roles, a_source_has_timers_descriptors_rings_and_a_table)
{
    record_greetings("yprof record -q -o a.yprof --source p/greetings.so --set greetings.word=hi",
                     "a.yprof");
    assert_greetings("a.yprof", "! hi image image tick\n");
    assert_contains(shell_ok("yprof export csv a.yprof --table greetings"), "known_blocks");
    write_file("s.lua", PRELUDE "return yp.session { sources = { yp.source './p/greetings.so' {} },"
                                "sinks = { yp.sink 'lmdb' { path = 'b.yprof' } } }");
    record_greetings("yprof-host --config s.lua", "b.yprof");
    assert_greetings("b.yprof", "! hello image image tick\n");
}

#define IMPORT "yprof import --source p/sizes.so "

Test(roles, a_source_imports_a_file)
{
    write_file("in", "10\n20\n30\n");
    assert_contains(shell(IMPORT "-o a.yprof in").err, "3 allocations");
    cr_assert_str_eq(shell_ok("yprof export folded a.yprof --weight leaked"), "listed 60\n");
    assert_contains(run_session("sources = { yp.source './p/sizes.so' { path = 'in' } }", "").out,
                    "3 allocations");
    assert_refused(IMPORT "--force -o a.yprof gone", 2, "cannot open gone");
    assert_refused(IMPORT "--force -o in in", 2, "which is the input");
    assert_refused("yprof record --source p/sizes.so -- " BLOCKS, 2, "reads a file");
    assert_refused("yprof import --source p/faulty.so in", 2, "unknown option \"path\"");
    assert_int(shell_int("yprof query a.yprof " COUNT), 3);
}

Test(roles, the_timeline_of_an_imported_window_spans_that_window)
{
    shell_ok("yprof import -q -o a.yprof --from 100ms "
             "\"$SOURCE/tests/heapprof/recordings/small.heapprof\"");
    assert_int(shell_int("yprof query a.yprof 'trace.allocs:timeline(4):at(1).time'"), 100000000);
    assert_int(shell_int("yprof query a.yprof 'trace.allocs:timeline(4):max \"bytes\"'"),
               shell_int("yprof query a.yprof 'trace.allocs:peak().bytes'"));
}

Test(roles, a_failed_import_keeps_what_it_read)
{
    write_file("in", "10\n20\nx\n");
    assert_refused(IMPORT "-q -o a.yprof in", 2, "source \"p/sizes.so\": line 3 is no size");
    assert_int(shell_int("yprof query a.yprof " COUNT), 2);
    assert_contains(shell_ok("yprof report a.yprof"), "line 3 is no size");
    assert_refused("echo x > in; " IMPORT "-o b.yprof in", 2, "line 1");
    assert_missing("b.yprof");
}

Test(roles, a_long_import_shows_progress_on_a_terminal_and_can_be_interrupted)
{
    shell_ok("seq 30 > in; seq 3000 > long");
    const char *slow = IMPORT "--set sizes.pause=10ms";
    assert_contains(shell_ok("script -qec '%s in' /dev/null", slow), "importing: 50%");
    cr_assert_null(strstr(shell("%s in", slow).err, "importing"));
    const outcome stopped = shell(AWAIT "%s -o a.yprof long & await yprof query a.yprof "
                                        "'assert(trace.allocs:at(1)).bytes'; kill -INT $!; wait $!",
                                  slow);
    assert_int(stopped.status, 130);
    assert_contains(shell_ok("yprof report a.yprof"), "the import was interrupted");
}

Test(roles, a_batch_sink_gets_rows_and_blocks)
{
    cr_assert_str_eq(
        shell_ok("yprof record -q --sink p/tally.so --set proc.enabled=false -- " BLOCKS " 100000"),
        "10005000 bytes, no rows\n");
    assert_contains(
        run_session("sinks = { yp.sink './p/tally.so' {} }", "\"$PROGRAMS/server\" 1").out,
        " bytes, rows\n");
}

Test(roles, a_session_of_batch_sinks_alone_needs_no_disk)
{
    write_file("s.lua", PRELUDE "return yp.session { sinks = { './p/tally.so' } }");
    assert_contains(shell_ok("TMPDIR=gone yprof-host --config s.lua -- " BLOCKS " 100000"),
                    "10005000 bytes");
}

Test(roles, a_store_is_written_and_read)
{
    const outcome recorded = shell("yprof record -o a --sink p/journal.so -- " BLOCKS " 10");
    assert_contains(recorded.err, "11 allocations");
    assert_int(shell_int("yprof query a --store p/journal.so " COUNT), 11);
    assert_int(shell("yprof query a " COUNT).status, 2);

    const char *sinks = "sinks = { yp.sink './p/journal.so' { path = 'b' } }";
    assert_int(run_session(sinks, BLOCKS " 1010").status, 0);
    assert_contains(run_session("open = 'b', sinks = { './p/journal.so' }", "").out, "1,011");
    assert_contains(shell_ok("yprof diff a b --store p/journal.so"), "+1,000");
}

Test(roles, a_store_that_fails_ends_the_recording_but_not_the_program)
{
    const outcome result =
        shell(AWAIT "yprof record -o /dev/full --force --store p/journal.so -- " BLOCKS
                    " 10 gate 2> err & await test -s err; seen=$?; touch gate; "
                    "wait $!; status=$?; test $seen = 0 && exit $status");
    assert_int(result.status, 125);
    assert_contains(read_file("err"), "yprof: store \"p/journal.so\": cannot write\n");
    cr_assert(access("ended", F_OK) == 0);
}

Test(roles, a_report_sink_renders_any_report)
{
    record_sample();
    assert_contains(
        shell_ok("yprof report peak a.yprof --format p/outline.so --set outline.mark=-"),
        "-peak_bytes=5000\n");
    run_session("sinks = { yp.sink './p/outline.so' { path = 'out' } }", BLOCKS " 3");
    assert_contains(read_file("out"), "allocations=4\n");
}

Test(roles, only_an_interactive_sink_gets_what_reports_add_for_it)
{
    const outcome result =
        shell("yprof record --sink json,p/outline.so --set outline.path=out -- " BLOCKS);
    assert_contains(read_file("out"), "peak_flame");
    assert_contains(result.out, "peak_bytes");
    cr_assert_null(strstr(result.out, "peak_flame"));
}

Test(roles, an_interactive_sink_gets_a_file_in_place_of_a_terminal)
{
    record_sample();
    assert_contains(shell_ok("script -qec 'yprof report a.yprof --format p/outline.so' /dev/null"),
                    "the report is in report.");
    assert_contains(shell_ok("cat report.*.outline"), "allocations=11\n");
}

Test(roles, an_exporter_reads_the_trace)
{
    record_sample();
    cr_assert_str_eq(shell_ok("yprof export p/outline.so a.yprof --set mark=-"), "-malloc=5000\n");
    cr_assert_str_eq(run_session("exporters = { yp.exporter './p/outline.so' {} }", BLOCKS).out,
                     "malloc=5000\n");
}

Test(roles, yprof_path_finds_plugins_by_name_and_the_working_directory_does_not)
{
    record_sample();
    cr_assert_str_eq(shell_ok("YPROF_PATH=p yprof export outline a.yprof"), "malloc=5000\n");
    assert_contains(shell_ok("YPROF_PATH=p yprof list"), "\n  journal");
    assert_contains(shell_ok("yprof list p/greetings.so"), "(default: hello)");
    assert_refused("cd p; yprof export outline a.yprof", 2, "no such plugin");
}

#define FAULTY "yprof record -q -o a.yprof --source malloc,p/faulty.so --set faulty.at="

Test(roles, an_error_before_the_start_leaves_no_store)
{
    assert_refused(FAULTY "open -- " BLOCKS, 2, "source \"p/faulty.so\": broke in open");
    shell_ok("rmdir closed");
    assert_refused(FAULTY "start -- " BLOCKS, 125, "source \"p/faulty.so\": broke in start");
    shell_ok("rmdir closed");
    assert_missing("a.yprof");
}

Test(roles, an_error_while_recording_leaves_a_whole_store_and_the_program_running)
{
    const outcome result =
        shell(AWAIT FAULTY "timer -- " BLOCKS " 10 gate 2> err & await grep -qs broke err; "
                           "touch gate; wait $!");
    assert_int(result.status, 125);
    cr_assert_str_eq(read_file("err"), "yprof: source \"p/faulty.so\": broke in timer\n");
    shell_ok("rm ended; rmdir closed");
    assert_int(shell_int("yprof query a.yprof " COUNT), 11);
    assert_contains(shell_ok("yprof report a.yprof"), "broke in timer");

    assert_int(shell(FAULTY "stop --force -- " BLOCKS " 3").status, 125);
    assert_int(shell_int("yprof query a.yprof " COUNT), 4);
}

Test(roles, a_host_function_at_the_wrong_time_fails_the_callback)
{
    assert_refused(FAULTY "early -- " BLOCKS, 2, "works only from `start` to `stop`");
    shell_ok("rmdir closed");
    const outcome result = shell(FAULTY "reading -- " BLOCKS " 10");
    assert_int(result.status, 125);
    assert_contains(result.err,
                    "source \"p/faulty.so\": called a host function that works only in");
    cr_assert_str_eq(shell_ok("yprof query a.yprof 'trace:info().finished'"), "true\n");
    assert_int(shell_int("yprof query a.yprof " COUNT), 11);
}

Test(roles, list_says_why_a_plugin_does_not_load)
{
    assert_contains(shell_ok("YPROF_PATH=p yprof list | grep '^  other_abi '"), "plugin ABI 99");
}

Test(roles, a_failed_exporter_leaves_no_file)
{
    record_sample();
    assert_refused("yprof export p/faulty.so a.yprof -o out", 2, "failed, and gave no cause");
    cr_assert_str_eq(shell_ok("ls -A"), "a.yprof\nclosed\np\n");
}

Test(roles, libraries_that_are_no_plugins_of_this_abi_are_refused)
{
    static const char *const cases[][2] = {
        {"p/other_abi.so", "built for plugin ABI 99, but this yprof has ABI 1"},
        {"p/no_size.so", "does not set `size`"},
        {"p/no_render.so", "has no `render`"},
        {"p/stray_option.so", "option \"level\" lies outside of `state_size`"},
        {"p/gone.so", "No such file"},
        {"/etc/passwd", "cannot be loaded as a plugin"},
        {"./empty.so", "not a yprof plugin"},
    };
    shell_ok("echo 'int nothing;' | cc -shared -x c -o empty.so -");
    for (size_t i = 0; i < YPROF_COUNT(cases); i++) {
        char *command = yprof_format("yprof record --source %s -- " BLOCKS, cases[i][0]);
        assert_refused(command, 2, cases[i][1]);
        free(command);
    }
}

Test(roles, structs_may_be_shorter_or_longer_than_the_hosts)
{
    cr_assert_str_eq(shell_ok("yprof record -q --source p/older.so -- true"), "started\n");
    cr_assert_str_eq(shell_ok("yprof record -q --source p/newer.so -- true"), "started\nstopped\n");
}
