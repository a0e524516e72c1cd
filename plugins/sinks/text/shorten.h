/* Makes text fit a column, giving up what matters least first. */
#ifndef PLUGINS_TEXT_SHORTEN_H
#define PLUGINS_TEXT_SHORTEN_H

#include "page.h"

#define ELLIPSIS "…"

/* These print any text in at most `width` columns. */
void put_truncated(page *self, text_style style, const char *text, int width);
/* Drops template arguments, then parameters, then outer scopes. */
void put_function(page *self, const char *name, int width);
/* A function and its file:line, or its module, in what is left of the line. */
void put_frame(page *self, const yprof_frame *frame);

/* distinct.c. The plain texts of a column, which the list owns. */
typedef YPROF_ARRAY(char *) text_list;

void text_list_sort(text_list *self);
void text_list_release(text_list *self);
/* Prints a plain text of a sorted column, and drops only what the others have too, if it can. */
void put_distinct(page *self, text_style style, const char *text, int width,
                  const text_list *column);

#endif
