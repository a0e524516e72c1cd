#include "reports/scripted.h"

enum { SECONDS = 1000, SLOTS = 50 };

static void allocate(FILE *out, int second, int key, int bytes, const char *site)
{
    fprintf(out, "alloc|%d000000000|%d00000000|%d|1|main|%s\n", second, key, bytes, site);
}

/* Allocating at a live key frees the block there, which is how the bounded sites evict. */
static void play_service(void)
{
    char *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    unsigned seed = 7;
    fputs("process|service\nheap|malloc\n", out);
    allocate(out, 0, 1, 50000000, "leak_after_large_start");
    for (int second = 1; second < SECONDS; second++) {
        allocate(out, second, 10000 + second, 1000, "leak");
        allocate(out, second, 20000 + second, 100, "leak_after_large_start");
        if (second > 650)
            allocate(out, second, 30000 + second, 500, "late_leak");
        allocate(out, second, 40000 + second % 600, 20000, "slow_cache");
        allocate(out, second, 50000 + second % SLOTS, rand_r(&seed) % 90000, "noisy_cache");
        allocate(out, second, 60000, second % 100 * 9000, "sawtooth");
        if (second % 75 == 0 && __builtin_popcount((unsigned)second / 75) == 1)
            allocate(out, second, 80000, second * 100, "doubling_array");
        if (second == 850)
            allocate(out, second, 70000, 9000000, "one_jump");
    }
    fprintf(out, "stop|%d000000000\n", SECONDS);
    fclose(out);
    play_trace("t", script);
    free(script);
}

Test(growth, tells_leaks_from_caches_bursts_and_noise)
{
    play_service();
    json_t *growth = shell_json("yprof report growth t.yprof --format json");
    assert_int(json_int_at(growth, "values.growing_sites"), 4);
    cr_assert_str_eq(json_text_at(growth, "tables.sites.0.site"), "leak");
    cr_assert_str_eq(json_text_at(growth, "tables.sites.1.site"), "late_leak");
    cr_assert_str_eq(json_text_at(growth, "tables.sites.2.site"), "leak_after_large_start");
    cr_assert_str_eq(json_text_at(growth, "tables.sites.3.site"), "doubling_array");
    cr_assert_float_eq(json_number_value(json_at(growth, "tables.sites.0.rate")), 1000, 50);
    cr_assert_str_eq(json_text_at(growth, "tables.levelled.0.site"), "slow_cache");

    json_t *early = shell_json("yprof report growth t.yprof --set to=500s --format json");
    cr_assert_str_eq(json_text_at(early, "tables.sites.0.site"), "slow_cache");
}

Test(growth, sees_growth_that_a_slow_shutdown_frees)
{
    char *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    fputs("process|service\nheap|malloc\n", out);
    for (int second = 1; second <= 80; second++)
        allocate(out, second, second, 1000, "history");
    for (int key = 1; key <= 80; key++)
        allocate(out, 81 + key / 5, key, 0, "shutdown");
    fputs("exit|100000000000\n", out);
    fclose(out);
    play_trace("t", script);
    free(script);
    assert_contains(shell_ok("yprof report growth t.yprof"), "history keeps growing");
}

Test(growth, shows_the_stacks_of_a_site_that_frees_all_just_before_the_end)
{
    char *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    fputs("process|service\nheap|malloc\n", out);
    allocate(out, 0, 1000, 9000000, "load|history");
    for (int second = 1; second <= 97; second++)
        allocate(out, second, second, 1000, "history");
    for (int key = 1; key <= 97; key++)
        fprintf(out, "free|98000000000|%d00000000\n", key);
    allocate(out, 100, 2000, 10, "last");
    fputs("exit|101000000000\n", out);
    fclose(out);
    play_trace("t", script);
    free(script);
    json_t *growth = shell_json("yprof report growth t.yprof --format json");
    assert_contains(json_text_at(growth, "text.0"),
                    "history keeps growing, by 85.9 KiB in 100 s and lately at 980 B/s.");
    cr_assert_str_eq(json_text_at(growth, "tables.stacks.0.stack.0.name"), "history");
    assert_int(json_int_at(growth, "tables.stacks.0.bytes"), 93000);
}

/* From 10 s on, new blocks gain 1 MB a second, and the process `rise` bytes. */
static const char *growth_after_attaching(const char *name, int rise)
{
    char *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    fputs("process|service\nheap|malloc\ntable|attachments|time\nrow|10000000000\n"
          "table|counters|name|time|value|thread\n",
          out);
    for (int second = 10; second <= 110; second++) {
        allocate(out, second, second, 1000000, "entry");
        fprintf(out, "row|anonymous|%d000000000|%d\n", second, 500000000 + second * rise);
    }
    fputs("stop|111000000000\n", out);
    fclose(out);
    play_trace(name, script);
    free(script);
    return shell_ok("yprof report growth %s.yprof", name);
}

Test(growth, tells_a_full_cache_from_a_leak_after_attaching)
{
    assert_contains(growth_after_attaching("cache", 0), "But anonymous memory did not rise");
    const char *leak = growth_after_attaching("leak", 1000000);
    assert_contains(leak, "entry keeps growing");
    cr_assert_null(strstr(leak, "replacing"), "%s", leak);
    json_t *report = shell_json("yprof report growth leak.yprof --format json");
    assert_int(json_int_at(report, "values.from_ns"), 10000000000);
}

Test(growth, covers_the_trace_if_nothing_was_allocated)
{
    play_trace("t", "process|service\nheap|malloc\ntable|attachments|time\nrow|1000000000\n"
                    "stop|3000000000\n");
    assert_contains(shell_ok("yprof report growth t.yprof"), "No site kept growing over 2.00 s.");
}

Test(growth, finds_a_small_leak_among_many_larger_sites)
{
    char *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    fputs("process|service\nheap|malloc\n", out);
    for (int table = 1; table <= 500; table++) {
        char site[20];
        snprintf(site, sizeof site, "table_%d", table);
        allocate(out, 0, table, 1000000, site);
    }
    for (int second = 1; second <= 100; second++) {
        allocate(out, second, 1000 + second, 100, "drip");
        if (second == 92)
            allocate(out, second, 2000, 5000, "newcomer");
    }
    fputs("stop|101000000000\n", out);
    fclose(out);
    play_trace("t", script);
    free(script);
    json_t *growth = shell_json("yprof report growth t.yprof --format json");
    assert_int(json_int_at(growth, "values.growing_sites"), 1);
    cr_assert_str_eq(json_text_at(growth, "tables.sites.0.site"), "drip");
    cr_assert_str_eq(json_text_at(growth, "tables.recent.0.site"), "newcomer");
}

/* Whether every request came within a twentieth of the run of its time at an even pace. */
static bool kept_its_pace(const char *store)
{
    return shell_int("yprof query %s 'local times, worst = {}, 0 "
                     "for span in trace.spans:sort(\"time\"):each() do "
                     "  times[#times + 1] = span.time end "
                     "local length = times[#times] - times[1] "
                     "for i, time in ipairs(times) do "
                     "  worst = math.max(worst, math.abs(time - times[1] - length * i // #times)) "
                     "end return worst * 100 // length'",
                     store) < 5;
}

Test(growth, finds_the_leak_in_a_server)
{
    /* The leak of a server that a busy machine held up does level off, so it gets another run. */
    json_t *growth = NULL;
    for (int run = 0; run < 10; run++) {
        shell_ok("yprof record -q -f -o leaky.yprof -- $PROGRAMS/server 16000");
        growth = shell_json("yprof report growth leaky.yprof --format json");
        if (json_int_at(growth, "values.growing_sites") > 0 || kept_its_pace("leaky.yprof"))
            break;
    }
    assert_int(json_int_at(growth, "values.growing_sites"), 1);
    cr_assert_str_eq(json_text_at(growth, "tables.sites.0.site"), "open_session");
    cr_assert_str_eq(json_text_at(growth, "tables.levelled.0.site"), "cache_page");

    shell_ok("yprof record -q -o fixed.yprof -- $PROGRAMS/server 8000 fixed");
    assert_contains(shell_ok("yprof report growth fixed.yprof"), "No site kept growing");
}

Test(growth, looks_at_every_heap_unless_one_is_named)
{
    char *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    fputs("process|service\nheap|malloc\n", out);
    allocate(out, 0, 1, 5000, "start");
    fputs("heap|mmap|8\n", out);
    for (int second = 1; second < 100; second++)
        allocate(out, second, 100 + second, 4096, "map_more");
    fputs("stop|100000000000\n", out);
    fclose(out);
    play_trace("t", script);
    free(script);
    json_t *growth = shell_json("yprof report growth t.yprof --format json");
    assert_contains(json_text_at(growth, "text.0"), "map_more keeps growing in the mmap heap");
    cr_assert_str_eq(json_text_at(growth, "tables.sites.0.heap"), "mmap");
    json_t *named = shell_json("yprof report growth t.yprof --set heap=malloc --format json");
    assert_int(json_int_at(named, "values.growing_sites"), 0);
}
