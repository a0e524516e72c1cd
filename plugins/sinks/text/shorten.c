#include "shorten.h"

#include <yprof/support/shorten.h>

enum { MIN_NAME_WIDTH = 20, MIN_LOCATION_WIDTH = 12 };

/* Of MODULE+0xADDRESS, the address says most. */
static const char *kept_end(const char *text, int width)
{
    const char *end = strstr(text, "+0x");
    return end && text_width(end) < width ? end : "";
}

void put_truncated(page *self, text_style style, const char *text, int width)
{
    const char *plain = page_plain(self, text);
    if (text_width(plain) > width) {
        char *end = yprof_copy(kept_end(plain, width));
        self->scratch.count = text_fitting(plain, width - 1 - text_width(end));
        yprof_append(&self->scratch, ELLIPSIS);
        yprof_append(&self->scratch, end);
        free(end);
    }
    page_put(self, style, yprof_buffer_text(&self->scratch));
}

void put_function(page *self, const char *name, int width)
{
    yprof_buffer shorter = {0};
    yprof_append_plain(&shorter, name, "");
    yprof_shorten_function(&shorter, self->exact ? width : YPROF_READABLE_NAME, width, text_width);
    put_truncated(self, PLAIN, yprof_buffer_text(&shorter), width);
    YPROF_RELEASE(&shorter);
}

static char *location_of(const yprof_frame *frame)
{
    if (*frame->file && frame->line)
        return yprof_format("%s:%u", basename(frame->file), frame->line);
    const char *location = basename(*frame->file ? frame->file : frame->module);
    const size_t length = strlen(location);
    const bool in_name = strncmp(frame->function, location, length) == 0 &&
                         strncmp(frame->function + length, "+0x", 3) == 0;
    return yprof_copy(in_name ? "" : location);
}

void put_frame(page *self, const yprof_frame *frame)
{
    char *location = location_of(frame);
    const int space = self->width - self->column;
    /* A line is worth shortening the name for; a module is not. */
    const int location_width = *frame->file ? GAP + text_width(location) : 0;
    put_function(self, frame->function,
                 YPROF_MAX(space - location_width, YPROF_MIN(space, MIN_NAME_WIDTH)));
    page_move(self, self->column + GAP);
    if (self->width - self->column >= YPROF_MIN(text_width(location), MIN_LOCATION_WIDTH))
        put_truncated(self, DIM, location, self->width - self->column);
    free(location);
}
