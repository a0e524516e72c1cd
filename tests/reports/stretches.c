/* The options from, to and at. */
#include "reports/scripted.h"

/* Live bytes: 500 at 1 ms, 9,500 at 2, 500 at 3, 800 at 4, 2,800 at 5, 800 at 6, 870 at 8. */
static void play_phases(void)
{
    play_trace("t", "process|app\nheap|malloc\n"
                    "alloc|1000000|0x1000|500|1|main|early\n"
                    "alloc|2000000|0x10000|9000|1|main|spike\nfree|3000000|0x10000\n"
                    "alloc|4000000|0x2000|300|1|main|stays\n"
                    "alloc|5000000|0x20000|2000|1|main|bump\nfree|6000000|0x20000\n"
                    "alloc|8000000|0x3000|70|1|main|late\n"
                    "exit|9000000\n");
}

static json_t *report(const char *name, const char *settings)
{
    return shell_json("yprof report %s t.yprof $(printf -- '--set %%s ' %s) --format json", name,
                      settings);
}

Test(stretch, peak_describes_any_moment)
{
    play_phases();
    json_t *moment = report("peak", "at=5ms");
    assert_int(json_int_at(moment, "values.peak_bytes"), 2800);
    assert_int(json_int_at(moment, "values.peak_blocks"), 3);
    assert_int(json_int_at(moment, "values.peak_time_ns"), 5000000);
    cr_assert_str_eq(json_text_at(moment, "tables.sites.0.site"), "bump");
    assert_int(json_int_at(report("peak", "at=end"), "values.peak_bytes"), 870);
    assert_int(json_int_at(report("peak", "at=0"), "values.peak_bytes"), 0);
    assert_contains(shell("yprof report peak t.yprof --set at=1s").err, "outside the trace");
    assert_contains(shell("yprof report peak t.yprof --set at=noon").err, "a time such as");
}

Test(stretch, has_its_own_peak_with_the_older_blocks)
{
    play_phases();
    json_t *inside = report("peak", "from=3ms to=7ms");
    assert_int(json_int_at(inside, "values.peak_bytes"), 2800);
    assert_int(json_int_at(inside, "values.peak_time_ns"), 5000000);
    json_t *quiet = report("peak", "from=6500us to=7ms");
    assert_int(json_int_at(quiet, "values.peak_bytes"), 800);
    assert_int(json_int_at(quiet, "values.peak_time_ns"), 6500000);
    assert_int(json_int_at(report("timeline", "from=3ms to=7ms"), "values.peak_bytes"), 2800);
    assert_int(json_int_at(report("timeline", "from=3500us to=7ms"), "values.total_delta_bytes"),
               300);
    assert_int(json_int_at(report("budget", "from=3ms peak=3000"), "checks.0.value"), 2800);
}

Test(stretch, counts_what_was_allocated_in_it)
{
    play_phases();
    json_t *hotspots = report("hotspots", "from=4ms to=7ms");
    assert_int(json_int_at(hotspots, "values.allocated_bytes"), 2300);
    assert_int(json_int_at(hotspots, "values.stayed_bytes"), 300);
    cr_assert_str_eq(json_text_at(hotspots, "tables.stayed.0.site"), "stays");
    assert_int(json_int_at(report("hotspots", "from=4ms"), "values.stayed_bytes"), 370);
    assert_int(json_int_at(report("leaks", "from=4ms to=7ms"), "values.leaked_bytes"), 300);
    assert_int(json_int_at(report("lifetimes", "to=2ms"), "values.allocations"), 2);
    assert_int(json_int_at(report("reuse", "from=5ms"), "values.allocated_bytes"), 2070);
    json_t *summary = report("summary", "from=4ms to=7ms");
    assert_int(json_int_at(summary, "values.frees"), 1);
    assert_int(json_int_at(summary, "values.peak_bytes"), 2800);
    assert_int(json_int_at(summary, "values.leaked_bytes"), 300);
}

Test(stretch, must_lie_in_the_trace)
{
    play_phases();
    assert_contains(shell("yprof report leaks t.yprof --set from=5ms --set to=1ms").err,
                    "is after to");
    assert_int(shell("yprof report budget t.yprof --set from=1s --set peak=1").status, 2);
}

Test(stretch, splits_what_is_lost_and_what_is_held)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/leaker mixed");
    shell_ok("yprof query t.yprof 'trace.allocs:where{site = \"open_connection\"}:min \"time\"' "
             ">time");
    json_t *before = report("leaks", "to=$(($(cat time) - 1))ns");
    assert_int(json_int_at(before, "values.lost_bytes"), 364);
    json_t *after = report("leaks", "from=$(cat time)ns");
    assert_int(json_int_at(after, "values.lost_bytes"), 3000);
    assert_int(json_int_at(after, "tables.lost.0.count"), 10);
    assert_int(json_int_at(after, "tables.not_freed.0.count"), 990);
    json_t *holders = report("holders", "from=$(cat time)ns");
    cr_assert_str_eq(json_text_at(holders, "tables.holders.0.holder"), "connections");
    assert_int(json_int_at(holders, "tables.sites.0.count"), 990);
    assert_int(
        json_int_at(holders, "values.reachable_bytes") +
            json_int_at(report("holders", "to=$(($(cat time) - 1))ns"), "values.reachable_bytes"),
        307000);
}

Test(stretch, of_the_whole_run_loses_what_the_run_does)
{
    static const char *const modes[] = {"mixed", "launch", "daemon"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        shell_ok("yprof record -q --force -o t.yprof -- $PROGRAMS/leaker %s", modes[i]);
        json_t *leaks = report("leaks", "from=0");
        assert_int(json_int_at(leaks, "values.lost_bytes"), 3364);
        assert_int(json_int_at(leaks, "values.not_freed_bytes"), 307000);
        leaks = report("leaks", "from=0 suppress=add_root");
        assert_int(json_int_at(leaks, "values.lost_bytes"), 3000);
    }
}

Test(timeline, charts_a_spike_within_a_step)
{
    play_trace("t", "process|app\nheap|malloc\nalloc|1000|0x1000|1000|1|main|base\n"
                    "alloc|352000000|0x9000|200000|1|main|spike\nfree|355000000|0x9000\n"
                    "exit|855000000\n");
    json_t *chart = json_at(report("timeline", "steps=20"), "tables.bytes");
    int64_t highest = 0;
    for (size_t i = 0; i < json_array_size(chart); i++) {
        const int64_t bytes = json_int_at(json_array_get(chart, i), "bytes");
        highest = bytes > highest ? bytes : highest;
    }
    assert_int(highest, 201000);
}
