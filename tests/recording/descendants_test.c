/* However a descendant is started, it is recorded or the trace says that it is not. */
#include <unistd.h>

#include "recording/commands.h"

TestSuite(descendants, .timeout = 300);

#define HIDDEN RECORD "-- \"$PROGRAMS/hidden_exec\" "

Test(descendants, exec_through_the_syscall_function_is_recorded)
{
    shell_ok(HIDDEN "syscall \"$PROGRAMS/baseline\"");
    assert_site(sites_of("t.yprof", "malloc"), "site_leak", 7, 28693, 28693);
    assert_complete();
}

#ifdef __x86_64__
Test(descendants, a_brief_child_started_by_instruction_is_missed_aloud)
{
    shell_ok(HIDDEN "waitpid /bin/true");
    assert_incomplete("never reached the profiler");
    shell_ok(HIDDEN "raw /bin/true");
    assert_incomplete("never reached the profiler");
}

Test(descendants, an_exec_by_instruction_is_missed_aloud)
{
    /* It runs until the host has looked at it several times, which each new image makes it do. */
    shell_ok(RECORD "-- sh -c '(sleep 0.2; sleep 0.2; sleep 0.2) | "
                    "\"$PROGRAMS/hidden_exec\" self /bin/cat'");
    assert_incomplete("cat never reached the profiler");
    shell_ok(HIDDEN "self /bin/true");
    assert_incomplete("never reached the profiler");
    shell_ok(HIDDEN "rename true");
    assert_complete();
}

Test(descendants, the_kernel_tells_of_what_leaves_no_other_sign)
{
    if (geteuid() != 0 || shell("grep -qs cn_proc /proc/net/connector && "
                                "[[ $(readlink /proc/self/ns/pid) = *4026531836* ]]")
                                  .status != 0)
        cr_skip_test("the kernel's process events need root, outside a container");
    shell_ok(HIDDEN "second /bin/true");
    assert_incomplete("never reached the profiler");
    shell_ok(HIDDEN "self \"$PROGRAMS/hidden_exec\" rename hidden_exec");
    assert_incomplete("never reached the profiler");

    /* These end as a program does that has not got as far as joining. */
    assert_int(shell(HIDDEN "self /bin/sh -c 'kill -9 $$'").status, 137);
    assert_incomplete("never reached the profiler");
    shell_ok(HIDDEN "second /bin/sh -c 'exit 127'");
    assert_incomplete("never reached the profiler");
}
#endif

Test(descendants, inside_pid_namespaces)
{
    require_pid_namespaces();
    shell_ok(RECORD "-- unshare -Urpf sh -c '\"$PROGRAMS/spawn_kinds\"; "
                    "unshare -pf sh -c \"/bin/true; :\"; unshare -pf sh -c \"/bin/true; :\"; :'");
    assert_complete();
    /* The loader gives up on it. */
    shell_ok("sed s/libc.so.6/libX.so.6/ /bin/true >broken; chmod +x broken; " RECORD
             "-- unshare -Urpf sh -c './broken; :'");
    assert_complete();
    shell_ok(RECORD "-- unshare -Urpf sh -c '\"$PROGRAMS/static_baseline\"; :'");
    assert_incomplete("static_baseline is statically linked");
}

Test(descendants, children_that_run_no_program_are_not_missed)
{
    shell_ok("touch plain; " RECORD "-- sh -c './plain; ./nonexistent; (:); :'");
    assert_complete();
}

static void assert_inherited(int64_t forks, const char *order)
{
    shell_ok(RECORD "-- \"$PROGRAMS/daemon_heap\" %ld %s", forks, order);
    const json_t *sites = sites_of("t.yprof", "malloc");
    assert_site(sites, "site_load", 3, 100007002, 0);
    assert_site(sites, "site_lost", 1, 1009, 1009);
    assert_site(sites, "site_after_fork", forks, forks * 2003, forks * 2003);
    assert_int(site_figure(sites, "site_serve", "peak"), 50000000);
    assert_int(query_int("trace.allocs:live_at(\"peak\"):where{bytes=100000000}:count()"), 1);
    json_t *summary = shell_json("yprof report summary t.yprof --format json");
    assert_int(json_integer_value(json_at(summary, "values.frees")), 5);
    assert_site(sites_of("t.yprof", "mmap"), "site_load", 1, 1 << 20, 1 << 18);
    assert_complete();
}

Test(descendants, a_daemon_keeps_the_heap_that_it_inherited)
{
    for (int forks = 1; forks <= 3; forks++) {
        assert_inherited(forks, "");
        assert_inherited(forks, "late");
    }
}

Test(descendants, a_parent_that_outlives_its_child_keeps_its_blocks)
{
    shell_ok(RECORD "-- \"$PROGRAMS/daemon_heap\" 2 waiting");
    assert_site(sites_of("t.yprof", "malloc"), "site_load", 3, 100007002, 100007002);
    assert_int(query_int("trace.allocs:where{carried=true}:count()"), 0);
}
