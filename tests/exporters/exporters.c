/* Each exporter against a program that people really open its files with. */
#include <unistd.h>
#include <yprof/support/memory.h>

#include "reports/scripted.h"

#define FLAMEGRAPH "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
#define SUM_OF_LINES "awk '{ sum += $NF } END { printf \"%%.0f\", sum }'"

static const char sampled[] = "process|app\nheap|malloc|0|4096\n"
                              "alloc|1000|0x1000|64|64|main|small\n"
                              "alloc|2000|0x2000|9000|1|main|large\nfree|3000|0x2000\nstop|4000\n";

static json_t *record_server(void)
{
    shell_ok("yprof record -q -o app.yprof -- $PROGRAMS/server 400");
    return json_at(shell_json("yprof report summary app.yprof --format json"), "values");
}

Test(folded, adds_up_to_the_summary_for_every_weight)
{
    json_t *summary = record_server();
    const char *const weights[][2] = {{"allocations", "allocations"},
                                      {"bytes", "allocated_bytes"},
                                      {"peak", "peak_bytes"},
                                      {"leaked", "leaked_bytes"}};
    for (size_t i = 0; i < YPROF_COUNT(weights); i++)
        assert_int(
            shell_int("yprof export folded app.yprof --weight %s | " SUM_OF_LINES, weights[i][0]),
            json_int_at(summary, weights[i][1]));
    assert_int(
        shell_int("yprof export folded app.yprof | grep 'main;handle_request.*;parse_headers'"
                  " | " SUM_OF_LINES),
        3200);
    assert_int(shell_int("yprof export folded app.yprof | sed 's/ [0-9]*$//' | sort | uniq -d |"
                         "wc -l"),
               0);
}

Test(folded, gives_each_stack_its_own_callers)
{
    play_trace("t", "process|app\nheap|malloc\nalloc|1|16|1|1|main|a|b|c\nalloc|2|32|2|1|main|d\n"
                    "alloc|3|48|3|1|main|a\nalloc|4|64|4|1|main|a|b|e\nalloc|5|80|5|1|other|a\n"
                    "alloc|6|96|6|1\nalloc|7|112|7|1|main@/lib/libx.so|d\nexit|9\n");
    cr_assert_str_eq(shell_ok("yprof export folded t.yprof --weight bytes | LC_ALL=C sort"),
                     "(no stack) 6\nmain;a 3\nmain;a;b;c 1\nmain;a;b;e 4\nmain;d 9\nother;a 5\n");
}

Test(folded, is_drawn_by_flamegraph_whatever_the_names)
{
    play_hostile_trace();
    const char *folded = shell_ok("yprof export folded hostile.yprof --weight bytes | tee stacks");
    assert_plain(folded);
    assert_contains(folded, "main;<[u8: 4]>::new_12 300\n");
    assert_int(shell_int("wc -l < stacks"), 7);
    require_command(FLAMEGRAPH);
    const outcome drawn = shell("perl " FLAMEGRAPH " stacks");
    cr_assert_str_empty(drawn.err);
    assert_contains(drawn.out, "all (2,800 samples");
}

static int64_t pprof_total(const char *type)
{
    return shell_int("go tool pprof -top -unit=%s -sample_index=%s app.pb.gz |"
                     "sed -n 's/.* of \\([0-9]*\\)B\\? total/\\1/p'",
                     strstr(type, "space") ? "B" : "minimum", type);
}

Test(pprof, shows_the_totals_of_the_reports)
{
    require_command("go");
    json_t *summary = record_server();
    shell_ok("yprof export pprof app.yprof -o app.pb.gz && gzip -t app.pb.gz");
    assert_int(pprof_total("alloc_objects"), json_int_at(summary, "allocations"));
    assert_int(pprof_total("alloc_space"), json_int_at(summary, "allocated_bytes"));
    assert_int(pprof_total("inuse_objects"), json_int_at(summary, "leaked_blocks"));
    assert_int(pprof_total("inuse_space"), json_int_at(summary, "leaked_bytes"));
    assert_contains(shell_ok("go tool pprof -top -lines -alloc_objects app.pb.gz | grep ' 3200 '"),
                    "server.c:");
    shell_ok("yprof export pprof app.yprof --weight peak > app.pb.gz");
    assert_int(pprof_total("inuse_space"), json_int_at(summary, "peak_bytes"));
}

Test(pprof, keeps_inlined_frames)
{
    require_command("go");
    write_file("inlined.c", "#include <stdlib.h>\nvoid *volatile kept;\n"
                            "static inline void inner(void) { kept = malloc(77); }\n"
                            "int main(void) { inner(); return 0; }\n");
    shell_ok("cc -O2 -g inlined.c -o inlined && yprof record -q -o app.yprof -- ./inlined &&"
             "yprof export pprof app.yprof -o app.pb.gz");
    assert_contains(shell_ok("go tool pprof -top -lines app.pb.gz | grep 'inner .*inlined.c:3'"),
                    "(inline)");
}

Test(pprof, keeps_wrappers_on_request)
{
    require_command("go");
    play_trace("t", "process|app\nheap|malloc\nalloc|1|16|8|1|main|load|strdup\nexit|9\n");
    const char *const top = "-o app.pb.gz && go tool pprof -top app.pb.gz";
    cr_assert_null(strstr(shell_ok("yprof export pprof t.yprof %s", top), "strdup"));
    assert_contains(shell_ok("yprof export pprof t.yprof --set whole=true %s", top), "strdup");
}

Test(pprof, takes_hostile_names_and_weighted_samples)
{
    require_command("go");
    play_hostile_trace();
    shell_ok("yprof export pprof hostile.yprof -o app.pb.gz");
    assert_int(pprof_total("alloc_space"), 2800);
    assert_plain(shell_ok("go tool pprof -top app.pb.gz"));
    play_trace("sampled", sampled);
    shell_ok("yprof export pprof sampled.yprof > app.pb.gz");
    assert_int(pprof_total("alloc_objects"), 65);
    assert_int(pprof_total("inuse_space"), 4096);
    assert_contains(shell_ok("go tool pprof -comments app.pb.gz"), "estimated");
}

static const char *sql(const char *store, const char *query)
{
    return shell_ok(
        "yprof export csv %s > table.csv && sqlite3 :memory: '.import --csv table.csv t'"
        " \"%s\" 2>&1",
        store, query);
}

Test(csv, gives_sqlite_the_same_sums)
{
    require_command("sqlite3");
    json_t *summary = record_server();
    char *expected =
        yprof_format("%lld|%lld|%lld\n", (long long)json_int_at(summary, "allocations"),
                     (long long)json_int_at(summary, "allocated_bytes"),
                     (long long)json_int_at(summary, "leaked_bytes"));
    cr_assert_str_eq(
        sql("app.yprof", "select count(*), sum(bytes), sum(bytes * (leaked = 'true')) from t"),
        expected);
    free(expected);
    cr_assert_str_eq(sql("app.yprof --table processes", "select status from t"), "0\n");
    play_trace("sampled", sampled);
    assert_contains(sql("sampled.yprof", "select sum(weight), sum(bytes * weight) from t"),
                    "65|13096\n");
}

Test(csv, keeps_hostile_names_as_text)
{
    require_command("sqlite3");
    play_hostile_trace();
    cr_assert_str_eq(sql("hostile.yprof", "select site from t where 0 + bytes in (200, 400, 700)"),
                     "say \"a\", 'b' \\ %s\ntwo\nlines\\x0d\n'=SUM(A1:A9)\n");
    assert_plain(read_file("table.csv"));
}

Test(csv, no_formula_follows_another_separator)
{
    play_trace("t", sampled);
    cr_assert_str_eq(shell_ok("yprof query t.yprof --format csv "
                              "'\"x;=1+1;y\\t @a\\n\\\"-b\\\"+c\"'"),
                     "\"x;'=1+1;y\t' @a\n'\"\"-b\"\"+c\"\n");
}

Test(csv, prints_queries_and_tables_of_reports)
{
    play_trace("t", sampled);
    cr_assert_str_eq(shell_ok("yprof query t.yprof 'trace.allocs:group(\"site\"):top(1, \"count\")'"
                              " --format csv"),
                     "site,count,bytes\nsmall,64,4096\n");
    cr_assert_str_eq(shell_ok("yprof query t.yprof 'trace.allocs:count()' --format csv"), "65\n");
    assert_contains(shell_ok("yprof report peak t.yprof --format csv --set csv.table=stacks"),
                    "main;large");
    assert_contains(shell("yprof report peak t.yprof --format csv --set csv.table=no").err,
                    "sites, stacks");
}

static json_t *find_event(json_t *trace, const char *name, size_t *count)
{
    json_t *found = NULL;
    json_t *event = NULL;
    size_t index = 0;
    *count = 0;
    json_array_foreach (json_at(trace, "traceEvents"), index, event)
        if (strcmp(json_text_at(event, "name"), name) == 0 && ++*count == 1)
            found = event;
    cr_assert(found, "no event named %s", name);
    return found;
}

Test(trace, gives_frames_and_overlapping_passes_their_own_tracks)
{
    play_frames("t", 2, 30);
    json_t *trace = shell_json("yprof export trace t.yprof");
    size_t count = 0;
    json_t *frame = find_event(trace, "frame 100", &count);
    cr_assert_float_eq(json_number_value(json_at(frame, "ts")), 1e6, 0.002);
    cr_assert_float_eq(json_number_value(json_at(frame, "dur")), 30e3, 0.002);
    json_t *sky = find_event(trace, "sky", &count);
    json_t *shadow = find_event(trace, "shadow", &count);
    assert_int(count, 100);
    cr_assert_float_eq(json_number_value(json_at(shadow, "dur")), 2e3, 0);
    cr_assert_neq(json_int_at(shadow, "tid"), json_int_at(frame, "tid"));
    cr_assert_neq(json_int_at(shadow, "tid"), json_int_at(sky, "tid"));
}

Test(trace, has_spans_marks_collections_and_counters)
{
    play_trace("t", "process|app\nheap|malloc\nalloc|1000|16|500|1|main\n"
                    "table|spans|time|duration|name|thread\nrow|1500|2001|load\n"
                    "table|marks|time|name|thread\nrow|2000|ready\n"
                    "table|frames|index|time|duration\nrow|1|0|4010\nrow|2|4000|4000\n"
                    "table|gcs|index|time|before|after\nrow|1|3000|9|5\n"
                    "table|counters|name|time|value\nrow|resident|1000|4096\nexit|9000\n");
    json_t *trace = shell_json("yprof export trace t.yprof");
    size_t count = 0;
    cr_assert_float_eq(json_number_value(json_at(find_event(trace, "load", &count), "dur")), 2.001,
                       0);
    cr_assert_str_eq(json_text_at(find_event(trace, "process_name", &count), "args.name"), "app");
    cr_assert_float_eq(json_number_value(json_at(find_event(trace, "frame 2", &count), "ts")),
                       4.011, 0);
    cr_assert_str_eq(json_text_at(find_event(trace, "ready", &count), "ph"), "i");
    assert_int(json_int_at(find_event(trace, "collection", &count), "args.after"), 5);
    assert_int(json_int_at(find_event(trace, "resident", &count), "args.value"), 4096);
    cr_assert_str_eq(json_text_at(find_event(trace, "malloc heap", &count), "ph"), "C");
    play_hostile_trace();
    shell_json("yprof export trace hostile.yprof | tee trace.json");
    assert_plain(read_file("trace.json"));
}

Test(trace, opens_in_speedscope)
{
    require_command("chromium");
    require_command("speedscope");
    /* Each frame starts where the last one ends, at times that no float holds exactly. */
    play_trace("t",
               shell_ok("echo 'process|game\ntable|frames|index|time|duration|thread'\n"
                        "for i in {1..200}; do echo \"row|$i|$((i * 7096845))|7096845\"; done\n"
                        "echo 'table|spans|id|time|duration|name|thread\nrow|1|1000|9000|update\n"
                        "row|2|2000|1000|load\nrow|3|20000|5000|update\nexit|2000000000'"));
    json_t *tracks =
        shell_json("yprof export trace t.yprof -o t.json &&"
                   "timeout 200 node \"$SOURCE/tests/exporters/speedscope.js\" t.json");
    assert_int(json_int_at(tracks, "Frames.slices"), 200);
    assert_int(json_int_at(tracks, "Frames.depth"), 1);
    assert_int(json_int_at(tracks, "main.slices"), 3);
    assert_int(json_int_at(tracks, "main.depth"), 2);
    assert_int(json_int_at(tracks, "main.names"), 2);
}

Test(exporters, say_when_figures_are_estimates)
{
    play_trace("t", sampled);
    const outcome folded = shell("yprof export folded t.yprof");
    assert_contains(folded.out, "main;small 64\n");
    assert_contains(folded.err, "estimated");
    assert_contains(shell_ok("yprof export trace t.yprof"), "malloc heap (estimated)");
}

Test(exporters, fail_cleanly_and_end_quietly_in_a_pipe)
{
    record_server();
    const char *const formats[] = {"folded", "pprof", "trace", "csv"};
    for (size_t i = 0; i < YPROF_COUNT(formats); i++) {
        const outcome full = shell("yprof export %s app.yprof > /dev/full", formats[i]);
        assert_int(full.status, 2);
        assert_contains(full.err, "No space left");
        assert_int(shell("yprof export %s app.yprof --set heap=none -o out", formats[i]).status, 2);
        cr_assert_neq(access("out", F_OK), 0);
    }
    cr_assert_str_empty(shell("yprof export csv app.yprof | head -1").err);
}
