/* How processes begin and end. */
#include "recording/commands.h"

TestSuite(tree, .timeout = 300);

static const char *endings(void)
{
    return query("(function() local all = {} for row in trace.processes:rows() do "
                 "all[#all + 1] = row.ending .. \" \" .. tostring(row.status) end "
                 "return table.concat(all, \", \") end)()");
}

Test(tree, says_how_each_image_ended)
{
    const outcome run = shell("ulimit -c 0; " RECORD "-- sh -c '\"$PROGRAMS/exit_raw\"; "
                              "\"$PROGRAMS/segfault\"; exec \"$PROGRAMS/sigkill_self\"'");
    assert_int(run.status, 137);
    assert_contains(endings(), "exec nil, exited 7, killed 139, killed 137\n");
    assert_complete();
}

Test(tree, keeps_all_of_a_program_killed_from_outside)
{
    assert_int(shell(START("", "service") "kill -KILL $pid; wait $host").status, 137);
    assert_site(sites_of("t.yprof", "malloc"), "site_before", 1, 6007, 6007);
    cr_assert_str_eq(endings(), "killed 137\n");
    assert_complete();
}

Test(tree, blocks_of_a_dead_child_are_not_in_a_later_peak)
{
    shell_ok(RECORD "-- \"$PROGRAMS/serial_children\"");
    const json_t *sites = sites_of("t.yprof", "malloc");
    assert_int(site_figure(sites, "site_child", "allocations"), 37);
    assert_int(site_figure(sites, "site_parent", "peak"), 20000000);
    assert_int(site_figure(sites, "site_child", "peak"), 0);
}

Test(tree, many_short_processes_leave_nothing_behind)
{
    const char *count = "ls /proc/$PPID/fd | wc -l; grep -c memfd: /proc/$PPID/maps";
    const char *counts = shell_ok("ulimit -n 100; " RECORD "-- sh -c 'seq 1000 | xargs -n 1 -P 8 "
                                  "\"$PROGRAMS/baseline\"; %s'",
                                  count);
    char *rest = NULL;
    cr_assert_lt(strtol(counts, &rest, 10), 50);
    cr_assert_lt(strtol(rest, NULL, 10), 20);
    assert_site(sites_of("t.yprof", "malloc"), "site_leak", 7000, 28693000, 28693000);
    assert_complete();
    cr_assert_str_eq(shell_ok("ls -A"), "t.yprof\n");
}

Test(tree, children_know_their_parent)
{
    shell(RECORD "-- \"$PROGRAMS/daemon_outlives\"");
    assert_int(query_int("trace.processes:count()"), 3);
    cr_assert_str_eq(query("trace.processes:at(3).parent == trace.processes:at(2).pid and "
                           "trace.processes:at(2).parent == trace.processes:at(1).pid"),
                     "true\n");
}

Test(tree, threads_have_only_their_own_names)
{
    shell_ok(RECORD "-- \"$PROGRAMS/named_threads\"");
    cr_assert_str_eq(query("trace.allocs:where{bytes=6029}:at(1).thread"), "decoder\n");
    cr_assert_str_eq(query("trace.allocs:where{bytes=6037}:at(1).thread"), "loader\n");
    assert_contains(query("trace.allocs:where{bytes=6043}:at(1).thread"), "thread ");
    cr_assert_str_eq(query("trace.allocs:where{bytes=6047}:at(1).thread"), "main\n");
}

Test(tree, a_child_of_the_shell_is_not_waited_for)
{
    shell_ok("timeout 60 bash -c 'exec " RECORD "-- true 2> >(cat)'");
    assert_complete();
}

Test(tree, the_program_runs_on_when_recording_stops)
{
    /* On a busy machine the program may need longer to make its first block. */
    const json_t *sites = NULL;
    for (int seconds = 1; seconds <= 64; seconds *= 4) {
        const char *printed = shell_ok(
            "rm -f in out; " START("--duration %ds", "service") "wait $host; echo >&7; cat <&8",
            seconds);
        cr_assert_str_eq(printed, "serving\nserved\n");
        sites = sites_of("t.yprof", "malloc");
        if (site_figure(sites, "site_before", "allocations"))
            break;
    }
    assert_site(sites, "site_before", 1, 6007, 0);
    assert_site(sites, "site_after", 0, 0, 0);
}

/* Stops the host, and waits for the ring to fill: once the service is at work, nothing else makes
 * it sleep. */
#define STALL_HOST                                                                                 \
    "in_state() { grep -q \"^State:.$2\" /proc/$1/status; }; "                                     \
    "kill -STOP $host; await in_state $host T && echo >&7 && read -t 60 -u 8 && "                  \
    "await in_state $pid S; stalled=$?; "

Test(tree, the_program_runs_on_when_the_host_is_killed)
{
    const char *printed = shell_ok(AWAIT START(
        "",
        "service") "await yprof query t.yprof "
                   "'assert(trace.allocs:where{bytes=6007}:at(1)).bytes' >/dev/null; " STALL_HOST
                   "kill -KILL $host; cat <&8; exit $stalled");
    cr_assert_str_eq(printed, "served\n");
    assert_int(query_int("trace.allocs:where{bytes=6007}:count()"), 1);
    assert_int(query_int("trace.allocs:where{bytes=59}:count()"), 0);
    cr_assert_str_eq(query("trace:info().complete"), "false\n");
}

Test(tree, a_stalled_host_loses_nothing)
{
    shell_ok(AWAIT START("", "service") STALL_HOST "kill -CONT $host; wait $host && exit $stalled");
    assert_site(sites_of("t.yprof", "malloc"), "site_after", 500000, 500000 * 59, 0);
    assert_complete();
}
