#include <yprof/support/memory.h>

#include "host/host.h"

Test(commands, record_keeps_the_streams_and_puts_the_overview_on_standard_error)
{
    const outcome result = shell("echo in | yprof record -o a.yprof -- cat");
    assert_int(result.status, 0);
    cr_assert_str_eq(result.out, "in\n");
    assert_contains(result.err, "Peak");
    assert_contains(result.err, "the trace is in a.yprof");
    cr_assert_str_empty(shell("yprof record -q -o b.yprof true").err);
}

Test(commands, the_default_store_is_new_each_time_and_is_named)
{
    assert_contains(shell("yprof record -q -- " BLOCKS).err, "the trace is in known_blocks.");
    shell_ok("touch true.$$.yprof; exec yprof record -q -- true");
    assert_int(shell_int("find . -name '*.yprof' -size +0 | wc -l"), 2);
    assert_int(shell_int("ls | wc -l"), 4);
}

Test(commands, an_existing_store_is_replaced_only_by_force)
{
    record_sample();
    assert_refused("yprof record -o a.yprof -- " BLOCKS " 3", 2, "a.yprof");
    assert_refused("yprof record --force -o a.yprof -- ./missing", 127, "missing");
    assert_refused("yprof record --force -o a.yprof --sample lots -- " BLOCKS, 2, "not a size");
    assert_int(shell_int("yprof query a.yprof 'trace.allocs:count()'"), 11);
    shell_ok("yprof record --force -o a.yprof -- " BLOCKS " 3");
    assert_int(shell_int("yprof query a.yprof 'trace.allocs:count()'"), 4);
}

Test(commands, the_programs_status_comes_before_the_reports)
{
    assert_int(shell("yprof record -q -- sh -c 'exit 7'").status, 7);
    assert_int(shell("yprof record -q -- sh -c 'kill -TERM $$'").status, 143);
    assert_int(shell("yprof record --report budget --set peak=1 -- " BLOCKS).status, 1);
    assert_int(shell("yprof record --report budget --set peak=1 -- sh -c 'exit 7'").status, 7);
    assert_int(shell("yprof record --report budget --set peak=1MiB -- " BLOCKS).status, 0);
}

Test(commands, bad_calls_get_one_message_and_leave_nothing)
{
    static const struct {
        const char *command;
        int status;
        const char *cause;
    } cases[] = {
        {"yprof recrod", 2, "unknown command \"recrod\"; valid names: record,"},
        {"yprof record", 2, "no program to run"},
        {"yprof record --frce -- " BLOCKS, 2, "unknown flag \"--frce\"; valid names: --output,"},
        {"yprof record -qz -- " BLOCKS, 2, "unknown flag \"-z\""},
        {"yprof record -o", 2, "--output needs a value"},
        {"yprof record -- ./missing", 127, "missing"},
        {"yprof record -- /etc/passwd", 126, "/etc/passwd"},
        {"yprof record --duration 5 -- " BLOCKS, 2, "not a time with a unit"},
        {"yprof record --signal INT -- " BLOCKS, 2, "USR1, USR2"},
        {"yprof record --source maloc -- " BLOCKS, 2, "source \"maloc\": no such plugin"},
        {"yprof record --source text -- " BLOCKS, 2, "its role is report sink"},
        {"yprof record --set top -- " BLOCKS, 2, "expected KEY=VALUE"},
        {"yprof record --set tpo=1 -- " BLOCKS, 2, "unknown option \"tpo\""},
        {"yprof record --set sample=1 -- " BLOCKS, 2, "malloc.sample"},
        {"yprof record --source proc --sample 1KiB -- " BLOCKS, 2, "cannot set malloc.sample"},
        {"yprof record --set maloc.sample=1 -- " BLOCKS, 2, "unknown plugin or report \"maloc\""},
        {"yprof record --set malloc.smple=1 -- " BLOCKS, 2, "valid names: sample"},
        {"yprof record --set text.color=red -- " BLOCKS, 2, "auto, always, never"},
        {"yprof record --report peek -- " BLOCKS, 2, "unknown report \"peek\""},
        {"yprof record -o no/a.yprof -- " BLOCKS, 2, "no/a.yprof"},
        {"yprof record --set text.path=no/out -- " BLOCKS, 2, "cannot write no/out"},
        {"yprof record -o - -- " BLOCKS, 2, "a store is a file"},
        {"yprof record --report budget -- " BLOCKS, 2, "no limit is set"},
        {"yprof record --report budget --set peak=1 --set baseline=gone -- " BLOCKS, 2, "gone"},
        {"yprof report", 2, "usage: yprof report"},
        {"yprof report a b c", 2, "unexpected \"c\""},
        {"yprof report ./a.yprof peak", 2, "the order is"},
        {"yprof report missing.yprof", 2, "missing.yprof"},
        {"yprof report /etc/passwd", 2, "/etc/passwd"},
        {"yprof export svg a.yprof", 2, "folded"},
        {"yprof list nothing", 2, "no such plugin"},
        {"yprof-host", 2, "--config"},
    };
    for (size_t i = 0; i < YPROF_COUNT(cases); i++)
        assert_refused(cases[i].command, cases[i].status, cases[i].cause);
    cr_assert_str_empty(shell_ok("ls -A"));
}

Test(commands, every_command_has_help_and_every_flag_is_in_the_man_page)
{
    const char *missing = shell_ok(
        "yprof --help | awk '/^  [a-z]+  / { print $1 }' > commands && test -s commands && "
        "for command in $(cat commands); do"
        "  yprof $command --help > help && grep -A1 Examples: help | grep -q \"yprof $command\""
        "    || echo $command;"
        "  for flag in $(grep -oE '^  (-., |    )--[a-z-]+' help | cut -c7-); do"
        "    grep -qF -- \"${flag//-/\\\\-}\" \"$SOURCE/tools/install/yprof.1\" || echo $flag;"
        "  done;"
        "done");
    cr_assert_str_empty(missing, "%s", missing);
    assert_contains(shell_ok("yprof-host --help"), "yp.session");
    assert_contains(shell_ok("yprof --version"), "yprof 0.");
}

Test(commands, query_prints_scalars_bare_and_rows_in_any_format)
{
    record_sample();
    cr_assert_str_eq(shell_ok("yprof query a.yprof 'trace.allocs:sum(\"bytes\")'"), "6000\n");
    cr_assert_str_eq(shell_ok("yprof query a.yprof 'math.maxinteger'"), "9223372036854775807\n");
    cr_assert_str_eq(shell_ok("yprof query a.yprof 'trace:info().complete'"), "true\n");
    cr_assert_str_eq(shell_ok("yprof query a.yprof 'trace.allocs:at(1).site'"), "churn\n");
    cr_assert_str_eq(shell_ok("yprof query a.yprof 'local n = 2 return n * yp.us(1)'"), "2000\n");
    const char *sites = "yprof query a.yprof 'trace.allocs:group(\"site\"):top(1, \"bytes\")'";
    assert_contains(shell_ok("%s --format csv", sites), "take_memory,1,5000");
    assert_contains(shell_ok("%s --format json", sites), "\"take_memory\"");
    assert_contains(shell_ok("yprof query a.yprof 'trace.allocs:peak()'"), "5000");
    assert_contains(shell_ok("yprof query a.yprof 'trace:tables()'"), "processes");
    assert_contains(shell_ok("yprof query a.yprof 'trace:info()'"), "known_blocks");
    cr_assert_str_eq(shell_ok("yprof query a.yprof '353, nil, true' --format json | tr -d ' \\n'"),
                     "[{\"value\":\"353\"},{\"value\":null},{\"value\":\"true\"}]");
    assert_refused("yprof query a.yprof '1, trace.allocs'", 2, "result 2 is a query");
    assert_refused("yprof query a.yprof 'trace.allocs:count('", 2, "expression:1:");
    assert_refused("yprof query a.yprof 'allocs:count()'", 2, "unknown name \"allocs\"");
    assert_refused("yprof query a.yprof 'trace.frames:count()'", 2, "vulkan");
}

Test(commands, diff_compares_with_the_first_store)
{
    record_sample();
    shell_ok("yprof record -q -o b.yprof -- " BLOCKS " 1010");
    assert_contains(shell_ok("yprof diff a.yprof b.yprof"), "+1,000");
}

Test(commands, wrappers_move_the_site_in_reports_and_exports)
{
    record_sample();
    const char *site = "yprof query a.yprof 'trace.allocs:latest().site'";
    cr_assert_str_eq(shell_ok("%s", site), "take_memory\n");
    cr_assert_str_eq(shell_ok("%s --wrapper 'take_*'", site), "main\n");
    assert_contains(shell_ok("yprof export csv a.yprof --wrapper take_memory"), ",main,");
}

Test(commands, a_report_names_the_source_that_it_lacks)
{
    record_sample();
    assert_contains(shell("yprof report cpu a.yprof").err,
                    "report \"cpu\": this trace has no cpu: record with the source cpu");
}

Test(commands, export_flags_are_the_exporters_options)
{
    record_sample();
    assert_contains(shell_ok("yprof export folded a.yprof --weight allocations"), "churn 10\n");
    assert_contains(shell_ok("yprof export folded a.yprof --set weight=bytes"), "churn 1000\n");
    assert_contains(shell_ok("yprof export csv a.yprof --table processes"), "known_blocks");
    assert_refused("yprof export folded a.yprof --weight size", 2, "allocations, bytes");
    assert_refused("yprof export folded a.yprof --table x", 2, "no source recorded a table \"x\"");
    assert_refused("yprof export trace a.yprof --weight peak", 2, "unknown option \"weight\"");
}

Test(commands, list_shows_plugins_reports_and_options)
{
    const char *all = shell_ok("yprof list");
    assert_contains(all, "\n  malloc ");
    assert_contains(all, "\n  leaks ");
    assert_contains(shell_ok("yprof list lmdb"), "max_size");
    assert_contains(shell_ok("yprof list peak"), "top");
}

Test(commands, closed_standard_streams_stay_closed_for_the_program)
{
    shell_ok("yprof record -o a.yprof -- sh -c 'test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/2' "
             "<&- 2>&- >&- || test $? = 2");
    assert_int(shell_int("yprof query a.yprof 'trace.processes:at(1).status'"), 0);
    assert_refused("yprof report a.yprof >&-", 2, "cannot write standard output");
}
