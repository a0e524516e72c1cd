/* diff and budget. */
#include "reports/scripted.h"

/* The peak grows by exactly 10%, and the compiler has renamed `load`. */
static void play_builds(void)
{
    play_trace("old", "process|app\nheap|malloc\nalloc|1000|0x1000|900|1|main|load\n"
                      "alloc|2000|0x2000|100|1|main|gone\nfree|3000|0x1000\nfree|3000|0x2000\n"
                      "exit|4000\n");
    play_trace("new", "process|app\nheap|malloc\nalloc|1000|0x1000|900|1|main|run|load.isra.0\n"
                      "alloc|2000|0x2000|200|1|main|added\nfree|3000|0x1000\nexit|4000\n");
}

static outcome budget(const char *store, const char *settings)
{
    return shell("yprof report budget %s.yprof $(printf -- '--set %%s ' %s)", store, settings);
}

Test(diff, ranks_changes_by_name)
{
    play_builds();
    json_t *diff = shell_json("yprof diff old.yprof new.yprof --format json");
    assert_int(json_int_at(diff, "values.delta_peak_bytes"), 100);
    assert_int(json_int_at(diff, "values.delta_allocations"), 0);
    assert_int(json_array_size(json_at(diff, "tables.peak")), 2);
    cr_assert_str_eq(json_text_at(diff, "tables.peak.0.site"), "added");
    assert_int(json_int_at(diff, "tables.peak.1.delta"), -100);
    assert_int(json_int_at(diff, "tables.leaked.0.new"), 200);
    assert_contains(shell_ok("yprof diff old.yprof new.yprof"), "Peak rose by 100 B (10.0%)");
    assert_contains(shell_ok("yprof diff old.yprof old.yprof"), "the same");
}

Test(diff, compares_frames_and_passes)
{
    play_frames("old", 2, 10);
    play_frames("new", 5, 30);
    json_t *diff = shell_json("yprof diff old.yprof new.yprof --format json");
    assert_int(json_int_at(diff, "values.delta_slowest_ns"), 20000000);
    cr_assert_str_eq(json_text_at(diff, "tables.passes.0.label"), "shadow");
    assert_int(json_int_at(diff, "tables.passes.0.delta"), 3000000);
}

Test(budget, holds_absolute_limits_exactly)
{
    play_builds();
    assert_int(budget("new", "peak=1100 allocations=2 allocated=1100 leaked=200").status, 0);
    assert_int(budget("new", "peak=1099").status, 1);
    assert_int(budget("new", "allocations=1").status, 1);
    const outcome leaky = budget("new", "leaked=0");
    assert_int(leaky.status, 1);
    assert_contains(leaky.out, "most from added");
    assert_int(budget("new", "leaked=0 suppress=added").status, 0);
}

Test(budget, holds_limits_against_a_baseline_and_names_what_grew)
{
    play_builds();
    assert_int(budget("new", "baseline=old.yprof peak_growth=10%").status, 0);
    const outcome grown = budget("new", "baseline=old.yprof peak_growth=9.9%");
    assert_int(grown.status, 1);
    assert_contains(grown.out, "added grew most");
    assert_int(budget("new", "baseline=old.yprof leaked_growth=1000%").status, 1);
    assert_int(budget("old", "baseline=new.yprof peak_growth=0%").status, 0);
}

Test(budget, limits_frames_and_passes)
{
    play_frames("old", 2, 10);
    play_frames("new", 5, 30);
    assert_int(budget("new", "p50=10ms p99=10ms slowest=30ms pass=5ms").status, 0);
    assert_int(budget("new", "slowest=29ms").status, 1);
    assert_int(budget("new", "baseline=old.yprof p95_growth=0%").status, 0);
    const outcome slower = budget("new", "baseline=old.yprof pass_growth=50%");
    assert_int(slower.status, 1);
    assert_contains(slower.out, "FAILED  pass shadow");
    assert_contains(slower.out, "passed  pass sky");
}

static void record_appetite(const char *name, const char *flags, const char *arguments)
{
    shell_ok("yprof record -q -o %s.yprof %s -- \"$PROGRAMS/appetite\" %s", name, flags, arguments);
}

Test(budget, tells_lost_blocks_from_those_that_are_not_freed)
{
    record_appetite("old", "", "keep 10");
    record_appetite("new", "", "lose 10");
    assert_int(budget("old", "lost=0").status, 0);
    assert_int(budget("old", "leaked=0").status, 1);
    assert_contains(budget("new", "lost=0").out, "most from lose");
    assert_int(budget("new", "lost=0 suppress=lose").status, 0);
    assert_contains(budget("new", "baseline=old.yprof lost_growth=5%").out, "lose grew most");
    assert_contains(shell_ok("yprof diff old.yprof new.yprof"), "Lost bytes rose");

    record_appetite("blind", "--no-snapshots", "keep 10");
    assert_contains(budget("blind", "lost=1GiB").out, "FAILED  lost bytes: not measured");
    assert_int(budget("old", "baseline=blind.yprof lost_growth=5%").status, 1);
    shell("yprof record -q -o part.yprof -- sh -c 'sh -c \"kill -TERM \\$$\"; :'");
    assert_contains(budget("part", "lost=1GiB").out, "FAILED  lost bytes: not measured in sh");
}

Test(budget, limits_resident_memory_where_the_heap_is_the_same)
{
    record_appetite("old", "", "touch 1");
    record_appetite("new", "", "touch 60");
    assert_int(budget("new", "baseline=old.yprof peak_growth=0%").status, 0);
    assert_int(budget("old", "resident=30MiB").status, 0);
    assert_int(budget("new", "resident=30MiB").status, 1);
    assert_int(budget("new", "baseline=old.yprof resident_growth=100%").status, 1);
    assert_contains(shell_ok("yprof diff old.yprof new.yprof"), "Peak resident rose");
}

Test(budget, limits_cpu_time)
{
    record_appetite("old", "--source cpu", "spin 20");
    record_appetite("new", "--source cpu", "spin 400");
    assert_int(budget("old", "cpu=200ms").status, 0);
    assert_int(budget("new", "cpu=200ms").status, 1);
    assert_int(budget("new", "baseline=old.yprof cpu_growth=100%").status, 1);
    assert_contains(shell_ok("yprof diff old.yprof new.yprof"), "CPU time rose");
    record_appetite("brief", "--source cpu", "spin 50");
    assert_contains(shell_ok("yprof report brief.yprof"), ", by only ");
    record_appetite("heap", "", "keep 1");
    assert_contains(budget("heap", "cpu=1s").err, "source cpu");
}

Test(budget, limits_spans)
{
    play_trace("old", "process|app\ntable|spans|time|duration|name\n"
                      "row|1|2000000|physics\nrow|2|1000000|audio\nexit|9000000\n");
    play_trace("new", "process|app\ntable|spans|time|duration|name\n"
                      "row|1|5000000|physics\nrow|2|1000000|audio\nexit|9000000\n");
    assert_int(budget("new", "span=5ms").status, 0);
    const outcome slower = budget("new", "baseline=old.yprof span_growth=50%");
    assert_contains(slower.out, "FAILED  span physics");
    assert_contains(slower.out, "passed  span audio");
    json_t *diff = shell_json("yprof diff old.yprof new.yprof --format json");
    cr_assert_str_eq(json_text_at(diff, "tables.spans.0.name"), "physics");
    assert_int(json_int_at(diff, "tables.spans.0.delta"), 3000000);
    assert_contains(json_text_at(diff, "text.0"), "physics");
}

Test(budget, refuses_a_call_that_checks_nothing)
{
    play_builds();
    play_frames("frames", 2, 10);
    assert_int(shell("yprof report budget new.yprof").status, 2);
    assert_int(budget("new", "baseline=old.yprof").status, 2);
    assert_int(budget("new", "peak_growth=5%").status, 2);
    assert_contains(budget("new", "baseline= peak_growth=5%").err, "\"baseline\" is empty");
    assert_int(budget("new", "baseline=missing.yprof peak=1GiB").status, 2);
    assert_int(budget("new", "p99=1s").status, 2);
    assert_int(budget("new", "peak=1GiB heap=vulkan").status, 2);
    assert_int(budget("new", "peak=1GiB process=nobody").status, 2);
    assert_int(budget("frames", "peak=1GiB").status, 2);
    assert_contains(budget("new", "baseline=frames.yprof peak_growth=5%").err,
                    "the baseline frames.yprof has no malloc heap");
}

Test(budget, fails_on_a_trace_that_proves_nothing)
{
    play_builds();
    play_trace("cut", "process|app\nheap|malloc\nincomplete|the disk was full\nexit|9\n");
    assert_int(budget("cut", "peak=1GiB").status, 1);
    assert_contains(budget("new", "baseline=cut.yprof peak=1GiB").out, "baseline is incomplete");
    play_trace("running", "process|app\nheap|malloc\nalloc|1|16|8|1|main\nstop|9\n");
    assert_int(budget("running", "leaked=0").status, 1);
    play_trace("sampled", "process|app\nheap|malloc|0|524288\nexit|9\n");
    assert_int(budget("sampled", "leaked=0").status, 1);
    play_trace("unsized", "process|app\nheap|managed|7\nalloc|1|16|8|1|main\nexit|9\n");
    assert_int(budget("unsized", "peak=1GiB").status, 1);
    play_trace("frameless", "process|app\ntable|frames|index|time|duration\nexit|9\n");
    cr_assert_neq(budget("frameless", "p99=1s").status, 0);
    shell("yprof record -q -o crashed.yprof -- sh -c 'kill -KILL $$'");
    assert_int(budget("crashed", "peak=1GiB").status, 1);
    assert_int(budget("crashed", "peak=1GiB crashes=true").status, 0);
    shell("yprof record -q -o wrapped.yprof -- sh -c 'sh -c \"kill -KILL \\$$\"; exit $?'");
    assert_contains(budget("wrapped", "peak=1GiB").out, "was killed by SIGKILL");
    shell("yprof record -q -o missing.yprof -- sh -c './no-such-program; exit $?'");
    assert_int(budget("missing", "peak=1GiB").status, 1);
}

Test(budget, fails_on_any_signal_that_dumps_core_in_any_process)
{
    static const char *const signals[] = {"SYS", "TRAP", "XCPU"};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        shell("ulimit -c 0; yprof record -q --force -o t.yprof -- sh -c 'kill -%s $$'", signals[i]);
        assert_int(budget("t", "peak=1GiB").status, 1);
    }
    shell("ulimit -c 0; yprof record -q -o hid.yprof -- sh -c 'sh -c \"kill -ABRT \\$$\"; true'");
    assert_contains(budget("hid", "peak=1GiB").out, "was killed by SIGABRT");
    shell("yprof record -q -o meant.yprof -- sh -c 'sh -c \"kill -TERM \\$$\"; exit 3'");
    const outcome meant = budget("meant", "peak=1GiB");
    assert_int(meant.status, 0);
    assert_contains(meant.out, "exited with status 3");
}

Test(budget, fails_on_a_crash_that_no_parent_waits_for_by_pid)
{
    static const char *const launch = "ulimit -c 0; yprof record -q --force -o t.yprof -- "
                                      "$PROGRAMS/launcher %s 'kill -%s $$'";
    shell_ok(launch, "popen", "SEGV");
    assert_contains(budget("t", "peak=1GiB").out, "was killed by SIGSEGV");
    shell_ok(launch, "popen", "TERM");
    assert_int(budget("t", "peak=1GiB").status, 0);
    shell_ok(launch, "ignore", "SEGV");
    assert_contains(budget("t", "peak=1GiB").out, "set crashes=true");
    assert_int(budget("t", "peak=1GiB crashes=true").status, 0);
    assert_contains(shell_ok("yprof report t.yprof"), "$$ ended without calling exit.");
}

Test(budget, passes_no_limit_that_sampling_cannot_prove)
{
    play_trace("small", "process|app\nheap|malloc|0|1024\nexit|9\n");
    assert_contains(budget("small", "allocations=1279").out, "cannot prove a limit under 1,280");
    assert_int(budget("small", "allocations=1280 peak=10KiB").status, 0);
    assert_int(budget("small", "baseline=small.yprof peak_growth=5%").status, 1);
    assert_int(budget("small", "baseline=small.yprof allocations_growth=5%").status, 1);
    play_trace("large", "process|app\nheap|malloc|0|1024\nalloc|1|16|20000|1|main|f\nexit|9\n");
    assert_int(budget("large", "baseline=large.yprof peak_growth=5%").status, 0);
}

/* Each sample stands for 1,000 blocks of 100 bytes. */
static void play_samples(const char *name, int count)
{
    play_trace(name,
               shell_ok("echo 'process|app'; echo 'heap|malloc|0|100000'; "
                        "for i in {1..%d}; do echo \"alloc|$i|$((i << 8))|100|1000|main|f\"; done; "
                        "echo 'exit|9000'",
                        count));
}

Test(sampling, error_is_neither_news_nor_a_cause)
{
    play_samples("old", 100);
    play_samples("near", 130);
    play_samples("far", 200);
    assert_contains(shell_ok("yprof diff old.yprof near.yprof"), "No main figure changed by more");
    assert_contains(shell_ok("yprof diff old.yprof far.yprof"), "Peak rose by 9.54 MiB");
    assert_contains(budget("old", "baseline=old.yprof peak_growth=5%").out,
                    "cannot prove a growth under 14.1%");
    assert_int(budget("old", "baseline=old.yprof peak_growth=20%").status, 0);
    assert_contains(budget("near", "baseline=old.yprof peak_growth=20% text.width=200").out,
                    "sampling alone may explain that");
    assert_contains(budget("far", "baseline=old.yprof peak_growth=5%").out, "f grew most");
}

Test(diff, blames_no_function_that_only_moved)
{
    play_trace("old", "process|app\nheap|malloc\n"
                      "alloc|1|16|5000|1|main|(anonymous app.js:3)|make\n"
                      "alloc|2|32|1000|1|main|load|make\nexit|9\n");
    play_trace("new", "process|app\nheap|malloc\n"
                      "alloc|1|16|5000|1|main|(anonymous app.js:4)|make\n"
                      "alloc|2|32|3000|1|main|load|make\nexit|9\n");
    assert_contains(shell_ok("yprof diff old.yprof new.yprof"), "mostly in load, through make");
}

Test(diff, takes_no_jitter_of_frames_for_news)
{
    play_trace("old", "process|game\ntable|frames|time|duration\nrow|0|10000000\nexit|20000000\n");
    play_trace("new", "process|game\ntable|frames|time|duration\nrow|0|10010000\nexit|20000000\n");
    assert_contains(shell_ok("yprof diff old.yprof new.yprof"), "The main figures are the same");
}

Test(diff, takes_no_running_process_for_one_that_freed_all)
{
    play_trace("ended", "process|app\nheap|malloc\nalloc|1|16|900|1|main|load\nexit|9\n");
    play_trace("running", "process|app\nheap|malloc\nalloc|1|16|900|1|main|load\nstop|9\n");
    const char *text = shell_ok("yprof diff ended.yprof running.yprof");
    assert_contains(text, "The main figures are the same");
    assert_contains(text, "In the new trace, bytes not freed leave out a process");
    assert_contains(budget("ended", "baseline=running.yprof leaked_growth=5%").out,
                    "1 of 1 check failed.\n\n  FAILED  bytes not freed in the baseline: not known");
    assert_contains(budget("running", "leaked=0").out, "1 of 1 check failed");
}

static void play_heaps(void)
{
    play_trace("old", "process|app\nheap|malloc\nalloc|1000|0x1000|900|1|main|load\n"
                      "heap|mmap|8\nalloc|2000|0x100000|4096|1|main|arena\nexit|4000\n");
    play_trace("new", "process|app\nheap|malloc\nalloc|1000|0x1000|900|1|main|load\n"
                      "heap|mmap|8\nalloc|2000|0x100000|8192|1|main|arena\n"
                      "heap|vulkan|1\nalloc|3000|1|90000|1|main|texture\nexit|4000\n");
}

Test(budget, limits_the_peak_of_each_heap_of_the_process)
{
    play_heaps();
    assert_int(budget("new", "peak=8192").status, 0);
    assert_contains(budget("new", "peak=8191").out, "FAILED  peak of the mmap heap");
    assert_int(budget("new", "peak=900 heap=malloc").status, 0);
    assert_int(budget("new", "baseline=old.yprof peak_growth=100%").status, 0);
    assert_contains(budget("new", "baseline=old.yprof peak_growth=5%").out, "arena grew most");
    assert_contains(shell_ok("yprof diff old.yprof new.yprof"),
                    "Peak of the mmap heap rose by 4.00 KiB (100.0%), mostly in arena");

    play_trace("blind", "process|app\nheap|malloc\nalloc|1000|0x1000|900|1|main|load\nexit|4000\n");
    assert_contains(budget("blind", "baseline=old.yprof peak_growth=5%").out,
                    "only in the baseline");
    assert_int(budget("old", "baseline=blind.yprof peak_growth=5%").status, 1);
    assert_contains(shell_ok("yprof diff blind.yprof old.yprof"),
                    "Only the new trace has the mmap");
    play_trace("sampled", "process|app\nheap|malloc|0|524288\nexit|9\n");
    assert_int(budget("sampled", "peak=100KiB").status, 1);
}

Test(budget, gives_programs_the_figures_of_each_check)
{
    play_builds();
    json_t *gate = shell_json("yprof report budget new.yprof --format json --set peak=1KiB "
                              "--set baseline=old.yprof --set peak_growth=5%% || true");
    cr_assert_str_eq(json_text_at(gate, "checks.0.metric"), "peak");
    assert_int(json_int_at(gate, "checks.0.value"), 1100);
    assert_int(json_int_at(gate, "checks.0.limit"), 1024);
    cr_assert_str_eq(json_text_at(gate, "checks.1.metric"), "peak_growth");
    cr_assert_float_eq(json_number_value(json_at(gate, "checks.1.value")), 0.1, 1e-9);
    cr_assert_float_eq(json_number_value(json_at(gate, "checks.1.limit")), 0.05, 1e-9);
    assert_int(json_int_at(gate, "checks.1.old"), 1000);
    const outcome page = shell("yprof report budget new.yprof --set peak=1KiB --format markdown");
    assert_int(page.status, 1);
    assert_contains(page.out, "**FAILED**: peak: 1.07 KiB");
}

Test(budget, finds_no_leak_in_a_collected_heap)
{
    play_trace("t", "process|app\nheap|managed|4\nalloc|1|16|80|1|main|make\nexit|9\n");
    assert_int(budget("t", "leaked=0 lost=0").status, 0);
    assert_int(budget("t", "live_at_exit=79").status, 1);
    assert_int(shell_int("yprof query t.yprof 'trace.allocs:where{leaked = true}:count()'"), 0);
    assert_int(shell_int("yprof query t.yprof 'trace.allocs:except{freed = {}}:count()'"), 1);
}

Test(diff, names_the_caller_that_changed)
{
    play_trace("old", "process|app\nheap|malloc\n"
                      "alloc|1000|0x10000|4000|1|main|parse|grow|make_buffer\n"
                      "alloc|2000|0x20000|1000|1|main|loop|render|grow|make_buffer\nexit|4000\n");
    play_trace("new", "process|app\nheap|malloc\n"
                      "alloc|1000|0x10000|3900|1|main|parse|grow.isra.0|make_buffer\n"
                      "alloc|2000|0x20000|3000|1|main|render|grow|make_buffer\nexit|4000\n");
    json_t *diff = shell_json("yprof diff old.yprof new.yprof --format json");
    assert_contains(json_text_at(diff, "text.0"), "mostly in render, through make_buffer");
    cr_assert_str_eq(json_text_at(diff, "tables.peak.0.caller"), "render");
    assert_int(json_int_at(diff, "tables.peak_callers.0.delta"), 2000);
    cr_assert_str_eq(json_text_at(diff, "tables.peak_callers.1.caller"), "parse");
    assert_contains(budget("new", "baseline=old.yprof peak_growth=5%").out, "render, through");
}

static void play_callers(const char *name, int often, int seldom, int other)
{
    char script[512];
    snprintf(script, sizeof script,
             "process|app\nheap|malloc\nalloc|1000|0x100000|%d|1|main|often|render|make|make\n"
             "alloc|2000|0x200000|%d|1|main|seldom|render|make\n"
             "alloc|3000|0x300000|%d|1|main|parse|make\nexit|4000\n",
             often, seldom, other);
    play_trace(name, script);
}

Test(diff, blames_neither_recursion_nor_a_caller_that_grew_like_the_others)
{
    play_callers("old", 900, 100, 1000);
    play_callers("new", 2700, 300, 1000);
    assert_contains(shell_ok("yprof diff old.yprof new.yprof"), "mostly in render, through make;");
    play_callers("all", 9000, 1000, 3000);
    play_callers("tenth", 900, 100, 300);
    assert_contains(shell_ok("yprof diff tenth.yprof all.yprof"), "mostly in make;");

    play_callers("both", 2700, 300, 1100);
    json_t *cut = shell_json("yprof diff old.yprof both.yprof --set top=1 --format json");
    assert_int(json_int_at(cut, "omitted.peak_callers.delta"), 100);
}

Test(diff, leads_with_the_large_change)
{
    play_heaps();
    play_trace("slight", "process|app\nheap|malloc\nalloc|1000|0x1000|901|1|main|load\n"
                         "heap|mmap|8\nalloc|2000|0x100000|4096|1|main|arena\nexit|4000\n");
    assert_contains(shell_ok("yprof diff old.yprof slight.yprof"), "Peak rose by 1 B");
    cr_assert_str_eq(shell_ok("yprof diff slight.yprof new.yprof | head -c 26"),
                     "Peak of the mmap heap rose");
}
