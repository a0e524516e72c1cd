#include "base/string_list.h"

#include <yprof/support/text.h>

void string_list_release(string_list *list)
{
    YPROF_EACH (text, list)
        free(*text);
    YPROF_RELEASE(list);
}

char *string_list_join(const string_list *list, const char *between)
{
    yprof_buffer joined = {0};
    YPROF_EACH (text, list) {
        yprof_append(&joined, text == list->items ? "" : between);
        yprof_append(&joined, *text);
    }
    return (char *)yprof_buffer_text(&joined);
}

void string_list_split(string_list *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        const size_t length = strcspn(text, separators);
        YPROF_PUSH(list, yprof_format("%.*s", (int)length, text));
        text += length;
    }
}

bool fail_unknown(yprof_error *error, const char *what, const char *name, string_list *valid)
{
    char *names = string_list_join(valid, ", ");
    yprof_fail(error, "unknown %s \"%s\"; valid names: %s", what, name, *names ? names : "none");
    free(names);
    string_list_release(valid);
    return false;
}
