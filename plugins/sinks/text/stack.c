#include "stack.h"

#include "shorten.h"

yprof_outline page_outline(const page *self)
{
    return (yprof_outline){self->depth < UNLIMITED ? self->depth : 0};
}

/* Its first folders give way. */
static void put_path(page *self, const char *path)
{
    const int space = self->width - self->column;
    while (strchr(path, '/') && text_width(page_plain(self, path)) > space)
        path = strchr(path, '/') + 1;
    put_truncated(self, PLAIN, path, space);
}

static void print_line(page *self, const yprof_stack_line *line)
{
    static const char *const prefixes[] = {
        [YPROF_LINE_LATER] = "⋮ ", [YPROF_LINE_WRAPPER] = "via ", [YPROF_LINE_PATH] = "in "};
    if (prefixes[line->kind])
        page_put(self, DIM, prefixes[line->kind]);
    if (line->repeats > 1) {
        page_put(self, DIM, yprof_label_int((yprof_cell)line->repeats, YPROF_UNIT_COUNT).text);
        page_put(self, DIM, " × ");
    }
    if (line->frame)
        put_frame(self, line->frame);
    else
        put_path(self, line->path);
    page_end_line(self);
}

void print_stack(page *self, const yprof_rows *rows, yprof_cell stack, yprof_outline *outline)
{
    yprof_outline_find(outline, rows, stack);
    if (outline->lines.count == 0) {
        page_put(self, DIM, "(no stack)");
        page_end_line(self);
    }
    const int margin = self->column;
    YPROF_EACH (line, &outline->lines) {
        page_move(self, margin + (line > outline->lines.items ? INDENT : 0));
        print_line(self, line);
    }
}
