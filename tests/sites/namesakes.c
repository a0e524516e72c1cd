/* Functions of one name in different programs and files, and the lines of one function. */
#include "sites.h"

static void build(const char *program, int size)
{
    shell_ok(COMPILE "-DSIZE=%d -o %s " SOURCES "/main.c", size, program);
}

static void assert_row(json_t *rows, size_t index, const char *site, const char *column,
                       int64_t value)
{
    cr_assert_str_eq(json_text_at(json_array_get(rows, index), "site"), site);
    assert_int(json_int_at(json_array_get(rows, index), column), value);
}

static json_t *largest_sites(const char *flags)
{
    return json_at(shell_json("yprof report hotspots t.yprof --format json %s", flags),
                   "tables.sites_by_bytes");
}

Test(namesakes, in_two_programs_are_two_sites)
{
    build("server", 500000);
    build("client", 300000);
    shell_ok("cp client copy && yprof record -q -o t.yprof -- sh -c './server; ./client; ./copy'");
    assert_row(largest_sites(""), 0, "main (client)", "bytes", 600002);
    assert_row(largest_sites(""), 1, "main (server)", "bytes", 500001);
    assert_contains(
        shell_ok("yprof query t.yprof \"trace.allocs:tree('bytes', {inverted = true})\""),
        "main (server)");
    assert_int(site_bytes("main (server)", ""), 500001);
    assert_int(site_bytes("main", ""), 1100003);
    assert_int(shell_int("yprof query t.yprof \"trace.allocs:group 'site'"
                         ":where{site = {any = {'main'}}}:count()\" --format json"),
               2);
}

Test(namesakes, in_two_files_are_two_sites)
{
    shell_ok("mkdir net disk && size=1000; for file in net/util disk/util cache; do "
             "cp " SOURCES "/unit.c $file.c && " COMPILE
             "-DSIZE=$((size *= 2)) -c $file.c -o $file.o;"
             " done; " COMPILE "-DSIZE=1 -o app " SOURCES "/main.c *.o */*.o && "
             "yprof record -q -o t.yprof -- ./app");
    json_t *sites = largest_sites("");
    assert_row(sites, 0, "set_up (cache.c)", "bytes", 8000);
    assert_row(sites, 1, "set_up (disk/util.c)", "bytes", 4000);
    assert_row(sites, 2, "set_up (net/util.c)", "bytes", 2000);
    assert_row(sites, 3, "main", "bytes", 2);
}

Test(namesakes, are_matched_in_a_diff_where_one_store_has_only_one)
{
    build("server", 500000);
    build("client", 300000);
    shell_ok("yprof record -q -o one.yprof -- sh -c './server; true' && "
             "yprof record -q -o two.yprof -- sh -c './server; ./client; true'");
    static const char *const orders[] = {"one.yprof two.yprof", "two.yprof one.yprof"};
    for (size_t i = 0; i < 2; i++) {
        const char *changes = shell_ok("yprof diff %s --set top=100", orders[i]);
        assert_contains(changes, "main (client)");
        cr_assert(!strstr(changes, "main (server)") && !strstr(changes, "main\n"), "%s", changes);
    }
}

Test(lines, split_a_site_which_its_name_still_finds)
{
    build("server", 500000);
    shell_ok("yprof record -q -o t.yprof -- ./server");
    assert_row(largest_sites(""), 0, "main", "bytes", 500001);
    assert_row(largest_sites("--sites lines"), 0, "main:5", "bytes", 500000);
    assert_row(largest_sites("--sites lines"), 1, "main:6", "bytes", 1);
    assert_int(site_bytes("main", "--sites lines"), 500001);
}

Test(namesakes, lambdas_of_one_function_stay_apart)
{
    shell_ok("c++ -g -O2 -o lambdas " SOURCES
             "/lambdas.cpp && yprof record -q -o t.yprof -- ./lambdas");
    assert_int(
        shell_int("yprof query t.yprof 'trace.allocs:through(\"lambda\"):group(\"site\"):count()'"),
        2);
}
