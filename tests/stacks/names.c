#include "frames.h"

#define INLINED_PLACES                                                                             \
    "1 *;main@inlined.c:30;outer@inlined.c:18;middle@inlined.c:13\\*;innermost@inlined.c:8\\*"

static void build_inlined(const char *compiler)
{
    shell_ok("%s -O2 " FIXTURES "/inlined.c -o app", compiler);
}

static void assert_full_names(void)
{
    record("", "./app");
    assert_stack(places_of(4001), INLINED_PLACES);
    assert_stack(stacks_of(4002), "1 *;main;cloned");
    assert_stack(stacks_of(4003), "1 *;main;strdup");
}

static void assert_no_names(void)
{
    record("", "./app");
    assert_stack(places_of(4001), "1 app+0x*;app+0x*;app+0x*[0-9a-f]");
}

static void try_debug_formats(const char *compiler)
{
    static const char *const formats[] = {
        "-g",
        "-gdwarf-4",
        "-g -gz",
        "-g -Wl,--compress-debug-sections=zstd",
        "-g -gsplit-dwarf",
        "-gdwarf-4 -gsplit-dwarf",
        "-g -no-pie",
        "-g -Wl,--build-id=none",
        "-g -ffunction-sections -Wl,--gc-sections",
        "-g -Wl,-z,max-page-size=0x200000",
    };
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        shell_ok("%s -O2 %s -c " FIXTURES "/inlined.c && %s %s inlined.o -o app", compiler,
                 formats[i], compiler, formats[i]);
        record("", "./app");
        const char *places = places_of(4001);
        cr_assert(fnmatch(INLINED_PLACES "\n1\n", places, 0) == 0, "%s: %s", formats[i], places);
    }
    assert_full_names();
}

Test(names, gcc_debug_formats)
{
    try_debug_formats("gcc");
    build_inlined("gcc -g -flto");
    assert_full_names();
}

Test(names, clang_debug_formats)
{
    require_command("clang");
    try_debug_formats("clang");
}

static void assert_qualified(const char *compiler)
{
    shell_ok("%s -O2 -g " FIXTURES "/qualified.cpp -o app", compiler);
    record("", "./app");
    assert_stack(stacks_of(4001), "1 *;main;shop::open_doors;shop::(anonymous namespace)::clerk::"
                                  "serve;shop::basket<int>::label;shop::basket<int>::add");
    assert_stack(stacks_of(4002), "1 *;main;shop::open_doors;shop::open_doors::*::operator()");
    shell_ok("strip --strip-debug app");
    record("", "./app");
    assert_stack(places_of(4001), "1 *;main;shop::open_doors;shop::basket<int>::label");
}

Test(names, gcc_cpp)
{
    assert_qualified("g++");
}

Test(names, clang_cpp)
{
    require_command("clang++");
    assert_qualified("clang++");
}

Test(names, rust)
{
    require_command("rustc");
    shell_ok("rustc -O -g --crate-name app " FIXTURES "/crate.rs -o app");
    record("", "./app");
    assert_stack(places_of(4001), "1 *;app::main@crate.rs:19;*app::shop::Basket*::fill@crate.rs:12;"
                                  "*app::shop::Basket*::reserve@crate.rs:7\\*;*");
    shell_ok("yprof export folded t.yprof > folded && ! grep -E '::h[0-9a-f]{16}|_ZN|_RN' folded");
}

Test(names, system_debug_info_on_request)
{
    if (shell("dpkg -s libc6-dbg").status != 0)
        cr_skip_test("libc6-dbg is not installed");
    build_inlined("cc -g");
    record("", "./app");
    assert_stack(places_of(4003), "1 *;__libc_start_call_main;main@inlined.c:35;strdup");
    record("--debug-info", "./app");
    assert_stack(places_of(4003), "1 *;main@inlined.c:35;strdup@strdup.c:*");
}

Test(names, a_symbol_table_alone)
{
    build_inlined("cc");
    record("", "./app");
    assert_stack(places_of(4001), "1 _start;__libc_start_main;*;main;outer");
}

Test(names, never_the_nearest_symbol)
{
    build_inlined("cc -rdynamic -s");
    record("", "./app");
    assert_stack(places_of(4001), "1 *;main;app+0x*");
}

Test(names, an_address_is_what_addr2line_takes)
{
    build_inlined("cc -g");
    shell_ok("cp app full && strip app");
    assert_no_names();
    assert_contains(shell_ok("printf 0x%%x $(yprof query t.yprof 'trace.allocs:where{bytes = 4001}"
                             ":at(1).stack[1].address') | addr2line -e full"),
                    "inlined.c:8");
}

Test(names, mini_debug_info)
{
    build_inlined("cc");
    shell_ok("objcopy --only-keep-debug app symbols && xz symbols && strip app && "
             "objcopy --add-section .gnu_debugdata=symbols.xz app");
    record("", "./app");
    assert_stack(places_of(4001), "1 _start;__libc_start_main;*;main;outer");
    shell_ok(
        "truncate -s -40 symbols.xz && objcopy --update-section .gnu_debugdata=symbols.xz app");
    assert_no_names();
}

Test(names, a_mangled_name_of_any_length)
{
    record("", "\"$PROGRAMS/stacks_long_name\"");
    assert_stack(stacks_of(4001), "1 *;main;*table<column<0>, *, column<799> >::grow");
}

Test(names, two_builds_with_one_size_and_time)
{
    shell_ok("for name in apple melon; do cc -O2 -Donce=$name -Wl,--build-id=none " FIXTURES
             "/two_calls.c -o $name; touch -d @1 $name; done");
    record("", "sh -c 'cp -p apple app; ./app; cp -p melon app; ./app'");
    cr_assert_str_eq(shell_ok("yprof query t.yprof 'trace.allocs:where{bytes = 4003}"
                              ":select(\"site\")' --format csv | xargs"),
                     "site apple melon\n");
}

static void try_debug_link(const char *compiler)
{
    build_inlined(compiler);
    shell_ok("objcopy --only-keep-debug --compress-debug-sections app app.debug && strip app && "
             "objcopy --add-gnu-debuglink=app.debug app");
    assert_full_names();
    shell_ok("mkdir .debug && mv app.debug .debug");
    assert_full_names();
    shell_ok("%s -O2 " FIXTURES "/plugin.c -o .debug/app.debug", compiler);
    assert_no_names();
}

Test(names, debug_link_by_build_id)
{
    try_debug_link("cc -g -Wl,--build-id");
}

Test(names, debug_link_by_checksum)
{
    try_debug_link("cc -g -Wl,--build-id=none");
}

#define SERVED "served/buildid/0123456789abcdef"

/* The protocol is plain HTTP; debuginfod's own server cannot be kept to loopback. */
#define WITH_SERVER                                                                                \
    "rm -f log; timeout 60 python3 -u -m http.server -b 127.0.0.1 -d served 0 > log 2>&1 & "       \
    "trap \"kill $!\" EXIT; "                                                                      \
    "until port=$(grep -so 'port [0-9]*' log); do kill -0 $! || exit; sleep 0.02; done; "          \
    "export no_proxy=127.0.0.1 DEBUGINFOD_CACHE_PATH=$PWD/cache "                                  \
    "DEBUGINFOD_URLS=http://127.0.0.1:${port#port }; "

static const char *record_with_server(const char *prepare, const char *options)
{
    const outcome run =
        shell(WITH_SERVER "%s; yprof record -q --force -o t.yprof %s -- ./app", prepare, options);
    cr_assert(run.status == 0, "%s", run.err);
    return run.err;
}

Test(names, debuginfod)
{
    require_command("debuginfod-find");
    require_command("python3");
    build_inlined("cc -g -Wl,--build-id=0x0123456789abcdef");
    shell_ok("mkdir -p " SERVED " && cp app whole && strip app");
    assert_no_names();

    /* The server waits for ever to open a pipe. */
    assert_contains(record_with_server("mkfifo " SERVED "/debuginfo", ""), "gave up");

    record_with_server("mv whole " SERVED "/debuginfo", "--debug-info");
    assert_stack(places_of(4001), INLINED_PLACES);

    /* From the cache, and nobody is asked about the system's libraries. */
    record_with_server("true", "");
    assert_stack(places_of(4001), INLINED_PLACES);
    cr_assert_null(strstr(shell_ok("cat log"), "GET"));
}

Test(names, symbolize_asks_debuginfod)
{
    require_command("debuginfod-find");
    require_command("python3");
    build_inlined("cc -g -Wl,--build-id=0x0123456789abcdef");
    shell_ok("mkdir -p " SERVED " && cp app " SERVED "/debuginfo && strip app");
    record("", "./app");
    shell_ok(WITH_SERVER "yprof symbolize t.yprof");
    assert_stack(places_of(4001), INLINED_PLACES);
}

/* Sends the signal once the store shows the program's end, while its names never come. */
static outcome signal_during_naming(const char *signal)
{
    require_command("debuginfod-find");
    require_command("python3");
    build_inlined("cc -s -Wl,--build-id=0x0123456789abcdef");
    shell_ok("mkdir -p " SERVED " && mkfifo " SERVED "/debuginfo");
    return shell(
        AWAIT WITH_SERVER
        "ended() { yprof query t.yprof 'trace.processes:rows()[1].ending' | grep -q exited; }; "
        "yprof record -q -o t.yprof --debug-info -- ./app & "
        "await ended 2>/dev/null; status=$?; kill -%s $!; wait $!; exit $((status ? 1 : $?))",
        signal);
}

#define BLOCKS_OF_APP                                                                              \
    "yprof query t.yprof 'trace.allocs:where{bytes = {min = 4001, max = 4003}}:count()'"

Test(names, commits_go_on_during_naming)
{
    assert_int(signal_during_naming("KILL").status, 137);
    assert_int(shell_int(BLOCKS_OF_APP), 3);
}

Test(names, a_signal_ends_the_naming)
{
    assert_int(signal_during_naming("INT").status, 130);
    assert_int(shell_int(BLOCKS_OF_APP), 3);
    const char *overview = shell_ok("yprof report t.yprof");
    assert_contains(overview, "naming was interrupted");
    cr_assert_null(strstr(overview, "cut off"), "%s", overview);
}

Test(names, each_of_many_inlined_calls_has_its_line)
{
    shell_ok(
        "\"$SOURCE/tests/stacks/programs/inlined_calls.sh\" 2000 > big.c && cc -g big.c -o app");
    record("", "./app");
    assert_stack(places_of(100001), "1 *;main@big.c:5;allocate@big.c:3\\*");
    assert_stack(places_of(101000), "1 *;main@big.c:1004;allocate@big.c:3\\*");
    assert_stack(places_of(102000), "1 *;main@big.c:2004;allocate@big.c:3\\*");
}
