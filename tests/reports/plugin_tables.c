/* Reports and exporters on tables that they do not know by name. */
#include <yprof/support/memory.h>

#include "reports/scripted.h"

/* `waits` declares nothing, as from a plugin that was built before there were roles. */
static void play_waits(const char *name, int lock_ms)
{
    char *script = yprof_format("process|app\n"
                                "table|frames|time|duration\n"
                                "row|0|10000000\nrow|10000000|10000000\nrow|20000000|%d000000\n"
                                "table|spans|id|name|time|duration|thread\n"
                                "row|1|load|20000000|5000000\n"
                                "table|waits|time|duration|stack|thread\n"
                                "row|1000000|2000000|main;sleep\n"
                                "row|21000000|%d000000|main;load;lock\n"
                                "exit|900000000\n",
                                lock_ms + 10, lock_ms);
    play_trace(name, script);
    free(script);
}

static const char *csv(const char *expression)
{
    return shell_ok("yprof query a.yprof '%s' --format csv | tail -n +2", expression);
}

/* Each event of a phase as "NAME DURATION", in microseconds. */
static const char *events(const char *store, const char *phase)
{
    return shell_ok("yprof export trace %s.yprof | python3 -c 'import json, sys\n"
                    "for e in json.load(sys.stdin)[\"traceEvents\"]:\n"
                    "  if e[\"ph\"] == \"%s\" and e.get(\"cat\") != \"processes\":\n"
                    "    print(e[\"name\"], round(e.get(\"dur\", 0)))'",
                    store, phase);
}

Test(plugin_tables, rows_have_their_frame_and_span)
{
    play_waits("a", 30);
    cr_assert_str_eq(csv("trace.waits:select(\"site\", \"frame\", \"span\")"),
                     "sleep,1,\nlock,3,load\n");
    cr_assert_str_eq(csv("trace.waits:during(trace.frames:top(1, \"duration\")):select \"site\""),
                     "lock\n");
    cr_assert_str_eq(csv("trace.spans:select \"frame\""), "3\n");
}

Test(plugin_tables, intervals_are_live_while_they_last)
{
    play_trace("a", "process|app\ntable|files|name|time|duration\nrow|a|0|50\nrow|b|10|20\n"
                    "row|c|30|40\nrow|d|40|5\nrow|empty|40|0\nrow|unknown|40|\nexit|99\n");
    cr_assert_str_eq(csv("trace.files:live_at(\"30ns\"):select \"name\""), "a\nc\n");
    cr_assert_str_eq(csv("trace.files:live_at(\"peak\"):select \"name\""), "a\nc\nd\n");
    cr_assert_str_eq(csv("trace.files:live_at(trace.files:limit(2):peak()):select \"name\""),
                     "a\nb\n");
    assert_int(shell_int("yprof query a.yprof 'trace.files:peak().blocks'"), 3);
    cr_assert_str_eq(csv("trace.files:timeline(4)"), "0,2\n25,3\n50,1\n75,0\n");
}

Test(plugin_tables, stacks_weigh_in_their_own_unit)
{
    play_waits("a", 30);
    cr_assert_str_eq(shell_ok("yprof export folded a.yprof --table waits"),
                     "main;sleep 2000000\nmain;load;lock 30000000\n");
    cr_assert_str_eq(shell_ok("yprof export folded a.yprof --table waits --weight count"),
                     "main;sleep 1\nmain;load;lock 1\n");
    const char *text = shell_ok("yprof report stacks a.yprof");
    assert_contains(text, "32.0 ms in 2 rows, 93.8% from lock");
    assert_contains(text, "Call tree");
    assert_contains(shell_ok("yprof report summary a.yprof"), "--set table=waits");
    assert_contains(shell_ok("yprof report summary a.yprof --format html"), "table_waits_flame");
}

Test(plugin_tables, pprof_reads_their_units)
{
    require_command("go");
    play_waits("a", 30);
    const char *top = shell_ok("yprof export pprof a.yprof --table waits -o a.pb.gz && "
                               "go tool pprof -symbolize=none -top a.pb.gz");
    assert_contains(top, "Type: duration");
    assert_contains(top, "30ms 93.75%");
}

Test(plugin_tables, a_declared_value_is_the_weight)
{
    play_trace("a", "process|app\ntable|packets|sent|received|caller\nrow|1|50|main;pull\n"
                    "row|9|20|main;push\nexit|1000\n");
    cr_assert_str_eq(shell_ok("yprof export folded a.yprof --table packets"),
                     "main;pull 50\nmain;push 20\n");
    cr_assert_str_eq(csv("trace.packets:group(\"site\"):top(1):select \"site\""), "pull\n");
    assert_contains(shell_ok("yprof report stacks a.yprof --set weight=sent"), "90.0% from push");
    assert_contains(shell_ok("yprof diff a.yprof a.yprof --format html"), "table_packets_flame");
}

Test(plugin_tables, what_cannot_be_weighed_is_refused)
{
    play_waits("a", 30);
    assert_contains(shell("yprof export folded a.yprof --table frames").err, "has no stacks");
    assert_contains(shell("yprof export pprof a.yprof --table waits --weight peak -o x").err,
                    "(there are: count, duration)");
    assert_contains(shell("yprof export folded a.yprof --table gcs").err,
                    "record with the source heapprof");
    assert_contains(shell("yprof report budget a.yprof --set tables=waits").err, "NAME=LIMIT");
    assert_int(shell("yprof report budget a.yprof --set tables=waits=1MiB").status, 2);
    assert_int(shell("yprof report budget a.yprof --set tables=wiats=1s").status, 2);
}

Test(plugin_tables, diff_and_budget_compare_their_totals)
{
    play_waits("a", 30);
    play_waits("b", 46);
    json_t *diff = shell_json("yprof diff a.yprof b.yprof --format json");
    assert_int(json_int_at(diff, "values.delta_table_waits_ns"), 16000000);
    assert_int(json_int_at(diff, "values.delta_slowest_ns"), 16000000);
    cr_assert_str_eq(json_text_at(diff, "tables.table_waits.0.site"), "lock");

    shell_ok("yprof report budget b.yprof --set tables=waits=48ms --set slowest=56ms");
    shell_ok("yprof report budget b.yprof --set baseline=a.yprof --set tables_growth=waits=50%%");
    const outcome over = shell("yprof report budget b.yprof --set tables=waits=47ms");
    assert_int(over.status, 1);
    assert_contains(over.out, "most from lock");
    const outcome grown =
        shell("yprof report budget b.yprof --set baseline=a.yprof --set tables_growth=waits=49%%");
    assert_int(grown.status, 1);
    assert_contains(grown.out, "lock grew most");
}

Test(plugin_tables, frames_need_only_a_time_and_a_duration)
{
    play_trace("a", "process|other\nprocess|app\nheap|malloc\ntable|frames|time|duration\n"
                    "row|200|900\nrow|0|100\nrow|100|100\nalloc|300|0x1000|64|1|main|load\n"
                    "exit|2000\n");
    cr_assert_str_eq(csv("trace.frames:select(\"index\", \"time\")"), "1,0\n2,100\n3,200\n");
    json_t *frames = shell_json("yprof report frames a.yprof --set process=app --format json");
    assert_int(json_int_at(frames, "values.slowest_frame"), 3);
    assert_contains(shell_ok("yprof report slowest-frames a.yprof"),
                    "Frame 3 took 900 ns: load allocated 64 B during it.");
    assert_contains(shell_ok("yprof report summary a.yprof --format html"), "frame_times");
    assert_contains(events("a", "X"), "frame 3 1\n");
}

Test(plugin_tables, passes_need_only_a_label_a_time_and_a_duration)
{
    play_trace("a", "process|app\ntable|frames|time|duration\nrow|0|100\nrow|100|100\nrow|200|900\n"
                    "table|passes|label|time|duration|thread\nrow|sky|10|50\nrow|sky|110|50\n"
                    "row|sky|210|850\nexit|2000\n");
    assert_contains(shell_ok("yprof report slowest-frames a.yprof"), "\"sky\" grew by 800 ns");
    json_t *frames = shell_json("yprof report frames a.yprof --format json");
    assert_int(json_int_at(frames, "tables.passes.0.total"), 950);
    shell_ok("yprof report budget a.yprof --set pass=50ns && yprof diff a.yprof a.yprof");
}

Test(plugin_tables, the_declared_origin_takes_precedence)
{
    play_trace("a", "process|app\ntable|frames|index|time|duration|origin|thread\n"
                    "roles|frames|5|0|engine\nrow|1|0|100|opengl\nrow|2|100|100|opengl\n"
                    "row|1|0|200|engine\nprocess|tool\nrow|1|5|70|opengl\nexit|2000\n");
    cr_assert_str_eq(csv("trace.frames:select(\"process\", \"origin\")"),
                     "app,engine\ntool,opengl\n");
}

Test(plugin_tables, frames_without_a_thread_are_replaced_too)
{
    play_trace("a", "process|app\ntable|frames|index|time|duration|origin|thread\n"
                    "row|1|0|100|client\ntable|frames|time|duration\nrow|0|900\nexit|1000\n");
    cr_assert_str_eq(csv("trace.frames:select \"duration\""), "100\n");
}

Test(plugin_tables, frames_that_start_together_have_their_own_numbers)
{
    play_trace("a", "process|app\ntable|frames|time|duration\nrow|0|0\nrow|0|5\nrow|5|5\nexit|9\n");
    cr_assert_str_eq(csv("trace.frames:select \"index\""), "1\n2\n3\n");
}

Test(plugin_tables, passes_that_were_not_submitted_leave_marked_frames_alone)
{
    play_trace("a", "process|app\ntable|frames|index|time|duration|gpu_time|origin|thread\n"
                    "row|1|0|100|40|client\nrow|2|100|100|50|client\n"
                    "table|passes|frame|label|time|gpu_time|origin|submitted|thread\n"
                    "row|1|sky|110|20|opengl|\nexit|1000\n");
    cr_assert_str_eq(csv("trace.frames:select \"gpu_time\""), "40\n50\n");
    cr_assert_str_eq(csv("trace.passes:select \"frame\""), "1\n");
}

Test(plugin_tables, rows_without_a_thread_are_in_every_process)
{
    play_trace("a", "process|other\nprocess|app\ntable|frames|time|duration\nrow|0|100\n"
                    "table|passes|frame|label|time|duration\nrow|1|sky|0|20\n"
                    "table|waits|time|duration|thread\nrow|0|50\n"
                    "table|sends|sent|stack\nrow|7|main\nexit|1000\n");
    cr_assert_str_eq(csv("trace.waits:during(trace.passes):select \"duration\""), "50\n");
    cr_assert_str_eq(csv("trace.passes:during(trace.waits):select \"duration\""), "20\n");
    cr_assert_str_eq(csv("trace.frames:top(1):during(trace.waits):select \"duration\""), "100\n");
    assert_contains(shell_ok("yprof export csv a.yprof --table passes --set process=app"), "sky");
    assert_contains(shell_ok("yprof report stacks a.yprof --set process=app"),
                    "7 B in 1 row of all processes");
    assert_contains(shell("yprof report stacks a.yprof --set process=typo").err, "no process has");
}

Test(plugin_tables, the_summary_has_the_timed_frames_of_its_processes)
{
    play_trace("a", "process|app\ntable|frames|time|duration|thread\nrow|0|100\n"
                    "process|tool\nrow|0|900\nprocess|idle\nrow|0|\nexit|1000\n");
    assert_contains(shell_ok("yprof report a.yprof --set process=app"), "1 frame: median 100 ns");
    shell_ok("yprof report a.yprof --set process=idle --format html");
}

Test(plugin_tables, weights_below_zero_count_and_give_no_shares)
{
    play_trace("a", "process|app\ntable|pool|sent|stack\nrow|50|main;take\nrow|-40|main;give\n"
                    "row||main;unknown\nexit|1000\n");
    const char *text = shell_ok("yprof report stacks a.yprof");
    assert_contains(text, "10 B in 3 rows, 50 B from take");
    assert_contains(text, "less than 0");
    cr_assert_null(strstr(text, "500"));
    const outcome folded = shell("yprof export folded a.yprof --table pool");
    cr_assert_str_eq(folded.out, "main;take 50\n");
    assert_contains(folded.err, "less than 0 are left out");
}

Test(plugin_tables, an_inferred_weight_does_not_displace_bytes)
{
    play_trace("a", "process|app\ntable|reads|time|duration|bytes|stack\nrow|0|9|1|main;slow\n"
                    "row|9|1|9|main;large\nexit|1000\n");
    cr_assert_str_eq(csv("trace.reads:top(1):select \"site\""), "large\n");
}

Test(plugin_tables, any_number_of_intervals_can_overlap_in_the_trace_export)
{
    shell_ok("{ printf 'process|app\\ntable|files|time|duration\\n'; "
             "seq -f 'row|%%.0f000|100000' 40; } >script && "
             "yprof import -o a.yprof --source $PROGRAMS/scripted_source.so script");
    const char *count = "yprof export trace a.yprof | grep '\"cat\": \"files' | "
                        "cut -d'\"' -f4 | LC_ALL=C sort | uniq -c | xargs";
    cr_assert_str_eq(shell_ok("%s", count), "32 X 8 b 8 e\n");
}

Test(plugin_tables, any_table_with_times_is_in_the_trace_export)
{
    play_waits("a", 30);
    assert_contains(events("a", "X"), "sleep 2000\nlock 30000\n");
    play_trace("b", "process|app\ntable|cpu|time|duration|stack|thread\nroles|cpu|2|1\n"
                    "row|5000|4000|main;spin\ntable|queue|time|value\nrow|6000|7\n"
                    "table|ticks|time\nrow|7000\ntable|words|name\nrow|timeless\nexit|9000\n");
    cr_assert_str_eq(events("b", "i"), "spin 0\nticks 0\n");
    cr_assert_str_eq(events("b", "C"), "queue 0\n");
}

Test(plugin_tables, the_default_heap_is_the_one_that_says_so)
{
    play_trace("a", "process|app\nheap|first\nheap|main|256\nexit|1000\n");
    cr_assert_str_eq(shell_ok("yprof query a.yprof 'trace:heaps()[1].name'"), "main\n");
}

Test(plugin_tables, roles_that_do_not_fit_are_refused)
{
    static const char *const cases[][2] = {
        {"table|ticks|time\nroles|ticks|5\n", "only for the table \"frames\""},
        {"table|ticks|name\nroles|ticks|3\n", "needs a column \"time\""},
        {"table|ticks|time\nroles|ticks|4\n", "YPROF_VALUE"},
        {"table|ticks|time\nroles|ticks|2\nroles|ticks|3\n", "another role"},
        {"table|ticks|time\nroles|ticks|99\n", "unknown role"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_file("script", cases[i][0]);
        assert_contains(
            shell("yprof import --force -o a.yprof --source $PROGRAMS/scripted_source.so script")
                .err,
            cases[i][1]);
    }
}
