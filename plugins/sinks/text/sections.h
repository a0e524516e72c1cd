/* Each prints the rows of one kind of section, below its title. */
#ifndef PLUGINS_TEXT_SECTIONS_H
#define PLUGINS_TEXT_SECTIONS_H

#include "page.h"

void print_table(page *self, yprof_rows *rows);
void print_histogram(page *self, yprof_rows *rows);
/* `behind` is a second series for the same chart, or NULL. */
void print_series(page *self, yprof_rows *rows, const char *style, yprof_rows *behind);
bool series_share_a_chart(const yprof_rows *front, const yprof_rows *back);
void print_tree(page *self, yprof_rows *rows, bool from_sites);

/* In place of rows, where there are none. */
void print_none(page *self);

#endif
