/* The host's own words to the user. */
#ifndef CORE_PLUGINS_SAY_H
#define CORE_PLUGINS_SAY_H

#include <yprof/support/array.h>

typedef YPROF_ARRAY(char *) text_list;

/* Writes "yprof: ..." and a newline to standard error, without control characters. */
YPROF_PRINTF(1) void say(const char *format, ...);

/* Frees the texts too. */
void text_list_release(text_list *list);
/* The texts with `between` them. Release with free(). */
char *text_list_join(const text_list *list, const char *between);
/* Adds copies of the parts of `text` that are not empty. */
void text_list_split(text_list *list, const char *text, const char *separators);

/* Fails with `unknown WHAT "NAME"` and the valid names, and releases the list. */
bool fail_unknown(yprof_error *error, const char *what, const char *name, text_list *valid);

#endif
