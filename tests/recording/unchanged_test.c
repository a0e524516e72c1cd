/* The program behaves as it would alone. */
#include "recording/commands.h"

TestSuite(unchanged, .timeout = 300);

static void assert_same(const char *setup, const char *command)
{
    cr_assert_str_eq(shell_ok("%s; " RECORD "-- %s", setup, command),
                     shell_ok("%s; %s", setup, command));
}

Test(unchanged, descriptors)
{
    assert_same("exec 9</dev/null", "ls /proc/self/fd");
}

Test(unchanged, ignored_signals_and_limits)
{
    assert_same("trap '' HUP INT CHLD; ulimit -Sn 200",
                "grep -hE 'Sig(Blk|Ign)|open files|^Threads' /proc/self/status /proc/self/limits");
}

Test(unchanged, its_own_preload)
{
    /* Even one that it puts in front of ours, which must still see every call. */
    const char *maps = shell_ok(RECORD "-- sh -c 'export LD_PRELOAD=libjemalloc.so.2:$LD_PRELOAD; "
                                       "\"$PROGRAMS/baseline\" && cat /proc/self/maps'");
    assert_contains(maps, "libjemalloc");
    assert_site(sites_of("t.yprof", "malloc"), "site_leak", 7, 28693, 28693);
    assert_contains(shell_ok("ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=libz.so.1 " RECORD
                             "-- cat /proc/self/maps"),
                    "libz.so");
}

Test(unchanged, each_signal_arrives_once)
{
    /* With job control, the host leads a process group. */
    const char *received = shell_ok("set -m; " START(
        "", "signal_counter") "for name in INT TERM HUP QUIT USR1; do for to in $host -$host; do "
                              "kill -$name -- $to; read -t 60 -u 8 line; echo -n \"$line \"; "
                              "done; done; kill -USR2 $host; cat <&8; wait $host");
    cr_assert_str_eq(received, "INT INT TERM TERM HUP HUP QUIT QUIT USR1 USR1 USR2\n");
}

Test(unchanged, terminal_input_and_job_control)
{
    require_command("python3");
    shell_ok("python3 \"$SOURCE/tests/recording/terminal.py\"");
    cr_assert_str_eq(shell_ok("yprof query job.yprof 'trace.processes:at(1).status'"), "130\n");
    cr_assert_str_eq(shell_ok("yprof query left.yprof 'trace.processes:latest().ending'"),
                     "running\n");
}

Test(unchanged, a_prefix_that_the_loader_cannot_spell)
{
    shell_ok("mkdir 'my: tools' && cp -r \"$BUILD\"/{bin,lib,share} 'my: tools' && "
             "'my: tools'/bin/" RECORD "-- \"$PROGRAMS/exec_chain\"");
    assert_site(sites_of("t.yprof", "malloc"), "site_spawned", 9, 36117, 36117);
    assert_complete();
}

/* As for a user who may not enter their folder, but without the need for root. */
Test(unchanged, children_that_cannot_reach_our_libraries)
{
    const outcome run = shell("mkdir tools && cp -r \"$BUILD\"/{bin,lib,share} tools && "
                              "tools/bin/" RECORD "-- sh -c 'mv tools gone; "
                              "\"$PROGRAMS/spawn_kinds\" && ls /proc/self/fd'");
    cr_assert_str_empty(run.err);
    cr_assert_str_eq(run.out, shell_ok("ls /proc/self/fd"));
    assert_site(sites_of("t.yprof", "malloc"), "site_executed", 24, 120504, 120504);
    assert_complete();
}

Test(unchanged, its_heap_is_not_damaged)
{
    require_command("valgrind");
    const outcome run = shell(RECORD "-- valgrind -q --soname-synonyms=somalloc=nouserintercepts "
                                     "\"$PROGRAMS/baseline\"");
    cr_assert_null(strstr(run.err, "Invalid "), "%s", run.err);
    assert_int(run.status, 0);
}

Test(unchanged, a_small_dev_shm)
{
    if (shell("unshare -rm mount -t tmpfs none /dev/shm").status != 0)
        cr_skip_test("cannot mount in a namespace");
    shell_ok("unshare -rm sh -c 'mount -t tmpfs -o size=4k none /dev/shm && " RECORD
             "-- \"$PROGRAMS/many_threads\"'");
    assert_site(sites_of("t.yprof", "malloc"), "site_thread_leak", 4000, 596000, 596000);
}
