/* A source and an exporter that fail in the callback that the option `at` names, or that
 * call the host too "early" or for "reading" while they record. */
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"

typedef struct faulty {
    const yprof_host *host;
    const char *at;
} faulty;

static bool pass(const faulty *self, const char *place, yprof_error *error)
{
    return strcmp(self->at, place) != 0 || yprof_fail(error, "broke in %s", place);
}

static bool open_faulty(void *state, const yprof_host *host, yprof_error *error)
{
    if (strcmp(((faulty *)state)->at, "early") == 0)
        host->string(host, "", 0);
    return keep_host(state, host, error) && pass(state, "open", error);
}

static bool on_time(void *state, yprof_error *error)
{
    return access("ready", F_OK) != 0 || pass(state, "timer", error);
}

static bool start(void *state, yprof_error *error)
{
    const faulty *self = state;
    self->host->every(self->host, 1000000, on_time);
    return pass(state, "start", error);
}

static bool stop(void *state, yprof_error *error)
{
    const faulty *self = state;
    if (strcmp(self->at, "reading") == 0)
        self->host->info(self->host);
    return pass(state, "stop", error);
}

static bool write_half(void *state, const yprof_output *output, yprof_error *error)
{
    (void)state, (void)error;
    fputs("half", output->stream);
    return false;
}

static void say_closed(void *state)
{
    (void)state;
    mkdir("closed", 0700);
}

static const yprof_option options[] = {{"at", YPROF_OPT_TEXT, "", offsetof(faulty, at)}, {0}};
static const yprof_source source = {sizeof source, .start = start, .stop = stop};
static const yprof_exporter exporter = {sizeof exporter, write_half};

ENTRY("faulty", faulty, .options = options, .open = open_faulty, .close = say_closed,
      .source = &source, .exporter = &exporter);
