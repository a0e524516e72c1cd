/* Sampling, the mmap heap, and real programs beside another profiler. */
#include <math.h>

#include "recording/commands.h"

TestSuite(heaps, .timeout = 300);

enum { UNIT = 1 << 16, INTERVAL = 4096, SEEDS = 5 };

static void check_mappings(const char *launcher)
{
    shell_ok(RECORD "-- %s \"$PROGRAMS/mappings\"", launcher);
    const json_t *sites = sites_of("t.yprof", "mmap");
    assert_site(sites, "site_whole", 2, 8 * UNIT, 5 * UNIT);
    assert_site(sites, "site_split", 1, 10 * UNIT, 6 * UNIT);
    assert_site(sites, "site_moved", 2, 102 * UNIT, 100 * UNIT);
    assert_site(sites, "site_covered", 1, 4 * UNIT, 3 * UNIT);
    assert_site(sites, "site_reserved", 0, 0, 0);
    assert_site(sites, "site_opened", 4, 13 * UNIT, 6 * UNIT);
    assert_int(query_int("trace:heap(\"mmap\"):where{carried=false}:count()"), 10);
}

Test(heaps, mappings_are_the_programs_own)
{
    check_mappings("");
    check_mappings("env LD_PRELOAD=libjemalloc.so.2");
    check_mappings("env LD_PRELOAD=libtcmalloc_minimal.so.4");
    check_mappings("env LD_PRELOAD=libmimalloc.so.2");
}

/* Returns whether the host paired on a thread of its own. */
static bool check_busy_threads(int threads)
{
    char *rest = NULL;
    const int64_t rounds =
        strtoll(shell_ok(RECORD "-- \"$PROGRAMS/busy_threads\" %d", threads), &rest, 10);
    const json_t *sites = sites_of("t.yprof", "malloc");
    assert_site(sites, "site_traded", rounds, rounds * 24, 512 * 24);
    assert_site(sites, "site_grown", rounds / 4, rounds / 8 * 1010, 0);
    assert_site(sites, "site_branching", rounds / 64, rounds / 64 * 3, rounds / 64 * 3);
    assert_site(sites_of("t.yprof", "mmap"), "site_mapped", rounds / 4096, rounds / 4096 * UNIT, 0);
    assert_int(query_int("trace.allocs:where{site=\"site_branching\"}:group(\"stack\"):count()"),
               rounds / 64);
    assert_complete();
    return strtol(rest, NULL, 10);
}

Test(heaps, busy_threads_are_exact_with_a_thread_for_the_pairing)
{
    assert_int(check_busy_threads(16), shell_int("nproc") > 1);
}

/* With a third processor, that depends on whether it outruns the host. */
Test(heaps, one_busy_thread_starts_no_thread_for_the_pairing_on_two_processors)
{
    cr_assert(!check_busy_threads(1) || shell_int("nproc") > 2);
}

typedef struct pattern {
    const char *site;
    double count;
    int64_t bytes;
    bool leaked;
} pattern;

static const pattern patterns[] = {
    {"site_tiny", 2000000, 8},          {"site_empty", 2000000, 0},
    {"site_huge", 100, 1 << 20},        {"site_small_beat", 100000, 96},
    {"site_large_beat", 100000, 4000},  {"site_grown", 16000, 2000},
    {"site_leaked", 16000, 1000, true}, {"site_short_thread", 1000, 1500},
    {"site_forked", 100, 1500},
};

/* Of one block's weight: it is picked with some chance, and its weight is rounded at random. */
static double variance(int64_t bytes)
{
    const double chance = -expm1(-(double)(bytes + 1) / INTERVAL);
    const double fraction = fmod(1 / chance, 1);
    return 1 / chance - 1 + chance * fraction * (1 - fraction);
}

static void check_estimates(const char *launcher)
{
    const json_t *runs[SEEDS];
    for (int seed = 0; seed < SEEDS; seed++) {
        shell_ok(RECORD "--sample %d --set malloc.seed=%d -- %s \"$PROGRAMS/sampled\"", INTERVAL,
                 seed, launcher);
        runs[seed] = sites_of("t.yprof", "malloc");
    }
    for (const pattern *each = patterns; each < patterns + sizeof patterns / sizeof *each; each++) {
        double error = 0;
        for (int seed = 0; seed < SEEDS; seed++) {
            const int64_t count = site_figure(runs[seed], each->site, "allocations");
            const int64_t bytes = count * each->bytes;
            assert_site(runs[seed], each->site, count, bytes, each->leaked ? bytes : 0);
            error += (double)count - each->count;
        }
        const double deviation = sqrt(SEEDS * each->count * variance(each->bytes));
        cr_assert(fabs(error) <= 4 * deviation, "%s is off by %g, with a standard deviation of %g",
                  each->site, error, deviation);
    }
}

Test(heaps, samples_are_unbiased)
{
    check_estimates("");
    assert_int(query_int("trace:heaps()[1].sample"), INTERVAL);
}

Test(heaps, samples_are_unbiased_on_another_allocator)
{
    check_estimates("env LD_PRELOAD=libmimalloc.so.2");
}

typedef struct peer_figures {
    int64_t allocations, peak;
} peer_figures;

static peer_figures from_heaptrack(const char *command)
{
    shell_ok("rm -f peer.*; %s && heaptrack_print peer.* -p 0 -a 0 -T 0 -F peak "
             "--flamegraph-cost-type peak >summary",
             command);
    return (peer_figures){shell_int("awk '/^calls to allocation functions/ { print $5 }' summary"),
                          shell_int("awk '{ sum += $NF } END { print sum + 0 }' peak")};
}

Test(heaps, agrees_with_heaptrack)
{
    require_command("heaptrack");
    require_command("sqlite3");
    /* The C++ library that it brings into a C program makes one block. */
    const peer_figures own = from_heaptrack("heaptrack -o peer /bin/true");
    const peer_figures peer =
        from_heaptrack("\"$SOURCE/tests/workloads/sqlite.sh\" heaptrack -o peer");
    shell_ok("\"$SOURCE/tests/workloads/sqlite.sh\" " RECORD "--");
    assert_int(query_int("trace.allocs:count()"), peer.allocations - own.allocations);
    assert_int(query_int("trace.allocs:peak().bytes"), peer.peak - own.peak);
    assert_complete();
}
