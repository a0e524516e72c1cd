/* With default settings, every program here gives the figures in expected.tsv. */
#include <stdlib.h>

#include "heap_cases/sites.h"

static json_t *check_case(const char *name)
{
    /* A plugin with jemalloc in it needs more than the usual space for thread-local variables. */
    const outcome run = shell("export GLIBC_TUNABLES=glibc.rtld.optional_static_tls=8192; "
                              "ulimit -c 0; timeout -s KILL 60 yprof record -q -o case.yprof -- "
                              "\"$PROGRAMS/%s\"",
                              name);
    const char *rows = shell_ok("grep -w ^%s \"$SOURCE/tests/heap_cases/expected.tsv\"", name);
    json_t *sites = sites_of("case.yprof", "malloc");
    for (const char *row = rows; *row; row = strchr(row, '\n') + 1) {
        char site[64];
        int length = 0;
        cr_assert(sscanf(row, "%*s %63s%n", site, &length) == 1);
        char *rest = (char *)row + length;
        const int64_t allocations = strtoll(rest, &rest, 10);
        const int64_t bytes = strtoll(rest, &rest, 10);
        const int64_t leaked = strtoll(rest, &rest, 10);
        cr_assert(run.status == strtoll(rest, &rest, 10), "status %d: %s", run.status, run.err);
        assert_site(sites, site, allocations, bytes, leaked);
    }
    cr_assert(json_is_true(json_at(sites, "complete")), "%s", shell("yprof report case.yprof").out);
    return sites;
}

#define CASE(name)                                                                                 \
    Test(heap_cases, name)                                                                         \
    {                                                                                              \
        check_case(#name);                                                                         \
    }

CASE(abort_crash)
CASE(aligned_family)
CASE(baseline)
CASE(cancel_pending)
CASE(confined)
CASE(cross_thread_free)
CASE(ctor_dtor)
CASE(cxx_new)
CASE(daemon_closefds)
CASE(daemon_outlives)
CASE(deep_binding)
CASE(deep_recursion)
CASE(dlopen_same_addr)
CASE(early_calls)
CASE(exec_chain)
CASE(exit_raw)
CASE(failed_errno)
CASE(fork_no_exec)
CASE(fork_threads)
CASE(handler_allocates)
CASE(hidden_jemalloc)
CASE(inside_dlopen)
CASE(jemalloc_shared)
CASE(jemalloc_static)
CASE(jemalloc_static_cxx)
CASE(jemalloc_static_early)
CASE(jump_out)
CASE(locale_first)
CASE(lookalikes)
CASE(many_threads)
CASE(mimalloc_heaps)
CASE(mimalloc_texts)
CASE(new_edges)
CASE(other_bindings)
CASE(other_bindings_jemalloc)
CASE(plugin_new)
CASE(prefixed_jemalloc)
CASE(private_cxx)
CASE(probes_allocator)
CASE(realloc_edges)
CASE(realloc_race)
CASE(replaced_new)
CASE(segfault)
CASE(sigkill_self)
CASE(spawn_kinds)
CASE(stale_frames)
CASE(tcmalloc_static)
CASE(undumpable)
CASE(with_jemalloc)
CASE(with_mi_new)
CASE(with_mimalloc)
CASE(with_tcmalloc)
CASE(wrapped_malloc)

Test(heap_cases, peak_moment)
{
    const json_t *sites = check_case("peak_moment");
    assert_int(site_figure(sites, "site_phase_one", "peak"), 0);
    assert_int(site_figure(sites, "site_phase_two", "peak"), 3010001);
    assert_int(site_figure(sites, "site_resident", "peak"), 500009);
}
