/* Lists of strings that own their items. */
#ifndef CORE_BASE_STRING_LIST_H
#define CORE_BASE_STRING_LIST_H

#include <yprof/support/array.h>

typedef YPROF_ARRAY(char *) string_list;

/* Frees the texts too. */
void string_list_release(string_list *list);
/* The texts with `between` them. Release with free(). */
char *string_list_join(const string_list *list, const char *between);
/* Adds copies of the parts of `text` that are not empty. */
void string_list_split(string_list *list, const char *text, const char *separators);

/* Fails with `unknown WHAT "NAME"` and the valid names, and releases the list. */
bool fail_unknown(yprof_error *error, const char *what, const char *name, string_list *valid);

#endif
