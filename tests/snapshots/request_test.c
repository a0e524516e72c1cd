/* Snapshots of a process that runs on. */
#include "snapshots/commands.h"

TestSuite(request, .timeout = 300);

#define STANDING(options, what) START(options, "standing\" \"" what)
#define FINISH "exec 7>&-; wait $host"

Test(request, can_be_read_when_the_command_returns)
{
    const char *out =
        shell_ok(STANDING("", "fork") "ln t.yprof other; yprof snapshot other; "
                                      "yprof query t.yprof 'trace.allocs:where{site = "
                                      "\"site_lost\", reach = \"lost\"}:count()'; " FINISH);
    assert_contains(out, "snapshot 1: ");
    assert_contains(out, "snapshot 2: ");
    assert_contains(out, "standing (pid ");
    assert_contains(out, ")\n2\n");
    cr_assert_str_eq(snapshot_rows(),
                     "request: measured; request: measured; exit: measured; exit: measured\n");
}

Test(request, interrupts_no_call)
{
    shell_ok(
        STANDING("", "waits") "for i in {1..10}; do yprof snapshot t.yprof & asked+=($!); done; "
                              "for each in ${asked[@]}; do wait $each || exit; done; " FINISH);
    assert_int(query_int("trace.snapshots:where{reason = \"request\"}:count()"), 10);
}

#define ASK_OFTEN "for i in {1..25}; do yprof snapshot t.yprof >/dev/null || exit; done; " FINISH

static void assert_only_the_leak_was_ever_lost(void)
{
    assert_int(query_int("trace.snapshots:where{reason = \"request\"}:count()"), 25);
    cr_assert_null(strstr(snapshot_rows(), ": it"));
    assert_int(query_int("trace.reach:where{reach = \"lost\"}:sum(\"bytes\")"), 26 * 1000);
}

Test(request, sees_through_realloc)
{
    shell_ok(STANDING("", "move") ASK_OFTEN);
    assert_only_the_leak_was_ever_lost();
}

Test(request, sees_through_realloc_in_threads)
{
    shell_ok(STANDING("", "threads_move") ASK_OFTEN);
    assert_only_the_leak_was_ever_lost();
}

Test(request, leaves_a_stopped_process_stopped)
{
    shell_ok(AWAIT STANDING(
        "",
        "fork") "is_stopped() { grep -q 'State:.T' /proc/$pid/status; }; "
                "kill -STOP $pid; await is_stopped; yprof snapshot t.yprof && await is_stopped && "
                "kill -CONT $pid || exit; " FINISH);
}

Test(request, the_end_of_the_recording_takes_one)
{
    shell_ok(STANDING("--duration 4s", "waits") "wait $host && kill -0 $pid");
    cr_assert_str_eq(snapshot_rows(), "stop: measured\n");
    assert_int(lost_bytes(), 1000);
}

Test(request, says_why_it_cannot)
{
    const outcome missing = shell("yprof snapshot t.yprof");
    assert_int(missing.status, 2);
    assert_contains(missing.err, "t.yprof: No such file");

    const outcome off = shell(STANDING(
        "--no-snapshots", "idle") "yprof snapshot t.yprof; status=$?; " FINISH "; exit $status");
    assert_int(off.status, 2);
    assert_contains(off.err, "snapshots were turned off");

    const outcome finished = shell("yprof snapshot t.yprof");
    assert_int(finished.status, 2);
    assert_contains(finished.err, "nothing is recording");
}

Test(request, is_only_for_the_recordings_user)
{
    require_root();
    const outcome other =
        shell(COPY_FOR_NOBODY STANDING("", "idle") AS_NOBODY
              "copy/bin/yprof snapshot t.yprof; status=$?; " FINISH "; exit $status");
    assert_int(other.status, 2);
    assert_contains(other.err, "only the user who records it");
    cr_assert_str_eq(snapshot_rows(), "exit: measured\n");
}
