/* Programs without their names, and how they get them afterwards. */
#include "frames.h"

#define TWO_CALLS FIXTURES "/two_calls.c"
#define SYMBOLIZE "DEBUGINFOD_URLS= yprof symbolize t.yprof "

static const char *all_places(void)
{
    return shell_ok("for bytes in 4001 4002 4003; do yprof query t.yprof \"dofile("
                    "'$SOURCE/tests/stacks/frames.lua')(trace, $bytes, true)\"; done");
}

/* Records the program whole and then stripped, and returns the places of the first. The debug file
 * is left in hidden/. */
static const char *record_both(const char *source)
{
    shell_ok("cc -O2 -g -Wl,--build-id=0x0123456789abcdef %s -o app", source);
    record("", "./app");
    const char *whole = all_places();
    shell_ok("mkdir hidden; objcopy --only-keep-debug app hidden/any_name; strip app");
    record("", "./app");
    cr_assert_str_neq(all_places(), whole);
    return whole;
}

Test(stripped, a_function_without_a_name_is_one_site)
{
    record_both(TWO_CALLS);
    const char *sites = "yprof query t.yprof 'trace.allocs:where{bytes = {min = 4001, max = %d}}"
                        ":group(\"site\"):count()'";
    assert_int(shell_int(sites, 4002), 1);
    assert_int(shell_int(sites, 4003), 2);
}

Test(stripped, reports_say_how_to_get_the_names)
{
    record_both(TWO_CALLS);
    assert_contains(shell_ok("yprof report peak t.yprof | xargs -d'\\n'"),
                    "app lacks names. Install debug symbols or set DEBUGINFOD_URLS, then run: "
                    "yprof symbolize t.yprof");
    assert_contains(shell_ok(SYMBOLIZE), "/app (build id 0123456789abcdef)");
    shell_ok(SYMBOLIZE "--debug-dir hidden && ! yprof report peak t.yprof | grep symbolize");
}

Test(stripped, symbolizing_equals_recording_with_the_files)
{
    const char *whole = record_both(FIXTURES "/inlined.c");
    const char *rows =
        "yprof query t.yprof 'trace.allocs:select(\"time\", \"bytes\", \"lifetime\")'";
    const char *before = shell_ok("%s", rows);
    shell_ok("rm app; chmod 640 t.yprof; " SYMBOLIZE "--debug-dir hidden");
    cr_assert_str_eq(all_places(), whole);
    cr_assert_str_eq(shell_ok("%s", rows), before);
    cr_assert_str_eq(shell_ok("stat -c %%a t.yprof; ls -A"), "640\nhidden\nt.yprof\n");
    assert_contains(shell_ok(SYMBOLIZE), "No address gained");
    cr_assert_str_eq(all_places(), whole);
}

Test(stripped, a_function_that_a_tail_call_left_is_named_too)
{
    const char *whole = record_both(FIXTURES "/tail_calls.c");
    shell_ok(SYMBOLIZE "--debug-dir hidden/any_name");
    cr_assert_str_eq(all_places(), whole);
}

Test(stripped, many_addresses_are_named_in_slices)
{
    const char *lines = "yprof query t.yprof 'trace.allocs:where{bytes = {min = 100001}}"
                        ":select(\"bytes\", \"stack\")' --format json";
    shell_ok("sh " FIXTURES "/inlined_calls.sh 1000 > calls.c && cc -g -Wl,--build-id calls.c -o "
             "whole && cp whole app");
    record("", "./app");
    const char *whole = shell_ok("%s", lines);
    assert_contains(whole, "\"line\": 1004");
    shell_ok("strip app");
    record("", "./app");
    shell_ok(SYMBOLIZE "--debug-dir whole");
    cr_assert(strcmp(shell_ok("%s", lines), whole) == 0);
}

Test(stripped, from_another_systems_root_with_dwz)
{
    require_command("dwz");
    const char *whole = record_both(FIXTURES "/inlined.c");
    shell_ok("set -e; debug=root/usr/lib/debug; mkdir -p $debug/.build-id/01 $debug/.dwz; rm app; "
             "cp hidden/any_name twin; "
             "dwz -m $debug/.dwz/common -M /usr/lib/debug/.dwz/common hidden/any_name twin; "
             "mv hidden/any_name $debug/.build-id/01/23456789abcdef.debug; cp t.yprof first");
    shell_ok(SYMBOLIZE "--sysroot root");
    cr_assert_str_eq(all_places(), whole);
    shell_ok("cp first t.yprof; " SYMBOLIZE "--debug-dir root");
    cr_assert_str_eq(all_places(), whole);
}

Test(stripped, another_build_gives_no_names)
{
    record_both(TWO_CALLS);
    shell_ok("cp t.yprof before; cc -O1 -g " TWO_CALLS " -o app; " SYMBOLIZE "--debug-dir app; "
             "cmp before t.yprof");
}

Test(stripped, a_store_that_cannot_be_named_is_unchanged)
{
    record_both(TWO_CALLS);
    shell_ok("cp t.yprof before");
    assert_contains(shell(SYMBOLIZE "--debug-dir absent").err, "cannot read absent");
    assert_contains(shell(SYMBOLIZE "--sysroot app").err, "app is not a folder");
    const outcome full = shell("ulimit -f 8; " SYMBOLIZE "--debug-dir hidden");
    assert_int(full.status, 2);
    assert_contains(full.err, "t.yprof is unchanged");
    cr_assert_str_eq(shell_ok("cmp before t.yprof; ls -A"), "app\nbefore\nhidden\nt.yprof\n");
    assert_contains(
        shell("yprof record -q -f -o t.yprof -- sh -c 'yprof symbolize t.yprof; true'").err,
        "still being recorded");
    assert_contains(
        shell("zstd -qdf \"$SOURCE/tests/store/format-1.yprof.zst\" -o t.yprof; " SYMBOLIZE).err,
        "has no build ids");
}

Test(stripped, build_ids_reach_scripts_and_pprof)
{
    record_both(TWO_CALLS);
    cr_assert_str_eq(shell_ok("yprof query t.yprof "
                              "'trace.allocs:where{bytes = 4001}:at(1).stack[1].build_id'"),
                     "0123456789abcdef\n");
    require_command("go");
    assert_contains(shell_ok("yprof export pprof t.yprof -o p.gz; go tool pprof -top p.gz"),
                    "Build ID: 0123456789abcdef");
}

Test(stripped, a_diff_merges_unnamed_sites_only_between_builds_and_says_so)
{
    shell_ok("cc -O2 -s -Wl,--build-id " TWO_CALLS " -o app");
    record("", "./app");
    shell_ok("mv t.yprof old.yprof");
    record("", "sh -c './app; ./app'");
    assert_int(shell_int("yprof diff old.yprof t.yprof --format json | "
                         "grep -o 'app+0x[0-9a-f]*' | sort -u | wc -l"),
               2);
    shell_ok("cc -O1 -s -Wl,--build-id " TWO_CALLS " -o app");
    record("", "sh -c './app; ./app'");
    const char *diff = shell_ok("yprof diff old.yprof t.yprof | xargs -d'\\n'");
    assert_contains(diff, "app (unnamed)");
    assert_contains(diff, "cannot be matched between builds");
    assert_contains(diff, "yprof symbolize on both stores");
}
