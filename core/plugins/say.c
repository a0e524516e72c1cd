#include "plugins/say.h"

#include <yprof/support/text.h>

void say(const char *format, ...)
{
    yprof_error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    yprof_buffer plain = {0};
    yprof_append_plain(&plain, line.text, "\n\t");
    fprintf(stderr, "yprof: %s\n", yprof_buffer_text(&plain));
    YPROF_RELEASE(&plain);
}

void text_list_release(text_list *list)
{
    YPROF_EACH (text, list)
        free(*text);
    YPROF_RELEASE(list);
}

char *text_list_join(const text_list *list, const char *between)
{
    yprof_buffer joined = {0};
    YPROF_EACH (text, list) {
        yprof_append(&joined, text == list->items ? "" : between);
        yprof_append(&joined, *text);
    }
    return (char *)yprof_buffer_text(&joined);
}

void text_list_split(text_list *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        const size_t length = strcspn(text, separators);
        YPROF_PUSH(list, yprof_format("%.*s", (int)length, text));
        text += length;
    }
}

bool fail_unknown(yprof_error *error, const char *what, const char *name, text_list *valid)
{
    char *names = text_list_join(valid, ", ");
    yprof_fail(error, "unknown %s \"%s\"; valid names: %s", what, name, *names ? names : "none");
    free(names);
    text_list_release(valid);
    return false;
}
