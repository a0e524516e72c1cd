/* Stacks from their site outward, a frame a line. */
#ifndef PLUGINS_TEXT_STACK_H
#define PLUGINS_TEXT_STACK_H

#include <yprof/support/outline.h>

#include "page.h"

/* An empty one, of the page's depth. */
yprof_outline page_outline(const page *self);

/* From the present column, and ends the line. */
void print_stack(page *self, const yprof_rows *rows, yprof_cell stack, yprof_outline *outline);

#endif
