/* Sampling a process that is already running. */
#include "cpu/commands.h"

TestSuite(cpu_attach, .init = require_ptrace, .timeout = 300);

Test(cpu_attach, samples_old_and_new_threads_each_time_and_then_stops)
{
    assert_int(shell_int(FUNCTIONS "serve " BUSY "server; "
                                   "for round in 1 2; do "
                                   "  attach --source cpu; ask x >&2; ask t >&2; detach; "
                                   "  ask x >&2; "
                                   "done; "
                                   "cat /proc/$pid/timers | wc -l"),
               0);
    assert_complete();
    assert_between(milliseconds("where{thread = \"older\"}:through(\"serve_requests\")"), 150, 250);
    assert_between(milliseconds("where{thread = \"newer\"}:through(\"in_thread\")"), 150, 250);
}

Test(cpu_attach, a_later_session_without_it_takes_no_samples)
{
    assert_int(shell_int(FUNCTIONS "serve " BUSY "server; attach --source cpu; detach; "
                                   "attach; ask t >&2; cat /proc/$pid/timers | wc -l; detach"),
               0);
    assert_complete();
}

Test(cpu_attach, respects_a_filter_from_before)
{
    require_root();
    /* Inside a container the filter cannot be read, and attaching is refused. */
    const outcome result = shell(FUNCTIONS "serve " BUSY "sandboxed_server; "
                                           "yprof record -o t.yprof --pid $pid --source cpu "
                                           "--duration 100ms >&2 || true; ask t");
    cr_assert_str_eq(result.out, "done\n");
    assert_contains(result.err, "seccomp filter");
}
