#include "attach/commands.h"

TestSuite(unharmed, .timeout = 600, .init = require_ptrace);

#define BLOCKED "epoll_wait sigtimedwait recv read poll sleep pause"

/* `check` prints how the program is. `briefly` attaches and detaches. */
#define STRESSED                                                                                   \
    FUNCTIONS "stress() { serve \"$PROGRAMS/stressed\" \"$@\"; }; "                                \
              "check() { ! jobs -rp | grep -qx $pid || kill -USR1 $pid; read -t 60 -u 8 line; "    \
              "echo \"$line\"; }; "                                                                \
              "briefly() { rm -f t.yprof*; yprof record -q -f -o t.yprof --pid $pid --duration "   \
              "1ms \"$@\"; }; "

Test(unharmed, by_a_hundred_attachments)
{
    const char *out =
        shell_ok(STRESSED "stress malloc dlopen fork alarm " BLOCKED "; "
                          "used() { ls /proc/$pid/fd | wc -l; wc -l </proc/$pid/maps; }; "
                          "for i in {1..100}; do briefly --sample $((i %% 2 * 4096)) || "
                          "{ echo status $? $(check) >&2; false; }; "
                          "((i != 10)) || used; done; used; check");
    char *rest = NULL;
    const long files = strtol(out, &rest, 10);
    const long mappings = strtol(rest, &rest, 10);
    cr_assert_leq(strtol(rest, &rest, 10), files + 1, "%s", out); /* dlopen may have one open */
    cr_assert_lt(strtol(rest, &rest, 10), mappings + 45, "%s", out);
    cr_assert_str_eq(rest, "\nwell\n");
}

/* With one job, its thread is the one that gets borrowed. */
Test(unharmed, whatever_the_borrowed_thread_is_doing)
{
    cr_assert_str_eq(shell_ok(STRESSED "for job in malloc plugins fork registers alarm " BLOCKED
                                       "; "
                                       "do stress $job; for i in 1 2 3; do briefly; done; "
                                       "check; kill $pid; done | uniq -c | xargs"),
                     "12 well\n");
}

Test(unharmed, an_ignored_sigchld_does_not_interrupt_a_busy_event_loop)
{
    cr_assert_str_eq(shell_ok(STRESSED "stress children event_loop; "
                                       "for i in {1..15}; do briefly; done; check"),
                     "well\n");
}

Test(unharmed, a_restartable_sequence_is_aborted)
{
    cr_assert_str_eq(shell_ok(STRESSED "stress sequence; briefly; briefly; check"), "well\n");
}

Test(unharmed, a_thread_that_sleeps_with_an_arena_locked_is_not_borrowed)
{
    cr_assert_str_eq(shell_ok(STRESSED "stress malloc_stats; briefly; check"), "well\n");
}

/* The first attachment calls dlopen, which itself holds that lock for an instant. */
Test(unharmed, a_child_that_is_forked_meanwhile_can_use_the_loader)
{
    cr_assert_str_eq(shell_ok(STRESSED "stress read fork_to_loader; briefly; touch go; "
                                       "for i in {1..20}; do briefly; done; check"),
                     "well\n");
}

Test(unharmed, a_fork_waits_while_a_sources_library_is_loaded)
{
    cr_assert_str_eq(shell_ok(STRESSED "serve \"$PROGRAMS/slow_loader\"; briefly; ask x"), "1 0\n");
}

Test(unharmed, a_request_to_io_uring_keeps_waiting)
{
    const char *out =
        shell_ok(STRESSED "stress io_uring; first=$REPLY; read -t 60 -u 8; echo $first $REPLY; "
                          "briefly; briefly; check");
    if (strstr(out, "no ring"))
        cr_skip_test("this system does not allow io_uring");
    assert_contains(out, "\nwell\n");
}

/* Kills yprof before each step in turn, until it gets through them all. */
static void kill_at_every_step(const char *jobs, const char *variables)
{
    const char *out =
        shell_ok(STRESSED "export ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0; "
                          "killed() { LD_PRELOAD=$PROGRAMS/libkill_at.so KILL_AT=$1 %s briefly; }; "
                          "for ((step = 1; step < 1000; step++)); do "
                          "stress %s; status=0; killed $step 2>/dev/null || status=$?; "
                          "await grep -q 'TracerPid:.0' /proc/$pid/status; "
                          "((step %% 8)) || briefly; echo \"$status $(check)\"; kill $pid; "
                          "((status)) || break; done | uniq -c",
                 variables, jobs);
    char *rest = NULL;
    cr_assert_gt(strtol(out, &rest, 10), 40, "%s", out);
    cr_assert_str_eq(rest, " 137 well\n      1 0 well\n");
}

Test(unharmed, by_sigkill_of_yprof_at_any_step)
{
    kill_at_every_step("epoll_wait malloc", "");
}

Test(unharmed, by_sigkill_of_the_tracer_too)
{
    kill_at_every_step("registers sleep", "KILL_TRACER=1");
}

/* Also while its thread is borrowed, and so not in the call. */
Test(unharmed, a_signal_at_any_step_ends_the_call)
{
    cr_assert_str_eq(
        shell_ok(STRESSED "export ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0; "
                          "stress interrupted_read; for step in {1..40}; do "
                          "await grep -q '^0 ' /proc/$pid/syscall; "
                          "LD_PRELOAD=$PROGRAMS/libkill_at.so KILL_AT=$step ALARM=$pid briefly; "
                          "read -t 60 -u 8 line; echo $line; done | uniq -c | xargs"),
        "40 interrupted\n");
}

Test(unharmed, a_handler_returns_into_a_patched_entry)
{
    const char *out = shell_ok(STRESSED "stress read entry; first=$REPLY; read -t 60 -u 8; "
                                        "echo $first $REPLY; attach; check; detach");
    if (strstr(out, "past"))
        cr_skip_test("this malloc starts with one long instruction");
    assert_contains(out, "inside");
    assert_contains(out, "\nwell\n");
}

/* The thread may still be loading or joining then. */
Test(unharmed, by_sigkill_at_any_time)
{
    cr_assert_str_eq(shell_ok(STRESSED
                              "stress malloc dlopen " BLOCKED "; for i in {1..60}; do "
                              "yprof record -q -o $i.yprof --pid $pid 2>/dev/null & "
                              "sleep $((i * 2))e-3; kill -9 $! || true; wait $! || true; done; "
                              "await briefly; check"),
                     "well\n");
}

/* If each stop made it start over, it would never end. */
Test(unharmed, a_sleep_ends_on_time)
{
    shell_ok(STRESSED "serve python3 -c 'import ctypes; print(flush=True); "
                      "exit(ctypes.CDLL(None).usleep(3000000))'; "
                      "gone() { ! briefly; }; await gone; wait $pid");
}

Test(unharmed, an_event_loops_timeout_is_neither_restarted_nor_cut_short)
{
    if (access("/proc/self/sched", R_OK) != 0)
        cr_skip_test("this kernel does not tell how long a thread has slept");
    shell_ok(STRESSED "serve python3 -c 'import ctypes, time; c = ctypes.CDLL(None); "
                      "print(flush=True); start = time.monotonic(); "
                      "result = c.epoll_wait(c.epoll_create1(0), bytes(16), 1, 3000); "
                      "exit(result or time.monotonic() - start < 3)'; "
                      "gone() { ! briefly; }; await gone; wait $pid");
}

/* `prog & yprof record --pid $!` may meet the shell's fork, or the loader at work. */
Test(unharmed, while_it_starts)
{
    cr_assert_str_eq(shell_ok(STRESSED "for i in {1..10}; do "
                                       "sh -c \"sleep ${i}e-2; exec env sleep 60\" & pid=$!; "
                                       "briefly || true; await grep -qx sleep /proc/$pid/comm; "
                                       "kill $pid; wait $pid || echo $?; done | uniq -c | xargs"),
                     "10 143\n");
}
