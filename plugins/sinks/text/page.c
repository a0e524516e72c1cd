#include "page.h"

#include <wchar.h>

int character_width(uint32_t code)
{
    const int width = code < 0x80 ? 1 : wcwidth((wchar_t)code);
    return width < 0 ? 1 : width;
}

int text_width(const char *text)
{
    int width = 0;
    while (*text)
        width += character_width(yprof_utf8_next(&text));
    return width;
}

size_t text_fitting(const char *text, int width)
{
    const char *end = text;
    for (const char *next = text; *next; end = next) {
        width -= character_width(yprof_utf8_next(&next));
        if (width < 0)
            break;
    }
    return (size_t)(end - text);
}

void page_put(page *self, text_style style, const char *text)
{
    static const int codes[] = {[BOLD] = 1, [DIM] = 2, [ACCENT] = 36, [GOOD] = 32, [BAD] = 31};
    if (!*text)
        return;
    fprintf(self->out, "%*s", self->column - self->written, "");
    if (self->colour && style != PLAIN)
        fprintf(self->out, "\033[%dm%s\033[0m", codes[style], text);
    else
        fputs(text, self->out);
    self->column += text_width(text);
    self->written = self->column;
}

void page_put_right(page *self, text_style style, const char *text, int width)
{
    page_move(self, self->column + width - text_width(text));
    page_put(self, style, text);
}

void page_move(page *self, int column)
{
    self->column = YPROF_MAX(self->column, column);
}

void page_end_line(page *self)
{
    fputc('\n', self->out);
    self->spaced = self->written == 0;
    self->column = self->written = 0;
}

void page_space(page *self)
{
    if (!self->spaced)
        page_end_line(self);
}

void page_paragraph(page *self, text_style style, const char *text, int width)
{
    const int margin = self->column;
    page_plain(self, text);
    for (char *line = self->scratch.items; line;) {
        const size_t fitting = text_fitting(line, width - margin);
        char *end = line[fitting] ? memrchr(line, ' ', fitting + 1) : NULL;
        end = end ? end : strchr(line + fitting, ' ');
        if (end)
            *end++ = '\0';
        page_move(self, margin);
        page_put(self, style, line);
        page_end_line(self);
        line = end;
    }
}

const char *page_plain(page *self, const char *text)
{
    self->scratch.count = 0;
    yprof_append_plain(&self->scratch, text, "");
    return yprof_buffer_text(&self->scratch);
}

yprof_label page_label(const page *self, yprof_cell cell, const yprof_column *column)
{
    if (cell == YPROF_NIL)
        return yprof_label_int(cell, column->unit);
    if (self->exact)
        return yprof_label_exact(cell, column);
    if (column->type == YPROF_BOOL)
        return cell ? (yprof_label){"yes"} : (yprof_label){"no"};
    return column->type == YPROF_FLOAT ? yprof_label_float(yprof_cell_float(cell), column->unit)
                                       : yprof_label_int(cell, column->unit);
}
