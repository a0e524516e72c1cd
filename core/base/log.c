#include "base/log.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <yprof/support/text.h>

/* How the C library, libuv, the loader and Lua say that something has run out. */
static const struct {
    const char *phrase;
    int resource;
    char flag;
} shortages[] = {
    {"too many open files", RLIMIT_NOFILE, 'n'},
    {"cannot allocate memory", RLIMIT_AS, 'v'},
    {"not enough memory", RLIMIT_AS, 'v'},
    {"out of memory", RLIMIT_AS, 'v'},
    {"failed to map segment", RLIMIT_AS, 'v'},
    {"cannot map zero-fill", RLIMIT_AS, 'v'},
    {"cannot create shared object descriptor", RLIMIT_AS, 'v'},
    /* pthread_create says this also when it gets no stack. */
    {"temporarily unavailable", RLIMIT_NPROC, 'u'},
    {"temporarily unavailable", RLIMIT_AS, 'v'},
    {"file too large", RLIMIT_FSIZE, 'f'},
};

static void append_limits(yprof_buffer *line, const char *text)
{
    for (size_t i = 0; i < YPROF_COUNT(shortages); i++) {
        const char flag = shortages[i].flag;
        struct rlimit limit;
        if (!strcasestr(text, shortages[i].phrase) ||
            getrlimit(shortages[i].resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
            continue;
        char note[64];
        snprintf(note, sizeof note, " (ulimit -%c is %" PRIu64 ")", flag,
                 (uint64_t)limit.rlim_cur / (flag == 'v' || flag == 'f' ? 1024 : 1));
        yprof_append(line, note);
    }
}

void log_message(const char *format, ...)
{
    yprof_error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    yprof_buffer plain = {0};
    yprof_append_plain(&plain, line.text, "\n\t");
    append_limits(&plain, line.text);
    fprintf(stderr, "yprof: %s\n", yprof_buffer_text(&plain));
    YPROF_RELEASE(&plain);
}
