/* Stacks from their site outward, a frame a line. */
#ifndef PLUGINS_TEXT_STACK_H
#define PLUGINS_TEXT_STACK_H

#include <yprof/support/intern.h>

#include "shorten.h"

/* Stacks that are printed together. A zeroed one is empty. */
typedef struct stack_column {
    yprof_interner lines;
    text_list keys; /* of each stack: the numbers of its lines. Sort them before printing */
} stack_column;

void stack_column_add(stack_column *self, const page *out, const yprof_rows *rows,
                      yprof_cell stack);
void stack_column_release(stack_column *self);

/* From the present column, and ends the line. Past the page's depth it shows only the frames at
 * which the stack parts from others of its column, which may be NULL. */
void print_stack(page *self, const yprof_rows *rows, yprof_cell stack, stack_column *column);

/* What calls main is the same in every stack, and is left out. */
bool is_main(const yprof_frame *frame);

#endif
