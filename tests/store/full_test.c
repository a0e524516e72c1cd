/* A recording that meets a limit finishes early and whole, having used most of the space. */
#include "support/shell.h"

#define EVICTIONS "$PROGRAMS/evictions 2000000"

TestSuite(full, .timeout = 300);

static void assert_finished_early(outcome run, int64_t limit)
{
    cr_assert(run.status == 0, "status %d\n%s", run.status, run.err);
    cr_assert_str_eq(run.out, "finished\n");
    const int64_t size = shell_int("stat -c %%s a.yprof");
    cr_assert(size <= limit && size >= limit * 7 / 10, "%ld of %ld bytes", size, limit);

    assert_contains(shell_ok("yprof report a.yprof"), "the store was full");
    /* The blocks have their names, and none is taken for a leak because its free is missing. */
    cr_assert_gt(shell_int("yprof query a.yprof 'trace.allocs:where{site=\"evict_one\"}:count()'"),
                 limit / 30);
    assert_int(shell_int("yprof query a.yprof 'trace.allocs:where{leaked=true}:count()'"), 0);
}

Test(full, at_max_size)
{
    for (int64_t limit = 1000000; limit <= 9000000; limit *= 3)
        assert_finished_early(
            shell("yprof record -qf -o a.yprof --set lmdb.max_size=%ld -- " EVICTIONS, limit),
            limit);
}

Test(full, on_a_small_disk)
{
    if (shell("mkdir disk && unshare -rm mount -t tmpfs none disk").status != 0)
        cr_skip_test("no mount namespace can be made");
    assert_finished_early(shell("unshare -rm sh -ec 'mount -t tmpfs -o size=4m none disk;"
                                "yprof record -q -o disk/a.yprof -- " EVICTIONS
                                "; cp disk/a.yprof .'"),
                          4 << 20);
}

Test(full, a_query_names_the_cause_of_a_missing_table)
{
    shell_ok("yprof record -q -o a.yprof --set lmdb.max_size=1MB -- " EVICTIONS);
    const outcome run = shell("yprof query a.yprof 'trace.frames:count()'");
    assert_int(run.status, 2);
    assert_contains(run.err, "the store was full");
}

/* The limit holds for the program's rings too, so it is well above their size. */
Test(full, at_the_limit_on_file_size)
{
    assert_finished_early(
        shell("ulimit -f 20000; yprof record -q -o a.yprof -- $PROGRAMS/evictions 5000000"),
        INT64_C(20000) * 1024);
}
