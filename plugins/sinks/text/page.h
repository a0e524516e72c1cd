/* The page that sections are printed on, a line at a time. */
#ifndef PLUGINS_TEXT_PAGE_H
#define PLUGINS_TEXT_PAGE_H

#include <yprof/support/rows.h>

enum { INDENT = 2, GAP = 2, UNLIMITED = 1 << 28 };

typedef enum text_style { PLAIN, BOLD, DIM, ACCENT, GOOD, BAD } text_style;

typedef struct page {
    const yprof_host *host;
    FILE *out;
    int width;
    size_t depth; /* lines of a stack, levels of a tree */
    bool colour;
    bool exact; /* numbers are not rounded */

    int column;  /* where the next text starts */
    int written; /* columns written; padding is put off until text follows it */
    bool spaced; /* the last line was blank, or there was none */
    yprof_buffer scratch;
} page;

/* In columns of a terminal, for plain text. */
int character_width(uint32_t code);
int text_width(const char *text);
/* The bytes of the longest start of the text that is no wider than `width`. */
size_t text_fitting(const char *text, int width);

/* Takes plain text only: see page_plain. */
void page_put(page *self, text_style style, const char *text);
void page_put_right(page *self, text_style style, const char *text, int width);
/* Moves right to a column, unless the line is past it. */
void page_move(page *self, int column);
void page_end_line(page *self);
/* One blank line, unless it would be the first or a second. */
void page_space(page *self);
/* A paragraph of any text, broken between words and continued at the present column. */
void page_paragraph(page *self, text_style style, const char *text, int width);

/* Any text made safe to print. Lives until the next call. */
const char *page_plain(page *self, const char *text);
/* A cell that is no string or stack, for a person. */
yprof_label page_label(const page *self, yprof_cell cell, const yprof_column *column);

#endif
