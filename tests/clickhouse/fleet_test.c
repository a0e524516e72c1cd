/* What arrives on real servers. */
#include <inttypes.h>
#include <yprof/support/memory.h>

#include "reports/scripted.h"
#include "servers.h"

TestSuite(fleet, .timeout = 300);

#define LATEST                                                                                     \
    "(SELECT host, site, max(allocations) AS calls, max(allocated_bytes) AS bytes,"                \
    " argMax(live_bytes, sequence) AS live FROM totals WHERE heap = 'malloc'"                      \
    " GROUP BY host, run, id, site)"

/* Records to HOST.yprof until the file "stop" exists. */
static pid_t start_shop(const char *host, int port, const char *version, int leak,
                        const char *options)
{
    return start_job("exec yprof record -q -o %1$s.yprof --sink clickhouse "
                     "--set clickhouse.url=http://127.0.0.1:%2$d --set clickhouse.host=%1$s "
                     "--set clickhouse.service=shop --set clickhouse.version=%3$s "
                     "--set clickhouse.interval=500ms --set clickhouse.timeout=60s %5$s "
                     "-- \"$PROGRAMS/shop\" %4$d >%1$s.served 2>%1$s.err",
                     host, port, version, leak, options);
}

static void assert_equals_store(const server *db, const char *host)
{
    json_t *sites =
        shell_json("yprof query %s.yprof 'trace.allocs:group(\"site\")' --format json", host);
    cr_assert(json_array_size(sites) >= 2);
    size_t index = 0;
    json_t *site = NULL;
    json_array_foreach (sites, index, site) {
        char *local = yprof_format("%" PRId64 "\t%" PRId64 "\n", json_int_at(site, "count"),
                                   json_int_at(site, "bytes"));
        cr_assert_str_eq(sql(db,
                             "SELECT sum(calls), sum(bytes) FROM " LATEST
                             " WHERE host = '%s' AND site = '%s'",
                             host, json_text_at(site, "site")),
                         local);
        free(local);
    }
    cr_assert_str_eq(sql(db, "SELECT sum(bytes) FROM " LATEST " WHERE host = '%s'", host),
                     shell_ok("yprof query %s.yprof 'trace.allocs:sum(\"bytes\")'", host));
    cr_assert_str_eq(sql(db, "SELECT sum(frames) FROM frames FINAL WHERE host = '%s'", host),
                     shell_ok("yprof query %s.yprof 'trace.frames:count()'", host));
    cr_assert_str_eq(sql(db, "SELECT sum(total_ns) FROM frames FINAL WHERE host = '%s'", host),
                     shell_ok("yprof query %s.yprof 'trace.frames:sum(\"duration\")'", host));
    cr_assert_str_eq(sql(db, "SELECT sum(live_change) FROM totals FINAL WHERE host = '%s'", host),
                     "0\n");
    cr_assert(!strstr(shell_ok("cat %s.err", host), "not delivered"));
    assert_int(shell("grep -a " PASSWORD " %1$s.yprof %1$s.err", host).status, 1);
}

/* Runs a query of the manual, on runs that are younger than its five minutes. */
static const char *documented(const server *db, const char *name)
{
    return sql(db, "%s",
               shell_ok("sed -n '/^```sql file=%s$/,/^```$/p' \"$SOURCE/docs/clickhouse.md\" | "
                        "sed '/^```/d; s/uptime > 300/uptime > 0/'",
                        name));
}

static void check_documented_queries(const server *db)
{
    const int64_t leaked =
        sql_int(db, "SELECT sum(bytes) FROM (SELECT max(allocated_bytes) AS bytes FROM totals "
                    "WHERE site = 'open_session' AND NOT ended GROUP BY run)");
    char *growing = yprof_format("shop\topen_session\t%" PRId64 "\t4\n", leaked);
    assert_int(strncmp(documented(db, "growing.sql"), growing, strlen(growing)), 0);
    free(growing);

    const char *callers = documented(db, "callers.sql");
    assert_contains(callers, "open_session < main < ");
    assert_int(strtoll(strchr(callers, '\t'), NULL, 10), leaked);

    const char *versions = documented(db, "versions.sql");
    char *allocated = yprof_format("\t%" PRId64 "\t%" PRId64 "\n",
                                   shell_int("echo $((($(<a.served) + $(<b.served)) * 10 / 2))"),
                                   shell_int("echo $((($(<c.served) + $(<d.served)) * 900 / 2))"));
    assert_int(strncmp(versions, "open_session\t", strlen("open_session\t")), 0);
    assert_contains(versions, allocated);
    assert_contains(versions, "cache_page\t4000\t4000\t");
    free(allocated);

    cr_assert_str_eq(documented(db, "frames.sql"),
                     shell_ok("printf '1.4\\t%%d\\t10\\t40\\n1.5\\t%%d\\t10\\t40\\n' "
                              "$(($(<a.served) + $(<b.served))) $(($(<c.served) + $(<d.served)))"));
}

Test(fleet, sums_equal_the_stores_across_a_shard_restart)
{
    server shards[2];
    start_cluster(shards, 2);
    const char *const hosts[] = {"a", "b", "c", "d"};
    pid_t shops[YPROF_COUNT(hosts)];
    for (size_t i = 0; i < YPROF_COUNT(hosts); i++)
        shops[i] =
            start_shop(hosts[i], shards[i % 2].port, i < 2 ? "1.4" : "1.5", i < 2 ? 10 : 900, "");
    await_sql(&shards[0], "SELECT uniqExact(host) = 4 FROM runs WHERE sequence > 1");
    kill_server(&shards[1]);
    await_shell("grep -q 'cannot send' b.err && grep -q 'cannot send' d.err");
    start_shard(&shards[1]);
    await_shell("grep -q 'takes rows again' b.err && grep -q 'takes rows again' d.err");
    write_file("stop", "");
    for (size_t i = 0; i < YPROF_COUNT(hosts); i++)
        finish_job(shops[i]);
    for (size_t i = 0; i < YPROF_COUNT(hosts); i++)
        assert_equals_store(&shards[i % 2], hosts[i]);
    assert_int(sql_int(&shards[0], "SELECT count() FROM runs FINAL WHERE ended"), 4);
    assert_int(sql_int(&shards[0], "SELECT count() FROM system.clusters"), 2);
    assert_int(sql_int(&shards[0], "SELECT countIf(run % 2 = 1) FROM yprof_shard.totals"), 0);
    assert_int(sql_int(&shards[1], "SELECT countIf(run % 2 = 0) FROM yprof_shard.totals"), 0);
    check_documented_queries(&shards[1]);
}

Test(fleet, rows_sent_twice_count_once)
{
    server db;
    start_cluster(&db, 1);
    sql(&db, "SYSTEM STOP MERGES");
    const pid_t shop = start_shop("a", start_mock("forgetful", db.port).port, "1", 100, "");
    await_sql(&db, "SELECT max(sequence) > 1 FROM runs");
    write_file("stop", "");
    finish_job(shop);
    assert_int(sql_int(&db, "SELECT count() FROM totals"),
               2 * sql_int(&db, "SELECT count() FROM totals FINAL"));
    assert_int(shell_int("grep -c 'cannot send' a.err"), 1);
    assert_equals_store(&db, "a");
}

Test(fleet, a_full_queue_merges_intervals_and_loses_no_total)
{
    server db;
    start_cluster(&db, 1);
    const pid_t shop = start_shop("a", start_mock("gated", db.port).port, "1", 100,
                                  "--set clickhouse.queue=1 --set clickhouse.interval=20ms");
    await_shell("[[ -e mock.requests && $(wc -l <mock.requests) -gt 5 ]]");
    shell_ok("touch stop open");
    finish_job(shop);
    cr_assert(sql_int(&db, "SELECT max(skipped) FROM runs") > 5);
    assert_equals_store(&db, "a");
}

/* Plays the script that was played last once more, to the server. */
static void send_script(const server *db)
{
    const outcome sent =
        shell("yprof-host --config <(cat <<'END'\n"
              "local yp = require 'yprof'\n"
              "return yp.session { sources = { yp.source '%s/scripted_source.so' {} }, sinks = {\n"
              "  yp.sink 'clickhouse' { url = 'http://127.0.0.1:%d/', depth = 2,\n"
              "    service = \"'); DROP TABLE totals; --\", version = '1\\t2&query=x' } } }\n"
              "END\n)",
              getenv("PROGRAMS"), db->port);
    cr_assert(sent.status == 0 && !*sent.err, "%s", sent.err);
}

Test(fleet, names_and_labels_are_data)
{
    server db;
    start_cluster(&db, 1);
    play_hostile_trace();
    send_script(&db);
    cr_assert_str_eq(sql(&db, "SELECT DISTINCT service, version FROM totals FORMAT TSVRaw"),
                     "'); DROP TABLE totals; --\t1\\t2&query=x\n");
    const char *names = sql(&db, "SELECT allocated_bytes, site FROM totals FORMAT CSV");
    assert_plain(names);
    assert_contains(names, "100,\"</script><!--\"\n200,\"say \"\"a\"\", 'b' \\ %s\"\n");
    assert_contains(names, "400,\"two\\nlines\\x0d\"\n");
    assert_int(sql_int(&db, "SELECT sum(allocated_bytes) FROM totals"), 2800);
    cr_assert_str_eq(sql(&db, "SELECT DISTINCT host FROM runs"), shell_ok("uname -n"));
}

Test(fleet, rows_have_live_bytes_sites_samples_and_the_programs_own_frames)
{
    server db;
    start_cluster(&db, 1);
    play_trace("app", "process|app\n"
                      "heap|malloc|0|4096\n"
                      "alloc|1000|0x1000|100|3|main|load|parse|strdup\n"
                      "alloc|2000|0x2000|50|1|main|load|parse|strdup\n"
                      "free|3000|0x2000\n"
                      "alloc|4000|0x3000|7|1\n"
                      "table|frames|index|time|duration|gpu_time|origin|thread\n"
                      "row|1|1000|999|400|layer\nrow|2|2000|999|600|layer\n"
                      "row|3|2500|999|200|layer\n"
                      "row|1|1000|16666666|5|client\nrow|2|3000|33333333||client\n"
                      "stop|9000\n");
    send_script(&db);
    cr_assert_str_eq(sql(&db, "SELECT site, file, line, module, sample, allocations, "
                              "allocated_bytes, live_blocks, live_bytes FROM totals ORDER BY id"),
                     "parse\tsrc/app.c\t3\tapp\t4096\t4\t350\t3\t300\n"
                     "(no stack)\t\t0\t\t4096\t1\t7\t1\t7\n");
    cr_assert_str_eq(sql(&db, "SELECT functions FROM stacks WHERE stack > 0"),
                     "['parse','load']\n");
    cr_assert_str_eq(sql(&db, "SELECT frames, total_ns, p50_ns, p99_ns, slowest_ns, gpu_frames, "
                              "gpu_total_ns, counts FROM frames"),
                     "2\t49999999\t16700000\t33300000\t33333333\t2\t1200\t[1,1]\n");
}

Test(fleet, a_refusal_names_its_cause)
{
    server db;
    start_cluster(&db, 1);
    const char *const record = "yprof record -q --sink clickhouse --set clickhouse.timeout=1s";
    const outcome wrong = shell("YPROF_CLICKHOUSE_PASSWORD=wrong-word %s "
                                "--set clickhouse.url=http://127.0.0.1:%d -- true",
                                record, db.port);
    assert_contains(wrong.err, "check YPROF_CLICKHOUSE_USER and YPROF_CLICKHOUSE_PASSWORD");
    cr_assert(!strstr(wrong.err, "wrong-word") && !strstr(wrong.err, "sender"));
    assert_contains(shell("%s --set 'clickhouse.database=no such&one' "
                          "--set clickhouse.url=http://127.0.0.1:%d -- true",
                          record, db.port)
                        .err,
                    "load the schema");
}
