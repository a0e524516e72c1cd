/* Which frames are skipped, and the options that change that. */
#include "trace/wrappers.h"

#include "sites.h"

static void record_wrapped(const char *compiler_flags)
{
    shell_ok(COMPILE "%s -o wrapped " SOURCES
                     "/wrapped.c && yprof record -q -o t.yprof -- ./wrapped",
             compiler_flags);
}

static json_t *report(const char *arguments)
{
    return shell_json("yprof report %s --format json", arguments);
}

Test(wrappers, are_told_by_their_names)
{
    static const struct {
        const char *name;
        name_kind kind;
    } cases[] = {
        {"operator new(unsigned long)", NAME_STANDARD},
        {"<i32 as alloc::string::ToString>::to_string", NAME_STANDARD},
        {"os::malloc(unsigned long, MEMFLAGS)", NAME_KNOWN},
        {"Node::operator new(unsigned long)", NAME_KNOWN},
        {"palloc0", NAME_KNOWN},
        {"AllocSetAlloc", NAME_KNOWN},
        {"QList<QString>::append(QString const&)", NAME_KNOWN},
        {"QUtf8::convertFromUnicode", NAME_KNOWN},
        {"AllocateHeap", NAME_KNOWN},
        {"std::fs::read_to_string::inner", NAME_STANDARD},
        {"ggc_malloc.part.0", NAME_LIKE_MALLOC},
        {"malloc_or_die", NAME_LIKE_MALLOC},
        {"(anonymous namespace)::CheckedRealloc(void*, std::size_t)", NAME_LIKE_MALLOC},
        {"Arena<a::b>::allocateAligned(unsigned long)", NAME_LIKE_ALLOC},
        {"pool_alloc0", NAME_LIKE_ALLOC},
        {"alloc_node", NAME_PLAIN},
        {"malloc_stats", NAME_PLAIN},
        {"prealloc", NAME_PLAIN},
        {"Pool::deallocate(void*)", NAME_PLAIN},
        {"parse(os::malloc)", NAME_PLAIN},
        {"__", NAME_PLAIN},
    };
    for (size_t i = 0; i < YPROF_COUNT(cases); i++)
        cr_expect_eq(kind_of_name(cases[i].name), cases[i].kind, "%s", cases[i].name);
}

Test(wrappers, are_judged_without_their_marks)
{
    yprof_names *names = names_new();
    cr_assert(wraps_by_default(names_verdict(names, names_intern(names, "xmalloc [tail call]"))));
    cr_assert_not(wraps_by_default(names_verdict(names, names_intern(names, "f [or xmalloc]"))));
    names_free(names);
}

Test(wrappers, of_a_program_are_skipped_and_those_that_work_are_not)
{
    record_wrapped("");
    assert_int(site_bytes("first", ""), 33000);
    assert_int(site_bytes("third", ""), 11000);
    assert_int(site_bytes("node_alloc", ""), 3 * 48);
    assert_int(site_bytes("matrix_alloc", ""), 3 * 16 + 600);
    assert_int(site_bytes("allocate_table", ""), 60);
    assert_int(site_bytes("try_out_malloc", ""), 70);
    assert_contains(shell_ok("yprof report peak t.yprof"),
                    "Skipped as wrappers: foo_zalloc, heap_alloc; --no-wrapper NAME undoes it.");
}

Test(wrappers, are_the_same_in_stacks_and_exports)
{
    record_wrapped("");
    json_t *stack = json_at(report("peak t.yprof"), "tables.stacks.0.stack");
    cr_assert(json_is_true(json_at(stack, "0.wrapper")) &&
              json_is_true(json_at(stack, "1.wrapper")));
    cr_assert(json_is_false(json_at(stack, "2.wrapper")));
    const char *in_pprof = "yprof export pprof t.yprof %s | gunzip | grep -ac foo_malloc || true";
    assert_int(shell_int(in_pprof, ""), 0);
    assert_int(shell_int(in_pprof, "--no-wrapper foo_malloc"), 1);
    assert_contains(shell_ok("yprof export csv t.yprof --sites lines"), ",node_alloc:26,");
}

Test(wrappers, can_be_kept_and_a_later_flag_wins)
{
    record_wrapped("");
    assert_int(site_bytes("foo_zalloc", "--no-wrapper foo_zalloc"), 60000);
    assert_int(site_bytes("first", "--no-wrapper foo_zalloc"), 3000);
    assert_int(site_bytes("foo_malloc", "--no-wrapper '*'"), 60000);
    assert_int(site_bytes("first", "--no-wrapper '*' --wrapper 'foo_*'"), 30000);
    cr_assert_null(strstr(shell_ok("yprof report peak t.yprof --no-wrapper '*'"), "Skipped"));
}

Test(wrappers, without_names_are_found_from_the_trace)
{
    record_wrapped("-s");
    json_t *sites = json_at(report("peak t.yprof --set top=20"), "tables.sites");
    const char *made_by = "yprof query t.yprof \"trace.allocs:where{bytes = {any = {%s}}}"
                          ":group 'site':count()\" --format json";
    cr_assert_gt(json_array_size(sites), 3);
    assert_int(shell_int(made_by, "3000, 2000, 1000"), 3);
    assert_int(shell_int(made_by, "48"), 1);
    assert_int(shell_int(made_by, "300, 200, 100"), 1);
}

/* Alone, the short run shows too little to tell the wrappers. */
Test(wrappers, agree_between_the_stores_of_a_diff)
{
    record_wrapped("");
    shell_ok("yprof record -q -o short.yprof -- ./wrapped short");
    cr_assert_str_eq(json_text_at(report("peak short.yprof"), "tables.sites.0.site"), "foo_malloc");
    const char *grown = shell_ok("yprof diff short.yprof t.yprof --format json");
    assert_contains(grown, "\"second\"");
    cr_assert(!strstr(grown, "\"site\": \"foo_malloc\"") && !strstr(grown, "\"site\": \"first\""));
    cr_assert_null(
        strstr(shell_ok("yprof diff t.yprof short.yprof --format json"), "\"site\": \"first\""));
}

Test(wrappers, include_the_containers_of_glib_and_obstacks)
{
    static const char *const users[] = {"fill_string", "fill_obstack", "fill_table", "fill_array"};
    shell_ok(COMPILE "-o containers " SOURCES "/containers.c $(pkg-config --cflags --libs glib-2.0)"
                     " && yprof record -q -o t.yprof -- ./containers");
    json_t *sites = json_at(report("peak t.yprof"), "tables.sites");
    for (size_t i = 0; i < YPROF_COUNT(users); i++)
        cr_assert_str_eq(json_text_at(json_array_get(sites, i), "site"), users[i]);
}

Test(wrappers, include_the_standard_library_of_cpp_whether_inlined_or_not)
{
    for (int level = 0; level <= 2; level += 2) {
        shell_ok("c++ -g -O%d -pthread -o standard " SOURCES "/standard.cpp && "
                 "yprof record -qf -o t.yprof -- ./standard",
                 level);
        cr_assert_str_eq(shell_ok("yprof query t.yprof 'trace.allocs:except{thread = \"main\"}"
                                  ":group(\"site\"):sort(\"site\"):select(\"site\")' --format csv"),
                         "site\nopen_file\nsort_numbers\n");
    }
}

Test(own_code, takes_the_site_out_of_libraries_and_changes_no_figure)
{
    record_wrapped("");
    const char *buffer = "yprof query t.yprof \"trace.allocs:through 'puts':group 'site'\" %s";
    cr_assert_null(strstr(shell_ok(buffer, ""), "main"));
    assert_contains(shell_ok(buffer, "--sites own"), "main");
    assert_int(site_bytes("first", "--sites own"), 33000);
    assert_int(site_bytes("second", "--sites own=second"), 22000 + 48 + 216 + 20);
    /* A stack without any such frame keeps its usual site. */
    assert_int(site_bytes("first", "--sites own=second"), 33000);
    assert_int(json_int_at(report("leaks t.yprof --sites own"), "values.leaked_bytes"),
               json_int_at(report("leaks t.yprof"), "values.leaked_bytes"));
}

Test(site_rules, of_a_session_stay_in_the_store)
{
    shell_ok(COMPILE "-o wrapped " SOURCES "/wrapped.c");
    write_file("s.lua", "local yp = require 'yprof'\n"
                        "return yp.session { run = { './wrapped' }, sites = { 'lines' },\n"
                        "  no_wrappers = { 'heap_alloc' },\n"
                        "  sinks = { yp.sink 'lmdb' { path = 't.yprof' } } }");
    shell_ok("yprof-host -c s.lua");
    assert_int(site_bytes("heap_alloc:20", ""), 6000);
    assert_int(site_bytes("heap_alloc:20", "--sites default"), 0);
    assert_int(site_bytes("heap_alloc", "--sites default"), 6000);
    const outcome refused = shell("yprof report t.yprof --sites mine");
    assert_int(refused.status, 2);
    assert_contains(refused.err, "unknown kind of site \"mine\"; valid: own,");
}

Test(redis, has_its_strings_as_top_sites_and_no_wrapper)
{
    require_command("redis-server");
    write_file("drive.sh", AWAIT "trap 'redis-cli -s r.sock shutdown nosave' EXIT\n"
                                 "await redis-cli -s r.sock ping || exit\n"
                                 "redis-benchmark -s r.sock -q -c 4 -P 16 -t set,get -n 10000 "
                                 "-r 100000000 -d 500\n");
    shell_ok("bash drive.sh > log 2>&1 & yprof record -q -o t.yprof -- redis-server --port 0 "
             "--unixsocket r.sock --save '' > redis.log && wait $!");
    cr_assert_str_eq(json_text_at(report("peak t.yprof"), "tables.sites.0.site"), "_sdsnewlen");
    assert_int(shell_int("yprof query t.yprof \"trace.allocs:group 'site':top(10, 'count')"
                         ":where{site = {contains = 'alloc'}}:count()\" --format json"),
               0);
    assert_contains(shell_ok("yprof report t.yprof"), "Skipped as wrappers: zmalloc");
    assert_contains(json_text_at(report("peak t.yprof --no-wrapper '*'"), "tables.sites.0.site"),
                    "zmalloc");
}
