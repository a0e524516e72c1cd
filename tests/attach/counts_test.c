#include "attach/commands.h"

TestSuite(attached, .timeout = 600, .init = require_ptrace);

/* `answer` is that of the program's marked stretch. */
static void assert_counts(const char *answer)
{
    char *rest = NULL;
    const int64_t count = strtoll(answer, &rest, 10);
    const int64_t bytes = strtoll(rest, &rest, 10);
    cr_assert_gt(count, 40000, "%s", answer);
    assert_complete();
    assert_int(query_int("trace.allocs:count()"), count);
    assert_int(query_int("trace.allocs:sum(\"bytes\")"), bytes);
    assert_int(query_int("trace.allocs:live_at(trace:info().duration):sum(\"bytes\")"),
               strtoll(rest, NULL, 10));
    assert_int(query_int("trace.allocs:where{leaked = true}:count()"), 0);
}

static void assert_whole_stacks(void)
{
    const char *stacks = shell_ok("yprof export folded t.yprof");
    assert_contains(stacks, "main;serve;marked_stretch;handle_request;make_blocks");
    assert_contains(stacks, "worker;handle_request;make_blocks");
    cr_assert_null(strstr(stacks, "[truncated]"), "%s", stacks);
}

Test(attached, counts_equal_the_programs_own)
{
    assert_counts(shell_ok(FUNCTIONS "serve " COUNTED "; ask m >/dev/null; attach; ask m; detach"));
    assert_whole_stacks();
    assert_int(query_int("trace.allocs:where{thread = \"early-worker\"}:count()"), 22829);
    cr_assert_str_eq(query("trace.processes:rows()().ending"), "running\n");
}

Test(attached, reports_without_a_heap_speak_of_no_blocks)
{
    shell_ok(FUNCTIONS "serve " COUNTED "; attach --source cpu; ask m; detach");
    assert_contains(read_file("log"), "begins when yprof attached to the running process.");
}

Test(attached, reports_say_that_older_blocks_are_not_seen)
{
    shell_ok(FUNCTIONS "serve " COUNTED "; attach; ask m; detach");
    assert_contains(read_file("log"), "blocks from before that are not seen");
    assert_contains(read_file("log"), "had not ended at ");
    assert_contains(shell_ok("yprof report peak t.yprof"), "blocks from before that are not seen");
    const char *leaks = shell_ok("yprof report leaks t.yprof");
    assert_contains(leaks, "blocks from before that are not seen");
    assert_contains(leaks, "live");
    cr_assert_null(strstr(leaks, "No leaks"), "%s", leaks);
}

/* It writes more than its rings hold. */
Test(attached, outlasts_a_stopped_host)
{
    shell_ok(FUNCTIONS "serve " COUNTED "; attach; kill -STOP $host; "
                       "for i in {1..20}; do ask m; done; kill -CONT $host; detach || true; "
                       "[[ $(ask c) == original ]]");
    cr_assert_str_eq(query("trace:info().complete"), "false\n");
    assert_int(query_int("trace.allocs:where{leaked = true}:count()"), 0);
}

Test(attached, each_attachment_has_its_own_settings)
{
    const char *answers =
        shell_ok(FUNCTIONS "serve " COUNTED "; attach; ask m >/dev/null; detach; "
                           "attach --sample 16KiB; ask m; detach; mv t.yprof sampled.yprof; "
                           "attach; ask m >/dev/null; kill -9 $host; wait $host || true; "
                           "attach; ask m; detach");
    const double bytes = strtod(strchr(answers, ' '), NULL);
    const int64_t estimate = shell_int("yprof query sampled.yprof 'trace.allocs:sum(\"bytes\")'");
    cr_assert_float_eq((double)estimate / bytes, 1, 0.15); /* over five standard deviations */
    cr_assert_lt(shell_int("yprof query sampled.yprof trace.allocs --format csv | wc -l"), 4000);
    assert_counts(strchr(answers, '\n'));
    assert_whole_stacks();
}

Test(attached, records_no_heap_for_an_earlier_attachment)
{
    shell_ok(FUNCTIONS "serve " COUNTED "; attach; ask m; detach; "
                       "attach --source waits; ask m; detach");
    cr_assert_str_eq(query("trace:has \"allocs\""), "false\n");
    assert_complete();
}

Test(attached, detaching_restores_the_code)
{
    cr_assert_str_eq(shell_ok(FUNCTIONS "serve " COUNTED "; attach; ask c; detach; ask c; "
                                        "yprof record -q --pid $pid --duration 10ms; ask c"),
                     "patched\noriginal\noriginal\n");
}

Test(attached, from_a_session)
{
    write_file("s.lua", "return require 'yprof'.session { attach = tonumber(os.getenv 'PID'),\n"
                        "  sinks = { require 'yprof'.sink 'lmdb' { path = 't.yprof' } } }");
    assert_counts(shell_ok(FUNCTIONS "serve " COUNTED "; PID=$pid yprof-host -c s.lua 2>log & "
                                     "host=$!; await test -s log; ask m; detach"));
}

Test(attached, ends_with_the_process)
{
    cr_assert_str_eq(shell_ok(FUNCTIONS "serve " COUNTED "; attach; exec 7>&-; wait $host; "
                                        "wait $pid || echo $?"),
                     "7\n");
    assert_complete();
    assert_int(query_int("trace.processes:rows()().status"), 7);
}

static void assert_children(void)
{
    assert_complete();
    for (int size = 1001; size <= 1003; size++)
        assert_int(shell_int("yprof query t.yprof 'trace.allocs:where{bytes = %d, "
                             "site = \"in_child\"}:count()'",
                             size),
                   1);
    assert_int(query_int("trace.processes:where{status = 11}:count()"), 1);
}

Test(attached, follows_children)
{
    cr_assert_str_eq(shell_ok(FUNCTIONS "serve " COUNTED "; attach; ask f; detach; ask f"),
                     "ended\nended\n");
    assert_children();
}

Test(attached, follows_an_orphan_and_detaches_from_it)
{
    cr_assert_str_eq(shell_ok(FUNCTIONS "serve " COUNTED "; attach; ask o; ask c; detach; ask c"),
                     "handed over\npatched\noriginal\n");
    assert_complete();
    assert_int(query_int("trace.allocs:where{bytes = 1004}:count()"), 1);
}

Test(attached, follows_exec_and_attaches_again)
{
    assert_counts(shell_ok(FUNCTIONS "serve " COUNTED "; attach; ask x >&2; ask m >&2; detach; "
                                     "mv t.yprof first.yprof; attach; ask m; ask c >&2; detach"));
    cr_assert_str_eq(shell_ok("yprof query first.yprof 'trace.processes:rows()().ending'"),
                     "exec\n");
    cr_assert_gt(shell_int("yprof query first.yprof 'trace.allocs:count()'"), 40000);
}

Test(attached, to_a_program_that_yprof_started)
{
    assert_counts(shell_ok(FUNCTIONS "serve yprof record -q -o first.yprof -- "
                                     "sh -c 'echo $$ >pid; exec \"$0\"' " COUNTED "; ask m >&2; "
                                     "kill -9 $pid; wait $pid || true; pid=$(<pid); "
                                     "attach; ask m; detach"));
}

Test(attached, when_the_first_thread_has_ended)
{
    assert_counts(shell_ok(FUNCTIONS
                           "serve " COUNTED " headless; "
                           "await grep -q zombie /proc/$pid/status; attach; ask m; detach"));
}

Test(attached, when_its_files_have_been_replaced)
{
    assert_counts(shell_ok(FUNCTIONS "cp " COUNTED " $(ldd " COUNTED
                                     " | grep -o '/.*libc.so.6') .; "
                                     "serve env LD_LIBRARY_PATH=$PWD ./counted; "
                                     "rm counted libc.so.6; echo other >libc.so.6; "
                                     "attach; ask m; detach"));
    assert_whole_stacks();
}

Test(attached, under_a_filter_that_allows_it)
{
    require_root();
    assert_counts(shell_ok(FUNCTIONS "serve " COUNTED "; ask r >&2; attach; ask m; detach"));
}

Test(attached, without_the_time_stamp_counter)
{
    assert_counts(shell_ok(FUNCTIONS "serve env COUNTER_OFF=1 " COUNTED "; attach; ask m; detach"));
}

Test(attached, with_the_counter_off_in_one_thread)
{
    assert_counts(shell_ok(FUNCTIONS "serve env WORKERS_COUNTER_OFF=1 " COUNTED "; "
                                     "attach --source malloc,cpu; ask m; detach"));
}

Test(attached, leaves_the_limit_on_locked_memory_to_the_program)
{
    const int64_t locked = shell_int(FUNCTIONS "serve " COUNTED "; ask m >&2; ask l >&2; "
                                               "attach; detach; "
                                               "awk '/VmLck/ { print $2 }' /proc/$pid/status");
    cr_assert_lt(locked, 1024, "%ld KiB", locked);
}

Test(attached, as_root_to_a_user_who_cannot_read_yprof)
{
    require_root();
    assert_counts(shell_ok(FUNCTIONS COPY_FOR_NOBODY "chmod 700 copy/lib; "
                                                     "serve " AS_NOBODY " copy/bin/counted; "
                                                     "attach; detach; attach; ask m; detach"));
    assert_whole_stacks();
}

/* Its own users, pids, network and mounts, in which yprof's libraries are hidden. */
#define CONTAINER                                                                                  \
    "serve $as unshare -Urmpn --kill-child --mount-proc "                                          \
    "sh -c 'mount -t tmpfs none copy/lib && exec $PWD/copy/bin/counted'; "                         \
    "pid=$(grep -ls \"^PPid:.$pid$\" /proc/[0-9]*/status | cut -d/ -f3 || true); "

static void check_container(const char *user)
{
    if (shell("%s unshare -Urmpnf --mount-proc true", user).status != 0)
        cr_skip_test("this user cannot make namespaces");
    assert_counts(shell_ok(FUNCTIONS COPY_FOR_NOBODY
                           "as='%s'; " CONTAINER "attach; ask f >&2; detach; mv t.yprof f.yprof; "
                           "attach; ask m; detach",
                           user));
    assert_whole_stacks();
    shell_ok("mv f.yprof t.yprof");
    assert_children();
}

Test(attached, into_a_container)
{
    check_container("");
}

Test(attached, into_a_container_of_an_ordinary_user)
{
    require_root();
    if (shell("grep -qs '[123]' /proc/sys/kernel/yama/ptrace_scope").status == 0)
        cr_skip_test("kernel.yama.ptrace_scope forbids attaching");
    check_container(AS_NOBODY);
}

/* Redis counts the usable size of its blocks, so only the keys can be compared exactly. */
Test(attached, redis_under_its_benchmark)
{
    require_command("redis-server");
    const int64_t keys = shell_int(
        FUNCTIONS "serve redis-server --port 0 --unixsocket r.sock --save ''; cat <&8 >/dev/null & "
                  "redis() { redis-cli -s r.sock \"$@\"; }; await redis ping >&2; "
                  "redis-benchmark -s r.sock -q -l -t get,incr,lpush,lpop >/dev/null & load=$!; "
                  "await redis info commandstats | grep cmdstat_ >&2; attach; "
                  "redis-benchmark -s r.sock -q -t set -n 20000 -r 100000000 -d 777 >&2; "
                  "detach; kill $load; redis keys 'key:*' | wc -l");
    cr_assert_gt(keys, 19900);
    assert_complete();
    /* Each value is a string with a header of 5 bytes and a NUL. */
    assert_int(query_int("trace.allocs:live_at(trace:info().duration):where{bytes = 783}:count()"),
               keys);
    assert_contains(shell_ok("yprof export folded t.yprof"), "main;aeMain;");
}
