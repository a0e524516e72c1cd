/* Modules that go away, and files that change, before the host has named their addresses. */
#include "frames.h"

#define LOADER "$PROGRAMS/stacks_loader "

static void build_plugins(const char *options)
{
    static const char command[] = "cc -O2 -g -shared -fPIC " FIXTURES "/plugin.c";
    shell_ok("%s %s -DNAME=plugin_a -DPADDING=256 -o a.so && "
             "%s %s -DNAME=plugin_b -DPADDING=2048 -o b.so",
             command, options, command, options);
}

static void assert_a_then_b(void)
{
    assert_stack(places_of(4001), "1 *;call@*;plugin_a@plugin.c:21;private_helper@plugin.c:14");
    assert_stack(places_of(4002), "1 *;call@*;plugin_b@plugin.c:21;private_helper@plugin.c:14");
}

static void assert_same_address(const char *addresses)
{
    const size_t line = strcspn(addresses, "\n") + 1;
    cr_assert(strncmp(addresses, addresses + line, line) == 0, "%s", addresses);
}

Test(unloading, replaced_at_the_same_address)
{
    build_plugins("");
    assert_same_address(
        record_checked(LOADER "load ./a.so call plugin_a unload usual load ./b.so call plugin_b"));
    assert_a_then_b();
    assert_same_address(
        record_checked(LOADER "load ./a.so call plugin_a unload libc load ./b.so call plugin_b"));
    assert_a_then_b();
}

Test(unloading, a_remembered_stack_goes_with_its_module)
{
    build_plugins("");
    shell_ok("cc -O2 -g -shared -fPIC " FIXTURES "/plugin.c -DNAME=plugin_b -DPADDING=256 -o b.so");
    assert_same_address(record(
        "", LOADER "repeats 1000 load ./a.so call plugin_a unload libc load ./b.so call plugin_b"));
    assert_stack(stacks_of(4001), "1000 *;call;plugin_a;private_helper");
    assert_stack(stacks_of(4002), "1000 *;call;plugin_b;private_helper");
}

Test(unloading, replaced_while_only_some_allocations_are_sampled)
{
    /* Blocks this large are always sampled, and the loader's hardly ever. */
    build_plugins("-DSCALE=65536");
    record("--sample 4MiB",
           LOADER "load ./a.so call plugin_a unload usual load ./b.so call plugin_b");
    assert_stack(stacks_of(4001 << 16), "* *;call;plugin_a;private_helper");
    assert_stack(stacks_of(4002 << 16), "* *;call;plugin_b;private_helper");
}

Test(unloading, while_other_threads_load_and_fork)
{
    build_plugins("");
    record_checked("$PROGRAMS/stacks_churn");
    assert_stack(stacks_of(4001), "300 *;keep_loading;plugin_a;private_helper");
    assert_stack(stacks_of(4002), "300 *;keep_loading;plugin_b;private_helper");
    assert_stack(stacks_of(4004), "50 _start;*;main;run_child");
}

Test(unloading, a_file_too_large_to_copy_is_rewritten)
{
    build_plugins("");
    shell_ok("truncate -s 20M a.so b.so && cp a.so first.so");
    record("", "sh -c '" LOADER "load ./a.so call plugin_a; cp b.so a.so; cp first.so a.so; " LOADER
               "load ./a.so call plugin_a call main'");
    cr_assert_null(strstr(stacks_of(4001), "plugin_b"));

    /* A look-up during the rewrite may cost names, so this time the rewrite waits for the first. */
    shell_ok(
        AWAIT
        "rm t.yprof; DEBUGINFOD_URLS= yprof record -q -o t.yprof -- sh -c '" LOADER
        "load ./a.so call plugin_a; until [ -e named ]; do sleep 0.05; done; "
        "cp b.so a.so; cp first.so a.so; " LOADER "load ./a.so call plugin_a call main' & "
        "await yprof query t.yprof 'assert(trace.allocs:through(\"private_helper\"):at(1)).bytes'; "
        "seen=$?; touch named; wait $! && exit $seen");
    cr_assert_null(strstr(stacks_of(4001), "plugin_b"));
    assert_contains(places_of(4001), ";main@plugin.c:26;plugin_a@");
}

Test(unloading, by_libc_itself)
{
    record_checked("$PROGRAMS/stacks_charsets");
    static const char *const modules[] = {"UTF-16.so", "UTF-32.so", "UNICODE.so", "UTF-7.so"};
    for (size_t i = 0; i < sizeof modules / sizeof *modules; i++)
        assert_int(
            shell_int("yprof query t.yprof 'trace.allocs:through(\"%s\"):count()'", modules[i]),
            10);
}

static void try_rebuilding(const char *options)
{
    build_plugins(options);
    record("", LOADER "load ./a.so call plugin_a unload usual overwrite-with b.so "
                      "load ./a.so call plugin_b unload usual remove a.so");
    assert_a_then_b();

    /* The file at the path is another before the first allocation. */
    build_plugins(options);
    record("", LOADER "load ./a.so replace-with b.so call plugin_a");
    assert_stack(stacks_of(4001), "1 *;call;plugin_a;*");
}

Test(unloading, rebuilt_with_build_ids)
{
    try_rebuilding("-Wl,--build-id");
}

Test(unloading, rebuilt_without_build_ids)
{
    try_rebuilding("-Wl,--build-id=none");
}

Test(unloading, removed_just_before_the_process_ends)
{
    build_plugins("");
    record("",
           LOADER "load ./a.so call plugin_a remove a.so load ./b.so call plugin_b remove b.so");
    assert_a_then_b();
}

Test(unloading, removed_before_its_first_allocation)
{
    build_plugins("");
    record("", LOADER "load ./a.so remove a.so call plugin_a");
    assert_stack(stacks_of(4001), "1 *;call;plugin_a;*");
}

Test(unloading, removed_and_gone_before_the_host_looks)
{
    build_plugins("");
    /* The program stops the host, which goes on when the program has ended. */
    shell_ok("cc -O2 -shared -fPIC -x c - -o stop.so <<'END'\n"
             "#include <signal.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
             "void stop(void) { kill(atoi(getenv(\"HOST\")), SIGSTOP); }\nEND");
    shell_ok("(export HOST=$BASHPID; DEBUGINFOD_URLS= exec yprof record -q -o t.yprof -- sh -c '"
             "\"$0\" load ./stop.so call stop load ./a.so call plugin_a remove a.so; "
             "kill -CONT $HOST' " LOADER ") & wait -f $!");
    assert_stack(stacks_of(4002), "1 *;call;plugin_a;a.so+0x*");
}

Test(unloading, loaded_by_a_relative_path_before_a_chdir)
{
    build_plugins("");
    record("", LOADER "load ./a.so enter / call plugin_a");
    assert_stack(places_of(4001), "1 *;plugin_a@plugin.c:21;private_helper@plugin.c:14");
}

Test(unloading, a_program_that_is_rebuilt_between_runs)
{
    shell_ok("for name in first second; do cc -O2 -g -DNAME=$name -DPADDING=256 " FIXTURES
             "/plugin.c -o $name; done");
    record("", "sh -c 'cp first app && ./app && cp second app && ./app && rm app'");
    assert_contains(stacks_of(4001), ";main;first;private_helper\n");
    assert_contains(stacks_of(4001), ";main;second;private_helper\n");
}

Test(unloading, many_programs_with_few_descriptors)
{
    shell_ok("cc -O2 -g " FIXTURES "/plugin.c -o app && ulimit -n 200 && "
             "DEBUGINFOD_URLS= yprof record -q -o t.yprof -- "
             "sh -c 'for i in $(seq 300); do ln app app$i && ./app$i; done; ./app1'");
    assert_stack(places_of(4001), "301 *;plugin_a@plugin.c:21;private_helper@plugin.c:14");
}
