/* Text that no Markdown renderer or code host can take for markup, a mention or a link. */
#ifndef PLUGINS_MARKDOWN_INERT_H
#define PLUGINS_MARKDOWN_INERT_H

#include <stdio.h>

/* A sentence, with each word that could mean something in a code span. */
void write_sentence(FILE *out, const char *text);
/* The text of a table's cell: as it is, or all of it in a code span. */
void write_cell(FILE *out, const char *text);

#endif
