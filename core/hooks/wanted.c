#include "hooks/wanted.h"

enum { MAX_NAME = 128 };

text_span whole_text(const char *text)
{
    return (text_span){text, strlen(text)};
}

bool next_word(text_span *list, const char *separators, text_span *found)
{
    const size_t skipped = YPROF_MIN(strspn(list->start, separators), list->length);
    const char *start = list->start + skipped;
    *found = (text_span){start, YPROF_MIN(strcspn(start, separators), list->length - skipped)};
    *list = (text_span){start + found->length, list->length - skipped - found->length};
    return found->length;
}

text_span prefixes_of(const wanted_group *group)
{
    return whole_text(*group->prefixes ? group->prefixes : "-");
}

bool next_prefix(text_span *list, text_span *found)
{
    const bool more = next_word(list, " ", found);
    if (more && *found->start == '-')
        found->length = 0;
    return more;
}

/* Returns the length; 0 if it is too long. */
static size_t join(char text[MAX_NAME], text_span prefix, text_span name)
{
    if (prefix.length + name.length >= MAX_NAME)
        return 0;
    memcpy(mempcpy(text, prefix.start, prefix.length), name.start, name.length);
    return prefix.length + name.length;
}

static size_t start_index(const char *name)
{
    enum { LETTERS = 4 };
    size_t hash = 0;
    for (size_t i = 0; i < LETTERS && name[i] && name[i] != '.'; i++)
        hash = hash * 37 + (uint8_t)name[i];
    return hash % sizeof((wanted_set){0}.starts);
}

static void add_name(wanted_set *self, text_span prefix, text_span name)
{
    char text[MAX_NAME];
    const size_t length = join(text, prefix, name);
    if (!length || !name.length)
        return;
    text[length] = '\0';
    yprof_intern(&self->names, text, length);
    self->starts[start_index(text)] = true;
}

static void add_names(wanted_set *self, const wanted_group *group)
{
    for (text_span prefixes = prefixes_of(group), prefix; next_prefix(&prefixes, &prefix);) {
        for (text_span names = whole_text(group->signature), name; next_word(&names, " |", &name);)
            add_name(self, prefix, name);
        YPROF_EACH (hook, &group->hooks) {
            add_name(self, prefix, whole_text(hook->name));
            add_name(self, prefix, whole_text(hook->companion));
        }
    }
}

/* Past the end, every text is empty. */
static const char *take_text(const char **at, const char *end)
{
    const char *text = *at;
    if (text < end)
        *at += YPROF_MIN(strlen(text) + 1, (size_t)(end - text));
    return text;
}

wanted_set *wanted_set_new(const char *text, size_t size)
{
    wanted_set *self = YPROF_NEW(wanted_set, 1);
    self->text = memcpy(YPROF_NEW(char, size + 1), text, size);
    const char *end = self->text + size;
    for (const char *at = self->text; at < end && self->groups.count < YPROF_MAX_HOOK_GROUPS;) {
        wanted_group group = {0};
        group.title = take_text(&at, end);
        group.prefixes = take_text(&at, end);
        group.signature = take_text(&at, end);
        group.sonames = take_text(&at, end);
        group.evidence = take_text(&at, end);
        for (const char *hook; *(hook = take_text(&at, end));)
            YPROF_PUSH(&group.hooks, {hook + 1, take_text(&at, end), (uint32_t)(*hook - '0')});
        add_names(self, &group);
        YPROF_PUSH(&self->groups, group);
    }
    return self;
}

void wanted_set_free(wanted_set *self)
{
    YPROF_EACH (group, &self->groups)
        YPROF_RELEASE(&group->hooks);
    YPROF_RELEASE(&self->groups);
    yprof_interner_release(&self->names);
    free(self->text);
    free(self);
}

void found_functions_add(void *context, const char *name, const module_function *function)
{
    found_functions *self = context;
    if (!self->set->starts[start_index(name)])
        return;
    const char *suffix = strchrnul(name, '.');
    const size_t length = (size_t)(suffix - name);
    const uint32_t id =
        length < MAX_NAME ? yprof_intern_find(&self->set->names, name, length) : YPROF_NOT_INTERNED;
    /* A cold part is entered by a jump, with its function's frame already made. */
    if (id != YPROF_NOT_INTERNED && !strstr(suffix, ".cold"))
        YPROF_PUSH(&self->all, {*function, id, *suffix != '\0'});
}

static bool is_outranked(const found_functions *self, const found_function *candidate)
{
    YPROF_EACH (other, &self->all)
        if (other->name == candidate->name && !other->is_clone &&
            other->function.rank > candidate->function.rank)
            return true;
    return false;
}

const found_function *found_functions_next(const found_functions *self, text_span prefix,
                                           text_span name, uint32_t flags,
                                           const found_function *after)
{
    char text[MAX_NAME];
    const uint32_t id = yprof_intern_find(&self->set->names, text, join(text, prefix, name));
    for (size_t i = after ? (size_t)(after - self->all.items) + 1 : 0; i < self->all.count; i++) {
        const found_function *each = &self->all.items[i];
        if (each->name != id || (each->function.rank < RANK_GLOBAL && !(flags & YPROF_HOOK_LOCAL)))
            continue;
        if (each->is_clone ? flags & YPROF_HOOK_CLONES : !is_outranked(self, each))
            return each;
    }
    return NULL;
}
