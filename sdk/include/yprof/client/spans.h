/* Named stretches and moments of a thread's work. Any thread; nothing happens without a host. */
#ifndef YPROF_CLIENT_SPANS_H
#define YPROF_CLIENT_SPANS_H

#include <yprof/client/link.h>

/* A name that is too long is cut: a refused begin would make its end close another span. */
YPROF__OUTLINE void yprof__send_name(yprof_message_kind kind, const char *name)
{
    char message[YPROF_MAX_TEXT + 1 + YPROF_MESSAGE_END];
    char *end = yprof__put(message, name);
    if (!end) {
        memcpy(message, name, YPROF_MAX_TEXT);
        end = yprof__put(message + YPROF_MAX_TEXT, "");
    }
    yprof__send(message, end, kind, NULL, 0, NULL);
}

/* Spans nest within their thread. */
static inline void yprof_span_begin(const char *name)
{
    if (yprof_attached())
        yprof__send_name(YPROF_MESSAGE_SPAN_BEGIN, name);
}

/* Ends this thread's innermost span, if it has one. */
static inline void yprof_span_end(void)
{
    yprof__send_values(YPROF_MESSAGE_SPAN_END, NULL, 0);
}

static inline void yprof_mark(const char *name)
{
    if (yprof_attached())
        yprof__send_name(YPROF_MESSAGE_MARK, name);
}

static inline void yprof__leave_scope(const int *scope)
{
    (void)scope;
    yprof_span_end();
}

#define YPROF__PASTE(a, b) a##b
#define YPROF__SCOPE(number) YPROF__PASTE(yprof__scope_, number)

/* A span from here to the end of the enclosing block. */
#define YPROF_SPAN(name)                                                                           \
    __attribute__((cleanup(yprof__leave_scope), unused)) const int YPROF__SCOPE(__COUNTER__) =     \
        (yprof_span_begin(name), 0)

#endif
