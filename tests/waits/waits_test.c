#include "attach/commands.h"

#define BLOCKING "\"$PROGRAMS/waits_blocking\" "
#define UNCHANGED "\"$PROGRAMS/waits_unchanged\" "
#define RECORD_WAITS RECORD "--source waits "

/* The waits of at least the planted length whose site starts so, in order: "SITE CALL KIND". One
 * that is unfinished ends in "...". */
static const char *waits_at(const char *prefix)
{
    return shell_ok(
        "yprof query t.yprof '(function() local rows = {} "
        "for wait in trace.waits:where{duration = {min = \"25ms\"}}:rows() do "
        "  if wait.site:find(\"%s\", 1, true) == 1 then rows[#rows + 1] = wait end end "
        "table.sort(rows, function(a, b) return a.time < b.time end) "
        "for i, wait in ipairs(rows) do rows[i] = wait.site:gsub(\"%%(.*\", \"\") .. \" \" .. "
        "  wait.call .. \" \" .. wait.kind .. (wait.unfinished and \"...\" or \"\") end "
        "return table.concat(rows, \", \") end)()'",
        prefix);
}

static void record_unchanged(const char *name)
{
    shell_ok(UNCHANGED "%s", name);
    shell_ok(RECORD_WAITS "-- " UNCHANGED "%s", name);
}

Test(waits, each_kind_has_its_call_and_site)
{
    static const char *const sources[] = {"waits", "malloc,waits", "waits,malloc"};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        shell_ok(RECORD "--source %s -- " BLOCKING "each_kind", sources[i]);
        cr_assert_str_eq(waits_at("on_"),
                         "on_mutex pthread_mutex_lock lock, on_rwlock pthread_rwlock_rdlock lock, "
                         "on_stream libc_lock lock, on_condition pthread_cond_wait condition, "
                         "on_semaphore sem_wait semaphore, on_futex futex futex, on_read read io, "
                         "on_recv recv io, on_fgets read io, on_poll poll poll, "
                         "on_epoll epoll_wait poll, on_sleep usleep sleep, "
                         "on_join pthread_join join, on_child wait4 child\n");
        assert_complete();
    }
    assert_int(query_int("trace.waits:group(\"pid\"):count()"), 2);
    assert_int(query_int("trace.waits:where{site = \"on_mutex\"}:rows()().waker"),
               query_int("trace.waits:where{call = \"usleep\"}:rows()().tid"));
    assert_contains(shell_ok("yprof export folded t.yprof --table waits"),
                    ";on_mutex;pthread_mutex_lock ");
    assert_contains(shell_ok("yprof export folded t.yprof --table waits"), ";on_child;wait4 ");
}

Test(waits, the_site_is_outside_the_cxx_library)
{
    shell_ok(RECORD_WAITS "-- \"$PROGRAMS/waits_library\"");
    cr_assert_str_eq(waits_at("on_"), "on_guard pthread_mutex_lock lock, on_future futex futex, "
                                      "on_sleep nanosleep sleep\n");
}

Test(waits, the_threshold_decides)
{
    shell_ok(RECORD_WAITS "--set waits.threshold=1min -- sleep 0.05");
    assert_int(query_int("trace.waits:count()"), 0);
    shell_ok(RECORD_WAITS "--set waits.threshold=100us -- sleep 0.0002");
    assert_int(query_int("trace.waits:where{kind = \"sleep\"}:count()"), 1);
    const outcome refused = shell(RECORD_WAITS "--set waits.threshold=0ms -- true");
    cr_assert_neq(refused.status, 0);
    assert_contains(refused.err, "threshold must be between 1us and 1h");
}

Test(waits, busy_calls_and_free_locks_are_no_waits)
{
    /* A read that did sleep is a wait, so such a run shows nothing. */
    for (int runs = 1; shell_int(RECORD_WAITS "-- " BLOCKING "busy") != 0; runs++)
        cr_assert_lt(runs, 20, "a read slept in every run");
    assert_int(query_int("trace.waits:where{call = \"usleep\"}:count()"), 3);
    assert_int(query_int("trace.waits:where{call = \"read\"}:count()"), 0);
    assert_int(query_int("trace.waits:where{kind = \"lock\"}:count()"), 0);
}

Test(waits, waiting_for_the_host_is_not_the_programs)
{
    shell_ok(AWAIT "mkfifo in out; " RECORD "--source malloc,waits -- " BLOCKING
                   "allocate <in >out & host=$!; exec 7>in 8<out; read -t 60 -u 8; "
                   "pid=$(pgrep -P $host waits_blocking); kill -STOP $host; echo >&7; "
                   "await grep -q '^202 ' /proc/$pid/syscall; sleep 0.1; "
                   "kill -CONT $host; wait $host");
    assert_complete();
    assert_int(query_int("trace.waits:where{call = \"futex\"}:count()"), 0);
}

Test(waits, a_deadlock_outlasts_a_kill)
{
    assert_int(shell(RECORD_WAITS "-- " BLOCKING "deadlock").status, 128 + 9);
    cr_assert_str_eq(waits_at("lock_backward"), "lock_backward pthread_mutex_lock lock...\n");
    assert_contains(waits_at("deadlock"), "deadlock pthread_mutex_lock lock...\n");
    assert_int(
        query_int("trace.waits:where{site = \"deadlock\", unfinished = true}:rows()().waker"),
        query_int("trace.waits:where{site = \"lock_backward\"}:rows()().tid"));
}

Test(waits, a_hang_after_a_flood_of_calls_has_a_row)
{
    assert_int(shell(RECORD_WAITS "-- " BLOCKING "hang_after_flood").status, 128 + 9);
    assert_int(query_int("trace.waits:where{call = \"read\", unfinished = true, "
                         "duration = {min = \"1s\"}}:count()"),
               1);
}

Test(waits, a_jump_or_a_cancellation_ends_a_wait)
{
    shell_ok(RECORD_WAITS "-- " BLOCKING "left_early");
    cr_assert_str_eq(waits_at("left_by_"), "left_by_jump read io, left_by_cancel pause signal\n");
    cr_assert_str_eq(waits_at("after_jump"), "after_jump usleep sleep\n");
}

Test(waits, a_wait_inside_another_counts_once)
{
    shell_ok(RECORD_WAITS "-- " BLOCKING "nested");
    cr_assert_str_eq(waits_at("on_"), "on_read read io\n");
    assert_int(query_int("trace.waits:where{site = \"in_handler\"}:count()"), 0);
}

Test(waits, results_errors_and_cancellation_are_as_alone)
{
    record_unchanged("results");
    assert_complete();
}

Test(waits, a_child_of_vfork_leaves_its_parent_alone)
{
    record_unchanged("after_vfork");
    cr_assert_str_eq(waits_at("in_parent"), "in_parent read io\n");
    assert_int(query_int("trace.waits:where{site = \"after_vfork\", kind = \"sleep\"}:count()"), 0);
}

Test(waits, a_sandbox_is_respected)
{
    record_unchanged("without_usage");
    cr_assert_str_eq(waits_at("in_parent"), "in_parent read io\n");
    /* The strict mode cannot join a filter, such as a container's. */
    if (shell(UNCHANGED "without_clock").status == 0) {
        record_unchanged("without_clock");
        assert_incomplete("forbids itself the clock");
    }
}

#ifndef __SANITIZE_ADDRESS__ /* its allocator is not safe in the tracer, a fork of the host */
Test(waits, attaching_records_them_each_time)
{
    require_ptrace();
    shell_ok(FUNCTIONS "serve " BLOCKING "serve; for round in 1 2; do attach --source waits; "
                       "ask a; ask b; await grep -q '^0 ' /proc/$pid/syscall; sleep 0.05; detach; "
                       "done; ask c");
    cr_assert_str_eq(waits_at("on_"), "on_sleep usleep sleep, on_sleep usleep sleep\n");
    assert_contains(waits_at("serve"), "serve read io...\n");
}
#endif
