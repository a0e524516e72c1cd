/* The lines of a stack that are worth a reader's time: the first few from its site outward, and
 * then only those at which it parts from the other stacks of its table. */
#ifndef YPROF_SUPPORT_OUTLINE_H
#define YPROF_SUPPORT_OUTLINE_H

#include <yprof/support/intern.h>
#include <yprof/support/rows.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum yprof_line_kind {
    YPROF_LINE_CALLER,  /* the site, or what called the line before */
    YPROF_LINE_LATER,   /* a caller further out */
    YPROF_LINE_WRAPPER, /* one of those that are otherwise left out */
    YPROF_LINE_PATH,    /* a file or a module, where no name tells the stacks apart */
} yprof_line_kind;

typedef struct yprof_stack_line {
    yprof_line_kind kind;
    const yprof_frame *frame; /* NULL for a path */
    size_t repeats;           /* more than 1 for recursion */
    const char *path;
} yprof_stack_line;

/* Zero it, and set `depth`. */
typedef struct yprof_outline {
    size_t depth; /* lines from the site on; 0 gives whole stacks, wrappers included */

    /* Of the stack that was last found. */
    YPROF_ARRAY(yprof_stack_line) lines;
    bool goes_on; /* past its last caller here */

    yprof_frames frames;
    yprof_buffer text;
    yprof_interner texts;           /* of lines */
    yprof_map children;             /* a node and a text, to the node that they make */
    YPROF_ARRAY(uint32_t) branches; /* by node of the tree of the table's lines */
} yprof_outline;

/* Makes it one of the table's stacks. */
void yprof_outline_add(yprof_outline *self, const yprof_rows *rows, yprof_cell stack);
/* Sets `lines`, which is empty for no stack, and `goes_on`. */
void yprof_outline_find(yprof_outline *self, const yprof_rows *rows, yprof_cell stack);
void yprof_outline_release(yprof_outline *self);

/* What calls main is the same in every stack, and is left out. */
bool yprof_is_main(const yprof_frame *frame);

#ifdef __cplusplus
}
#endif

#endif
