/* A sampled program behaves as it would alone, and is sampled all the same. */
#include "cpu/commands.h"

TestSuite(unchanged, .timeout = 300);

static void run_sampled(const char *mode)
{
    shell_ok(SIGNAL_USER "%s", mode);
    shell_ok(RECORD_CPU "-- " SIGNAL_USER "%s", mode);
    cr_assert_geq(milliseconds("where{site = \"work\", estimated = false}"), 140);
}

#define CASE(name, mode)                                                                           \
    Test(unchanged, name)                                                                          \
    {                                                                                              \
        run_sampled(mode);                                                                         \
        assert_complete();                                                                         \
    }

CASE(no_call_is_cut_short, "calls")
CASE(every_signal_stays_the_programs, "handlers")
CASE(every_handler_may_be_reset, "reset")
CASE(every_signal_may_be_blocked_and_read, "blocked")
CASE(threads_change_their_user_and_are_cancelled, "user")
CASE(a_stack_needs_no_room_for_a_signal, "coroutine")
CASE(small_signal_stacks_do_not_overflow, "signal_stacks")

Test(unchanged, no_call_is_cut_short_by_a_sample_and_a_snapshot_together)
{
    shell_ok(FUNCTIONS "serve " RECORD "--source malloc,cpu -- " SIGNAL_USER "sleepers; "
                       "for _ in {1..40}; do yprof snapshot t.yprof; done; echo >&7; wait $pid");
}

Test(unchanged, a_profiler_of_its_own_gets_no_blame)
{
    shell_ok(RECORD_CPU "--set cpu.perf_events=false -- " SIGNAL_USER "own_profiler");
    cr_assert_geq(milliseconds("where{site = \"work\"}"), 140);
}

Test(unchanged, a_thread_without_tls_is_left_alone_and_reported)
{
    shell_ok(RECORD_CPU "-- " SIGNAL_USER "own_tls");
    assert_incomplete("without the C library");
}

Test(unchanged, sampling_ends_before_a_sandbox_forbids_it)
{
    run_sampled("sandbox");
    assert_incomplete("forbids sampling its CPU time");
}

Test(unchanged, missing_samples_do_not_keep_leaks_from_being_measured)
{
    shell_ok(RECORD_CPU "--source malloc -- " SIGNAL_USER "sandbox");
    assert_incomplete("forbids sampling its CPU time");
    assert_int(shell_int("yprof query t.yprof 'trace.snapshots:at(1).no_reach and 1 or 0'"), 0);
}

Test(unchanged, a_program_under_such_a_filter_is_not_killed)
{
    shell_ok(RECORD_CPU "-- " SIGNAL_USER "without_timers " BUSY "execed");
    assert_incomplete("forbids sampling its CPU time");
}

Test(unchanged, nothing_reaches_a_program_that_it_runs)
{
    const char *command = SIGNAL_USER "exec_in_handler \"$PROGRAMS/signal_user_static\" state";
    cr_assert_str_eq(shell_ok(RECORD_CPU "-- %s", command), shell_ok("%s", command));
}

Test(unchanged, a_program_runs_on_when_yprof_dies)
{
    assert_int(shell_int(FUNCTIONS "serve " RECORD_CPU
                                   "-- sh -c 'echo $$ >pid; exec \"$0\" server' " BUSY
                                   "; ask x >/dev/null; kill -9 $pid; wait $pid || true; "
                                   "ask x >/dev/null; ask t >/dev/null; "
                                   "cat /proc/$(<pid)/timers | wc -l"),
               0);
}
