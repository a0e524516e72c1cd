/* Programs that work near their limits do so when recorded too. */
#include "recording/commands.h"

TestSuite(limits, .timeout = 300);

/* The allocator would otherwise reserve 64 MiB for each of many threads. */
#define LIMITED "env MALLOC_ARENA_MAX=1 \"$PROGRAMS/limited\" "

static void require_alone(const char *command)
{
    if (shell("%s", command).status != 0) {
        fprintf(stderr, "skipped: this machine's limits do not allow %s\n", command);
        cr_skip_test("this machine's limits are too low");
    }
}

static void assert_threads(int64_t count)
{
    assert_site(sites_of("t.yprof", "malloc"), "site_thread", count, count * 43, count * 43);
    assert_int(query_int("trace.allocs:where{site=\"site_thread\"}:group(\"tid\"):count()"), count);
    assert_complete();
}

Test(limits, only_the_programs_own_memory_is_locked)
{
    require_alone(LIMITED "lock");
    const int64_t alone = shell_int(LIMITED "lock");
    const int64_t recorded = shell_int(RECORD "-- " LIMITED "lock");
    cr_assert(recorded >= alone && recorded < alone + 512, "%ld KiB, and %ld alone", recorded,
              alone);
    assert_threads(8);
}

Test(limits, the_memory_for_sampling_is_not_locked)
{
    require_alone(LIMITED "lock");
    const int64_t alone = shell_int(LIMITED "lock");
    const int64_t sampled = shell_int(RECORD "--sample 4KiB -- " LIMITED "lock");
    cr_assert(sampled >= alone && sampled < alone + 512, "%ld KiB, and %ld alone", sampled, alone);
}

Test(limits, many_threads)
{
    require_alone(LIMITED "threads 18000");
    shell_ok(RECORD "-- " LIMITED "threads 18000");
    assert_threads(18000);
}

Test(limits, little_address_space)
{
    /* The threads' stacks take 132,000 KiB of it. */
    shell_ok(RECORD "-- sh -c 'ulimit -v 150000; " LIMITED "threads 1000'");
    assert_threads(1000);
}

Test(limits, exec_from_a_small_signal_stack)
{
    cr_assert_str_eq(shell_ok(RECORD "-- " LIMITED "handler"), "reported\n");
    assert_int(query_int("trace.processes:where{command=\"echo reported\"}:count()"), 1);
}

Test(limits, exec_with_bad_pointers)
{
    shell_ok(RECORD "-- " LIMITED "pointers");
    assert_complete();
}

Test(limits, idle_workers_give_their_rings_back_and_work_on)
{
    /* Each has filled 9 MB of ring. The shell waits until the host holds little. */
    shell_ok(RECORD "-- \"$PROGRAMS/workers\" 30 160000 'for try in $(seq 600); do "
                    "set -- $(grep RssShmem /proc/${YPROF_SESSION%%%%-*}/status); "
                    "test $2 -lt 20000 && exit; sleep 0.1; done; exit 1'");
    assert_site(sites_of("t.yprof", "malloc"), "site_worker", 5280000, 42240000, 0);
    assert_complete();
}

Test(limits, a_stopped_host_holds_no_thread_for_ever)
{
    const char *said =
        shell_ok(START("", "service") "kill -STOP $host; echo >&7; "
                                      "read -t 100 -u 8 line; read -t 100 -u 8 line; kill -CONT "
                                      "$host; wait $host; echo $line");
    cr_assert_str_eq(said, "served\n");
    assert_incomplete("did not answer for 10 seconds");
    assert_site(sites_of("t.yprof", "malloc"), "site_before", 1, 6007, 0);
}

Test(limits, a_stopped_host_holds_no_new_process_for_ever)
{
    /* If each of these waited by itself, they would outlast the timeout. */
    shell_ok("mkfifo out; " RECORD "-- sh -c 'kill -STOP $PPID; i=0; while [ $((i += 1)) -lt 30 ]; "
             "do /bin/true; done; (/bin/echo done)' >out & read -t 60 line <out; "
             "kill -CONT $!; wait $! && test $line = done");
    assert_incomplete("did not answer for 10 seconds");
}
