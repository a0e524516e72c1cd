#include <yprof/support/folded.h>

static uint32_t name_of(yprof_folder *self, const char *function)
{
    yprof_buffer name = {0};
    yprof_append_plain(&name, function, "");
    yprof_buffer_text(&name);
    for (char *semicolon = name.items; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    char *space = strrchr(name.items, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
        *space = '_';
    const uint32_t id = yprof_intern(&self->names, name.items, name.count);
    YPROF_RELEASE(&name);
    return id;
}

static const uint32_t *names_at(yprof_folder *self, const yprof_host *host, yprof_names *names,
                                uint32_t location)
{
    uint64_t *start = yprof_map_slot(&self->list_of, location);
    if (!*start) {
        *start = self->lists.count + 1;
        yprof_frames frames = {0};
        yprof_location_frames(host, names, location, &frames);
        for (size_t i = frames.count; i-- > 0;)
            YPROF_PUSH(&self->lists, name_of(self, frames.items[i].function));
        YPROF_PUSH(&self->lists, YPROF_NOT_INTERNED);
        YPROF_RELEASE(&frames);
    }
    return &self->lists.items[*start - 1];
}

static void append_name(yprof_folder *self, uint32_t name)
{
    const yprof_interned *text = &self->names.entries.items[name];
    if (self->text.count)
        YPROF_PUSH(&self->text, ';');
    YPROF_EXTEND(&self->text, text->bytes, text->size);
    self->hash = yprof_hash(self->hash + name + 1);
}

/* A parent's id is below its child's, so the two chains meet by always stepping from the higher. */
static void keep_shared_callers(yprof_folder *self, const yprof_host *host, yprof_names *names,
                                uint32_t stack)
{
    while (stack != YPROF_LAST(&self->folds).stack) {
        if (stack < YPROF_LAST(&self->folds).stack) {
            self->folds.count--;
        } else {
            YPROF_PUSH(&self->pending, stack);
            stack = host->node(names, stack).parent;
        }
    }
    self->text.count = YPROF_LAST(&self->folds).end;
    self->hash = YPROF_LAST(&self->folds).hash;
}

void yprof_fold_stack(yprof_folder *self, const yprof_host *host, yprof_names *names,
                      yprof_cell stack)
{
    if (!self->folds.count)
        YPROF_PUSH(&self->folds, {0});
    keep_shared_callers(self, host, names, stack > 0 ? (uint32_t)stack : 0);
    while (self->pending.count) {
        const uint32_t next = self->pending.items[--self->pending.count];
        const uint32_t *name = names_at(self, host, names, host->node(names, next).location);
        for (; *name != YPROF_NOT_INTERNED; name++)
            append_name(self, *name);
        YPROF_PUSH(&self->folds, {next, self->text.count, self->hash});
    }
}

void yprof_folder_release(yprof_folder *self)
{
    YPROF_RELEASE(&self->text);
    YPROF_RELEASE(&self->folds);
    YPROF_RELEASE(&self->pending);
    YPROF_RELEASE(&self->lists);
    yprof_interner_release(&self->names);
    yprof_map_release(&self->list_of);
}
