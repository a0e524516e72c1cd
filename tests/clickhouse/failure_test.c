/* Servers that are absent, slow or not to be trusted, and options that are wrong. */
#include "servers.h"

TestSuite(failure, .timeout = 300);

/* Whatever the server does, the program's run and the store are whole. The program lasts until a
 * request has failed or a reading has been sent. Returns the messages. */
static const char *record_to(const char *address, int port, const char *options)
{
    const outcome run =
        shell("YPROF_CLICKHOUSE_PASSWORD=" PASSWORD " yprof record -q --force -o app.yprof "
              "--sink clickhouse --set clickhouse.url=%s:%d --set clickhouse.interval=20ms "
              "--set clickhouse.timeout=1s %s -- sh -c 'until grep -qs cannot.send log || "
              "grep -qs INTO+runs mock.requests; do sleep 0.05; done; echo done; exit 7' 2>log; "
              "status=$?; cat log >&2; exit $status",
              address, port, options);
    assert_int(run.status, 7);
    cr_assert_str_eq(run.out, "done\n");
    cr_assert(json_is_true(
        json_at(shell_json("yprof report app.yprof --format json"), "values.complete")));
    cr_assert(!strstr(run.err, PASSWORD), "%s", run.err);
    return run.err;
}

static const char *record_to_mock(const char *mode)
{
    return record_to("http://127.0.0.1", start_mock(mode, 0).port, "");
}

Test(failure, an_absent_server_is_named_once_and_the_rows_are_counted)
{
    const int port = closed_port();
    const char *messages = record_to("http://127.0.0.1", port, "");
    write_file("messages", messages);
    assert_int(shell_int("grep -c 'cannot send' messages"), 1);
    assert_contains(messages, "rows were not delivered: Could");

    /* With one reading: its own row, and one of totals and one of functions for each stack. */
    write_file("stop", "");
    write_file("messages", shell("yprof record -q -o shop.yprof --sink clickhouse "
                                 "--set malloc.mmap=false --set clickhouse.timeout=100ms "
                                 "--set clickhouse.url=http://127.0.0.1:%d -- \"$PROGRAMS/shop\" 1",
                                 port)
                               .err);
    const int64_t stacks =
        shell_int("yprof query shop.yprof 'trace.allocs:group(\"stack\"):count()'");
    const int64_t frame_rows = 1;
    assert_int(shell_int("grep -oP '\\d+(?= rows were not)' messages"),
               1 + 2 * stacks + frame_rows);
}

/* The request outlasts the test, so a host that waited for it would never record these. */
Test(failure, recording_goes_on_while_a_request_hangs)
{
    start_job("exec yprof record -q -o app.yprof --sink clickhouse --set clickhouse.timeout=1h "
              "--set clickhouse.url=http://127.0.0.1:%d --set clickhouse.interval=20ms -- sh -c "
              "'until [ -e mock.requests ]; do sleep 0.05; done; lua5.4 -e \"$0\"; touch ended' "
              "'for i = 1, 2e6 do local t = {} end' 2>messages",
              start_mock("silent", 0).port);
    await_shell("[[ -e ended ]] && (($(yprof query app.yprof 'trace.allocs:count()') > 2000000))");
    assert_int(shell_int("wc -l < mock.requests"), 1);
}

Test(failure, a_silent_server_is_given_up)
{
    assert_contains(record_to_mock("silent"), "not delivered: Timeout");
}

Test(failure, the_servers_words_are_not_repeated)
{
    assert_contains(record_to_mock("echo"), "ClickHouse error 516; check YPROF_CLICKHOUSE_USER");
}

Test(failure, another_kind_of_server_is_no_delivery)
{
    assert_contains(record_to_mock("page"), "not delivered: HTTP status 200, not from ClickHouse");
}

Test(failure, redirects_are_not_followed)
{
    assert_contains(record_to_mock("redirect"), "not delivered: HTTP status 307");
    assert_int(shell("grep -e elsewhere -e " PASSWORD " mock.requests").status, 1);
}

static int start_tls(const char *name)
{
    require_command("openssl");
    shell_ok("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
             "-addext subjectAltName=%s -keyout key.pem -out cert.pem",
             name);
    return start_mock("tls", 0).port;
}

Test(failure, a_certificate_needs_a_trusted_authority)
{
    const int port = start_tls("IP:127.0.0.1");
    assert_contains(record_to("https://127.0.0.1", port, ""),
                    "not delivered: SSL peer certificate");
    assert_int(shell("test -e mock.requests").status, 1);
    const char *const trusting = "--set clickhouse.ca_file=cert.pem --set clickhouse.timeout=60s";
    cr_assert(!strstr(record_to("https://127.0.0.1", port, trusting), "clickhouse"));
    assert_contains(read_file("mock.requests"), "INSERT+INTO+totals");
}

Test(failure, a_certificate_must_name_the_server)
{
    assert_contains(record_to("https://127.0.0.1", start_tls("DNS:other.invalid"),
                              "--set clickhouse.ca_file=cert.pem"),
                    "not delivered: SSL peer certificate");
    assert_int(shell("test -e mock.requests").status, 1);
}

Test(failure, the_program_inherits_no_descriptor)
{
    cr_assert_str_eq(shell_ok("yprof record -q --sink clickhouse --set clickhouse.timeout=10ms "
                              "--set clickhouse.url=http://127.0.0.1:%d -- ls /proc/self/fd",
                              closed_port()),
                     shell_ok("ls /proc/self/fd"));
}

Test(failure, the_program_inherits_no_credential)
{
    cr_assert_str_eq(shell_ok("YPROF_CLICKHOUSE_USER=me YPROF_CLICKHOUSE_PASSWORD=" PASSWORD
                              " yprof record -q --sink clickhouse --set clickhouse.timeout=10ms "
                              "--set clickhouse.url=http://127.0.0.1:%d -- "
                              "sh -c 'echo \"<$YPROF_CLICKHOUSE_USER$YPROF_CLICKHOUSE_PASSWORD>\"'",
                              closed_port()),
                     "<>\n");
}

Test(failure, wrong_options_are_refused_before_the_program_starts)
{
    static const char *const cases[][2] = {
        {"service=shop", "url is required"},
        {"url=127.0.0.1:$port", "url must look like"},
        {"url=file://$PWD/out", "url must look like"},
        {"url=http://me:" PASSWORD "@127.0.0.1:$port", "no credentials"},
        {"url=http://127.0.0.1:$port/?password=" PASSWORD, "no credentials"},
        {"url=https://127.0.0.1:$port --set clickhouse.ca_file=none.pem", "none.pem: No such file"},
        {"url=http://127.0.0.1:$port --set clickhouse.interval=0", "at least 10ms"},
    };
    const int port = closed_port();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const outcome run = shell("port=%d; yprof record --sink clickhouse --set clickhouse.%s "
                                  "-- echo started",
                                  port, cases[i][0]);
        assert_contains(run.err, cases[i][1]);
        cr_assert(run.status != 0 && !*run.out && !strstr(run.err, PASSWORD), "%s", run.err);
    }
}
