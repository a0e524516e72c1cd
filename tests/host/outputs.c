#include "host/host.h"

Test(outputs, a_failed_write_is_an_error_and_keeps_the_old_file)
{
    shell_ok("yprof record -q -o a.yprof -- " BLOCKS " 2000 && rm ended && echo old > out.csv");
    assert_refused("ulimit -f 8; yprof export csv a.yprof -o out.csv", 2, "File too large");
    assert_refused("ulimit -f 8; yprof export csv a.yprof -o new.csv", 2, "new.csv");
    assert_refused("yprof export csv a.yprof --table nothing -o out.csv", 2, "nothing");
    assert_refused("yprof export csv a.yprof -o /dev/full", 2, "No space left");
    assert_refused("yprof report a.yprof > /dev/full", 2, "No space left");
    assert_refused("yprof list > /dev/full", 2, "No space left");
    assert_refused("yprof report a.yprof -o .", 2, "Is a directory");
    cr_assert_str_eq(read_file("out.csv"), "old\n");
    cr_assert_str_eq(shell_ok("ls -A"), "a.yprof\nout.csv\n");
}

Test(outputs, devices_pipes_and_links_are_written_through)
{
    record_sample();
    const char *query = "yprof query a.yprof 42 -o";
    cr_assert_str_eq(shell_ok("echo 41; %s /dev/stdout; %s -", query, query), "41\n42\n42\n");
    cr_assert_str_empty(shell_ok("%s /dev/null && test -c /dev/null", query));
    assert_int(shell_int("mkfifo pipe; cat pipe & %s pipe; wait; test -p pipe", query), 42);
    assert_int(shell_int("%s >(cat); wait $!", query), 42);
    assert_int(
        shell_int("mkdir d; ln -s ../real d/link; %s d/link; test -L d/link && cat real", query),
        42);
    assert_int(shell_int("chmod 640 real; %s real; stat -c %%a real", query), 640);
}

Test(outputs, a_reader_that_leaves_ends_it_quietly)
{
    shell_ok("yprof record -q -o a.yprof -- " BLOCKS " 100000");
    const outcome result = shell("yprof export csv a.yprof | head -1 && "
                                 "yprof query a.yprof trace.allocs | head -1");
    assert_int(result.status, 0);
    cr_assert_str_empty(result.err);
}

Test(outputs, none_replaces_the_store_or_another_output)
{
    record_sample();
    assert_refused("yprof report a.yprof -o ./a.yprof", 2, "would replace");
    assert_refused("ln -s a.yprof link; yprof export folded a.yprof -o link", 2, "would replace");
    assert_refused("yprof record -o b --set text.path=./b -- " BLOCKS, 2, "would replace");
    assert_refused("yprof record --sink json --set text.path=c --set json.path=c -- " BLOCKS, 2,
                   "would replace");
    assert_refused("cp a.yprof old.yprof; yprof diff old.yprof a.yprof -o old.yprof", 2,
                   "would replace");
    assert_int(shell_int("yprof query old.yprof 'trace.allocs:count()'"), 11);
    assert_int(shell_int("yprof query a.yprof 'trace.allocs:count()'"), 11);
}

Test(outputs, a_failed_check_is_told_when_the_report_goes_to_a_file)
{
    record_sample();
    assert_refused("yprof report budget a.yprof --set peak=1 -o out.txt", 1, "check failed");
    assert_contains(read_file("out.txt"), "FAILED");
}
