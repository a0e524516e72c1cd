/* The names on a page. Two names never become one, however they are shortened. */
#ifndef HTML_NAMES_H
#define HTML_NAMES_H

#include <stdio.h>
#include <yprof/support/intern.h>
#include <yprof/support/text.h>

/* A zeroed one is empty. */
typedef struct page_names {
    yprof_interner whole;
    yprof_interner held;           /* by index: as much of the name as the page holds */
    YPROF_ARRAY(uint32_t) lengths; /* of each held name, without the number that keeps it apart */
    uint64_t bytes;
    uint64_t cut; /* how many are not held whole */
    yprof_buffer text;
} page_names;

/* Returns its index. */
uint32_t page_names_add(page_names *self, const char *name);
/* The members `cutNames` and `names`. A long name is a list: itself, then its shorter forms. */
void page_names_write(page_names *self, FILE *out);
void page_names_release(page_names *self);

#endif
