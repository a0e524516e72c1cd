#include "servers.h"

#include <arpa/inet.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yprof/support/array.h>

#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        char *formatted = NULL;                                                                    \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        cr_assert(vasprintf(&formatted, format, arguments) >= 0);                                  \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

static YPROF_ARRAY(pid_t) jobs;

static void end_job(pid_t job, bool by_force, int *status)
{
    YPROF_EACH (each, &jobs) {
        if (*each == job) {
            *each = jobs.items[--jobs.count];
            if (by_force)
                kill(-job, SIGKILL);
            waitpid(job, status, 0);
        }
    }
}

static void end_jobs(void)
{
    while (jobs.count)
        end_job(jobs.items[0], true, NULL);
}

pid_t start_job(const char *format, ...)
{
    scratch();
    char *command = FORMATTED(format);
    if (jobs.capacity == 0)
        atexit(end_jobs);
    const pid_t job = fork();
    cr_assert(job >= 0);
    if (job == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        closefrom(STDERR_FILENO + 1);
        execlp("bash", "bash", "-c", command, NULL);
        _exit(127);
    }
    free(command);
    YPROF_PUSH(&jobs, job);
    return job;
}

void finish_job(pid_t job)
{
    int status = -1;
    end_job(job, false, &status);
    cr_assert(status == 0, "wait status %d:\n%s", status, shell("cat *.err").out);
}

void kill_server(server *self)
{
    end_job(self->pid, true, NULL);
}

void await_shell(const char *command)
{
    shell_ok("until %s; do ((SECONDS < 120)) || exit; sleep 0.05; done", command);
}

/* The socket stays open, so only a server that asks for this port by its number can have it. */
int closed_port(void)
{
    scratch();
    setenv("no_proxy", "*", 1);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    cr_assert(bind(fd, (struct sockaddr *)&address, size) == 0);
    cr_assert(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    return ntohs(address.sin_port);
}

server start_mock(const char *mode, int upstream_port)
{
    server mock = {.port = closed_port()};
    shell_ok("rm -f mock.ready");
    mock.pid = start_job("exec python3 \"$SOURCE/tests/clickhouse/mock.py\" %s %d %d 2>mock.log",
                         mode, mock.port, upstream_port);
    await_shell("test -e mock.ready");
    return mock;
}

const char *sql(const server *self, const char *format, ...)
{
    char *query = FORMATTED(format);
    write_file("query.sql", query);
    free(query);
    return shell_ok("clickhouse-client -h 127.0.0.1 --port %d -d yprof -n < query.sql",
                    self->native_port);
}

int64_t sql_int(const server *self, const char *query)
{
    return strtoll(sql(self, "%s", query), NULL, 10);
}

void await_sql(const server *self, const char *query)
{
    for (int tries = 0; sql_int(self, query) != 1; tries++) {
        cr_assert(tries < 1000, "never true: %s", query);
        usleep(50000);
    }
}

void start_shard(server *shard)
{
    shard->pid = start_job("cd shard-%d && exec clickhouse-server --config-file config.xml &>log",
                           shard->port);
    char *ready = yprof_format("clickhouse-client -h 127.0.0.1 --port %d -q 'SELECT 1' 2>&1",
                               shard->native_port);
    await_shell(ready);
    free(ready);
}

static void configure_shard(const server *shard, const server *shards, int count)
{
    shell_ok("mkdir shard-%1$d && cd shard-%1$d && mkdir config.d && "
             "cp \"$SOURCE\"/tests/clickhouse/{config,users}.xml . && "
             "echo '<yandex><http_port>%1$d</http_port><tcp_port>%2$d</tcp_port></yandex>' "
             "> config.d/ports.xml",
             shard->port, shard->native_port);
    for (int i = 0; i < count; i++)
        shell_ok("echo '<yandex><remote_servers><yprof><shard id=\"%1$d\"><replica>"
                 "<host>127.0.0.1</host><port>%2$d</port></replica></shard></yprof>"
                 "</remote_servers></yandex>' > shard-%3$d/config.d/shard-%1$d.xml",
                 i, shards[i].native_port, shard->port);
}

static void load_schema(const server *shard, const char *database, const char *file)
{
    shell_ok("client='clickhouse-client -h 127.0.0.1 --port %1$d' && "
             "$client --query 'CREATE DATABASE %2$s' && "
             "$client --database %2$s --multiquery < \"$BUILD/share/yprof/clickhouse/%3$s\"",
             shard->native_port, database, file);
}

void start_cluster(server *shards, int count)
{
    scratch();
    char *path = yprof_format("%s:/usr/sbin", getenv("PATH"));
    setenv("PATH", path, 1);
    free(path);
    require_command("clickhouse-server");
    require_command("clickhouse-client");
    for (int i = 0; i < count; i++)
        shards[i] = (server){.port = closed_port(), .native_port = closed_port()};
    for (int i = 0; i < count; i++) {
        configure_shard(&shards[i], shards, count);
        start_shard(&shards[i]);
        load_schema(&shards[i], count > 1 ? "yprof_shard" : "yprof", "schema.sql");
        if (count > 1)
            load_schema(&shards[i], "yprof", "distributed.sql");
    }
    setenv("YPROF_CLICKHOUSE_USER", "sender", 1);
    setenv("YPROF_CLICKHOUSE_PASSWORD", PASSWORD, 1);
}
