/* Programs that write perf maps. Each prints its map's path. */
#include "frames.h"

#ifdef __x86_64__

#include <unistd.h>

#define MAPPED_JIT "$PROGRAMS/stacks_mapped_jit"
#define ADVICE "docs/jit.md"

TestSuite(jit, .timeout = 600);

static void record_and_remove_map(const char *options, const char *command)
{
    char path[64] = "";
    sscanf(record(options, command), "%63s", path);
    unlink(path);
}

static int64_t blocks_through(int bytes, const char *function)
{
    return shell_int("yprof query t.yprof 'trace.allocs:where{bytes=%d}:through(\"%s\"):count()'",
                     bytes, function);
}

static const char *hottest_function(void)
{
    return shell_ok("yprof query t.yprof 'trace.cpu:where{own=false}:group(\"site\")"
                    ":top(1, \"duration\"):at(1).site'");
}

Test(jit, a_process_that_ends_at_once_has_its_names)
{
    record_and_remove_map("", MAPPED_JIT);
    assert_stack(stacks_of(4001), "1 _start;*;main;run;first;allocate");
    record_and_remove_map("", MAPPED_JIT " buffered");
    assert_stack(stacks_of(4001), "1 _start;*;main;run;first;allocate");
    record_and_remove_map("--set malloc.unwinder=slow", MAPPED_JIT);
    assert_stack(stacks_of(4001), "1 first;allocate");
}

Test(jit, a_forked_child_has_its_parents_names)
{
    record_and_remove_map("", MAPPED_JIT " fork");
    assert_stack(stacks_of(4002), "1 _start;*;main;run;first;allocate");
}

Test(jit, pythons_trampoline_needs_no_frame_pointer)
{
    record_and_remove_map("--set malloc.unwinder=check", MAPPED_JIT " trampoline");
    assert_stack(stacks_of(4001), "1 _start;*;main;run;first;allocate");
    assert_stack(stacks_of(4002), "1 _start;*;main;run_again;first;allocate");
}

Test(jit, code_is_replaced_under_an_unchanged_stack)
{
    record_and_remove_map("", MAPPED_JIT " replace");
    const char *first = stacks_of(4001);
    const char *second = stacks_of(4002);
    assert_contains(first, ";first;");
    cr_assert_not(strstr(first, ";second;"), "%s", first);
    assert_contains(second, ";second;");
    cr_assert_not(strstr(second, ";first"), "%s", second);
}

Test(jit, own_pid_namespace_and_tmp)
{
    if (shell("unshare -Urmpf true").status != 0)
        cr_skip_test("cannot make namespaces");
    record("", "unshare -Urmpf " MAPPED_JIT " private");
    assert_stack(stacks_of(4001), "1 _start;*;main;run;first;allocate");
}

Test(jit, node)
{
    require_command("node");
    record_and_remove_map("--source malloc --source cpu",
                          "node --perf-basic-prof --interpreted-frames-native-stack " FIXTURES
                          "/cart.js");
    assert_int(blocks_through(4001, "fill"), 5000);
    assert_contains(places_of(4001), ";(anonymous cart.js:1)@cart.js:1;fill@cart.js:1;");
    cr_assert_str_eq(hottest_function(), "spin\n");
    const char *report = shell_ok("yprof report peak t.yprof");
    assert_contains(report, "; fill held ");
    cr_assert_not(strstr(report, ADVICE), "%s", report);
}

static void record_two_scripts(void)
{
    require_command("node");
    shell_ok("mkdir node_modules; echo 'module.exports = function make(n) { return "
             "Buffer.allocUnsafeSlow(n) }' | tee a.js > node_modules/b.js");
    write_file("app.js", "function start() { return [require('./a')(9e6), require('b')(8e6)] }\n"
                         "global.kept = start()\n"
                         "console.log(`/tmp/perf-${process.pid}.map`)\n");
    record_and_remove_map("", "node --perf-basic-prof --interpreted-frames-native-stack app.js");
}

static const char *site_of(int bytes, const char *flags)
{
    return shell_ok("yprof query t.yprof 'trace.allocs:where{bytes=%d}:at(1).site' %s", bytes,
                    flags);
}

Test(jit, a_script_is_the_site_in_every_view)
{
    record_two_scripts();
    cr_assert_str_eq(site_of(9000000, ""), "make (a.js)\n");
    cr_assert_str_eq(site_of(8000000, ""), "make (b.js)\n");
    cr_assert_str_eq(site_of(8000000, "--sites own"), "start\n");
    assert_contains(shell_ok("yprof report peak t.yprof | grep -A2 'Largest stacks'"),
                    "  make  a.js:1");
    cr_assert_str_eq(
        shell_ok("yprof query t.yprof '(function(s) return s[s.site - 1].wrapper and "
                 "s[s.site].name end)(trace.allocs:where{bytes=9000000}:at(1).stack)'"),
        "make\n");
    /* What the report says it has skipped is the site once it is kept. */
    char skipped[128] = "";
    sscanf(shell_ok("yprof query t.yprof 'trace:skipped_wrappers{\"make (a.js)\"}[1]'"),
           "%127[^\n]", skipped);
    char flag[160];
    snprintf(flag, sizeof flag, "--no-wrapper '%s'", skipped);
    assert_contains(site_of(9000000, flag), skipped);
    require_command("go");
    assert_contains(shell_ok("yprof export pprof t.yprof -o p.gz; go tool pprof -top -nodecount=1 "
                             "-sample_index=alloc_space p.gz | tail -1"),
                    "  make\n");
}

Test(jit, without_a_map_a_report_points_to_the_manual)
{
    record("", "$PROGRAMS/stacks_generated");
    assert_contains(shell_ok("yprof report hotspots t.yprof"), ADVICE);
    record("", "$PROGRAMS/stacks_two_calls");
    cr_assert_not(strstr(shell_ok("yprof report hotspots t.yprof"), ADVICE));
}

Test(jit, so_does_an_overview_that_leads_with_a_runtime)
{
    require_command("node");
    record("", "node " FIXTURES "/cart.js");
    assert_contains(shell_ok("yprof report t.yprof"), ADVICE);
}

Test(jit, java)
{
    require_command("javac");
    shell_ok("javac -d . " FIXTURES "/Cart.java");
    /* -Xbatch waits for each compilation, so that a busy machine does not delay them. */
    record_and_remove_map("--source malloc --source cpu",
                          "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
                          "-XX:+PreserveFramePointer -Xbatch -cp . Cart");
    cr_assert_gt(blocks_through(4008, "Cart.fill"), 2000);
    assert_contains(stacks_of(4008), ";[Interpreter];Cart.fill;");
    cr_assert_str_eq(hottest_function(), "Cart.spin\n");
    assert_int(
        shell_int(
            "yprof query t.yprof 'trace.allocs:where{site=\"Cart.fill\", bytes=4008}:count()'"),
        blocks_through(4008, "Cart.fill"));
    /* The first table has the few bytes that the JVM loses. */
    record("", "java -cp . Cart");
    assert_contains(shell_ok("yprof report t.yprof"), ADVICE);
}

#endif
