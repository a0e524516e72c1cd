/* The test's own process stands for the runtime: it writes the map, and holds the code. */
#include "support/shell.h"
#include "symbols/generated_code.h"
#include "symbols/jit_names.h"
#include "symbols/perf_map_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static yprof_names *names;
static generated_code *code;
static char path[64];
static _Alignas(4096) char memory[4096];

static void set_up(void)
{
    scratch();
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    memset(memory, 1, sizeof memory);
    names = names_new();
}

static void tear_down(void)
{
    generated_code_close(code);
    names_free(names);
    unlink(path);
}

TestSuite(perf_maps, .init = set_up, .fini = tear_down, .timeout = 120);

static void start(void)
{
    generated_code_close(code);
    code = generated_code_open(names, getpid(), 0, NULL);
}

static void append(const char *text)
{
    FILE *file = fopen(path, "a");
    fputs(text, file);
    fclose(file);
}

static void add_line(size_t offset, size_t size, const char *rest)
{
    char *line = yprof_format("%" PRIxPTR " %zx %s", (uintptr_t)memory + offset, size, rest);
    append(line);
    free(line);
}

static void add_jvm_line(size_t offset, const char *name)
{
    char *line =
        yprof_format("0x%016" PRIxPTR " 0x%016x %s\n", (uintptr_t)memory + offset, 256, name);
    append(line);
    free(line);
}

static void rounds(int count)
{
    while (count--)
        generated_code_begin_round(code);
}

static uint32_t run_at(size_t offset)
{
    return generated_code_location(code, (uintptr_t)memory + offset);
}

static void assert_name(uint32_t location_id, const char *expected)
{
    yprof_frame frame;
    names_frames(names, location_id, &frame, 1);
    cr_assert_str_eq(frame.function, expected, "\"%s\", not \"%s\"", frame.function, expected);
}

Test(perf_maps, without_a_map_all_frames_are_one)
{
    start();
    assert_name(run_at(1), "[jit]");
    assert_int(run_at(1), run_at(2));
    add_line(0, 16, "later\n");
    rounds(1);
    assert_name(run_at(1), "later");
}

Test(perf_maps, all_tiers_of_a_function_are_one_location)
{
    add_line(0, 16, "JS:~total /srv/cart.js:12:3\n");
    add_line(16, 16, "JS:*total /srv/cart.js:12:3\n");
    start();
    assert_int(run_at(1), run_at(31));
    assert_name(run_at(32), "[jit]");
}

Test(perf_maps, a_name_is_marked_while_its_code_may_be_the_old_one)
{
    add_line(0, 100, "old\n");
    start();
    const uint32_t before = run_at(70);
    add_line(0, 50, "left\n");
    add_line(50, 50, "right\n");
    add_line(50, 50, "right\n");
    rounds(1);
    assert_name(run_at(70), "right [uncertain]");
    rounds(1);
    assert_name(run_at(70), "right [uncertain]");
    rounds(1);
    assert_name(run_at(70), "right");
    assert_name(before, "old");
}

Test(perf_maps, a_late_line_names_only_code_that_is_still_there)
{
    add_line(0, 256, "half a li");
    start();
    const uint32_t kept = run_at(128);
    const uint32_t replaced = run_at(1024 + 128);
    assert_name(kept, "[jit]");
    memset(memory + 1024, 2, 256);
    append("ne\r\n");
    add_line(1024, 256, "newcomer\n");
    rounds(1);
    assert_name(kept, "half a line");
    assert_name(replaced, "[jit]");

    /* Its lines come late, so these frames may have run the next code already. */
    const uint32_t again = run_at(128);
    add_line(0, 256, "next\n");
    rounds(1);
    assert_name(again, "half a line [uncertain]");
    assert_name(kept, "half a line");
}

Test(perf_maps, a_dump_confirms_only_what_ran_before_it)
{
    append("");
    start();
    const uint32_t kept = run_at(128);
    const uint32_t flushed = run_at(1024 + 128);
    memset(memory + 1024, 2, 256);
    add_jvm_line(0, "int Cart.total()");
    add_jvm_line(1024, "void Cart.clear()");
    add_jvm_line(2048, "StubRoutines (1)");
    rounds(2);
    assert_name(kept, "Cart.total");
    assert_name(flushed, "[jit]");
    assert_name(run_at(2048), "[StubRoutines (1)]");
    const uint32_t later = run_at(128);
    assert_name(later, "Cart.total [uncertain]");

    cr_assert(truncate(path, 0) == 0);
    add_jvm_line(0, "int Cart.total()");
    rounds(1);
    assert_name(later, "Cart.total");
}

Test(perf_maps, a_child_doubts_what_its_parent_wrote_after_the_fork)
{
    add_line(0, 16, "before\n");
    start();
    generated_code *child = generated_code_open(names, 0, 0, code);
    add_line(16, 16, "after\n");
    generated_code_close(code);
    code = child;
    assert_name(run_at(0), "before");
    assert_name(run_at(16), "after [uncertain]");
}

Test(perf_maps, what_an_earlier_process_left_is_not_read)
{
    add_line(0, 16, "stale\n");
    shell_ok("touch -d '1 hour ago' %s", path);
    start();
    add_line(16, 16, "appended\n");
    rounds(1);
    assert_name(run_at(0), "[jit]");
    assert_name(run_at(16), "appended");

    cr_assert(truncate(path, 0) == 0);
    add_line(32, 16, "rewritten, and longer than the two lines that were there before it\n");
    rounds(1);
    assert_name(run_at(32), "rewritten, and longer than the two lines that were there before it");
}

Test(perf_maps, only_a_plain_file_counts)
{
    add_line(0, 16, "planted\n");
    shell_ok("mv %s map && ln -s $PWD/map %s", path, path);
    start();
    assert_name(run_at(0), "[jit]");
    shell_ok("rm %s && mkfifo %s", path, path);
    start();
    assert_name(run_at(0), "[jit]");
    shell_ok("rm %s && cp map %s && ln %s %s.link", path, path, path, path);
    start();
    shell_ok("rm %s.link", path);
    assert_name(run_at(0), "[jit]");
    start();
    assert_name(run_at(0), "planted");
}

Test(perf_maps, only_the_users_own_file_counts)
{
    add_line(0, 16, "planted\n");
    if (chown(path, 65534, 65534) != 0)
        cr_skip_test("only root can give a file away");
    start();
    assert_name(run_at(0), "[jit]");
}

Test(perf_maps, lines_may_hold_anything)
{
    append("\nzz 10 no address\n10\n10 20\n-1 5 sign\nffffffffffffffff 10 wraps\n");
    add_line(0, 0, "empty\n");
    add_line(16, 16, "\x1b[2Jescape\n");
    add_line(32, 16, "");
    shell_ok("head -c 200000 /dev/zero | tr '\\0' x >>%s", path);
    add_line(48, 16, "still the long line\n");
    add_line(64, 16, "last\n");
    start();
    assert_name(run_at(0), "[jit]");
    assert_name(run_at(16), "[2Jescape");
    assert_name(run_at(48), "[jit]");
    assert_name(run_at(64), "last");
    yprof_frame frame;
    names_frames(names, run_at(32), &frame, 1);
    cr_assert(strlen(frame.function) > 4000 && strlen(frame.function) < 4096);
}

Test(perf_maps, a_large_map_is_read_over_several_rounds)
{
    add_line(0, 16, "old\n");
    shell_ok("seq -f '1000 10 %%0100g' 100000 >>%s", path);
    add_line(0, 16, "new\n");
    start();
    assert_name(run_at(0), "old [uncertain]");
    rounds(3);
    assert_name(run_at(0), "new");
}

Test(perf_maps, the_forms_of_names)
{
    static const char *const cases[][2] = {
        {"JS:*get total /srv/my shop/cart.js:12:3", "get total|/srv/my shop/cart.js|12"},
        {"LazyCompile:~fill file:///srv/cart.mjs:7", "fill|/srv/cart.mjs|7"},
        {"JS:^isURL node:internal/url:763:15", "isURL|node:internal/url|763"},
        {"JS:+' /srv/cart.js:5:97", "(anonymous cart.js:5)|/srv/cart.js|5"},
        {"JS:decode-12-liftoff", "decode-12||0"},
        {"JS:~", "JS:~||0"},
        {"RegExp:a b.(c)", "RegExp:a b.(c)||0"},
        {"Builtin:ArrayForEach", "[Builtin:ArrayForEach]||0"},
        {"py::Cart.total:/srv/cart.py", "Cart.total|/srv/cart.py|0"},
        {"void java.nio.DirectByteBuffer.<init>(int, long[])",
         "java.nio.DirectByteBuffer.<init>||0"},
        {"instance class [a]A.B [shop] Shop.Cart`1[System.__Canon]::Total(bool)[QuickJitted]",
         "Shop.Cart`1[System.__Canon]::Total||0"},
        {"Shop.Cart:Fill (int)", "Shop.Cart:Fill||0"},
        {"(wrapper managed-to-native) Map`2<int, long>:Add (int,long)", "Map`2<int, long>:Add||0"},
        {"TRACE_1::cart.lua:3 (loop)", "TRACE_1::cart.lua:3 (loop)||0"},
    };
    for (size_t i = 0; i < YPROF_COUNT(cases); i++) {
        jit_name name = jit_name_parse(cases[i][0], false);
        char *found = yprof_format("%s|%s|%u", name.function, name.file, name.line);
        cr_assert_str_eq(found, cases[i][1], "%s gives %s", cases[i][0], found);
        free(found);
        jit_name_release(&name);
    }
}
