/* A source that uses every way in: a row of `greetings` from its injected library, a descriptor, a
 * timer, and the start and end of each image. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"

typedef struct greetings {
    const yprof_host *host;
    const char *word;
    yprof_table *table;
    yprof_watch *timer;
    int fifo;
} greetings;

static bool add(const greetings *self, const char *text, size_t length, yprof_cell thread)
{
    const yprof_host *host = self->host;
    host->append(self->table,
                 (yprof_cell[]){host->now(host), host->string(host, text, length), thread}, 1);
    return true;
}

static bool on_record(void *state, const yprof_record *record, yprof_error *error)
{
    (void)error;
    return add(state, record->data, record->size, record->thread);
}

static bool on_ready(void *state, int fd, int events, yprof_error *error)
{
    char byte = 0;
    return events == YPROF_READABLE && read(fd, &byte, 1) == 1 ? add(state, &byte, 1, YPROF_NIL)
                                                               : yprof_fail(error, "no byte");
}

static bool on_time(void *state, yprof_error *error)
{
    (void)error;
    const greetings *self = state;
    self->host->cancel(self->host, self->timer);
    return add(self, "tick", 4, YPROF_NIL);
}

static bool on_image(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    return add(state, "image", 5, image->thread);
}

static bool start(void *state, yprof_error *error)
{
    static const yprof_column columns[] = {
        {"time", YPROF_INT, YPROF_UNIT_TIME}, {"text", YPROF_STRING}, {"thread", YPROF_THREAD}};
    greetings *self = state;
    const yprof_host *host = self->host;
    host->preload(host, host->beside(host, "libgreeter.so"));
    host->share(host, "greetings.word", self->word);
    host->setenv(host, "GREETINGS_FIFO", "fifo");
    host->listen(host, "greetings", on_record);
    mkfifo(host->getenv(host, "GREETINGS_FIFO"), 0600);
    self->fifo = open("fifo", O_RDWR | O_CLOEXEC);
    self->timer = host->every(host, 1000000, on_time);
    self->table = host->table(host, "greetings", columns, 3, error);
    return self->table && host->watch(host, self->fifo, YPROF_READABLE, on_ready, error);
}

static void close_fifo(void *state)
{
    const greetings *self = state;
    if (self->fifo > 0)
        close(self->fifo);
}

static const yprof_option options[] = {{"word", YPROF_OPT_TEXT, "hello", offsetof(greetings, word)},
                                       {0}};
static const yprof_source source = {sizeof source, .start = start, .image_began = on_image,
                                    .image_ended = on_image};

ENTRY("greetings", greetings, .options = options, .open = keep_host, .close = close_fifo,
      .source = &source);
