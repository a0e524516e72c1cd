/* What is done to a store from outside, and the limits that the host runs under. */
#include "support/shell.h"

#include <yprof/support/memory.h>

#define TICKS "'trace.allocs:where{bytes=1001}:through(\"tick_leak\"):count()'"
#define STORED_100 "stored() { [[ $(yprof query \"$1\" " TICKS " 2>/dev/null) -ge 100 ]]; }; "

TestSuite(mishaps, .timeout = 240);

/* Runs `mishap` once out/a.yprof has 100 ticks, and lets the program run on after yprof has said
 * something, or at once if `silent`. */
static outcome record_through(const char *mishap, bool silent)
{
    const outcome run = shell(
        AWAIT STORED_100
        "mkdir out; reached() { [[ $(cat ticks) -ge $1 ]]; }; "
        "yprof record -o out/a.yprof -- $PROGRAMS/ticker 1000000 2>log & "
        "await stored out/a.yprof && %s && await %s && await reached $(($(cat ticks) + 100)); "
        "ran_on=$?; touch stop; wait $!; status=$?; cat log >&2; exit $((ran_on ? 99 : status))",
        mishap, silent ? "true" : "test -s log");
    shell_ok("test -e done");
    return run;
}

static void assert_stopped(outcome run, const char *message)
{
    cr_assert(run.status == 125, "status %d: %s", run.status, run.err);
    assert_contains(run.err, message);
    cr_assert(!strstr(run.err, "the trace is in"), "%s", run.err);
}

Test(mishaps, a_truncated_store_stops_the_recording)
{
    assert_stopped(record_through("truncate -s 0 out/a.yprof", false),
                   "out/a.yprof was truncated while it was written");
}

Test(mishaps, a_store_that_loses_its_end_stops_the_recording)
{
    assert_stopped(record_through("truncate -s 8192 out/a.yprof", false),
                   "out/a.yprof was truncated while it was written");
}

Test(mishaps, an_overwritten_store_stops_the_recording)
{
    shell_ok("seq 3000000 >other");
    assert_stopped(record_through("dd if=other of=out/a.yprof conv=notrunc status=none", false),
                   "while it was written");
}

Test(mishaps, a_deleted_store_is_saved)
{
    assert_stopped(record_through("rm out/a.yprof", false),
                   "out/a.yprof was deleted while it was written; all up to then is saved as "
                   "out/a.rescued-");
    cr_assert_geq(shell_int("yprof query out/* " TICKS), 100);
}

Test(mishaps, a_store_that_is_deleted_with_its_folder_is_saved)
{
    assert_stopped(record_through("mv out gone && rm -r gone", false), "is saved as a.rescued-");
    cr_assert_geq(shell_int("yprof query a.rescued-*.yprof " TICKS), 100);
}

Test(mishaps, a_replaced_store_is_saved)
{
    assert_stopped(record_through("echo new >new && mv new out/a.yprof", false),
                   "out/a.yprof was replaced while it was written");
    cr_assert_str_eq(read_file("out/a.yprof"), "new\n");
    cr_assert_geq(shell_int("yprof query out/a.rescued-*.yprof " TICKS), 100);
}

Test(mishaps, a_moved_store_is_followed)
{
    const outcome run = record_through("mv out/a.yprof b.yprof && stored b.yprof", true);
    assert_int(run.status, 0);
    assert_contains(run.err, "out/a.yprof was moved: the trace is in /");
    assert_contains(run.err, "/b.yprof\n");
    assert_int(shell_int("yprof query b.yprof " TICKS), shell_int("cat ticks"));
}

Test(mishaps, a_reader_needs_only_the_file_and_only_to_read_it)
{
    if (shell("unshare -rmpf --mount-proc true").status != 0)
        cr_skip_test("no namespaces can be made");
    write_file("inside", "touch b.yprof && mount --bind -o ro out/a.yprof b.yprof &&\n"
                         "mount -t tmpfs none out && yprof query b.yprof " TICKS " >count\n");
    assert_int(record_through("unshare -rmpf --mount-proc bash inside", true).status, 0);
    cr_assert_geq(shell_int("cat count"), 100);
}

/* ---- Temporary stores ---- */

#define TEMPORARY_HOST                                                                             \
    "mkdir -p tmp; export TMPDIR=$PWD/tmp; gone() { [[ -z $(ls -A tmp) ]]; }; "                    \
    "setsid yprof-host --config s.lua & host=$!; await test -s ticks; ls tmp/*/trace.yprof; "

static void write_session(void)
{
    write_file("s.lua", "return require('yprof').session {\n"
                        "  run = { os.getenv 'PROGRAMS' .. '/ticker', 1000000 },\n"
                        "  reports = { 'summary' } }\n");
}

Test(mishaps, a_killed_hosts_temporary_store_goes)
{
    write_session();
    assert_contains(shell_ok(AWAIT TEMPORARY_HOST "kill -9 -- -$host; await gone"), "trace.yprof");
}

Test(mishaps, the_next_host_removes_only_abandoned_temporary_stores)
{
    write_session();
    shell_ok(AWAIT TEMPORARY_HOST
             "mkdir tmp/yprof-usersx; ls -A tmp >before; "
             "again() { yprof-host --config s.lua -- true; }; "
             "again; ls -A tmp | cmp - before; same=$?; "
             "cleaner=$(pgrep -P $host -x store-cleaner); "
             "kill -9 $cleaner; kill -9 -- -$host; wait; ls -A tmp | cmp - before && "
             "again && exit $same");
    cr_assert_str_eq(shell_ok("ls -A tmp"), "yprof-usersx\n");
}

/* ---- Causes ---- */

Test(mishaps, another_lmdb_format_is_named)
{
    /* LMDB 1.0 has 8 more bytes before the magic number, and calls its format 3. */
    shell_ok("{ head -c 18 /dev/zero; printf '\\10\\0\\0\\0\\0\\0\\336\\300\\357\\276\\3'; "
             "head -c 4067 /dev/zero; } >page; cat page page >a.yprof");
    const outcome report = shell("yprof report a.yprof");
    assert_int(report.status, 2);
    assert_contains(report.err, "a.yprof: it has LMDB's file format 3, of LMDB 1.0");
}

#if !SANITIZED /* the sanitizers need far more of everything */
/* Raises the limit until the command succeeds. Status 127 is the loader's, before yprof runs. */
static void assert_limit_is_named(char flag, int first, int step, const char *command)
{
    char named[16];
    snprintf(named, sizeof named, "ulimit -%c is", flag);
    int failures = 0;
    for (int value = first;; value += step) {
        const outcome run = shell("ulimit -%c %d; exec %s", flag, value, command);
        if (run.status == 0)
            break;
        cr_assert(run.status == 127 ||
                      (run.status < 127 && strstr(run.err, named) && !strstr(run.err, "damaged")),
                  "-%c %d: status %d: %s", flag, value, run.status, run.err);
        cr_assert_lt(++failures, 300);
    }
    cr_assert_gt(failures, 3);
}

Test(mishaps, a_limit_that_stops_a_report_is_named)
{
    shell_ok("yprof record -q -o a.yprof -- $PROGRAMS/churn 300000");
    assert_limit_is_named('n', 3, 1, "yprof report a.yprof");
    assert_limit_is_named('v', 6000, 250, "yprof report a.yprof");
    shell_ok("ulimit -v 60000 -n 13; yprof report a.yprof");
}

Test(mishaps, a_limit_that_stops_a_recording_is_named)
{
    assert_limit_is_named('n', 3, 1, "yprof record -q -f -o a.yprof -- true");
    assert_limit_is_named('v', 8000, 2000, "yprof record -q -f -o a.yprof -- true");
    cr_assert_str_eq(shell_ok("ls -A"), "a.yprof\n");
}

Test(mishaps, the_host_does_not_depend_on_the_stack_limit)
{
    /* Lua matches patterns and sorts by recursion in C. */
    write_file("deep.lua",
               "local function dive(depth)\n"
               "  return depth == 0 and 'x' or (('x'):gsub('x', function() return dive(depth - 1) "
               "end))\n"
               "end\n"
               "return require('yprof').analysis { run = function()\n"
               "  io.open(dive(150), 'w'):close() end }\n");
    const outcome run = shell("ulimit -s 64; yprof record -o a.yprof --debug-info --every 20ms "
                              "--report ./deep.lua -- bash -c '" AWAIT
                              "await test -e x && ulimit -Ss && ulimit -Hs'");
    cr_assert(run.status == 0, "status %d: %s", run.status, run.err);
    cr_assert_str_eq(run.out, "64\n64\n");
    shell_ok("ulimit -s 64; yprof report ./deep.lua a.yprof && yprof report leaks a.yprof && "
             "yprof export pprof a.yprof -o a.pb && yprof list");
}
#endif

Test(mishaps, no_descriptor_of_a_store_reaches_the_program)
{
    write_file("s.lua", "local yp = require 'yprof'\n"
                        "kept = yp.open 'base.yprof'\n"
                        "return yp.session { reports = { 'summary' } }\n");
    shell_ok("yprof record -q -o base.yprof -- true");
    const char *open_files = shell_ok("yprof-host --config s.lua -- ls -l /proc/self/fd");
    assert_contains(open_files, " 1 -> ");
    cr_assert(!strstr(open_files, ".yprof") && !strstr(open_files, ".temporary"), "%s", open_files);
}
