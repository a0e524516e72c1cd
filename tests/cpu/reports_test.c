/* The reports on CPU time and waits, and the other outputs of their tables. */
#include "cpu/commands.h"

TestSuite(time_reports, .timeout = 300);

static json_t *report(const char *arguments)
{
    return shell_json("yprof report %s t.yprof --format json", arguments);
}

static json_t *function_row(json_t *cpu, const char *name)
{
    size_t index = 0;
    json_t *row = NULL;
    json_array_foreach (json_at(cpu, "tables.functions"), index, row) {
        if (strcmp(json_text_at(row, "function"), name) == 0)
            return row;
    }
    cr_assert_fail("no function %s", name);
    return NULL;
}

Test(time_reports, cpu_names_the_function_and_counts_recursion_once)
{
    shell_ok(RECORD_CPU "-- " BUSY "shares");
    json_t *cpu = report("cpu");
    assert_int(json_int_at(cpu, "values.cpu_ns"),
               query_int("trace.cpu:where{own = false}:sum(\"duration\")"));
    cr_assert_str_eq(json_text_at(cpu, "tables.functions.0.function"), "heavy");
    assert_int(json_int_at(cpu, "tables.functions.0.self"),
               query_int("trace.cpu:where{site = \"heavy\"}:sum(\"duration\")"));
    cr_assert_str_eq(json_text_at(cpu, "tables.threads.0.thread"), "main");
    cr_assert_gt(json_int_at(cpu, "tables.stacks.0.duration"), 0);
    assert_int(json_int_at(function_row(report("cpu --set sort=total"), "recurse"), "total"),
               query_int("trace.cpu:through({glob = \"recurse\"}):sum(\"duration\")"));
    assert_contains(shell_ok("yprof report cpu t.yprof | head -1"),
                    "in heavy, mostly under shares");
    assert_contains(shell_ok("yprof report t.yprof | head -1"), "in heavy, mostly under shares");
}

Test(time_reports, cpu_gives_stacks_that_read_the_same_one_row)
{
    shell_ok(RECORD_CPU "-- " BUSY "shares");
    write_file("paths.lua",
               "return require 'yprof'.analysis { run = function(trace, _, out)\n"
               "  local sums, count, most = {}, 0, 0\n"
               "  for row in trace.cpu:where { own = false }:each() do\n"
               "    local text = ''\n"
               "    for _, frame in ipairs(row.stack) do\n"
               "      text = text .. ('%s %s %s;'):format(frame.name, frame.file, frame.line)\n"
               "    end\n"
               "    count, sums[text] = count + (sums[text] and 0 or 1), (sums[text] or 0) + "
               "row.duration\n"
               "    most = math.max(most, sums[text])\n"
               "  end\n"
               "  out:value('count', count) out:value('most', most)\n"
               "end }");
    json_t *wanted = report("./paths.lua");
    json_t *cpu = report("cpu --set stacks=1000");
    assert_int(json_array_size(json_at(cpu, "tables.stacks")), json_int_at(wanted, "values.count"));
    assert_int(json_int_at(cpu, "tables.stacks.0.duration"), json_int_at(wanted, "values.most"));
}

Test(time_reports, cpu_narrows_to_a_thread_or_a_time_and_refuses_bad_options)
{
    shell_ok(RECORD_CPU "-- " BUSY "crowded");
    json_t *rival = report("cpu --set thread=riv");
    cr_assert_str_eq(json_text_at(rival, "tables.functions.0.function"), "in_thread");
    assert_between(json_int_at(rival, "values.cpu_ns") / 1000000, 150, 250);
    assert_int(json_int_at(report("cpu --set from=1h"), "values.cpu_ns"), 0);
    assert_contains(shell("yprof report cpu t.yprof --set thread=x").err,
                    "(there are: main, rival)");
    assert_contains(shell("yprof report cpu t.yprof --set sort=x").err, "\"self\" or \"total\"");
    assert_contains(shell("yprof report cpu t.yprof --set from=2s --set to=1s").err, "is after");
    assert_contains(shell("yprof report waits t.yprof").err, "waits");
}

Test(time_reports, cpu_adds_up_unnamed_code_by_module)
{
    shell_ok("strip -o bare " BUSY "; " RECORD_CPU "-- ./bare execed");
    json_t *cpu = report("cpu");
    cr_assert_str_eq(json_text_at(cpu, "tables.functions.0.function"), "bare (no symbols)");
    assert_between(json_int_at(cpu, "tables.functions.0.self") / 1000000, 150, 250);
}

Test(time_reports, inlined_library_code_counts_as_its_user_in_every_report)
{
    shell_ok(RECORD_CPU "-- \"$PROGRAMS/busy_inlined\"");
    assert_contains(json_text_at(report("cpu"), "tables.functions.0.function"), "search");
    assert_contains(shell("yprof report budget t.yprof --set cpu=1ms").out, "most from search");
}

#define RECORD_PIPELINE                                                                            \
    RECORD "--source cpu,waits -- sh -c '{ sleep 0.3; echo; sleep 0.6 >&-; } | head -c1; " BUSY    \
           "execed'"

Test(time_reports, waits_puts_blocked_time_before_idle_time)
{
    shell_ok(RECORD_PIPELINE);
    json_t *waits = report("waits");
    assert_int(json_int_at(waits, "values.wait_ns"), query_int("trace.waits:sum(\"duration\")"));
    cr_assert_geq(json_int_at(waits, "tables.sites.0.duration"), 600000000);
    cr_assert_gt(json_int_at(waits, "tables.stacks.0.duration"), 0);
    assert_contains(shell_ok("yprof report waits t.yprof | head -1"), "(read, on thread");
    assert_contains(shell_ok("yprof report t.yprof"), "blocked on locks and I/O");
    json_t *sleeps = report("waits --set kind=sleep");
    assert_int(json_int_at(sleeps, "values.waits"), 2);
    assert_contains(json_text_at(sleeps, "tables.sites.0.call"), "sleep");
    assert_contains(shell("yprof report waits t.yprof --set kind=x").err, "there is no kind");
}

Test(time_reports, exports_weigh_both_tables_in_nanoseconds)
{
    shell_ok(RECORD_PIPELINE);
    for (const char *const *table = (const char *const[]){"cpu", "waits", NULL}; *table; table++)
        assert_int(shell_int("yprof export folded t.yprof --table %s | "
                             "awk '{ sum += $NF } END { printf \"%%.0f\", sum }'",
                             *table),
                   shell_int("yprof query t.yprof 'trace.%s:sum(\"duration\")'", *table));
    assert_contains(shell_ok("yprof export pprof t.yprof --table cpu -o p.gz; zcat p.gz | strings"),
                    "nanoseconds");
    assert_contains(shell_ok("yprof export trace t.yprof"), "after_exec");
}
