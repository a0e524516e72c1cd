/* The manual as an install has it. */
#include "support/shell.h"

#define MANUAL "prefix/share/doc/yprof"

static void install(void)
{
    shell_ok("flock \"$BUILD/cmake_install.cmake\" cmake --install \"$BUILD\" --prefix prefix");
}

TestSuite(installed, .init = install);

static const char *dead_links(const char *folder)
{
    return shell_ok("bash \"$SOURCE/tests/docs/dead-links.sh\" %s", folder);
}

Test(installed, the_manual_has_no_dead_link)
{
    cr_assert_str_empty(dead_links(MANUAL), "%s", dead_links(MANUAL));
    cr_assert_str_empty(dead_links("\"$SOURCE\""));
    cr_assert_str_empty(dead_links("\"$SOURCE/docs\""));

    write_file(MANUAL "/z.md",
               "## A `b`, c\n[1](#a-b-c) [2](#a) [3](gone.md) [4](store.md#gone)\n");
    cr_assert_str_eq(dead_links(MANUAL), "z.md: #a\nz.md: gone.md\nz.md: store.md#gone\n");
}

/* Runs the page's block that builds examples, with nothing but the install to go by. */
static void build_as_told(const char *page)
{
    shell_ok("sed -n '/^examples=/,/^```/p' " MANUAL "/%s | sed '$d' | "
             "PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig bash -e",
             page);
}

Test(installed, the_readmes_programs_build_and_give_its_answer)
{
    build_as_told("README.md");
    assert_contains(shell_ok("./server 4"), "served 3 of 4");
    assert_contains(shell_ok("prefix/bin/yprof record -q -o game.yprof -- ./slow_frame && "
                             "prefix/bin/yprof report slowest-frames game.yprof --set top=100"),
                    "load_chunk");
}

Test(installed, the_tutorials_server_builds_and_leaks)
{
    build_as_told("tutorial.md");
    assert_contains(shell_ok("prefix/bin/yprof record -q -o day.yprof -- ./server 400 && "
                             "prefix/bin/yprof report leaks day.yprof"),
                    "open_session");
}

Test(installed, cmake_builds_the_programs_too)
{
    shell_ok(
        "cmake -S prefix/share/yprof/examples/sdk -B out -DCMAKE_PREFIX_PATH=\"$PWD/prefix\" &&"
        "cmake --build out -t server slow_frame && test -x out/slow_frame");
    assert_contains(shell_ok("out/server 4"), "served 3 of 4");
}
