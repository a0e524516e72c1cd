#include <yprof/support/outline.h>

bool yprof_is_main(const yprof_frame *frame)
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
        if (yprof_is_main(&frames->items[at]))
            *end = at + 1;
}

static void add_frame(yprof_outline *self, yprof_line_kind kind, const yprof_frame *frame)
{
    const yprof_frame *last = self->lines.count ? YPROF_LAST(&self->lines).frame : NULL;
    if (last && last->line == frame->line && strcmp(last->function, frame->function) == 0 &&
        strcmp(last->module, frame->module) == 0)
        YPROF_LAST(&self->lines).repeats++;
    else
        YPROF_PUSH(&self->lines, {kind, frame, 1});
}

/* Lists all that could tell a stack from another, the most telling first. An empty line ends the
 * callers, and another the wrappers. Returns the number of callers. */
static size_t list_lines(yprof_outline *self, const yprof_rows *rows, yprof_cell stack)
{
    yprof_stack_frames(rows->host, rows->batch->names, stack, &self->frames);
    const yprof_frame *frames = self->frames.items;
    size_t site = 0;
    size_t end = self->frames.count;
    if (self->depth)
        trim_stack(&self->frames, &site, &end);
    self->lines.count = 0;
    const bool skips = self->depth && site < end && !frames[site].wrapper;
    for (size_t at = site; at < end; at++) {
        const bool follows_gap = skips && at > site && frames[at - 1].wrapper;
        if (!skips || !frames[at].wrapper)
            add_frame(self, follows_gap ? YPROF_LINE_LATER : YPROF_LINE_CALLER, &frames[at]);
    }
    const size_t callers = self->lines.count;
    if (!self->depth)
        return callers;
    YPROF_PUSH(&self->lines, {0});
    for (size_t at = site; at-- > 0;)
        add_frame(self, YPROF_LINE_WRAPPER, &frames[at]);
    for (size_t at = end; skips && at-- > site;)
        if (frames[at].wrapper)
            add_frame(self, YPROF_LINE_WRAPPER, &frames[at]);
    YPROF_PUSH(&self->lines, {0});
    for (size_t at = 0; at < end; at++) {
        YPROF_PUSH(&self->lines, {YPROF_LINE_PATH, .path = frames[at].file});
        YPROF_PUSH(&self->lines, {YPROF_LINE_PATH, .path = frames[at].module});
    }
    return callers;
}

/* Lines that read the same have one key below a node. */
static uint64_t child_key(yprof_outline *self, uint64_t node, const yprof_stack_line *line)
{
    const yprof_frame *frame = line->frame;
    self->text.count = 0;
    yprof_append(&self->text, frame ? frame->function : line->path ? line->path : "");
    if (frame) {
        const size_t numbers[] = {0, line->repeats, frame->line};
        YPROF_EXTEND(&self->text, (const char *)numbers, sizeof numbers);
        yprof_append(&self->text, basename(*frame->file ? frame->file : frame->module));
    }
    const char *text = yprof_buffer_text(&self->text);
    return node << 32 | yprof_intern(&self->texts, text, self->text.count);
}

void yprof_outline_add(yprof_outline *self, const yprof_rows *rows, yprof_cell stack)
{
    if (!self->depth)
        return;
    if (self->branches.count == 0)
        YPROF_PUSH(&self->branches, 0);
    list_lines(self, rows, stack);
    uint64_t node = 0;
    YPROF_EACH (line, &self->lines) {
        uint64_t *child = yprof_map_slot(&self->children, child_key(self, node, line));
        if (!*child) {
            *child = self->branches.count;
            YPROF_PUSH(&self->branches, 0);
            self->branches.items[node]++;
        }
        node = *child;
    }
}

void yprof_outline_find(yprof_outline *self, const yprof_rows *rows, yprof_cell stack)
{
    const size_t callers = list_lines(self, rows, stack);
    size_t kept = self->depth ? YPROF_MIN(callers, self->depth) : callers;
    size_t next_caller = kept;
    uint64_t node = 0;
    for (size_t at = 0; self->branches.count > 0 && at < self->lines.count; at++) {
        yprof_stack_line line = self->lines.items[at];
        const bool parts = self->branches.items[node] > 1;
        node = yprof_map_get(&self->children, child_key(self, node, &line));
        if (!node)
            break;
        if (!parts || at < next_caller || !(line.frame || (line.path && *line.path)))
            continue;
        if (at < callers) {
            line.kind = at > next_caller ? YPROF_LINE_LATER : line.kind;
            next_caller = at + 1;
        }
        self->lines.items[kept++] = line;
    }
    self->lines.count = kept;
    self->goes_on = next_caller < callers;
}

void yprof_outline_release(yprof_outline *self)
{
    YPROF_RELEASE(&self->lines);
    YPROF_RELEASE(&self->frames);
    YPROF_RELEASE(&self->text);
    yprof_interner_release(&self->texts);
    yprof_map_release(&self->children);
    YPROF_RELEASE(&self->branches);
}
