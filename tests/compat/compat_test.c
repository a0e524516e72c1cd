/* What users made with release 0.1.0 gives the answers that it gave then. 0.1.0.tar.zst holds that
 * release's headers, plugins, stores and answers; make-archive.sh says how it was made. */
#include "support/shell.h"

#define HERE "\"$SOURCE/tests/compat\""
#define RELEASED_HEADERS "sdk/include"
#define CURRENT_HEADERS "\"$SOURCE/sdk/include\""

static void unpack(void)
{
    require_command("zstd");
    require_command("python3");
    shell_ok("tar --zstd -xf " HERE "/0.1.0.tar.zst");
}

TestSuite(compat, .init = unpack);

static void assert_same_answers(const char *group, const char *headers)
{
    shell_ok("bash " HERE "/questions.sh %s now %s", group, headers);
    shell_ok("python3 " HERE "/compare.py answers/%s now", group);
}

Test(compat, a_store_of_several_processes_with_malloc_and_mmap)
{
    assert_same_answers("heaps", "");
}

Test(compat, a_store_of_client_and_vulkan_frames)
{
    assert_same_answers("frames", "");
}

Test(compat, a_store_of_an_import)
{
    assert_same_answers("import", "");
}

Test(compat, the_stores_as_pprof_reads_them)
{
    require_command("go");
    assert_same_answers("pprof", "");
}

Test(compat, lua_reports)
{
    assert_same_answers("lua", "");
}

Test(compat, plugins_built_with_the_released_headers)
{
    assert_same_answers("plugins", RELEASED_HEADERS);
}

Test(compat, plugins_rebuilt_with_todays_headers)
{
    assert_same_answers("plugins", CURRENT_HEADERS);
}

Test(compat, a_client_built_with_the_released_headers)
{
    assert_same_answers("client", RELEASED_HEADERS);
}

Test(compat, a_client_rebuilt_with_todays_headers)
{
    assert_same_answers("client", CURRENT_HEADERS);
}

Test(compat, the_comparison_allows_additions_and_nothing_else)
{
    static const struct {
        const char *file, *released, *now;
        int status;
    } cases[] = {
        {"a.json", "{\"a\": [{\"b\": 1}]}", "{\"a\": [{\"b\": 1, \"c\": 2}], \"d\": 3}", 0},
        {"a.json", "{\"a\": [{\"b\": 1}]}", "{\"a\": [{\"b\": 2}]}", 1},
        {"a.json", "{\"a\": [{\"b\": null}]}", "{\"a\": [{}]}", 1},
        {"a.json", "[1]", "[1, 1]", 1},
        {"a.csv", "a,b\n1,2\n", "a,c,b\n1,3,2\n", 0},
        {"a.csv", "a,b\n1,2\n", "a,b\n1,3\n", 1},
        {"a.trace", "{\"traceEvents\": [{\"ts\": 1}]}", "{\"traceEvents\": [{}, {\"ts\": 1}]}", 0},
        {"a.trace", "{\"traceEvents\": [{\"ts\": 1}]}", "{\"traceEvents\": [{\"ts\": 2}]}", 1},
        {"a.txt", "1\n", "1\n2\n", 1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        shell_ok("rm -rf old new; mkdir old new; printf %%s '%s' >old/%s; printf %%s '%s' >new/%s",
                 cases[i].released, cases[i].file, cases[i].now, cases[i].file);
        assert_int(shell("python3 " HERE "/compare.py old new").status, cases[i].status);
    }
}
