#include <yprof/support/memory.h>

#include "support/stored.h"

static const char *record(const char *command)
{
    return shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/%s", command);
}

static void assert_text(json_t *report, const char *path, const char *expected)
{
    cr_assert_str_eq(json_text_at(report, path), expected);
}

Test(frame_reports, name_the_planted_frame_its_pass_and_its_function)
{
    assert_contains(record("slow_frame"), "median ");
    const char *text = shell_ok("yprof report slowest-frames t.yprof --set frame=42 | head -n 1");
    assert_contains(text, "Frame 42 took ");
    assert_contains(text, ": the pass \"stream\" grew by ");
    assert_contains(text, " and load_chunk allocated 40.0 MiB during it.");
}

Test(frame_reports, frames_gives_percentiles_and_ranks_passes)
{
    record("client_cases hitches");
    json_t *report = stored_report("frames");
    assert_int(json_int_at(report, "values.frames"), 100);
    assert_int(json_int_at(report, "values.p50_ns"), 10000000);
    assert_int(json_int_at(report, "values.p95_ns"), 10000000);
    assert_int(json_int_at(report, "values.p99_ns"), 35000000);
    assert_int(json_int_at(report, "values.slowest_ns"), 50000000);
    assert_int(json_int_at(report, "values.slowest_frame"), 30);
    assert_int(json_int_at(report, "values.gpu_p50_ns"), 4000000);
    assert_int(json_int_at(report, "tables.durations.0.count"), 97);
    assert_text(report, "tables.passes.0.label", "draw");
    assert_int(json_int_at(report, "tables.passes.0.total"), 440000000);
    assert_int(json_int_at(report, "tables.passes.0.p50"), 4000000);
    assert_int(json_int_at(report, "tables.passes.0.frames"), 100);
    assert_text(report, "tables.passes.1.on", "CPU");

    report = stored_report("frames --set skip=30");
    assert_int(json_int_at(report, "values.slowest_frame"), 60);
    assert_int(json_int_at(report, "tables.passes.0.frames"), 70);
    assert_int(shell("yprof report frames t.yprof --set skip=100").status, 2);
    require_plugin("html");
    assert_contains(shell_ok("yprof report frames t.yprof --format html"), "frame_times");
    assert_contains(shell_ok("yprof report slowest-frames t.yprof --format html"), "frame_times");
}

Test(frame_reports, a_long_run_has_each_pass_once)
{
    record("client_cases long_run");
    json_t *passes = json_at(stored_report("frames"), "tables.passes");
    assert_int(json_array_size(passes), 6);
    for (size_t rank = 0; rank < 6; rank++) {
        assert_int(json_int_at(json_array_get(passes, rank), "p50"), (6 - rank) * 2000);
        assert_int(json_int_at(json_array_get(passes, rank), "frames"), 20000);
    }
}

Test(frame_reports, slowest_frames_explains_each)
{
    record("client_cases hitches");
    json_t *report = stored_report("slowest-frames --set each=1");
    assert_int(json_int_at(report, "values.threshold_ns"), 20000000);
    assert_int(json_int_at(report, "values.slow_frames"), 3);
    assert_text(report, "tables.frames.0.bound", "GPU");
    cr_assert_not(json_is_string(json_object_get(json_at(report, "tables.frames.1"), "bound")));
    assert_text(report, "tables.passes.0.label", "draw");
    assert_int(json_int_at(report, "tables.passes.0.grew"), 40000000);
    assert_text(report, "tables.passes.1.label", "compile");
    assert_int(json_int_at(report, "tables.passes.1.grew"), 25000000);
    assert_int(json_int_at(report, "tables.passes.2.grew"), 0);
    assert_int(json_array_size(json_at(report, "tables.sites")), 3);
    for (size_t i = 0; i < 3; i++) {
        json_t *site = json_array_get(json_at(report, "tables.sites"), i);
        assert_int(json_int_at(site, "frame"), 30 * (i + 1));
        assert_int(json_int_at(site, "bytes"), 30 * (i + 1));
    }
    assert_text(report, "tables.attributes.0.attributes",
                "scene_revision=1 (was 0), width=8, height=8, max_bounces=0");

    assert_int(
        json_int_at(stored_report("slowest-frames --set threshold=35ms"), "values.slow_frames"), 1);
    assert_contains(shell_ok("yprof report slowest-frames t.yprof --set threshold=1s"),
                    "None of 100 frames");
}

Test(frame_reports, tell_processes_apart)
{
    shell_ok("yprof record -q -o t.yprof -- sh -c '$PROGRAMS/client_cases everything; "
             "$PROGRAMS/client_cases hitches'");
    assert_int(json_int_at(stored_report("frames"), "values.frames"), 102);
    assert_int(json_int_at(stored_report("frames --set \"process=/client_cases everything\""),
                           "values.slowest_frame"),
               2);
    json_t *report = stored_report("slowest-frames");
    assert_contains(json_text_at(report, "text.0"), "Frame 30 of client_cases hitches (pid ");
    assert_int(json_int_at(report, "tables.passes.0.grew"), 40000000);
}

Test(timeline, is_the_same_in_lua_as_in_c)
{
    const char *described = record("client_cases timelines");
    cr_assert_str_eq(shell_ok("yprof query t.yprof 'trace:memory_timeline(\"decode\")'"),
                     described);
    cr_assert_str_eq(shell_ok("yprof report timeline t.yprof | head -n 1"), described);
    json_t *report = stored_report("timeline");
    assert_text(report, "values.note", "batch of 8");
    assert_int(json_int_at(report, "values.peak_bytes"), 9000);
    assert_int(json_int_at(report, "values.total_delta_bytes"), 3000);
    assert_int(json_int_at(report, "values.total_reused_bytes"), 576);
    assert_text(report, "tables.samples.0.note", "from disk");
    assert_text(report, "tables.samples.2.device", "cpu");
    assert_int(json_int_at(report, "tables.timelines.1.samples"), 0);

    write_file("use.lua",
               "local yp = require 'yprof'\n"
               "return yp.analysis { summary = '', run = function(trace)\n"
               "  local line = trace:memory_timeline 'decode'\n"
               "  assert(line:sample(2).stage == 'run' and not line:sample(4))\n"
               "  assert(not line:add('bad', '', '', -1) and not line:add('bad', '', '', 0.5))\n"
               "  assert(line:add('more', 'run', 'gpu', 10000, 0, -1, 4))\n"
               "  assert(line:count() == 4 and line:samples()[4].label == 'more')\n"
               "  assert(line:peak_bytes() == 10000 and line:total_delta_bytes() == 2999)\n"
               "  assert(yp.memory_timeline('own', 'a note'):note() == 'a note')\n"
               "  trace:memory_timeline 'decoder'\n"
               "end }\n");
    assert_contains(shell("yprof report use.lua t.yprof").err,
                    "use.lua:10: the trace has no timeline or heap named \"decoder\"; it has: "
                    "decode, empty, malloc");
}

Test(timeline, a_long_one_shows_its_ends_and_its_peak_without_listing_the_rest)
{
    record("client_cases long_timeline");
    json_t *samples = json_at(stored_report("timeline --set top=5"), "tables.samples");
    static const int64_t bytes[] = {1, 2, 3, 777, 299999, 300000};
    assert_int(json_array_size(samples), YPROF_COUNT(bytes));
    for (size_t i = 0; i < YPROF_COUNT(bytes); i++)
        assert_int(json_int_at(json_array_get(samples, i), "bytes"), bytes[i]);

    write_file("weigh.lua", "return require('yprof').analysis { summary = '',\n"
                            "  run = function(_, _, out)\n"
                            "    collectgarbage 'stop'\n"
                            "    out:include 'timeline'\n"
                            "    out:check(collectgarbage 'count' < 10000, 'under 10 MB')\n"
                            "  end }\n");
    shell_ok("yprof report weigh.lua t.yprof");
}

Test(timeline, of_a_heap_agrees_with_its_reports)
{
    record("client_cases churn");
    const int64_t reused = json_int_at(stored_report("reuse"), "values.reused_bytes");
    cr_assert(reused > 0);
    static const char *const calls[] = {"timeline --set steps=1", "timeline --set name=malloc",
                                        "timeline --set steps=500 --set top=500"};
    for (size_t i = 0; i < 3; i++) {
        json_t *report = stored_report(calls[i]);
        assert_int(json_int_at(report, "values.peak_bytes"), 60000 + 1900);
        assert_int(json_int_at(report, "values.total_delta_bytes"), 2000);
        assert_int(json_int_at(report, "values.total_reused_bytes"), reused);
        json_t *samples = json_at(report, "tables.samples");
        assert_text(json_array_get(samples, json_array_size(samples) - 1), "stage", "late");
    }
    assert_int(stored_int("(function() local wrong = 0 for _, sample in "
                          "ipairs(trace:memory_timeline():samples()) do "
                          "wrong = wrong + math.abs(sample.bytes - "
                          "trace.allocs:live_at(sample.time):sum(\"bytes\")) "
                          "end return wrong end)()"),
               0);
}

Test(overview, quotes_a_heaps_name_for_the_shell)
{
    record("client_cases pools");
    assert_contains(shell_ok("yprof report t.yprof --set text.height=0"),
                    "--set 'heap=malloc pool'");
}
