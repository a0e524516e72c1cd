/* Snapshots at the end of a process. */
#include "snapshots/commands.h"

TestSuite(exit, .timeout = 300);

#define ENDING "\"$PROGRAMS/ending\" "

Test(exit, each_way_to_exit_has_one)
{
    static const char *const ways[] = {
        "return",      "exit",        "_exit",     "quick_exit",
        "threads",     "last_thread", "sandboxed", "sandboxed_threads",
        "slow_to_stop"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        const outcome run = shell(RECORD "-- " ENDING "%s", ways[i]);
        cr_assert_eq(run.status, 7, "%s: %d %s", ways[i], run.status, run.err);
        cr_assert_str_eq(snapshot_rows(), "exit: measured\n", "%s: %s", ways[i], snapshot_rows());
        cr_assert_eq(lost_bytes(), 1000, "%s: %lld", ways[i], (long long)lost_bytes());
    }
}

Test(exit, comes_after_handlers_and_destructors)
{
    assert_int(shell(RECORD "-- " ENDING "handlers").status, 7);
    assert_int(lost_bytes(), 1034);
}

Test(exit, a_forked_child_follows_the_blocks_that_it_inherited)
{
    assert_int(shell(RECORD "-- " ENDING "forks").status, 7);
    cr_assert_str_eq(snapshot_rows(), "exit: measured; exit: measured; exit: measured\n");
    assert_int(lost_bytes(), 2000);
    assert_int(query_int("trace.allocs:where{bytes = 24, reach = \"reachable\"}:count()"), 1001);
}

Test(exit, says_why_there_is_none)
{
    static const struct {
        const char *arguments, *rows;
    } cases[] = {
        {"-- " ENDING "abort", "killed: it was killed by SIGABRT\n"},
        {"-- " ENDING "system_call", "exit: it ended without calling exit or _exit\n"},
        {"-- env " ENDING "exit",
         "exec: it replaced itself with another program; exit: measured\n"},
        {"--sample 1KiB -- " ENDING "exit", "exit: allocations were sampled\n"},
        {"--no-snapshots -- " ENDING "exit", "exit: snapshots were turned off\n"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        shell("ulimit -c 0; " RECORD "%s", cases[i].arguments);
        cr_assert_str_eq(snapshot_rows(), cases[i].rows);
    }
}

Test(exit, waits_for_the_status_of_a_child_that_vanished)
{
    shell(RECORD "-- " ENDING "late_status");
    assert_contains(snapshot_rows(), "killed: it was killed by SIGKILL");
    shell(RECORD "-- " ENDING "no_status");
    assert_contains(snapshot_rows(), "killed: it ended without calling exit, as in a crash");
}

Test(exit, a_session_file_turns_them_off)
{
    write_file("session.lua", "local yp = require 'yprof'\n"
                              "return yp.session { snapshots = false,\n"
                              "  sinks = { yp.sink 'lmdb' { path = 't.yprof' } } }\n");
    assert_int(shell("yprof-host --config session.lua -- " ENDING "exit").status, 7);
    cr_assert_str_eq(snapshot_rows(), "exit: snapshots were turned off\n");
}

Test(exit, needs_no_privileges)
{
    require_root();
    shell_ok(COPY_FOR_NOBODY);
    const char *const record = "PATH=$PWD/copy/bin:$PATH; " AS_NOBODY RECORD "-- ending";
    assert_int(shell("%s threads", record).status, 7);
    assert_int(lost_bytes(), 1000);
    assert_int(shell("%s not_dumpable", record).status, 7);
    cr_assert_str_eq(snapshot_rows(),
                     "exit: it is not dumpable, so its memory is closed to yprof\n");
}

Test(exit, many_at_once)
{
    shell_ok(RECORD "-- bash -c 'for i in {1..20}; do " ENDING "exit & " ENDING
                    "threads & done; wait'");
    assert_int(query_int("trace.snapshots:where{reason = \"exit\"}:count()"), 41);
    assert_int(query_int("trace.allocs:where{site = \"site_lost\", reach = \"lost\"}:count()"), 40);
}

/* With the host stopped, the program waits at its exit, and sleeps in a futex call. */
#define HOLD_AT_EXIT                                                                               \
    AWAIT START(                                                                                   \
        "", "ending\" \"on_input") "await yprof query t.yprof 'assert(trace.allocs:count() > 0)' " \
                                   ">/dev/null 2>&1; kill -STOP $host; echo >&7; await grep -q "   \
                                   "'^202 ' /proc/$pid/syscall; "                                  \
                                   "gone() { [[ $(cut -d' ' -f3 /proc/$pid/stat) != [RSD] ]]; } "  \
                                   "2>/dev/null; "

Test(exit, a_signal_that_comes_meanwhile_is_too_late)
{
    assert_int(shell(HOLD_AT_EXIT "kill -ALRM $pid; kill -CONT $host; wait $host").status, 7);
    cr_assert_str_eq(snapshot_rows(), "exit: measured\n");
}

Test(exit, goes_on_when_the_host_is_killed)
{
    shell_ok(HOLD_AT_EXIT "kill -KILL $host; await gone");
}

Test(exit, goes_on_when_the_host_is_stuck)
{
    assert_int(shell(HOLD_AT_EXIT "await gone; kill -CONT $host; wait $host").status, 7);
    cr_assert_str_eq(snapshot_rows(),
                     "exit: it went on, because yprof did not answer for 10 seconds\n");
    assert_complete();
    assert_int(query_int("trace.allocs:where{site = \"site_lost\", leaked = true}:count()"), 1);
}
