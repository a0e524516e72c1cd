#include "debug_names.h"

#include <strings.h>

/* From a framebuffer to its first view, and from that to its image. */
enum { MAX_PARENTS = 2 };

static char *copy_text(const char *text, size_t size)
{
    return yprof_format("%.*s", (int)YPROF_MIN(size, MAX_TEXT), text);
}

void object_set_name(object_names *self, uint64_t key, const char *text, size_t size)
{
    free((void *)(uintptr_t)yprof_map_remove(&self->texts, key));
    if (key && size > 0 && *text)
        *yprof_map_slot(&self->texts, key) = (uintptr_t)copy_text(text, size);
}

void object_set_parent(object_names *self, uint64_t key, uint64_t parent)
{
    if (parent)
        *yprof_map_slot(&self->parents, key) = parent;
}

/* Its number stays with the handle, for programs that make the same object anew each frame. */
void object_forget(object_names *self, uint64_t key)
{
    object_set_name(self, key, NULL, 0);
    yprof_map_remove(&self->parents, key);
}

const char *object_name(const object_names *self, uint64_t key)
{
    for (int steps = 0; key && steps <= MAX_PARENTS; steps++) {
        const uint64_t text = yprof_map_get(&self->texts, key);
        if (text)
            return (const char *)(uintptr_t)text;
        key = yprof_map_get(&self->parents, key);
    }
    return NULL;
}

/* Render passes and pipelines are numbered as they are first used. Images and command buffers
 * rotate from frame to frame, so they are not numbered. */
void append_plain_name(object_names *self, const step *pass, yprof_buffer *name)
{
#define COMMAND_TEXT(constant, kind, text) text,
    static const char *const texts[] = {PASS_COMMANDS(COMMAND_TEXT)};
    char detail[40] = "";
    if (pass->command == COMMAND_RENDERING) {
        snprintf(detail, sizeof detail, " (%u color%s)", pass->colors,
                 pass->depth ? ", depth" : "");
    } else if (pass->command == COMMAND_RENDER_PASS || pass->command == COMMAND_DISPATCH ||
               pass->command == COMMAND_TRACE_RAYS) {
        uint64_t *number = yprof_map_slot(&self->numbers, pass->objects[0]);
        if (!*number)
            *number = ++self->numbered[pass->command];
        snprintf(detail, sizeof detail, " %u", (unsigned)*number);
    }
    yprof_append(name, texts[pass->command]);
    if (pass->text_size > 0)
        YPROF_EXTEND(name, (const char *)(pass + 1), pass->text_size);
    yprof_append(name, detail);
}

void append_pipeline_name(object_names *self, uint64_t key, yprof_buffer *name)
{
    uint64_t *number = yprof_map_slot(&self->pipelines, key);
    if (!*number)
        *number = self->pipelines.count;
    char plain[40];
    snprintf(plain, sizeof plain, "pipeline %u", (unsigned)*number);
    const char *own = object_name(self, key);
    yprof_append(name, own ? own : plain);
}

void object_names_release(object_names *self)
{
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&self->texts, each));)
        free((void *)(uintptr_t)each->value);
    yprof_map_release(&self->texts);
    yprof_map_release(&self->parents);
    yprof_map_release(&self->numbers);
    yprof_map_release(&self->pipelines);
}

/* Engines wrap all of a frame in "Frame 412", which would give each pass a new name each time. */
static void drop_frame_number(char *text)
{
    static const char word[] = "frame";
    if (strncasecmp(text, word, strlen(word)) != 0)
        return;
    char *rest = text + strlen(word);
    if (rest[strspn(rest, " #:_-0123456789")] == '\0')
        *rest = '\0';
}

void label_push(label_stack *self, const char *text, size_t size)
{
    if (self->count == MAX_LABEL_DEPTH) {
        free(self->texts[0]);
        memmove(self->texts, self->texts + 1, --self->count * sizeof *self->texts);
    }
    char *copy = copy_text(text, size);
    drop_frame_number(copy);
    self->texts[self->count++] = copy;
}

void label_pop(label_stack *self)
{
    if (self->count > 0)
        free(self->texts[--self->count]);
}

void labels_release(label_stack *self)
{
    while (self->count > 0)
        label_pop(self);
}

void path_add(yprof_buffer *path, const char *name)
{
    if (!name || !*name)
        return;
    if (path->count > 0)
        yprof_append(path, "/");
    yprof_append(path, name);
}

/* A label that is never ended piles up, once a frame: only its innermost use counts. */
void path_add_labels(yprof_buffer *path, const label_stack *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        size_t later = i + 1;
        while (later < labels->count && strcmp(labels->texts[later], labels->texts[i]) != 0)
            later++;
        if (later == labels->count)
            path_add(path, labels->texts[i]);
    }
}
