#include "shorten.h"

/* Past this a name is hard to read even where it fits. */
enum { LONG_NAME = 72, MIN_NAME_WIDTH = 20, MIN_LOCATION_WIDTH = 12 };

void put_truncated(page *self, text_style style, const char *text, int width)
{
    const char *plain = page_plain(self, text);
    if (text_width(plain) > width) {
        self->scratch.count = text_fitting(plain, width - 1);
        yprof_append(&self->scratch, ELLIPSIS);
    }
    page_put(self, style, yprof_buffer_text(&self->scratch));
}

/* The length of what only looks like a bracket here: "operator<<", "operator()", "->". */
static size_t non_bracket_length(const char *at)
{
    static const char *const tokens[] = {"operator()", "(anonymous namespace)", "->"};
    for (size_t i = 0; i < YPROF_COUNT(tokens); i++)
        if (strncmp(at, tokens[i], strlen(tokens[i])) == 0)
            return strlen(tokens[i]);
    const size_t word = strlen("operator");
    return strncmp(at, "operator", word) == 0 ? word + strspn(at + word, "<>=-") : 0;
}

/* Replaces what lies between a pair of brackets with an ellipsis. A bracket that opens the name
 * stays whole: it is Rust's <Type as Trait>. */
static void collapse(yprof_buffer *name, const char pair[2])
{
    yprof_buffer shorter = {0};
    const char *start = yprof_buffer_text(name);
    int depth = 0;
    for (const char *at = start; *at;) {
        const size_t skipped = non_bracket_length(at);
        const size_t length = skipped ? skipped : 1;
        depth -= !skipped && *at == pair[1] && depth > 0;
        if (depth == 0)
            YPROF_EXTEND(&shorter, at, length);
        if (!skipped && *at == pair[0] && at > start && depth++ == 0 && at[1] != pair[1])
            yprof_append(&shorter, ELLIPSIS);
        at += length;
    }
    YPROF_RELEASE(name);
    *name = shorter;
}

/* The return type and outer scopes, from the left, until the rest fits. */
static const char *drop_scopes(const char *name, int width)
{
    const char *last = name;
    /* A managed name is Space.Type:Method. */
    const char *mark = strchr(name, ':') && !strstr(name, "::") ? "." : "::";
    for (const char *at = strstr(name, mark); at; at = strstr(at + strlen(mark), mark)) {
        last = at;
        if (text_width(at) < width)
            break;
    }
    return last;
}

void put_function(page *self, const char *name, int width)
{
    yprof_buffer shorter = {0};
    yprof_append_plain(&shorter, name, "");
    const int wanted = self->exact ? width : YPROF_MIN(width, LONG_NAME);
    if (text_width(yprof_buffer_text(&shorter)) > wanted)
        collapse(&shorter, "<>");
    if (text_width(yprof_buffer_text(&shorter)) > wanted)
        collapse(&shorter, "()");
    const char *whole = yprof_buffer_text(&shorter);
    const char *shown = text_width(whole) > width ? drop_scopes(whole, width) : whole;
    page_put(self, PLAIN, shown > whole ? ELLIPSIS : "");
    put_truncated(self, PLAIN, shown, width - (shown > whole));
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
