#include "host/host.h"

#define COUNTING                                                                                   \
    PRELUDE "return yp.analysis { run = function(trace, _, out)\n"                                 \
            "  out:text('%d blocks, finished %s', trace.allocs:count(), trace:info().finished)\n"  \
            "end }\n"

Test(running, duration_leaves_the_program_running_and_its_blocks_live)
{
    /* On a busy machine the program may need longer to make its blocks. */
    int64_t blocks = 0;
    for (int milliseconds = 500; blocks != 11 && milliseconds < 60000; milliseconds *= 4) {
        shell_ok("yprof record -q -f -o a.yprof --duration %dms -- " BLOCKS " 10 gate",
                 milliseconds);
        assert_missing("ended");
        shell_ok(AWAIT "touch gate; await test -e ended && rm gate ended");
        blocks = shell_int("yprof query a.yprof 'trace.allocs:count()'");
    }
    assert_int(blocks, 11);
    assert_int(shell_int("yprof query a.yprof 'trace.allocs:where{leaked=true}:count()'"), 0);
}

Test(running, reports_come_at_an_interval)
{
    write_file("count.lua", COUNTING);
    shell_ok(AWAIT "yprof record --report count.lua --every 50ms --set text.path=out -- " BLOCKS
                   " 10 gate & await grep -qs '11 blocks, finished false' out; seen=$?; "
                   "touch gate; wait $! && exit $seen");
    cr_assert_str_eq(read_file("out"), "11 blocks, finished true\n");
}

Test(running, reports_come_on_a_signal_that_the_program_never_sees)
{
    write_file("count.lua", COUNTING);
    shell_ok(AWAIT "yprof record --report count.lua --signal USR1 --set text.path=out -- " BLOCKS
                   " 10 gate & await test -e ready; test ! -e out && kill -USR1 $! && "
                   "await grep -qs 'finished false' out; seen=$?; "
                   "touch gate; wait $! && exit $seen");
    cr_assert_str_eq(read_file("out"), "11 blocks, finished true\n");
}

Test(running, a_slow_report_does_not_stall_the_recording)
{
    write_file("stuck.lua", PRELUDE "return yp.analysis { run = function()\n"
                                    "  io.open('reporting', 'w'):close()\n"
                                    "  repeat os.execute 'sleep 0.02' until io.open 'ended'\n"
                                    "end }\n");
    shell_ok("timeout 60 yprof record -o a.yprof --report stuck.lua --every 10ms -- sh -c "
             "'until test -e reporting; do sleep 0.01; done; exec " BLOCKS " 2000000'");
    assert_int(shell_int("yprof query a.yprof 'trace.allocs:through(\"churn\"):count()'"), 2000000);
}

Test(running, a_full_store_is_completed_while_the_program_runs_on)
{
    const outcome result = shell(
        AWAIT "finished() { test \"$(yprof query a.yprof 'trace:info().finished')\" = true; }; "
              "yprof record -o a.yprof --set lmdb.max_size=1MiB -- " BLOCKS " 30000000 gate & "
              "await test -e ready && await finished; seen=$?; touch gate; wait $! && exit $seen");
    cr_assert(result.status == 0, "%s", result.err);
    assert_contains(result.err, "recording stops here");
    cr_assert(access("ended", F_OK) == 0);
    cr_assert_str_eq(shell_ok("yprof query a.yprof 'trace:info().complete'"), "false\n");
    cr_assert_leq(shell_int("stat -c %%s a.yprof"), 1 << 20);
}

static void assert_interrupted(const char *body)
{
    const outcome result = shell(
        AWAIT "rm -f begun; yprof query a.yprof 'io.open(\"begun\", \"w\"):close() %s return 1' "
              "-o out & await test -e begun; kill -INT $!; wait $!",
        body);
    assert_int(result.status, 130);
    assert_contains(result.err, "interrupted");
    cr_assert_str_eq(shell_ok("ls -A"), "a.yprof\nbegun\n");
}

Test(running, ctrl_c_stops_any_endless_script, .timeout = 60)
{
    record_sample();
    assert_interrupted("while true do end");
    assert_interrupted("while true do pcall(function() while true do end end) end");
    assert_interrupted("while true do trace.allocs:group(\"bytes\"):rows() end");
    assert_interrupted("coroutine.wrap(function() while true do end end)()");
    assert_interrupted("while true do coroutine.resume(coroutine.create(function() "
                       "while true do pcall(function() while true do end end) end end)) end");
}
