/* However a descendant is started, it is recorded or the trace says that it is not. */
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
}
#endif

Test(descendants, inside_pid_namespaces)
{
    require_pid_namespaces();
    shell_ok(RECORD "-- unshare -Urpf sh -c '\"$PROGRAMS/spawn_kinds\"; "
                    "unshare -pf sh -c \"/bin/true; :\"; unshare -pf sh -c \"/bin/true; :\"; :'");
    assert_complete();
    shell_ok(RECORD "-- unshare -Urpf sh -c '\"$PROGRAMS/static_baseline\"; :'");
    assert_incomplete("static_baseline is statically linked");
}

Test(descendants, children_that_run_no_program_are_not_missed)
{
    shell_ok("touch plain; " RECORD "-- sh -c './plain; ./nonexistent; (:); :'");
    assert_complete();
}
