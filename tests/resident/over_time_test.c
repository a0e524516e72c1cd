/* Resident memory as the source `proc` samples it, and what the overview makes of that. */
#include "reports/scripted.h"
#include "resident/cases.h"

#define PARTED "The heap explains little of resident memory"

Test(sampling, leaves_out_the_rings)
{
    record_case("", "", "churn linger");
    assert_mib(json_int_at(report("summary", ""), "values.peak_resident_bytes"), 0.5, 5);
}

/* The kernel's own peak shows at the next sample. */
Test(sampling, finds_a_peak_between_two_samples)
{
    record_case("", "--set proc.interval=200ms", "spike linger");
    assert_mib(json_int_at(report("summary", ""), "values.peak_resident_bytes"), 30, 38);
}

Test(sampling, counts_pages_that_workers_share_once)
{
    record_case("", "", "workers");
    json_t *summary = report("summary", "");
    assert_mib(json_int_at(summary, "values.peak_resident_bytes"), 32 + 4, 32 + 16 + 10);
    json_t *worker = json_at(report("summary", "--set 'process=workers'"), "tables.processes");
    worker = json_array_get(worker, json_array_size(worker) - 1);
    assert_int(json_int_at(worker, "peak"), 4 * MIB);
    assert_contains(shell_ok("yprof report t.yprof --set text.height=0 --set process=%d",
                             (int)json_int_at(worker, "pid")),
                    "MiB is blocks that it has from its parent.");
    assert_mib(json_int_at(worker, "resident"), 35, 42);
}

Test(processes, have_the_peaks_that_a_scan_finds)
{
    shell_ok("yprof record -q -o t.yprof -- sh -c '" CASES " spike & " CASES " pinned; wait; " CASES
             " copiers'");
    json_t *stored = json_at(report("summary", ""), "tables.processes");
    json_t *scanned = shell_json("yprof query t.yprof --format json "
                                 "'trace.allocs:group(\"image\", {peak = {\"peak_bytes\"}})'");
    cr_assert_geq(json_array_size(scanned), 4);
    for (size_t i = 0; i < json_array_size(scanned); i++) {
        json_t *image = json_array_get(scanned, i);
        json_t *process = json_array_get(stored, (size_t)json_int_at(image, "image") - 1);
        assert_int(json_int_at(process, "peak"), json_int_at(image, "peak"));
    }
    assert_int(shell_int("yprof query t.yprof 'trace.process_peaks:max(\"bytes\")'"), 32 * MIB);
}

Test(sampling, counts_pages_that_workers_have_copied)
{
    shell_ok("mkfifo input; (" AWAIT "copied() { [[ $(yprof query t.yprof "
             "'trace.total_resident:max(\"value\") > 90 << 20') == true ]]; }; "
             "await copied) > input 2> log & "
             "yprof record -q -o t.yprof -- " CASES " copiers wait < input && wait $!");
    assert_mib(json_int_at(report("summary", ""), "values.peak_resident_bytes"), 90, 106);
}

Test(titles, are_those_that_processes_set_and_not_their_next_programs)
{
    record_case("", "", "workers");
    cr_assert_str_eq(shell_ok("yprof export csv t.yprof --table titles | tail -n +2 | "
                              "cut -d, -f1 | LC_ALL=C sort"),
                     "cases: worker\njanitor\n");
    assert_contains(shell_ok("yprof report t.yprof --set top=9"), "cases: worker");
}

/* 100 MiB stay resident. Of 99 MiB that were live, 90 are freed at `freed` ms. It ends at 1 s. */
static const char *overview_of_freeing_at(int freed)
{
    char script[512];
    snprintf(script, sizeof script,
             "process|app\nheap|malloc\nalloc|1000|16|9437184|1|main|keep\n"
             "alloc|2000|32|94371840|1|main|load\nfree|%d000000|32\n"
             "table|counters|name|time|value\nrow|resident|3000|104857600\nexit|1000000000\n",
             freed);
    play_trace("t", script);
    return shell_ok("yprof report t.yprof");
}

Test(overview, speaks_up_when_resident_and_live_part_after_the_peak)
{
    const char *text = overview_of_freeing_at(500);
    assert_contains(text, PARTED ", which reached 100 MiB");
    assert_contains(text, "with 9.00 MiB live");
    assert_contains(text, "Live bytes █  Resident memory ░");
    assert_contains(text, "█░░░░░░░░░░░░░░░░░░░░░░░░░░");
}

/* 100 MiB are resident from the start, and this many at the snapshot. */
static const char *overview_with_snapshot_of(int mib)
{
    shell_ok("rm -f t.yprof");
    play_trace("t",
               shell_ok("echo 'process|app\nheap|malloc\nalloc|1000|16|900|1|main|keep\n"
                        "table|counters|name|time|value\nrow|resident|3000|104857600\n"
                        "table|snapshots|index|time|reason|duration|thread\nrow|1|8000|request\n"
                        "table|resident_causes|snapshot|time|bytes|own|stacks|thread\n"
                        "row|1|8000|%1$d|0|%1$d\nexit|9000'",
                        mib << 20));
    return shell_ok("yprof report t.yprof --set text.width=400");
}

Test(overview, takes_no_cause_from_a_far_larger_snapshot)
{
    assert_contains(overview_with_snapshot_of(100), "live. At 8.00 µs, 100 MiB is");
    assert_contains(overview_with_snapshot_of(200), "live. See yprof report resident.");
}

Test(overview, passes_over_the_freeing_at_exit)
{
    cr_assert_null(strstr(overview_of_freeing_at(990), PARTED));
}

Test(overview, speaks_up_when_nothing_at_all_is_live)
{
    play_trace("t", "process|app\nheap|malloc\nalloc|2000|32|94371840|1|main|load\n"
                    "free|500000000|32\ntable|counters|name|time|value\n"
                    "row|resident|3000|104857600\nexit|1000000000\n");
    assert_contains(shell_ok("yprof report t.yprof"), "with 0 B live");
}

Test(overview, keeps_the_peak_and_the_last_of_very_many_samples)
{
    play_trace("t",
               shell_ok("echo 'process|app\nheap|malloc\nalloc|1|16|1000|1|main\n"
                        "table|counters|name|time|value'; seq 5000 | "
                        "awk '{ print \"row|resident|\" $1 \"000|\" ($1 == 77 ? 9000 : $1) }'; "
                        "echo 'stop|1000000000'"));
    json_t *points = json_at(report("summary", ""), "tables.resident");
    assert_int(json_int_at(points, "0.bytes"), 9000);
    assert_int(json_int_at(points, "30.bytes"), 5000);
}

Test(overview, leads_with_what_is_lost_and_fits_a_screen)
{
    shell_ok("yprof record -q -o t.yprof -- \"$PROGRAMS/server\" 400");
    assert_contains(shell_ok("yprof report t.yprof | sed -n 1p | cut -c -5"), "Lost ");
    cr_assert_str_eq(shell_ok("yprof report t.yprof | grep -A1 -m1 '^$' | tail -1"), "Lost\n");
    cr_assert_leq(shell_int("yprof report t.yprof | wc -l"), 24);
}

Test(trace_alone, describes_the_gap_the_peak_or_any_time)
{
    record_case("", "", "pinned linger");
    json_t *peak = report("resident", "--set at=peak");
    assert_mib(json_int_at(peak, "values.resident_bytes"), 32, 38);
    cr_assert(json_is_null(json_at(peak, "values.snapshot")));

    char late[64];
    snprintf(late, sizeof late, "--set at=%lldns",
             (long long)shell_int("yprof query t.yprof 'trace.allocs:max(\"freed\") + 100000000'"));
    json_t *freed = report("resident", late);
    cr_assert_str_eq(json_text_at(freed, "tables.causes.0.cause"), "other anonymous memory");
    assert_mib(json_int_at(freed, "tables.causes.0.bytes"), 23, 27);
    cr_assert_str_eq(json_text_at(freed, "tables.sites.0.site"), "keeper");
    cr_assert(json_is_null(json_at(freed, "tables.sites.0.pinned")));

    assert_contains(shell("yprof report resident t.yprof --set at=1h").err,
                    "no process was running");
    assert_contains(shell("yprof report resident t.yprof --set at=soon").err, "neither peak nor");
}
