/* Programs that forbid themselves system calls, and kernels that lack some. */
#include "recording/commands.h"

TestSuite(sandbox, .timeout = 300);

static void assert_recorded(const char *way, int64_t allocations)
{
    cr_assert_str_eq(shell_ok(RECORD "-- \"$PROGRAMS/sandboxed\" %s", way), "done\n");
    const json_t *sites = sites_of("t.yprof", "malloc");
    assert_site(sites, "site_work", allocations, allocations * 53, 0);
    assert_site(sites, "site_outer", 1, 71, 71);
    assert_contains(shell_ok("yprof query t.yprof 'trace.allocs:where{bytes=71}:select(\"stack\")' "
                             "--format json"),
                    "main");
}

Test(sandbox, strict_mode)
{
    if (shell("\"$PROGRAMS/sandboxed\" strict").status != 0) {
        fputs("skipped: the tests run under a seccomp filter\n", stderr);
        cr_skip_test("the tests run under a seccomp filter");
    }
    assert_recorded("strict", 200000);
    assert_complete();
}

Test(sandbox, lists_of_allowed_calls)
{
    const char *const ways[] = {"kill", "errno", "threads"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        assert_recorded(ways[i], 200000);
        assert_site(sites_of("t.yprof", "mmap"), "site_mapped", 1, 8192, 8192);
        assert_complete();
    }
}

#ifdef __x86_64__
Test(sandbox, no_time_stamp_counter)
{
    assert_recorded("counter", 200000);
    assert_complete();
}
#endif

Test(sandbox, children_are_followed_where_the_filter_allows)
{
    assert_recorded("ptrace", 200010);
    assert_int(query_int("trace.processes:where{command=\"true\"}:count()"), 1);
    assert_complete();
    assert_recorded("socket", 200000);
    assert_incomplete("started a process that could not reach");
}

#define DENYING RECORD "-- \"$PROGRAMS/denying\" "

Test(sandbox, shared_memory_whose_size_is_hidden)
{
    shell_ok(DENYING "shmctl");
    assert_incomplete("shared memory whose size");
}

#ifdef __x86_64__
Test(sandbox, a_filter_installed_through_the_c_librarys_handle)
{
    const char *const functions[] = {"prctl", "syscall"};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        shell_ok(DENYING "%s", functions[i]);
        assert_int(query_int("trace:heap(\"mmap\"):sum(\"bytes\")"), 8192);
        assert_complete();
    }
}

Test(sandbox, a_filter_against_changing_code_matters_only_for_allocators)
{
    const char *const calls[] = {"pwrite", "mprotect"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        shell_ok(DENYING "%s libm.so.6", calls[i]);
        assert_complete();
        shell_ok(DENYING "%s libstdc++.so.6", calls[i]);
        assert_incomplete("has nothing hooked in libstdc++");
    }
}
#endif

Test(sandbox, a_fork_after_recording_without_close_range)
{
    /* Nothing may hold the session's socket open, or the fork would wait for an answer. */
    shell_ok("\"$PROGRAMS/without_call\" close_range " RECORD "-- sh -c '"
             "for probe in $(cat /proc/$PPID/task/$PPID/children); do test $probe = $$ || break; "
             "done; for try in $(seq 600); do test -z \"$(ls /proc/$probe/fd)\" && exit; "
             "sleep 0.1; done; exit 1'");
}

static void assert_cannot_record(const char *setup, const char *cause)
{
    const outcome run = shell("ASAN_OPTIONS=detect_leaks=0 %s " RECORD "-- touch ran", setup);
    assert_int(run.status, 125);
    assert_contains(run.err, cause);
    cr_assert_str_empty(shell_ok("ls"));
}

Test(sandbox, a_kernel_that_lacks_something_is_named_before_the_start)
{
    assert_cannot_record("\"$PROGRAMS/without_call\" madvise", "MADV_WIPEONFORK");
    assert_cannot_record("\"$PROGRAMS/without_call\" pidfd_open", "pidfd_open");
}

Test(sandbox, the_proc_of_another_namespace)
{
    require_pid_namespaces();
    assert_cannot_record("unshare -Urpf", "/proc belongs to another pid namespace");
}

Test(sandbox, a_coarse_clock_keeps_frees_after_their_allocations)
{
    shell_ok(
        "cc -shared -fPIC -D_GNU_SOURCE -o coarse.so \"$SOURCE/tests/recording/coarse_clock.c\" && "
        "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$PWD/coarse.so " RECORD
        "-- \"$PROGRAMS/handoff\"");
    const json_t *sites = sites_of("t.yprof", "malloc");
    assert_site(sites, "site_handed", 5000, 500015000, 0);
    assert_int(query_int("trace.allocs:where{bytes=100003}:live_at(\"peak\"):count()"), 1);
    assert_complete();
}
