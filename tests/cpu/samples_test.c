/* Where the `cpu` source finds the time that programs are known to use. */
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "cpu/commands.h"

TestSuite(samples, .timeout = 300);

static bool has_perf_events(void)
{
    struct perf_event_attr event = {PERF_TYPE_SOFTWARE, sizeof event, PERF_COUNT_SW_TASK_CLOCK,
                                    .exclude_kernel = true, .remove_on_exec = true};
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) >= 0;
}

static void assert_shares(void)
{
    assert_complete();
    assert_between(milliseconds("where{own = false}"), 950, 1150);
    assert_between(milliseconds("through(\"heavy\")"), 400, 600);
    assert_between(milliseconds("through(\"light\")"), 130, 270);
    assert_between(milliseconds("through(\"in_kernel\")"), 220, 380);
    assert_between(milliseconds("through(\"usleep\")"), 0, 30);
}

static void assert_whole_stacks(void)
{
    assert_int(query_int("trace.cpu:where{own = false}:count() - "
                         "trace.cpu:through({glob = \"_start\"}):count() - "
                         "trace.cpu:through(\"ld-linux\"):count() > 0 and 1 or 0"),
               0);
    assert_int(query_int("trace.cpu:through(\"[truncated]\"):count()"), 0);
    assert_int(query_int("trace.cpu:through(\"libyprof\"):count()"), 0);
}

Test(samples, weigh_user_code_and_system_calls)
{
    shell_ok(RECORD_CPU "-- " BUSY "shares");
    assert_shares();
    assert_whole_stacks();
    assert_between(query_int("#trace.cpu:where{site = \"light\"}:at(1).stack"), 202, 210);
    assert_between(query_int("trace.cpu:where{site = \"heavy\"}:count()"),
                   has_perf_events() ? 250 : 30, 700);
}

Test(samples, need_no_perf_events)
{
    shell_ok(SIGNAL_USER "without_events " RECORD_CPU "-- " BUSY "shares");
    assert_shares();
}

Test(samples, need_no_rights)
{
    require_root();
    shell_ok(COPY_FOR_NOBODY "cp " BUSY "copy/bin; " AS_NOBODY " " RECORD_CPU "-- busy shares");
    assert_shares();
}

Test(samples, come_at_the_interval)
{
    shell_ok(RECORD_CPU "--set cpu.interval=20ms -- " BUSY "execed");
    assert_between(query_int("trace.cpu:where{estimated = false}:count()"), 4, 14);
    assert_between(milliseconds("where{own = false}"), 170, 260);
    assert_contains(shell(RECORD_CPU "--set cpu.interval=1us -- true").err, "between 100us and 1s");
}

Test(samples, cover_long_and_brief_threads)
{
    shell_ok(RECORD_CPU "-- " BUSY "threads");
    assert_complete();
    assert_between(milliseconds("where{thread = \"first\"}"), 195, 240);
    assert_between(milliseconds("where{thread = \"second\", site = \"in_thread\"}"), 150, 240);
    assert_between(milliseconds("where{thread = \"brief\"}"), 400, 700);
    assert_between(milliseconds("where{thread = \"brief\"}:through(\"in_thread\")"), 200, 650);
}

Test(samples, of_a_long_thread_stand_for_no_brief_one)
{
    shell_ok(RECORD_CPU "-- " BUSY "mixed");
    assert_int(query_int("trace.cpu:through(\"heavy\"):group(\"tid\"):count()"), 1);
}

Test(samples, follow_fork_and_exec)
{
    shell_ok(RECORD_CPU "-- " BUSY "tree");
    assert_complete();
    assert_between(milliseconds("through(\"heavy\")"), 150, 250);
    assert_between(milliseconds("through(\"in_child\")"), 150, 250);
    assert_between(milliseconds("through(\"after_exec\")"), 150, 250);
    assert_int(query_int("trace.cpu:group(\"image\"):count()"), 3);
}

Test(samples, cover_the_constructors_of_libraries)
{
    shell_ok(RECORD_CPU "-- env LD_PRELOAD=\"$PROGRAMS/libbusy_constructor.so\" true");
    assert_between(milliseconds("through(\"in_constructor\")"), 150, 250);
}

Test(samples, work_beside_a_sanitizer)
{
    shell_ok("ASAN_OPTIONS=detect_leaks=0 " RECORD_CPU "-- \"$PROGRAMS/busy_asan\" crowded");
    assert_between(milliseconds("through(\"in_thread\")"), 150, 250);
}

Test(samples, set_the_cost_of_recording_apart)
{
    shell_ok(RECORD "--source malloc,cpu --set malloc.unwinder=check -- " BUSY "allocations");
    assert_complete();
    assert_between(milliseconds("where{own = true, site = \"[yprof]\"}"), 250, 600);
    shell_ok(RECORD "--source malloc,cpu -- " BUSY "allocations");
    assert_complete();
    assert_whole_stacks();
    assert_between(milliseconds("where{own = true}"), 100, 550);
    assert_between(milliseconds("through(\"allocate\")"), 5, 400);
    assert_int(query_int("trace.allocs:where{bytes = 100}:group(\"stack\"):count()"), 1);
}

Test(samples, get_through_linkage_tables_the_binder_and_realigned_frames)
{
    shell_ok(RECORD_CPU "-- env LD_BIND_NOT=1 " BUSY "odd_frames");
    assert_int(query_int("trace.cpu:through(\"[truncated]\"):count()"), 0);
    assert_between(milliseconds("through(\"odd_frames\"):through(\"ld-linux\")"), 20, 420);
    shell_ok(RECORD_CPU "-- " BUSY "odd_frames");
    assert_whole_stacks();
    assert_between(milliseconds("through(\"odd_frames\"):through(\"realigned\")"), 100, 420);
}

Test(samples, get_through_vfork)
{
    shell_ok(RECORD_CPU "-- " BUSY "spawner");
    assert_int(query_int("trace.cpu:through(\"[truncated]\"):count()"), 0);
    assert_between(milliseconds("through(\"spawner\"):through(\"vfork\")"), 1, 150);
    assert_int(query_int("trace.cpu:group(\"image\"):count()"), 1);
}

Test(samples, measure_preemption)
{
    shell_ok(RECORD_CPU "-- " BUSY "crowded");
    cr_assert_geq(query_int("trace.cpu:sum(\"preempted\") // 1000000"), 150);
}
