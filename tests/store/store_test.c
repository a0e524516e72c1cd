/* The store as users meet it: copied, damaged, read while it grows, and cut off. */
#include "support/shell.h"

#include <criterion/parameterized.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/random.h"
#include <yprof/support/memory.h>

#define TICKS_STORED                                                                               \
    "yprof query %s 'trace.allocs:where{bytes=1001}:through(\"tick_leak\"):count()'"
#define FIRST_100_STORED                                                                           \
    "yprof query a.yprof 'assert(trace.allocs:where{bytes=1001, "                                  \
    "site=\"tick_leak\"}:at(100)).bytes'"

TestSuite(store, .timeout = 300);

static bool is_complete(const char *store)
{
    return json_is_true(
        json_at(shell_json("yprof report %s --format json", store), "values.complete"));
}

Test(store, is_one_private_file_that_reads_anywhere)
{
    shell_ok(
        "cp $PROGRAMS/ticker . && SECRET=hunter2hunter2 yprof record -q -o a.yprof -- ./ticker 5");
    cr_assert_str_eq(shell_ok("rm ticker ticks done; stat -c '%%a %%n' *"), "600 a.yprof\n");
    cr_assert(shell("grep -q hunter2 a.yprof").status == 1);
    shell_ok("mkdir there && cp a.yprof there/b.yprof && chmod a-w there/b.yprof there");
    assert_int(shell_int(TICKS_STORED, "there/b.yprof"), 5);
    cr_assert_str_eq(shell_ok("ls there; chmod u+w there"), "b.yprof\n");
}

Test(store, other_files_are_refused_by_name)
{
    shell_ok(": >empty; seq 100000 >text; mkdir folder; mkfifo pipe");
    static const char *const files[] = {"empty", "text", "folder", "pipe"};
    for (size_t i = 0; i < YPROF_COUNT(files); i++) {
        const outcome report = shell("yprof report summary %s", files[i]);
        assert_int(report.status, 2);
        assert_contains(report.err, files[i]);
        assert_contains(report.err, "not a yprof store");
    }
}

static off_t record_sample(void)
{
    struct stat status;
    shell_ok("yprof record -q -o whole.yprof -- $PROGRAMS/ticker 200");
    cr_assert(stat("whole.yprof", &status) == 0);
    return status.st_size;
}

Test(store, truncation_is_an_error)
{
    const off_t size = record_sample();
    uint64_t seed = 5;
    for (int round = 0; round < 30; round++) {
        const long kept = round == 0 ? size - 1 : 8192 + (long)random_below(&seed, size - 8192);
        const outcome report =
            shell("head -c %ld whole.yprof >cut.yprof; yprof report cut.yprof", kept);
        assert_int(report.status, 2);
        assert_contains(report.err, "truncated");
    }
}

/* Damage to a free page is harmless. */
Test(store, damage_never_gives_a_wrong_report)
{
    const off_t size = record_sample();
    const char *command = "cp %s it.yprof; yprof report lifetimes it.yprof --format json";
    const char *right = shell_ok(command, "whole.yprof");
    uint64_t seed = 6;
    int refused = 0;
    for (int round = 0; round < 150; round++) {
        shell_ok("cp whole.yprof damaged.yprof");
        /* Half of the writes hit the start of a page, where its structure is. */
        off_t at = (off_t)random_below(&seed, size - 8);
        at = round % 2 ? at : at / 4096 * 4096 + at % 160;
        const uint64_t noise = random_bits(&seed);
        const int fd = open("damaged.yprof", O_WRONLY);
        cr_assert(pwrite(fd, &noise, sizeof noise, at) == sizeof noise && close(fd) == 0);
        const outcome report = shell(command, "damaged.yprof");
        refused += report.status == 2;
        cr_assert(report.status == 2 ? strstr(report.err, "it.yprof") != NULL
                                     : report.status == 0 && strcmp(report.out, right) == 0,
                  "damage at %ld: status %d\n%s", (long)at, report.status, report.err);
    }
    cr_assert(refused > 30);
}

static int64_t count_stored(const char *conditions)
{
    return shell_int("yprof query a.yprof 'trace.allocs:where{%s}:count()'", conditions);
}

/* Records the ticker, and kills the host when the commands `before` have run. They may call
 * `pass TICKS`. Returns the ticks that were stored, and checks that they are whole. */
static int64_t kill_host_after(const char *before)
{
    shell_ok(AWAIT "reached() { [[ $(cat ticks) -ge $1 ]]; }; "
                   "pass() { await reached $(($(cat ticks) + $1)); }; "
                   "yprof record -q -o a.yprof -- $PROGRAMS/ticker 1000000 & "
                   "await test -s ticks && %s; kill -9 $!; wait $!; cp ticks after; "
                   "pass 100; ran_on=$?; touch stop; await test -e done && exit $ran_on",
             before);
    cr_assert_str_eq(shell_ok("ls -A -I seen"), "a.yprof\nafter\ndone\nstop\nticks\n");
    cr_assert(!is_complete("a.yprof"));

    const int64_t stored = count_stored("bytes=1001, site=\"tick_leak\"");
    cr_assert_leq(stored, shell_int("cat after") + 1);
    /* Every tick but the last has all of its other blocks, and their frees. */
    const int64_t freed = count_stored("site=\"main\", freed={}");
    cr_assert(freed >= 200 * (stored - 1) && freed <= 200 * stored, "%ld in %ld ticks", freed,
              stored);
    return stored;
}

Test(store, outlives_a_host_killed_at_the_start)
{
    kill_host_after("true");
}

ParameterizedTestParameters(store, outlives_a_killed_host)
{
    static int ticks[] = {0, 37, 150, 260, 411, 509, 777, 1103};
    return cr_make_param_array(int, ticks, YPROF_COUNT(ticks));
}

/* The host dies this many ticks after a reader saw the first 100: anywhere between commits. */
ParameterizedTest(const int *ticks, store, outlives_a_killed_host)
{
    char *before = yprof_format("await " FIRST_100_STORED " && pass %d && " TICKS_STORED " >seen",
                                *ticks, "a.yprof");
    const int64_t stored = kill_host_after(before);
    cr_assert_geq(stored, shell_int("cat seen"));
    cr_assert_geq(stored, 100);
    free(before);
}

/* A tick takes at least a millisecond, so 1000 of them are at least a second. A busy machine can
 * delay any commit, so this reads on until it has seen three that came sooner than that. */
Test(store, answers_while_it_grows)
{
    shell_ok(AWAIT
             "yprof record -q -o a.yprof -- $PROGRAMS/ticker 60000 >log 2>&1 && touch stored & "
             "await " FIRST_100_STORED);
    int64_t previous = shell_int(TICKS_STORED, "a.yprof");
    for (int prompt_commits = 0; prompt_commits < 3;) {
        const int64_t stored = shell_int(TICKS_STORED, "a.yprof");
        cr_assert(stored >= previous && access("done", F_OK) != 0, "%ld after %ld", stored,
                  previous);
        prompt_commits += stored > previous && stored - previous <= 1000;
        previous = stored;
    }
    shell_ok(AWAIT "touch stop; await test -e stored");
    assert_int(shell_int(TICKS_STORED, "a.yprof"), shell_int("cat ticks"));
    cr_assert(is_complete("a.yprof"));
}

/* Its heap is long enough for threads, so this is where ThreadSanitizer sees them scan. */
Test(store, answers_the_same_on_one_processor)
{
    static const char *const questions[] = {
        "report lifetimes a.yprof",
        "report reuse a.yprof",
        "report growth a.yprof",
        "query a.yprof 'trace.allocs:through(\"paint\"):group(\"span\", \"site\"):sort(\"site\")'",
        "query a.yprof 'trace.allocs:group(\"frame\", {live={\"peak_bytes\"}}):top(20, \"live\")'",
        "query a.yprof 'trace.allocs:during(trace.spans):timeline(20, \"site\", 2)'",
        "query a.yprof 'trace.allocs:sort(\"site\"):where{reach=\"lost\"}:limit(20)'"};
    shell_ok("yprof record -q -o a.yprof -- $PROGRAMS/variety 4000");
    const int processor = sched_getcpu();
    for (size_t i = 0; i < YPROF_COUNT(questions); i++)
        cr_assert_str_eq(shell_ok("yprof %s --format json", questions[i]),
                         shell_ok("taskset -c %d yprof %s --format json", processor, questions[i]));
}

Test(store, is_not_replaced_while_it_is_written)
{
    const outcome second = shell(AWAIT "yprof record -q -o a.yprof -- $PROGRAMS/ticker 60000 & "
                                       "await test -s ticks; yprof record --force -o a.yprof -- "
                                       "true; status=$?; touch stop; wait; exit $status");
    assert_int(second.status, 2);
    assert_contains(second.err, "another yprof is still writing a.yprof");
    cr_assert(is_complete("a.yprof"));
}

static void assert_cut_short(const char *store)
{
    cr_assert(!is_complete(store));
    cr_assert(shell_int("yprof query %s 'trace.allocs:through(\"churn_thread\"):count()'", store) >
              10000);
}

Test(store, stops_at_max_size_and_the_program_runs_on)
{
    const outcome run = shell("yprof record -o a.yprof --set lmdb.max_size=3MB -- "
                              "sh -c '$PROGRAMS/churn 3000000 && echo finished'");
    cr_assert_str_eq(run.out, "finished\n");
    assert_contains(run.err, "full");
    cr_assert(shell_int("stat -c %%s a.yprof") <= 3000000);
    assert_cut_short("a.yprof");
}

static void require_small_disk(void)
{
    if (shell("mkdir disk && unshare -rm mount -t tmpfs none disk").status != 0)
        cr_skip_test("no mount namespace can be made");
}

Test(store, stops_before_the_disk_fills)
{
    require_small_disk();
    shell_ok("unshare -rm sh -ec 'mount -t tmpfs -o size=4m none disk;"
             "yprof record -q -o disk/a.yprof -- $PROGRAMS/churn 3000000 || true;"
             "echo space >disk/left; cp disk/a.yprof .'");
    assert_cut_short("a.yprof");
}

Test(store, outlives_a_disk_that_another_program_fills)
{
    require_small_disk();
    write_file("fill",
               AWAIT "mount -t tmpfs -o size=32m none disk; "
                     "yprof record -q -o disk/a.yprof -- $PROGRAMS/ticker 60000 2>log & "
                     "await yprof query disk/a.yprof 'assert(trace.allocs:where{bytes=1001, "
                     "site=\"tick_leak\"}:at(200)).bytes'; "
                     "cat /dev/zero >disk/filler; await test -s log; touch stop; wait; cp "
                     "disk/a.yprof .; test -e done");
    shell_ok("unshare -rm bash fill");
    cr_assert(!is_complete("a.yprof"));
    cr_assert(shell_int(TICKS_STORED, "a.yprof") >= 200);
}

/* The stores are imports of small.heapprof, and the figures are those of its expected file. */
Test(store, of_an_older_format_still_opens_whole)
{
    static const struct {
        const char *query;
        int64_t answer;
    } known[] = {
        {"allocs:peak().bytes", 10594287},
        {"allocs:sum('bytes')", 15216937},
        {"allocs:where{lifetime={min=0}}:count()", 5260},
        {"allocs:where{lifetime={min=0}}:sum('time')", INT64_C(444973) * 1000000},
        {"allocs:except{freed={}}:sum('bytes')", 6058045},
        {"allocs:live_at('102ms'):where{type='Démo.注文'}:sum('bytes')", 3200},
        {"allocs:where{reach={}}:count()", 0},
        {"gcs:count()", 7},
    };
    for (int format = 1; format <= 2; format++) {
        shell_ok("zstd -dqf $SOURCE/tests/store/format-%d.yprof.zst -o old.yprof", format);
        for (size_t i = 0; i < YPROF_COUNT(known); i++)
            assert_int(shell_int("yprof query old.yprof \"trace.%s\"", known[i].query),
                       known[i].answer);
        cr_assert(format > 1 || strstr(shell_ok("yprof export folded old.yprof"), ":L7 "));
    }
}
