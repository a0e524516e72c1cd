#include "stack.h"

enum { KEY_DIGITS = 8 };

typedef struct stack_line {
    const yprof_frame *frame;
    size_t repeats;
} stack_line;

/* The lines from the site to main, then an empty one, then those from the site to the allocator. */
typedef struct outline {
    yprof_frames frames;
    YPROF_ARRAY(stack_line) lines;
    size_t outward; /* how many come before the empty one */
} outline;

bool is_main(const yprof_frame *frame)
{
    return strcmp(frame->function, "main") == 0;
}

/* From the site to main. */
static void trim_stack(const yprof_frames *frames, size_t *first, size_t *end)
{
    while (*first < *end && frames->items[*first].wrapper)
        ++*first;
    *first = *first == *end ? 0 : *first;
    for (size_t at = *first; at < *end; at++)
        if (is_main(&frames->items[at]))
            *end = at + 1;
}

static void add_frame(outline *self, const yprof_frame *frame)
{
    const yprof_frame *last = self->lines.count ? YPROF_LAST(&self->lines).frame : NULL;
    if (last && last->line == frame->line && strcmp(last->function, frame->function) == 0)
        YPROF_LAST(&self->lines).repeats++;
    else
        YPROF_PUSH(&self->lines, {frame, 1});
}

static outline outline_of(const page *out, const yprof_rows *rows, yprof_cell stack)
{
    outline self = {0};
    yprof_stack_frames(out->host, rows->batch->names, stack, &self.frames);
    size_t site = 0;
    size_t end = self.frames.count;
    if (out->depth < UNLIMITED)
        trim_stack(&self.frames, &site, &end);
    for (size_t at = site; at < end; at++)
        add_frame(&self, &self.frames.items[at]);
    self.outward = self.lines.count;
    YPROF_PUSH(&self.lines, {0});
    for (size_t at = site; at-- > 0;)
        add_frame(&self, &self.frames.items[at]);
    return self;
}

static void outline_release(outline *self)
{
    YPROF_RELEASE(&self->frames);
    YPROF_RELEASE(&self->lines);
}

static uint32_t line_number(stack_column *self, const stack_line *line)
{
    const yprof_frame *frame = line->frame;
    if (!frame)
        return 0;
    char *text = yprof_format("%zu %u %s\n%s", line->repeats, frame->line, frame->function,
                              *frame->file ? frame->file : frame->module);
    const uint32_t number = yprof_intern(&self->lines, text, strlen(text)) + 1;
    free(text);
    return number;
}

/* To be freed. */
static char *key_of(stack_column *self, const outline *stack)
{
    char *key = YPROF_NEW(char, stack->lines.count *KEY_DIGITS + 1);
    for (size_t i = 0; i < stack->lines.count; i++)
        snprintf(key + i * KEY_DIGITS, KEY_DIGITS + 1, "%0*x", KEY_DIGITS,
                 line_number(self, &stack->lines.items[i]));
    return key;
}

void stack_column_add(stack_column *self, const page *out, const yprof_rows *rows, yprof_cell stack)
{
    outline added = outline_of(out, rows, stack);
    YPROF_PUSH(&self->keys, key_of(self, &added));
    outline_release(&added);
}

void stack_column_release(stack_column *self)
{
    yprof_interner_release(&self->lines);
    text_list_release(&self->keys);
}

static void print_line(page *self, int column, const char *prefix, const stack_line *line)
{
    page_move(self, column);
    if (*prefix)
        page_put(self, DIM, prefix);
    if (line->repeats > 1) {
        page_put(self, DIM, yprof_label_int((yprof_cell)line->repeats, YPROF_UNIT_COUNT).text);
        page_put(self, DIM, " × ");
    }
    put_frame(self, line->frame);
    page_end_line(self);
}

/* Those from the line `next` on. */
static void print_forks(page *self, int margin, const outline *stack, size_t next,
                        stack_column *column)
{
    char *key = key_of(column, stack);
    offset_list forks = text_list_forks(&column->keys, key);
    YPROF_EACH (fork, &forks) {
        const size_t line = *fork / KEY_DIGITS;
        if (line < next || line == stack->outward || line == stack->lines.count)
            continue;
        const char *prefix = line > stack->outward ? "via " : line > next ? ELLIPSIS " " : "";
        print_line(self, margin, prefix, &stack->lines.items[line]);
        next = line + 1;
    }
    YPROF_RELEASE(&forks);
    free(key);
}

void print_stack(page *self, const yprof_rows *rows, yprof_cell stack, stack_column *column)
{
    outline shown = outline_of(self, rows, stack);
    const size_t lines = YPROF_MIN(shown.outward, self->depth);
    const int margin = self->column;
    if (lines == 0) {
        page_put(self, DIM, "(no stack)");
        page_end_line(self);
    }
    for (size_t line = 0; line < lines; line++)
        print_line(self, margin + (line ? INDENT : 0), "", &shown.lines.items[line]);
    if (column && column->keys.count > 1)
        print_forks(self, margin + INDENT, &shown, lines, column);
    outline_release(&shown);
}
