/* What the hooks see beside the heap cases, and what they say when they cannot. */
#include "heap_cases/sites.h"

#define RECORD "yprof record -q --force -o case.yprof "

enum { UNIT = 1 << 16 };

static const char *reasons(void)
{
    return shell_ok("yprof query case.yprof 'table.concat(trace:info().reasons, \"; \")'");
}

static void assert_complete(void)
{
    cr_assert(json_is_true(json_at(sites_of("case.yprof", "malloc"), "complete")), "%s", reasons());
}

static void assert_no_mappings(const char *program)
{
    shell_ok("GLIBC_TUNABLES=glibc.rtld.optional_static_tls=8192 " RECORD "-- \"$PROGRAMS/%s\"",
             program);
    const char *count = shell_ok("yprof query case.yprof 'trace:heap(\"mmap\"):count()'");
    cr_assert(strcmp(count, "0\n") == 0, "%s has mappings: %s", program, count);
}

Test(hooks, entries_of_every_shape_are_moved_or_left_alone)
{
    shell_ok(RECORD "-- \"$PROGRAMS/entry_shapes\"");
    assert_complete();
}

Test(hooks, other_memory_has_its_heaps)
{
    shell_ok(RECORD "-- \"$PROGRAMS/other_memory\"");
    const json_t *sites = sites_of("case.yprof", "mmap");
    assert_site(sites, "site_raw", 2, 5 * UNIT, UNIT);
    assert_int(shell_int("yprof query case.yprof "
                         "'trace:heap(\"mmap\"):where{site=\"site_raw\", carried=false}:count()'"),
               2);
    assert_site(sites, "site_zero", 1, 4 * UNIT, 4 * UNIT);
    assert_site(sites, "site_break", 2, 7 * UNIT, 6 * UNIT);
    assert_site(sites, "site_striped", 500, 500 * UNIT, 50 * UNIT);
    assert_site(sites, "site_guard", 0, 0, 0);
    assert_site(sites, "site_file", 0, 0, 0);
    sites = sites_of("case.yprof", "shared");
    assert_site(sites, "site_file", 2, 9 * UNIT, 2 * UNIT);
    assert_site(sites, "site_segment", 2, 6 * UNIT, 3 * UNIT);
}

Test(hooks, a_linked_in_allocators_mappings_are_not_the_programs)
{
    assert_no_mappings("jemalloc_static");
    assert_no_mappings("tcmalloc_static");
    assert_no_mappings("prefixed_jemalloc");
}

static void check_handlers(const char *launcher)
{
    shell_ok(RECORD "-- %s \"$PROGRAMS/handler_interrupts\"", launcher);
    assert_site(sites_of("case.yprof", "mmap"), "site_handler", 1000, 1000 * UNIT, 0);
    assert_site(sites_of("case.yprof", "malloc"), "site_interrupted", 200000, 400000000, 0);
    /* Also where a signal came during the moved instructions. */
    cr_assert_str_empty(shell("yprof export folded case.yprof --set heap=mmap | "
                              "grep site_handler | grep -v ';main;'")
                            .out);
    assert_complete();
}

Test(hooks, a_handlers_calls_are_its_own)
{
    check_handlers("");
    check_handlers("env LD_PRELOAD=libjemalloc.so.2");
}

Test(hooks, a_stripped_allocator_is_named_unless_it_has_a_debug_file)
{
    shell_ok("objcopy --only-keep-debug \"$PROGRAMS/jemalloc_static\" symbols && "
             "objcopy -S --add-gnu-debuglink symbols \"$PROGRAMS/jemalloc_static\" stripped");
    shell_ok(RECORD "-- ./stripped");
    assert_complete();
    /* Both have one build id. */
    const outcome run = shell("rm symbols && yprof record --force -o case.yprof -- "
                              "sh -c '\"$PROGRAMS/jemalloc_static\" && ./stripped'");
    assert_int(run.status, 0);
    assert_contains(run.err, "has jemalloc in stripped without its symbols");
    cr_assert_null(strstr(reasons(), "jemalloc_static"));
}

Test(hooks, an_inlined_allocator_is_named)
{
    shell_ok(RECORD "-- \"$PROGRAMS/inlined_allocator\"");
    assert_contains(reasons(), "calls its allocator past the hooks");
    assert_contains(shell_ok("yprof report leaks case.yprof"), "Lost bytes were not measured");
}

Test(hooks, an_allocator_that_a_hook_would_break_is_named)
{
    const outcome run = shell("yprof record -o case.yprof -- \"$PROGRAMS/leaf_allocator\"");
    assert_int(run.status, 0);
    assert_contains(run.err, "cannot be hooked: its malloc calls no library");
    cr_assert_null(strstr(run.err, "No leaks"), "%s", run.err);
}

Test(hooks, a_library_that_starts_before_the_hooks_is_named)
{
    shell_ok(RECORD "-- env LD_PRELOAD=\"$PROGRAMS/libstarts_first.so\" true");
    assert_contains(reasons(), "initfirst");
}

/* Each copy needs plans of its own, so the host's store of them fills up and starts again. */
Test(hooks, hundreds_of_allocators_come_and_go)
{
    shell_ok("for i in $(seq 600); do cp \"$PROGRAMS/libown_malloc.so\" $i.so; done; " RECORD
             "-- \"$PROGRAMS/own_malloc\" ./*.so");
    assert_site(sites_of("case.yprof", "malloc"), "site_own", 600, 60000, 60000);
    assert_complete();
}

Test(hooks, a_deleted_program_is_hooked)
{
    shell_ok("cp \"$PROGRAMS/jemalloc_static\" gone && " RECORD
             "-- sh -c 'exec 3<gone && rm gone && exec /proc/self/fd/3'");
    assert_contains(shell_ok("yprof query case.yprof 'trace.allocs:where{bytes = 4271}:count()'"),
                    "7\n");
    assert_complete();
}

/* As one that has been replaced on disk: the path leads yprof to some other file. */
Test(hooks, a_library_without_a_file_is_read_from_memory)
{
    shell_ok(RECORD "-- sh -c 'exec 9<\"$PROGRAMS/libown_malloc.so\"; "
                    "LD_PRELOAD=/dev/fd/9 exec \"$PROGRAMS/baseline\"'");
    assert_site(sites_of("case.yprof", "malloc"), "site_churn", 1000, 131000, 0);
    assert_complete();
}

Test(hooks, glib_is_told_to_call_malloc)
{
    cr_assert_str_eq(shell_ok("unset G_SLICE; " RECORD "-- printenv G_SLICE"), "always-malloc\n");
    cr_assert_str_eq(shell_ok("G_SLICE=debug-blocks " RECORD "-- printenv G_SLICE"),
                     "debug-blocks\n");
}

#define BY_NAME RECORD "--set malloc.hooks=names "

Test(hooks, names_do_where_code_cannot_be_changed)
{
    shell_ok(BY_NAME "-- \"$PROGRAMS/realloc_race\"");
    assert_site(sites_of("case.yprof", "malloc"), "site_grown", 80000, 200240000, 0);
    shell_ok(BY_NAME "-- \"$PROGRAMS/other_memory\"");
    assert_site(sites_of("case.yprof", "mmap"), "site_striped", 500, 500 * UNIT, 50 * UNIT);
    assert_complete();

    shell_ok(BY_NAME "-- \"$PROGRAMS/with_jemalloc\"");
    assert_contains(reasons(), "cannot be hooked by name");
    const outcome run = shell(BY_NAME "-- \"$PROGRAMS/jemalloc_static_early\"");
    assert_int(run.status, 125);
    assert_contains(run.err, "allocator linked in");
}
